//! The projects that are allowed for training, and their files, read from git without execution.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use git2::{ObjectType, Oid, Repository, TreeWalkMode, TreeWalkResult};
use sha2::{Digest, Sha256};

use hintsmith_python::project::Source;

/// The projects that accuracy is measured on, and the packages that they vendor.
pub const HELD_OUT: &str = include_str!("../../../model/held-out.txt");
/// The name of the entry that has the stubs. It is no training project.
pub const TYPESHED: &str = "typeshed";
const MAX_FILE_BYTES: usize = 300_000;
const MAX_FILES: usize = 1500;

/// The text of each file, by path.
pub type Files = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct PinnedProject {
    pub name: String,
    /// `None` means the repository's `HEAD`.
    commit: Option<Oid>,
    /// Set if the code at `commit` was never typed.
    pub label_source: Option<LabelSource>,
}

/// Where the types of never-typed code come from.
#[derive(Clone, Debug)]
pub enum LabelSource {
    /// A directory among typeshed's third-party stubs.
    Stubs(String),
    /// A later commit, in which the authors have annotated the code.
    Commit(Oid),
}

impl LabelSource {
    fn parse_field(field: &str) -> Self {
        let commit = Oid::from_str(field).ok().filter(|id| id.to_string() == field);
        commit.map_or_else(|| Self::Stubs(field.to_owned()), Self::Commit)
    }
}

impl PinnedProject {
    pub fn needs_stubs(&self) -> bool {
        matches!(self.label_source, Some(LabelSource::Stubs(_)))
    }
}

/// A stable hash of `purpose` and a project's name, so that it is independent of list order.
pub fn get_hash_bucket(name: &str, purpose: &str, bucket_count: usize) -> usize {
    usize::from(Sha256::digest(format!("{purpose} {name}"))[0]) % bucket_count
}

fn normalize_name(name: &str) -> String {
    let parts = name.split(['-', '_', '.']).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("-").to_lowercase()
}

fn is_held_out(name: &str) -> bool {
    HELD_OUT.lines().any(|entry| entry == normalize_name(name))
}

/// Parses lines of `project-name owner/repository commit [stubs-directory | typed-commit]`, and
/// rejects held-out projects.
pub fn parse_project_list(text: &str) -> Result<Vec<PinnedProject>> {
    let parse_line = |line: &str| {
        let fields = line.split_whitespace().collect::<Vec<_>>();
        let ([name, repository, commit] | [name, repository, commit, _]) = fields[..] else {
            bail!(
                "expected `project-name owner/repository commit [stubs-directory | typed-commit]`"
            );
        };
        ensure!(
            !is_held_out(name)
                && !fields.get(3).copied().is_some_and(is_held_out)
                && !repository.rsplit('/').next().is_some_and(is_held_out),
            "{name} is used to measure accuracy"
        );
        ensure!(
            name == TYPESHED || !Sha256::digest(normalize_name(name))[0].is_multiple_of(5),
            "{name} is reserved for checking releases"
        );
        Ok(PinnedProject {
            name: name.to_owned(),
            commit: Some(Oid::from_str(commit).ok().context("the commit is not hexadecimal")?),
            label_source: fields.get(3).copied().map(LabelSource::parse_field),
        })
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let pins: Vec<PinnedProject> = lines
        .map(|(line_number, line)| parse_line(line).with_context(|| format!("line {line_number}")))
        .collect::<Result<_>>()?;
    let needs_stubs = pins.iter().any(PinnedProject::needs_stubs);
    ensure!(
        !needs_stubs || pins.iter().any(|pin| pin.name == TYPESHED),
        "the list has no entry {TYPESHED}"
    );
    Ok(pins)
}

/// Every repository in `directory`, at its `HEAD`.
pub fn list_repositories(directory: &Path) -> Result<Vec<PinnedProject>> {
    let entries = directory
        .read_dir()
        .with_context(|| format!("cannot read {}", directory.display()))?
        .flatten();
    let names = entries
        .filter(|entry| Repository::open(entry.path()).is_ok())
        .filter_map(|entry| entry.file_name().into_string().ok());
    let mut pins: Vec<PinnedProject> =
        names.map(|name| PinnedProject { name, commit: None, label_source: None }).collect();
    pins.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(pins)
}

/// The Python files and the packaging settings of a project, by path.
pub fn read_sources(directory: &Path, pin: &PinnedProject) -> Result<Files> {
    let is_source =
        |name: &str| name.ends_with(".py") || matches!(name, "pyproject.toml" | "setup.cfg");
    read_files(directory, pin, None, is_source)
}

/// The files that have the types of `pin`, if it was never typed.
pub fn read_label_files(
    directory: &Path,
    pin: &PinnedProject,
    typeshed: Option<&PinnedProject>,
) -> Result<Option<Files>> {
    let files = pin.label_source.as_ref().map(|source| match source {
        LabelSource::Stubs(name) => {
            let (typeshed, stubs) =
                (typeshed.context("typeshed is not listed")?, Path::new("stubs").join(name));
            read_files(directory, typeshed, Some(&stubs), |name| name.ends_with(".pyi"))
        }
        LabelSource::Commit(id) => {
            read_sources(directory, &PinnedProject { commit: Some(*id), ..pin.clone() })
        }
    });
    files.transpose()
}

/// Adds `files` to `directory`.
pub fn write_files(directory: &Path, files: &Files) -> Result<()> {
    for (path, text) in files {
        let path = directory.join(path);
        std::fs::create_dir_all(path.parent().unwrap_or(directory))?;
        std::fs::write(path, text)?;
    }
    Ok(())
}

fn read_files(
    directory: &Path,
    pin: &PinnedProject,
    subdirectory: Option<&Path>,
    is_included: impl Fn(&str) -> bool,
) -> Result<Files> {
    let repository = Repository::open(directory.join(&pin.name))
        .with_context(|| format!("{} has no git repository {}", directory.display(), pin.name))?;
    let commit = match pin.commit {
        Some(id) => repository
            .find_commit(id)
            .with_context(|| format!("{} has no commit {id}", pin.name))?,
        None => repository.head()?.peel_to_commit()?,
    };
    let mut files = BTreeMap::new();
    let tree = match subdirectory {
        Some(path) => repository.find_tree(commit.tree()?.get_path(path)?.id())?,
        None => commit.tree()?,
    };
    tree.walk(TreeWalkMode::PreOrder, |directory, entry| {
        let name = String::from_utf8_lossy(entry.name_bytes());
        let is_vendored =
            pin.commit.is_some() && entry.kind() == Some(ObjectType::Tree) && is_held_out(&name);
        if is_vendored
            || name.starts_with('.')
            || name.contains(['/', '\\'])
            || matches!(&*name, "docs" | "doc" | "examples" | "benchmarks")
        {
            return TreeWalkResult::Skip;
        }
        let is_link = entry.filemode() == i32::from(git2::FileMode::Link);
        let blob = (is_included(&name) && !is_link && files.len() < MAX_FILES)
            .then(|| repository.find_blob(entry.id()).ok())
            .flatten();
        if let Some(source) = blob
            .filter(|blob| blob.size() <= MAX_FILE_BYTES)
            .and_then(|blob| Source::from_bytes(blob.content()).ok())
        {
            files.insert(format!("{directory}{name}"), source.text);
        }
        TreeWalkResult::Ok
    })?;
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::parse_project_list;

    const COMMIT: &str = "0123456789012345678901234567890123456789";

    #[test]
    fn rejects_held_out_and_reserved_projects() {
        let get_error = |name: &str, repository: &str| {
            format!(
                "{:#}",
                parse_project_list(&format!("{name} {repository} {COMMIT}")).unwrap_err()
            )
        };
        assert!(get_error("Pre_Commit", "a/b").contains("measure accuracy"));
        assert!(get_error("other", "pallets/click").contains("measure accuracy"));
        let is_reserved = |number: &u8| {
            parse_project_list(&format!("p{number} a/b {COMMIT}"))
                .is_err_and(|error| format!("{error:#}").contains("reserved"))
        };
        assert!((30..=70).contains(&(0..250).filter(is_reserved).count()));
    }

    #[test]
    fn the_pinned_corpus_is_allowed_and_large_enough() {
        assert!(
            parse_project_list(include_str!("../../../model/corpus.txt")).unwrap().len() >= 150
        );
    }
}
