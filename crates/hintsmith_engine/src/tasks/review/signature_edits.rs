//! The overlay's edits to each function or variable, ordered by usefulness.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use crate::report::{Suggestion, build_annotation};
use crate::signatures::is_signature_complete;
use crate::targets::Selection;
use hintsmith_infer::graph::{NodeRef, SlotId};
use hintsmith_infer::inference::{Inference, Overlay, TypeAssignment};
use hintsmith_python::syntax::ModuleIndexes;
use hintsmith_python::text::Edits;
use hintsmith_python::types::Type;

/// The weight of a type such as `None`, `Any` or `Self`, relative to that of a class.
const OBVIOUS_TYPE_WEIGHT: f32 = 0.3;

/// The annotations of one function or variable, without the imports that they need.
pub struct SignatureEdit {
    pub entity: NodeRef,
    pub slots: Vec<SlotId>,
    pub lines: RangeInclusive<u32>,
    rank: usize,
    edits: Edits,
}

/// The index of each entity in the order of descending usefulness.
pub type EntityRanks = BTreeMap<NodeRef, usize>;

/// Production code precedes tests, and `-> None` alone is last. The overlay must hold the patch.
pub fn rank_entities(
    inference: &Inference,
    selection: &Selection,
    assignment: &TypeAssignment,
) -> EntityRanks {
    let modules = inference.graph.modules;
    let entities = assignment.iter().into_group_map_by(|(slot, _)| slot.get_entity(modules));
    let scored = entities.into_iter().map(|(entity, types)| {
        let is_only_none =
            types.iter().all(|(slot, ty)| slot.get_slot(modules).is_return() && **ty == Type::None);
        let is_partial = !is_signature_complete(&inference.overlay, selection, *types[0].0);
        let tier = (is_only_none, modules.project[entity.file].is_test, is_partial);
        (tier, compute_usefulness(inference, &types), entity)
    });
    let ordered =
        scored.sorted_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)).then(a.2.cmp(&b.2)));
    ordered.map(|(_, _, entity)| entity).zip(0..).collect()
}

/// The weight of `types`, times the probability that all of them are right.
fn compute_usefulness(inference: &Inference, types: &[(&SlotId, &Type)]) -> f32 {
    let is_obvious = |ty: &Type| ty.get_name().is_none() && ty.get_members().len() == 1;
    let weights =
        types.iter().map(|(_, ty)| if is_obvious(ty) { OBVIOUS_TYPE_WEIGHT } else { 1.0 });
    let confidences = types.iter().map(|(slot, _)| inference.get_confidence(**slot));
    weights.sum::<f32>() * confidences.product::<f32>()
}

/// The edits to the entities in `ranks`, in that order.
pub fn list_signature_edits(overlay: &Overlay, ranks: &EntityRanks) -> Vec<SignatureEdit> {
    let entities =
        overlay.iter_written_slots().into_group_map_by(|slot| slot.get_entity(overlay.modules));
    let edits = entities.into_iter().filter_map(|(entity, slots)| {
        SignatureEdit::from_overlay(overlay, entity, slots, *ranks.get(&entity)?)
    });
    edits.sorted_by_key(|edit| edit.rank).collect()
}

impl SignatureEdit {
    fn from_overlay(
        overlay: &Overlay,
        entity: NodeRef,
        slots: Vec<SlotId>,
        rank: usize,
    ) -> Option<Self> {
        let module = &overlay.modules[entity.file];
        let node = module.get_node(entity.node);
        // An import also lists the slots that need it, but lies outside their entities.
        let edits = overlay.get_annotated(entity.file).edits.iter().filter(|edit| {
            node.start() < edit.range.start
                && edit.range.end < node.end()
                && slots.iter().any(|slot| edit.slots.contains(&slot.index))
        });
        let edits = edits.cloned().collect_vec();
        let first = module.tree.get_line_number(edits.first()?.range.start);
        let last = module.tree.get_line_number(edits.last()?.range.end);
        Some(Self { entity, slots, lines: first..=last, rank, edits: Edits::new(edits) })
    }

    /// The byte range of `lines` in the original text, without the last line ending.
    pub fn get_byte_range(&self, modules: &ModuleIndexes) -> Range<usize> {
        let tree = &modules[self.entity.file].tree;
        tree.get_line_range(*self.lines.start()).start..tree.get_line_range(*self.lines.end()).end
    }

    pub fn get_original_lines(&self, modules: &ModuleIndexes) -> String {
        modules[self.entity.file].tree.text[self.get_byte_range(modules)].replace("\r\n", "\n")
    }

    pub fn build_suggestion(&self, inference: &Inference, types: &TypeAssignment) -> Suggestion {
        let (modules, file) = (inference.graph.modules, self.entity.file);
        let (text, range) = (modules[file].tree.text, self.get_byte_range(modules));
        Suggestion {
            path: modules.project[file].path.clone(),
            entity: modules[file].get_entity_name(self.slots[0].index),
            start_line: *self.lines.start(),
            end_line: *self.lines.end(),
            replacement: self.edits.apply_to_range(text, range).replace("\r\n", "\n"),
            rank: self.rank,
            annotations: (self.slots.iter())
                .filter_map(|slot| build_annotation(inference, *slot, &types[slot]))
                .collect(),
        }
    }
}
