//! Lists the Python and settings files that git tracks or does not ignore.

use std::ffi::OsStr;
use std::fs::FileType;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use ignore::{DirEntry, WalkBuilder, WalkState};
use rustc_hash::{FxHashMap, FxHashSet};

use super::directories::is_tool_directory;
use super::is_source;
use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::WorkTree;

const EXTENSIONS: &[&str] = &[
    "py", "pyi", "robot", "resource", "pxd", "toml", "cfg", "ini", "yml", "yaml", "sh", "mk",
    "cmake",
];
const FILE_NAMES: &[&str] =
    &["Makefile", "meson.build", "CMakeLists.txt", "justfile", "Dockerfile"];

const SCRIPT_DIRECTORIES: &[&str] = &["bin", "scripts", "tools"];

pub(crate) struct Entry {
    pub path: String,
    pub kind: EntryKind,
    /// Whether a `.gitignore` of the project matches it. Git then tracks it.
    pub is_ignored: bool,
}

pub(crate) enum EntryKind {
    File,
    Symlink,
    Inaccessible(String),
}

/// The entries are in no particular order.
pub(crate) fn list_entries(root: &Path, work_tree: Option<&WorkTree>) -> Vec<Entry> {
    let (sender, receiver) = std::sync::mpsc::channel();
    create_walk_builder(root, work_tree).build_parallel().run(|| {
        Box::new(|result| {
            let entry = match result {
                Ok(entry) if !is_project_file(entry.path()) => None,
                Ok(entry) => {
                    entry.file_type().and_then(|kind| create_entry(root, entry.path(), kind))
                }
                Err(error) => create_error_entry(root, &error),
            };
            if let Some(entry) = entry {
                sender.send(entry).expect("the receiver outlives the walk");
            }
            WalkState::Continue
        })
    });
    let mut entries = Vec::from_iter(receiver.try_iter());
    if let Some(work_tree) = work_tree {
        entries.extend(list_remaining_tracked_files(root, work_tree, &entries));
    }
    entries
}

fn create_walk_builder(root: &Path, work_tree: Option<&WorkTree>) -> WalkBuilder {
    let is_pruned = |entry: &DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_some_and(|kind| kind.is_dir())
            && is_tool_directory(entry.path())
    };
    let mut builder = WalkBuilder::new(root);
    builder.standard_filters(false).git_ignore(true).filter_entry(move |entry| !is_pruned(entry));
    // With `require_git`, the rules of parent directories end at the root of the work tree.
    builder.require_git(work_tree.is_some());
    if let Some(work_tree) = work_tree {
        builder.current_dir(&work_tree.root).parents(true).git_exclude(true);
        builder.git_global(work_tree.excludes_file.is_none());
        if let Some(path) = &work_tree.excludes_file {
            // Git too accepts a missing file.
            builder.add_ignore(work_tree.root.join(path));
        }
    }
    builder
}

/// Whether `path` is Python code, or a settings or build file that can affect the result.
pub fn is_project_file(path: &Path) -> bool {
    is_listed(path.extension(), EXTENSIONS)
        || is_listed(path.file_name(), FILE_NAMES)
        || is_other_python_file(path)
}

/// Whether `path` is a notebook, or may be a script without a `.py` extension.
pub(super) fn is_other_python_file(path: &Path) -> bool {
    is_listed(path.extension(), &["ipynb", "pyw"])
        || (path.extension().is_none()
            && is_listed(path.parent().and_then(Path::file_name), SCRIPT_DIRECTORIES)
            && !is_listed(path.file_name(), FILE_NAMES))
}

pub fn is_listed(name: Option<&OsStr>, names: &[&str]) -> bool {
    name.is_some_and(|name| names.iter().any(|listed| name == *listed))
}

fn create_entry(root: &Path, path: &Path, file_type: FileType) -> Option<Entry> {
    let path = path.strip_prefix(root).ok()?.to_slash_string();
    let kind = if file_type.is_file() {
        EntryKind::File
    } else if file_type.is_symlink() {
        EntryKind::Symlink
    } else if is_source(&path) && !file_type.is_dir() {
        EntryKind::Inaccessible("it is not a regular file".into())
    } else {
        return None;
    };
    Some(Entry { path, kind, is_ignored: false })
}

/// `None` for an invalid ignore pattern, which git skips too.
fn create_error_entry(root: &Path, error: &ignore::Error) -> Option<Entry> {
    match error {
        ignore::Error::WithDepth { err, .. } => create_error_entry(root, err),
        ignore::Error::WithPath { path, err } => Some(Entry {
            path: path.strip_prefix(root).ok()?.to_slash_string(),
            kind: EntryKind::Inaccessible(format!("it cannot be read: {}", err.io_error()?)),
            is_ignored: false,
        }),
        _ => None,
    }
}

/// Git applies ignore rules only to untracked files, but the walk applies them to all.
fn list_remaining_tracked_files(
    root: &Path,
    work_tree: &WorkTree,
    entries: &[Entry],
) -> Vec<Entry> {
    let listed_paths = FxHashSet::from_iter(entries.iter().map(|entry| root.join(&entry.path)));
    let mut matchers = FxHashMap::default();
    (work_tree.tracked_files.iter())
        .filter(|path| is_project_file(path) && !listed_paths.contains(*path))
        // A parent directory may have been replaced with a symbolic link.
        .filter(|path| path.to_real_path().is_ok_and(|real_path| real_path == **path))
        .filter_map(|path| {
            let entry = create_entry(root, path, path.metadata().ok()?.file_type())?;
            Some(Entry { is_ignored: matches_gitignore(root, path, &mut matchers), ..entry })
        })
        .collect()
}

fn matches_gitignore(
    root: &Path,
    path: &Path,
    matchers: &mut FxHashMap<PathBuf, Gitignore>,
) -> bool {
    let directories = path.ancestors().skip(1).take_while(|directory| directory.starts_with(root));
    let mut decisions = directories.filter_map(|directory| {
        let matcher = (matchers.entry(directory.to_owned()))
            .or_insert_with(|| Gitignore::new(directory.join(".gitignore")).0);
        let pattern_match = matcher.matched_path_or_any_parents(path, false);
        (!pattern_match.is_none()).then(|| pattern_match.is_ignore())
    });
    decisions.next().unwrap_or(false)
}
