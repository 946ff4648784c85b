//! What hintsmith does in a repository, for the Action and the App alike.

pub(super) mod check_run;
pub(super) mod command;
mod commit;
pub(super) mod posts;
pub(super) mod publish;
pub(super) mod pull_request;
mod scheduled;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use git2::Oid;

use self::command::{Command, CommandRequest, CommandState};
use self::publish::{ReviewOutcome, publish_review};
use self::pull_request::{BotPullRequest, History, Kind, SubmitOutcome, close_pull_request};
use super::analysis::{AnalysisRequest, AnalysisResult, AnalysisRunner, AnalysisScope};
use super::api::{Client, Commits, PullRequest, is_rejection, repository};
use hintsmith_python::project::AnnotationForm;

/// How often an analysis is started if a branch changes during it.
const MAX_ATTEMPTS: usize = 4;

pub struct Bot<'a, R> {
    pub client: &'a Client,
    /// `owner/name`.
    pub repository: &'a str,
    pub runner: R,
}

pub enum AnalysisOutcome {
    /// The reason, as a sentence.
    Skipped(&'static str),
    Done(Box<PullRequestAnalysis>),
}

pub struct PullRequestAnalysis {
    pub findings: AnalysisResult,
    request: AnalysisRequest,
    command_state: CommandState,
}

/// How an analysis was published.
pub enum Published {
    /// With the error message, if it replaces a follow-up that GitHub rejected.
    Review(ReviewOutcome, Option<String>),
    FollowUp(SubmitOutcome),
}

impl<R: AnalysisRunner> Bot<'_, R> {
    pub async fn analyze_pull_request(
        &self,
        pull_request: &PullRequest,
    ) -> Result<AnalysisOutcome> {
        if pull_request.is_bot_authored() {
            return Ok(AnalysisOutcome::Skipped("hintsmith made this pull request."));
        }
        let commits = pull_request.fetch_commits(self.client).await?;
        if !commits.may_touch_python {
            self.refresh_follow_ups(pull_request).await?;
            return Ok(AnalysisOutcome::Skipped("This pull request changes no Python file."));
        }
        let command_state = CommandState::fetch_state(self.client, pull_request).await?;
        if command_state.is_ignored {
            let reason = "This pull request is ignored. `/hintsmith review` undoes that.";
            return Ok(AnalysisOutcome::Skipped(reason));
        }
        let scope = AnalysisScope::Change { form: AnnotationForm::Inline, only_paths: None };
        // Slots of a closed follow-up are not suggested again as comments.
        let kind = Kind::FollowUp { number: pull_request.number, form: AnnotationForm::Inline };
        let declined = match command_state.forms.contains(&AnnotationForm::Inline) {
            true => History::fetch_history(self.client, self.repository, kind).await?.declined,
            false => BTreeSet::new(),
        };
        let request = AnalysisRequest { commits, scope, declined };
        let findings = self.runner.analyze_commits(request.clone()).await?;
        Ok(AnalysisOutcome::Done(Box::new(PullRequestAnalysis {
            findings,
            request,
            command_state,
        })))
    }

    /// For a push that gets no review: an open follow-up may be based on removed commits.
    pub async fn refresh_follow_ups(&self, pull_request: &PullRequest) -> Result<()> {
        let (client, repository, number) = (self.client, self.repository, pull_request.number);
        for form in AnnotationForm::ALL.into_iter().filter(|_| pull_request.head_branch.is_some()) {
            let branch = Kind::FollowUp { number, form }.get_branch_name();
            if repository::fetch_branch_tip(client, repository, &branch).await?.is_some()
                && !CommandState::fetch_state(client, pull_request).await?.is_ignored
                && let Err(error) = self.submit_follow_up(number, form, |_| false, None).await
                && !is_rejection(&error)
            {
                return Err(error);
            }
        }
        Ok(())
    }

    /// Posts a review, unless a follow-up pull request contains the same annotations. The bot's
    /// own commit gets neither, unless the review `is_requested` by a user.
    pub async fn publish_results(
        &self,
        pull_request: &PullRequest,
        analysis: &PullRequestAnalysis,
        is_requested: bool,
    ) -> Result<Published> {
        let PullRequestAnalysis { findings, command_state, .. } = analysis;
        if !is_requested && command_state.commits.contains(&pull_request.head) {
            self.refresh_follow_ups(pull_request).await?;
            return Ok(Published::Review(ReviewOutcome::NothingNew, None));
        }
        let configured_form = findings.settings.get_follow_up_form();
        let (mut follow_up, mut rejection) = (None, None);
        for form in AnnotationForm::ALL.into_iter().filter(|_| pull_request.head_branch.is_some()) {
            let may_open = configured_form == Some(form);
            if may_open || command_state.forms.contains(&form) {
                let number = pull_request.number;
                let submission = self.submit_follow_up(number, form, |_| may_open, Some(analysis));
                let submission = match submission.await {
                    Err(error) if is_rejection(&error) => {
                        rejection = Some(format!("{error:#}"));
                        continue;
                    }
                    submission => submission?,
                };
                let is_maintained =
                    matches!(submission, SubmitOutcome::Updated(_) | SubmitOutcome::Unchanged(_));
                follow_up = follow_up.or((may_open || is_maintained).then_some(submission));
            }
        }
        Ok(match follow_up {
            Some(submission) => Published::FollowUp(submission),
            None => Published::Review(
                publish_review(self.client, pull_request, findings).await?,
                rejection,
            ),
        })
    }

    /// Executes a command and replies to it. Returns true if the caller must now run a review.
    pub async fn execute_command(&self, request: &CommandRequest) -> Result<bool> {
        let Self { client, repository, .. } = *self;
        if !request.authorize_command(client, repository).await? {
            return Ok(false);
        }
        if request.command == Command::Commit {
            return self.execute_commit(request).await.map(|()| false);
        }
        let pull_request = PullRequest::fetch_by_number(client, repository, request.number).await?;
        let reply = match request.command.get_form() {
            _ if request.command == Command::Ignore => {
                "hintsmith stays quiet here. `/hintsmith review` undoes that.".into()
            }
            None if CommandState::fetch_state(client, &pull_request).await?.is_ignored => {
                "hintsmith reviews this pull request again.".into()
            }
            None => return Ok(true),
            Some(_) if pull_request.is_open && pull_request.head_branch.is_none() => {
                "A pull request cannot target a fork's branch, so it follows after the merge."
                    .into()
            }
            Some(_) if !pull_request.is_open && !pull_request.is_merged => {
                "This pull request is closed.".into()
            }
            Some(form) => {
                self.submit_follow_up(request.number, form, |_| true, None).await?.format_message()
            }
        };
        request.post_confirmation(client, repository, &reply).await?;
        Ok(request.command == Command::Review)
    }

    /// Opens the deferred follow-ups of a merged fork, and retargets or closes open ones.
    pub async fn handle_close(&self, pull_request: &PullRequest) -> Result<Vec<SubmitOutcome>> {
        let Self { client, repository, .. } = *self;
        if pull_request.is_open || pull_request.is_bot_authored() {
            return Ok(Vec::new());
        }
        let settings =
            repository::fetch_settings(client, repository, &pull_request.base_branch).await?;
        let configured_form = settings.ok().and_then(|settings| settings.get_follow_up_form());
        self.finalize_follow_ups(pull_request, configured_form).await
    }

    async fn finalize_follow_ups(
        &self,
        closed: &PullRequest,
        configured_form: Option<AnnotationForm>,
    ) -> Result<Vec<SubmitOutcome>> {
        let CommandState { is_ignored, mut forms, .. } =
            CommandState::fetch_state(self.client, closed).await?;
        forms.extend(configured_form.filter(|_| !is_ignored));
        let may_open = |history: &History| closed.head_branch.is_none() && !history.has_closed;
        let mut outcomes = Vec::new();
        for form in forms {
            outcomes.push(self.submit_follow_up(closed.number, form, may_open, None).await?);
        }
        Ok(outcomes)
    }

    /// Against the author's branch, or against the base branch after the merge.
    async fn submit_follow_up(
        &self,
        number: u64,
        form: AnnotationForm,
        may_open: impl Fn(&History) -> bool,
        cached: Option<&PullRequestAnalysis>,
    ) -> Result<SubmitOutcome> {
        let Self { client, repository, .. } = *self;
        let kind = Kind::FollowUp { number, form };
        for _ in 0..MAX_ATTEMPTS {
            let history = History::fetch_history(client, repository, kind).await?;
            if let Some(number) = history.get_taken_over_number() {
                return Ok(SubmitOutcome::TakenOver(number));
            }
            if history.open.is_none() && !may_open(&history) {
                return Ok(SubmitOutcome::NoChanges);
            }
            let pull_request = PullRequest::fetch_by_number(client, repository, number).await?;
            let Some((branch, commits, only_paths)) = self.resolve_target(&pull_request).await?
            else {
                return Ok(close_pull_request(client, repository, &history).await?);
            };
            let declined = history.declined.clone();
            let request = AnalysisRequest {
                commits,
                scope: AnalysisScope::Change { form, only_paths },
                declined,
            };
            let findings = match cached.filter(|cached| cached.request == request) {
                Some(cached) => cached.findings.clone(),
                None if !commits.may_touch_python => AnalysisResult::default(),
                None => self.runner.analyze_commits(request).await?,
            };
            if let Some(submission) =
                self.submit_if_current(kind, &branch, commits.head, &findings, &history).await?
            {
                return Ok(submission);
            }
        }
        bail!("the branch changed during each of {MAX_ATTEMPTS} analyses; repeat the command later")
    }

    /// The follow-up's base branch, the commit range that ends at its tip, and, after a merge, the
    /// paths that belong to `pull_request`.
    async fn resolve_target(
        &self,
        pull_request: &PullRequest,
    ) -> Result<Option<(String, Commits, Option<BTreeSet<String>>)>> {
        let Self { client, repository, .. } = *self;
        let branch = match &pull_request.head_branch {
            _ if pull_request.is_merged => &pull_request.base_branch,
            Some(branch) if pull_request.is_open => branch,
            _ => return Ok(None),
        };
        let Some(tip) = repository::fetch_branch_tip(client, repository, branch).await? else {
            return Ok(None);
        };
        if pull_request.is_open {
            let commits =
                Commits::fetch_comparison(client, repository, &pull_request.base_branch, tip)
                    .await?;
            return Ok(Some((branch.clone(), commits, None)));
        }
        let paths = pull_request.list_python_paths(client).await?;
        let Some(merge_base) = pull_request.fetch_branch_point(client).await? else {
            return Ok(None);
        };
        let commits = Commits {
            merge_base,
            may_touch_python: !paths.is_empty(),
            ..Commits::from_commit(tip)
        };
        Ok(Some((branch.clone(), commits, Some(paths))))
    }

    /// Returns `None` if a branch moved during the analysis.
    async fn submit_if_current(
        &self,
        kind: Kind,
        base_branch: &str,
        base: Oid,
        findings: &AnalysisResult,
        history: &History,
    ) -> Result<Option<SubmitOutcome>> {
        let Self { client, repository, .. } = *self;
        if repository::fetch_branch_tip(client, repository, base_branch).await? != Some(base)
            || !history.is_current(client, repository).await?
        {
            return Ok(None);
        }
        BotPullRequest { kind, base_branch, base, findings }
            .submit_patch(client, repository, history)
            .await
    }
}
