//! `hintsmith action` in a workflow, against the fake GitHub server.

mod checkers;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::fake_github::{FIRST, GitHub, REPOSITORY, get_workflow_token};
use crate::reports::{NEEDS_IMPORT, PARTIAL};
use crate::support::{CommandOutput, DOUBLE, Project, build_hintsmith_command};
use hintsmith_system::paths::PathExt;

pub struct Job {
    pub workspace: Project,
    pub runner: Project,
    pub command: Command,
}

impl Job {
    pub fn new(github: &GitHub) -> Self {
        Self::with_workspace(
            github,
            github.create_merge_checkout(),
            "pull_request",
            &github.build_event_payload(),
        )
    }

    /// With nothing checked out.
    pub fn from_event(github: &GitHub, name: &str, event: &Value) -> Self {
        Self::with_workspace(github, Project::new(&[]), name, event)
    }

    fn with_workspace(github: &GitHub, workspace: Project, name: &str, event: &Value) -> Self {
        let runner = Project::new(&[("event.json", &event.to_string()), ("summary", "")]);
        let mut command = build_hintsmith_command();
        command.arg("action").current_dir(&workspace.root);
        command.env("GITHUB_EVENT_NAME", name);
        command.env("GITHUB_EVENT_PATH", runner.root.join("event.json"));
        command.env("GITHUB_STEP_SUMMARY", runner.root.join("summary"));
        command.env("GITHUB_OUTPUT", runner.root.join("output"));
        command.env("GITHUB_WORKSPACE", &workspace.root).env("GITHUB_REPOSITORY", REPOSITORY);
        command.env("GITHUB_SERVER_URL", &github.url).env("GITHUB_API_URL", github.get_api_url());
        command.env("GITHUB_TOKEN", get_workflow_token());
        Self { workspace, runner, command }
    }

    pub fn run_action(&mut self) -> CommandOutput {
        CommandOutput::from_command(&mut self.command)
    }
}

fn create_pull_request_with_file(path: &str, text: &str) -> GitHub {
    let project = Project::with_branches(&[]);
    project.write_file(path, text).commit_all();
    GitHub::from_repository(&project.root)
}

#[test]
fn a_review_uses_head_line_numbers_and_is_not_posted_twice() {
    let constants: String = (0..8).map(|index| format!("C{index}: int = 0\n")).collect();
    let project = Project::with_branches(&[("a.py", &constants)]);
    project.write_file("a.py", format!("{constants}{DOUBLE}")).commit_all();
    project.run_git(&["checkout", "main"]);
    project
        .write_file("a.py", format!("# The merge has every line one lower.\n{constants}"))
        .commit_all();
    let github = GitHub::from_repository(&project.root);

    let mut job = Job::new(&github);
    job.run_action().assert_success();
    let comment = github.list_comments(FIRST).remove(0);
    assert_eq!(comment["line"], 9);
    assert!(comment["body"].as_str().unwrap().contains("\ndef double(n: int) -> int:\n"));
    assert_eq!(
        job.runner.read_file("output"),
        "annotations=1\ncoverage=50.0\ncoverage-after=100.0\n"
    );
    assert_eq!(job.workspace.run_git(&["status", "--porcelain"]), "");

    assert_eq!(job.run_action().assert_success().stdout, "Nothing new to say.\n");
    assert_eq!(github.count_posts(), (1, 1));
}

#[test]
fn a_pull_request_of_3000_files_gets_one_review() {
    let project = Project::with_branches(&[("gone.py", "import os\n"), ("old.py", "SIZE = 1\n")]);
    project.run_git(&["rm", "gone.py"]);
    project.run_git(&["mv", "old.py", "new.py"]);
    for index in 0..2998 {
        match index % 10 {
            0 => project.write_file(&format!("code/m{index}.py"), DOUBLE),
            _ => project.write_file(&format!("data/{index}.bin"), format!("\0{index}")),
        };
    }
    project.commit_all();
    let github = GitHub::from_repository(&project.root);
    let mut job = Job::from_event(&github, "pull_request", &github.build_event_payload());
    job.run_action().assert_success();
    assert_eq!(github.count_posts(), (1, 15));
    assert!(job.runner.read_file("output").contains("annotations=300\n"));
}

#[test]
fn a_read_only_token_gets_annotations_and_a_job_summary() {
    let github = create_pull_request_with_file("a.py", DOUBLE);
    github.lock_state().can_write = false;
    let mut job = Job::new(&github);
    let log = job.run_action().assert_success().stdout;
    assert!(log.contains("\n::notice file=a.py,line=1,title=Types for double::-> int"), "{log}");
    assert!(job.runner.read_file("summary").contains("+def double(n: int) -> int:"));
    assert_eq!(github.count_posts(), (0, 0));
}

#[test]
fn a_signature_that_needs_an_import_is_posted_as_a_diff_with_permalinks() {
    let github = create_pull_request_with_file("a.py", NEEDS_IMPORT);
    let mut job = Job::new(&github);
    job.run_action().assert_success();
    let comment = github.list_comments(FIRST).remove(0);
    let body = comment["body"].as_str().unwrap();
    let url = format!("{}/{REPOSITORY}/blob/{}", github.url, github.parse_pull_request().head);
    assert!(body.starts_with("```diff\n+from ") && body.contains("() -> Iterator[str]:"), "{body}");
    assert!(body.contains(&format!("([line 2]({url}/a.py#L2))")), "{body}");
    let summary = job.runner.read_file("summary");
    assert!(summary.contains("import Iterator") && summary.contains("review --write"), "{summary}");
}

#[test]
fn a_partial_signature_is_only_in_the_job_summary() {
    let github = create_pull_request_with_file("a.py", PARTIAL);
    let mut job = Job::new(&github);
    job.run_action().assert_success();
    assert_eq!(github.count_posts(), (0, 0));
    let summary = job.runner.read_file("summary");
    assert!(summary.contains("### Partly typed") && summary.contains("`-> int`"), "{summary}");
    assert!(summary.contains("`double`: `zork`"), "{summary}");

    job.command.args(["--signatures", "any"]);
    job.run_action().assert_success();
    assert_eq!(github.count_posts(), (1, 1));
}

#[test]
fn a_change_without_python_posts_nothing() {
    let github = create_pull_request_with_file("README.md", "Words\n");
    let mut job = Job::new(&github);
    assert_eq!(
        job.run_action().assert_success().stdout,
        "This pull request changes no Python file.\n"
    );
    assert_eq!(job.runner.read_file("output"), "annotations=0\n");
    assert_eq!(github.lock_state().requests.len(), 1);
}

#[test]
fn a_closed_pull_request_is_skipped() {
    let github = create_pull_request_with_file("a.py", DOUBLE);
    github.lock_state().get_pull(FIRST).is_open = false;
    Job::new(&github).run_action().assert_success();
    assert!(github.lock_state().requests.is_empty());
}

#[test]
fn invalid_configuration_prints_one_error_line_and_writes_nothing() {
    let github = create_pull_request_with_file("a.py", DOUBLE);
    for (name, value, expected) in [
        ("GITHUB_TOKEN", "expired", "::error::GitHub refused the token"),
        ("GITHUB_TOKEN", "two\nlines", "check the secret"),
        ("GITHUB_TOKEN", "", "GITHUB_TOKEN is not set"),
        ("GITHUB_EVENT_NAME", "push", "run this step on `pull_request`"),
        ("GITHUB_EVENT_NAME", "", "use `hintsmith review`"),
        ("GITHUB_EVENT_PATH", "a.py", "not a pull request event"),
    ] {
        let mut job = Job::new(&github);
        job.command.env(name, value);
        job.run_action().assert_rejected(expected);
        assert_eq!(job.runner.read_file("summary"), "");
    }
    assert_eq!(github.count_posts(), (0, 0));
}

#[test]
#[ignore = "needs a repository with the branches main and feature; see tests/README.md"]
fn a_second_run_on_a_local_repository_posts_nothing() {
    let path = std::env::var("HINTSMITH_TEST_REPOSITORY").expect("HINTSMITH_TEST_REPOSITORY");
    let github = GitHub::from_repository(&Path::new(&path).to_real_path().unwrap());
    github.lock_state().get_pull(FIRST).fork = None;
    let mut job = Job::new(&github);
    if let Some(python) = std::env::var_os("HINTSMITH_TEST_PYTHON") {
        job.command.arg("--python").arg(std::path::absolute(python).unwrap());
    }
    let totals = ["first", "second"].map(|name| {
        let start = Instant::now();
        print!("{}", job.run_action().assert_success().stdout);
        let (reviews, comments) = github.count_posts();
        println!("{name} run, {:.1?}: {reviews} reviews, {comments} comments", start.elapsed());
        (reviews, comments)
    });
    let posts = [github.list_reviews(FIRST), github.list_comments(FIRST)].concat();
    // benches/picture.py renders this file.
    let posts_path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("posts.json");
    std::fs::write(posts_path, serde_json::to_vec(&posts).unwrap()).unwrap();
    for post in posts {
        println!("\n{}", post["body"].as_str().unwrap());
    }
    assert_eq!(totals[0].0, 1);
    assert_eq!(totals[0], totals[1]);
}

#[test]
fn trust_project_is_rejected_on_privileged_events() {
    let github = create_pull_request_with_file("a.py", DOUBLE);
    for event in ["pull_request_target", "issue_comment"] {
        let mut job = Job::new(&github);
        job.command.arg("--trust-project").env("GITHUB_EVENT_NAME", event);
        job.run_action().assert_rejected(&format!("it is refused on `{event}`"));
    }
    assert_eq!(github.count_posts(), (0, 0));
    let mut job = Job::new(&github);
    job.command.args(["--trust-project", "--min-confidence", "0.3"]);
    job.run_action().assert_success();
    assert_eq!(github.count_posts(), (1, 1));
}

#[test]
fn no_checker_is_run_from_the_workspace() {
    let github = create_pull_request_with_file("a.py", DOUBLE);
    let mut job = Job::new(&github);
    job.workspace.write_program("bin/mypy", "echo 'Success: no issues'");
    job.command.args(["--checker", "mypy"]).env("PATH", job.workspace.root.join("bin"));
    job.run_action()
        .assert_rejected("mypy is missing, and cannot be installed: python3 is not installed");
}

#[test]
fn files_that_restrict_annotations_are_read_from_the_commit() {
    for (path, text) in [
        ("runtime.txt", "python-2.7.18\n"),
        ("suite.robot", "*** Settings ***\nLibrary    a.py\n"),
        ("Makefile", "all:\n\tmypyc a.py\n"),
    ] {
        let project = Project::with_branches(&[(path, text)]);
        project.write_file("a.py", "def answer():\n    return 42\n").commit_all();
        let github = GitHub::from_repository(&project.root);
        let mut job = Job::new(&github);
        let output = job.run_action().assert_success();
        assert!(output.stdout.contains("::warning file=a.py"), "{path}: {output:#?}");
        assert!(github.list_comments(FIRST).is_empty(), "{path}");
    }
}
