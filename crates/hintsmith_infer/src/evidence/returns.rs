//! The values that a function's body returns or yields.

use super::control_flow::{can_complete, is_abstract, is_no_op};
use super::function_roles::{is_hook, is_raising_helper, list_factory_branch_types};
use super::vetoes::is_concrete_builtin;
use super::{EvidenceKind, InferenceContext, SlotEvidence, TypedValue};
use crate::graph::{FunctionId, NodeRef};
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Type};

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let modules = context.graph.modules;
    let Some(id) = evidence
        .slot
        .get_function_id(modules)
        .filter(|_| evidence.slot.get_slot(modules).is_return())
    else {
        return;
    };
    let node = id.get_node(modules);
    let (to_node_ref, Some(body)) =
        (|node: Node| NodeRef::new(id.file, node), node.field(Field::Body))
    else {
        return;
    };
    let statements: Vec<Node> = body.iter_returns().collect();
    let results: Vec<Node> =
        statements.iter().filter_map(|statement| statement.get_first_child()).collect();
    if id.get_function(modules).is_generator {
        return collect_generator_evidence(context, evidence, id, body, &results);
    }
    if is_abstract(context, id) {
        evidence.is_abstract = true;
        return;
    }
    let falls_through = can_complete(context, to_node_ref(body));
    if results.is_empty() {
        let is_empty = body.children().all(|statement| is_no_op(statement));
        let (kind, ty) = match falls_through || !statements.is_empty() {
            true if is_empty => (EvidenceKind::EmptyBody, Type::None),
            true => (EvidenceKind::ReturnsNothing, Type::None),
            false => (EvidenceKind::AlwaysRaises, Type::Never),
        };
        if ty == Type::None {
            evidence.inflow.push(TypedValue::new_none(to_node_ref(node)));
            evidence.partial_types.extend(is_hook(context, id, is_empty).then_some(Type::None));
        } else {
            evidence.is_raising_helper = is_raising_helper(context, id);
        }
        return evidence.add_item(kind, ty, 1.0, None);
    }
    let mut values: Vec<TypedValue> =
        results.iter().map(|&result| context.evaluate_expression(to_node_ref(result))).collect();
    if falls_through || results.len() < statements.len() {
        values.push(TypedValue::new_none(to_node_ref(node)));
    }
    if values.iter().all(|value| value.ty == Type::None) && is_hook(context, id, false) {
        evidence.partial_types.push(Type::None);
    }
    evidence.partial_types.extend(list_factory_branch_types(context, evidence, &values));
    if values.iter().any(|value| is_arbitrary(context, value)) {
        let known = context.join_values(&values).map(|value| value.ty.exclude_none());
        let known = known.filter(is_concrete_builtin).into_iter();
        evidence.partial_types.extend(known.flat_map(|ty| [ty.to_optional(), ty]));
    }
    let is_self = |result: &Node| {
        *context.graph.get_type(to_node_ref(*result)) == Type::SelfType
            || is_self_construction(context, to_node_ref(*result))
    };
    let others: Vec<&Node> = results
        .iter()
        .filter(|result| !is_self(result) && result.text() != "NotImplemented")
        .collect();
    if let Some(self_result) = results
        .iter()
        .find(|result| is_self(result))
        .filter(|_| others.iter().all(|other| other.kind() == Kind::None))
    {
        let is_optional = values.iter().any(|value| value.ty == Type::None);
        evidence.add_item(
            EvidenceKind::ReturnsSelf,
            if is_optional { Type::SelfType.to_optional() } else { Type::SelfType },
            1.0,
            Some(to_node_ref(*self_result)),
        );
    }
    values.retain(|value| value.ty != Type::Never);
    evidence.partial_types.extend(
        results.iter().filter_map(|&result| find_excluded_class(context, to_node_ref(result))),
    );
    for &result in &results {
        evidence.partial_types.extend(context.list_partial_operand_types(to_node_ref(result)));
    }
    if is_descriptor(context, evidence, id, &results, &others) {
        evidence
            .partial_types
            .extend([Type::SelfType].into_iter().chain(evidence.enclosing_class.clone()));
    }
    evidence.add_inflow(context, EvidenceKind::Returned, values);
    let lookup = results.iter().find(|&&result| context.is_optional_lookup(to_node_ref(result)));
    if let Some(&lookup) = lookup {
        let none = TypedValue::new_none(to_node_ref(lookup));
        evidence.record_values(EvidenceKind::Returned, &[none]);
        evidence.accepted_types.push(Type::None);
    }
}

/// Whether the returned `value` is unknown and is chosen outside the function, so that the other
/// branches say nothing about it: a parameter, its result, or decoded data.
fn is_arbitrary(context: &InferenceContext, value: &TypedValue) -> bool {
    let (module, node) =
        (&context.graph.modules[value.node_ref.file], context.graph.get_node(value.node_ref));
    let source = node.field(Field::Function).unwrap_or(node);
    value.ty == Type::Unknown
        && (module.resolve_parameter(source).is_some()
            || (node.kind() == Kind::Call
                && matches!(node.get_last_name(), "json" | "loads" | "eval" | "literal_eval")))
}

/// Whether `id` is a `__get__` that returns both its receiver (on class access) and other values.
fn is_descriptor(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    id: FunctionId,
    results: &[Node],
    others: &[&Node],
) -> bool {
    let module = &context.graph.modules[id.file];
    let is_conditional = |node: Node| node.kind() == Kind::ConditionalExpression;
    let is_receiver = |node: Node| module.resolve_receiver(node).is_some();
    let is_other_type = |node: Node| {
        Some(&context.evaluate_expression(NodeRef::new(id.file, node)).ty)
            != evidence.enclosing_class.as_ref()
    };
    id.get_function(context.graph.modules).name == "__get__"
        && results.iter().any(|&result| {
            is_receiver(result) || (is_conditional(result) && result.children().any(is_receiver))
        })
        && others.iter().any(|&&result| is_conditional(result) || is_other_type(result))
}

/// The class excluded from a returned parameter by `if isinstance(value, str): return ...`.
fn find_excluded_class(context: &InferenceContext, result: NodeRef) -> Option<Type> {
    let (module, node) = (&context.graph.modules[result.file], context.graph.get_node(result));
    module.resolve_parameter(node).filter(|&slot| module.slots[slot].annotation.is_none())?;
    module.find_single_binding(node)?;
    let mut earlier = node.ancestors().take_while(|node| !node.is_scope()).flat_map(|ancestor| {
        ancestor
            .parent()
            .children()
            .take_while(move |sibling| sibling.start() < ancestor.start())
            .chain([ancestor])
    });
    earlier.find_map(|branch| {
        let (test, body) = (branch.field(Field::Condition)?, branch.field(Field::Consequence)?);
        let [subject, class] = test.get_arguments().collect::<Vec<_>>()[..] else { return None };
        let is_excluded = test.get_last_name() == "isinstance"
            && subject.text() == node.text()
            && !body.contains(node)
            && body.children().last()?.kind() == Kind::ReturnStatement;
        let mut classes = context.resolve_classes(NodeRef::new(result.file, class));
        classes.next().filter(|_| is_excluded)
    })
}

/// `cls(...)`, `type(self)(...)` and `self.__class__(...)`.
fn is_self_construction(context: &InferenceContext, node_ref: NodeRef) -> bool {
    let Some(callee) = context.graph.get_node(node_ref).field(Field::Function) else {
        return false;
    };
    matches!(callee.text(), "type(self)" | "self.__class__")
        || (callee.text() == "cls"
            && context.graph.modules[node_ref.file].resolve_receiver(callee).is_some())
}

fn collect_generator_evidence(
    context: &InferenceContext,
    evidence: &mut SlotEvidence,
    id: FunctionId,
    body: Node,
    results: &[Node],
) {
    let yields: Vec<Node> =
        body.iter_scope_nodes().filter(|inner| inner.kind() == Kind::Yield).collect();
    let values = yields.iter().map(|&node| {
        match node
            .get_first_child()
            .map(|value| context.evaluate_expression(NodeRef::new(id.file, value)))
        {
            Some(value)
                if node.text()["yield".len()..].split_whitespace().next() == Some("from") =>
            {
                TypedValue {
                    ty: context.snapshot.get_element_type(&value.ty).unwrap_or_default(),
                    ..value
                }
            }
            Some(value) => value,
            None => TypedValue::new_none(NodeRef::new(id.file, node)),
        }
    });
    let mut values: Vec<TypedValue> = values.collect();
    evidence.record_values(EvidenceKind::Yielded, &values);
    values.extend(context.list_traced_values(evidence.slot));
    let Some(item) = context.join_values(&values) else { return };
    let uses_sent_values =
        yields.iter().any(|node| node.parent().kind() != Kind::ExpressionStatement);
    let sent = if uses_sent_values { Type::Any } else { Type::None };
    let returned = context.snapshot.join_types(
        results
            .iter()
            .map(|&result| context.evaluate_expression(NodeRef::new(id.file, result)).ty)
            .collect::<Vec<_>>(),
    );
    let returned = if results.is_empty() { Type::None } else { returned };
    let is_plain = !uses_sent_values && returned == Type::None;
    let (iterator, iterable, generator_type) = if id.get_function(context.graph.modules).is_async {
        (
            "typing:AsyncIterator",
            "typing:AsyncIterable",
            Type::new_generic("typing:AsyncGenerator", [item.ty.clone(), sent]),
        )
    } else {
        (
            "typing:Iterator",
            "typing:Iterable",
            Type::new_generic("typing:Generator", [item.ty.clone(), sent, returned]),
        )
    };
    let mut add_item = |kind: EvidenceKind, ty: Type| {
        evidence.add_item(kind, ty, item.weight, Some(item.node_ref))
    };
    add_item(
        if is_plain { EvidenceKind::Generalised } else { EvidenceKind::Yielded },
        generator_type,
    );
    if is_plain {
        add_item(EvidenceKind::Yielded, Type::new_generic(iterator, [item.ty.clone()]));
        add_item(EvidenceKind::Generalised, Type::new_generic(iterable, [item.ty.clone()]));
    }
}
