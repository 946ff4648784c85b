//! The evidence for a ranked type, with its locations.

use super::{Location, Reason};
use hintsmith_infer::evidence::{InferenceContext, ReasonWriter};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::model::ScoredCandidate;

/// `annotation` is the text of the type. A union gets a reason for each member, even past `max_count`.
pub fn list_reasons(
    context: &InferenceContext,
    slot: SlotId,
    candidate: &ScoredCandidate,
    annotation: &str,
    max_count: usize,
) -> Vec<Reason> {
    let (ty, observations) = (&candidate.ty, &*candidate.observations);
    let writer = ReasonWriter { context, slot, ty, annotation, observations };
    let reasons = writer.list_reasons(max_count).into_iter().map(|reason| Reason {
        text: reason.text,
        location: reason.node_ref.map(|node_ref| Location {
            path: context.graph.modules.project[node_ref.file].path.clone(),
            line: context.graph.get_node(node_ref).get_line(),
        }),
    });
    reasons.collect()
}
