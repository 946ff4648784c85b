//! The learned model, which assigns a probability to each candidate type.

mod equivalent_types;
pub mod features;
mod known_result;
mod label_floor;
pub mod network;
mod predictions;
pub mod predictor;
mod support;
pub mod tokens;
mod traced_floor;
mod weights;

use std::ops::Range;
use std::sync::{Arc, Mutex};

use itertools::Itertools;

pub use support::Support;
pub use weights::Model;

use crate::evidence::{Evidence, InferenceContext, Observations, widen_candidates};
use crate::graph::SlotId;
use features::SlotView;
use hintsmith_python::types::Type;
use network::{SparseVector, compute_probabilities};
use predictions::Predictions;
use predictor::FOLD_COUNT;

/// The most candidates that are kept for a slot.
const MAX_CANDIDATES: usize = 5;
/// From this confidence on, `Any` is the answer, as a whole type or for an unknown type argument.
/// Below it, such a candidate only shows that the answer was not found.
const MIN_ANY_CONFIDENCE: f32 = 0.6;
/// The same for a type argument of a proven type, such as a returned `list[Any]`.
const MIN_PROVEN_ANY_CONFIDENCE: f32 = 0.1;

#[derive(Clone, Debug)]
pub struct ScoredCandidate {
    pub ty: Type,
    pub confidence: f32,
    /// Whether `ty` is complete enough to be written as an annotation.
    pub is_writable: bool,
    pub support: Support,
    /// Sorted by kind, most direct first.
    pub evidence: Vec<Evidence>,
    pub observations: Arc<Observations>,
}

/// The network's input for one slot in one iteration.
pub struct FeatureSnapshot {
    pub slot: SlotId,
    pub features: SparseVector,
    pub types: Vec<Type>,
    pub candidates: Vec<SparseVector>,
}

pub struct Ranker<'a> {
    model: &'a Model,
    predictions: Predictions<'a>,
    /// Set during training, to collect every snapshot.
    pub snapshots: Option<Mutex<Vec<FeatureSnapshot>>>,
}

impl<'a> Ranker<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self::with_folds(model, 0..FOLD_COUNT)
    }

    /// A ranker that averages only these `folds` of the predictor.
    pub fn with_folds(model: &'a Model, folds: Range<usize>) -> Self {
        Self { model, predictions: Predictions::new(&model.predictor, folds), snapshots: None }
    }

    /// The candidates for `slot`, most probable first.
    pub fn rank_candidates(
        &self,
        context: &InferenceContext,
        slot: SlotId,
    ) -> Vec<ScoredCandidate> {
        let proposals = self.predictions.predict_slot(context, slot).proposals.clone();
        let (slot_evidence, mut candidates) = context.generate_candidates(slot, proposals);
        let view = SlotView::new(context, &self.predictions, &slot_evidence, &candidates);
        let features = view.extract_slot_features();
        let rows = candidates
            .iter()
            .map(|candidate| view.extract_candidate_features(candidate))
            .collect_vec();
        let mut confidences = self.model.network.as_ref().map_or_else(Vec::new, |network| {
            compute_probabilities(&network.compute_scores(&features, &rows), network.calibration)
        });
        if let Some(snapshots) = &self.snapshots {
            let types = candidates.iter().map(|candidate| candidate.ty.clone()).collect();
            let snapshot = FeatureSnapshot { slot, features, types, candidates: rows };
            snapshots.lock().expect("the mutex is not poisoned").push(snapshot);
        }
        let is_parameter = slot.get_slot(context.graph.modules).get_parameter_kind().is_some();
        equivalent_types::merge_probabilities(
            &slot_evidence,
            is_parameter,
            &candidates,
            &mut confidences,
        );
        widen_candidates(context, &slot_evidence, &mut candidates, &mut confidences);
        known_result::raise_known_result_confidence(&slot_evidence, &candidates, &mut confidences);
        label_floor::raise_to_label_confidence(
            context,
            &slot_evidence,
            &candidates,
            &mut confidences,
        );
        traced_floor::raise_traced_confidence(
            context,
            &slot_evidence,
            &candidates,
            &mut confidences,
        );
        let ordered = candidates.into_iter().zip(confidences).sorted_by(|a, b| b.1.total_cmp(&a.1));
        let ranked = ordered.take(MAX_CANDIDATES).map(|(candidate, confidence)| {
            let support = support::classify_support(context, &slot_evidence, &candidate);
            let mut evidence = slot_evidence.iter_supporting(&candidate).cloned().collect_vec();
            evidence.sort_by(|a, b| a.kind.cmp(&b.kind).then(b.weight.total_cmp(&a.weight)));
            (candidate, confidence, support, evidence)
        });
        let ranked = ranked.collect_vec();
        let is_starred = slot.get_slot(context.graph.modules).is_starred();
        let observations = Arc::new(Observations::new(context, slot_evidence));
        let ranked = ranked.into_iter().map(|(candidate, confidence, support, evidence)| {
            let is_underspecified =
                candidate.is_incomplete || (candidate.ty == Type::Any && !is_starred);
            let is_writable = !is_underspecified
                || confidence >= MIN_ANY_CONFIDENCE
                || (support == Support::Proven && confidence >= MIN_PROVEN_ANY_CONFIDENCE);
            let ty =
                if is_writable { candidate.ty.replace_unknown_with_any() } else { candidate.ty };
            ScoredCandidate {
                ty,
                confidence,
                is_writable,
                support,
                evidence,
                observations: Arc::clone(&observations),
            }
        });
        ranked.collect()
    }

    /// The types that are candidates for `slot`, and those that a static constraint excludes.
    pub fn list_considered_types(
        &self,
        context: &InferenceContext,
        slot: SlotId,
    ) -> (Vec<Type>, Vec<(Type, &'static str)>) {
        let proposals = self.predictions.predict_slot(context, slot).proposals.clone();
        let (evidence, candidates) = context.generate_candidates(slot, proposals);
        (candidates.into_iter().map(|candidate| candidate.ty).collect(), evidence.rejected)
    }
}
