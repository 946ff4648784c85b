//! Writes a commit's files to disk. Unlike a checkout, this runs no filter and no hook.

use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use git2::{FileMode, ObjectType, Oid, Repository};

use hintsmith_checker::dependencies::is_manifest;
use hintsmith_python::project::{is_project_file, is_runtime_config};
use hintsmith_python::static_regex;
use hintsmith_system::paths::PathExt;

/// A few objects can describe a tree of any size.
const MAX_TREE_ENTRIES: usize = 1_000_000;
const MAX_TOTAL_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExportFilter {
    /// Python, and the settings of its tools.
    AnalyzedFiles,
    /// For a checker's plugins, which may open any file.
    AllFiles,
}

/// Writes the files of `commit` to `root`, a canonical path that does not exist yet.
pub(super) fn export_commit(
    repository: &Repository,
    commit: Oid,
    root: &Path,
    filter: ExportFilter,
) -> Result<()> {
    let (mut links, mut entry_count, mut total_bytes) = (Vec::new(), 0, 0);
    let mut directories = vec![(root.to_owned(), repository.find_commit(commit)?.tree_id())];
    fs::create_dir(root)?;
    while let Some((directory, tree)) = directories.pop() {
        let mut exists = false;
        for entry in repository.find_tree(tree)?.iter() {
            entry_count += 1;
            ensure!(
                entry_count <= MAX_TREE_ENTRIES,
                "the tree has more than {MAX_TREE_ENTRIES} entries"
            );
            let Some(name) = entry.name().ok().filter(|name| is_plain_name(name)) else { continue };
            let is_link = entry.filemode() == i32::from(FileMode::Link);
            let is_included =
                is_link || filter == ExportFilter::AllFiles || is_analyzed_file(&directory, name);
            match entry.kind() {
                Some(ObjectType::Tree) => directories.push((directory.join(name), entry.id())),
                Some(ObjectType::Blob) if is_included => {
                    let (path, blob) = (directory.join(name), repository.find_blob(entry.id())?);
                    total_bytes += blob.size();
                    ensure!(
                        total_bytes <= MAX_TOTAL_BYTES,
                        "the files exceed {} GB",
                        MAX_TOTAL_BYTES >> 30
                    );
                    if !std::mem::replace(&mut exists, true) {
                        fs::create_dir_all(&directory)?;
                    }
                    if is_link {
                        links.push((path, String::from_utf8_lossy(blob.content()).into_owned()));
                    } else {
                        fs::File::create_new(path)?.write_all(blob.content())?;
                    }
                }
                _ => {}
            }
        }
    }
    // Symlinks are created last, so that no file is written through one.
    create_internal_symlinks(root, &links)
}

fn is_analyzed_file(directory: &Path, name: &str) -> bool {
    is_project_file(&directory.join(name))
        || is_runtime_config(directory, name)
        || name == "py.typed"
        || name.starts_with('.')
        // mypy needs it in a custom typeshed directory.
        || name == "VERSIONS"
        || is_manifest(name)
        || directory.ends_with("requirements")
}

/// A tree can hold any name, `..` included.
fn is_plain_name(name: &str) -> bool {
    let is_single_component = Path::new(name).components().eq([Component::Normal(name.as_ref())]);
    is_single_component
        && !name.eq_ignore_ascii_case(".git")
        && !(cfg!(windows) && is_reserved_on_windows(name))
}

/// Windows rejects such a name, trims it, or opens a device or a data stream for it.
fn is_reserved_on_windows(name: &str) -> bool {
    static_regex! {
        RESERVED = r#"[<>:"|?*\\\x00-\x1f]|[. ]$|^(?i:con|prn|aux|nul|com[1-9]|lpt[1-9]) *(\.|$)"#;
    }
    RESERVED.is_match(name)
}

fn create_internal_symlinks(root: &Path, links: &[(PathBuf, String)]) -> Result<()> {
    for (path, target) in links {
        #[cfg(unix)]
        std::os::unix::fs::symlink(target, path)?;
        // As git does where links need a privilege.
        #[cfg(not(unix))]
        fs::write(path, target)?;
    }
    // A symlink can be resolved only after all symlinks in its target path exist.
    for (path, _) in links {
        if !path.to_real_path().is_ok_and(|target| target.starts_with(root)) {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_reserves_devices_streams_and_trailing_dots() {
        let reserved_names = ["aux.py", "NUL", "a.py:stream", ".. ", ".git.", "a?.py", r"a\b"];
        assert!(reserved_names.into_iter().all(is_reserved_on_windows));
        assert!(!["auxiliary.py", "config.py", ".flake8"].into_iter().any(is_reserved_on_windows));
    }
}
