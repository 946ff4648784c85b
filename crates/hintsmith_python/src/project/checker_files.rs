//! Reads the files that can hold a checker's settings or its command line.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use super::files::is_listed;
use crate::static_regex;
use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::find_repository_root;

/// Relative to basedpyright's settings.
pub const DEFAULT_BASELINE_PATH: &str = ".basedpyright/baseline.json";
const FILE_NAMES: &[&str] = &[
    ".mypy.ini",
    ".pyrefly.toml",
    "mypy.ini",
    super::PYPROJECT,
    "pyrefly.toml",
    "pyrightconfig.json",
    "setup.cfg",
    "ty.toml",
];
/// The files of task runners and CI services, in the project root or above it.
const TASK_FILE_NAMES: &[&str] =
    &[".gitlab-ci.yml", ".pre-commit-config.yaml", "Makefile", "justfile", "noxfile.py", "tox.ini"];
const WORKFLOW_DIRECTORY: &str = ".github/workflows";

static_regex! {
    /// A setting that names another file. A false match only reads a file that is never used.
    FILE_REFERENCE = r#"(?:extends|baseline|baselineFile)["']?\s*[:=]\s*["']([^"']+)"#;
}

/// The files in the project, and in its parent directories. All paths are relative to the
/// repository root, which is the project root if there is no repository.
#[derive(Clone, Debug, Default)]
pub struct CheckerFiles {
    pub project_directory: PathBuf,
    /// The work tree to read `texts` from. That takes a walk, which only some commands need.
    repository_root: Option<PathBuf>,
    texts: OnceLock<BTreeMap<PathBuf, String>>,
}

impl CheckerFiles {
    pub fn is_settings_file(path: &Path) -> bool {
        is_listed(path.file_name(), FILE_NAMES) || path.starts_with(WORKFLOW_DIRECTORY)
    }

    /// The texts that can contain a checker's command line.
    pub fn iter_task_texts(&self) -> impl Iterator<Item = &str> {
        let is_task_file = |path: &Path| {
            let is_outer = path.parent().is_some_and(|up| self.project_directory.starts_with(up));
            let has_tasks =
                is_listed(path.file_name(), TASK_FILE_NAMES) || path.ends_with(super::PYPROJECT);
            (is_outer && has_tasks) || path.starts_with(WORKFLOW_DIRECTORY)
        };
        let texts = self.get_texts().iter().filter(move |(path, _)| is_task_file(path));
        texts.map(|(_, text)| text.as_str())
    }

    /// The files in the work tree of the project in `root`, which are read on first use.
    pub fn from_work_tree(root: &Path) -> Self {
        let root = root.to_real_path().unwrap_or_else(|_| root.to_owned());
        let repository_root = find_repository_root(&root).unwrap_or(&root);
        let project_directory = root.strip_prefix(repository_root).unwrap_or(Path::new(""));
        Self {
            project_directory: project_directory.to_owned(),
            repository_root: Some(repository_root.to_owned()),
            texts: OnceLock::new(),
        }
    }

    pub fn get_texts(&self) -> &BTreeMap<PathBuf, String> {
        self.texts.get_or_init(|| self.read_work_tree().unwrap_or_default())
    }

    /// A copy in which the file at `path` has `text`.
    pub fn with_text(&self, path: PathBuf, text: String) -> Self {
        let mut texts = self.get_texts().clone();
        texts.insert(path, text);
        Self {
            project_directory: self.project_directory.clone(),
            repository_root: None,
            texts: texts.into(),
        }
    }

    fn read_work_tree(&self) -> Option<BTreeMap<PathBuf, String>> {
        let repository_root = self.repository_root.as_ref()?;
        let root: PathBuf = repository_root.iter().chain(&self.project_directory).collect();
        let sources = super::list_python_files(&root);
        let directories: BTreeSet<&Path> =
            sources.iter().flat_map(|path| Path::new(path).ancestors().skip(1)).collect();
        let directories = directories.into_iter().chain([Path::new(WORKFLOW_DIRECTORY)]);
        let paths = directories.flat_map(|directory| {
            let entries = fs::read_dir(root.join(directory)).into_iter().flatten().flatten();
            let paths = entries.map(move |entry| directory.join(entry.file_name()));
            paths.filter(|path| Self::is_settings_file(path))
        });
        let read_file = |path: &Path| super::read_config(repository_root, path.to_str()?).ok()?;
        Self::read_files(&self.project_directory, paths, read_file).texts.into_inner()
    }

    /// `subproject_paths` are the settings files under `project_directory`, relative to it.
    pub fn read_files(
        project_directory: &Path,
        subproject_paths: impl IntoIterator<Item = PathBuf>,
        read_file: impl Fn(&Path) -> Option<String>,
    ) -> Self {
        let mut pending: Vec<PathBuf> = (project_directory.ancestors())
            .flat_map(|directory| {
                FILE_NAMES.iter().chain(TASK_FILE_NAMES).map(|name| directory.join(name))
            })
            .chain(subproject_paths.into_iter().map(|path| project_directory.join(path)))
            .collect();
        let mut texts = BTreeMap::new();
        while let Some(path) = pending.pop() {
            if !texts.contains_key(&path)
                && let Some(text) = read_file(&path)
            {
                let directory = path.parent().unwrap_or(Path::new(""));
                let references = FILE_REFERENCE.captures_iter(&text);
                pending.extend(
                    references.filter_map(|captures| resolve_path(directory, &captures[1])),
                );
                if path.ends_with("pyrightconfig.json") || text.contains("pyright") {
                    pending.push(directory.join(DEFAULT_BASELINE_PATH));
                }
                texts.insert(path, text);
            }
        }
        Self {
            project_directory: project_directory.to_owned(),
            repository_root: None,
            texts: texts.into(),
        }
    }
}

/// Normalizes a `path` from the settings in `directory`. `None` if it leaves the repository.
pub fn resolve_path(directory: &Path, path: &str) -> Option<PathBuf> {
    let mut resolved = directory.to_owned();
    for component in Path::new(path.trim()).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if resolved.pop() => {}
            Component::Normal(name) if !name.to_str()?.starts_with(['~', '$']) => {
                resolved.push(name);
            }
            _ => return None,
        }
    }
    Some(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolved_paths_stay_in_the_repository() {
        let resolve = |path| resolve_path(Path::new("backend"), path);
        assert_eq!(resolve("./src/"), Some("backend/src".into()));
        assert_eq!(resolve("../shared"), Some("shared".into()));
        assert_eq!(resolve(".."), Some("".into()));
        for path in ["../..", "src/../../../backend", "/stubs", "~/stubs", "$HOME"] {
            assert_eq!(resolve(path), None, "{path}");
        }
    }
}
