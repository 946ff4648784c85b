//! Runs inference on a training project, and pairs its feature snapshots with the expected types.

use std::ops::Range;
use std::sync::Mutex;

use anyhow::Result;
use itertools::Itertools;

use super::training_project::TrainingProject;
use hintsmith_engine::infer_without_validation;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::model::network::SparseVector;
use hintsmith_infer::model::{FeatureSnapshot, Model, Ranker};
use hintsmith_python::syntax::ModuleIndexes;

/// The number of functions that a simulated pull request changes.
const REVIEWED_FUNCTIONS: usize = 25;
/// The number of small files that are also solved as single-file projects.
const STANDALONE_FILES: usize = 1;

/// A per-project limit, so that no project dominates the training data.
const MAX_EXAMPLES: usize = 3000;

/// One feature snapshot of one slot, with the index of the correct candidate.
pub struct RankingExample {
    pub features: SparseVector,
    pub candidates: Vec<SparseVector>,
    pub expected_index: Option<usize>,
    /// Whether this is the snapshot from which inference takes the slot's type.
    pub is_last: bool,
    /// The expected type names no dependency that is missing.
    pub is_resolvable: bool,
    pub is_never_typed: bool,
}

/// `folds` are the predictor folds to use.
pub fn collect_examples(
    project: &TrainingProject,
    model: &Model,
    folds: Range<usize>,
) -> Result<Vec<RankingExample>> {
    let paths = &project.paths;
    let slot_counts = project.ground_truth.keys().map(|(path, ..)| path).counts();
    let smallest = paths
        .iter()
        .filter(|path| slot_counts.get(path).is_some_and(|&count| count >= 5))
        .k_smallest_by_key(STANDALONE_FILES, |path| (slot_counts[path], *path));
    let standalone = smallest.map(|path| (vec![path.clone()], None));
    let mut examples = Vec::new();
    for (paths, sample) in [(paths.clone(), None), (paths.clone(), Some(REVIEWED_FUNCTIONS))]
        .into_iter()
        .chain(standalone)
    {
        let mut ranker = Ranker::with_folds(model, folds.clone());
        ranker.snapshots = Some(Mutex::default());
        infer_without_validation(
            &project.create_request(),
            paths,
            sample,
            &ranker,
            |modules, targets| {
                let recorded = ranker.snapshots.iter().flat_map(|snapshots| {
                    std::mem::take(&mut *snapshots.lock().expect("the mutex is not poisoned"))
                });
                let snapshots = recorded.filter(|snapshot| {
                    !snapshot.types.is_empty() && targets.binary_search(&snapshot.slot).is_ok()
                });
                for (slot, snapshots) in &snapshots
                    .sorted_by_key(|snapshot| snapshot.slot)
                    .chunk_by(|snapshot| snapshot.slot)
                {
                    examples.extend(build_examples(project, modules, slot, snapshots.collect()));
                }
            },
        )?;
    }
    let excess = examples.len().saturating_sub(MAX_EXAMPLES);
    fastrand::Rng::with_seed(0).shuffle(&mut examples);
    Ok(examples.split_off(excess))
}

/// Uses the last snapshot, which decides the type, and one earlier one, which affects later ones.
fn build_examples(
    project: &TrainingProject,
    modules: &ModuleIndexes,
    slot: SlotId,
    mut snapshots: Vec<FeatureSnapshot>,
) -> Vec<RankingExample> {
    let Some(expected) = project.get_expected_type(modules, slot) else { return Vec::new() };
    let last = snapshots.pop().map(|snapshot| (snapshot, true));
    let earlier = (!snapshots.is_empty())
        .then(|| (snapshots.swap_remove(slot.index % snapshots.len()), false));
    let examples = last.into_iter().chain(earlier).map(|(snapshot, is_last)| RankingExample {
        expected_index: snapshot.types.iter().position(|ty| expected.matches_type(ty)),
        features: snapshot.features,
        candidates: snapshot.candidates,
        is_last,
        is_resolvable: expected.ty.is_some(),
        is_never_typed: project.is_never_typed,
    });
    examples.collect()
}
