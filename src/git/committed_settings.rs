//! Reads the settings of a base commit, so that a change cannot weaken its own review.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{
    Commit, ErrorCode, FileMode, Repository, Tree, TreeEntry, TreeWalkMode, TreeWalkResult,
};

use hintsmith_python::project::{CheckerFiles, Settings, read_config, resolve_path};

/// Also returns whether a file was read from `root` instead, because a partial clone lacks it.
pub fn read_committed_settings(
    repository: &Repository,
    commit: &Commit,
    repository_root: &Path,
    root: &Path,
    includes_checker_files: bool,
) -> Result<(Settings, bool)> {
    let (tree, directory) = (commit.tree()?, root.strip_prefix(repository_root)?);
    let lacks_blob = Cell::new(false);
    let read_file = |path: &Path| -> Result<Option<String>> {
        let Some(entry) = find_file_entry(repository, &tree, path)? else { return Ok(None) };
        if !repository.odb()?.exists(entry.id()) {
            lacks_blob.set(true);
            return read_config(repository_root, &path.to_string_lossy());
        }
        let object = entry.to_object(repository)?;
        Ok(object.as_blob().map(|blob| String::from_utf8_lossy(blob.content()).into_owned()))
    };
    let settings = Settings::read_with(|name| read_file(&directory.join(name)))?;
    let paths = match includes_checker_files {
        true => list_checker_files(repository, &tree, directory)?,
        false => Vec::new(),
    };
    let checker_files = CheckerFiles::read_files(directory, paths, |path| read_file(path).ok()?);
    Ok((Settings { checker_files, ..settings }, lacks_blob.get()))
}

/// The entry at `path`, or the target of a symbolic link there that stays in `tree`.
fn find_file_entry(
    repository: &Repository,
    tree: &Tree,
    path: &Path,
) -> Result<Option<TreeEntry<'static>>> {
    let is_link = |entry: &TreeEntry| entry.filemode() == i32::from(FileMode::Link);
    let find_target = |link: &TreeEntry| {
        let blob = repository.find_blob(link.id()).ok()?;
        let target = resolve_path(path.parent()?, str::from_utf8(blob.content()).ok()?)?;
        tree.get_path(&target).ok().filter(|entry| !is_link(entry))
    };
    match tree.get_path(path) {
        Ok(entry) if is_link(&entry) => Ok(find_target(&entry)),
        Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
        entry => Ok(Some(entry?)),
    }
}

/// The checkers' settings files under `directory` of `tree`, relative to `directory`.
fn list_checker_files(
    repository: &Repository,
    tree: &Tree,
    directory: &Path,
) -> Result<Vec<PathBuf>> {
    let subtree = match directory.as_os_str().is_empty() {
        true => Ok(tree.clone()),
        false => tree.get_path(directory).and_then(|entry| repository.find_tree(entry.id())),
    };
    let Ok(subtree) = subtree else { return Ok(Vec::new()) };
    let mut paths = Vec::new();
    subtree.walk(TreeWalkMode::PreOrder, |parent, entry| {
        // git2 aborts in a directory whose name is not UTF-8.
        let Ok(name) = entry.name() else { return TreeWalkResult::Skip };
        paths.extend(
            Some(Path::new(parent).join(name)).filter(|path| CheckerFiles::is_settings_file(path)),
        );
        TreeWalkResult::Ok
    })?;
    Ok(paths)
}
