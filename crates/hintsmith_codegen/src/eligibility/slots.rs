//! Decides which slots can take an annotation.

use std::ops::Range;

use hintsmith_python::project::IGNORE;
use hintsmith_python::syntax::{Field, Kind, ModuleIndex, Node, SlotKind, find_scope};

/// Whether `slot` is unannotated, needs an annotation, and Python and the author allow one.
pub fn is_annotatable(module: &ModuleIndex, slot: usize) -> bool {
    allows_annotation(module, slot)
        && (module.slots[slot].get_function().is_some() || has_uninformative_value(module, slot))
}

/// Whether `slot` is an attribute that may be declared, but whose type checkers can infer.
pub fn is_optional_attribute(module: &ModuleIndex, slot: usize) -> bool {
    matches!(module.slots[slot].kind, SlotKind::Variable { class: Some(_) })
        && is_optional_variable(module, slot)
}

/// The same for any variable.
pub fn is_optional_variable(module: &ModuleIndex, slot: usize) -> bool {
    module.slots[slot].get_function().is_none()
        && allows_annotation(module, slot)
        && !has_uninformative_value(module, slot)
}

/// Whether `slot` is the first parameter of a method that `f = staticmethod(f)` wraps. Checkers
/// take it for `self`, and reject any other type in the source.
pub fn is_checked_as_receiver(module: &ModuleIndex, slot: usize) -> bool {
    let function = module.slots[slot].get_function().map(|index| &module.functions[index]);
    function.is_some_and(|function| {
        function.receiver.is_none()
            && function.parameters.clone().next() == Some(slot)
            && !module.slots[slot].is_starred()
            && module.get_node(function.node).get_wrapper_target().is_some()
    })
}

/// Whether `slot` is the return of a method that returns its first parameter, which ty takes for
/// `self` although `f = classmethod(f)` or `f = staticmethod(f)` follows.
fn returns_misread_parameter(module: &ModuleIndex, slot: usize) -> bool {
    let function = module.get_entity_node(slot);
    matches!(module.slots[slot].kind, SlotKind::Return { .. })
        && function.get_wrapper_target().is_some()
        && !function.has_decorator(&["property"])
        && function.iter_parameters().next().is_some_and(|first| {
            let mut values = function.iter_returns().filter_map(Node::get_first_child);
            values.any(|value| value.text() == first.name.text())
        })
}

fn allows_annotation(module: &ModuleIndex, slot: usize) -> bool {
    let (tree, entity) = (&module.tree, module.get_entity_node(slot));
    let header = get_header_range(module, entity);
    let has_type_comment = tree.text[header].split('#').skip(1).any(|comment| {
        comment
            .trim_start()
            .strip_prefix("type:")
            .is_some_and(|rest| !rest.trim_start().starts_with("ignore"))
    });
    let has_syntax_error =
        tree.errors.iter().any(|error| error.start <= entity.end() && entity.start() <= error.end);
    if module.slots[slot].annotation.is_some()
        || has_type_comment
        || has_syntax_error
        || is_ignored(module, entity)
    {
        return false;
    }
    match module.slots[slot].kind {
        SlotKind::Variable { .. } => can_be_declared(module, slot),
        SlotKind::Parameter { function, .. } | SlotKind::Return { function } => {
            let name = entity.field(Field::Name).into_iter();
            let definitions = name.flat_map(|name| module.iter_bindings(name)).map(Node::parent);
            // The implementation of overloads has to accept them all, which its callers do not show.
            let is_overloaded =
                definitions.into_iter().any(|definition| definition.has_decorator(&["overload"]));
            let is_opted_out =
                entity.ancestors().any(|ancestor| ancestor.has_decorator(&["no_type_check"]));
            // MicroPython compiles the annotations of these functions to machine types.
            let is_native = entity.has_decorator(&["viper", "asm_thumb", "asm_xtensa", "asm_rv32"]);
            !is_overloaded
                && !is_opted_out
                && !is_native
                && !returns_misread_parameter(module, slot)
                && !module.functions[function].name.is_empty()
        }
    }
}

/// A definition up to its body, or an assignment to the end of its last line.
fn get_header_range(module: &ModuleIndex, entity: Node) -> Range<usize> {
    let end = entity.field(Field::Body).map_or(module.tree.get_line_end(entity.end()), Node::start);
    entity.start()..end.max(entity.start())
}

/// Whether `# hintsmith: ignore` is in or above the header of `entity` or an enclosing definition.
pub fn is_ignored(module: &ModuleIndex, entity: Node) -> bool {
    let text = module.tree.text;
    let definitions = entity.ancestors().filter(|ancestor| ancestor.kind().is_definition());
    definitions.chain([entity]).filter(|node| node.kind() != Kind::DecoratedDefinition).any(
        |definition| {
            let is_decorated = definition.parent().kind() == Kind::DecoratedDefinition;
            let start = if is_decorated { definition.parent().start() } else { definition.start() };
            let start = module.tree.get_line_start(start);
            let mut above =
                text[..start].lines().rev().take_while(|line| line.trim_start().starts_with('#'));
            // The comments that open a class's body are about its first member.
            let lines = text[start..get_header_range(module, definition).end].lines();
            let is_header_line = |line: &&str| {
                definition.kind() != Kind::ClassDefinition || !line.trim_start().starts_with('#')
            };
            lines.filter(is_header_line).any(|line| IGNORE.is_match(line))
                || above.any(|line| IGNORE.is_match(line))
        },
    )
}

/// Whether the variable's initial value is `None` or an empty container.
fn has_uninformative_value(module: &ModuleIndex, slot: usize) -> bool {
    let value = module.slots[slot].value.map(|id| module.get_node(id));
    value.is_some_and(|value| value.kind() == Kind::None || value.is_empty_container())
}

fn can_be_declared(module: &ModuleIndex, slot: usize) -> bool {
    let slot = &module.slots[slot];
    let assignment = module.get_node(slot.anchor).parent();
    let is_single = assignment.kind() == Kind::Assignment
        && assignment.parent().kind() == Kind::ExpressionStatement
        && assignment.field(Field::Right).map(|value| value.id) == slot.value;
    let is_in_method = module.get_node(slot.anchor).kind() == Kind::Identifier
        || module.get_function_index(find_scope(assignment)).is_none_or(|index| {
            module.functions[index].class.is_some()
                && !module.get_node(module.functions[index].node).has_decorator(&["classmethod"])
        });
    // Skip the fallback in `try: import x` with `except ImportError: x = None`.
    let is_only_assigned = module
        .iter_bindings(module.get_node(slot.anchor))
        .all(|binding| binding.get_binder().is_some());
    is_single && is_in_method && is_only_assigned && !slot.name.ends_with("__")
}
