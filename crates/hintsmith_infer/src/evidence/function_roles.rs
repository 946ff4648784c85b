//! Hooks, raising helpers and factories, whose return statements do not show their return type.

use super::control_flow::has_wrapping_decorator;
use super::{InferenceContext, SlotEvidence, TypedValue};
use crate::graph::FunctionId;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

/// The calls of the function `id` outside the tests.
fn iter_calls<'a>(
    context: &InferenceContext<'a>,
    id: FunctionId,
) -> impl Iterator<Item = Node<'a>> {
    let graph = context.graph;
    let flows = graph.get_outflow(id.get_return_slot(graph.modules)).iter();
    flows
        .filter(|flow| !flow.is_by_name && !graph.modules.project[flow.node_ref.file].is_test)
        .map(|flow| graph.get_node(flow.node_ref))
}

/// Whether `id`, which returns only `None`, is a default for overrides that return a value.
pub(super) fn is_hook(context: &InferenceContext, id: FunctionId, has_empty_body: bool) -> bool {
    let (function, node) =
        (id.get_function(context.graph.modules), id.get_node(context.graph.modules));
    let is_result_used = |call: Node| {
        call.get_role() == Field::Condition
            || matches!(
                call.parent().kind(),
                Kind::Assignment
                    | Kind::NamedExpression
                    | Kind::BooleanOperator
                    | Kind::NotOperator
                    | Kind::ComparisonOperator
            )
    };
    let documents_result = || {
        let text = node.get_docstring().map_or("", Node::text).to_lowercase();
        let words: Vec<&str> = text
            .split(|character: char| !character.is_alphabetic())
            .filter(|word| !word.is_empty())
            .collect();
        words.windows(2).any(|pair| {
            matches!(pair[0], "return" | "returns") && !matches!(pair[1], "none" | "nothing")
        })
    };
    function.class.is_some()
        && !function.is_dunder()
        && !has_wrapping_decorator(node)
        && context.graph.overrides.get_parent(id).is_none()
        && (iter_calls(context, id).any(is_result_used) || (has_empty_body && documents_result()))
}

/// Whether `id`, which always raises, is called in place of a `raise` statement or is a callback.
/// Another method that always raises rejects an operation that a related class supports.
pub(super) fn is_raising_helper(context: &InferenceContext, id: FunctionId) -> bool {
    let is_last_statement = |call: Node| {
        let statement = call.parent();
        statement.kind() == Kind::ExpressionStatement
            && statement.parent().children().last() == Some(statement)
    };
    context.graph.overrides.get_parent(id).is_none()
        && context.graph.overrides.get_children(id).is_empty()
        && (iter_calls(context, id).any(is_last_statement)
            || !context.graph.get_references(id).is_empty())
}

/// The subclasses that some branches construct, if another branch computes its class.
pub(super) fn list_factory_branch_types(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    values: &[TypedValue],
) -> Vec<Type> {
    let is_partly_unknown = |value: &TypedValue| {
        value.ty.get_members().contains(&Type::Unknown)
            && (value.ty != Type::Unknown || context.has_computed_callee(value.node_ref))
    };
    let is_leaf_subclass = |ty: &&Type| {
        ty.get_name().is_some_and(|class| {
            let mut bases = context.snapshot.get_class_info(class).mro.iter().skip(1);
            bases.any(|base| {
                get_package(base) == get_package(class) && get_package(base) != "builtins"
            }) && context.type_index.get_entry(class).is_none_or(|entry| entry.subclass_count == 0)
        }) && evidence.enclosing_class.as_ref() != Some(ty)
    };
    let is_constructed = |value: &&TypedValue| {
        value.ty.get_members().contains(&Type::Unknown)
            || value.ty.get_name().is_some_and(|class| {
                class.get_last_name() == context.graph.get_node(value.node_ref).get_last_name()
            })
    };
    if !values.iter().any(is_partly_unknown) {
        return Vec::new();
    }
    let classes = values.iter().filter(is_constructed).flat_map(|value| value.ty.get_members());
    classes.filter(is_leaf_subclass).flat_map(|ty| [ty.clone(), ty.to_optional()]).collect()
}

fn get_package(class: &QualifiedName) -> &str {
    class.get_module().split('.').next().unwrap_or_default()
}
