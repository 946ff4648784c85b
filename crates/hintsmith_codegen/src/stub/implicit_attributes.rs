//! Class attributes that are assigned outside the class body, as the text or a trace shows.

use ruff_python_stdlib::identifiers::is_identifier;

use super::classes::{ClassKind, find_metaclass};
use super::items::Item;
use super::statements::Block;
use super::{LineSource, Writer};
use crate::eligibility::slots::is_ignored;
use hintsmith_checker::ResolvedSymbol;
use hintsmith_python::syntax::{Class, ClassIndex, Field, Function, Kind, ModuleIndex, Node};
use hintsmith_python::types::{ClassLookup, QualifiedName};

/// The `zope.interface` decorators that declare interfaces, and the attributes that they set.
const ZOPE_DECORATORS: &[&str] = &["implementer", "implementer_only", "provider"];
const ZOPE_ATTRIBUTES: &[&str] = &["__implemented__", "__providedBy__", "__provides__"];

/// An attribute that was set at run time, and that its class does not assign.
pub struct TracedAttribute {
    pub class: ClassIndex,
    pub name: String,
    /// The key of its type in `StubGenerator::types`.
    pub slot: usize,
}

/// One iteration of a `for` loop.
#[derive(Clone, Copy, Default)]
struct LoopIteration<'a> {
    variable: &'a str,
    /// The variable's value, or its name if it is an enum member.
    text: &'a str,
    is_member: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn write_implicit_attributes(
        &mut self,
        node: Node,
        name: &QualifiedName,
        block: &mut Block,
    ) {
        let Some((index, kind)) = block.class.filter(|class| class.1 != ClassKind::Record) else {
            return;
        };
        let class = &self.module_index.classes[index];
        let mut names = self.find_metaclass_attributes(node);
        names.extend(self.find_module_attributes(class));
        let class_variables = names.clone();
        let traced = self.generator.traced_attributes.iter();
        let is_traced = kind != ClassKind::Enum && !is_ignored(self.module_index, node);
        let traced =
            Vec::from_iter(traced.filter(|attribute| is_traced && attribute.class == index));
        names.extend(traced.iter().map(|attribute| attribute.name.clone()));
        names.retain(|member| {
            is_identifier(member)
                && !member.starts_with("__")
                && !self.inherits_member(name, member)
        });
        if node.get_decorators().any(|decorator| self.is_zope_declaration(decorator)) {
            names.extend(ZOPE_ATTRIBUTES.iter().map(|&member| member.to_owned()));
        }
        for name in names {
            if !block.try_define(&name, false) {
                continue;
            }
            let attribute = traced.iter().find(|attribute| attribute.name == name);
            let ty = attribute.and_then(|attribute| {
                self.render_inferred(attribute.slot, node.field(Field::Body)?)
            });
            let ty = ty.unwrap_or_else(|| self.render_incomplete());
            let text = match kind {
                _ if attribute.is_some() && !class_variables.contains(&name) => {
                    self.render_instance_attribute(&name, &ty, kind)
                }
                ClassKind::Plain | ClassKind::Special => format!("{name}: {ty}"),
                // A plain annotation would declare a field or an enum member.
                _ => format!("{name}: {}[{ty}]", self.import_stdlib("typing", "ClassVar")),
            };
            let line = self.finish_line(LineSource::Node(node.id), text);
            block.items.push(Item::new_definition(
                &name,
                self.is_required(&name, block),
                vec![line],
            ));
        }
    }

    fn is_zope_declaration(&self, decorator: Node) -> bool {
        let import = self.module_index.resolve_root_import(decorator);
        ZOPE_DECORATORS.contains(&decorator.get_last_name())
            && import.is_some_and(|import| import.get_package() == "zope")
    }

    fn find_metaclass_attributes(&self, node: Node) -> Vec<String> {
        let resolved = find_metaclass(node).and_then(|child| self.resolve_symbol(child));
        let Some(ResolvedSymbol::Class(metaclass)) = resolved else { return Vec::new() };
        let mut names = Vec::new();
        for ancestor in &self.generator.snapshot.get_class_info(&metaclass).mro {
            let Some((module, class)) = self.find_class_definition(ancestor) else { continue };
            let methods = class.methods.iter().map(|&index| &module.functions[index]);
            names.extend(
                methods
                    .flat_map(|method| find_assigned_attributes(module, method))
                    .map(str::to_owned),
            );
        }
        names
    }

    /// Finds `Shelf.size = …` and `setattr(Shelf, …)`, also in a loop over literals.
    fn find_module_attributes(&self, class: &Class) -> Vec<String> {
        let module = self.module_index;
        let symbol = module.scopes.get_global(&class.path);
        let mut names = Vec::new();
        for read in
            symbol.into_iter().flat_map(|symbol| &symbol.reads).map(|&id| module.get_node(id))
        {
            let (parent, top_statement) = (read.parent(), read.get_top_statement());
            let (call, statement) = (parent.parent(), parent.parent().parent());
            if parent.kind() == Kind::Attribute
                && parent.get_assigned_value().is_some()
                && statement == top_statement
            {
                names.push(parent.get_last_name().to_owned());
            }
            let is_setattr =
                call.get_last_name() == "setattr" && parent.get_first_child() == Some(read);
            let Some(name) = call.get_argument(1).filter(|_| is_setattr) else { continue };
            if statement == top_statement {
                names.extend(evaluate_string(name, LoopIteration::default()));
            } else if top_statement.kind() == Kind::ForStatement
                && top_statement.field(Field::Body) == Some(statement.parent())
            {
                let iterations = self.unroll_loop(top_statement).unwrap_or_default();
                names.extend(
                    iterations.into_iter().filter_map(|iteration| evaluate_string(name, iteration)),
                );
            }
        }
        names
    }

    /// The iterations of a loop over string literals, or over an enum of this module.
    fn unroll_loop(&self, statement: Node<'a>) -> Option<Vec<LoopIteration<'a>>> {
        let module = self.module_index;
        let (variable, mut values) =
            (statement.field(Field::Left)?.text(), statement.field(Field::Right)?);
        if values.kind() == Kind::Identifier {
            let binding = module.find_single_binding(values)?;
            if let Some(index) = module.get_class_index(binding.parent()) {
                let class = &module.classes[index];
                let to_iteration = |child: Node<'a>| LoopIteration {
                    variable,
                    text: child.text(),
                    is_member: true,
                };
                let is_enum = self.is_enum(&self.qualify_path(&class.path));
                return is_enum.then(|| {
                    self.list_enum_members(class).into_iter().map(to_iteration).collect()
                });
            }
            values = binding.get_assigned_value()?;
        }
        let is_literal =
            matches!(values.kind(), Kind::List | Kind::Tuple | Kind::Set | Kind::ExpressionList);
        let texts = values.children().filter(|child| child.get_first_child().is_none());
        let iterations = texts.filter_map(Node::get_string_content).map(|text| LoopIteration {
            variable,
            text,
            is_member: false,
        });
        is_literal.then(|| iterations.collect())
    }
}

/// The attributes that a metaclass `method` sets on the new class or in its namespace.
fn find_assigned_attributes<'a>(module: &'a ModuleIndex, method: &Function) -> Vec<&'a str> {
    let body = module.get_node(method.node);
    let is_new_call =
        |child: &Node| child.kind() == Kind::Call && child.get_last_name() == "__new__";
    let (mut classes, mut namespaces) = (Vec::new(), Vec::new());
    match method.name {
        "__init__" => classes.extend(method.receiver.map(|id| module.get_node(id).text())),
        "__new__" => {
            for call in body.iter_scope_nodes().filter(is_new_call) {
                classes.extend(call.parent().field(Field::Left).map(Node::text));
                namespaces.extend(call.get_argument(3).map(Node::text));
            }
        }
        _ => return Vec::new(),
    }
    let targets = body.iter_scope_nodes().filter(|child| child.get_assigned_value().is_some());
    let names = targets.filter_map(|target| {
        let owner = target.get_first_child()?.text();
        match target.kind() {
            Kind::Attribute if classes.contains(&owner) => Some(target.get_last_name()),
            Kind::Subscript if namespaces.contains(&owner) => {
                target.field(Field::Subscript)?.get_string_content()
            }
            _ => None,
        }
    });
    names.collect()
}

/// The value of the string expression `node`, if it depends only on the loop variable.
fn evaluate_string(node: Node, iteration: LoopIteration) -> Option<String> {
    let evaluate_field = |name: Field| evaluate_string(node.field(name)?, iteration);
    match (node.kind(), node.get_last_name()) {
        (Kind::Identifier, name) => {
            (name == iteration.variable && !iteration.is_member).then(|| iteration.text.into())
        }
        (Kind::Attribute, "name" | "_name_") => {
            (node.get_first_child()?.text() == iteration.variable && iteration.is_member)
                .then(|| iteration.text.into())
        }
        (Kind::Call, method @ ("lower" | "upper")) => {
            let text = evaluate_string(node.field(Field::Function)?.get_first_child()?, iteration)?;
            Some(if method == "lower" { text.to_lowercase() } else { text.to_uppercase() })
        }
        (Kind::BinaryOperator, _) if node.field(Field::Operator)?.text() == "+" => {
            Some(evaluate_field(Field::Left)? + &evaluate_field(Field::Right)?)
        }
        (Kind::String, _) => node.children().try_fold(
            node.get_string_content()?.to_owned(),
            |text, interpolation| {
                let inner = interpolation
                    .get_first_child()
                    .filter(|child| interpolation.text().len() == child.text().len() + 2)?;
                Some(text.replace(interpolation.text(), &evaluate_string(inner, iteration)?))
            },
        ),
        _ => None,
    }
}
