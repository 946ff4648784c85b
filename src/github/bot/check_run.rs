//! The check run that reports the review of one push.

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::command::Command;
use crate::git::format_count;
use crate::github::analysis::AnalysisResult;
use crate::github::api::{Client, Error, PullRequest};
use crate::github::render::findings::{list_findings, list_signatures};
use crate::github::render::message;

const CHECK_NAME: &str = "hintsmith";
/// Each button's command, label and description. GitHub shows three at most.
const BUTTONS: [(Command, &str, &str); 3] = [
    (Command::Commit, "Commit annotations", "Add them to this pull request's branch"),
    (Command::Stubs, "Add stubs", "Add .pyi files in a follow-up"),
    (Command::Ignore, "Ignore", "Stop reviewing this pull request"),
];

#[derive(Deserialize)]
pub struct CheckRun {
    id: u64,
    /// The pull request's number, which GitHub leaves out for a fork.
    external_id: Option<String>,
    conclusion: Option<String>,
    app: Value,
}

/// The conclusion and output of a check run. Only `failure` can block a merge.
pub struct CheckResult {
    conclusion: &'static str,
    title: String,
    summary: String,
    has_buttons: bool,
}

impl CheckResult {
    /// `preamble` is Markdown.
    pub fn from_analysis(analysis: &AnalysisResult, preamble: &str) -> Result<Self> {
        let count = list_findings(&analysis.report).len();
        // A partial signature has no comment that could be dismissed, so it does not block.
        let signature_count = list_signatures(&analysis.report).len();
        let is_blocking = analysis.settings.require_annotations && signature_count > 0;
        let max_bytes = message::MAX_BODY_BYTES - preamble.len();
        Ok(Self {
            conclusion: if is_blocking { "failure" } else { "success" },
            title: match (count, signature_count) {
                (0, _) => "No annotations to add".into(),
                (_, 0) => format_count(count, "optional annotation"),
                _ => format!("{} to add", format_count(count, "annotation")),
            },
            summary: format!("{preamble}{}", message::format_summary(analysis, true, max_bytes)?),
            has_buttons: count > 0,
        })
    }

    /// For a review that was posted because GitHub rejected the follow-up.
    pub fn from_fallback_review(analysis: &AnalysisResult, rejection: &str) -> Result<Self> {
        Self::from_analysis(
            analysis,
            &format!("No follow-up could be made: {}\n\n", message::format_error(rejection)),
        )
    }

    pub fn from_skip_reason(reason: &str) -> Self {
        Self::new("success", "Nothing to review", reason)
    }

    pub fn new_superseded() -> Self {
        Self::new("skipped", "Superseded", "The pull request has moved on from this commit.")
    }

    pub fn from_error(error: &str) -> Self {
        let cause = message::format_error(error);
        let summary =
            format!("The review could not be finished: {cause}\n\nRe-run this check to try again.");
        Self::new("neutral", "Not reviewed", &summary)
    }

    fn new(conclusion: &'static str, title: &str, summary: &str) -> Self {
        Self { conclusion, title: title.into(), summary: summary.into(), has_buttons: false }
    }

    fn to_json(&self) -> Value {
        let Self { conclusion, title, summary, has_buttons } = self;
        let buttons = BUTTONS.iter().filter(|_| *has_buttons).map(|(command, label, description)| {
            json!({"identifier": command.as_ref(), "label": label, "description": description})
        });
        json!({
            "status": "completed",
            "conclusion": conclusion,
            "output": {"title": title, "summary": summary},
            "actions": buttons.collect::<Vec<_>>(),
        })
    }
}

impl CheckRun {
    /// Resumes the run that an earlier attempt left in progress, or creates one. Returns `None` if
    /// the head is already reviewed, unless `is_rerun`.
    pub async fn start_run(
        client: &Client,
        pull_request: &PullRequest,
        is_rerun: bool,
    ) -> Result<Option<Self>, Error> {
        let PullRequest { repository, number, .. } = pull_request;
        let head = pull_request.head.to_string();
        let runs = Self::list_for_pull_request(client, repository, *number, &head).await?;
        let is_reviewed =
            runs.iter().any(|run| matches!(run.conclusion.as_deref(), Some("success" | "failure")));
        match runs.into_iter().find(|run| run.conclusion.is_none()) {
            Some(open) => return Ok(Some(open)),
            None if is_reviewed && !is_rerun => return Ok(None),
            None => {}
        }
        let run = json!({
            "name": CHECK_NAME,
            "head_sha": head,
            "external_id": number.to_string(),
            "status": "in_progress",
        });
        let find_existing = || Self::find_in_progress(client, repository, *number, &head);
        client
            .create_once(&format!("/repos/{repository}/check-runs"), &run, find_existing)
            .await
            .map(Some)
    }

    /// A merge queue waits for every required check on its temporary commit.
    pub async fn pass_merge_queue_check(
        client: &Client,
        repository: &str,
        head: &str,
    ) -> Result<(), Error> {
        let find_existing =
            || async { Ok(Self::list_for_commit(client, repository, head).await?.pop()) };
        if find_existing().await?.is_none() {
            let mut run =
                CheckResult::from_skip_reason("Pull requests are reviewed before they are queued.")
                    .to_json();
            (run["name"], run["head_sha"]) = (CHECK_NAME.into(), head.into());
            client
                .create_once(&format!("/repos/{repository}/check-runs"), &run, find_existing)
                .await?;
        }
        Ok(())
    }

    /// Whether the last run on its head has failed.
    pub async fn is_blocking(client: &Client, pull_request: &PullRequest) -> Result<bool, Error> {
        let PullRequest { repository, number, head, .. } = pull_request;
        let runs =
            Self::list_for_pull_request(client, repository, *number, &head.to_string()).await?;
        let last = runs.into_iter().max_by_key(|run| run.id).and_then(|run| run.conclusion);
        Ok(last.as_deref() == Some("failure"))
    }

    pub async fn find_in_progress(
        client: &Client,
        repository: &str,
        number: u64,
        head: &str,
    ) -> Result<Option<Self>, Error> {
        let runs = Self::list_for_pull_request(client, repository, number, head).await?;
        Ok(runs.into_iter().find(|run| run.conclusion.is_none()))
    }

    async fn list_for_pull_request(
        client: &Client,
        repository: &str,
        number: u64,
        head: &str,
    ) -> Result<Vec<Self>, Error> {
        let mut runs = Self::list_for_commit(client, repository, head).await?;
        runs.retain(|run| run.get_pull_request_number() == Some(number));
        Ok(runs)
    }

    /// This App's runs on `head`, for any pull request.
    pub async fn list_for_commit(
        client: &Client,
        repository: &str,
        head: &str,
    ) -> Result<Vec<Self>, Error> {
        #[derive(Deserialize)]
        struct Page {
            check_runs: Vec<CheckRun>,
        }
        let route = format!(
            "/repos/{repository}/commits/{head}/check-runs?check_name={CHECK_NAME}&filter=all"
        );
        let mut runs = client.get_pages(&route, |page: Page| page.check_runs).await?;
        // A second installation of hintsmith, or a workflow, can use the same name.
        if let Some(app_id) = &client.app_id {
            runs.retain(|run| run.app["id"] == *app_id || run.app["client_id"] == *app_id);
        }
        Ok(runs)
    }

    pub fn get_pull_request_number(&self) -> Option<u64> {
        self.external_id.as_ref()?.parse().ok()
    }

    pub async fn complete_run(
        &self,
        client: &Client,
        repository: &str,
        result: &CheckResult,
    ) -> Result<(), Error> {
        let route = format!("/repos/{repository}/check-runs/{}", self.id);
        client.patch_resource(&route, &result.to_json()).await
    }
}
