//! Finds the files that the project's own checkers check.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashSet;
use serde_json::Value;

use super::SelectedChecker;
use super::command_lines::{has_path_arguments, is_program_used};
use super::configuration::{CHECKER_KINDS, create_adapter};
use super::settings::{ConfigFiles, Table, compile_globs, iter_strings, resolve_paths};
use hintsmith_python::project::{
    CheckerFiles, FileId, PYPROJECT, Project, UnanalyzedFile, UnanalyzedKind,
};

pub struct CheckerCoverage {
    /// The files that a selected checker checks.
    pub selected: FxHashSet<FileId>,
    /// The files that the project checks with ty, or may check with a checker that is not selected.
    pub unselected: FxHashSet<FileId>,
}

impl CheckerCoverage {
    pub fn new(project: &Project, all: &CheckerFiles, selected: &[SelectedChecker]) -> Self {
        let directories: BTreeSet<&Path> =
            all.get_texts().keys().filter_map(|path| path.parent()).collect();
        let iter_settings = || directories.iter().map(|&directory| ConfigFiles { all, directory });
        let has_unselected_checker = list_used_checkers(all).iter().any(|used| {
            !selected.iter().any(|checker| used.program_names.contains(&checker.get_name()))
        });
        let ty_settings =
            iter_settings().filter_map(|files| Some((files, read_ty_settings(files)?)));
        let ty_settings = Vec::from_iter(ty_settings);
        let is_scope_unknown = match ty_settings.is_empty() {
            true => is_program_used(all, &["ty"]),
            false => has_path_arguments(all, &["ty"]),
        };
        let unselected = match has_unselected_checker || is_scope_unknown {
            true => project.iter_files().collect(),
            false => (ty_settings.iter())
                .flat_map(|(files, settings)| list_ty_files(project, *files, settings))
                .collect(),
        };
        let selected = selected.iter().flat_map(|checker| checker.iter_checked_files(project));
        Self { selected: selected.collect(), unselected }
    }
}

/// The files that validation cannot check, each with whether a checker of the project checks it.
pub fn list_unchecked_files(
    project: &Project,
    all: &CheckerFiles,
    selected: &[SelectedChecker],
) -> Vec<(UnanalyzedFile, bool)> {
    let configurations = selected.iter().flat_map(|checker| &checker.configurations);
    let level_counts = configurations.filter_map(|configuration| {
        Some(all.project_directory.strip_prefix(&configuration.directory).ok()?.iter().count())
    });
    let mut files = project.read_unanalyzed_files();
    if let Some(level_count) = level_counts.max().filter(|&count| count > 0) {
        files.extend(project.read_outer_files(level_count));
    }
    let checks_notebooks = LazyCell::new(|| {
        selected.iter().any(|checker| matches!(checker.get_name(), "pyrefly" | "basedpyright"))
            || is_ty_used(all)
    });
    let is_checked = |file: &UnanalyzedFile| match file.kind {
        UnanalyzedKind::Notebook => *checks_notebooks,
        UnanalyzedKind::Script => {
            !selected.is_empty() && all.get_texts().values().any(|text| text.contains(&file.path))
        }
        UnanalyzedKind::Unreadable | UnanalyzedKind::Outer => !selected.is_empty(),
    };
    let flags = Vec::from_iter(files.iter().map(is_checked));
    files.into_iter().zip(flags).collect()
}

/// An external checker for which the project has settings or a command line.
pub struct CheckerUse {
    /// The preferred name comes first.
    pub program_names: &'static [&'static str],
    pub has_settings: bool,
}

pub fn list_used_checkers(all: &CheckerFiles) -> Vec<CheckerUse> {
    let directories = BTreeSet::from_iter(all.get_texts().keys().filter_map(|path| path.parent()));
    let uses = CHECKER_KINDS.into_iter().filter_map(|kind| {
        let defaults = ConfigFiles { all: &CheckerFiles::default(), directory: Path::new("") };
        let program_names = create_adapter(kind, defaults).ok()?.get_program_names();
        let has_settings = directories.iter().any(|&directory| {
            create_adapter(kind, ConfigFiles { all, directory })
                .is_ok_and(|adapter| adapter.is_configured())
        });
        (has_settings || is_program_used(all, program_names))
            .then_some(CheckerUse { program_names, has_settings })
    });
    uses.collect()
}

/// Whether the project has settings or a command line for ty.
pub(crate) fn is_ty_used(all: &CheckerFiles) -> bool {
    let mut directories = all.get_texts().keys().filter_map(|path| path.parent());
    is_program_used(all, &["ty"])
        || directories.any(|directory| read_ty_settings(ConfigFiles { all, directory }).is_some())
}

/// Settings that do not parse count as empty, which includes every file.
fn read_ty_settings(files: ConfigFiles) -> Option<Table> {
    if let Some(settings) = files.parse_toml("ty.toml").transpose() {
        return Some(settings.unwrap_or_default());
    }
    let has_table = || files.get_text(PYPROJECT).is_some_and(|text| text.contains("[tool.ty"));
    files.read_tool_table("ty").unwrap_or_else(|_| has_table().then(Table::new))
}

fn list_ty_files(project: &Project, files: ConfigFiles, settings: &Table) -> Vec<FileId> {
    let get_setting = |key| -> Option<&Value> { settings.get("src")?.get(key) };
    let compile_setting = |key| compile_globs(resolve_paths(files.directory, get_setting(key)));
    let (included, excluded) = (compile_setting("include"), compile_setting("exclude"));
    // `!` includes files again, and excluding too few files is safe.
    let has_negation = iter_strings(get_setting("exclude")).any(|glob| glob.starts_with('!'));
    let is_checked = |&file: &FileId| {
        let path = files.all.project_directory.join(&project[file].path);
        let is_included = match included.is_empty() {
            true => path.starts_with(files.directory),
            false => included.is_match(&path),
        };
        is_included && (has_negation || !excluded.is_match(&path))
    };
    project.iter_files().filter(is_checked).collect()
}
