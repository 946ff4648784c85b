//! The types that the checker finds for the project's variables, by name, and the evidence from
//! the other names of a slot's value.

use std::cmp::Reverse;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::identifiers::to_singular;
use super::{EvidenceKind, InferenceContext, SlotEvidence};
use crate::graph::{Graph, NodeRef};
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{Field, Kind, Node};
use hintsmith_python::types::Type;

const MAX_TYPES: usize = 2;
const MAX_RELATED_NAMES: usize = 2;
const MAX_RELATED_NODES: usize = 8;

/// For each name without leading underscores, its most common types with their smoothed shares.
#[derive(Default)]
pub struct VariableTypes(FxHashMap<Box<str>, Vec<(Type, f32)>>);

/// The names that `file` assigns or passes as keywords, with each value's type in the baseline.
pub fn list_named_values<'a>(graph: &Graph<'a>, file: FileId) -> Vec<(&'a str, Type)> {
    let named_values = graph.modules[file].tree.root().descendants().filter_map(|node| {
        let (name, value) = match (node.kind(), node.get_role()) {
            (Kind::KeywordArgument, _) => (node.get_keyword()?, node.get_argument_value()),
            (Kind::Identifier | Kind::Attribute, Field::Left) if node.get_binder().is_some() => {
                (node.get_last_name(), node.get_assigned_value().unwrap_or(node))
            }
            _ => return None,
        };
        let ty = graph.get_baseline_type(NodeRef::new(file, value));
        let is_informative =
            ty.is_fully_known() && !matches!(ty, Type::Any | Type::None | Type::Never);
        is_informative.then(|| (name.trim_start_matches('_'), ty.exclude_none().widen_literals()))
    });
    named_values.collect()
}

impl VariableTypes {
    pub fn new<'a>(named_values: impl Iterator<Item = (&'a str, Type)>) -> Self {
        let entries = named_values.into_group_map().into_iter().map(|(name, types)| {
            let total = types.len() as f32 + 1.0;
            let counts = types.into_iter().sorted_unstable().dedup_with_count();
            let common = counts.sorted_by_key(|&(count, _)| Reverse(count)).take(MAX_TYPES);
            (name.into(), common.map(|(count, ty)| (ty, count as f32 / total)).collect())
        });
        Self(entries.collect())
    }

    fn get_types(&self, name: &str) -> &[(Type, f32)] {
        self.0.get(name.trim_start_matches('_')).map_or(&[], Vec::as_slice)
    }
}

impl InferenceContext<'_> {
    /// The most likely type of a value that is named `name` in this project, with its weight.
    pub(super) fn find_type_by_name(&self, name: &str) -> Option<(Type, f32)> {
        let by_slots = self.name_statistics.get_majority_type(name.trim_start_matches('_'));
        by_slots.or_else(|| self.type_index.variable_types.get_types(name).first().cloned())
    }
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (graph, name) = (context.graph, context.get_subject_name(evidence.slot));
    if evidence.slot.get_slot(graph.modules).is_starred() {
        return;
    }
    for (ty, weight) in context.type_index.variable_types.get_types(name) {
        evidence.add_item(EvidenceKind::VariableName, ty.clone(), *weight, None);
    }
    if let Some((item, weight)) =
        to_singular(name).and_then(|singular| context.find_type_by_name(&singular))
    {
        evidence.add_item(
            EvidenceKind::SingularName,
            Type::new_generic("builtins:list", [item]),
            weight,
            None,
        );
    }
    let unknown =
        evidence.inflow.iter().filter(|value| value.ty.get_members().contains(&Type::Unknown));
    let sources = unknown.map(|value| graph.get_node(value.node_ref));
    let targets = evidence.constraints.uses.iter().filter_map(|&node_ref| {
        let node = graph.get_node(node_ref);
        let is_assigned =
            node.parent().kind() == Kind::Assignment && node.get_role() == Field::Right;
        node.parent()
            .get_first_child()
            .filter(|_| is_assigned || node.parent().kind() == Kind::KeywordArgument)
    });
    let nodes = sources.take(MAX_RELATED_NODES).chain(targets.take(MAX_RELATED_NODES));
    let names = nodes
        .filter(|node| matches!(node.kind(), Kind::Identifier | Kind::Attribute))
        .map(Node::get_last_name);
    let related = names
        .filter(|other| other.trim_start_matches('_') != name.trim_start_matches('_'))
        .unique();
    let types =
        related.filter_map(|other| context.find_type_by_name(other)).take(MAX_RELATED_NAMES);
    for (ty, weight) in types.collect_vec() {
        evidence.add_item(EvidenceKind::RelatedName, ty, weight, None);
    }
}
