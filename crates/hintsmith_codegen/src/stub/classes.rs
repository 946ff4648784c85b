//! Classes, with the attributes that their methods assign.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::expressions::is_path;
use super::items::{Content, Item};
use super::statements::Block;
use super::{LineSource, Writer};
use hintsmith_python::syntax::{ATTRS_DECORATORS, Class, Field, Kind, ModuleIndex, Node};
use hintsmith_python::types::{ClassLookup, QualifiedName};

const ABSTRACT_DECORATORS: &[&str] =
    &["abstractmethod", "abstractproperty", "abstractclassmethod", "abstractstaticmethod"];

/// Determines what a variable in the class body declares.
#[derive(Clone, Copy, PartialEq)]
pub enum ClassKind {
    Plain,
    Enum,
    Dataclass,
    Attrs,
    /// A `NamedTuple`, `TypedDict` or `Protocol`: each annotation declares a field.
    Record,
    /// Its metaclass or a decorator may generate fields.
    Special,
}

/// The metaclass, from the keyword, `six.with_metaclass` or `six.add_metaclass`.
pub fn find_metaclass(class: Node<'_>) -> Option<Node<'_>> {
    let keyword = class.get_bases().find(|base| base.get_keyword() == Some("metaclass"));
    let find_helper_call =
        || class.get_bases().chain(class.get_decorators()).find(|base| sets_metaclass(*base));
    keyword
        .and_then(|base| base.field(Field::Value))
        .or_else(|| find_helper_call()?.get_argument(0))
}

pub fn sets_metaclass(node: Node) -> bool {
    node.kind() == Kind::Call && node.get_last_name().ends_with("_metaclass")
}

/// Moves `Generic[...]` to the end, or removes it if the other bases have the same arguments.
fn normalize_generic_base(bases: &mut Vec<String>) {
    let is_generic = |base: &String| {
        base.split_once('[').is_some_and(|(head, _)| head.rsplit('.').next() == Some("Generic"))
    };
    let Some(index) = bases.iter().position(is_generic) else { return };
    let arguments = bases.iter().filter_map(|base| Some(base.split_once('[')?.1)).collect_vec();
    let is_redundant = arguments.len() > 1 && arguments.iter().all_equal();
    let generic = bases.remove(index);
    if !is_redundant {
        let is_keyword =
            |base: &String| base.split('[').next().is_some_and(|head| head.contains('='));
        bases.insert(bases.iter().position(is_keyword).unwrap_or(bases.len()), generic);
    }
}

impl<'a> Writer<'a> {
    pub(super) fn write_class(&mut self, node: Node<'a>, block: &mut Block) {
        let module = self.module_index;
        let (Some(index), Some(body)) = (module.get_class_index(node), node.field(Field::Body))
        else {
            return;
        };
        let class = &module.classes[index];
        if self.has_runtime_class(node) || !block.try_define(class.name, true) {
            return;
        }
        let name = self.qualify_path(&class.path);
        let kind = self.classify_class(node, &name);
        let mut lines = self.render_decorators(node);
        if self.is_type_check_only(node) && !node.has_decorator(&["type_check_only"]) {
            let text = format!("@{}", self.import_stdlib("typing", "type_check_only"));
            lines.push(self.finish_line(LineSource::Synthetic, text));
        }
        let variables =
            node.field(Field::TypeParameters).map(|parameters| self.render_annotation(parameters));
        let bases = self
            .render_substituted_bases(node)
            .unwrap_or_else(|| self.render_bases(node, class, &name));
        let bases =
            if bases.is_empty() { String::new() } else { format!("({})", bases.join(", ")) };
        let text = format!("class {}{}{bases}:", class.name, variables.unwrap_or_default());
        // mypy reports an enum without members as a stub in the deprecated style.
        if kind == ClassKind::Enum && self.list_enum_members(class).is_empty() {
            self.ignore_codes.push("misc");
        }
        lines.push(self.finish_line(LineSource::Node(node.id), text));

        let attributes = self.list_instance_attributes(class, &name);
        let traced =
            self.generator.traced_attributes.iter().filter(|attribute| attribute.class == index);
        let traced = traced.map(|attribute| attribute.name.as_str());
        let hidden = attributes.iter().map(|&slot| module.slots[slot].name).chain(traced).collect();
        let previous = std::mem::replace(&mut self.renderer.resolver.shadowed, hidden);
        let outer_class = self.class.replace(index);
        let mut members = Block::new(Some((index, kind)));
        self.write_statements(body, &mut members);
        let is_variable = |item: &Item| {
            matches!(item, Item::Named { content: Content::Lines(lines), .. }
                if lines.iter().all(|line| !line.text.ends_with(": ...")))
        };
        let variables = members.items.iter().take_while(|item| is_variable(item)).count();
        let rest = members.items.split_off(variables);
        attributes
            .into_iter()
            .for_each(|slot| self.write_instance_attribute(slot, body, &mut members));
        self.write_implicit_attributes(node, &name, &mut members);
        if kind == ClassKind::Enum {
            self.write_enum_constructor(node, &mut members);
        }
        members.items.extend(rest);
        (self.renderer.resolver.shadowed, self.class) = (previous, outer_class);
        block.items.push(Item::Named {
            name: class.name.to_owned(),
            is_required: self.is_required(class.name, block),
            content: Content::Class(lines, members.items),
        });
    }

    fn render_bases(&mut self, node: Node<'a>, class: &Class, name: &QualifiedName) -> Vec<String> {
        let declared = node.get_bases().flat_map(|base| match sets_metaclass(base) {
            true => base.get_arguments().skip(1).collect(),
            false => vec![base],
        });
        let mut bases = Vec::new();
        for base in declared {
            match base.kind() {
                Kind::Identifier if base.text() == "object" => {}
                Kind::DictionarySplat => {}
                Kind::Subscript => bases.push(self.render_annotation(base)),
                Kind::KeywordArgument => bases.push(self.render_expression(base)),
                _ if is_path(base) => bases.push(self.render_expression(base)),
                _ => {
                    let record = self.render_record_base(class, base);
                    bases.push(record.unwrap_or_else(|| self.render_incomplete()));
                }
            }
        }
        normalize_generic_base(&mut bases);
        match find_metaclass(node) {
            Some(metaclass_node) if metaclass_node.parent().kind() == Kind::KeywordArgument => {}
            Some(metaclass_node) if is_path(metaclass_node) => {
                bases.push(format!("metaclass={}", self.render_expression(metaclass_node)))
            }
            // mypy requires an explicit `ABCMeta` on an implicitly abstract class in a stub.
            None if self.is_still_abstract(class, name) => {
                bases.push(format!("metaclass={}", self.import_stdlib("abc", "ABCMeta")));
            }
            _ => {}
        }
        bases.into_iter().unique().collect()
    }

    /// Whether `class` inherits an unimplemented abstract method and declares none itself.
    fn is_still_abstract(&self, class: &Class, name: &QualifiedName) -> bool {
        let snapshot = self.generator.snapshot;
        let info = snapshot.get_class_info(name);
        let mut defined = FxHashSet::default();
        for ancestor in info.mro.iter().filter(|_| !info.is_protocol) {
            let Some((module, definition)) = self.find_class_definition(ancestor) else {
                let base_info = snapshot.get_class_info(ancestor);
                for member in &base_info.members {
                    let signatures = self.get_method_signatures(ancestor, member);
                    let mut ancestors = base_info.mro.iter().skip(1);
                    let is_defined_here = !signatures.is_empty()
                        || !ancestors
                            .any(|base| snapshot.get_class_info(base).members.contains(member));
                    if is_defined_here
                        && defined.insert(member.to_string())
                        && signatures.iter().any(|signature| signature.is_abstract)
                    {
                        return true;
                    }
                }
                continue;
            };
            for method in definition.methods.iter().map(|&index| &module.functions[index]) {
                if defined.insert(method.name.to_owned())
                    && module.get_node(method.node).has_decorator(ABSTRACT_DECORATORS)
                {
                    return !std::ptr::eq(definition, class);
                }
            }
            defined.extend(definition.attributes.keys().map(|&name| name.to_owned()));
        }
        false
    }

    pub(super) fn is_field_decorator(&self, decorator: Node) -> bool {
        let import = self.module_index.resolve_root_import(decorator);
        decorator.get_last_name() == "dataclass"
            || (ATTRS_DECORATORS.contains(&decorator.get_last_name())
                && import.is_some_and(|import| matches!(import.module, "attr" | "attrs")))
    }

    fn classify_class(&self, node: Node, name: &QualifiedName) -> ClassKind {
        let info = self.generator.snapshot.get_class_info(name);
        let mut bases = node.get_bases();
        let decorator_node =
            node.get_decorators().find(|&decorator| self.is_field_decorator(decorator));
        let import =
            decorator_node.and_then(|decorator| self.module_index.resolve_root_import(decorator));
        match decorator_node {
            Some(_) if import.is_some_and(|import| import.module.starts_with("attr")) => {
                ClassKind::Attrs
            }
            Some(_) => ClassKind::Dataclass,
            None if self.is_enum(name) => ClassKind::Enum,
            None if info.is_protocol
                || bases.any(|base| {
                    base.kind() != Kind::Call
                        && matches!(base.get_last_name(), "NamedTuple" | "TypedDict")
                }) =>
            {
                ClassKind::Record
            }
            None if info.has_annotation_reader => ClassKind::Special,
            None => ClassKind::Plain,
        }
    }

    /// Counts only members that a base's stub declares, not those that the base merely reads.
    pub(super) fn inherits_member(&self, class: &QualifiedName, member: &str) -> bool {
        let snapshot = self.generator.snapshot;
        snapshot.get_class_info(class).mro.iter().skip(1).any(|base| {
            match self.find_class_definition(base) {
                Some((module, definition)) => {
                    definition.attributes.contains_key(member)
                        || module.scopes.is_bound_in(definition.node, member)
                }
                None => snapshot.get_class_info(base).members.contains(member),
            }
        })
    }

    /// `None` unless `class` is first-party.
    pub(super) fn find_class_definition(
        &self,
        class: &QualifiedName,
    ) -> Option<(&'a ModuleIndex<'a>, &'a Class<'a>)> {
        let module = &self.generator.modules[self.generator.snapshot.find_defining_file(class)?];
        Some((module, module.find_class_by_path(class.get_path())?))
    }

    /// The slots of the attributes that neither the class body nor a base declares, in order.
    fn list_instance_attributes(&self, class: &Class, class_name: &QualifiedName) -> Vec<usize> {
        let module = self.module_index;
        let attributes = class.attributes.iter().filter(|&(name, &slot)| {
            !module.scopes.is_bound_in(class.node, name)
                && !name.starts_with("__")
                && (module.slots[slot].annotation.is_some()
                    || !self.inherits_member(class_name, name))
        });
        attributes.map(|(_, &slot)| slot).sorted().collect()
    }
}
