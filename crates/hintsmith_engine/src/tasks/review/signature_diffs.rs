//! The complete signatures of the patch as diffs, with the imports that they need.

use super::signature_edits::{EntityRanks, list_signature_edits};
use crate::report::SignatureDiff;
use crate::signatures::is_signature_complete;
use crate::targets::Selection;
use hintsmith_infer::inference::{Inference, TypeAssignment};

/// A diff for each complete signature. The overlay must hold the patch.
pub fn build_signature_diffs(
    inference: &Inference,
    selection: &Selection,
    ranks: &EntityRanks,
    assignment: &TypeAssignment,
) -> Vec<SignatureDiff> {
    let overlay = &inference.overlay;
    let complete = (list_signature_edits(overlay, ranks).into_iter())
        .filter(|edit| is_signature_complete(overlay, selection, edit.slots[0]));
    let diffs = complete.map(|edit| {
        let indexes = edit.slots.iter().map(|slot| slot.index);
        SignatureDiff {
            signature: edit.build_suggestion(inference, assignment),
            original: edit.get_original_lines(overlay.modules),
            imports: overlay.get_annotated(edit.entity.file).list_required_statements(indexes),
        }
    });
    diffs.collect()
}
