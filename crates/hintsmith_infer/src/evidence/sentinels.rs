//! Sentinel defaults, which mark a missing argument and form a union with the actual type.

use itertools::Itertools;

use super::{Evidence, EvidenceKind, InferenceContext, SlotEvidence, TypedValue, split_identifier};
use crate::graph::NodeRef;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::{ClassLookup, Origin, QualifiedName, Type};

const SENTINEL_WORDS: &[&str] = &["no", "not", "missing", "unset", "undefined", "sentinel"];

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let is_custom_default = |item: &&Evidence| {
        item.kind == EvidenceKind::Default
            && item.ty.get_name().is_some_and(|name| {
                context.snapshot.get_class_info(name).origin != Origin::StandardLibrary
            })
    };
    let Some(sentinel) = evidence.items.iter().find(is_custom_default).cloned() else { return };
    if is_pure_sentinel(context, evidence, &sentinel) {
        evidence.partial_types.extend([sentinel.ty.clone(), sentinel.ty.to_optional()]);
    }
    let others = evidence.items.iter().filter(|item| {
        !item.ty.get_members().contains(&sentinel.ty)
            && item.ty.is_fully_known()
            && item.kind != EvidenceKind::BaseClass
    });
    let best =
        others.sorted_by(|a, b| b.weight.total_cmp(&a.weight)).unique_by(|item| &item.ty).take(3);
    for other in best.cloned().collect_vec() {
        evidence.add_item(
            EvidenceKind::DefaultOrOther,
            Type::new_union([other.ty, sentinel.ty.clone()]),
            other.weight,
            sentinel.node_ref,
        );
    }
}

/// Detected by name or by `value is sentinel`, unless its class is instantiated or used.
fn is_pure_sentinel(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    sentinel: &Evidence,
) -> bool {
    let Some(default) = sentinel.node_ref.map(|node_ref| context.graph.get_node(node_ref)) else {
        return false;
    };
    let is_identity_test = |test: Node| {
        let mut operators = test.fields(Field::Operators);
        operators.any(|operator| operator.text().starts_with("is"))
            && test.children().any(|operand| operand.get_last_name() == default.get_last_name())
    };
    let has_sentinel_name = split_identifier(default.get_last_name())
        .iter()
        .any(|word| SENTINEL_WORDS.contains(&word.as_str()));
    let is_compared = evidence
        .constraints
        .uses
        .iter()
        .any(|&node_ref| is_identity_test(context.graph.get_node(node_ref).parent()));
    let is_constructed = |value: &TypedValue| {
        value.ty == sentinel.ty && context.graph.get_node(value.node_ref).kind() == Kind::Call
    };
    let is_used = |(member, _): &(&str, NodeRef)| {
        !member.starts_with("__") && context.snapshot.has_member(&sentinel.ty, member) == Some(true)
    };
    (has_sentinel_name || is_compared)
        && sentinel
            .ty
            .get_name()
            .is_some_and(|class| !context.snapshot.inherits_from(class, "enum:Enum"))
        && !evidence.inflow.iter().any(is_constructed)
        && !evidence.constraints.members.iter().any(is_used)
}

/// Whether `ty` is a class that marks a missing value, in a slot that also gets other values.
pub(super) fn is_only_sentinel(
    context: &InferenceContext,
    evidence: &SlotEvidence,
    ty: &Type,
) -> bool {
    let is_sentinel_class = |class: &QualifiedName| {
        let words = split_identifier(class.get_last_name());
        let (sentinel_words, others): (Vec<_>, Vec<_>) =
            words.iter().partition(|word| SENTINEL_WORDS.contains(&word.as_str()));
        !sentinel_words.is_empty()
            && others
                .iter()
                .all(|word| matches!(word.as_str(), "value" | "default" | "set" | "given" | "type"))
    };
    let is_stored =
        |value: &TypedValue| context.graph.get_node(value.node_ref).kind() == Kind::Attribute;
    evidence.enclosing_class.as_ref() != Some(ty)
        && ty
            .exclude_none()
            .get_name()
            .is_some_and(|class| class.get_module() != "builtins" && is_sentinel_class(class))
        && evidence
            .inflow
            .iter()
            .any(|value| !value.ty.is_fully_known() || (value.weight < 1.0 && is_stored(value)))
}
