//! The scheduled run: the next batch of annotations for the default branch.

use anyhow::{Result, bail};

use super::pull_request::{History, Kind, SubmitOutcome, collect_slots};
use super::{Bot, MAX_ATTEMPTS};
use crate::github::analysis::{AnalysisRequest, AnalysisResult, AnalysisRunner, AnalysisScope};
use crate::github::api::{Commits, PullRequest, repository};

/// How many pages of 100 pull requests a scheduled run reads.
const MAX_PULL_REQUEST_PAGES: usize = 5;
/// Enabling follow-ups must not open one for every fork that was ever merged.
const MAX_CATCH_UP_AGE: jiff::SignedDuration = jiff::SignedDuration::from_hours(35 * 24);
/// Per run. Scheduled pull requests eventually cover the code of the remaining forks.
const MAX_CATCH_UP_FOLLOW_UPS: usize = 5;

impl<R: AnalysisRunner> Bot<'_, R> {
    /// Submits the next batch for the default branch. A front end that gets no merge events, or no
    /// write access during them, sets `should_catch_up` to open follow-ups for merged forks first.
    pub async fn submit_next_batch(
        &self,
        should_catch_up: bool,
    ) -> Result<(SubmitOutcome, Option<AnalysisResult>)> {
        let Self { client, repository, .. } = *self;
        let Some(branch) = repository::fetch_writable_default_branch(client, repository).await?
        else {
            return Ok((SubmitOutcome::NoChanges, None));
        };
        if should_catch_up {
            self.catch_up_merged_forks(&branch).await?;
        }
        let others =
            PullRequest::list_recently_updated(client, repository, MAX_PULL_REQUEST_PAGES).await?;
        for _ in 0..MAX_ATTEMPTS {
            let history = History::fetch_history(client, repository, Kind::Scheduled).await?;
            if let Some(number) = history.get_taken_over_number() {
                return Ok((SubmitOutcome::TakenOver(number), None));
            }

            let Some(tip) = repository::fetch_branch_tip(client, repository, &branch).await? else {
                return Ok((SubmitOutcome::NoChanges, None));
            };
            // Exclude the slots of open follow-ups and of those that were closed unmerged.
            let open_number = history.open.as_ref().map(|open| open.number);
            let unmerged =
                others.iter().filter(|other| !other.is_merged && Some(other.number) != open_number);
            let declined = &history.declined | &collect_slots(unmerged);
            let request = AnalysisRequest {
                commits: Commits::from_commit(tip),
                scope: AnalysisScope::NextBatch,
                declined,
            };
            let mut findings = self.runner.analyze_commits(request).await?;
            // `Any` and variables alone are not worth a maintainer's review.
            if findings.coverage_delta.after.typed <= findings.coverage_delta.before.typed {
                findings.report.patch.clear();
                findings.report.untyped.clear();
                findings.coverage_delta.after = findings.coverage_delta.before;
            }
            if let Some(submission) =
                self.submit_if_current(Kind::Scheduled, &branch, tip, &findings, &history).await?
            {
                return Ok((submission, Some(findings)));
            }
        }
        bail!(
            "the default branch changed during each of {MAX_ATTEMPTS} analyses; run this again later"
        )
    }

    async fn catch_up_merged_forks(&self, default_branch: &str) -> Result<()> {
        let Self { client, repository, .. } = *self;
        let configured_form = repository::fetch_settings(client, repository, default_branch)
            .await??
            .get_follow_up_form();
        let since = Some(jiff::Timestamp::now() - MAX_CATCH_UP_AGE);
        let mut open_count = 0;
        for other in
            PullRequest::list_recently_updated(client, repository, MAX_PULL_REQUEST_PAGES).await?
        {
            if other.is_merged && other.head_branch.is_none() && other.updated_at >= since {
                let configured_form =
                    configured_form.filter(|_| open_count < MAX_CATCH_UP_FOLLOW_UPS);
                let outcomes = self.finalize_follow_ups(&other, configured_form).await?;
                open_count +=
                    outcomes.into_iter().filter_map(SubmitOutcome::get_open_number).count();
            }
        }
        Ok(())
    }
}
