//! The GitHub Action: runs a review, a command or a scheduled run, depending on the event.

mod commands;
mod runner;

use anyhow::{Error, Result};

pub use commands::{describe_annotation, format_error_command, format_notice, format_warning};

use self::runner::{Event, Runner};
use crate::git::{escape_control_characters, format_count};
use crate::github::{
    self, AnalysisOutcome, AnalysisRequest, AnalysisResult, AnalysisRunner, Bot, Client,
    Permalinks, Published, PullRequest, Remote, ReviewOutcome, SubmitOutcome,
};
use hintsmith_checker::external::{CheckerFailure, TemporaryDirectory};
use hintsmith_engine::{Options, Report};
use hintsmith_python::project::CheckerChoice;

/// GitHub discards a step summary over 1 MiB.
const MAX_SUMMARY_BYTES: usize = 1_000_000;

pub fn run_action(mut options: Options) -> Result<()> {
    if options.trust_project {
        runner::ensure_unprivileged()?;
    }
    let runner = Runner::from_environment()?;
    options.python = options.python.or_else(runner::find_python_environment);
    options.checkout = runner::get_workspace();
    options.is_privileged = runner::is_privileged()?;
    let install_directory = TemporaryDirectory::new_in(&runner::get_temporary_directory())?;
    options.checker_install_directory = Some(install_directory.as_path().to_owned());
    options.checker_cache_directory = runner::get_checker_cache_directory();
    let remote =
        Remote { url: runner.get_repository_url(), token: runner.token.clone(), limits: None };
    let analysis_runner = InProcessRunner {
        remote,
        server_url: runner.server_url.clone(),
        repository: runner.repository.clone(),
        options,
        object_directory: TemporaryDirectory::new()?,
    };

    // The worker thread serves the connections while this thread blocks in git or the engine.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    runtime.block_on(async {
        let client = Client::new(&runner.api_url, &runner.token)?;
        handle_event(
            &runner,
            &Bot { client: &client, repository: &runner.repository, runner: analysis_runner },
        )
        .await
    })
}

/// Fetches the commits itself, independently of the workspace's checkout.
struct InProcessRunner {
    remote: Remote,
    server_url: String,
    /// `owner/name`.
    repository: String,
    options: Options,
    object_directory: TemporaryDirectory,
}

impl AnalysisRunner for InProcessRunner {
    async fn analyze_commits(&self, brief: AnalysisRequest) -> Result<AnalysisResult> {
        let repository =
            self.remote.fetch_commits(self.object_directory.as_path(), &brief.commits.get_ids())?;
        let work_directory = TemporaryDirectory::new()?;
        let permalinks = Permalinks::new(&self.server_url, &self.repository, brief.commits.head);
        let findings = brief.run_analysis(
            &repository,
            work_directory.as_path(),
            self.options.clone(),
            None,
        )?;
        Ok(AnalysisResult { permalinks, ..findings })
    }
}

async fn handle_event(runner: &Runner, bot: &Bot<'_, InProcessRunner>) -> Result<()> {
    match &runner.event {
        Event::PullRequest(pull_request) => {
            // Only a checker that the workflow names explicitly can fail the job.
            let is_optional =
                matches!(bot.runner.options.checker, None | Some(CheckerChoice::Auto));
            match review_pull_request(runner, bot, pull_request).await {
                Err(error) if is_optional && error.is::<CheckerFailure>() => {
                    report_checker_failure(runner, &error)?;
                }
                result => return result,
            }
        }
        Event::Schedule => {
            let (outcome, findings) = bot.submit_next_batch(true).await?;
            write_step_outputs(runner, &findings.unwrap_or_default())?;
            return report_bot_pull_request(runner, outcome);
        }
        Event::Comment(None) => println!("The comment holds no command."),
        Event::Comment(Some(command)) => {
            let result = execute_command(runner, bot, command).await;
            if let Err(error) = &result {
                // A comment's run is not shown on the pull request, so reply with the error.
                // If the reply fails too, return the first error.
                command
                    .post_error_reply(bot.client, bot.repository, &format!("{error:#}"))
                    .await
                    .ok();
            }
            return result;
        }
    }
    runner.set_output("annotations", 0)
}

async fn execute_command(
    runner: &Runner,
    bot: &Bot<'_, InProcessRunner>,
    command: &github::CommandRequest,
) -> Result<()> {
    if bot.execute_command(command).await? {
        let pull_request =
            PullRequest::fetch_by_number(bot.client, bot.repository, command.number).await?;
        return review_pull_request(runner, bot, &pull_request).await;
    }
    println!("Answered the command.");
    runner.set_output("annotations", 0)
}

async fn review_pull_request(
    runner: &Runner,
    bot: &Bot<'_, InProcessRunner>,
    pull_request: &PullRequest,
) -> Result<()> {
    if !pull_request.is_open {
        println!("The pull request is closed.");
        // A fork's run has a read-only token, so the scheduled run opens its follow-up.
        if pull_request.head_branch.is_some() {
            match bot.handle_close(pull_request).await {
                Err(error) if github::is_rejection(&error) => {
                    warn_follow_up_failed(&format!("{error:#}"))
                }
                outcomes => outcomes?
                    .into_iter()
                    .try_for_each(|outcome| report_bot_pull_request(runner, outcome))?,
            }
        }
        return runner.set_output("annotations", 0);
    }
    let analysis = match bot.analyze_pull_request(pull_request).await? {
        AnalysisOutcome::Done(analysis) => analysis,
        AnalysisOutcome::Skipped(reason) => {
            println!("{reason}");
            return runner.set_output("annotations", 0);
        }
    };
    // First, so that the result can be read even if posting fails.
    write_step_outputs(runner, &analysis.findings)?;
    let is_requested = matches!(runner.event, Event::Comment(_));
    match bot.publish_results(pull_request, &analysis, is_requested).await? {
        Published::Review(outcome, reason) => {
            reason.as_deref().into_iter().for_each(warn_follow_up_failed);
            log_outcome(&outcome, &analysis.findings.report);
        }
        Published::FollowUp(outcome) => report_bot_pull_request(runner, outcome)?,
    }
    Ok(())
}

fn report_checker_failure(runner: &Runner, error: &Error) -> Result<()> {
    let cause = escape_control_characters(&format!("{error:#}"));
    println!("{}", commands::format_warning(&format!("No suggestion was posted: {cause}")));
    // One indented line is a code block, whatever it quotes from the repository.
    runner.add_summary(&format!("hintsmith posted no suggestion:\n\n    {cause}"))
}

/// A failed follow-up must not fail the job.
fn warn_follow_up_failed(reason: &str) {
    println!("{}", commands::format_warning(&format!("No follow-up could be made: {reason}")));
}

fn write_step_outputs(runner: &Runner, findings: &AnalysisResult) -> Result<()> {
    let AnalysisResult { report, coverage_delta: coverage, .. } = findings;
    let is_pull_request = !matches!(runner.event, Event::Schedule);
    commands::format_skipped_files(report).for_each(|command| println!("{command}"));
    runner.add_summary(&github::format_summary(findings, is_pull_request, MAX_SUMMARY_BYTES)?)?;
    runner.set_output("annotations", github::list_findings(report).len())?;
    if coverage.before.count_slots() > 0 {
        runner.set_output("coverage", coverage.before.format_percent().trim_end_matches('%'))?;
        runner
            .set_output("coverage-after", coverage.after.format_percent().trim_end_matches('%'))?;
    }
    Ok(())
}

fn report_bot_pull_request(runner: &Runner, outcome: SubmitOutcome) -> Result<()> {
    println!("{}", outcome.format_message());
    outcome.get_open_number().map_or(Ok(()), |number| runner.set_output("pull-request", number))
}

fn log_outcome(outcome: &ReviewOutcome, report: &Report) {
    match outcome {
        ReviewOutcome::Posted { comments } => {
            println!("Posted a review with {}.", format_count(*comments, "comment"));
        }
        ReviewOutcome::NothingNew => println!("Nothing new to say."),
        ReviewOutcome::Superseded => {
            println!("The pull request has moved on, so nothing was posted.")
        }
        ReviewOutcome::ReadOnly => {
            println!(
                "The token lacks `pull-requests: write`, as it does for forks. \
                 The suggestions are in the annotations and the job summary."
            );
            for command in commands::format_notices(report) {
                println!("{command}");
            }
        }
    }
}
