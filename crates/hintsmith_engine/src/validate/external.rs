//! The external checkers of one request, and their new errors.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use anyhow::{Context, Result, anyhow, bail};
use itertools::Itertools;

use super::Validation;
use super::checker_state::CheckerState;
use super::mapping::{ErrorKey, MappedDiagnostic};
use super::policy::{DiagnosticPolicy, TargetFunctions};
use super::repair_loop::{CostPolicy, Outcome, Validator, collect_keys};
use crate::report::Report;
use crate::request::{CheckerSelection, Request};
use crate::startup::run_in_thread_pool;
use hintsmith_checker::external::{
    CheckResult, CheckerCoverage, CheckerFailure, EditOffsets, ExternalChecker, FileOverrides,
    Limits, SelectedChecker, UnresolvedImports, list_unchecked_files,
};
use hintsmith_checker::{Checker, Environment};
use hintsmith_infer::graph::SlotId;
use hintsmith_infer::inference::{Overlay, TypeAssignment};
use hintsmith_python::project::{AnnotationForm, FileId, Project, UnanalyzedFile};
use hintsmith_python::syntax::ModuleIndexes;

/// From this many files on, finding their importers takes longer than checking the others.
const MAX_TRACED_FILES: usize = 50;

type BaselineRun = JoinHandle<Result<(ExternalChecker, CheckResult)>>;

/// The selected checkers, until their runs on the unmodified project have finished.
pub struct PendingBaselines {
    installed: Vec<SelectedChecker>,
    running: Vec<(&'static str, BaselineRun)>,
    /// Whether the request fails if a checker does.
    is_required: bool,
    has_search_path: bool,
    limits: Limits,
    cache_directory: Option<PathBuf>,
    edited: Vec<FileId>,
    notes: Vec<String>,
}

impl PendingBaselines {
    pub fn find_checkers(
        request: &Request,
        checker: &Checker,
        environment: &Environment,
    ) -> Result<Self> {
        let CheckerSelection { installed, is_required, limits, notes } =
            request.select_checkers(&checker.project.root, environment)?;
        Ok(Self {
            installed,
            running: Vec::new(),
            is_required,
            has_search_path: environment.is_search_path,
            limits,
            cache_directory: request.options.checker_cache_directory.clone(),
            edited: Vec::new(),
            notes,
        })
    }

    pub fn list_unchecked_files(
        &self,
        request: &Request,
        project: &Project,
    ) -> Vec<(UnanalyzedFile, bool)> {
        list_unchecked_files(project, &request.settings.checker_files, &self.installed)
    }

    /// Call it before `start_baselines`. Stubs must pass ty whatever the project runs.
    pub fn create_policy(
        &self,
        request: &Request,
        modules: &ModuleIndexes,
        targets: &[SlotId],
        form: AnnotationForm,
    ) -> DiagnosticPolicy {
        let coverage =
            CheckerCoverage::new(modules.project, &request.settings.checker_files, &self.installed);
        DiagnosticPolicy::new(
            coverage,
            TargetFunctions::new(modules, targets),
            form == AnnotationForm::Stubs,
        )
    }

    /// Starts background runs on every file that imports a file of `targets`. If `is_local`, only
    /// `targets` are edited, and the checkers skip the code that they cannot affect.
    pub fn start_baselines(
        &mut self,
        overlay: &Overlay,
        environment: &Environment,
        targets: &[SlotId],
        is_local: bool,
    ) {
        if self.installed.is_empty() {
            return;
        }
        let (project, modules) = (&overlay.checker.project, overlay.modules);
        self.edited = targets.iter().map(|slot| slot.file).dedup().collect();
        let mut files = project.iter_files().collect_vec();
        if self.edited.len() < MAX_TRACED_FILES {
            let importers =
                self.edited.iter().flat_map(|&file| project.filter_importers(&files, file));
            files = importers.sorted().dedup().collect();
        }
        let edits = is_local.then(|| {
            let get_offset = |slot: &SlotId| modules[slot.file].get_entity_node(slot.index).start();
            let offsets = targets.iter().map(|slot| (slot.file, get_offset(slot)));
            EditOffsets::from_iter(offsets.into_group_map())
        });
        if !is_local {
            files = overlay.checker.filter_parsable(files);
        }
        self.installed.retain(|installed| installed.is_applicable(project, &files));
        for installed in std::mem::take(&mut self.installed) {
            let (name, limits) = (installed.get_name(), self.limits.clone());
            let (project, files, edits, environment) =
                (project.clone(), files.clone(), edits.clone(), environment.clone());
            let cache_directory = self.cache_directory.clone();
            let run_baseline = move || {
                let mut external = run_in_thread_pool(0, || {
                    installed.prepare_checker(project, &files, edits.as_ref(), &environment, limits)
                })?;
                let output = external.check_original(cache_directory.as_deref())?;
                match &output.abort_reason {
                    Some(reason) => bail!("it stopped early: {reason}"),
                    None => Ok((external, output)),
                }
            };
            self.running.push((name, thread::spawn(run_baseline)));
        }
    }

    /// Waits for the baselines, unless the overlay has nothing to confirm and will gain nothing.
    pub fn wait_for_baselines(
        &mut self,
        overlay: &Overlay,
        expects_answers: bool,
    ) -> Result<ExternalCheckers> {
        let mut checkers = ExternalCheckers {
            states: Vec::new(),
            edited: std::mem::take(&mut self.edited),
            failed_checkers: Vec::new(),
            latent: None,
            rechecked: BTreeSet::new(),
            unresolved: UnresolvedImports::default(),
            has_search_path: self.has_search_path,
            notes: std::mem::take(&mut self.notes),
        };
        while !self.running.is_empty() && (expects_answers || overlay.has_annotations()) {
            let (name, thread) = self.running.remove(0);
            let outcome =
                thread.join().unwrap_or_else(|_| Err(anyhow!("its adapter thread panicked")));
            match outcome.with_context(|| format!("{name} failed on the unmodified project")) {
                Ok((mut external, output)) => {
                    external.preload_process()?;
                    checkers.notes.extend_from_slice(external.get_notes());
                    checkers.unresolved.extend(&output.unresolved);
                    checkers.states.push(CheckerState::new(external, overlay, output));
                }
                Err(error) if self.is_required => return Err(error.context(CheckerFailure)),
                Err(error) => {
                    checkers.notes.push(format!("{error:#}"));
                    checkers.failed_checkers.push(name);
                }
            }
        }
        Ok(checkers)
    }
}

impl Drop for PendingBaselines {
    fn drop(&mut self) {
        if !self.running.is_empty() {
            self.limits.is_cancelled.store(true, Ordering::Relaxed);
        }
        // Join the threads, so that no process or temporary directory is left behind.
        self.running.drain(..).for_each(|(_, thread)| drop(thread.join()));
    }
}

pub struct ExternalCheckers {
    states: Vec<CheckerState>,
    edited: Vec<FileId>,
    /// The checkers that failed on the unmodified project and are not required.
    failed_checkers: Vec<&'static str>,
    latent: Option<Vec<MappedDiagnostic>>,
    /// The errors that [`Self::recheck_errors`] has seen.
    rechecked: BTreeSet<ErrorKey>,
    unresolved: UnresolvedImports,
    has_search_path: bool,
    notes: Vec<String>,
}

impl ExternalCheckers {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    pub fn has_failed_checker(&self) -> bool {
        !self.failed_checkers.is_empty()
    }

    /// Checks the patch in `overlay`, and on another core the run that `get_latent_errors` needs.
    pub fn prefetch_patch(&mut self, overlay: &Overlay) -> Result<()> {
        for state in self.states.iter_mut().filter(|_| self.latent.is_none()) {
            if let Some(untyped) = state.external.enable_untyped_checks(&self.edited) {
                state.prefetch_results(&[&collect_modified_texts(overlay), &untyped])?;
            }
        }
        Ok(())
    }

    /// Checks `suggestions` concurrently. It leaves the last in `overlay`.
    pub fn prefetch_suggestions(
        &mut self,
        overlay: &mut Overlay,
        suggestions: impl Iterator<Item = TypeAssignment>,
    ) -> Result<()> {
        let inputs = Vec::from_iter(suggestions.map(|assignment| {
            overlay.apply_assignment(&assignment, false);
            collect_modified_texts(overlay)
        }));
        let inputs = inputs.iter().collect_vec();
        self.states.iter_mut().try_for_each(|state| state.prefetch_results(&inputs))
    }

    /// Adds the checkers' names, and notes on the limits of the validation, to `report`.
    pub fn add_to_report(mut self, validation: &Validation, report: &mut Report) {
        let names = self.states.iter().map(|state| state.external.get_name()).unique();
        // With subprojects, several checkers can share a name, and all must pass.
        let names = names.filter(|name| !self.failed_checkers.contains(name));
        report.checkers.extend(names.map(str::to_owned));
        report.unconfirmed_by.extend(self.failed_checkers.into_iter().unique().map(str::to_owned));
        self.unresolved.extend(&validation.baselines.unresolved);
        report.notes.append(&mut self.notes);
        report.notes.extend(validation.format_tolerance_note());
        report.notes.extend(
            self.unresolved
                .format_notes(validation.inference.graph.modules.project, self.has_search_path),
        );
    }
}

impl Validator<Validation<'_>> for ExternalCheckers {
    fn get_policy(&self) -> CostPolicy {
        CostPolicy::WHOLE_PROJECT
    }

    /// Reports one error for each location and rule.
    fn find_new_errors(
        &mut self,
        validation: &mut Validation,
        _: Option<&BTreeSet<FileId>>,
    ) -> Result<Outcome> {
        let overlay = &validation.inference.overlay;
        let (texts, mut errors) = (collect_modified_texts(overlay), Vec::new());
        for state in self.states.iter_mut().filter(|_| !texts.is_empty()) {
            match state.check_overlay(overlay, &texts)? {
                Outcome::Complete(new_errors) => errors.extend(new_errors),
                incomplete => return Ok(incomplete),
            }
        }
        let mut keys = BTreeSet::new();
        errors.retain(|error| keys.insert(error.key.clone()));
        Ok(Outcome::Complete(errors))
    }

    fn add_to_baseline(&mut self, _: &mut Validation, error: &MappedDiagnostic) {
        let states =
            self.states.iter_mut().filter(|state| state.external.get_name() == error.checker);
        states.for_each(|state| state.baseline.add_errors([error.clone()]));
    }

    fn recheck_errors(&mut self, validation: &mut Validation) -> Result<bool> {
        let keys = collect_keys(&self.find_new_errors(validation, None)?.into_errors()?);
        if keys.is_subset(&self.rechecked) {
            return Ok(false);
        }
        self.rechecked.extend(keys);
        let overlay = &validation.inference.overlay;
        let texts = collect_modified_texts(overlay);
        self.states
            .iter_mut()
            .try_for_each(|state| state.exclude_unstable_errors(overlay, &texts))?;
        Ok(true)
    }

    fn refresh_baseline(&mut self, validation: &mut Validation) -> Result<()> {
        let overlay = &validation.inference.overlay;
        self.states.iter_mut().try_for_each(|state| state.refresh_baseline(overlay))
    }

    fn get_latent_errors(&mut self, validation: &Validation) -> &[MappedDiagnostic] {
        self.latent.get_or_insert_with(|| {
            let (overlay, states) = (&validation.inference.overlay, self.states.iter_mut());
            states.flat_map(|state| state.find_latent_errors(overlay, &self.edited)).collect()
        })
    }
}

fn collect_modified_texts(overlay: &Overlay) -> FileOverrides {
    let files = overlay.iter_written_slots().map(|slot| slot.file).dedup();
    files.map(|file| (file, overlay.render_text(file))).collect()
}
