//! Carries the uses of a parameter to the arguments that are passed to it, through several calls.

use rustc_hash::FxHashMap;

use super::{Evidence, EvidenceKind, InferenceContext, UseConstraints};
use crate::graph::{NodeRef, SlotId};

const MAX_CALLEES: usize = 8;

/// The constraints on a slot that depend on no estimate.
pub struct UseSummary {
    pub members: Vec<(Box<str>, NodeRef)>,
    expected_types: Vec<Evidence>,
    elements: Vec<NodeRef>,
    keys: Vec<NodeRef>,
    calls: Vec<NodeRef>,
    pub receiving_parameters: Vec<SlotId>,
    is_narrowed: bool,
    is_compared_to_none: bool,
}

pub type UseSummaries = FxHashMap<SlotId, UseSummary>;

impl UseSummary {
    /// `context` must have no estimates and no summaries.
    pub fn new(context: &InferenceContext, slot: SlotId) -> Self {
        let UseConstraints {
            members,
            expected_types,
            elements,
            keys,
            calls,
            receiving_parameters,
            is_narrowed,
            is_compared_to_none,
            ..
        } = context.collect_slot_constraints(slot);
        let members = members.into_iter().map(|(name, node_ref)| (name.into(), node_ref)).collect();
        Self {
            members,
            expected_types,
            elements,
            keys,
            calls,
            receiving_parameters,
            is_narrowed,
            is_compared_to_none,
        }
    }
}

impl<'a> InferenceContext<'a> {
    /// Adds what the parameters that receive the value of `slot` require. A callee that tests its
    /// argument's class requires nothing of every argument.
    pub(super) fn add_carried_uses(&self, slot: SlotId, constraints: &mut UseConstraints<'a>) {
        let (mut callees, mut next_index) = (constraints.receiving_parameters.clone(), 0);
        while let Some(&callee) = callees.get(next_index).filter(|_| next_index < MAX_CALLEES) {
            let is_new = callee != slot && !callees[..next_index].contains(&callee);
            next_index += 1;
            let summary =
                self.use_summaries.get(&callee).filter(|summary| is_new && !summary.is_narrowed);
            let Some(summary) = summary else { continue };
            constraints.is_none_tested_in_callee |= summary.is_compared_to_none;
            for (name, node_ref) in &summary.members {
                constraints.require_member(name, *node_ref);
            }
            let carried = summary.expected_types.iter().take(2).cloned();
            constraints
                .expected_types
                .extend(carried.map(|item| Evidence { kind: EvidenceKind::Carried, ..item }));
            constraints.elements.extend(&summary.elements);
            constraints.keys.extend(&summary.keys);
            constraints.calls.extend(&summary.calls);
            callees.extend(&summary.receiving_parameters);
        }
    }
}
