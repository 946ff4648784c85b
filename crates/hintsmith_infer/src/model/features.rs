//! Encodes a slot's evidence and candidates as features. Any change requires retraining.

mod candidate;
mod slot;

use std::sync::{Arc, LazyLock};

use super::network::{SparseVector, to_sparse};
use super::predictions::{Prediction, Predictions};
use crate::evidence::{
    Candidate, ClassEntry, Evidence, EvidenceKind, InferenceContext, SlotEvidence, SlotGroup,
    split_identifier,
};
use crate::graph::FunctionId;
use candidate::CANDIDATE_FEATURES;
use hintsmith_python::syntax::{Function, Node, Slot};
use hintsmith_python::types::{CALLABLE, ClassInfo, ClassLookup, QualifiedName, TUPLE, TYPE, Type};
use slot::SLOT_FEATURES;

pub const SLOT_WIDTH: usize = SLOT_FEATURES.len() + EvidenceKind::ALL.len();
pub const CANDIDATE_WIDTH: usize =
    CANDIDATE_FEATURES.len() + COMMON_CLASSES.len() + 2 * EvidenceKind::ALL.len();

/// The outer classes that each have a one-hot feature.
const COMMON_CLASSES: &[&str] = &[
    "builtins:str",
    "builtins:int",
    "builtins:bool",
    "builtins:float",
    "builtins:bytes",
    "builtins:object",
    "builtins:list",
    "builtins:dict",
    "builtins:set",
    TUPLE,
    TYPE,
    CALLABLE,
    "typing:Iterable",
    "typing:Iterator",
    "typing:Generator",
    "typing:Sequence",
    "typing:Mapping",
    "typing:IO",
    "pathlib:Path",
];

pub struct SlotView<'a> {
    context: &'a InferenceContext<'a>,
    evidence: &'a SlotEvidence<'a>,
    candidates: &'a [Candidate],
    slot: &'a Slot<'a>,
    id: Option<FunctionId>,
    function: Option<&'a Function<'a>>,
    entity: Node<'a>,
    name_words: Vec<String>,
    best_support: f32,
    predictions: &'a Predictions<'a>,
    prediction: Arc<Prediction>,
    /// The linked group and the group of the name, and the prediction for each.
    groups: [Option<&'a SlotGroup>; 2],
    group_predictions: [Option<Arc<Prediction>>; 2],
}

struct CandidateView<'a> {
    slot_view: &'a SlotView<'a>,
    context: &'a InferenceContext<'a>,
    evidence: &'a SlotEvidence<'a>,
    candidate: &'a Candidate,
    /// The candidate type without `None`.
    base_type: &'a Type,
    /// The first class outside `builtins` and `typing` among its members and last type argument.
    class: Option<(&'a QualifiedName, &'a ClassInfo)>,
    class_entry: Option<&'a ClassEntry>,
    alias: Option<&'a QualifiedName>,
    /// The total weight of the observations that support it.
    support: f32,
    /// How common it and its outer class are in the project.
    prevalence: [f32; 2],
    /// The predictor's log probability.
    prediction: f32,
    /// For each group, the predictor's log probability and the coverage of the pooled members.
    group_predictions: [Option<f32>; 2],
    group_coverages: [Option<f32>; 2],
}

fn encode_flag(value: bool) -> f32 {
    f32::from(value)
}

/// Logarithmic scale: 0 maps to 0, and 20 to about 1.
fn encode_count(value: usize) -> f32 {
    static SMALL_COUNTS: LazyLock<[f32; 64]> = LazyLock::new(|| std::array::from_fn(compute_code));
    fn compute_code(value: usize) -> f32 {
        (value as f32).ln_1p() / 3.0
    }
    SMALL_COUNTS.get(value).copied().unwrap_or_else(|| compute_code(value))
}

/// `ln(1 + weight)`. Most weights are 0, for which the call is skipped.
fn encode_weight(weight: f32) -> f32 {
    if weight == 0.0 { 0.0 } else { weight.ln_1p() }
}

fn compute_support(evidence: &SlotEvidence, candidate: &Candidate) -> f32 {
    let items = evidence.iter_supporting(candidate);
    items.filter(|item| item.kind.is_observation()).map(|item| item.weight).sum()
}

pub fn list_feature_names() -> Vec<String> {
    let format_kinds =
        |group: &'static str| EvidenceKind::ALL.iter().map(move |kind| format!("{group} {kind:?}"));
    let slot = SLOT_FEATURES.iter().map(|(name, _)| (*name).to_owned()).chain(format_kinds("any"));
    let candidate = CANDIDATE_FEATURES
        .iter()
        .map(|(name, _)| *name)
        .chain(COMMON_CLASSES.iter().copied())
        .map(str::to_owned);
    slot.chain(candidate).chain(format_kinds("for")).chain(format_kinds("exactly for")).collect()
}

/// Writes the maximum weight in `items` for each evidence kind to `max_weights`.
fn record_max_weights<'a>(max_weights: &mut [f32], items: impl Iterator<Item = &'a Evidence>) {
    for item in items {
        max_weights[item.kind as usize] = max_weights[item.kind as usize].max(item.weight);
    }
}

impl<'a> SlotView<'a> {
    pub(super) fn new(
        context: &'a InferenceContext<'a>,
        predictions: &'a Predictions<'a>,
        evidence: &'a SlotEvidence<'a>,
        candidates: &'a [Candidate],
    ) -> Self {
        let (modules, slot) = (context.graph.modules, evidence.slot);
        let id = slot.get_function_id(modules);
        Self {
            context,
            evidence,
            candidates,
            slot: slot.get_slot(modules),
            id,
            function: id.map(|id| id.get_function(modules)),
            entity: context.graph.get_node(slot.get_entity(modules)),
            name_words: split_identifier(context.get_subject_name(slot)),
            best_support: candidates
                .iter()
                .map(|candidate| compute_support(evidence, candidate))
                .fold(0.0, f32::max),
            predictions,
            prediction: predictions.predict_slot(context, slot),
            groups: context.slot_groups.get_groups(slot),
            group_predictions: predictions.predict_groups(context, slot),
        }
    }

    pub(crate) fn extract_slot_features(&self) -> SparseVector {
        let mut values = [0.0; SLOT_WIDTH];
        let (plain, max_weights) = values.split_at_mut(SLOT_FEATURES.len());
        for (value, (_, feature)) in plain.iter_mut().zip(SLOT_FEATURES) {
            *value = feature(self);
        }
        record_max_weights(max_weights, self.evidence.items.iter());
        to_sparse(&values)
    }

    pub(crate) fn extract_candidate_features(&self, candidate: &Candidate) -> SparseVector {
        let base_type = &candidate.ty.strip_optional();
        let InferenceContext { snapshot, type_index, name_statistics, .. } = self.context;
        let parts = base_type.get_members().iter().chain(base_type.get_arguments().last());
        let class = parts
            .filter_map(Type::get_name)
            .find(|name| !matches!(name.get_module(), "builtins" | "typing"));
        let type_vector = self.predictions.embed_type(self.context, base_type);
        let view = CandidateView {
            slot_view: self,
            context: self.context,
            evidence: self.evidence,
            candidate,
            base_type,
            class: class.map(|name| (name, &**snapshot.get_class_info(name))),
            class_entry: class.and_then(|name| type_index.get_entry(name)),
            alias: type_index.get_alias(base_type),
            support: compute_support(self.evidence, candidate),
            prevalence: name_statistics.get_prevalence(base_type, self.slot.is_return()),
            prediction: self.prediction.compute_log_probability(&type_vector),
            group_predictions: (self.group_predictions.each_ref())
                .map(|prediction| Some(prediction.as_ref()?.compute_log_probability(&type_vector))),
            group_coverages: self
                .groups
                .map(|group| group?.compute_member_coverage(*snapshot, base_type)),
        };
        let same_optionality =
            view.iter_evidence().filter(|item| item.ty.is_optional() == candidate.ty.is_optional());
        let mut values = [0.0; CANDIDATE_WIDTH];
        let (plain, rest) = values.split_at_mut(CANDIDATE_FEATURES.len());
        let (class_flags, rest) = rest.split_at_mut(COMMON_CLASSES.len());
        let (max_weights, exact_max_weights) = rest.split_at_mut(EvidenceKind::ALL.len());
        for (value, (_, feature)) in plain.iter_mut().zip(CANDIDATE_FEATURES) {
            *value = feature(&view);
        }
        if let Some(index) = COMMON_CLASSES.iter().position(|class| base_type.is_class(class)) {
            class_flags[index] = 1.0;
        }
        record_max_weights(max_weights, view.iter_evidence());
        record_max_weights(exact_max_weights, same_optionality);
        to_sparse(&values)
    }

    fn get_initial_value(&self) -> Option<Node<'a>> {
        self.slot.value.map(|id| self.context.graph.modules[self.evidence.slot.file].get_node(id))
    }
}
