//! Why each slot of one function or variable got its type, or none.

use std::collections::BTreeMap;

use itertools::Itertools;
use petgraph::Direction;

use super::checker_message::remove_internal_notation;
use super::list_reasons;
use crate::validate::Validation;
use hintsmith_codegen::is_annotatable;
use hintsmith_infer::graph::{Dependency, NodeRef, SlotId};
use hintsmith_infer::inference::Inference;
use hintsmith_infer::model::ScoredCandidate;
use hintsmith_python::syntax::Kind;

const MAX_NEIGHBORS: usize = 40;
const MAX_REASONS: usize = 5;

#[derive(Clone, Debug)]
pub struct Explanation {
    pub entity: String,
    pub slots: Vec<SlotExplanation>,
    /// The entity itself, and then its neighbors in the dependency graph.
    pub entities: Vec<String>,
    /// Edges from dependent to dependency, as indices into `entities`.
    pub dependencies: Vec<(usize, usize, Dependency)>,
}

#[derive(Clone, Debug)]
pub struct SlotExplanation {
    pub name: String,
    /// Why the slot is not annotatable.
    pub skip_reason: Option<String>,
    pub candidates: Vec<CandidateExplanation>,
}

#[derive(Clone, Debug)]
pub struct CandidateExplanation {
    pub ty: String,
    /// `None` if a constraint excluded the candidate before ranking.
    pub confidence: Option<f32>,
    pub outcome: String,
    pub evidence: Vec<String>,
}

/// `focus` holds the slots of one entity, and `targets` the annotatable ones among them.
pub fn explain_slots(validation: &Validation, focus: &[SlotId], targets: &[SlotId]) -> Explanation {
    let (inference, modules) = (&validation.inference, validation.inference.graph.modules);
    let (entities, dependencies) = build_neighbor_graph(inference, focus[0].get_entity(modules));
    let slots = focus.iter().map(|&slot| {
        let module = &modules[slot.file];
        let skip_reason = match slot.get_slot(modules).annotation {
            _ if targets.contains(&slot) => None,
            Some(id) => Some(format!(
                "already annotated as {}",
                module.get_node(id).text().split_whitespace().join(" ")
            )),
            None if is_annotatable(module, slot.index) => {
                let snapshot = inference.overlay.checker.take_snapshot();
                Some(
                    match inference
                        .overlay
                        .runtime_analysis
                        .describe_runtime_use(&snapshot, slot.file, slot.index)
                    {
                        Some(reason) => {
                            format!("protected: {reason}. `hintsmith stubs` can still type it.")
                        }
                        None => "an annotation for it was declined".into(),
                    },
                )
            }
            None if slot.get_function_id(modules).is_some() => {
                Some("it is typed by a comment or by overloads, or opts out of checking".into())
            }
            None => Some("a checker infers it, or it cannot take an annotation".into()),
        };
        let candidates =
            if skip_reason.is_none() { explain_candidates(validation, slot) } else { Vec::new() };
        SlotExplanation { name: slot.get_slot(modules).name.to_owned(), skip_reason, candidates }
    });
    Explanation {
        entity: modules[focus[0].file].get_entity_name(focus[0].index),
        slots: slots.collect(),
        entities,
        dependencies,
    }
}

fn explain_candidates(validation: &Validation, slot: SlotId) -> Vec<CandidateExplanation> {
    let inference = &validation.inference;
    let best = inference.find_best_candidate(slot, 0.0).map(|best| &best.ty);
    let describe_outcome = |scored: &ScoredCandidate| {
        let mut rejections = inference.rejections.get(&slot).into_iter().flatten();
        match rejections.find(|rejection| rejection.ty == scored.ty) {
            Some(rejection) => format!("rejected: {}", remove_internal_notation(&rejection.reason)),
            None if !scored.is_writable => "not written: the type is uninformative".into(),
            None if best != Some(&scored.ty) => "less likely".into(),
            None if inference.overlay.is_written(slot) => "taken".into(),
            None if scored.confidence < validation.threshold => {
                format!("below the threshold of {:.0}%", validation.threshold * 100.0)
            }
            None => "it cannot be written safely here, or makes the line too long".into(),
        }
    };
    let snapshot = inference.overlay.checker.take_snapshot();
    let context = inference.build_context(&snapshot);
    let path = &inference.graph.modules.project[slot.file].path;
    let scored = inference.rankings.get(&slot).into_iter().flatten().map(|scored| {
        let ty = scored.ty.format_readable();
        let reasons = list_reasons(&context, slot, scored, &ty, MAX_REASONS);
        CandidateExplanation {
            ty,
            confidence: Some(scored.confidence),
            outcome: describe_outcome(scored),
            evidence: (reasons.iter().map(|reason| reason.format_with_location(path)))
                .chain(inference.llm_predictions.get_evidence(slot, &scored.ty))
                .collect(),
        }
    });
    let excluded = context.generate_candidates(slot, Vec::new()).0.rejected.into_iter();
    let excluded = excluded.map(|(ty, reason)| CandidateExplanation {
        ty: ty.format_readable(),
        confidence: None,
        outcome: format!("ruled out: {reason}"),
        evidence: Vec::new(),
    });
    scored.chain(excluded).collect()
}

fn build_neighbor_graph(
    inference: &Inference,
    center: NodeRef,
) -> (Vec<String>, Vec<(usize, usize, Dependency)>) {
    let graph = inference.graph.build_entity_graph();
    let list_neighbors = |entity: NodeRef| {
        [Direction::Outgoing, Direction::Incoming]
            .into_iter()
            .flat_map(|direction| graph.neighbors_directed(entity, direction))
            .collect_vec()
    };
    let is_class =
        |entity: &NodeRef| inference.graph.get_node(*entity).kind() == Kind::ClassDefinition;
    let adjacent = list_neighbors(center);
    // At depth 2, follow a class only to its bases, and a function to all its dependencies.
    let indirect = adjacent.iter().flat_map(|&entity| {
        graph.neighbors(entity).filter(move |other| is_class(other) || !is_class(&entity))
    });
    let shown = [center]
        .into_iter()
        .chain(adjacent.iter().copied())
        .chain(indirect)
        .unique()
        .take(MAX_NEIGHBORS)
        .collect_vec();
    let positions: BTreeMap<NodeRef, usize> = shown.iter().copied().zip(0..).collect();
    let edges = graph
        .all_edges()
        .filter_map(|(from, to, &kind)| Some((*positions.get(&from)?, *positions.get(&to)?, kind)));
    (shown.iter().map(|&entity| format_entity_label(inference, entity)).collect(), edges.collect())
}

fn format_entity_label(inference: &Inference, entity: NodeRef) -> String {
    let (module, node) = (&inference.graph.modules[entity.file], inference.graph.get_node(entity));
    let name = match module.get_class_index(node) {
        Some(class) => Some(module.classes[class].path.clone()),
        None => (0..module.slots.len())
            .find(|&slot| module.get_entity_node(slot) == node)
            .map(|slot| module.get_entity_name(slot)),
    };
    let name = name.unwrap_or_else(|| format!("line {}", node.get_line()));
    format!("{}:{name}", inference.graph.modules.project[entity.file].module)
}
