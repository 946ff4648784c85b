//! Variables, aliases, fields and attributes.

use super::classes::ClassKind;
use super::enums::is_reserved;
use super::expressions::{find_type_comment, is_path, is_simple};
use super::items::Item;
use super::special_methods::is_inherited_text_method;
use super::statements::Block;
use super::{LineSource, Writer, is_builtin};
use hintsmith_checker::ResolvedSymbol;
use hintsmith_python::syntax::{Field, Kind, Node, find_scope};

/// Calls that create a type. Checkers need them verbatim.
const TYPE_FACTORIES: &[&str] =
    &["TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "TypedDict", "TypeAliasType"];
pub const ENUM_FACTORIES: &[&str] = &["Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"];
const FIELD_FACTORIES: &[&str] = &["field", "Field", "ib", "attrib", "attr"];
/// The keyword arguments of field factories that affect `__init__`.
const DEFAULT_KEYWORDS: &[&str] = &["default", "default_factory", "factory"];
const FIELD_OPTIONS: &[&str] = &["init", "kw_only", "alias", "converter", "type"];
/// Every module or class has these attributes.
pub const IMPLICIT_ATTRIBUTES: &[&str] = &[
    "__doc__",
    "__name__",
    "__module__",
    "__qualname__",
    "__path__",
    "__file__",
    "__package__",
    "__all__",
    "__class__",
    "__dict__",
    "__metaclass__",
];

impl<'a> Writer<'a> {
    /// `target` is a name that a statement binds.
    pub(super) fn write_variable(&mut self, target: Node<'a>, block: &mut Block) {
        let (module, name) = (self.module_index, target.text());
        let slots =
            block.class.map_or(&module.variables, |(class, _)| &module.classes[class].attributes);
        let is_in_block_scope = !find_scope(target).kind().is_comprehension()
            && find_scope(target).kind() != Kind::GeneratorExpression;
        let Some(&slot) =
            slots.get(name).filter(|_| is_in_block_scope && !IMPLICIT_ATTRIBUTES.contains(&name))
        else {
            return;
        };
        // `x = None` is only a placeholder for a later import or definition.
        let symbol = module.scopes.get_symbol(target);
        let is_placeholder =
            target.get_assigned_value().is_some_and(|value| value.kind() == Kind::None)
                && module.resolve_import(target).is_some_and(|import| {
                    self.is_resolvable(import)
                        && find_scope(module.get_node(import.statement)).is_root()
                });
        let is_renamed = block.class.is_none()
            && self.privatized.contains(&name)
            && symbol.is_some_and(|symbol| symbol.bindings.first() == Some(&target.id));
        let name = &if is_renamed { format!("_{name}") } else { name.to_owned() };
        // `unicode = unicode` raises on Python 3, so the `except` handler defines the name.
        let raises_name_error = block.is_conditional
            && target.get_assigned_value().is_some_and(|value| value.text() == name)
            && !is_builtin(name);
        if is_placeholder || raises_name_error || !block.try_define(name, false) {
            return;
        }
        let is_annotated = module.slots[slot].annotation.is_some();
        if block.class.is_some()
            && !is_annotated
            && let Some(lines) = self.render_wrapped_method(target)
        {
            block.items.push(Item::new_definition(name, self.is_required(name, block), lines));
            return;
        }
        if block.class.is_none_or(|(_, kind)| kind == ClassKind::Plain)
            && let Some(content) =
                target.get_assigned_value().and_then(|call| self.render_record(name, call))
        {
            let is_required = self.is_required(name, block);
            block.items.push(Item::Named { name: name.clone(), is_required, content });
            return;
        }
        let kind = block.class.map(|(_, kind)| kind);
        let is_single = symbol.is_some_and(|symbol| symbol.bindings.len() == 1);
        let Some(text) = self.render_declaration(target, name, slot, kind, is_single) else {
            return;
        };
        let is_field = match kind {
            None | Some(ClassKind::Plain) => false,
            Some(ClassKind::Enum | ClassKind::Attrs) => !name.starts_with("__"),
            Some(_) => is_annotated,
        };
        let is_type_check_only =
            target.get_top_statement().is_type_checking_block() && is_single && kind.is_none();
        let is_required = match is_type_check_only {
            true => {
                self.generator.imported_names.contains(name.as_str())
                    || self.is_in_all(name)
                    || module.slots[slot].value.is_none()
            }
            false => is_field || (self.is_required(name, block) && !is_inherited_text_method(name)),
        };
        match block.class {
            Some((class, ClassKind::Enum)) if self.shadows_mixin_member(class, name) => {
                self.ignore_codes.push("assignment");
            }
            Some(_) if is_annotated => {
                let range = target.start()..module.tree.get_line_end(target.parent().end());
                self.copy_ignore_codes(&module.tree.text[range], &["assignment", "override"]);
            }
            _ => {}
        }
        let line = self.finish_line(LineSource::Node(target.id), text);
        block.items.push(Item::new_definition(name, is_required, vec![line]));
    }

    fn render_declaration(
        &mut self,
        target: Node<'a>,
        name: &str,
        slot: usize,
        kind: Option<ClassKind>,
        is_single: bool,
    ) -> Option<String> {
        let value = target.get_assigned_value();
        let location = if kind.is_some() {
            find_scope(target).field(Field::Body)?
        } else {
            target.get_top_statement()
        };
        let annotation =
            self.module_index.slots[slot].annotation.map(|id| self.module_index.get_node(id));
        if let Some(value) = value
            && let Some(text) =
                self.render_special_assignment((target, name), value, annotation, kind, is_single)
        {
            return Some(text);
        }
        let is_annotated = annotation.is_some();
        let ty = self.render_variable_type(slot, location);
        Some(match (kind, value) {
            (Some(ClassKind::Plain | ClassKind::Special), _)
                if matches!(name, "__slots__" | "__match_args__") =>
            {
                format!("{name}: {ty} = ...")
            }
            (None | Some(ClassKind::Plain | ClassKind::Enum), _) => format!("{name}: {ty}"),
            (Some(ClassKind::Attrs), Some(value)) if is_field_call(value) => {
                format!("{name}: {ty} = {}", self.render_field_call(value))
            }
            (Some(ClassKind::Special), _) if !is_annotated => format!("{name}: {ty}"),
            // With a plain annotation it would become a field.
            (Some(ClassKind::Record), Some(value)) if !is_annotated => {
                self.slots.clear();
                format!("{name} = {}", self.render_value(value))
            }
            _ if !is_annotated => {
                format!("{name}: {}[{ty}]", self.import_stdlib("typing", "ClassVar"))
            }
            (_, Some(value)) if is_field_call(value) => {
                format!("{name}: {ty} = {}", self.render_field_call(value))
            }
            (_, Some(value)) => format!("{name}: {ty} = {}", self.render_value(value)),
            (_, None) => format!("{name}: {ty}"),
        })
    }

    /// Renders an assignment whose value is significant to checkers.
    fn render_special_assignment(
        &mut self,
        (target, name): (Node, &str),
        value: Node<'a>,
        annotation: Option<Node>,
        kind: Option<ClassKind>,
        is_single: bool,
    ) -> Option<String> {
        let is_literal = |node: Node| {
            node.descendants().all(|child| {
                is_simple(child)
                    || matches!(
                        child.kind(),
                        Kind::Tuple | Kind::List | Kind::ExpressionList | Kind::String
                    )
            })
        };
        let is_call_of = |factories: &[&str]| {
            value.kind() == Kind::Call && factories.contains(&value.get_last_name())
        };
        match annotation {
            Some(annotation) if annotation.get_last_name() == "TypeAlias" => Some(format!(
                "{name}: {} = {}",
                self.render_expression(annotation),
                self.render_annotation(value)
            )),
            Some(annotation)
                if is_path(annotation)
                    && annotation.get_last_name() == "Final"
                    && is_simple(value) =>
            {
                Some(format!("{name}: {} = {}", self.render_expression(annotation), value.text()))
            }
            _ if matches!(name, "__slots__" | "__match_args__") && is_literal(value) => {
                Some(format!("{name} = {}", self.render_expression(value)))
            }
            _ if name == "__hash__" && value.kind() == Kind::None => {
                let class_variable = self.import_stdlib("typing", "ClassVar");
                self.ignore_codes.push("assignment");
                Some(format!("{name}: {class_variable}[None]"))
            }
            Some(_) => None,
            None if kind == Some(ClassKind::Enum)
                && !is_reserved(name)
                && !self.is_method(value) =>
            {
                Some(format!("{name} = {}", self.render_value(value)))
            }
            None if is_call_of(TYPE_FACTORIES)
                || (is_call_of(ENUM_FACTORIES)
                    && value.get_arguments().count() == 2
                    && value.get_arguments().all(is_literal)) =>
            {
                Some(format!("{name} = {}", self.render_expression(value)))
            }
            None if kind.is_some() => {
                self.is_method(value).then(|| format!("{name} = {}", self.render_expression(value)))
            }
            None if self.is_typing_name(value, "Any") => {
                let ty = self.render_annotation(value);
                Some(self.render_type_alias(name, &ty))
            }
            None if is_path(value) => {
                let is_fixed = is_single || !value.parent().parent().parent().is_root();
                let resolved = self
                    .resolve_symbol(value)
                    .filter(|symbol| is_fixed && !matches!(symbol, ResolvedSymbol::Variable(_)));
                let is_unresolved = self.resolve_symbol(value).is_none()
                    && name == value.get_last_name()
                    && value.kind() == Kind::Attribute
                    && name.starts_with(char::is_uppercase);
                (resolved.is_some() || is_unresolved)
                    .then(|| format!("{name} = {}", self.render_expression(value)))
            }
            None => {
                let resolved = self.generator.snapshot.lookup_symbol(
                    self.generator.file,
                    self.get_module_name(),
                    target.text(),
                );
                let is_alias = matches!(value.kind(), Kind::Subscript | Kind::BinaryOperator)
                    && self.is_type(value)
                    && (matches!(
                        resolved,
                        Some(ResolvedSymbol::Alias(..) | ResolvedSymbol::Class(_))
                    ) || self.is_from_typing(value));
                is_alias
                    .then(|| self.render_annotation(value))
                    .map(|ty| self.render_type_alias(name, &ty))
            }
        }
    }

    fn is_from_typing(&self, value: Node) -> bool {
        let import = self.module_index.resolve_root_import(value);
        import.is_some_and(|import| import.module.starts_with("typing"))
    }

    fn is_type(&self, value: Node) -> bool {
        let head = value.field(Field::Value).or(value.field(Field::Left)).unwrap_or(value);
        let index = value
            .field(Field::Subscript)
            .filter(|_| !self.is_from_typing(head) && head.get_last_name() != "Literal");
        value.descendants().all(|child| child.kind() != Kind::Slice)
            && index
                .is_none_or(|child| !matches!(child.kind(), Kind::Integer | Kind::UnaryOperator))
            && (is_path(head) || (head != value && self.is_type(head)))
    }

    /// Whether `value` names a method of the same class, as in `__radd__ = __add__`.
    fn is_method(&self, value: Node) -> bool {
        let symbol =
            self.module_index.scopes.get_symbol(value).filter(|symbol| !symbol.is_global());
        symbol.is_some_and(|symbol| {
            let mut definitions =
                symbol.bindings.iter().map(|&id| self.module_index.get_node(id).parent());
            definitions.all(|child| child.kind() == Kind::FunctionDefinition)
        })
    }

    /// The declared type, otherwise the inferred type, otherwise `Incomplete`.
    fn render_variable_type(&mut self, slot: usize, location: Node) -> String {
        let (module, tree) = (self.module_index, &self.module_index.tree);
        let annotation = module.slots[slot].annotation.map(|id| module.get_node(id));
        let is_qualifier =
            |child: &Node| is_path(*child) && matches!(child.get_last_name(), "Final" | "ClassVar");
        if let Some(annotation) = annotation.filter(|child| !is_qualifier(child)) {
            return self.render_annotation(annotation);
        }
        let entity = module.get_entity_node(slot);
        let comment = find_type_comment(
            &tree.text[entity.end()..tree.get_line_end(entity.end()).max(entity.end())],
        );
        let ty = (comment
            .filter(|_| entity.kind() == Kind::Assignment)
            .and_then(|text| self.render_quoted_annotation(text)))
        .or_else(|| self.render_inferred(slot, location))
        .unwrap_or_else(|| self.render_incomplete());
        annotation
            .map_or(ty.clone(), |qualifier| format!("{}[{ty}]", self.render_expression(qualifier)))
    }

    /// Renders a call such as `field(...)` with only the arguments that affect `__init__`.
    fn render_field_call(&mut self, call: Node) -> String {
        let is_kept = |argument: &Node| {
            argument.get_keyword().is_none_or(|keyword| {
                DEFAULT_KEYWORDS.contains(&keyword) || FIELD_OPTIONS.contains(&keyword)
            })
        };
        let arguments: Vec<Node> = call.get_arguments().filter(is_kept).collect();
        let is_default = |argument: &Node| {
            argument.get_keyword().is_some_and(|argument| DEFAULT_KEYWORDS.contains(&argument))
        };
        let is_dataclass = self
            .module_index
            .resolve_root_import(call)
            .is_some_and(|import| import.module == "dataclasses");
        if is_dataclass && !arguments.is_empty() && arguments.iter().all(is_default) {
            return call
                .get_keyword_argument("default")
                .map_or("...".into(), |argument| self.render_value(argument));
        }
        let arguments: Vec<String> =
            arguments.into_iter().map(|argument| self.render_expression(argument)).collect();
        format!(
            "{}({})",
            self.render_expression(call.field(Field::Function).unwrap_or(call)),
            arguments.join(", ")
        )
    }

    pub(super) fn write_instance_attribute(&mut self, slot: usize, body: Node, block: &mut Block) {
        let name = self.module_index.slots[slot].name;
        let kind = block.class.map_or(ClassKind::Plain, |(_, kind)| kind);
        if kind == ClassKind::Record || !block.try_define(name, false) {
            return;
        }
        let ty = self.render_variable_type(slot, body);
        let text = self.render_instance_attribute(name, &ty, kind);
        let line = self.finish_line(LineSource::Node(self.module_index.slots[slot].anchor), text);
        block.items.push(Item::new_definition(name, self.is_required(name, block), vec![line]));
    }

    pub(super) fn render_instance_attribute(
        &mut self,
        name: &str,
        ty: &str,
        kind: ClassKind,
    ) -> String {
        // As a plain annotation it would be a parameter of `__init__`.
        let factory = match kind {
            ClassKind::Dataclass => self.import_stdlib("dataclasses", "field"),
            ClassKind::Attrs => self.import_stdlib("attr", "ib"),
            _ => return format!("{name}: {ty}"),
        };
        format!("{name}: {ty} = {factory}(init=False)")
    }

    /// `type Pair = tuple[int, int]`
    pub(super) fn write_alias_statement(&mut self, node: Node<'a>, block: &mut Block) {
        let (Some(left), Some(right)) = (node.field(Field::Left), node.field(Field::Right)) else {
            return;
        };
        let name = left.get_last_name();
        if block.try_define(name, true) {
            let text = format!(
                "type {} = {}",
                self.render_expression(left),
                self.render_annotation(right)
            );
            let line = self.finish_line(LineSource::Node(node.id), text);
            block.items.push(Item::new_definition(name, self.is_required(name, block), vec![line]));
        }
    }
}

fn is_field_call(value: Node) -> bool {
    value.kind() == Kind::Call && FIELD_FACTORIES.contains(&value.get_last_name())
}
