//! The stages that the tasks share: select the targets, infer, validate with ty, confirm with the
//! project's checkers, and report.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::llm_queries::{self, LlmOutcome};
use crate::questions;
use crate::report::{self, Report};
use crate::request::{Progress, Request, Scope, Task};
use crate::signatures::{self, Completion};
use crate::startup::open_project;
use crate::targets::{self, Selection};
use crate::validate::{AffectedFiles, ExternalCheckers, PendingBaselines, Validation};
use hintsmith_checker::Environment;
use hintsmith_codegen::is_optional_attribute;
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Inference, Overlay, TypeAssignment};
use hintsmith_infer::model::{Model, Ranker};
use hintsmith_python::project::{AnnotationForm, Project};

/// The default `min_confidence` of every task but a review.
pub const BULK_MIN_CONFIDENCE: f32 = 0.7;
/// From this fraction of the files on, a whole-project graph is faster than a local one.
const WHOLE_PROJECT_FRACTION: f32 = 0.25;

/// The part of the project that is in the graph and is rechecked.
pub enum Extent<'s> {
    WholeProject,
    /// The code around the targets. At most `max_files` other files are rechecked.
    AroundTargets {
        max_files: usize,
    },
    /// The code around the slots of one entity, which include all targets.
    AroundEntity(&'s [SlotId]),
}

/// An open project with its target slots.
pub struct Pipeline<'a> {
    request: &'a Request,
    progress: Progress<'a>,
    pub environment: &'a Environment,
    ranker: &'a Ranker<'a>,
    baselines: PendingBaselines,
    pub overlay: Overlay<'a>,
    pub selection: Selection<'a>,
    pub targets: Vec<SlotId>,
    /// Which types below the default threshold may complete a signature.
    pub completion: Option<Completion>,
    /// Whether a whole-project run adds the variables whose first value is not their whole type.
    pub declares_variables: bool,
    /// Whether answers will add to the solution, which then needs the checkers in any case.
    pub expects_answers: bool,
}

/// The types that ty accepts, which are in the overlay.
pub struct Solution<'a> {
    request: &'a Request,
    pub selection: Selection<'a>,
    pub validation: Validation<'a>,
    pub checkers: ExternalCheckers,
    pub targets: Vec<SlotId>,
    pub assignment: TypeAssignment,
    pub llm_outcome: LlmOutcome,
    pub report: Report,
}

/// Runs a `task` that annotates the sources in `scope`.
pub fn run_inline_pipeline(
    request: &Request,
    scope: &Scope,
    progress: Progress,
    task: impl FnOnce(Pipeline) -> Result<Report>,
) -> Result<Report> {
    let project = Project::from_root(&request.root, &request.settings)?;
    run_pipeline(request, project, scope, AnnotationForm::Inline, progress, task)
}

pub fn run_pipeline(
    request: &Request,
    project: Project,
    scope: &Scope,
    form: AnnotationForm,
    progress: Progress,
    task: impl FnOnce(Pipeline) -> Result<Report>,
) -> Result<Report> {
    let model = Model::load_model(request.options.model.as_deref())?;
    let (ranker, environment) = (&Ranker::new(&model), &request.find_environment(&project.root)?);
    open_project(project, environment, |checker, modules| {
        checker.set_checker_files(&request.settings.checker_files);
        let baselines = PendingBaselines::find_checkers(request, &checker, environment)?;
        let mut overlay = Overlay::new(checker, modules, environment, form);
        let selection = Selection::new(&overlay, scope, form, &request.options.declined);
        let selection = selection.apply_settings(request, modules);
        overlay.runtime_analysis.restrict_to_files(&selection.files);
        if form == AnnotationForm::Inline && !selection.files.is_empty() {
            let files = baselines.list_unchecked_files(request, modules.project);
            overlay.runtime_analysis.protect_used_names(files);
        }
        let targets = selection.find_initial_targets(&overlay);
        task(Pipeline {
            request,
            progress,
            environment,
            ranker,
            baselines,
            overlay,
            selection,
            targets,
            completion: (form == AnnotationForm::Inline && !request.options.skips_inferred_types)
                .then_some(Completion::Proven),
            declares_variables: false,
            expects_answers: false,
        })
    })
}

impl<'a> Pipeline<'a> {
    /// The faster extent for a run without a limit on the rechecked files.
    pub fn choose_bulk_extent(&self) -> Extent<'static> {
        let file_count = self.overlay.modules.project.iter_files().len();
        if self.selection.files.len() as f32 >= WHOLE_PROJECT_FRACTION * file_count as f32 {
            Extent::WholeProject
        } else {
            Extent::AroundTargets { max_files: usize::MAX }
        }
    }

    fn start_report(&self) -> Report {
        let protected = self.selection.list_protected(&self.overlay);
        Report { checkers: vec!["ty".into()], protected, ..Report::default() }
    }

    /// For a request without targets.
    pub fn into_empty_report(self) -> Report {
        let report = self.start_report();
        let skipped =
            report::list_skipped_files(&self.overlay, self.selection.scope, self.selection.form);
        Report { skipped, ..report }
    }

    /// Infers the types of the targets, and validates them with ty.
    pub fn solve_targets(self, extent: Extent, default_threshold: f32) -> Result<Solution<'a>> {
        let report = self.start_report();
        let Self {
            request,
            progress,
            environment,
            ranker,
            mut baselines,
            mut overlay,
            selection,
            mut targets,
            completion,
            declares_variables,
            expects_answers,
        } = self;
        let Request { options, settings, .. } = request;
        let (modules, is_inline) = (overlay.modules, selection.form == AnnotationForm::Inline);
        let policy = baselines.create_policy(request, modules, &targets, selection.form);
        if is_inline {
            // Guards and the LLM's optional slots are edits that `targets` does not show.
            let is_local = !matches!(extent, Extent::WholeProject) && options.llm.is_none();
            baselines.start_baselines(&overlay, environment, &targets, is_local);
        }

        progress("Building the graph");
        let inferred = selection.add_evidence_slots(modules, &targets);
        let local = match extent {
            Extent::WholeProject => None,
            Extent::AroundTargets { max_files } => Some((&inferred[..], max_files)),
            Extent::AroundEntity(slots) => Some((slots, usize::MAX)),
        };
        let (graph, active, affected) = match local {
            Some((slots, max_files)) => {
                let affected = AffectedFiles::new(modules, selection.files.len(), max_files);
                let (graph, active) = targets::build_local_graph(&overlay, &affected.impact, slots);
                (graph, active, Some(affected))
            }
            None => {
                overlay.runtime_analysis.free_search_graph();
                let files = overlay.checker.filter_parsable(modules.project.iter_files().collect());
                (targets::build_whole_graph(&overlay, &files), inferred.clone(), None)
            }
        };
        let min_confidence = options.min_confidence.or(settings.min_confidence);
        let threshold = min_confidence.unwrap_or(default_threshold);
        let inference = Inference::new(overlay, graph, ranker, options.labels.clone())
            .with_trace(&options.trace);
        let mut validation = Validation::new(inference, threshold, affected, policy);

        progress("Inferring types");
        let inference = &mut validation.inference;
        inference.infer_types(&active);
        // With an LLM, `query_optional_slots` adds attributes instead.
        if declares_variables && matches!(extent, Extent::WholeProject) && options.llm.is_none() {
            targets.extend(selection.rank_underspecified_variables(inference, &targets));
        }
        let llm = options.llm.as_ref();
        let mut llm = llm
            .map(|llm| llm_queries::query_llm(inference, llm, &targets, progress))
            .transpose()?;
        if let Some(llm) = llm.as_mut().filter(|_| !matches!(extent, Extent::AroundEntity(_))) {
            targets.extend(llm_queries::query_optional_slots(inference, llm, |overlay| {
                selection.find_targets(overlay, is_optional_attribute)
            }));
        }

        progress("Checking");
        let inference = &mut validation.inference;
        let mut assignment = inference.choose_types(&targets, threshold);
        // An explicit `min_confidence` is a lower bound for every type.
        if let (Some(completion), None) = (completion, min_confidence) {
            inference.uncertain_types = signatures::choose_uncertain_types(
                inference, &selection, &targets, threshold, completion,
            );
            assignment.extend(inference.uncertain_types.clone());
        }
        if options.skips_inferred_types {
            assignment.clear();
        }
        if is_inline {
            targets::remove_uninformative_any(modules, &mut assignment);
        }
        // Proven types rarely fail, and so do not need a pass of their own.
        let is_single_pass = completion == Some(Completion::Proven);
        validation.validate_by_tiers(&mut assignment, is_single_pass)?;
        let llm_outcome = match llm {
            Some(llm) => llm_queries::finish_llm_session(&mut validation, llm, &mut assignment)?,
            None => LlmOutcome::default(),
        };
        if !is_single_pass {
            signatures::add_uncertain_types(&mut validation, &selection, &mut assignment)?;
        }
        signatures::remove_unneeded_types(&mut validation, &selection, &mut assignment)?;

        progress("Confirming");
        let checkers =
            baselines.wait_for_baselines(&validation.inference.overlay, expects_answers)?;
        Ok(Solution {
            request,
            selection,
            validation,
            checkers,
            targets,
            assignment,
            llm_outcome,
            report,
        })
    }
}

impl Solution<'_> {
    /// Repairs the errors of the project's checkers. Returns the variables that repairs declared.
    pub fn confirm_assignment(&mut self) -> Result<BTreeSet<SlotId>> {
        let Self { selection, validation, checkers, targets, assignment, .. } = self;
        let mut declared = BTreeSet::new();
        loop {
            declared.extend(validation.confirm_patch(checkers, assignment, targets)?);
            if !signatures::remove_unneeded_types(validation, selection, assignment)? {
                return Ok(declared);
            }
        }
    }

    /// Reports the assignment as the patch, and the types that were withheld from it.
    pub fn add_patch_to_report(&mut self) {
        let include_blocked = self.request.options.include_blocked;
        report::add_patch(
            &mut self.validation,
            &self.assignment,
            include_blocked,
            &mut self.report,
        );
        let overlay = &self.validation.inference.overlay;
        let files = overlay.iter_written_slots().map(|slot| &overlay.modules.project[slot.file]);
        let test_paths =
            BTreeSet::from_iter(files.filter(|file| file.is_test).map(|file| &file.path));
        self.report.patch.sort_by_key(|file| test_paths.contains(&file.path));
        self.report.untyped = report::list_untyped_functions(overlay, &self.targets);
        if self.request.options.lists_questions {
            self.add_questions_to_report();
        }
    }

    fn add_questions_to_report(&mut self) {
        let Validation { inference, threshold, .. } = &self.validation;
        let mut unannotated_slots = questions::list_unannotated_slots(inference, &self.targets);
        if let Task::Batch { .. } = self.request.task {
            // A later batch adds these.
            unannotated_slots
                .retain(|&slot| inference.find_best_candidate(slot, *threshold).is_none());
        }
        let groups = questions::list_open_groups(inference, &unannotated_slots);
        self.report.questions = questions::build_questions(inference, &groups);
    }

    pub fn into_report(self) -> Report {
        let Self { selection, validation, checkers, llm_outcome, mut report, .. } = self;
        checkers.add_to_report(&validation, &mut report);
        let overlay = validation.inference.overlay;
        report.skipped = report::list_skipped_files(&overlay, selection.scope, selection.form);
        // Dropping `checker` takes 5% of a review's time, and the process may exit first.
        let checker = overlay.checker;
        rayon::spawn(move || drop(checker));
        llm_outcome.add_to_report(report)
    }
}
