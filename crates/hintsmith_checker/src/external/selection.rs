//! Selects the checkers that apply to a project, and sets them up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::configuration::{CHECKER_KINDS, Configuration, find_configurations};
use super::install::install_checker;
use super::interpreter::find_interpreter;
use super::project_copy::ProjectCopy;
use super::pruning::{EditOffsets, Pruning};
use super::runner::Runner;
use super::{ExternalChecker, Limits, ProgramSources};
use crate::Environment;
use hintsmith_python::project::{CheckerChoice, CheckerFiles, FileId, Project};
use hintsmith_python::syntax::exceeds_max_depth;

/// A checker with all its configurations. If it cannot run, `prepare_checker` fails.
pub struct SelectedChecker {
    name: &'static str,
    pub(super) kind: CheckerChoice,
    pub(super) configurations: Vec<Configuration>,
    project_directory: PathBuf,
    sources: Arc<ProgramSources>,
}

/// The checkers that `choice` stands for, and notes on subprojects' settings that do not parse.
pub fn select_checkers(
    choice: CheckerChoice,
    files: &CheckerFiles,
    sources: ProgramSources,
) -> Result<(Vec<SelectedChecker>, Vec<String>)> {
    let (sources, project_directory) = (Arc::new(sources), &files.project_directory);
    let (mut selected, mut notes) = (Vec::new(), Vec::new());
    for kind in
        CHECKER_KINDS.into_iter().filter(|&kind| choice == kind || choice == CheckerChoice::Auto)
    {
        let mut configurations = find_configurations(kind, choice, files, &sources, &mut notes)?;
        // A checker that was named has to work even if there is nothing to annotate.
        if choice == kind && sources.install_directory.is_none() {
            if let Some(error) = configurations[0].syntax_error.take() {
                return Err(error);
            }
            if configurations.iter().all(|configuration| configuration.program.is_err()) {
                configurations.swap_remove(0).program?;
            }
        }
        let mut groups: BTreeMap<&'static str, Vec<Configuration>> = BTreeMap::new();
        for configuration in configurations {
            let preferred_name = configuration.adapter.get_program_names()[0];
            let name =
                configuration.program.as_ref().map_or(preferred_name, |program| program.name);
            groups.entry(name).or_default().push(configuration);
        }
        selected.extend(groups.into_iter().map(|(name, configurations)| SelectedChecker {
            name,
            kind,
            configurations,
            project_directory: project_directory.clone(),
            sources: sources.clone(),
        }));
    }
    Ok((selected, notes))
}

impl SelectedChecker {
    pub fn get_name(&self) -> &'static str {
        self.name
    }

    /// Whether its settings apply to any of `files`.
    pub fn is_applicable(&self, project: &Project, files: &[FileId]) -> bool {
        self.configurations.iter().any(|configuration| {
            !configuration.select_files(project, &self.project_directory, files).is_empty()
        })
    }

    /// The files in which it reports errors when the project runs it.
    pub(crate) fn iter_checked_files(&self, project: &Project) -> impl Iterator<Item = FileId> {
        self.configurations.iter().flat_map(|configuration| {
            let sources = configuration.list_source_files(project, &self.project_directory);
            configuration.add_imported_files(project, &sources)
        })
    }

    /// Finds the code in `importers` and in their imports that `edits` can affect.
    fn compute_pruning(
        &self,
        project: &Project,
        importers: &[FileId],
        edits: &EditOffsets,
    ) -> Option<Pruning> {
        let (directory, is_trusted) = (&self.project_directory, self.sources.policy.is_trusted);
        let checking = self
            .configurations
            .iter()
            .map(|configuration| configuration.adapter.get_body_checking(is_trusted));
        let checking = checking.collect::<Option<Vec<_>>>()?.into_iter().max()?;
        let has_unknown_importers = self.configurations.iter().any(|configuration| {
            configuration.has_unknown_importers(project, directory, importers)
        });
        let importers =
            if has_unknown_importers { &project.iter_files().collect_vec() } else { importers };
        let checked = self.iter_checked_files(project).collect();
        let needs_imports = |affected: &[FileId]| {
            self.configurations.iter().any(|configuration| {
                let sources = configuration.list_source_files(project, directory);
                configuration.needs_imports(project, &sources, affected)
            })
        };
        Some(Pruning::new(project, importers, checked, edits, checking, needs_imports))
    }

    /// Sets the checker up to check every file that the project checks with it.
    pub fn prepare_whole_project(
        self,
        project: Arc<Project>,
        environment: &Environment,
        limits: Limits,
    ) -> Result<ExternalChecker> {
        let files = project.iter_files().filter(|&file| is_parsable(&project, file)).collect_vec();
        self.prepare_checker(project, &files, None, environment, limits)
    }

    /// Copies the project, and sets the checker up to check `files`. With `edits`, `files` are the
    /// importers of the edited files, parsable or not, and it checks only what `edits` can affect.
    pub fn prepare_checker(
        self,
        project: Arc<Project>,
        files: &[FileId],
        edits: Option<&EditOffsets>,
        environment: &Environment,
        limits: Limits,
    ) -> Result<ExternalChecker> {
        let pruning = edits.and_then(|edits| self.compute_pruning(&project, files, edits));
        let Self { name, configurations, project_directory, sources, .. } = self;
        let affected: BTreeSet<FileId> = files.iter().copied().collect();
        let mut selections = Vec::from_iter(configurations.into_iter().map(|configuration| {
            let mut selected = configuration.select_files(&project, &project_directory, files);
            if let Some(pruning) = &pruning {
                selected = configuration.prune_files(&project, selected, &pruning.affected);
            }
            selected.retain(|&file| match affected.contains(&file) {
                true => edits.is_none() || is_parsable(&project, file),
                false => !is_hidden_by_stub(&project, file) && is_parsable(&project, file),
            });
            (configuration, selected)
        }));
        // A checker that is given nothing to check fails.
        if selections.iter().all(|(_, selected)| selected.is_empty()) {
            let (configuration, selected) = &mut selections[0];
            selected.extend(files.iter().filter(|&&file| {
                project_directory.join(&project[file].path).starts_with(&configuration.directory)
            }));
        }
        selections.retain(|(_, selected)| !selected.is_empty());

        let pruning = Arc::new(pruning.unwrap_or_default());
        let project_copy = ProjectCopy::new(project.clone(), &project_directory, pruning)?;
        let mut runners = Vec::new();
        for (configuration, files) in selections {
            let Configuration { adapter, directory, environment_prefix, .. } = configuration;
            configuration.syntax_error.map_or(Ok(()), Err)?;
            let program = match (configuration.program, &sources.install_directory) {
                (Err(_), Some(parent)) => {
                    install_checker(name, parent, &sources.policy, &limits)
                        .with_context(|| format!("{name} is missing, and cannot be installed"))?
                }
                (Err(error), None) if directory != project_directory => {
                    let path = Path::new(".").join(directory);
                    return Err(error.context(format!("{name} has settings in {}", path.display())));
                }
                (program, _) => program?,
            };
            let local_environment = environment_prefix.and_then(|prefix| {
                Environment::find_environment(&project.root, Some(&prefix)).ok()
            });
            let environment = local_environment.unwrap_or_else(|| environment.clone());
            let interpreter = find_interpreter(&environment).filter(|_| program.is_trusted);
            runners.push(Runner { adapter, program, directory, files, environment, interpreter });
        }
        ExternalChecker::new(name, runners, project_copy, limits)
    }
}

fn is_hidden_by_stub(project: &Project, file: FileId) -> bool {
    project.find_file(&format!("{}i", project[file].path)).is_some()
}

/// Whether `file` can be checked without stopping the checker.
pub(super) fn is_parsable(project: &Project, file: FileId) -> bool {
    let text = project.get_text(file);
    project[file].source.is_ok()
        && !exceeds_max_depth(text)
        && ruff_python_parser::parse_module(text).is_ok()
}
