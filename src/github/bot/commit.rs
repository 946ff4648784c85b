//! `/hintsmith commit`: adds the checked patch to the pull request's own branch.
//!
//! The commit's trailer names the request, so that a repeated request finds it. The reply records
//! the commit's id, which exempts it from review: unlike a trailer, a user cannot forge a reply.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use git2::Oid;
use itertools::Itertools;

use super::command::CommandRequest;
use super::pull_request::{Branch, History, Kind};
use super::{Bot, MAX_ATTEMPTS};
use crate::git::format_count;
use crate::github::analysis::{AnalysisRequest, AnalysisResult, AnalysisRunner, AnalysisScope};
use crate::github::api::branch::{
    ListedCommit, fast_forward_branch, fetch_branch_status, list_recent_commits,
};
use crate::github::api::{Commits, Error, PullRequest, repository};
use crate::github::render::findings::iter_file_findings;
use crate::github::render::fingerprint::parse_marker;
use crate::github::render::message::format_checkers;
use hintsmith_python::project::AnnotationForm;

/// The author of commits that are made with `GITHUB_TOKEN`.
const WORKFLOW_AUTHOR: &str = "github-actions[bot]";
const MISSING_PERMISSION: Error = Error::RepositoryConflict(
    "hintsmith cannot write to this repository; give it the permission `contents: write`",
);

pub(super) enum CommitOutcome {
    Committed {
        id: Oid,
        is_by_workflow: bool,
    },
    Fork,
    /// The reason, as a sentence.
    Unchanged(&'static str),
}

impl CommitOutcome {
    fn from_commit(id: Oid, author_name: Option<&str>) -> Self {
        Self::Committed { id, is_by_workflow: author_name == Some(WORKFLOW_AUTHOR) }
    }

    pub fn format_reply(&self) -> String {
        match self {
            Self::Committed { id, is_by_workflow: false } => {
                format!("Committed the annotations in {id}.")
            }
            Self::Committed { id, is_by_workflow: true } => format!(
                "Committed the annotations in {id}. A commit made with `GITHUB_TOKEN` starts no \
                 workflows: approve any waiting runs, or push again, to run your checks."
            ),
            Self::Fork => "hintsmith cannot commit to a fork, so a follow-up pull request adds \
                           the annotations after the merge."
                .into(),
            Self::Unchanged(reason) => (*reason).into(),
        }
    }
}

/// A branch that may receive the commit.
#[derive(PartialEq)]
struct CommitTarget {
    branch: String,
    tip: Oid,
    base_branch: String,
}

impl<R: AnalysisRunner> Bot<'_, R> {
    /// Idempotent: a request makes at most one commit, however often it is executed.
    pub(super) async fn execute_commit(&self, request: &CommandRequest) -> Result<()> {
        let Self { client, repository, .. } = *self;
        if !request.has_commit_reply(client, repository).await? {
            let outcome = self.commit_with_retries(request).await?;
            request.post_commit_reply(client, repository, &outcome).await?;
            if !matches!(outcome, CommitOutcome::Committed { .. }) {
                return Ok(());
            }
        }
        // The commit makes an open follow-up obsolete, and the Action may get no event for it.
        let pull_request = PullRequest::fetch_by_number(client, repository, request.number).await?;
        self.refresh_follow_ups(&pull_request).await
    }

    async fn commit_with_retries(&self, request: &CommandRequest) -> Result<CommitOutcome> {
        let Self { client, repository, .. } = *self;
        let trailer = format!("Hintsmith-Request: {}-{}", request.number, request.id);
        // The last iteration only checks whether the previous update was applied.
        for attempt in 0..=MAX_ATTEMPTS {
            let pull_request =
                PullRequest::fetch_by_number(client, repository, request.number).await?;
            let target = match self.resolve_commit_target(&pull_request).await? {
                Ok(target) => target,
                Err(outcome) => return Ok(outcome),
            };
            let commits = list_recent_commits(client, repository, target.tip).await?;
            let has_trailer =
                |listed: &ListedCommit| listed.commit.message.lines().contains(trailer.as_str());
            if let Some(ListedCommit { sha, commit }) = commits.into_iter().find(has_trailer) {
                return Ok(CommitOutcome::from_commit(sha, commit.get_author_name()));
            }
            if attempt < MAX_ATTEMPTS {
                let findings = self.analyze_for_commit(&pull_request, &target).await?;
                let outcome = self.commit_if_current(request, &target, &findings, &trailer).await?;
                if let Some(outcome) = outcome {
                    return Ok(outcome);
                }
            }
        }
        Ok(CommitOutcome::Unchanged(
            "The branch changed during each analysis, so nothing was committed. Repeat the command.",
        ))
    }

    /// The inner error is the outcome for a pull request that cannot receive a commit.
    async fn resolve_commit_target(
        &self,
        pull_request: &PullRequest,
    ) -> Result<Result<CommitTarget, CommitOutcome>, Error> {
        let Self { client, repository, .. } = *self;
        let reject_with = |reason| Ok(Err(CommitOutcome::Unchanged(reason)));
        if !pull_request.is_open {
            return reject_with("This pull request is closed.");
        }
        let Some(branch) = pull_request.head_branch.clone() else {
            return Ok(Err(CommitOutcome::Fork));
        };
        if pull_request.is_bot_authored() {
            return reject_with("hintsmith made this pull request. Merge it to add its changes.");
        }
        let default_branch = repository::fetch_writable_default_branch(client, repository).await?;
        if default_branch.as_ref() == Some(&branch) {
            return reject_with(
                "hintsmith does not commit to the default branch. `/hintsmith apply` opens a pull \
                 request instead.",
            );
        }
        match fetch_branch_status(client, repository, &branch).await? {
            None => reject_with("This pull request's branch is deleted."),
            Some(status) if status.is_protected => reject_with(
                "hintsmith does not commit to a protected branch. `/hintsmith apply` opens a pull \
                 request instead.",
            ),
            Some(status) => {
                let base_branch = pull_request.base_branch.clone();
                Ok(Ok(CommitTarget { branch, tip: status.tip, base_branch }))
            }
        }
    }

    /// Excludes the slots of closed follow-ups and of resolved threads.
    async fn analyze_for_commit(
        &self,
        pull_request: &PullRequest,
        target: &CommitTarget,
    ) -> Result<AnalysisResult> {
        let Self { client, repository, .. } = *self;
        let commits =
            Commits::fetch_comparison(client, repository, &target.base_branch, target.tip).await?;
        if !commits.may_touch_python {
            return Ok(AnalysisResult::default());
        }
        let form = AnnotationForm::Inline;
        let kind = Kind::FollowUp { number: pull_request.number, form };
        let declined = History::fetch_history(client, repository, kind).await?.declined;
        let scope = AnalysisScope::Change { form, only_paths: None };
        let mut request = AnalysisRequest { commits, scope, declined };
        let comments = pull_request.list_resolved_comments(client).await?;
        let resolved: HashSet<&str> =
            comments.iter().filter_map(|body| parse_marker(body)).flatten().collect();
        // Only an analysis maps a fingerprint to its slot, and a patch is valid only as a whole.
        // Each repetition declines at least one more slot.
        loop {
            let findings = self.runner.analyze_commits(request.clone()).await?;
            let declined_count = request.declined.len();
            request.declined.extend(
                (findings.report.patch.iter().flat_map(iter_file_findings))
                    .filter(|finding| resolved.contains(finding.compute_fingerprint().as_ref()))
                    .map(|finding| finding.compute_slot_key()),
            );
            if request.declined.len() == declined_count {
                return Ok(findings);
            }
        }
    }

    /// Returns `None` if the pull request or its branch no longer matches `target`.
    async fn commit_if_current(
        &self,
        request: &CommandRequest,
        target: &CommitTarget,
        findings: &AnalysisResult,
        trailer: &str,
    ) -> Result<Option<CommitOutcome>> {
        let Self { client, repository, .. } = *self;
        let report = &findings.report;
        ensure!(
            report.unconfirmed_by.is_empty() && report.count_blocked_in_patch() == 0,
            "the project's checker did not confirm the patch, so nothing was committed"
        );
        if !self.is_target_current(request.number, target).await? {
            return Ok(None);
        }
        if report.patch.is_empty() {
            return Ok(Some(CommitOutcome::Unchanged("There is nothing to add.")));
        }
        let annotation_count = report.patch.iter().flat_map(iter_file_findings).count();
        let message = format!(
            "Add {}\n\nRequested by {}. {}\n\n{trailer}\n",
            format_count(annotation_count, "type annotation"),
            request.author,
            format_checkers(report),
        );
        let branch = Branch { client, repository, name: &target.branch };
        let update = async {
            let commit = branch.create_commit(target.tip, findings, |_| message).await?;
            fast_forward_branch(client, repository, &target.branch, target.tip, commit.sha).await?;
            Ok(CommitOutcome::from_commit(commit.sha, commit.metadata.get_author_name()))
        };
        match update.await {
            Ok(outcome) => Ok(Some(outcome)),
            Err(error @ Error::RateLimited(_)) => Err(error.into()),
            // GitHub's errors do not reliably identify a failed precondition or an applied update.
            Err(_) if !self.is_target_current(request.number, target).await? => Ok(None),
            Err(Error::Forbidden(_, reason)) if reason.contains("not accessible") => {
                Err(MISSING_PERMISSION.into())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn is_target_current(&self, number: u64, target: &CommitTarget) -> Result<bool, Error> {
        let pull_request =
            PullRequest::fetch_by_number(self.client, self.repository, number).await?;
        Ok(self.resolve_commit_target(&pull_request).await?.is_ok_and(|current| current == *target))
    }
}
