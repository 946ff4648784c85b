//! The App's `AnalysisRunner`: it uses a child process and excludes dismissed suggestions.

use std::time::Duration;

use anyhow::Result;

use super::attempt::Attempt;
use super::{failure, repository_cache};
use crate::app::sandbox::{self, JobOutput};
use crate::app::store::{StoredSuggestion, SuggestionState};
use crate::github::{
    AnalysisRequest, AnalysisResult, AnalysisRunner, Bot, Commits, Permalinks, PullRequest,
};

const PUSH_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct SubprocessRunner<'a> {
    pub attempt: &'a Attempt<'a>,
    /// The states of its suggestions are updated, and a later push to it cancels the analysis.
    pub reviewed: Option<&'a PullRequest>,
}

#[derive(Debug, thiserror::Error)]
#[error("the pull request has a later push")]
pub struct Superseded;

impl Attempt<'_> {
    /// Fetches `commits`. Without `request`, only the states of `suggestions` are computed.
    /// `reviewed` selects the checker's cache, and without it none is kept.
    pub async fn analyze_in_sandbox(
        &self,
        reviewed: Option<&PullRequest>,
        commits: Commits,
        suggestions: Vec<StoredSuggestion>,
        request: Option<AnalysisRequest>,
    ) -> Result<JobOutput> {
        let entry = repository_cache::fetch_repository(self, commits.get_ids().to_vec()).await?;
        let (config, id) = (&self.app.config, self.repository.id);
        sandbox::analyze_in_subprocess(config, id, &entry, reviewed, commits, suggestions, request)
            .await
    }

    /// `reviewed` is the pull request that the job reviews, if it does.
    pub fn create_bot<'a>(
        &'a self,
        reviewed: Option<&'a PullRequest>,
    ) -> Bot<'a, SubprocessRunner<'a>> {
        let (client, repository) = (&self.client, &self.repository.full_name);
        Bot { client, repository, runner: SubprocessRunner { attempt: self, reviewed } }
    }
}

impl AnalysisRunner for SubprocessRunner<'_> {
    async fn analyze_commits(&self, request: AnalysisRequest) -> Result<AnalysisResult> {
        let Attempt { app, repository, .. } = self.attempt;
        let permalinks =
            Permalinks::new(&app.config.github_url, &repository.full_name, request.commits.head);
        let mut findings =
            AnalysisResult { permalinks, ..self.analyze_with_feedback(request).await? };
        let report = &mut findings.report;
        for text in
            report.notes.iter_mut().chain(report.skipped.iter_mut().map(|file| &mut file.reason))
        {
            *text = failure::redact_data_directory(&app.config, text);
        }
        Ok(findings)
    }
}

impl SubprocessRunner<'_> {
    async fn analyze_with_feedback(&self, mut request: AnalysisRequest) -> Result<AnalysisResult> {
        let Attempt { app, repository, .. } = self.attempt;
        let (database, commits) = (&app.database, request.commits);
        request.declined.extend(database.load_declined_slots(repository.id).await?);
        let Some(pull_request) = self.reviewed else {
            let output = self.attempt.analyze_in_sandbox(None, commits, Vec::new(), Some(request));
            return Ok(output.await?.findings);
        };
        let suggestions = database.load_suggestions(repository.id, pull_request.number).await?;
        let analysis =
            self.attempt.analyze_in_sandbox(self.reviewed, commits, suggestions, Some(request));
        let mut output = tokio::select! {
            output = analysis => output?,
            () = wait_until_superseded(self.attempt, pull_request) => return Err(Superseded.into()),
        };
        // An annotation that a fork's author removes counts as dismissed only after the merge.
        if pull_request.head_branch.is_none() {
            output.states.retain(|(_, state)| *state != SuggestionState::Dismissed);
        }
        database.update_states(repository.id, pull_request.number, &output.states).await?;
        Ok(output.findings)
    }
}

/// A job for another head is confirmed through the API, as its event may be out of order.
async fn wait_until_superseded(attempt: &Attempt<'_>, pull_request: &PullRequest) {
    let PullRequest { repository, number, head, .. } = pull_request;
    let mut last_job_id = None;
    loop {
        tokio::time::sleep(PUSH_POLL_INTERVAL).await;
        let job_id = attempt.app.database.find_newer_push(attempt.job, &head.to_string()).await;
        if let Ok(job_id @ Some(_)) = job_id
            && std::mem::replace(&mut last_job_id, job_id) != job_id
            && let Ok(current) =
                PullRequest::fetch_by_number(&attempt.client, repository, *number).await
            && current.head != *head
        {
            return;
        }
    }
}
