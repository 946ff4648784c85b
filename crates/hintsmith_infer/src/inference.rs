//! The fixed-point loop: collects evidence, ranks candidates and writes the best to the overlay.

mod fixed_types;
mod framework_floor;
mod never_typed;
mod overlay;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub use fixed_types::InferenceCheckpoint;
pub use overlay::{Overlay, TypeAssignment};

use crate::evidence::{
    Evidence, FirstRankings, InferenceContext, NameTypeStatistics, SlotGroups, TracedTypes,
    TypeEstimate, TypeEstimates, TypeIndex, UseSummaries, UseSummary,
};
use crate::graph::{Graph, SlotId};
use crate::labels::Labels;
use crate::llm::LlmPredictions;
use crate::model::{Ranker, ScoredCandidate};
use crate::trace::Trace;
use hintsmith_checker::Snapshot;
use hintsmith_python::project::FileId;
use hintsmith_python::types::Type;

/// Each iteration costs a pass of the checker, and further ones add as many wrong types as right.
const MAX_ITERATIONS: usize = 3;
/// Less confident types mislead more than they help, even inside the overlay.
const MIN_OVERLAY_CONFIDENCE: f32 = 0.35;
/// From this confidence on, a slot is ranked again only if an expression around it changes type.
const MIN_STABLE_CONFIDENCE: f32 = 0.8;
/// From this confidence on, a slot is not ranked again.
const MIN_FINAL_CONFIDENCE: f32 = 0.95;
const MAX_ATTEMPTS: usize = 3;

#[derive(Clone)]
pub struct Rejection {
    pub ty: Type,
    pub reason: String,
}

/// The ranked candidates of each slot, with the graph and the overlay that they come from.
pub struct Inference<'a> {
    pub overlay: Overlay<'a>,
    pub graph: Graph<'a>,
    pub rankings: FxHashMap<SlotId, Vec<ScoredCandidate>>,
    pub rejections: BTreeMap<SlotId, Vec<Rejection>>,
    pub llm_predictions: LlmPredictions,
    /// The types below the threshold that were chosen because they complete a signature.
    pub uncertain_types: TypeAssignment,
    /// The existing annotations in the graph's files.
    pub declared_types: Vec<(SlotId, Type)>,
    pub ranker: &'a Ranker<'a>,
    /// Whether the code was written without a type checker.
    pub is_never_typed: bool,
    estimates: TypeEstimates,
    fixed_types: BTreeMap<SlotId, ScoredCandidate>,
    project_index: ProjectIndex,
}

/// Project-wide data that evidence collection uses.
#[derive(Default)]
struct ProjectIndex {
    type_index: TypeIndex,
    name_statistics: NameTypeStatistics,
    first_rankings: FirstRankings,
    use_summaries: UseSummaries,
    slot_groups: SlotGroups,
    labels: Arc<Labels>,
    traced_types: TracedTypes,
    overlay_confidences: FxHashMap<SlotId, f32>,
}

impl<'a> Inference<'a> {
    pub fn new(
        overlay: Overlay<'a>,
        graph: Graph<'a>,
        ranker: &'a Ranker<'a>,
        labels: Arc<Labels>,
    ) -> Self {
        let (rankings, rejections, llm_predictions, declared_types, estimates) = Default::default();
        let project_index = ProjectIndex { labels, ..ProjectIndex::default() };
        Self {
            is_never_typed: never_typed::is_never_typed(graph.modules.project),
            overlay,
            graph,
            rankings,
            rejections,
            llm_predictions,
            uncertain_types: TypeAssignment::new(),
            declared_types,
            ranker,
            estimates,
            fixed_types: BTreeMap::new(),
            project_index,
        }
    }

    /// Makes `trace` evidence and a veto.
    pub fn with_trace(mut self, trace: &Trace) -> Self {
        self.project_index.traced_types =
            TracedTypes::new(trace, &self.overlay.checker, &self.graph);
        self
    }

    /// The types of each iteration let the checker infer more, which gives the next more evidence.
    pub fn infer_types(&mut self, active: &[SlotId]) {
        self.overlay.checker.free_trees(|file| self.graph.regions.contains_key(&file));
        self.project_index.type_index = TypeIndex::new(&self.overlay.checker, &self.graph);
        self.overlay.aliases = self.project_index.type_index.aliases.clone();
        self.declared_types = self.collect_declared_types();
        let summaries = self.overlay.checker.map_parallel(active, |snapshot, &slot| {
            (slot, UseSummary::new(&self.build_context(snapshot), slot))
        });
        let ProjectIndex { type_index, use_summaries, slot_groups, .. } = &mut self.project_index;
        *use_summaries = summaries.into_iter().collect();
        *slot_groups = SlotGroups::new(&self.graph, type_index, use_summaries);
        self.run_iteration(active);
        let mut previous = TypeAssignment::new();
        for _ in 1..MAX_ITERATIONS {
            let assignment = self.choose_types(active, MIN_OVERLAY_CONFIDENCE);
            if assignment == previous {
                break;
            }
            self.overlay.apply_assignment(&assignment, true);
            self.refresh_evidence();
            let worklist = self.build_worklist(active);
            self.run_iteration(&worklist);
            previous = assignment;
        }
        self.discount_speculative_types(active);
    }

    /// Queries the checker again for the expression types in the files that pass `is_selected`.
    pub fn refresh_types(&mut self, is_selected: impl Fn(FileId) -> bool) {
        let written = self.overlay.iter_written_slots();
        let written = written.filter_map(|slot| Some((slot, self.overlay.get_type(slot)?.clone())));
        self.graph.invalidate_changed_slots(written.collect());
        let get_edits = |file| is_selected(file).then(|| &self.overlay.get_annotated(file).edits);
        self.graph.refresh_types(&self.overlay.checker, get_edits);
    }

    /// Makes later evidence reflect the checker's types under the current overlay.
    pub fn refresh_evidence(&mut self) {
        self.project_index.overlay_confidences = self
            .overlay
            .iter_written_slots()
            .map(|slot| {
                let best = self.find_best_candidate(slot, 0.0);
                (slot, best.map_or(0.0, |best| self.limit_confidence(slot, best)))
            })
            .collect();
        self.refresh_types(|_| true);
    }

    /// The slots whose ranking another iteration is likely to change.
    fn build_worklist(&mut self, slots: &[SlotId]) -> Vec<SlotId> {
        let changed = self.graph.take_changed_slots(slots);
        let needs_ranking = |slot: &SlotId| {
            let best = self.rankings.get(slot).and_then(|ranking| ranking.first());
            let confidence = best.map_or(0.0, |best| best.confidence);
            confidence < MIN_STABLE_CONFIDENCE
                || (confidence < MIN_FINAL_CONFIDENCE && changed.contains(slot))
        };
        slots.iter().copied().filter(needs_ranking).collect()
    }

    /// Arguments flow down from callers, and then results flow up from callees.
    fn run_iteration(&mut self, slots: &[SlotId]) {
        let modules = self.graph.modules;
        let layers = self.graph.compute_layers(slots);
        let (parameters, returns): (Vec<Vec<SlotId>>, Vec<_>) = layers
            .into_iter()
            .map(|layer| {
                layer
                    .into_iter()
                    .partition(|slot| slot.get_slot(modules).get_parameter_kind().is_some())
            })
            .unzip();
        for phase in [parameters.into_iter().rev().collect(), returns] {
            self.project_index.name_statistics = NameTypeStatistics::new(
                modules,
                &self.project_index.slot_groups,
                &self.declared_types,
                &self.estimates,
            );
            phase.iter().for_each(|layer| self.rank_layer(layer));
        }
    }

    pub fn build_context<'c>(&'c self, snapshot: &'c Snapshot) -> InferenceContext<'c> {
        let ProjectIndex {
            type_index,
            name_statistics,
            overlay_confidences,
            labels,
            first_rankings,
            use_summaries,
            slot_groups,
            traced_types,
        } = &self.project_index;
        InferenceContext {
            snapshot,
            graph: &self.graph,
            estimates: &self.estimates,
            type_index,
            name_statistics,
            overlay_confidences,
            labels,
            first_rankings,
            use_summaries,
            slot_groups,
            traced_types,
        }
    }

    /// Ranks `slots` after `infer_types`.
    pub fn rank_slots(&mut self, slots: &[SlotId]) {
        self.rank_layer(slots);
        self.discount_speculative_types(slots);
    }

    fn rank_layer(&mut self, slots: &[SlotId]) {
        let rankings = self.overlay.checker.map_parallel(slots, |snapshot, &slot| {
            self.ranker.rank_candidates(&self.build_context(snapshot), slot)
        });
        for (&slot, mut ranking) in slots.iter().zip(rankings) {
            framework_floor::raise_framework_confidence(&mut ranking);
            self.llm_predictions.merge_into_ranking(
                slot,
                || slot.get_slot(self.graph.modules).is_starred(),
                &mut ranking,
            );
            let confidences = ranking.iter().map(|candidate| (&candidate.ty, candidate.confidence));
            self.project_index.first_rankings.record_ranking(slot, confidences);
            // A rejected type may still be correct at run time, so it is only down-weighted.
            let compute_confidence = |candidate: &ScoredCandidate| {
                candidate.confidence * if self.is_rejected(slot, &candidate.ty) { 0.6 } else { 1.0 }
            };
            let best = ranking
                .iter()
                .rev()
                .max_by(|a, b| compute_confidence(a).total_cmp(&compute_confidence(b)))
                .filter(|best| best.ty != Type::Any || best.is_writable);
            let has_code_evidence = |best: &ScoredCandidate| {
                best.evidence.iter().any(|item| item.kind.is_code_evidence())
            };
            match best.map(|best| TypeEstimate {
                ty: best.ty.clone(),
                confidence: compute_confidence(best).min(self.limit_confidence(slot, best)),
                has_code_evidence: has_code_evidence(best),
                has_direct_evidence: best.evidence.iter().any(Evidence::is_direct),
            }) {
                Some(estimate) => self.estimates.insert(slot, estimate),
                None => self.estimates.remove(&slot),
            };
            self.rankings.insert(slot, ranking);
        }
    }

    fn limit_confidence(&self, slot: SlotId, candidate: &ScoredCandidate) -> f32 {
        let ScoredCandidate { ty, confidence, evidence, .. } = candidate;
        // An answer of the user or of an LLM depends on no estimate.
        if self.is_fixed(slot) || self.llm_predictions.get_answers(slot).contains(ty) {
            return *confidence;
        }
        self.project_index.first_rankings.limit_confidence(slot, ty, *confidence, evidence)
    }

    pub fn choose_types(&self, slots: &[SlotId], threshold: f32) -> TypeAssignment {
        slots
            .iter()
            .filter_map(|&slot| Some((slot, self.find_best_candidate(slot, threshold)?.ty.clone())))
            .collect()
    }

    /// The most probable candidate that has not been rejected.
    pub fn find_best_candidate(&self, slot: SlotId, threshold: f32) -> Option<&ScoredCandidate> {
        if let Some(fixed) = self.get_fixed_candidate(slot) {
            return (fixed.is_writable && !self.is_rejected(slot, &fixed.ty)).then_some(fixed);
        }
        let attempts = self.rejections.get(&slot).map_or(0, Vec::len);
        let mut remaining = self
            .rankings
            .get(&slot)?
            .iter()
            .filter(|candidate| !self.is_rejected(slot, &candidate.ty));
        let best = remaining.find(|candidate| candidate.is_writable);
        best.filter(|best| best.confidence >= threshold && attempts < MAX_ATTEMPTS)
    }

    /// Whether `ty` is in `slot` only because it completes a signature.
    pub fn is_uncertain(&self, slot: SlotId, ty: &Type) -> bool {
        self.uncertain_types.get(&slot) == Some(ty) && !self.is_fixed(slot)
    }

    pub fn get_confidence(&self, slot: SlotId) -> f32 {
        self.find_best_candidate(slot, 0.0).map_or(0.0, |best| best.confidence)
    }

    fn is_rejected(&self, slot: SlotId, ty: &Type) -> bool {
        self.rejections
            .get(&slot)
            .is_some_and(|rejections| rejections.iter().any(|rejection| rejection.ty == *ty))
    }

    /// Excludes `ty` from the candidates of `slot`.
    pub fn reject_type(&mut self, slot: SlotId, ty: Type, reason: String) {
        self.rejections.entry(slot).or_default().push(Rejection { ty, reason });
    }

    pub fn remove_rejection(&mut self, slot: SlotId, ty: &Type) {
        self.rejections.entry(slot).or_default().retain(|rejection| rejection.ty != *ty);
    }

    fn collect_declared_types(&self) -> Vec<(SlotId, Type)> {
        let files = Vec::from_iter(self.graph.regions.keys().copied());
        let per_file = self.overlay.checker.map_parallel(&files, |snapshot, &file| {
            let slots =
                (0..self.graph.modules[file].slots.len()).map(|index| SlotId { file, index });
            slots
                .filter_map(|slot| Some((slot, self.graph.get_declared_type(snapshot, slot)?)))
                .collect::<Vec<_>>()
        });
        per_file.concat()
    }
}
