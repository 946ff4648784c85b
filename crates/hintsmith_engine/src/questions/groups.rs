//! Partitions slots so that one answer is likely to be right for a whole group.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::candidates::pool_candidates;
use hintsmith_checker::Snapshot;
use hintsmith_infer::evidence::InferenceContext;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Inference;
use hintsmith_infer::model::tokens::get_subject_name;
use hintsmith_python::project::FileId;
use hintsmith_python::syntax::{ModuleIndexes, SlotKind};
use hintsmith_python::types::{ClassLookup, Type};

/// From this confidence on, a slot's best candidate decides which slots it can join.
const MIN_LEADING_CONFIDENCE: f32 = 0.3;
const MIN_PLAUSIBLE_CONFIDENCE: f32 = 0.1;
/// Bounds the comparisons for a name that thousands of slots have.
const MAX_COMPARED_GROUPS: usize = 32;
/// Names that unrelated code uses for unrelated types.
const GENERIC_NAMES: &str = "arg args call cls data default elem element func get getitem init \
    item items key obj object other res result run source target val value values";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Parameter,
    Starred,
    Return,
    Variable,
}

/// Slots with different keys share a group only if they are linked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupKey<'a> {
    is_test: bool,
    role: Role,
    name: &'a str,
}

pub fn compute_group_key<'a>(modules: &ModuleIndexes<'a>, slot: SlotId) -> GroupKey<'a> {
    let (module, definition) = (&modules[slot.file], slot.get_slot(modules));
    let role = match definition.kind {
        _ if definition.is_starred() => Role::Starred,
        SlotKind::Parameter { .. } => Role::Parameter,
        SlotKind::Return { .. } => Role::Return,
        SlotKind::Variable { .. } => Role::Variable,
    };
    let name = get_subject_name(module, slot.index).trim_matches('_');
    GroupKey { is_test: modules.project[slot.file].is_test, role, name }
}

/// Slots that share a type, with what is known about it.
struct Group<'a> {
    slots: Vec<SlotId>,
    /// Without `None`, as are `plausible_types`.
    leading_type: Option<Type>,
    plausible_types: Vec<Type>,
    /// The accessed attributes and special methods.
    members: BTreeSet<&'a str>,
    files: BTreeSet<FileId>,
    function_names: BTreeSet<&'a str>,
    has_anchor: bool,
}

impl<'a> Group<'a> {
    fn new(
        inference: &Inference,
        context: &InferenceContext<'a>,
        slots: Vec<SlotId>,
        anchors: &BTreeSet<SlotId>,
    ) -> Self {
        let (modules, pooled) =
            (context.graph.modules, pool_candidates(inference, &slots, |_| true));
        let is_specific = |ty: &Type| !ty.is_dynamic() && !ty.is_class("builtins:object");
        let leading = pooled.first().filter(|best| best.confidence >= MIN_LEADING_CONFIDENCE);
        let plausible = pooled.iter().filter(|other| other.confidence >= MIN_PLAUSIBLE_CONFIDENCE);
        let summaries = slots.iter().filter_map(|slot| context.use_summaries.get(slot));
        let functions = slots.iter().filter_map(|slot| slot.get_function(modules));
        Self {
            leading_type: leading.map(|best| best.ty.clone()).filter(is_specific),
            plausible_types: plausible.map(|other| other.ty.clone()).filter(is_specific).collect(),
            members: summaries.flat_map(|uses| &uses.members).map(|(name, _)| &**name).collect(),
            files: slots.iter().map(|slot| slot.file).collect(),
            function_names: (functions.filter(|function| !function.is_dunder()))
                .map(|function| function.name)
                .collect(),
            has_anchor: slots.iter().any(|slot| anchors.contains(slot)),
            slots,
        }
    }

    fn is_plausible_type(&self, snapshot: &Snapshot, ty: &Type) -> bool {
        self.plausible_types.iter().any(|other| are_related(snapshot, ty, other))
    }

    fn has_used_members(&self, snapshot: &Snapshot, ty: &Type) -> bool {
        self.members.iter().all(|name| {
            ty.get_members().iter().any(|part| snapshot.has_member(part, name) != Some(false))
        })
    }

    fn is_compatible(&self, snapshot: &Snapshot, key: GroupKey, other: &Self) -> bool {
        let is_generic = key.name.len() < 3 || GENERIC_NAMES.split(' ').contains(&key.name);
        let has_same_meaning = !is_generic
            || !self.files.is_disjoint(&other.files)
            || !self.function_names.is_disjoint(&other.function_names);
        let accepts_type = |group: &Self, ty: &Type| {
            group.is_plausible_type(snapshot, ty)
                || (has_same_meaning && group.has_used_members(snapshot, ty))
        };
        match (&self.leading_type, &other.leading_type) {
            _ if self.has_anchor && other.has_anchor => false,
            (Some(first), Some(second)) => {
                are_related(snapshot, first, second)
                    || (other.is_plausible_type(snapshot, first)
                        && self.is_plausible_type(snapshot, second))
            }
            (Some(ty), None) => accepts_type(other, ty),
            (None, Some(ty)) => accepts_type(self, ty),
            (None, None) if key.role == Role::Starred => true,
            (None, None) => {
                let lacks_members = self.members.is_empty() || other.members.is_empty();
                has_same_meaning && (lacks_members || !self.members.is_disjoint(&other.members))
            }
        }
    }

    fn merge_group(&mut self, other: Self) {
        if self.leading_type.is_none() && other.leading_type.is_some() {
            (self.leading_type, self.plausible_types) = (other.leading_type, other.plausible_types);
        }
        self.slots.extend(other.slots);
        self.members.extend(other.members);
        self.files.extend(other.files);
        self.function_names.extend(other.function_names);
        self.has_anchor |= other.has_anchor;
    }
}

fn are_related(snapshot: &Snapshot, first: &Type, second: &Type) -> bool {
    snapshot.is_assignable(first, second) || snapshot.is_assignable(second, first)
}

/// Groups the sorted `slots`, and sorts each group. Two `anchors` stay apart unless they are linked.
pub fn group_slots(
    inference: &Inference,
    slots: &[SlotId],
    anchors: &BTreeSet<SlotId>,
) -> Vec<Vec<SlotId>> {
    let (modules, snapshot) = (inference.graph.modules, inference.overlay.checker.take_snapshot());
    let context = inference.build_context(&snapshot);
    let mut linked = BTreeMap::<SlotId, Vec<SlotId>>::new();
    for &slot in slots {
        // An override must accept what its parent does, but may return a narrower type.
        let group = context.slot_groups.linked.get_group(slot);
        let group = group.filter(|_| !slot.get_slot(modules).is_return());
        linked.entry(group.map_or(slot, |group| group.slots[0])).or_default().push(slot);
    }
    let mut groups = BTreeMap::<GroupKey, Vec<Group>>::new();
    for slots in linked.into_values().sorted() {
        let mut key = compute_group_key(modules, slots[0]);
        let group = Group::new(inference, &context, slots, anchors);
        // `*args` and `**kwargs` without evidence are one decision, and it is usually `Any`.
        if key.role == Role::Starred && group.leading_type.is_none() {
            key.name = "";
        }
        let others = groups.entry(key).or_default();
        let mut compared = others.iter_mut().rev().take(MAX_COMPARED_GROUPS).rev();
        match compared.find(|other| other.is_compatible(&snapshot, key, &group)) {
            Some(other) => other.merge_group(group),
            None => others.push(group),
        }
    }
    let groups = groups.into_values().flatten();
    groups.map(|group| group.slots.into_iter().sorted().collect_vec()).sorted().collect()
}
