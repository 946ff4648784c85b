//! The open questions of a run: its empty slots, grouped by the type that they share.

mod candidates;
mod excerpt;
mod groups;
mod identifiers;
mod order;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub(crate) use candidates::{format_candidate, has_none_default};
pub(crate) use groups::{compute_group_key, group_slots};
pub(crate) use identifiers::find_identified_slots;
pub(crate) use order::OpenGroup;

use hintsmith_codegen::is_annotatable;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::Inference;
use hintsmith_python::syntax::ModuleIndexes;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// It depends on the path, entity and name of one slot, and not on its line.
    pub id: String,
    /// The first is the one that `code` shows.
    pub slots: Vec<SlotLocation>,
    /// Lines of the original file, with their numbers.
    pub code: Vec<(u32, String)>,
    /// By descending confidence.
    pub candidates: Vec<QuestionCandidate>,
    /// Empty slots that have no question yet, since the answer may determine their types.
    pub dependents: Vec<SlotLocation>,
    /// The functions that are complete once `slots` and `dependents` have types.
    pub completed_function_count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuestionCandidate {
    /// Valid as an answer.
    pub text: String,
    /// The mean over the question's slots.
    pub confidence: f32,
    pub evidence: Vec<String>,
    /// Why a checker rejected it in one of the slots.
    pub rejection: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SlotLocation {
    pub path: String,
    pub line: u32,
    pub entity: String,
    /// A parameter's name, `return`, or a variable's name.
    pub slot: String,
}

impl SlotLocation {
    pub(crate) fn new(modules: &ModuleIndexes, slot: SlotId) -> Self {
        let module = &modules[slot.file];
        Self {
            path: modules.project[slot.file].path.clone(),
            line: module.get_entity_node(slot.index).get_line(),
            entity: module.get_entity_name(slot.index),
            slot: slot.get_slot(modules).name.to_owned(),
        }
    }
}

/// The `targets` that need an annotation and have none in the overlay, sorted.
pub(crate) fn list_unannotated_slots(inference: &Inference, targets: &[SlotId]) -> Vec<SlotId> {
    let is_open = |slot: &SlotId| {
        !inference.overlay.is_written(*slot)
            && is_annotatable(&inference.graph.modules[slot.file], slot.index)
    };
    Vec::from_iter(BTreeSet::from_iter(targets.iter().copied().filter(is_open)))
}

/// The groups of `unannotated_slots` to ask about now. The highest priority comes first.
pub(crate) fn list_open_groups(
    inference: &Inference,
    unannotated_slots: &[SlotId],
) -> Vec<OpenGroup> {
    order::order_groups(inference, group_slots(inference, unannotated_slots, &BTreeSet::new()))
}

pub(crate) fn build_questions(inference: &Inference, groups: &[OpenGroup]) -> Vec<Question> {
    let modules = inference.graph.modules;
    inference.overlay.checker.map_parallel(groups, |snapshot, group| {
        let context = inference.build_context(snapshot);
        let shown = excerpt::choose_shown_slot(&context, &group.slots);
        let others = group.slots.iter().copied().filter(|&slot| slot != shown);
        let locate_slot = |slot| SlotLocation::new(modules, slot);
        Question {
            id: identifiers::compute_question_id(modules, group.slots[0]),
            slots: [shown].into_iter().chain(others).map(locate_slot).collect(),
            code: excerpt::extract_lines(modules, shown),
            candidates: candidates::list_candidates(inference, &context, &group.slots, shown),
            dependents: group.dependents.iter().copied().map(locate_slot).collect(),
            completed_function_count: group.completed_function_count,
        }
    })
}
