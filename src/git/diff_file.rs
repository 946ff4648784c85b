//! Changes that are read from the output of `git diff`, `git format-patch`, `git log -p` or
//! `diff -u`.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::Encoding;
use itertools::Itertools;

use super::hunks::{ChangedLines, create_added_file};
use super::unified::{FileDiff, UnifiedDiff, parse_diff, split_lines};
use super::{Change, to_project_path};
use hintsmith_engine::{BaseFile, ChangedFile};
use hintsmith_python::project::{MAX_FILE_BYTES, Settings, list_python_files};
use hintsmith_system::paths::PathExt;

/// The changed Python files, by their last paths.
type ChangesByPath<'a> = BTreeMap<PathBuf, ChangedLines<'a>>;
/// The changed files of the project, and their old versions.
type MatchedFiles = (Vec<ChangedFile>, Vec<BaseFile>);

impl Change {
    /// A diff that is already applied to the project in `root`. Its paths are relative to
    /// `directory` or to an ancestor of it. Both are canonical.
    pub fn from_diff(root: &Path, directory: &Path, bytes: &[u8]) -> Result<Self> {
        let settings = Settings::load_from_root(root)?;
        let bytes = strip_byte_order_mark(bytes);
        let first_line = split_lines(&bytes).next().unwrap_or_default();
        ensure!(
            !first_line.starts_with(b"\x1b["),
            "the diff has colour codes; make it with `git diff --no-color`"
        );
        ensure!(
            !first_line.trim_ascii_end().contains(&b'\r'),
            "the diff's lines end in carriage returns alone; make it again with `git diff`"
        );
        let diff = parse_diff(&bytes)
            .map_err(|error| anyhow!("cannot read the diff: {error}; make it with `git diff`"))?;
        ensure!(
            diff.has_header || bytes.trim_ascii().is_empty(),
            "the file is not a unified diff; make it with `git diff` or `diff -u`"
        );
        let (mut files, base_files) =
            match_diff(&diff, first_line.starts_with(b"commit "), root, directory)?;
        files.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(Self::new(root, files, base_files, settings))
    }
}

/// PowerShell saves a diff as UTF-16 with a BOM, and some editors add one to UTF-8.
fn strip_byte_order_mark(bytes: &[u8]) -> Cow<'_, [u8]> {
    match Encoding::for_bom(bytes) {
        Some((encoding, _)) => encoding.decode(bytes).0.into_owned().into_bytes().into(),
        None => bytes.into(),
    }
}

/// A diff states neither the order of its commits, nor the directory that its paths start from,
/// nor (without git's headers) their prefix. Finds those with which it matches the files.
fn match_diff(
    diff: &UnifiedDiff,
    is_newest_first: bool,
    root: &Path,
    directory: &Path,
) -> Result<MatchedFiles> {
    let mut first_error = None;
    for is_reversed in [is_newest_first, !is_newest_first] {
        let mut files = diff.files.iter().collect_vec();
        if is_reversed {
            files.reverse();
        }
        for prefix_length in list_prefix_lengths(diff) {
            let result =
                combine_commits(&files, prefix_length).and_then(|(changes, deleted_files)| {
                    let base = find_base_directory(&changes, root, directory);
                    let (mut files, mut base_files) = verify_changes(&changes, base, root)?;
                    // After a mismatch, a reading that finds no file of the project proves nothing.
                    ensure!(
                        first_error.is_none() || !files.is_empty(),
                        "the diff names no file of the project"
                    );
                    for file in list_added_files(diff, prefix_length, base, root)? {
                        base_files.push(BaseFile::new(Some(file.path.clone()), b""));
                        files.push(file);
                    }
                    base_files.extend(deleted_files);
                    Ok((files, base_files))
                });
            match result {
                Ok(files) => return Ok(files),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
    }
    Err(first_error.expect("there is at least one prefix length"))
}

/// The values of `patch -p` to try for files without git's header, the likeliest first.
fn list_prefix_lengths(diff: &UnifiedDiff) -> Vec<usize> {
    let files = diff.files.iter().filter(|file| file.prefix_length.is_none()).collect_vec();
    let paths = files.iter().filter_map(|file| get_target_path(file));
    let max_length = paths.map(|path| Path::new(path).components().count()).min().unwrap_or(1);
    let get_first_component = |path: &str| path.split('/').next().map(str::to_owned);
    let has_prefix = files.iter().all(|file| {
        file.old_path.as_deref().map(get_first_component)
            != file.new_path.as_deref().map(get_first_component)
    });
    let mut lengths = Vec::from_iter(0..max_length.max(1));
    if has_prefix && lengths.len() > 1 {
        lengths.swap(0, 1);
    }
    lengths
}

/// The path of the file that the diff is applied to. `diff -u a.py a.py.new` names it first.
fn get_target_path<'a>(file: &'a FileDiff) -> Option<&'a str> {
    let new_path = file.new_path.as_deref();
    let is_copy = |old_path: &&str| {
        file.prefix_length.is_none()
            && old_path.ends_with(".py")
            && new_path.is_some_and(|path| !path.ends_with(".py"))
    };
    file.old_path.as_deref().filter(is_copy).or(new_path).or(file.old_path.as_deref())
}

fn strip_prefix(path: &str, prefix_length: usize) -> PathBuf {
    Path::new(path).components().skip(prefix_length).collect()
}

/// Also returns the deleted files.
fn combine_commits<'a>(
    files: &[&FileDiff<'a>],
    default_prefix_length: usize,
) -> Result<(ChangesByPath<'a>, Vec<BaseFile>)> {
    let (mut changes, mut deleted_files) = (ChangesByPath::new(), Vec::new());
    for file in files {
        let Some(full_path) = get_target_path(file) else { continue };
        let prefix_length = file.prefix_length.unwrap_or(default_prefix_length);
        let path = strip_prefix(full_path, prefix_length);
        if let Some(old_path) = &file.renamed_from
            && let Some(lines) = changes.remove(Path::new(old_path))
        {
            changes.insert(path.clone(), lines);
        }
        if file.new_path.is_none() || !full_path.ends_with(".py") {
            let mut lines = changes.remove(&path).unwrap_or_default();
            if full_path.ends_with(".py") && lines.apply_hunks(&file.hunks) {
                deleted_files.push(BaseFile::new(None, &lines.restore_old_content(b"")));
            }
        } else {
            // Only `diff ../old ../new` has `..`, and only at the start.
            let is_parent = |component: &Component| *component == Component::ParentDir;
            let leaves_project = Path::new(full_path)
                .components()
                .skip_while(is_parent)
                .any(|component| is_parent(&component));
            ensure!(
                !leaves_project && !path.starts_with(".."),
                "the diff names {}, outside the project",
                path.display()
            );
            let lines = changes.entry(path.clone()).or_default();
            let is_created_twice = file.old_path.is_none() && !lines.is_empty();
            lines.is_whole_file |= file.is_binary;
            ensure!(
                !is_created_twice && lines.apply_hunks(&file.hunks),
                "the diff's changes to {} do not follow each other; make one diff with `git diff`",
                path.display()
            );
        }
    }
    changes.retain(|_, lines| !lines.is_empty());
    Ok((changes, deleted_files))
}

/// The nearest of `directory` and its parents that has the changed files. Content breaks a tie.
fn find_base_directory<'a>(changes: &ChangesByPath, root: &Path, directory: &'a Path) -> &'a Path {
    let has_content = changes.values().any(|lines| !lines.has_no_content());
    let has_all_files = |base: &&Path| {
        changes.iter().all(|(path, lines)| {
            (has_content && lines.has_no_content()) || base.join(path).symlink_metadata().is_ok()
        })
    };
    let candidates = directory.ancestors().filter(has_all_files).collect_vec();
    let is_verified = |base: &&Path| {
        verify_changes(changes, base, root).is_ok_and(|(files, _)| !files.is_empty())
    };
    let verified_base =
        candidates.iter().copied().filter(|_| candidates.len() > 1).find(is_verified);
    verified_base.or(candidates.first().copied()).unwrap_or(directory)
}

/// The line numbers of a stale diff would put suggestions on the wrong functions.
fn verify_changes(changes: &ChangesByPath, base: &Path, root: &Path) -> Result<MatchedFiles> {
    let (mut files, mut base_files) = (Vec::new(), Vec::new());
    for (path, lines) in changes {
        let full_path = base.join(path);
        let mut content = None;
        let is_applied = match full_path.symlink_metadata() {
            // The engine reports the name, which had invalid UTF-8.
            Err(_) if path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER) => true,
            Err(_) if lines.has_no_content() => {
                base_files.push(BaseFile::new(None, &lines.restore_old_content(b"")));
                continue;
            }
            Err(_) => false,
            Ok(metadata) if metadata.is_symlink() => continue,
            // What the engine does not read is not read here either.
            Ok(metadata) if !metadata.is_file() || metadata.len() > MAX_FILE_BYTES => true,
            Ok(_) if !full_path.to_real_path()?.starts_with(root) => true,
            Ok(_) => {
                let bytes = std::fs::read(&full_path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                lines.matches_content(content.insert(bytes))
            }
        };
        ensure!(
            is_applied,
            "the diff does not match {}; apply it first, or make it again",
            path.display()
        );
        let Some(path) = to_project_path(root, &full_path) else { continue };
        // The diff does not show the old lines of a binary file.
        if let Some(bytes) = content.filter(|_| !lines.is_whole_file) {
            base_files.push(BaseFile::new(Some(path.clone()), &lines.restore_old_content(&bytes)));
        }
        files.push(lines.to_changed_file(path));
    }
    Ok((files, base_files))
}

/// Without `-N`, `diff -r` only names a new file or directory.
fn list_added_files(
    diff: &UnifiedDiff,
    prefix_length: usize,
    base: &Path,
    root: &Path,
) -> Result<Vec<ChangedFile>> {
    let can_have_code =
        |path: &&String| Path::new(path).extension().is_none_or(|extension| extension == "py");
    let paths = diff.one_sided_paths.iter().filter(can_have_code).collect_vec();
    let Some(first_path) = paths.first() else { return Ok(Vec::new()) };
    let Some((old_directory, new_directory)) =
        diff.files.iter().find_map(find_compared_directories)
    else {
        bail!(
            "the diff does not say whether {first_path} is added or removed; make it with `diff -ruN`"
        );
    };
    let is_new_side = |path: &&String| {
        let path = Path::new(path);
        // One directory can contain the other.
        path.starts_with(new_directory)
            && (!path.starts_with(old_directory) || new_directory.starts_with(old_directory))
    };
    let added_paths = paths
        .into_iter()
        .filter(is_new_side)
        .map(|path| base.join(strip_prefix(path, prefix_length)));
    let added_paths = BTreeSet::from_iter(added_paths);
    let is_added = |path: &String| {
        path.ends_with(".py")
            && root.join(path).ancestors().any(|parent| added_paths.contains(parent))
    };
    Ok(list_python_files(root).into_iter().filter(is_added).map(create_added_file).collect())
}

/// The arguments of `diff -r`: the two paths of `file` without their common suffix.
fn find_compared_directories<'a>(file: &'a FileDiff) -> Option<(&'a Path, &'a Path)> {
    let (old_path, new_path) =
        (Path::new(file.old_path.as_ref()?), Path::new(file.new_path.as_ref()?));
    old_path
        .ancestors()
        .zip(new_path.ancestors())
        .find(|(old, new)| old.file_name() != new.file_name())
}
