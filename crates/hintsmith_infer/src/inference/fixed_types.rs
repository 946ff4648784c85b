//! Types that the user has given. They replace a slot's candidates, and are evidence for others.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::{Inference, Rejection};
use crate::evidence::{TypeEstimate, TypeEstimates};
use crate::graph::{FunctionId, NodeRef, SlotId};
use crate::model::ScoredCandidate;
use hintsmith_python::types::Type;

/// The state that fixing a type changes, other than the overlay.
pub struct InferenceCheckpoint {
    rankings: FxHashMap<SlotId, Vec<ScoredCandidate>>,
    rejections: BTreeMap<SlotId, Vec<Rejection>>,
    estimates: TypeEstimates,
    fixed_types: BTreeMap<SlotId, ScoredCandidate>,
}

impl Inference<'_> {
    /// Makes `ty` the only candidate of `slot`, even if it was rejected before.
    pub fn fix_type(&mut self, slot: SlotId, ty: Type) {
        self.remove_rejection(slot, &ty);
        self.estimates.insert(slot, TypeEstimate::from_declared(ty.clone()));
        let (support, evidence, observations) = Default::default();
        let candidate = ScoredCandidate {
            ty,
            confidence: 1.0,
            is_writable: true,
            support,
            evidence,
            observations,
        };
        self.fixed_types.insert(slot, candidate);
    }

    /// Leaves `slot` without a usable candidate, and stops its fixed type from being evidence.
    pub fn disable_fixed_type(&mut self, slot: SlotId) {
        self.estimates.remove(&slot);
        self.fixed_types.entry(slot).and_modify(|candidate| candidate.is_writable = false);
    }

    pub fn get_fixed_candidate(&self, slot: SlotId) -> Option<&ScoredCandidate> {
        self.fixed_types.get(&slot)
    }

    pub fn is_fixed(&self, slot: SlotId) -> bool {
        self.fixed_types.contains_key(&slot)
    }

    pub fn create_checkpoint(&self) -> InferenceCheckpoint {
        InferenceCheckpoint {
            rankings: self.rankings.clone(),
            rejections: self.rejections.clone(),
            estimates: self.estimates.clone(),
            fixed_types: self.fixed_types.clone(),
        }
    }

    pub fn restore_checkpoint(&mut self, checkpoint: &InferenceCheckpoint) {
        self.rankings.clone_from(&checkpoint.rankings);
        self.rejections.clone_from(&checkpoint.rejections);
        self.estimates.clone_from(&checkpoint.estimates);
        self.fixed_types.clone_from(&checkpoint.fixed_types);
    }

    /// Makes the current overlay the one that the next `rerank_dependents` compares with.
    pub fn reset_changes(&mut self) {
        self.refresh_evidence();
        self.graph.take_changed_slots(&[]);
    }

    /// Reranks and returns the `unannotated_slots` for which the overlay's types of `changed`
    /// can be evidence.
    pub fn rerank_dependents(
        &mut self,
        changed: &[SlotId],
        unannotated_slots: &[SlotId],
    ) -> Vec<SlotId> {
        self.refresh_evidence();
        let modules = self.graph.modules;
        let mut related = self.graph.take_changed_slots(unannotated_slots);
        let (mut functions, mut groups) = (BTreeSet::new(), BTreeMap::new());
        for &slot in changed {
            let flows = self.graph.get_inflow(slot).iter().chain(self.graph.get_outflow(slot));
            let nodes = flows.map(|flow| flow.node_ref).chain([slot.get_entity(modules)]);
            functions.extend(nodes.filter_map(|node_ref @ NodeRef { file, .. }| {
                let index = modules[file].find_enclosing_function(self.graph.get_node(node_ref))?;
                Some(FunctionId { file, index })
            }));
            let [linked, same_named] = self.project_index.slot_groups.get_groups(slot);
            for (kind, group) in [(0, linked), (1, same_named)] {
                groups.extend(group.map(|group| ((kind, group.slots[0]), &group.slots)));
            }
        }
        related.extend(functions.into_iter().flat_map(|function| function.iter_slots(modules)));
        related.extend(groups.into_values().flatten());
        let slots =
            Vec::from_iter(unannotated_slots.iter().copied().filter(|slot| related.contains(slot)));
        self.run_iteration(&slots);
        self.discount_speculative_types(&slots);
        slots
    }
}
