//! Project-wide statistics: the types of slots with the same name or in same-named functions.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::identifiers::split_identifier;
use super::{Evidence, EvidenceKind, InferenceContext, SlotEvidence, SlotGroups, TypeEstimates};
use crate::graph::{PROPERTY_DECORATORS, SlotId};
use hintsmith_python::syntax::ModuleIndexes;
use hintsmith_python::types::Type;

const MAX_TYPES: usize = 3;
/// An estimate below this confidence is not counted.
const MIN_CONFIDENCE: f32 = 0.4;
/// The signatures of these methods differ from class to class.
const CLASS_SPECIFIC_METHODS: &[&str] =
    &["__init__", "__call__", "__getitem__", "__setitem__", "__delitem__"];

struct TypeWeight {
    ty: Type,
    weight: f32,
    /// Two slots of this type, so that one can differ from the queried slot.
    examples: [SlotId; 2],
}

/// Relative frequency scores, which are near 0 with few samples.
#[derive(Default)]
struct Prevalence {
    /// For each type and each outer class.
    scores: FxHashMap<u64, f32>,
    unseen_score: f32,
}

impl Prevalence {
    fn new(votes: impl Iterator<Item = (Type, f32)>) -> Self {
        let (mut scores, mut total_weight) = (FxHashMap::default(), 0.0f32);
        for (base_type, weight) in votes {
            for key in compute_prevalence_keys(&base_type) {
                *scores.entry(key).or_default() += weight;
            }
            total_weight += weight;
        }
        // Subtract 1 to exclude the slot's own vote.
        let compute_score = |weight: f32| {
            (((weight - 1.0).max(0.0) / (total_weight + 1.0)).cbrt() - 0.4) * total_weight
                / (total_weight + 30.0)
        };
        scores.values_mut().for_each(|value| *value = compute_score(*value));
        Self { scores, unseen_score: compute_score(0.0) }
    }
}

#[derive(Default)]
pub struct NameTypeStatistics {
    /// For each key, sorted by descending weight.
    type_weights: FxHashMap<u64, Vec<TypeWeight>>,
    /// The type and weight of each vote, and whether it has direct evidence.
    votes: FxHashMap<SlotId, (Type, f32, bool)>,
    /// For returns at index 1, and for other slots at index 0.
    prevalences: [Prevalence; 2],
}

fn compute_key(kind: EvidenceKind, value: impl Hash) -> (EvidenceKind, u64) {
    (kind, FxBuildHasher.hash_one((kind, value)))
}

fn compute_prevalence_keys(base_type: &Type) -> [u64; 2] {
    let head = (base_type.get_name(), std::mem::discriminant(base_type));
    [FxBuildHasher.hash_one((1, base_type)), FxBuildHasher.hash_one((2, head))]
}

/// The keys of the slot groups that tend to have the same type as slot `id`. A vote counts for one
/// of `Namesake` and `DeclaredNamesake`; a query reads both.
fn compute_group_keys(
    modules: &ModuleIndexes,
    id: SlotId,
    is_vote: bool,
) -> Vec<(EvidenceKind, u64)> {
    let (module, slot) = (&modules[id.file], id.get_slot(modules));
    let function = slot.get_function().map(|index| &module.functions[index]);
    let mut keys = Vec::with_capacity(5);
    keys.extend(
        function
            .filter(|function| !CLASS_SPECIFIC_METHODS.contains(&function.name))
            .map(|function| compute_key(EvidenceKind::SameInterface, (function.name, slot.name))),
    );
    let name = match function {
        Some(function)
            if slot.is_return()
                && module.get_node(function.node).has_decorator(PROPERTY_DECORATORS) =>
        {
            function.name
        }
        Some(function) if slot.is_return() => {
            let word = split_identifier(function.name).pop().filter(|_| !function.is_dunder());
            keys.extend(word.map(|word| compute_key(EvidenceKind::SimilarName, (word, false))));
            return keys;
        }
        _ => slot.name,
    };
    let name = (name.trim_start_matches('_'), slot.is_starred());
    let is_declared = is_vote && slot.annotation.is_some();
    keys.push(compute_key(
        if is_declared { EvidenceKind::DeclaredNamesake } else { EvidenceKind::Namesake },
        name,
    ));
    keys.push(compute_key(EvidenceKind::NamesakeInFile, (name, id.file)));
    keys.extend(
        split_identifier(name.0)
            .pop()
            .map(|word| compute_key(EvidenceKind::SimilarName, (word, name.1))),
    );
    keys.extend((!is_vote).then(|| compute_key(EvidenceKind::DeclaredNamesake, name)));
    keys
}

fn compute_linked_key(groups: &SlotGroups, slot: SlotId) -> Option<(EvidenceKind, u64)> {
    Some(compute_key(EvidenceKind::Linked, groups.linked.get_group(slot)?.slots[0]))
}

impl NameTypeStatistics {
    /// Only estimates with code evidence are counted, to avoid a feedback loop. Linked slots pass
    /// their estimates to each other, so among them only those with direct evidence count.
    pub fn new(
        modules: &ModuleIndexes,
        groups: &SlotGroups,
        declared: &[(SlotId, Type)],
        estimates: &TypeEstimates,
    ) -> Self {
        let estimated = estimates.iter().filter(|(_, estimate)| {
            estimate.has_code_evidence
                && estimate.confidence >= MIN_CONFIDENCE
                && estimate.ty.is_fully_known()
        });
        let mut votes: Vec<(SlotId, &Type, f32)> =
            estimated.map(|(&slot, estimate)| (slot, &estimate.ty, estimate.confidence)).collect();
        votes.extend(declared.iter().map(|(slot, ty)| (*slot, ty, 1.0)));
        votes.sort_by_key(|(slot, ..)| *slot);
        let prevalences = [false, true].map(|is_return| {
            let votes =
                votes.iter().filter(|(slot, ..)| slot.get_slot(modules).is_return() == is_return);
            Prevalence::new(votes.map(|(_, ty, weight)| (ty.strip_optional(), *weight)))
        });
        let mut statistics = Self { prevalences, ..Self::default() };
        for (slot, ty, weight) in votes {
            let is_direct =
                estimates.get(&slot).is_some_and(|estimate| estimate.has_direct_evidence);
            let linked_key = compute_linked_key(groups, slot).filter(|_| is_direct);
            for (_, key) in compute_group_keys(modules, slot, true).into_iter().chain(linked_key) {
                let type_weights = statistics.type_weights.entry(key).or_default();
                match type_weights.iter_mut().find(|entry| entry.ty == *ty) {
                    Some(entry) => {
                        (entry.weight, entry.examples[1]) = (entry.weight + weight, slot)
                    }
                    None => type_weights.push(TypeWeight {
                        ty: ty.clone(),
                        weight,
                        examples: [slot; 2],
                    }),
                }
            }
            statistics.votes.insert(slot, (ty.clone(), weight, is_direct));
        }
        statistics
            .type_weights
            .values_mut()
            .for_each(|type_weights| type_weights.sort_by(|a, b| b.weight.total_cmp(&a.weight)));
        statistics
    }

    /// The relative frequency scores of `base_type` and its outer class.
    pub(crate) fn get_prevalence(&self, base_type: &Type, is_return: bool) -> [f32; 2] {
        let Prevalence { scores, unseen_score } = &self.prevalences[usize::from(is_return)];
        compute_prevalence_keys(base_type).map(|key| *scores.get(&key).unwrap_or(unseen_score))
    }

    /// The type that has more than half of the weight for `name`, with its smoothed share.
    pub(crate) fn get_majority_type(&self, name: &str) -> Option<(Type, f32)> {
        let type_weights = [EvidenceKind::DeclaredNamesake, EvidenceKind::Namesake]
            .into_iter()
            .find_map(|kind| self.type_weights.get(&compute_key(kind, (name, false)).1))?;
        let total: f32 = type_weights.iter().map(|entry| entry.weight).sum();
        let TypeWeight { ty, weight, .. } = &type_weights[0];
        (weight * 2.0 > total).then(|| (ty.exclude_none(), weight / (total + 0.5)))
    }
}

pub fn collect_evidence(context: &InferenceContext, evidence: &mut SlotEvidence) {
    let (modules, slot) = (context.graph.modules, evidence.slot);
    let vote = context.name_statistics.votes.get(&slot);
    let linked_key = compute_linked_key(context.slot_groups, slot);
    for (kind, key) in compute_group_keys(modules, slot, false).into_iter().chain(linked_key) {
        let slot_vote = vote.filter(|&&(_, _, is_direct)| {
            kind != EvidenceKind::DeclaredNamesake && (is_direct || kind != EvidenceKind::Linked)
        });
        let get_other_weight = |entry: &TypeWeight| {
            entry.weight
                - slot_vote.filter(|(ty, ..)| *ty == entry.ty).map_or(0.0, |(_, weight, _)| *weight)
        };
        let type_weights =
            context.name_statistics.type_weights.get(&key).map_or(&[][..], Vec::as_slice);
        let total: f32 = type_weights.iter().map(get_other_weight).sum();
        for entry in type_weights
            .iter()
            .filter(|entry| get_other_weight(entry) > (total / 10.0).max(0.01))
            .take(MAX_TYPES)
        {
            let example = entry.examples[usize::from(entry.examples[0] == slot)];
            // Add 0.5 to the denominator (additive smoothing): one sample weighs at most 0.67.
            let weight = get_other_weight(entry) / (total + 0.5);
            evidence.items.push(Evidence {
                kind,
                ty: entry.ty.clone(),
                weight,
                node_ref: Some(example.get_entity(modules)),
            });
        }
    }
}
