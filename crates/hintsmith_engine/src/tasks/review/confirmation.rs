//! Validates inline suggestions: all together, and each without those that it could depend on.

use std::collections::BTreeSet;

use anyhow::Result;
use itertools::Itertools;

use super::inline_suggestions::{build_suggestions, find_affected_scopes, get_outermost_scope};
use super::signature_edits::EntityRanks;
use crate::report::Suggestion;
use crate::targets::Selection;
use crate::validate::{ExternalCheckers, Validation};
use hintsmith_infer::graph::{NodeRef, SlotId};
use hintsmith_infer::inference::{Inference, TypeAssignment};
use hintsmith_python::project::SignaturePolicy;
use hintsmith_python::syntax::Kind;

pub fn build_confirmed_suggestions(
    validation: &mut Validation,
    checkers: &mut ExternalCheckers,
    selection: &Selection,
    policy: SignaturePolicy,
    ranks: &EntityRanks,
    mut assignment: TypeAssignment,
) -> Result<Vec<Suggestion>> {
    let mut batches = None;
    loop {
        let suggestions =
            build_suggestions(validation, selection, policy, ranks, assignment.clone())?;
        if checkers.is_empty() {
            return Ok(suggestions);
        }
        let offered: BTreeSet<SlotId> = validation.inference.overlay.iter_written_slots().collect();
        assignment = offered
            .iter()
            .filter_map(|&slot| Some((slot, validation.inference.overlay.get_type(slot)?.clone())))
            .collect();
        // The batches are computed once, so that an unchanged batch is not checked again.
        let batches =
            batches.get_or_insert_with(|| partition_independent_batches(validation, &offered));
        let subsets =
            batches.iter().chain([&offered]).map(|batch| select_slots(&assignment, batch));
        checkers.prefetch_suggestions(&mut validation.inference.overlay, subsets)?;
        for batch in batches.iter().chain([&offered]) {
            let mut subset = select_slots(&assignment, batch);
            validation.confirm_suggestions(checkers, &mut subset)?;
            assignment.retain(|slot, ty| !batch.contains(slot) || subset.get(slot) == Some(ty));
        }
        if assignment.len() == offered.len() {
            return Ok(suggestions);
        }
    }
}

fn select_slots(assignment: &TypeAssignment, slots: &BTreeSet<SlotId>) -> TypeAssignment {
    let mut subset = assignment.clone();
    subset.retain(|slot, _| slots.contains(slot));
    subset
}

/// Batches of suggestions with disjoint scopes, so that one run checks each independently.
fn partition_independent_batches(
    validation: &Validation,
    offered: &BTreeSet<SlotId>,
) -> Vec<BTreeSet<SlotId>> {
    let modules = validation.inference.graph.modules;
    let entities = offered.iter().copied().into_group_map_by(|slot| slot.get_entity(modules));
    let mut batches: Vec<(BTreeSet<NodeRef>, BTreeSet<SlotId>)> = Vec::new();
    for (entity, slots) in entities.into_iter().sorted() {
        let scopes = add_mypy_affected_scopes(
            &validation.inference,
            entity,
            find_affected_scopes(validation, entity, &slots),
        );
        match batches.iter_mut().find(|(used_scopes, _)| used_scopes.is_disjoint(&scopes)) {
            Some((used_scopes, batch)) => {
                used_scopes.extend(scopes);
                batch.extend(slots);
            }
            None => batches.push((scopes, slots.into_iter().collect())),
        }
    }
    batches.into_iter().map(|(_, batch)| batch).collect()
}

fn add_mypy_affected_scopes(
    inference: &Inference,
    entity: NodeRef,
    mut scopes: BTreeSet<NodeRef>,
) -> BTreeSet<NodeRef> {
    let module = &inference.graph.modules[entity.file];
    // To mypy, annotating a method also gives types to the attributes that it defines.
    let node = inference.graph.get_node(entity);
    let defined = node.descendants().filter(|child| child.kind() == Kind::Attribute);
    for index in defined.filter_map(|child| module.get_slot_index(child.id)) {
        let slot = SlotId { file: entity.file, index };
        let uses = inference.graph.get_inflow(slot).iter().chain(inference.graph.get_outflow(slot));
        scopes.extend(uses.map(|flow| {
            get_outermost_scope(flow.node_ref.file, inference.graph.get_node(flow.node_ref))
        }));
    }
    scopes
}
