//! Chooses the branch to compare with when the user names none.

use std::path::Path;

use git2::{Commit, Repository};

const MAIN_BRANCHES: [&str; 2] = ["main", "master"];
/// Some projects use these as the main branch, and others merge them into it.
const OTHER_BRANCHES: [&str; 3] = ["develop", "development", "trunk"];

pub fn find_commit<'a>(repository: &'a Repository, name: &str) -> Option<Commit<'a>> {
    repository.revparse_single(name).ok()?.peel_to_commit().ok()
}

/// The name of the default branch of the repository at `root`, without that of its remote.
pub fn find_default_branch(root: &Path) -> Option<String> {
    let repository = Repository::open(root).ok()?;
    let head = repository.head().ok()?;
    let base = find_default_base(&repository, &head.peel_to_commit().ok()?);
    let base = base.and_then(|name| repository.resolve_reference_from_short_name(&name).ok());
    let reference = base.unwrap_or(head);
    let name = reference.shorthand().ok()?;
    Some(if reference.is_remote() { name.split_once('/')?.1 } else { name }.to_owned())
}

pub fn find_default_base(repository: &Repository, head: &Commit) -> Option<String> {
    let remotes = repository.remotes().ok();
    let other_remotes = remotes.iter().flat_map(|names| names.iter().flatten());
    let prefixes = ["origin/".to_owned(), String::new()].into_iter();
    let prefixes = Vec::from_iter(prefixes.chain(other_remotes.map(|remote| format!("{remote}/"))));
    let main_names = prefixes.iter().flat_map(|prefix| {
        let branches = (!prefix.is_empty()).then_some("HEAD").into_iter().chain(MAIN_BRANCHES);
        branches.map(move |branch| format!("{prefix}{branch}"))
    });

    let head_reference = repository.head().ok().filter(|reference| reference.is_branch());
    let current_branch = head_reference.as_ref().and_then(|reference| reference.shorthand().ok());
    // Comparing a branch with itself would hide its commits.
    let is_current = |branch: &str, name: &str| match current_branch {
        Some(current_branch) => branch == current_branch,
        None => find_commit(repository, name).is_some_and(|commit| commit.id() == head.id()),
    };
    let other_names =
        itertools::iproduct!(&prefixes, OTHER_BRANCHES).filter_map(|(prefix, branch)| {
            Some(format!("{prefix}{branch}")).filter(|name| !is_current(branch, name))
        });
    main_names.chain(other_names).find(|name| find_commit(repository, name).is_some())
}
