//! Checks the project with the generated stubs in place.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use crate::report::Report;
use crate::request::{CheckerSelection, Request};
use crate::validate::{Baseline, CostPolicy, ErrorKey, MappedDiagnostic, Outcome, Validator};
use hintsmith_checker::external::{CheckerFailure, ExternalChecker, FileOverrides};
use hintsmith_checker::{Checker, Diagnostic, DiagnosticKind, Environment};
use hintsmith_codegen::{LineSource, Stub};
use hintsmith_python::project::{FileId, Project};

pub type Stubs = BTreeMap<FileId, Stub>;
type Diagnostics = Vec<(FileId, Diagnostic)>;

/// The project with one set of stub files. Its `FileId`s differ from those of the sources.
struct StubProject {
    checker: Checker,
    /// Each source that has a new stub, and that stub's `FileId` in this project.
    stub_files: Vec<(FileId, FileId)>,
    checked: Vec<FileId>,
    externals: Vec<ExternalChecker>,
    notes: Vec<String>,
    /// The latest input and output of `externals`.
    last_run: Option<(FileOverrides, Diagnostics)>,
}

/// The current stubs, as the validators see them.
pub struct StubOverlay<'s> {
    request: &'s Request,
    environment: &'s Environment,
    base: &'s Project,
    /// The files whose older stubs are being replaced.
    pub sources: &'s [FileId],
    pub stubs: Stubs,
    project: Option<StubProject>,
    /// The errors of all checkers without the new stubs.
    pub original_errors: Vec<MappedDiagnostic>,
}

impl<'s> StubOverlay<'s> {
    pub fn new(
        request: &'s Request,
        environment: &'s Environment,
        base: &'s Project,
        sources: &'s [FileId],
    ) -> Self {
        let (stubs, project, original_errors) = Default::default();
        Self { request, environment, base, sources, stubs, project, original_errors }
    }

    /// Records the baselines, before there is any stub. Adds the checkers' names to `report`.
    pub fn create_validators(
        &mut self,
        report: &mut Report,
    ) -> Result<(TyStubValidator, ExternalStubValidator)> {
        let (mut ty, mut original) = (TyStubValidator::default(), self.open_project()?);
        let diagnostics = original.run_ty(None, self);
        self.original_errors = self.map_diagnostics(&original.checker.project, diagnostics);
        ty.baseline.add_errors(self.original_errors.clone());
        let (baseline, rechecked) = Default::default();
        let (project, control) =
            (original.checker.project.clone(), std::mem::take(&mut original.externals));
        let mut external = ExternalStubValidator { project, control, baseline, rechecked };
        self.original_errors.extend(external.run_control(self)?);
        let names = external.control.iter().map(ExternalChecker::get_name).unique();
        report.checkers.extend(["ty"].into_iter().chain(names).map(Into::into));
        report.notes.append(&mut original.notes);
        report.notes.extend(external.control.iter().flat_map(ExternalChecker::get_notes).cloned());
        Ok((ty, external))
    }

    fn open_project(&self) -> Result<StubProject> {
        let Self { request, environment, base, sources, stubs, .. } = self;
        let get_stub_path = |file: FileId| format!("{}i", base[file].path);
        let mut substitutes = base.substitutes.clone();
        substitutes.retain(|path, _| base.find_file(path.trim_end_matches('i')).is_none());
        substitutes.extend(
            sources
                .iter()
                .map(|&file| (get_stub_path(file), stubs.get(&file).map(|stub| stub.text.clone()))),
        );
        let project =
            Arc::new(Project::with_substitutes(&request.root, &request.settings, substitutes)?);
        let checker = Checker::new(project.clone(), environment)?;
        checker.set_checker_files(&request.settings.checker_files);
        let is_visible =
            |&file: &FileId| project.find_file(&format!("{}i", project[file].path)).is_none();
        let stub_files = Vec::from_iter(
            stubs.keys().filter_map(|&file| Some((file, project.find_file(&get_stub_path(file))?))),
        );
        let parsable = checker.filter_parsable(project.iter_files().filter(is_visible).collect());
        // Include stubs that do not parse, so that their syntax errors are reported.
        let checked = parsable.into_iter().chain(stub_files.iter().map(|&(_, stub)| stub));
        let checked = checked.sorted().dedup().collect_vec();
        let CheckerSelection { installed, limits, notes, .. } =
            request.select_checkers(&project.root, environment)?;
        let externals = installed
            .into_iter()
            .filter(|external| external.is_applicable(&project, &checked))
            .map(|external| {
                external.prepare_checker(
                    project.clone(),
                    &checked,
                    None,
                    environment,
                    limits.clone(),
                )
            });
        let externals = externals.collect::<Result<_>>().context(CheckerFailure)?;
        Ok(StubProject { checker, stub_files, checked, externals, notes, last_run: None })
    }

    /// The errors that `run_checker` reports for the current stubs, beyond `baseline`.
    fn find_new_errors(
        &mut self,
        baseline: &Baseline,
        run_checker: impl FnOnce(&mut StubProject, &Self) -> Result<Diagnostics>,
    ) -> Result<Outcome> {
        if self.stubs.is_empty() {
            return Ok(Outcome::Complete(Vec::new()));
        }
        let is_current = |project: &StubProject| {
            project.stub_files.iter().map(|(source, _)| source).eq(self.stubs.keys())
        };
        let mut project =
            self.project.take().filter(is_current).map_or_else(|| self.open_project(), Ok)?;
        let diagnostics = run_checker(&mut project, self)?;
        let mut errors = self.map_diagnostics(&project.checker.project, diagnostics);
        self.project = Some(project);
        errors.retain(|error| !self.is_allowed(error));
        let errors = baseline.find_new_errors(errors).into_iter();
        Ok(Outcome::Complete(errors.dedup_by(|a, b| a.key == b.key).collect()))
    }

    fn is_allowed(&self, error: &MappedDiagnostic) -> bool {
        use DiagnosticKind::{Deprecated, UnresolvedImport, UnusedAwaitable, UnusedIgnore};
        let is_ty_warning = error.checker == "ty"
            && match error.kind {
                UnusedIgnore | UnusedAwaitable => true,
                Deprecated | UnresolvedImport => self.is_in_new_stub(error),
                _ => false,
            };
        let is_missing_package = matches!(error.key.stub_line, Some(LineSource::Import(_)))
            && self.original_errors.iter().any(|original| original.message == error.message);
        is_ty_warning || is_missing_package
    }

    pub fn is_in_new_stub(&self, error: &MappedDiagnostic) -> bool {
        error.key.stub_line.is_some() && self.sources.binary_search(&error.key.file).is_ok()
    }

    /// An error in a new stub is identified by its line's source, which repairs do not change.
    fn map_diagnostics(
        &self,
        project: &Project,
        diagnostics: Diagnostics,
    ) -> Vec<MappedDiagnostic> {
        let errors = diagnostics.into_iter().filter_map(|(file, diagnostic)| {
            let (path, start) = (&project[file].path, diagnostic.range.start);
            // `base` lacks only the generated stubs, and has the source of each.
            let source = path.strip_suffix('i').and_then(|path| self.base.find_file(path));
            let stub = source.and_then(|source| self.stubs.get(&source));
            let (file, offset, line) = match (stub, self.base.find_file(path)) {
                (Some(stub), _) => {
                    let index = stub.text.bytes().take(start).filter(|&byte| byte == b'\n').count();
                    (source?, 0, Some(stub.lines.get(index).cloned().unwrap_or_default()))
                }
                (None, Some(file)) => (file, start, None),
                (None, None) => (source?, start, Some(Default::default())),
            };
            let (mut key, (stub_line, slots)) =
                (ErrorKey::new(file, offset..offset, &diagnostic), line.unzip());
            key.stub_line = stub_line;
            Some(MappedDiagnostic::new(key, diagnostic, slots.unwrap_or_default()))
        });
        errors.collect()
    }
}

impl StubProject {
    /// Checks the sources in `files` and their stubs, or else the whole project.
    fn run_ty(&mut self, files: Option<&BTreeSet<FileId>>, overlay: &StubOverlay) -> Diagnostics {
        for (source, stub) in &self.stub_files {
            self.checker.set_text(*stub, &overlay.stubs[source].text);
        }
        let get_stem =
            |project: &Project, file: FileId| project[file].path.trim_end_matches('i').to_owned();
        let stems = files.map(|files| {
            BTreeSet::from_iter(files.iter().map(|&file| get_stem(overlay.base, file)))
        });
        let mut checked = self.checked.clone();
        checked.retain(|&file| {
            stems
                .as_ref()
                .is_none_or(|stems| stems.contains(&get_stem(&self.checker.project, file)))
        });
        let per_file = self.checker.map_parallel(&checked, |snapshot, &file| {
            snapshot.check_file(file).into_iter().map(|diagnostic| (file, diagnostic)).collect_vec()
        });
        per_file.concat()
    }
}

#[derive(Default)]
pub struct TyStubValidator {
    baseline: Baseline,
}

impl Validator<StubOverlay<'_>> for TyStubValidator {
    /// A stub can affect any file, and removing one restarts ty.
    fn get_policy(&self) -> CostPolicy {
        CostPolicy::WHOLE_PROJECT
    }

    fn find_new_errors(
        &mut self,
        overlay: &mut StubOverlay,
        files: Option<&BTreeSet<FileId>>,
    ) -> Result<Outcome> {
        overlay
            .find_new_errors(&self.baseline, |project, overlay| Ok(project.run_ty(files, overlay)))
    }

    fn add_to_baseline(&mut self, _: &mut StubOverlay, error: &MappedDiagnostic) {
        self.baseline.add_errors([error.clone()]);
    }
}

pub struct ExternalStubValidator {
    /// The project without the new stubs, and its checkers.
    project: Arc<Project>,
    control: Vec<ExternalChecker>,
    baseline: Baseline,
    rechecked: BTreeSet<ErrorKey>,
}

impl ExternalStubValidator {
    /// Checks the project without the new stubs. Adds its errors to the baseline, and returns them.
    fn run_control(&mut self, overlay: &StubOverlay) -> Result<Vec<MappedDiagnostic>> {
        let diagnostics = run_externals(self.control.iter_mut(), &FileOverrides::new())?;
        let errors = overlay.map_diagnostics(&self.project, diagnostics);
        self.baseline.merge_errors(errors.clone());
        Ok(errors)
    }
}

impl Validator<StubOverlay<'_>> for ExternalStubValidator {
    fn get_policy(&self) -> CostPolicy {
        CostPolicy::WHOLE_PROJECT
    }

    fn find_new_errors(
        &mut self,
        overlay: &mut StubOverlay,
        _: Option<&BTreeSet<FileId>>,
    ) -> Result<Outcome> {
        let names = self.control.iter().map(ExternalChecker::get_name).collect_vec();
        overlay.find_new_errors(&self.baseline, |project, overlay| {
            let get_text =
                |(source, stub): &(FileId, FileId)| (*stub, overlay.stubs[source].text.clone());
            let texts = FileOverrides::from_iter(project.stub_files.iter().map(get_text));
            let active = project
                .externals
                .iter_mut()
                .filter(|external| names.contains(&external.get_name()));
            let diagnostics = match project.last_run.take() {
                Some((last_texts, diagnostics)) if last_texts == texts => diagnostics,
                _ => run_externals(active, &texts)?,
            };
            Ok(project.last_run.insert((texts, diagnostics)).1.clone())
        })
    }

    fn add_to_baseline(&mut self, _: &mut StubOverlay, error: &MappedDiagnostic) {
        self.baseline.add_errors([error.clone()]);
    }

    fn recheck_errors(&mut self, overlay: &mut StubOverlay) -> Result<bool> {
        let errors = self.find_new_errors(overlay, None)?.into_errors()?;
        if errors.iter().all(|error| self.rechecked.contains(&error.key)) {
            return Ok(false);
        }
        self.rechecked.extend(errors.iter().map(|error| error.key.clone()));
        // The checkers of a new project have no cache.
        overlay.project = None;
        let repeated = self.find_new_errors(overlay, None)?.into_errors()?;
        self.baseline.add_unrepeated_errors(errors, &repeated);
        if !repeated.is_empty() {
            self.run_control(overlay)?;
        }
        Ok(true)
    }
}

/// A blocking error in one of `texts` is allowed: the next run follows its repair.
fn run_externals<'e>(
    externals: impl Iterator<Item = &'e mut ExternalChecker>,
    texts: &FileOverrides,
) -> Result<Diagnostics> {
    let results = externals.map(|external| {
        let context = format!("{} failed to validate the stubs", external.get_name());
        let output = external.check_project(texts).context(context.clone())?;
        if let Some(reason) = &output.abort_reason {
            let is_repairable = output.errors.iter().any(|(file, _)| texts.contains_key(file));
            ensure!(is_repairable, "{context}: it stopped early: {reason}");
        }
        Ok(output.errors)
    });
    results.flatten_ok().collect::<Result<_>>().context(CheckerFailure)
}
