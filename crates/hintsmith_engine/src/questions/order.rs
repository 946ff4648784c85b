//! Defers the groups that depend on another answer, and sorts the rest by completed functions.

use std::cmp::Reverse;

use itertools::Itertools;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Bfs, Walker};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::excerpt::list_results;
use crate::validate::HIGH_CONFIDENCE;
use hintsmith_infer::graph::{NodeRef, SlotId};
use hintsmith_infer::inference::Inference;

/// Bounds the work for one question.
const MAX_DEPENDENT_GROUPS: usize = 50;
const MAX_TRACED_VALUES: usize = 24;

pub struct OpenGroup {
    pub slots: Vec<SlotId>,
    pub dependents: Vec<SlotId>,
    pub completed_function_count: usize,
}

/// The unannotated slots that the values of `slot` come from.
fn find_sources(
    inference: &Inference,
    slot: SlotId,
    is_open: impl Fn(&SlotId) -> bool,
) -> Vec<SlotId> {
    let (graph, modules) = (&inference.graph, inference.graph.modules);
    let is_declared = |slot: SlotId| {
        inference.overlay.is_written(slot) || slot.get_slot(modules).annotation.is_some()
    };
    let definition = slot.get_slot(modules);
    let values = if definition.is_return() {
        let results = list_results(graph.get_node(slot.get_entity(modules)));
        results.into_iter().map(|node| NodeRef::new(slot.file, node)).collect_vec()
    } else {
        let flows = graph.get_inflow(slot).iter().filter(|flow| !flow.is_by_name);
        flows.map(|flow| flow.node_ref).collect_vec()
    };
    let mut sources = (values.into_iter().take(MAX_TRACED_VALUES))
        .flat_map(|value| graph.compute_backward_slice(value, is_declared).slots)
        .collect_vec();
    sources.retain(is_open);
    sources
}

/// The sources of each slot that is empty despite a high-confidence type. Such a slot usually needs
/// the rest of its signature, or a code change that also unblocks others with the same error.
fn find_blocking_slots(
    inference: &Inference,
    unannotated_slots: &[SlotId],
) -> FxHashMap<SlotId, Vec<SlotId>> {
    let modules = inference.graph.modules;
    let get_blocked_type = |slot: &SlotId| {
        let best = inference.rankings.get(slot)?.first()?;
        (best.confidence >= HIGH_CONFIDENCE).then_some(&best.ty)
    };
    let mut first_slots = FxHashMap::default();
    let blocked = unannotated_slots.iter().filter_map(|&slot| {
        let ty = get_blocked_type(&slot)?;
        let function = slot.get_function_id(modules).into_iter();
        let mut sources = function.flat_map(|function| function.iter_slots(modules)).collect_vec();
        sources.retain(|other| {
            unannotated_slots.binary_search(other).is_ok() && get_blocked_type(other).is_none()
        });
        let mut rejections = inference.rejections.get(&slot).into_iter().flatten();
        let rejection = rejections.find(|rejection| rejection.ty == *ty);
        sources.extend(rejection.map(|entry| *first_slots.entry(&entry.reason).or_insert(slot)));
        Some((slot, sources))
    });
    blocked.collect()
}

pub fn order_groups(inference: &Inference, groups: Vec<Vec<SlotId>>) -> Vec<OpenGroup> {
    let modules = inference.graph.modules;
    let group_indices: FxHashMap<SlotId, usize> = (groups.iter().enumerate())
        .flat_map(|(index, slots)| slots.iter().map(move |&slot| (slot, index)))
        .collect();
    let is_open = |slot: &SlotId| group_indices.contains_key(slot);
    let blocking =
        find_blocking_slots(inference, &group_indices.keys().copied().sorted().collect_vec());
    // A group is deferred only if each of its slots has an unannotated source slot.
    let sources = groups.par_iter().map(|slots| {
        let sources = slots.iter().map(|&slot| {
            let mut sources = find_sources(inference, slot, is_open);
            sources.extend(blocking.get(&slot).into_iter().flatten());
            // A slot whose answer has failed determines no other slot, and is asked about again.
            sources.retain(|&source| source != slot && !inference.is_fixed(source));
            Some(sources).filter(|sources| !sources.is_empty() && !inference.is_fixed(slot))
        });
        sources.collect::<Option<Vec<_>>>().unwrap_or_default().concat()
    });
    let mut dependencies = DiGraphMap::<usize, ()>::new();
    for (index, sources) in sources.collect::<Vec<_>>().into_iter().enumerate() {
        dependencies.add_node(index);
        dependencies.extend(sources.iter().map(|source| (group_indices[source], index)));
    }
    // Each cycle that depends on nothing else gives one question, so that every slot is reached.
    let roots = tarjan_scc(&dependencies).into_iter().filter_map(|mut cycle| {
        cycle.sort_unstable();
        let mut sources = (cycle.iter())
            .flat_map(|&index| dependencies.neighbors_directed(index, petgraph::Incoming));
        let is_independent = sources.all(|source| cycle.binary_search(&source).is_ok());
        cycle.iter().copied().filter(|_| is_independent).min_by_key(|&index| {
            (groups[index][0].get_slot(modules).is_return(), Reverse(groups[index].len()))
        })
    });
    let open_counts =
        group_indices.keys().filter_map(|slot| slot.get_function_id(modules)).counts();
    let open_groups = roots.map(|root| {
        let reached = Bfs::new(&dependencies, root).iter(&dependencies).skip(1);
        let dependents = reached.take(MAX_DEPENDENT_GROUPS).flat_map(|index| &groups[index]);
        let (slots, dependents) =
            (groups[root].clone(), dependents.copied().sorted().collect_vec());
        let functions =
            slots.iter().chain(&dependents).filter_map(|slot| slot.get_function_id(modules));
        let completed = functions.counts().into_iter().filter(|(id, n)| open_counts[id] == *n);
        OpenGroup { completed_function_count: completed.count(), slots, dependents }
    });
    let ordered =
        open_groups.sorted_by_key(|OpenGroup { slots, dependents, completed_function_count }| {
            let score = 2 * completed_function_count + slots.len() + dependents.len();
            (modules.project[slots[0].file].is_test, Reverse(score), slots[0])
        });
    ordered.collect()
}
