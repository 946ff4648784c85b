//! Selects the variables that have an informative first value, and still gain from an annotation.

use std::collections::BTreeSet;

use super::Selection;
use super::slot_filter::SlotStatus;
use hintsmith_checker::Snapshot;
use hintsmith_codegen::is_optional_variable;
use hintsmith_infer::graph::{Graph, NodeRef, SlotId};
use hintsmith_infer::inference::Inference;
use hintsmith_python::syntax::Kind;
use hintsmith_python::types::{ClassLookup, Type};

impl Selection<'_> {
    /// Ranks and returns the variables in the files of `targets` whose first value does not give a
    /// checker their type. Other annotations, such as `LIMIT: int = 3`, would only be noise.
    pub fn rank_underspecified_variables(
        &self,
        inference: &mut Inference,
        targets: &[SlotId],
    ) -> Vec<SlotId> {
        let Inference { overlay, graph, .. } = &*inference;
        let files = Vec::from_iter(BTreeSet::from_iter(targets.iter().map(|slot| slot.file)));
        let per_file = overlay.checker.map_parallel(&files, |snapshot, &file| {
            let mut slots =
                self.list_slots(overlay.modules, file, SlotStatus::Target, is_optional_variable);
            slots.retain(|&slot| {
                is_underspecified(graph, snapshot, slot)
                    && self.is_offerable(overlay, snapshot, slot)
            });
            slots
        });
        let slots = per_file.concat();
        inference.rank_slots(&slots);
        slots
    }
}

fn is_underspecified(graph: &Graph, snapshot: &Snapshot, slot: SlotId) -> bool {
    let (module, definition) = (&graph.modules[slot.file], slot.get_slot(graph.modules));
    let Some(node) = definition.value else { return false };
    let first_type = graph.get_type(NodeRef { file: slot.file, node }).widen_literals();
    if first_type == Type::Unknown {
        // A parameter is annotated where it is defined. In a module or a class body, an unknown
        // value may be a type alias or a descriptor.
        return module.get_node(definition.anchor).kind() == Kind::Attribute
            && module.resolve_parameter(module.get_node(node)).is_none();
    }
    let mut writes = graph
        .get_inflow(slot)
        .iter()
        .filter(|flow| !graph.modules.project[flow.node_ref.file].is_test);
    writes.any(|flow| !snapshot.is_assignable(graph.get_baseline_type(flow.node_ref), &first_type))
}
