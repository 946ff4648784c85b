//! The values that a function's body is written to accept, whether or not a caller passes them.

use super::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::{Member, NodeRef};
use hintsmith_python::static_regex;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

const PATH_LIKE: &str = "os:PathLike";

static_regex! {
    DECIMAL_FORMAT = r"\.[1-9][0-9]*[f%]\}$";
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let reads = list_argument_reads(context, evidence);
    for &read in &reads {
        collect_tested_class(context, evidence, read);
        if has_fallback(read, Field::Subscript, "TypeError") {
            let known = context.join_values(&evidence.inflow).map(|value| value.ty);
            evidence.partial_types.extend(known.filter(|ty| ty.count_names() == 1));
        }
        if has_fallback(read, Field::Object, "AttributeError") {
            evidence.partial_types.extend(["str", "bytes"].map(Type::new_builtin));
        }
        if replaces_method(context, NodeRef::new(evidence.slot.file, read)) {
            let node_ref = NodeRef::new(evidence.slot.file, read);
            evidence.constraints.require_member("__call__", node_ref);
            let ty = Type::new_callable(None, Type::Any);
            evidence.add_item(EvidenceKind::StoredIn, ty, 1.0, Some(node_ref));
        }
    }
    if accepts_path_like(context, evidence, &reads) {
        evidence.accepted_types.push(Type::new_generic(PATH_LIKE, [Type::new_builtin("str")]));
    }
    if reads.iter().copied().any(has_empty_fallback)
        || guards_missing_value(context, evidence, &reads)
    {
        evidence.accepted_types.push(Type::None);
    }
    if evidence.inflow.len() <= 1 && reads.iter().copied().any(is_used_as_float) {
        evidence.accepted_types.push(Type::new_builtin("float"));
    }
    let compared = list_compared_literals(context, evidence, &reads);
    evidence.accepted_types.extend(compared);
}

/// The reads of an unstarred parameter that precede its first rebinding. Other slots have none.
fn list_argument_reads<'a>(
    context: &InferenceContext<'a>,
    evidence: &SlotEvidence,
) -> Vec<Node<'a>> {
    let module = &context.graph.modules[evidence.slot.file];
    let slot = &module.slots[evidence.slot.index];
    if slot.get_parameter_kind().is_none() || slot.is_starred() {
        return Vec::new();
    }
    let parameter = module.get_node(slot.anchor);
    let rebinding = module.iter_bindings(parameter).nth(1).and_then(Node::get_binding_source);
    let end = rebinding.map_or(usize::MAX, Node::end);
    module.iter_reads(parameter).filter(|read| read.start() < end).collect()
}

/// Whether `read` is the `x` of `x or 0` or `x or Buffer()`, where the fallback replaces only `None`.
pub(super) fn has_empty_fallback(read: Node) -> bool {
    let fallback = read.parent().field(Field::Right).filter(|&other| other != read);
    read.parent().get_operator() == "or"
        && fallback.is_some_and(|other| {
            other.is_empty_container()
                || other.text() == "0"
                || (other.kind() == Kind::Call
                    && other.get_last_name().starts_with(char::is_uppercase))
                || other.get_string_content() == Some("")
        })
}

/// Whether `read` is formatted with decimal places, or is bounded by a `float` literal.
fn is_used_as_float(read: Node) -> bool {
    let parent = read.parent();
    match parent.kind() {
        Kind::Interpolation => DECIMAL_FORMAT.is_match(parent.text()),
        Kind::ComparisonOperator => parent.children().any(|other| other.kind() == Kind::Float),
        _ => false,
    }
}

/// Whether the body tests the parameter first, and a caller passes a lookup that may be `None`.
fn guards_missing_value(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    reads: &[Node],
) -> bool {
    let is_guard = |read: &Node| {
        read.get_role() == Field::Condition
            || matches!(read.parent().kind(), Kind::NotOperator | Kind::BooleanOperator)
            || read.parent().get_operator().starts_with("is")
    };
    let may_be_none = |argument: NodeRef| {
        let node = context.graph.get_node(argument);
        // A group that takes no part in the match is `None`.
        let is_group = node.kind() == Kind::Call
            && node.get_last_name() == "group"
            && node.get_argument(0).is_some_and(|group| group.text() != "0");
        is_group || context.is_optional_lookup(argument)
    };
    reads.first().is_some_and(is_guard)
        && evidence.values.iter().filter_map(|value| value.node_ref).any(may_be_none)
}

/// The classes of the literals that the parameter is compared with, and that no argument can equal.
fn list_compared_literals(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    reads: &[Node],
) -> Vec<Type> {
    // `Some(true)` for `str`, and `Some(false)` for a number.
    let classify_scalar = |ty: &Type| match ty.get_name()?.as_str() {
        "builtins:str" => Some(true),
        "builtins:bool" | "builtins:int" | "builtins:float" => Some(false),
        _ => None,
    };
    let known = evidence.inflow.iter().flat_map(|value| value.ty.get_members());
    let categories: Vec<_> =
        known.filter(|ty| !matches!(ty, Type::None | Type::Unknown)).map(classify_scalar).collect();
    if categories.is_empty() || categories.contains(&None) {
        return Vec::new();
    }
    let tests = reads.iter().filter_map(|&read| {
        let test = read.parent();
        let is_equality =
            matches!(test.get_operator(), "==" | "!=" | "is" | "is not" | "in" | "not in");
        (is_equality && test.get_first_child() == Some(read)).then(|| test.children().last())?
    });
    let operands = tests.flat_map(|other| match other.kind() {
        Kind::Tuple | Kind::List | Kind::Set => other.children().collect(),
        _ => vec![other],
    });
    operands
        .filter(|node| {
            matches!(node.kind(), Kind::String | Kind::Integer | Kind::True | Kind::False)
        })
        .map(|node| context.evaluate_expression(NodeRef::new(evidence.slot.file, node)).ty)
        .filter(|ty| {
            classify_scalar(ty).is_some_and(|category| !categories.contains(&Some(category)))
        })
        .collect()
}

/// If `read` is the subject of `if isinstance(...)` or `if callable(...)`, records what each branch accepts.
fn collect_tested_class(context: &InferenceContext, evidence: &mut SlotEvidence, read: Node) {
    let Some(test) = read.get_receiving_call().filter(|call| {
        matches!(call.get_last_name(), "isinstance" | "callable")
            && call.get_argument(0) == Some(read)
    }) else {
        return;
    };
    let is_negated = test.parent().kind() == Kind::NotOperator;
    let branch = if is_negated { test.parent().parent() } else { test.parent() };
    let Some(consequence) = branch.field(Field::Consequence) else { return };
    let is_in_test = |node_ref: NodeRef| {
        node_ref.file == evidence.slot.file && test.contains(context.graph.get_node(node_ref))
    };
    let tested = evidence.constraints.tested_classes.iter();
    let classes: Vec<Type> =
        tested.filter(|(_, node_ref)| is_in_test(*node_ref)).map(|(ty, _)| ty.clone()).collect();
    let uses_value = |block: Node| uses_without_raising(block, read);
    let alternative = branch.field(Field::Alternative);
    let (matching, other) = if is_negated {
        (alternative, Some(consequence))
    } else {
        (Some(consequence), alternative)
    };
    if let ([class], true) = (&classes[..], other.is_some_and(uses_value)) {
        evidence.partial_types.extend([class.clone(), class.to_optional()]);
    }
    if matching.is_some_and(uses_value) {
        evidence.accepted_types.extend(classes);
    }
}

/// Whether `read` has `role` in a `try`, whose clause for `exception` uses it in another way.
fn has_fallback(read: Node, role: Field, exception: &str) -> bool {
    let Some(statement) = read.get_statement() else { return false };
    let (block, outer) = (statement.parent(), statement.parent().parent());
    let is_fallback = |clause: Node| {
        let handler = clause.children().last().unwrap_or(clause);
        clause.kind() == Kind::ExceptClause
            && clause.get_first_child().is_some_and(|class| class.text() == exception)
            && uses_without_raising(handler, read)
    };
    outer.kind() == Kind::TryStatement
        && block.get_role() == Field::Body
        && block.children().count() == 1
        && read.get_role() == role
        && outer.children().any(is_fallback)
}

/// Whether `block` reads the same variable as `read`, and has no `raise` statement.
fn uses_without_raising(block: Node, read: Node) -> bool {
    block.descendants().any(|node| node.kind() == Kind::Identifier && node.text() == read.text())
        && !block.descendants().any(|node| node.kind() == Kind::RaiseStatement)
}

/// Whether the value at `read` is assigned to an attribute that is a method of the class.
fn replaces_method(context: &InferenceContext, read: NodeRef) -> bool {
    let (graph, node) = (context.graph, context.graph.get_node(read));
    let find_method = || {
        let target = node
            .parent()
            .field(Field::Left)
            .filter(|target| target.get_assigned_value() == Some(node))?;
        graph.modules[read.file].resolve_receiver(target.field(Field::Object)?)?;
        let class = context.get_enclosing_class(read)?;
        graph.members.find_class_member(context.snapshot, class.get_name()?, target.get_last_name())
    };
    let Some(Member::Functions(methods)) = find_method() else { return false };
    methods.iter().all(|method| {
        let mut decorators = method.get_node(graph.modules).get_decorators();
        decorators.all(|decorator| decorator.text() == "staticmethod")
    })
}

/// Whether the parameter is only passed to functions that accept a path-like object, and either
/// the docstring or a conversion with `os.fspath` shows that this is intended.
fn accepts_path_like(context: &InferenceContext, evidence: &SlotEvidence, reads: &[Node]) -> bool {
    let is_path_like = |ty: &Type| ty.is_class(PATH_LIKE);
    let destinations = evidence.constraints.expected_types.iter().filter(|item| {
        matches!(item.kind, EvidenceKind::PassedToDeclared | EvidenceKind::Operand)
            && item.weight >= 1.0
    });
    let mut destinations = destinations.peekable();
    if reads.is_empty()
        || !evidence.constraints.members.is_empty()
        || destinations.peek().is_none()
        || !destinations.all(|item| item.ty.contains(&is_path_like))
    {
        return false;
    }
    let is_converted = |read: &Node| {
        read.get_receiving_call().is_some_and(|call| call.get_last_name() == "fspath")
    };
    let function = context.graph.get_node(evidence.slot.get_entity(context.graph.modules));
    let docstring = function.get_docstring().map_or("", Node::text).to_lowercase();
    reads.iter().any(is_converted)
        || ["path-like", "pathlike", "path like"].iter().any(|term| docstring.contains(term))
}
