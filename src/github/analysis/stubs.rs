//! Which stubs a follow-up adds, and which it removes.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use git2::{Delta, Repository, Tree};

use crate::git::{Change, format_count};
use hintsmith_codegen::StubHeader;
use hintsmith_engine::{ChangedFile, run_in_thread_pool};
use hintsmith_python::definitions::compare_definitions;
use hintsmith_python::project::{Source, is_test};

/// A stub is as long as its module's interface, however little of that a pull request changes.
const MAX_NEW_STUBS: usize = 30;

fn has_path(tree: &Tree, path: &str) -> bool {
    tree.get_path(Path::new(path)).is_ok()
}

/// Drops the modules of `base` that have no stub, and in which only bodies change.
pub(super) fn remove_unchanged_interfaces(
    change: &mut Change,
    repository: &Repository,
    base: &Tree,
    head: &Tree,
) -> Result<()> {
    let read_text = |path: &str| {
        let blob = repository.find_blob(head.get_path(Path::new(path)).ok()?.id()).ok()?;
        Some(Source::from_bytes(blob.content()).ok()?.text)
    };
    let base_files = &change.base_files;
    let new_texts = Vec::from_iter(base_files.iter().map(|file| read_text(file.path.as_ref()?)));
    let texts = (base_files.iter().zip(&new_texts))
        .map(|(old, new)| (old.text.as_str(), new.as_deref().unwrap_or_default()));
    let changes = run_in_thread_pool(0, || Ok(compare_definitions(&Vec::from_iter(texts))))?;
    let unchanged_paths = (base_files.iter().zip(changes))
        .filter_map(|(file, changes)| file.path.as_ref().filter(|_| changes.is_empty()));
    let unchanged_paths = BTreeSet::from_iter(unchanged_paths);
    change.files.retain(|ChangedFile { path, .. }| {
        !unchanged_paths.contains(path)
            || !has_path(base, path)
            || has_path(head, &format!("{path}i"))
    });
    Ok(())
}

/// Keeps every module that has a stub, as a stale stub misleads, and up to `MAX_NEW_STUBS`
/// others. Returns a note if any were dropped.
pub(super) fn limit_new_stubs(files: &mut Vec<ChangedFile>, head: &Tree) -> Option<String> {
    let has_stub = |path: &str| has_path(head, &format!("{path}i"));
    let mut new_count = 0;
    files.retain(|file| {
        let is_new = !is_test(&file.path) && !has_stub(&file.path);
        new_count += usize::from(is_new);
        !is_new || new_count <= MAX_NEW_STUBS
    });
    let remaining = new_count.saturating_sub(MAX_NEW_STUBS);
    (remaining > 0).then(|| {
        let remaining = format_count(remaining, "more module");
        format!(
            "one pull request adds at most {MAX_NEW_STUBS} stubs, which leaves {remaining} for the next"
        )
    })
}

/// The generated, unedited stubs of the modules that `head` has deleted or moved.
pub(super) fn find_orphaned_stubs(
    repository: &Repository,
    base: &Tree,
    head: &Tree,
) -> Result<Vec<String>> {
    let find_orphan = |source: &str| {
        let path = format!("{source}i");
        let blob = repository.find_blob(head.get_path(Path::new(&path)).ok()?.id()).ok()?;
        let header = StubHeader::parse(str::from_utf8(blob.content()).ok()?)?;
        (header.source == source && !header.is_edited).then_some(path)
    };
    let diff = repository.diff_tree_to_tree(Some(base), Some(head), None)?;
    let deleted = diff.deltas().filter(|delta| delta.status() == Delta::Deleted);
    Ok(deleted.filter_map(|delta| find_orphan(delta.old_file().path()?.to_str()?)).collect())
}
