//! The bot's pull requests. At most one of each `Kind` is open, and it is updated in place.

mod branch;
mod description;
mod history;

use anyhow::Result;
use git2::Oid;
use serde_json::json;

pub(super) use branch::Branch;
pub(super) use history::{History, collect_slots};

use self::branch::BranchState;
use crate::github::analysis::AnalysisResult;
use crate::github::api::{Client, Error, PullRequest};
use crate::github::render::fingerprint::{format_marker, parse_marker};
use hintsmith_python::project::AnnotationForm;

const BRANCH_PREFIX: &str = "hintsmith/";

#[derive(Clone, Copy)]
pub(super) enum Kind {
    FollowUp { number: u64, form: AnnotationForm },
    Scheduled,
}

impl Kind {
    pub(super) fn get_branch_name(self) -> String {
        match self {
            Self::FollowUp { number, form: AnnotationForm::Inline } => {
                format!("{BRANCH_PREFIX}pr-{number}")
            }
            Self::FollowUp { number, form: AnnotationForm::Stubs } => {
                format!("{BRANCH_PREFIX}pr-{number}-stubs")
            }
            Self::Scheduled => format!("{BRANCH_PREFIX}annotations"),
        }
    }
}

impl PullRequest {
    pub fn is_bot_authored(&self) -> bool {
        let name = self.head_branch.as_ref().and_then(|branch| branch.strip_prefix(BRANCH_PREFIX));
        name.is_some_and(|name| name.starts_with("pr-") || name.starts_with("annotations"))
    }
}

/// The numbers are those of the bot's pull requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SubmitOutcome {
    Opened(u64),
    Updated(u64),
    Unchanged(u64),
    /// It has a user's commit, so the bot no longer updates it.
    TakenOver(u64),
    /// The bot closed it, because no annotation remains.
    Closed(u64),
    NoChanges,
    /// All remaining annotations were in pull requests that a user closed.
    Declined,
}

impl SubmitOutcome {
    pub fn format_message(self) -> String {
        match self {
            Self::Opened(number) => format!("Opened #{number}."),
            Self::Updated(number) => format!("Updated #{number}."),
            Self::Unchanged(number) => format!("#{number} is up to date."),
            Self::TakenOver(number) => {
                format!("#{number} has someone else's commit, so it is left as it is.")
            }
            Self::Closed(number) => format!("Nothing is left to add, so #{number} is closed."),
            Self::NoChanges => "There is nothing to add.".into(),
            Self::Declined => "There is nothing to add but what was closed before.".into(),
        }
    }

    pub fn get_open_number(self) -> Option<u64> {
        match self {
            Self::Opened(number)
            | Self::Updated(number)
            | Self::Unchanged(number)
            | Self::TakenOver(number) => Some(number),
            Self::Closed(_) | Self::NoChanges | Self::Declined => None,
        }
    }
}

/// A patch and its base.
pub(super) struct BotPullRequest<'a> {
    pub kind: Kind,
    pub base_branch: &'a str,
    pub base: Oid,
    pub findings: &'a AnalysisResult,
}

impl BotPullRequest<'_> {
    /// Returns `None` if the bot's branch has moved since `history` was read.
    pub async fn submit_patch(
        &self,
        client: &Client,
        repository: &str,
        history: &History,
    ) -> Result<Option<SubmitOutcome>> {
        if self.findings.report.patch.is_empty() && self.findings.report.orphans.is_empty() {
            return Ok(Some(close_pull_request(client, repository, history).await?));
        }
        let digest = branch::compute_patch_digest(self.findings);
        let branch = Branch { client, repository, name: &history.branch };
        let is_on_branch = match &history.branch_state {
            BranchState::BotCommit { digest: branch_digest, parent, .. }
                if *branch_digest == digest =>
            {
                branch.is_ancestor(*parent, self.base).await?
            }
            _ => false,
        };
        let title = description::format_title(self);
        if !is_on_branch
            && !branch.replace_tip(&history.branch_state, self, &title, &digest).await?
        {
            return Ok(None);
        }
        let body = description::format_body(self, &digest);
        let Some(open) = &history.open else {
            return Ok(self
                .open_pull_request(&branch, &title, &body)
                .await?
                .map(SubmitOutcome::Opened));
        };
        let words = open.body.as_deref().and_then(parse_marker).unwrap_or_default();
        // A description without a marker was written by a user, and is kept.
        let is_description_current = words.first().is_none_or(|word| word.ends_with(&digest));
        let mut update = json!({});
        if !is_description_current {
            update = json!({"title": title, "body": body});
        }
        if open.base_branch != self.base_branch {
            update["base"] = self.base_branch.into();
        }
        let is_current = update == json!({});
        if !is_current {
            client.patch_resource(&open.format_route(""), &update).await?;
        }
        let outcome = if is_on_branch && is_current {
            SubmitOutcome::Unchanged
        } else {
            SubmitOutcome::Updated
        };
        Ok(Some(outcome(open.number)))
    }

    /// None if another run has just opened it.
    async fn open_pull_request(
        &self,
        branch: &Branch<'_>,
        title: &str,
        body: &str,
    ) -> Result<Option<u64>, Error> {
        let Branch { client, repository, name } = *branch;
        let payload = json!({"title": title, "body": body, "head": name, "base": self.base_branch});
        let find_existing = || async {
            let all = history::list_pull_requests_from(client, repository, name).await?;
            Ok(all.into_iter().find(|pull| pull.is_open))
        };
        match client
            .create_once(&format!("/repos/{repository}/pulls"), &payload, find_existing)
            .await
        {
            Err(Error::Forbidden(_, reason)) if reason.contains("not permitted to create") => {
                Err(Error::RepositoryConflict(
                    "this repository does not let Actions open pull requests; turn on `Allow GitHub \
                 Actions to create and approve pull requests` in Settings, Actions, General",
                ))
            }
            Err(Error::Rejected(_, reason)) if reason.contains("already exists") => Ok(None),
            opened => Ok(Some(opened?.number)),
        }
    }
}

/// Writes an empty marker, so that the slots do not count as declined by a user.
pub(super) async fn close_pull_request(
    client: &Client,
    repository: &str,
    history: &History,
) -> Result<SubmitOutcome, Error> {
    let Some(open) = &history.open else {
        return Ok(if history.declined.is_empty() {
            SubmitOutcome::NoChanges
        } else {
            SubmitOutcome::Declined
        });
    };
    let body = format!("Nothing is left to add here.\n\n{}", format_marker([""; 0]));
    let update = json!({"state": "closed", "body": body});
    client.patch_resource(&open.format_route(""), &update).await?;
    Branch { client, repository, name: &history.branch }
        .delete_branch(&history.branch_state)
        .await?;
    Ok(SubmitOutcome::Closed(open.number))
}
