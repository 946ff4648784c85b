//! The predictor's results for the slots and types of one run, each computed once.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::predictor::{Predictor, compute_logit};
use super::tokens::{self, SlotTokenizer};
use crate::evidence::{Evidence, EvidenceKind, InferenceContext, SlotGroup};
use crate::graph::SlotId;
use hintsmith_checker::Memo;
use hintsmith_python::project::FileId;
use hintsmith_python::types::{ClassLookup, Type};

const MAX_COMMON_PROPOSALS: usize = 5;
const MAX_CLASS_PROPOSALS: usize = 2;
const MIN_PROPOSAL_PROBABILITY: f32 = 0.03;
/// The limits on the classes of one file that are scored, and on the slots of one group.
const MAX_SCORED_CLASSES: usize = 100;
const MAX_POOLED_SLOTS: usize = 24;

/// The predictor's output for a slot or a group, which is the same in every iteration.
pub struct Prediction {
    vector: Vec<f32>,
    /// The log of the summed odds of the common types.
    log_normalizer: f32,
    /// The probability that the slot accepts `None`.
    pub optional_probability: f32,
    pub proposals: Vec<Evidence>,
}

impl Prediction {
    pub fn compute_log_probability(&self, type_vector: &[f32]) -> f32 {
        compute_logit(&self.vector, type_vector) - self.log_normalizer
    }
}

/// Each class of one file, with its vector.
type ClassVectors = Arc<[(Type, Arc<[f32]>)]>;

pub struct Predictions<'a> {
    predictor: &'a Predictor,
    /// The folds to average.
    folds: Range<usize>,
    common_vectors: Vec<Vec<f32>>,
    optionality_vector: Vec<f32>,
    tokenizers: Memo<FileId, Arc<SlotTokenizer>>,
    class_vectors: Memo<FileId, ClassVectors>,
    type_vectors: Memo<Type, Arc<[f32]>>,
    by_slot: Memo<SlotId, Arc<Prediction>>,
    /// By the group's first slot and the index of its partition.
    by_group: Memo<(SlotId, usize), Arc<Prediction>>,
}

impl<'a> Predictions<'a> {
    pub fn new(predictor: &'a Predictor, folds: Range<usize>) -> Self {
        let common_types = predictor.common_types.iter();
        let common_vectors =
            common_types.map(|(_, tokens)| predictor.embed_tokens(tokens, &folds)).collect();
        let optionality_vector = predictor.embed_tokens(&tokens::tokenize_optionality(), &folds);
        let (tokenizers, class_vectors, type_vectors, by_slot, by_group) = Default::default();
        Self {
            predictor,
            folds,
            common_vectors,
            optionality_vector,
            tokenizers,
            class_vectors,
            type_vectors,
            by_slot,
            by_group,
        }
    }

    pub fn embed_type(&self, context: &InferenceContext, ty: &Type) -> Arc<[f32]> {
        self.type_vectors.get_or_compute(ty, || {
            let tokens = tokens::tokenize_type(context.snapshot, &ty.replace_unknown_with_any());
            self.predictor.embed_tokens(&tokens, &self.folds).into()
        })
    }

    pub fn predict_slot(&self, context: &InferenceContext, slot: SlotId) -> Arc<Prediction> {
        self.by_slot.get_or_compute(&slot, || {
            let module = &context.graph.modules[slot.file];
            let tokenizer =
                self.tokenizers.get_or_compute(&slot.file, || Arc::new(SlotTokenizer::new(module)));
            let vector = self
                .predictor
                .embed_slot(&tokenizer.tokenize_slot(module, slot.index), &self.folds);
            let mut prediction = self.create_prediction(vector);
            let classes = self.get_class_vectors(context, slot.file);
            let scored = classes.iter().map(|(ty, vector)| {
                (ty, prediction.compute_log_probability(vector).min(0.0).exp())
            });
            let retrieved = select_proposals(EvidenceKind::Retrieved, scored, MAX_CLASS_PROPOSALS);
            prediction.proposals.extend(retrieved);
            Arc::new(prediction)
        })
    }

    /// For each group of `slot`, the prediction from the mean of its slots' vectors.
    pub fn predict_groups(
        &self,
        context: &InferenceContext,
        slot: SlotId,
    ) -> [Option<Arc<Prediction>>; 2] {
        let pool_vectors = |SlotGroup { slots, .. }: &SlotGroup| {
            let sample = slots.iter().step_by(slots.len().div_ceil(MAX_POOLED_SLOTS));
            let (mut mean, weight) =
                (vec![0.0; self.optionality_vector.len()], 1.0 / sample.len() as f32);
            for prediction in sample.map(|&slot| self.predict_slot(context, slot)) {
                mean.iter_mut()
                    .zip(&prediction.vector)
                    .for_each(|(mean, value)| *mean += weight * value);
            }
            Arc::new(self.create_prediction(mean))
        };
        let groups = context.slot_groups.get_groups(slot);
        [0, 1].map(|index| {
            let group = groups[index]?;
            Some(self.by_group.get_or_compute(&(group.slots[0], index), || pool_vectors(group)))
        })
    }

    fn get_class_vectors(&self, context: &InferenceContext, file: FileId) -> ClassVectors {
        self.class_vectors.get_or_compute(&file, || {
            let names = context
                .type_index
                .get_file_classes(file)
                .iter()
                .filter(|name| name.get_module() != "builtins");
            let classes =
                names.take(MAX_SCORED_CLASSES).map(|name| context.snapshot.instantiate_class(name));
            classes.map(|ty| (ty.clone(), self.embed_type(context, &ty))).collect()
        })
    }

    fn create_prediction(&self, vector: Vec<f32>) -> Prediction {
        let compute_odds =
            |type_vector: &Vec<f32>| compute_logit(&vector, type_vector).min(60.0).exp();
        let odds = self.common_vectors.iter().map(compute_odds).collect_vec();
        let total = odds.iter().sum::<f32>().max(f32::MIN_POSITIVE);
        let scored =
            self.predictor.common_types.iter().zip(odds).map(|((ty, _), odds)| (ty, odds / total));
        let proposals = select_proposals(EvidenceKind::Predicted, scored, MAX_COMMON_PROPOSALS);
        let optional_probability = 1.0 - 1.0 / (1.0 + compute_odds(&self.optionality_vector));
        Prediction { vector, log_normalizer: total.ln(), optional_probability, proposals }
    }
}

fn select_proposals<'t>(
    kind: EvidenceKind,
    scored: impl Iterator<Item = (&'t Type, f32)>,
    max_count: usize,
) -> Vec<Evidence> {
    let likely = scored.filter(|&(_, probability)| probability >= MIN_PROPOSAL_PROBABILITY);
    let best = likely.sorted_by(|a, b| b.1.total_cmp(&a.1)).take(max_count);
    best.map(|(ty, weight)| Evidence {
        kind,
        ty: replace_any_with_unknown(ty),
        weight,
        node_ref: None,
    })
    .collect()
}

/// A proposed `list[Any]` means a list whose element type is still to be inferred.
fn replace_any_with_unknown(ty: &Type) -> Type {
    if *ty == Type::Any {
        Type::Any
    } else {
        ty.map_types(&|part| if part == Type::Any { Type::Unknown } else { part })
    }
}
