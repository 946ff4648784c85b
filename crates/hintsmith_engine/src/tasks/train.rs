//! Inference without a report, for training and evaluation.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use crate::pipeline::{BULK_MIN_CONFIDENCE, Extent, run_inline_pipeline};
use crate::report::Report;
use crate::request::{Request, Scope};
use crate::startup::open_project;
use crate::targets::{Selection, build_local_graph, build_whole_graph};
use hintsmith_codegen::{RuntimeAnnotationAnalysis, is_annotatable};
use hintsmith_infer::graph::{ImpactAnalysis, SlotId};
use hintsmith_infer::inference::{Inference, Overlay};
use hintsmith_infer::model::Ranker;
use hintsmith_python::project::{AnnotationForm, Project};
use hintsmith_python::syntax::ModuleIndexes;

/// Infers types in the files at `paths`, and then calls `finish`. With `sample`, it takes only
/// that many functions and the graph around them, as a review does.
pub fn infer_without_validation<R>(
    request: &Request,
    paths: Vec<String>,
    sample: Option<usize>,
    ranker: &Ranker,
    finish: impl FnOnce(&ModuleIndexes, &[SlotId]) -> R,
) -> Result<R> {
    let environment = request.find_environment(&request.root)?;
    let (scope, declined) = (Scope::Paths(paths), BTreeSet::new());
    open_project(
        Project::from_root(&request.root, &request.settings)?,
        &environment,
        |checker, modules| {
            // No program reads these annotations, so the escape analysis is skipped.
            let overlay = Overlay::new(checker, modules, &environment, AnnotationForm::Stubs);
            let selection = Selection::new(&overlay, &scope, AnnotationForm::Inline, &declined);
            let mut targets = selection.find_targets(&overlay, is_annotatable);
            let (graph, active) = match sample {
                Some(count) => {
                    let entities =
                        targets.iter().map(|slot| slot.get_entity(modules)).dedup().collect_vec();
                    let chosen = entities
                        .iter()
                        .step_by(entities.len().div_ceil(count).max(1))
                        .collect_vec();
                    targets.retain(|slot| chosen.contains(&&slot.get_entity(modules)));
                    build_local_graph(&overlay, &ImpactAnalysis::new(modules, usize::MAX), &targets)
                }
                None => (build_whole_graph(&overlay, &selection.files), targets.clone()),
            };
            let mut inference = Inference::new(overlay, graph, ranker, Arc::default());
            inference.infer_types(&active);
            if sample.is_none() {
                targets.extend(selection.rank_underspecified_variables(&mut inference, &targets));
                targets.sort_unstable();
            }
            Ok(finish(modules, &targets))
        },
    )
}

/// Solves the files at `paths` as `annotate` does, and calls `inspect` with the result, the targets
/// and the confidence threshold. The escape analysis is off: it would protect whatever reaches a
/// dependency, since none is installed.
pub fn inspect_solution(
    request: &Request,
    paths: Vec<String>,
    inspect: impl FnOnce(&Inference, &[SlotId], f32),
) -> Result<()> {
    run_inline_pipeline(request, &Scope::Paths(paths), &|_| (), |mut pipeline| {
        pipeline.overlay.runtime_analysis =
            RuntimeAnnotationAnalysis::new_disabled(pipeline.overlay.modules);
        pipeline.targets = pipeline.selection.find_targets(&pipeline.overlay, is_annotatable);
        pipeline.declares_variables = true;
        let solution = pipeline.solve_targets(Extent::WholeProject, BULK_MIN_CONFIDENCE)?;
        inspect(&solution.validation.inference, &solution.targets, solution.validation.threshold);
        Ok(Report::default())
    })
    .map(drop)
}
