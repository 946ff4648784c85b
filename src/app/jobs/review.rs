//! The jobs of a pull request. An attempt can be interrupted at any point, so each one starts
//! from the current state on GitHub.

use anyhow::Result;
use tracing::{info, warn};

use super::attempt::Attempt;
use super::failure;
use super::runner::Superseded;
use crate::app::queue::Task;
use crate::app::sandbox::PermanentError;
use crate::app::store::SuggestionState;
use crate::github::{
    self, AnalysisOutcome, CheckResult, CheckRun, Command, CommandRequest, Commits, Fingerprint,
    Published, PullRequest, Push, ReviewOutcome,
};

/// If `push` is `None`, a user requested it, so drafts and reviewed commits are included.
pub async fn review_pull_request(
    attempt: &Attempt<'_>,
    number: u64,
    push: Option<&Push>,
) -> Result<()> {
    let Attempt { app, job, client, repository } = attempt;
    let name = &repository.full_name;
    let pull_request = match push {
        Some(push) => PullRequest::fetch_after_push(client, name, number, push).await?,
        None => PullRequest::fetch_by_number(client, name, number).await?,
    };
    let head = pull_request.head.to_string();
    let should_review = pull_request.is_open && !(pull_request.is_draft && push.is_some());
    if let Some(earlier_head) =
        job.started_head.as_ref().filter(|started| **started != head || !should_review)
        && let Some(run) = CheckRun::find_in_progress(client, name, number, earlier_head).await?
    {
        run.complete_run(client, name, &CheckResult::new_superseded()).await?;
    }
    if !should_review {
        return Ok(());
    }
    app.database.set_started_head(job, &head).await?;
    let Some(run) = CheckRun::start_run(client, &pull_request, push.is_none()).await? else {
        // The branch may have been force-pushed back to this head.
        return failure::log_submissions(
            attempt.create_bot(None).refresh_follow_ups(&pull_request).await.map(|()| []),
        );
    };
    let result = match attempt.get_final_error() {
        Some(error) => CheckResult::from_error(error),
        None => match analyze_and_publish(attempt, &pull_request, push.is_none()).await {
            Err(error) if error.is::<PermanentError>() => {
                warn!("{error:#}");
                app.database.delete_delivery(job).await?;
                CheckResult::from_error(&failure::format_public_error(&app.config, &error))
            }
            Err(error) if error.is::<Superseded>() => CheckResult::new_superseded(),
            result => result?,
        },
    };
    Ok(run.complete_run(client, name, &result).await?)
}

async fn analyze_and_publish(
    attempt: &Attempt<'_>,
    pull_request: &PullRequest,
    is_requested: bool,
) -> Result<CheckResult> {
    let analysis =
        match attempt.create_bot(Some(pull_request)).analyze_pull_request(pull_request).await? {
            AnalysisOutcome::Skipped(reason) => return Ok(CheckResult::from_skip_reason(reason)),
            AnalysisOutcome::Done(analysis) => analysis,
        };
    let findings = &analysis.findings;
    let bot = attempt.create_bot(None);
    let rejection = match bot.publish_results(pull_request, &analysis, is_requested).await? {
        Published::FollowUp(submission) => {
            return CheckResult::from_analysis(findings, &(submission.format_message() + "\n\n"));
        }
        Published::Review(ReviewOutcome::Superseded, _) => return Ok(CheckResult::new_superseded()),
        Published::Review(ReviewOutcome::ReadOnly, _) => {
            return Ok(CheckResult::from_error("the App lacks write access to pull requests"));
        }
        Published::Review(ReviewOutcome::Posted { comments }, rejection) => {
            info!(comments, "posted a review");
            rejection
        }
        Published::Review(ReviewOutcome::NothingNew, rejection) => rejection,
    };
    let suggestions = github::list_signature_findings(&findings.report);
    let Attempt { app, repository, .. } = attempt;
    app.database.insert_suggestions(repository.id, pull_request.number, &suggestions).await?;
    match rejection {
        Some(rejection) => CheckResult::from_fallback_review(findings, &rejection),
        None => CheckResult::from_analysis(findings, ""),
    }
}

pub async fn handle_command(attempt: &Attempt<'_>, request: &CommandRequest) -> Result<()> {
    let error = match attempt.get_final_error() {
        Some(error) => error.to_owned(),
        None => match attempt.create_bot(None).execute_command(request).await {
            Ok(true) => {
                return attempt
                    .enqueue_task(Task::Review { number: request.number, push: None })
                    .await;
            }
            Ok(false) if request.command == Command::Ignore => {
                let name = &attempt.repository.full_name;
                if github::has_write_access(&attempt.client, name, &request.author).await? {
                    rerun_failed_check(attempt, request.number).await?;
                }
                return Ok(());
            }
            Err(error) if failure::is_permanent(&error) => {
                warn!("{error:#}");
                failure::format_public_error(&attempt.app.config, &error)
            }
            result => return result.map(drop),
        },
    };
    Ok(request.post_error_reply(&attempt.client, &attempt.repository.full_name, &error).await?)
}

/// A dismissal applies to the whole repository, so `author` needs write access. A fork's author
/// can resolve threads without it.
pub async fn handle_dismissal(
    attempt: &Attempt<'_>,
    number: u64,
    author: &str,
    fingerprints: &[Fingerprint],
    is_undone: bool,
) -> Result<()> {
    let Attempt { app, client, repository, .. } = attempt;
    if github::has_write_access(client, &repository.full_name, author).await? {
        app.database.dismiss_suggestions(repository.id, number, fingerprints, is_undone).await?;
        rerun_failed_check(attempt, number).await?;
    }
    Ok(())
}

/// Otherwise a check that failed for dismissed suggestions would block until the next push.
async fn rerun_failed_check(attempt: &Attempt<'_>, number: u64) -> Result<()> {
    let pull_request =
        PullRequest::fetch_by_number(&attempt.client, &attempt.repository.full_name, number)
            .await?;
    if CheckRun::is_blocking(&attempt.client, &pull_request).await? {
        attempt.enqueue_task(Task::Review { number, push: None }).await?;
    }
    Ok(())
}

/// Records the final suggestion states, and updates or closes the follow-ups.
pub async fn handle_close(attempt: &Attempt<'_>, number: u64) -> Result<()> {
    let Attempt { app, client, repository, .. } = attempt;
    if attempt.get_final_error().is_some() {
        return Ok(());
    }
    let pull_request = PullRequest::fetch_by_number(client, &repository.full_name, number).await?;
    let suggestions = app.database.load_suggestions(repository.id, number).await?;
    let submissions = async {
        if pull_request.is_merged && !suggestions.is_empty() {
            let commits = Commits::from_commit(pull_request.head);
            let mut states =
                attempt.analyze_in_sandbox(None, commits, suggestions, None).await?.states;
            for (_, state) in
                states.iter_mut().filter(|(_, state)| *state == SuggestionState::Offered)
            {
                *state = SuggestionState::Ignored;
            }
            app.database.update_states(repository.id, number, &states).await?;
        }
        attempt.create_bot(None).handle_close(&pull_request).await
    };
    failure::log_submissions(submissions.await)
}
