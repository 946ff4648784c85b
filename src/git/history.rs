//! Changes that are read from a repository.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use git2::{
    Commit, Delta, Diff, DiffDelta, DiffFile, DiffFindOptions, DiffOptions, ErrorClass, ErrorCode,
    FileMode, Oid, Patch, Repository,
};
use itertools::{Either, Itertools};

use super::base::{find_commit, find_default_base};
use super::base_files::read_base_files;
use super::committed_settings::read_committed_settings;
use super::hunks::{ChangedLines, create_added_file};
use super::unified::parse_diff;
use super::{Change, format_count, to_project_path};
use hintsmith_engine::{BaseFile, ChangedFile};
use hintsmith_python::project::{MAX_FILE_BYTES, Settings, list_python_files};
use hintsmith_system::paths::PathExt;
use hintsmith_system::work_tree::{is_omitted, load_index};

const FETCH_OBJECTS: &str = "`git diff BASE...` fetches them";

impl Change {
    /// From the merge base with `base` to the work tree, untracked files included.
    /// `root` is canonical.
    pub fn from_work_tree(root: &Path, base: Option<&str>) -> Result<Self> {
        Self::compare_work_tree(root, base).map_err(|error| match error.downcast_ref::<git2::Error>() {
            Some(cause) if (cause.class(), cause.code()) == (ErrorClass::Odb, ErrorCode::NotFound) => {
                anyhow!("the repository lacks objects, as a partial clone does; {FETCH_OBJECTS} ({})", cause.message())
            }
            Some(cause) => anyhow!("cannot read the repository: {}", cause.message()),
            None => error,
        })
    }

    fn compare_work_tree(root: &Path, base: Option<&str>) -> Result<Self> {
        let directory = root.to_owned();
        let walk = std::thread::spawn(move || list_python_files(&directory));
        let list_present_files = || {
            let paths = walk.join().expect("the walk does not panic");
            paths.into_iter().filter(|path| path.ends_with(".py"))
        };
        let repository = open_repository(root)?;
        let repository_root =
            repository.workdir().context("the repository is bare; run this in a checkout")?;
        let repository_root = repository_root.to_real_path()?;
        let Some(head) = find_commit(&repository, "HEAD") else {
            let files = list_present_files().map(create_added_file).collect_vec();
            let base_files = files.iter().map(|file| BaseFile::new(Some(file.path.clone()), b""));
            let base_files = base_files.collect();
            return Ok(Self::new(root, files, base_files, Settings::load_from_root(root)?));
        };
        let is_base_given = base.is_some();
        let base_name = base.map(str::to_owned).or_else(|| find_default_base(&repository, &head));
        let name = base_name.as_deref().unwrap_or("HEAD");
        let base = find_commit(&repository, name).with_context(|| {
            format!("unknown ref `{name}`; fetch it, or give --base a branch, tag or commit")
        })?;
        let merge_base = repository.merge_base(base.id(), head.id()).ok().with_context(|| {
            format!(
                "HEAD and `{name}` share no history; give another --base, or run \
                 `git fetch --unshallow` in a shallow clone"
            )
        })?;

        let old = repository.find_commit(merge_base)?.tree()?;
        let create_diff = |mut options: DiffOptions| {
            options.ignore_submodules(true).include_untracked(true);
            options.recurse_untracked_dirs(true).show_untracked_content(true);
            repository.diff_tree_to_workdir_with_index(Some(&old), Some(&mut options))
        };
        let index = load_index(&repository)?;
        let (omitted, tracked): (BTreeSet<_>, BTreeSet<_>) = (index.iter())
            .filter(|entry| entry.path.ends_with(b".py"))
            .partition_map(|entry| match is_omitted(&repository_root, &entry) {
                // libgit2 would take such a file for deleted.
                true => Either::Left(entry.path),
                false => Either::Right(entry.path),
            });
        // With a pattern instead of these paths, libgit2 would examine every file.
        let mut overview = create_diff(create_diff_options(tracked.iter().map(Vec::as_slice))?)?;
        let tracked = BTreeSet::from_iter(tracked.iter().map(|path| String::from_utf8_lossy(path)));
        let untracked = list_present_files()
            .filter_map(|path| to_project_path(&repository_root, &root.join(path)));
        let untracked = Vec::from_iter(untracked.filter(|path| !tracked.contains(path.as_str())));
        let mut unreadable_paths = Vec::new();
        if !untracked.is_empty()
            || !omitted.is_empty()
            || overview.deltas().any(|delta| get_python_path(&delta).is_some())
        {
            // A new file may be an old one under another name.
            let staged = repository.diff_tree_to_index(Some(&old), Some(&index), None)?;
            let changed = overview.deltas().chain(staged.deltas());
            let (omitted_changes, changed): (Vec<_>, Vec<_>) = changed
                .filter_map(|delta| delta.old_file().path_bytes())
                .partition(|path| omitted.contains(*path));
            unreadable_paths.extend(
                omitted_changes
                    .into_iter()
                    .map(|path| repository_root.join(&*String::from_utf8_lossy(path))),
            );
            overview = create_diff(create_diff_options(
                changed.into_iter().chain(untracked.iter().map(String::as_bytes)),
            )?)?;
        }
        // No pathspec matches a name whose invalid UTF-8 was replaced.
        unreadable_paths.extend((untracked.iter().map(|path| repository_root.join(path))).filter(
            |path| path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER) && !path.exists(),
        ));
        let mut change = Self::from_history(
            &repository,
            &overview,
            create_diff,
            &base,
            &repository_root,
            root,
            !unreadable_paths.is_empty(),
        )?;
        // The engine reports them as skipped.
        let unreadable_paths =
            unreadable_paths.iter().filter_map(|path| to_project_path(root, path));
        change.files.extend(unreadable_paths.map(ChangedFile::from_whole_file));
        change.lacks_base = base_name.is_none();
        if change.lacks_base {
            change.notes.push(
                "no base branch was found, so only uncommitted changes were reviewed; name one with --base".into(),
            );
        } else if !is_base_given
            && name.contains('/')
            && merge_base == head.id()
            && change.files.is_empty()
        {
            change.notes.push(format!(
                "the base `{name}` contains HEAD, so no commit was reviewed; name another with --base"
            ));
        }
        Ok(change)
    }

    /// From `merge_base` to `head`, whose files belong in `root`, with the settings of `base`.
    pub fn from_commits(
        repository: &Repository,
        base: Oid,
        merge_base: Oid,
        head: Oid,
        root: &Path,
    ) -> Result<Self> {
        let old = repository.find_commit(merge_base)?.tree()?;
        let new = repository.find_commit(head)?.tree()?;
        let create_diff = |mut options: DiffOptions| {
            repository.diff_tree_to_tree(Some(&old), Some(&new), Some(&mut options))
        };
        let base = repository.find_commit(base)?;
        let overview = create_diff(DiffOptions::new())?;
        Self::from_history(repository, &overview, create_diff, &base, root, root, true)
    }

    /// `overview` says which files have changed. Only Python of a size that the engine takes is
    /// compared in full, as finding renames and hunks holds the files in memory.
    fn from_history<'a>(
        repository: &Repository,
        overview: &Diff,
        create_diff: impl Fn(DiffOptions) -> Result<Diff<'a>, git2::Error>,
        base: &Commit,
        repository_root: &Path,
        root: &Path,
        may_analyze_other_files: bool,
    ) -> Result<Self> {
        let objects = repository.odb()?;
        let is_large = |file: DiffFile| {
            let get_stored_size =
                || objects.read_header(file.id()).map_or(0, |(size, _)| size as u64);
            file.size() > MAX_FILE_BYTES || get_stored_size() > MAX_FILE_BYTES
        };
        let lacks_blob = |file: DiffFile| file.exists() && !objects.exists(file.id());
        let (mut files, mut compared_paths, mut missing_blob_count) = (Vec::new(), Vec::new(), 0);
        for delta in overview.deltas() {
            let Some(path) = delta.new_file().path_bytes().filter(|path| path.ends_with(b".py"))
            else {
                continue;
            };
            let project_file = get_python_path(&delta)
                .and_then(|path| to_project_path(root, &repository_root.join(path)));
            if is_large(delta.old_file()) || is_large(delta.new_file()) {
                files.extend(project_file.map(ChangedFile::from_whole_file));
            } else if lacks_blob(delta.old_file()) {
                missing_blob_count += usize::from(project_file.is_some());
                files.extend(project_file.map(create_added_file));
            } else {
                compared_paths.push((path, get_python_path(&delta).is_some()));
            }
        }
        let mut base_files = Vec::new();
        if compared_paths.iter().any(|&(_, has_code)| has_code) {
            let mut diff =
                create_diff(create_diff_options(compared_paths.iter().map(|&(path, _)| path))?)?;
            diff.find_similar(Some(DiffFindOptions::new().renames(true).for_untracked(true)))?;
            files.extend(list_changed_files(&diff, repository_root, root)?);
            base_files = read_base_files(repository, &diff, repository_root, root);
        }
        files.sort_by(|left, right| left.path.cmp(&right.path));
        // Finding the checkers' settings reads every tree of `base`.
        let may_run_checker = may_analyze_other_files || !files.is_empty();
        let (settings, lacks_settings) =
            read_committed_settings(repository, base, repository_root, root, may_run_checker)
                .context("the settings in the base commit are not valid")?;
        let mut change = Self::new(root, files, base_files, settings);
        if missing_blob_count > 0 {
            change.notes.push(format!(
                "this partial clone lacks the base's version of {}, so all their lines count as changed; {FETCH_OBJECTS}",
                format_count(missing_blob_count, "file")
            ));
        }
        if lacks_settings {
            change.notes.push(format!(
                "this partial clone lacks the base's settings files, so those of the work tree were read; {FETCH_OBJECTS}"
            ));
        }
        Ok(change)
    }
}

/// The changed Python files in `root`. The diff's paths are relative to `repository_root`.
fn list_changed_files(
    diff: &Diff,
    repository_root: &Path,
    root: &Path,
) -> Result<Vec<ChangedFile>> {
    let mut files = Vec::new();
    for (index, delta) in diff.deltas().enumerate() {
        if let Some(path) = get_python_path(&delta)
            .and_then(|path| to_project_path(root, &repository_root.join(path)))
            && let Some(mut patch) = Patch::from_diff(diff, index)?
        {
            let text = patch.to_buf()?;
            let mut lines = ChangedLines::default();
            for file in parse_diff(&text)?.files {
                lines.apply_hunks(&file.hunks);
            }
            files.extend((!lines.is_empty()).then(|| lines.to_changed_file(path)));
        }
    }
    Ok(files)
}

/// The new path of a Python file that is still there.
pub(super) fn get_python_path<'a>(delta: &DiffDelta<'a>) -> Option<&'a Path> {
    let file = delta.new_file();
    let path =
        file.path().filter(|path| path.extension().is_some_and(|extension| extension == "py"))?;
    let is_regular_file = !matches!(file.mode(), FileMode::Link | FileMode::Commit);
    (delta.status() != Delta::Deleted && is_regular_file).then_some(path)
}

/// The commit that is checked out in the repository of `directory`, if there is one.
pub fn find_head_commit(directory: &Path) -> Option<git2::Oid> {
    let root = hintsmith_system::work_tree::find_repository_root(directory)?;
    open_repository(root).ok()?.refname_to_id("HEAD").ok()
}

fn open_repository(directory: &Path) -> Result<Repository> {
    Repository::discover(directory).map_err(|error| match error.code() {
        ErrorCode::NotFound => anyhow!(
            "{} is not in a git repository; give --diff FILE, or use `hintsmith annotate`",
            directory.display()
        ),
        _ => anyhow!("cannot open the repository of {}: {}", directory.display(), error.message()),
    })
}

/// Limits a diff to `paths`, with the same hunks as git and GitHub. A `.py` file that looks binary
/// is diffed as text, so that the engine reports why it is skipped.
fn create_diff_options<'a>(paths: impl Iterator<Item = &'a [u8]>) -> Result<DiffOptions> {
    let mut options = DiffOptions::new();
    options.indent_heuristic(true).force_text(true).disable_pathspec_match(true);
    // An empty list would mean every path.
    for path in paths.chain([&b".git"[..]]) {
        options.pathspec(path)?;
    }
    Ok(options)
}
