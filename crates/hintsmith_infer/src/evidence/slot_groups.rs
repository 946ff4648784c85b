//! Groups of slots that tend to share a type. A group pools the facts about its slots, so that
//! each is ranked on all of them, and not on the estimates of the others.

use std::cmp::Reverse;

use itertools::Itertools;
use petgraph::unionfind::UnionFind;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::carried_uses::UseSummaries;
use super::type_index::{ClassEntry, TypeIndex};
use super::{
    EvidenceKind, InferenceContext, SlotEvidence, compute_name_similarity, split_identifier,
};
use crate::graph::{Graph, SlotId};
use crate::model::tokens::get_subject_name;
use hintsmith_python::types::{ClassLookup, QualifiedName, Type};

const MAX_MEMBERS: usize = 16;
const MAX_CLASSES: usize = 2;
const MIN_MEMBER_COVERAGE: f32 = 0.6;

pub struct SlotGroup {
    /// Sorted, and at least two.
    pub slots: Vec<SlotId>,
    /// The most common accessed members, each with its fraction of all accesses.
    pub members: Vec<(Box<str>, f32)>,
    /// The classes that have most of `members`, each with its coverage.
    classes: Vec<(QualifiedName, f32)>,
}

/// Disjoint groups of slots.
#[derive(Default)]
pub struct Partition {
    groups: Vec<SlotGroup>,
    group_indices: FxHashMap<SlotId, usize>,
}

#[derive(Default)]
pub struct SlotGroups {
    /// Overrides, and same-named parameters of which one is passed to the other.
    pub linked: Partition,
    /// Slots with the same name.
    pub same_named: Partition,
}

impl SlotGroups {
    pub fn new(graph: &Graph, type_index: &TypeIndex, summaries: &UseSummaries) -> Self {
        let (modules, slots) = (graph.modules, summaries.keys().copied().sorted().collect_vec());
        let get_name = |slot: SlotId| {
            let (name, definition) =
                (get_subject_name(&modules[slot.file], slot.index), slot.get_slot(modules));
            (name.trim_start_matches('_'), definition.is_return(), definition.is_starred())
        };
        let mut links = UnionFind::new(slots.len());
        for (index, &slot) in slots.iter().enumerate() {
            let method = slot.get_function_id(modules);
            let parent =
                method.and_then(|method| graph.overrides.iter_override_chain(method).nth(1));
            let overridden = parent.and_then(|parent| slot.find_counterpart(modules, parent));
            let receivers = summaries[&slot].receiving_parameters.iter().copied();
            let others =
                receivers.filter(|&other| get_name(other) == get_name(slot)).chain(overridden);
            for other_index in others.filter_map(|other| slots.binary_search(&other).ok()) {
                links.union(index, other_index);
            }
        }
        let build_partition = |mut groups: Vec<Vec<SlotId>>| {
            groups.retain(|slots| slots.len() > 1);
            groups.sort_unstable();
            let pairs = groups
                .iter()
                .enumerate()
                .flat_map(|(index, slots)| slots.iter().map(move |&slot| (slot, index)));
            let group_indices = pairs.collect();
            let build_group = |slots: Vec<SlotId>| {
                let members = pool_members(summaries, &slots);
                let classes = find_covering_classes(type_index, &members, get_name(slots[0]).0);
                SlotGroup { slots, members, classes }
            };
            Partition { groups: groups.into_par_iter().map(build_group).collect(), group_indices }
        };
        let linked = links.into_labeling().into_iter().zip(slots.iter().copied()).into_group_map();
        let same_named = slots.iter().copied().into_group_map_by(|&slot| get_name(slot));
        Self {
            linked: build_partition(linked.into_values().collect()),
            same_named: build_partition(same_named.into_values().collect()),
        }
    }

    /// The linked group of `slot`, and the group of its name.
    pub fn get_groups(&self, slot: SlotId) -> [Option<&SlotGroup>; 2] {
        [&self.linked, &self.same_named].map(|partition| partition.get_group(slot))
    }
}

impl Partition {
    pub fn get_group(&self, slot: SlotId) -> Option<&SlotGroup> {
        Some(&self.groups[*self.group_indices.get(&slot)?])
    }
}

impl SlotGroup {
    /// The fraction of the member accesses that a union member of `ty` supports.
    pub fn compute_member_coverage(&self, classes: &impl ClassLookup, ty: &Type) -> Option<f32> {
        let is_supported = |name: &str| {
            ty.get_members().iter().any(|ty| classes.has_member(ty, name) != Some(false))
        };
        let supported = self.members.iter().filter(|(name, _)| is_supported(name));
        (!self.members.is_empty()).then(|| supported.map(|(_, fraction)| fraction).sum())
    }
}

fn pool_members(summaries: &UseSummaries, slots: &[SlotId]) -> Vec<(Box<str>, f32)> {
    let counts = slots.iter().flat_map(|slot| &summaries[slot].members).counts_by(|(name, _)| name);
    let common =
        counts.into_iter().k_smallest_by_key(MAX_MEMBERS, |&(name, count)| (Reverse(count), name));
    let common = common.collect_vec();
    let total: usize = common.iter().map(|(_, count)| count).sum();
    common.into_iter().map(|(name, count)| (name.clone(), count as f32 / total as f32)).collect()
}

fn find_covering_classes(
    type_index: &TypeIndex,
    members: &[(Box<str>, f32)],
    slot_name: &str,
) -> Vec<(QualifiedName, f32)> {
    let distinctive = members.iter().filter(|(name, _)| !name.starts_with("__")).take(2);
    let entries = distinctive.flat_map(|(name, _)| type_index.iter_by_member(name));
    let compute_coverage = |entry: &ClassEntry| -> f32 {
        members
            .iter()
            .filter(|(name, _)| entry.info.members.contains(&**name))
            .map(|(_, fraction)| fraction)
            .sum()
    };
    let scored = entries.map(|entry| (entry, compute_coverage(entry)));
    let words = split_identifier(slot_name);
    let get_sort_key = |&(entry, coverage): &(&ClassEntry, f32)| {
        let score = coverage + 0.2 * compute_name_similarity(&words, &entry.words);
        Reverse(((score * 50.0) as u8, entry.subclass_count, entry.file_count))
    };
    let best = scored
        .filter(|&(_, coverage)| coverage >= MIN_MEMBER_COVERAGE)
        .sorted_by_cached_key(get_sort_key);
    best.map(|(entry, coverage)| (entry.name.clone(), coverage))
        .unique_by(|(name, _)| name.clone())
        .take(MAX_CLASSES)
        .collect()
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let kinds = [EvidenceKind::LinkedMembers, EvidenceKind::NamesakeMembers];
    for (group, kind) in context.slot_groups.get_groups(evidence.slot).into_iter().zip(kinds) {
        for (class, coverage) in group.into_iter().flat_map(|group| &group.classes) {
            evidence.add_item(kind, context.snapshot.instantiate_class(class), *coverage, None);
        }
    }
}
