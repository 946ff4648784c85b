//! The bot's branch: one commit on its base, created through the API so that GitHub signs it.

use base64::prelude::{BASE64_STANDARD, Engine};
use git2::Oid;
use http::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{BRANCH_PREFIX, BotPullRequest};
use crate::github::analysis::AnalysisResult;
use crate::github::api::branch::CreatedCommit;
use crate::github::api::{Client, Commits, Error, GitObject, encode_url_path, repository};

/// Its value is the patch's digest, the tree and the parent. A commit that was amended or rebased
/// keeps its author and its message, but no longer matches them.
const TRAILER: &str = "Hintsmith: ";

#[derive(Clone, Copy)]
pub struct Branch<'a> {
    pub client: &'a Client,
    pub repository: &'a str,
    pub name: &'a str,
}

/// Who authored the commit at a branch's tip.
#[derive(Clone, PartialEq)]
pub enum BranchState {
    Missing,
    BotCommit {
        tip: Oid,
        parent: Oid,
        digest: String,
    },
    UserCommit(Oid),
    /// A user's commit that is merged into the base branch, and so can be overwritten.
    Merged(Oid),
}

impl BranchState {
    pub fn get_tip(&self) -> Option<Oid> {
        match *self {
            Self::Missing => None,
            Self::BotCommit { tip, .. } | Self::UserCommit(tip) | Self::Merged(tip) => Some(tip),
        }
    }
}

#[derive(Deserialize)]
struct Commit {
    message: String,
    tree: GitObject,
    parents: Vec<GitObject>,
}

/// Depends only on the changed files, not on the rest of the base commit.
pub fn compute_patch_digest(findings: &AnalysisResult) -> String {
    let mut hash = Sha256::new();
    for file in &findings.report.patch {
        let mode = [u8::from(findings.executables.contains(&file.path))];
        for part in [file.path.as_bytes(), &file.old_bytes, &file.new_bytes, &mode] {
            hash.update(Sha256::digest(part));
        }
    }
    findings.report.orphans.iter().for_each(|path| hash.update(Sha256::digest(path)));
    hex::encode(&hash.finalize()[..8])
}

impl Branch<'_> {
    pub async fn fetch_state(&self) -> Result<BranchState, Error> {
        let Some(tip) = self.fetch_tip().await? else { return Ok(BranchState::Missing) };
        let Commit { message, tree, parents } = self.fetch_commit(tip).await?;
        let trailer = message.trim_end().lines().last().and_then(|line| line.strip_prefix(TRAILER));
        Ok(match (trailer.and_then(|line| line.split_once(' ')), &parents[..]) {
            (Some((digest, suffix)), [parent])
                if suffix == format!("{} {}", tree.sha, parent.sha) =>
            {
                BranchState::BotCommit { tip, parent: parent.sha, digest: digest.to_owned() }
            }
            _ => BranchState::UserCommit(tip),
        })
    }

    /// If not, the base was rewritten, and the bot's branch would restore its old commits.
    pub async fn is_ancestor(&self, commit: Oid, base: Oid) -> Result<bool, Error> {
        if commit == base {
            return Ok(true);
        }
        let commits =
            Commits::fetch_comparison(self.client, self.repository, &base.to_string(), commit)
                .await?;
        Ok(commits.merge_base == commit)
    }

    /// Returns false and changes nothing if the tip no longer matches `state`.
    pub async fn replace_tip(
        &self,
        state: &BranchState,
        pull_request: &BotPullRequest<'_>,
        title: &str,
        digest: &str,
    ) -> Result<bool, Error> {
        let parent = pull_request.base;
        let format_message = |tree| format!("{title}\n\n{TRAILER}{digest} {tree} {parent}\n");
        let commit = self.create_commit(parent, pull_request.findings, format_message).await?.sha;
        let (sha, name) = (commit.to_string(), self.name);
        // The REST API has no compare-and-swap for refs, so check the tip just before the update.
        let is_expected_tip = |tip| tip == state.get_tip() || tip == Some(commit);
        if !is_expected_tip(self.fetch_tip().await?) {
            return Ok(false);
        }
        let (method, route, body) = match state {
            BranchState::Missing => (
                Method::POST,
                "refs".into(),
                json!({"ref": format!("refs/heads/{name}"), "sha": sha}),
            ),
            _ => (
                Method::PATCH,
                format!("refs/heads/{}", encode_url_path(name)),
                json!({"sha": sha, "force": true}),
            ),
        };
        // A retry after a delay could overwrite a commit that was pushed during the delay.
        match self
            .client
            .send_without_retry::<IgnoredAny>(method, &self.format_route(&route), Some(&body))
            .await
        {
            Err(Error::Unavailable(_) | Error::InvalidResponse(_)) => {
                Ok(self.fetch_tip().await? == Some(commit))
            }
            Err(Error::Rejected(..)) if self.has_prefix_conflict().await? => {
                Err(Error::RepositoryConflict(
                    "a branch named `hintsmith` conflicts with the branches under `hintsmith/`; \
                 delete or rename it",
                ))
            }
            Err(Error::Rejected(_, reason)) if reason.contains("exist") => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// In git, a branch name cannot also be a directory of branches.
    async fn has_prefix_conflict(&self) -> Result<bool, Error> {
        let prefix = BRANCH_PREFIX.trim_end_matches('/');
        Ok(repository::fetch_branch_tip(self.client, self.repository, prefix).await?.is_some())
    }

    /// Deletes the branch only if its tip is still the bot's commit. A failed deletion is ignored.
    pub async fn delete_branch(&self, state: &BranchState) -> Result<(), Error> {
        if matches!(state, BranchState::BotCommit { .. })
            && self.fetch_tip().await? == state.get_tip()
        {
            let route = self.format_route(&format!("refs/heads/{}", encode_url_path(self.name)));
            self.client.send_without_retry::<IgnoredAny>(Method::DELETE, &route, None).await.ok();
        }
        Ok(())
    }

    /// Commits the patch on `parent`, and moves no ref. `format_message` receives the tree's id.
    pub async fn create_commit(
        &self,
        parent: Oid,
        findings: &AnalysisResult,
        format_message: impl FnOnce(Oid) -> String,
    ) -> Result<CreatedCommit, Error> {
        let tree = self.create_tree(parent, findings).await?.sha;
        // With an author or a committer, GitHub would not sign it.
        let commit = json!({
            "message": format_message(tree),
            "tree": tree.to_string(),
            "parents": [parent.to_string()],
        });
        self.create_object("commits", &commit).await
    }

    async fn create_tree(
        &self,
        parent: Oid,
        findings: &AnalysisResult,
    ) -> Result<GitObject, Error> {
        let AnalysisResult { report, executables, .. } = findings;
        let mut entries = Vec::new();
        for file in &report.patch {
            let mode = if executables.contains(&file.path) { "100755" } else { "100644" };
            let mut entry = json!({"path": file.path, "mode": mode, "type": "blob"});
            // Inline content saves one request per file; GitHub allows 80 such requests per minute.
            match str::from_utf8(&file.new_bytes) {
                Ok(text) => entry["content"] = text.into(),
                Err(_) => {
                    let content = BASE64_STANDARD.encode(&file.new_bytes);
                    let blob = json!({"content": content, "encoding": "base64"});
                    let blob: GitObject = self.create_object("blobs", &blob).await?;
                    entry["sha"] = blob.sha.to_string().into();
                }
            }
            entries.push(entry);
        }
        let build_removal =
            |path| json!({"path": path, "mode": "100644", "type": "blob", "sha": null});
        entries.extend(report.orphans.iter().map(build_removal));
        let base_tree = self.fetch_commit(parent).await?.tree.sha.to_string();
        self.create_object("trees", &json!({"base_tree": base_tree, "tree": entries})).await
    }

    async fn create_object<T: DeserializeOwned>(
        &self,
        collection: &str,
        body: &Value,
    ) -> Result<T, Error> {
        self.client.send_idempotent(Method::POST, &self.format_route(collection), Some(body)).await
    }

    async fn fetch_tip(&self) -> Result<Option<Oid>, Error> {
        repository::fetch_branch_tip(self.client, self.repository, self.name).await
    }

    async fn fetch_commit(&self, id: Oid) -> Result<Commit, Error> {
        self.client.get_json(&self.format_route(&format!("commits/{id}"))).await
    }

    fn format_route(&self, tail: &str) -> String {
        format!("/repos/{}/git/{tail}", self.repository)
    }
}
