//! Reads the old versions of the files that a change edits, adds or deletes.

use std::path::Path;

use git2::{Delta, Diff, Repository};

use super::history::get_python_path;
use super::to_project_path;
use hintsmith_engine::BaseFile;

/// `diff` has only Python files whose old blobs exist. Its paths start from `repository_root`.
pub(super) fn read_base_files(
    repository: &Repository,
    diff: &Diff,
    repository_root: &Path,
    root: &Path,
) -> Vec<BaseFile> {
    let mut files = Vec::new();
    for delta in diff.deltas() {
        let path = get_python_path(&delta)
            .and_then(|path| to_project_path(root, &repository_root.join(path)));
        if path.is_some() || delta.status() == Delta::Deleted {
            let old_file = delta.old_file();
            // A submodule's id is not that of a blob.
            let blob =
                old_file.exists().then(|| repository.find_blob(old_file.id()).ok()).flatten();
            files.push(BaseFile::new(path, blob.as_ref().map_or(&[], |blob| blob.content())));
        }
    }
    files
}
