//! A repository: its objects, branches, pull requests and check runs.

use std::collections::BTreeMap;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Oid, RepositoryInitOptions, Signature};
use serde_json::{Value, json};

use super::api::{ApiError, ApiResult, build_response};
use super::pulls::Pull;
use super::{FIRST, State, auth};
use crate::support::Project;

/// Paths and their new text.
pub type Files<'a> = &'a [(&'a str, &'a str)];

pub struct Repository {
    pub id: u64,
    /// `owner/name`.
    pub name: String,
    /// None once it is taken out of its installation.
    pub installation: Option<u64>,
    pub is_archived: bool,
    /// Git then lists its references to anyone, with no challenge for credentials.
    pub is_public: bool,
    /// The list of pull requests then ignores its `head` parameter.
    pub ignores_head_filter: bool,
    pub pulls: Vec<Pull>,
    pub check_runs: Vec<Value>,
    /// `admin`, `write` or `none` by login. Anyone else may read.
    pub collaborators: BTreeMap<&'static str, &'static str>,
    /// Files too large for GitHub to show a diff of.
    pub large_files: Vec<String>,
    /// The commits that GitHub signed, and the account that each was made for.
    pub signed: BTreeMap<Oid, Value>,
    /// The branches with a branch protection rule.
    pub protected_branches: Vec<&'static str>,
    /// The branch and the type of each active ruleset rule.
    pub branch_rules: Vec<(&'static str, &'static str)>,
    /// The id of the first comment of each resolved thread.
    pub resolved_threads: Vec<Value>,
    pub git: git2::Repository,
    storage: Project,
}

impl State {
    /// Makes a repository with `files` on `main`, and installs the App on it.
    pub fn add_repository(&mut self, name: &str, installation: u64, files: Files) -> u64 {
        let id = FIRST.repository + self.repositories.len() as u64;
        let storage = Project::new(&[]);
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).initial_head("main").unwrap();
        let mut repository = Repository {
            id,
            name: name.to_owned(),
            installation: Some(installation),
            is_archived: false,
            is_public: false,
            ignores_head_filter: false,
            pulls: Vec::new(),
            check_runs: Vec::new(),
            collaborators: BTreeMap::from([("maintainer", "write")]),
            large_files: Vec::new(),
            signed: BTreeMap::new(),
            protected_branches: Vec::new(),
            branch_rules: Vec::new(),
            resolved_threads: Vec::new(),
            git: git2::Repository::init_opts(&storage.root, &options).unwrap(),
            storage,
        };
        repository.set_branch("main", repository.create_user_commit(None, files));
        self.repositories.insert(id, repository);
        self.installations.entry(installation).or_insert_with(auth::build_default_permissions);
        id
    }

    pub fn get_repository(&mut self, id: u64) -> &mut Repository {
        self.repositories.get_mut(&id).unwrap()
    }
}

impl Repository {
    pub(super) fn run_git(&self, args: &[&str]) -> String {
        self.storage.run_git(args).trim_end_matches('\n').to_owned()
    }

    pub(super) fn get_owner(&self) -> &str {
        self.name.split_once('/').unwrap().0
    }

    pub(super) fn to_json(&self) -> Value {
        json!({
            "id": self.id, "full_name": self.name, "name": self.name.split_once('/').unwrap().1,
            "owner": {"login": self.get_owner()}, "default_branch": "main", "private": true,
            "fork": false, "archived": self.is_archived, "node_id": format!("R_{}", self.id),
        })
    }

    /// The commit that an id, a branch or a ref names.
    pub fn resolve_commit(&self, name: &str) -> Option<Oid> {
        Some(self.git.revparse_single(name).ok()?.peel_to_commit().ok()?.id())
    }

    pub fn get_branch(&self, name: &str) -> Option<Oid> {
        self.git.refname_to_id(&format!("refs/heads/{name}")).ok()
    }

    /// The open pull requests from the branch move with it.
    pub fn set_branch(&mut self, name: &str, commit: Oid) {
        self.git.reference(&format!("refs/heads/{name}"), commit, true, "").unwrap();
        let moved = self.pulls.iter().filter(|pull| pull.is_open && pull.is_from(name));
        for number in moved.map(|pull| pull.number).collect::<Vec<_>>() {
            self.move_head(number, commit);
        }
    }

    /// The commit is on no branch yet.
    pub(super) fn create_user_commit(&self, parent: Option<Oid>, files: Files) -> Oid {
        let mut update = TreeUpdateBuilder::new();
        for (path, text) in files {
            update.upsert(*path, self.git.blob(text.as_bytes()).unwrap(), FileMode::Blob).unwrap();
        }
        let base = parent.map(|id| self.git.find_commit(id).unwrap().tree().unwrap());
        let tree =
            update.create_updated(&self.git, &base.unwrap_or_else(|| self.create_empty_tree()));
        // The id keeps identical changes within one second from hashing to the same commit.
        let message = format!("Change {}", super::generate_id());
        self.write_commit(&create_user_signature(), &message, tree.unwrap(), parent.as_slice())
            .unwrap()
    }

    pub(super) fn create_empty_tree(&self) -> git2::Tree<'_> {
        self.git.find_tree(self.git.treebuilder(None).unwrap().write().unwrap()).unwrap()
    }

    pub(super) fn write_commit(
        &self,
        author: &Signature,
        message: &str,
        tree: Oid,
        parents: &[Oid],
    ) -> Result<Oid, git2::Error> {
        let parents = parents.iter().map(|id| self.git.find_commit(*id));
        let parents = parents.collect::<Result<Vec<_>, _>>()?;
        let parents: Vec<_> = parents.iter().collect();
        self.git.commit(None, author, author, message, &self.git.find_tree(tree)?, &parents)
    }

    pub(super) fn has_ancestor(&self, commit: Oid, ancestor: Oid) -> bool {
        commit == ancestor || self.git.graph_descendant_of(commit, ancestor).unwrap()
    }

    pub(super) fn compare_commits(&self, range: &str) -> ApiResult {
        let resolve_range = || {
            let (base, head) = range.split_once("...")?;
            let (base, head) = (self.resolve_commit(base)?, self.resolve_commit(head)?);
            Some((base, head, self.git.merge_base(base, head).ok()?))
        };
        let (base, head, merge_base) = resolve_range().ok_or_else(ApiError::new_not_found)?;
        let (ahead, behind) = self.git.graph_ahead_behind(head, base).unwrap();
        let [old, new] = [merge_base, head].map(|id| self.git.find_commit(id)?.tree());
        let diff = self.git.diff_tree_to_tree(Some(&old?), Some(&new?), None)?;
        let files =
            diff.deltas().take(300).map(|delta| json!({"filename": delta.new_file().path()}));
        let comparison = json!({
            "base_commit": {"sha": base.to_string()},
            "merge_base_commit": {"sha": merge_base.to_string()},
            "files": files.collect::<Value>(),
            "ahead_by": ahead,
            "behind_by": behind,
        });
        Ok(build_response(200, comparison))
    }
}

pub(super) fn create_user_signature() -> Signature<'static> {
    Signature::now("contributor", "contributor@example.invalid").unwrap()
}
