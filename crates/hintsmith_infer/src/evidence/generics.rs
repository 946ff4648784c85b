//! Type variables: a parameter that is returned, decorators, and the variables of a generic class.

use super::{EvidenceKind, InferenceContext, SlotEvidence, pass_through};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, FunctionIndex, Kind, ModuleIndex, Node};
use hintsmith_python::types::{CALLABLE, QualifiedName, Type};

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let module = &context.graph.modules[evidence.slot.file];
    collect_class_variables(evidence, module);
    let Some(function) = evidence.slot.get_function_id(context.graph.modules) else { return };
    let variable = || get_type_variable(module, "TypeVar", "_T");
    if let Some((ty, read)) = pass_through::infer_type(context, function, evidence.slot, variable) {
        return evidence.add_item(EvidenceKind::Identity, ty, 1.0, Some(read));
    }
    let results: Vec<Node> = (function.get_node(context.graph.modules).iter_returns())
        .map(|statement| statement.get_first_child().unwrap_or(statement))
        .collect();
    let Some(&first) = results.first().filter(|first| {
        first.kind() == Kind::Identifier
            && results.iter().all(|other| other.text() == first.text())
            && !function.get_function(context.graph.modules).is_generator
    }) else {
        return;
    };
    if let Some((_, ty)) = match_decorator(module, function.index, first).filter(|(slot, _)| {
        *slot == evidence.slot.index || module.slots[evidence.slot.index].is_return()
    }) {
        evidence.add_item(
            EvidenceKind::Decorator,
            ty,
            1.0,
            Some(NodeRef::new(function.file, first)),
        );
    }
}

/// The module's first unbounded variable created by `constructor`, or else one named `new_name`.
fn get_type_variable(module: &ModuleIndex, constructor: &str, new_name: &str) -> Type {
    let is_unbounded = |id| {
        module.get_node(id).kind() == Kind::Call
            && module.get_node(id).get_last_name() == constructor
            && module.get_node(id).get_arguments().count() == 1
    };
    let existing = module
        .variables
        .values()
        .filter(|&&slot| module.slots[slot].value.is_some_and(is_unbounded))
        .min();
    Type::Variable(QualifiedName::new(
        "",
        existing.map_or(new_name, |&slot| module.slots[slot].name),
    ))
}

/// Matches a function whose returned wrapper forwards all arguments and the wrapped result.
fn match_decorator(
    module: &ModuleIndex,
    function: FunctionIndex,
    result: Node,
) -> Option<(usize, Type)> {
    let wrapper = module.iter_bindings(result).next()?.parent();
    let nested = &module.functions[module.get_function_index(wrapper)?];
    let is_variadic = nested.parameters.len() == 2
        && nested.parameters.clone().all(|slot| module.slots[slot].is_starred());
    let forwards_all_arguments = |call: &Node| {
        call.kind() == Kind::Call
            && call.get_arguments().map(Node::kind).eq([Kind::ListSplat, Kind::DictionarySplat])
    };
    let call = wrapper
        .iter_scope_nodes()
        .find(forwards_all_arguments)
        .filter(|_| is_variadic && !nested.is_async && !nested.is_generator)?;
    let wrapped = module
        .resolve_parameter(call.field(Field::Function)?)
        .filter(|slot| module.functions[function].parameters.contains(slot))?;
    let is_result = |value: Node| {
        forwards_all_arguments(&value)
            || module.find_single_binding(value).and_then(Node::get_assigned_value) == Some(call)
    };
    let mut statements = wrapper.iter_returns().peekable();
    (statements.peek().is_some()
        && statements.all(|statement| statement.get_first_child().is_some_and(is_result)))
    .then(|| {
        (
            wrapped,
            Type::new_generic(
                CALLABLE,
                [
                    get_type_variable(module, "ParamSpec", "_P"),
                    get_type_variable(module, "TypeVar", "_R"),
                ],
            ),
        )
    })
}

fn collect_class_variables(evidence: &mut SlotEvidence, module: &ModuleIndex) {
    let Some(class) = module
        .find_enclosing_class(module.get_entity_node(evidence.slot.index))
        .map(|index| &module.classes[index])
    else {
        return;
    };
    let node = module.get_node(class.node);
    let is_variable = |name: &Node| {
        module
            .variables
            .get(name.text())
            .and_then(|&slot| module.slots[slot].value)
            .is_some_and(|id| module.get_node(id).get_last_name() == "TypeVar")
    };
    let inherited =
        node.field(Field::Superclasses).into_iter().flat_map(Node::descendants).filter(is_variable);
    let declared = node
        .field(Field::TypeParameters)
        .into_iter()
        .flat_map(Node::children)
        .filter_map(|parameter| parameter.find_identifier());
    for name in inherited.chain(declared).take(2) {
        evidence.add_item(
            EvidenceKind::ClassVariable,
            Type::Variable(QualifiedName::new(class.name, name.text())),
            1.0,
            Some(NodeRef::new(evidence.slot.file, name)),
        );
    }
}
