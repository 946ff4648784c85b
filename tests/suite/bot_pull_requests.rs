//! Follow-up and scheduled pull requests, through the Action and through the App.

mod app;
mod bounds;
mod commands;
mod commit;
mod finishing;
mod invariants;
mod rejections;
mod schedule;
mod stubs;

use serde_json::{Value, json};

use crate::action::Job;
use crate::fake_github::{FIRST, GitHub, INSTALLATION, PullId, REPOSITORY};
use crate::support::CommandOutput;

const HALF: &str = "def half(n: float):\n    return n / 2\n";
const HALF_ANNOTATED: &str = "def half(n: float) -> float:\n    return n / 2\n";
const SCHEDULED: &str = "hintsmith/annotations";
const FOLLOW_UP: &str = "hintsmith/pr-1";

fn create_repository(files: &[(&str, &str)]) -> GitHub {
    let github = GitHub::new();
    github.lock_state().add_repository(REPOSITORY, INSTALLATION, files);
    github
}

/// With the pull request `FIRST`, from the branch `topic`.
fn create_pull_request(base: &[(&str, &str)], change: &[(&str, &str)]) -> GitHub {
    let github = create_repository(base);
    github.lock_state().open_from_branch(FIRST.repository, "topic", change);
    github
}

fn get_pull_id(number: u64) -> PullId {
    PullId { number, ..FIRST }
}

/// Workflow runs, and accessors for their results.
impl GitHub {
    fn create_schedule_job(&self) -> Job {
        Job::from_event(self, "schedule", &json!({"schedule": "0 4 * * 1"}))
    }

    #[track_caller]
    fn run_schedule(&self) -> String {
        self.create_schedule_job().run_action().assert_success().stdout
    }

    #[track_caller]
    fn run_pull_event(&self, id: PullId, action: &str) -> String {
        let event = self.lock_state().build_pull_event(id, action);
        Job::from_event(self, event.name, &event.body).run_action().assert_success().stdout
    }

    fn run_command(&self, login: &str, text: &str) -> CommandOutput {
        let event = self.lock_state().create_comment_event(FIRST, login, text);
        Job::from_event(self, event.name, &event.body).run_action()
    }

    /// The first line of each bot comment in the conversation of `FIRST`.
    fn list_replies(&self) -> Vec<String> {
        let conversation = self.lock_state().get_pull(FIRST).conversation.clone();
        let bot_authored = conversation.iter().filter(|comment| comment["user"]["type"] == "Bot");
        bot_authored
            .map(|comment| comment["body"].as_str().unwrap().lines().next().unwrap().to_owned())
            .collect()
    }

    /// The head and base branch of each open pull request of the bot.
    fn list_bot_pulls(&self) -> Value {
        let mut state = self.lock_state();
        let pulls = state.get_repository(FIRST.repository).pulls.iter();
        let bot_authored = pulls.filter(|pull| pull.is_open && pull.user["type"] == "Bot");
        bot_authored.map(|pull| json!([pull.head_branch, pull.base_branch])).collect()
    }

    fn get_description(&self, number: u64) -> String {
        self.lock_state().get_pull(get_pull_id(number)).body.as_str().unwrap().to_owned()
    }

    #[track_caller]
    fn read_text(&self, branch: &str, path: &str) -> String {
        let file = self.lock_state().get_repository(FIRST.repository).read_file(branch, path);
        String::from_utf8(file.unwrap().1).unwrap()
    }

    fn get_branch_tip(&self, branch: &str) -> Option<git2::Oid> {
        self.lock_state().get_repository(FIRST.repository).get_branch(branch)
    }

    fn count_writes(&self) -> usize {
        self.lock_state().requests.iter().filter(|request| !request.starts_with("GET")).count()
    }
}
