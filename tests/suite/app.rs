//! `hintsmith serve`, against the fake GitHub.

/// Generates one test per database for each function that takes a `Database`.
macro_rules! on_both_databases {
    ($($name:ident),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $name() { super::$name(super::Database::Sqlite) })*
        }
        mod postgres {
            $(#[test] fn $name() { super::$name(super::Database::Postgres) })*
        }
    };
}

mod chaos;
mod check_runs;
mod commands;
pub mod database;
mod feedback;
mod outages;
mod queue;
mod receiving;
mod recovery;
mod relay;
mod required;
mod responses;
mod sandbox;
mod secrets;
pub mod server;
mod tls;
mod uploads;
mod workers;

use serde_json::Value;

use crate::fake_github::{FIRST, GitHub, INSTALLATION, PullId, REPOSITORY};
use crate::support::DOUBLE;
use database::Database;
use server::{Deployment, Server};

/// `FIRST` comes from a fork, and adds `DOUBLE` in `a.py` to a repository with `files`.
fn create_deployment_with(files: &[(&str, &str)], database: Database) -> Deployment {
    let github = GitHub::new();
    github.lock_state().add_repository(REPOSITORY, INSTALLATION, files);
    github.lock_state().open_from_fork(FIRST.repository, &[("a.py", DOUBLE)]);
    Deployment::new(github, database)
}

fn create_deployment(database: Database) -> Deployment {
    create_deployment_with(&[("README.md", "Words\n")], database)
}

/// Functions that each get one suggestion, `-> int`.
fn generate_functions(names: &[impl AsRef<str>]) -> String {
    names
        .iter()
        .map(|name| DOUBLE.replace("double", name.as_ref()))
        .collect::<Vec<_>>()
        .join("\n\n")
}

fn open_pull(server: &Server, path: &str, text: &str) -> PullId {
    server.github.lock_state().open_from_fork(FIRST.repository, &[(path, text)])
}

/// A pull request like `FIRST`, in a new repository.
fn open_pull_in(server: &Server, name: &str, installation: u64) -> PullId {
    let mut state = server.github.lock_state();
    let repository = state.add_repository(name, installation, &[]);
    state.open_from_fork(repository, &[("a.py", DOUBLE)])
}

fn count_requests(server: &Server, method: &str, path_suffix: &str) -> usize {
    let requests = &server.github.lock_state().requests;
    requests
        .iter()
        .filter(|request| request.starts_with(method) && request.ends_with(path_suffix))
        .count()
}

#[track_caller]
fn assert_check_run(run: &Value, conclusion: &str, fragments: &[&str]) {
    let summary = run["output"]["summary"].as_str().unwrap();
    assert_eq!(run["conclusion"], conclusion, "{summary}");
    for fragment in fragments {
        assert!(summary.contains(fragment), "no {fragment:?} in: {summary}");
    }
}

/// `FIRST` has one review of one comment, and one check run, which succeeded.
#[track_caller]
fn assert_reviewed_once(server: &Server) {
    server.wait_for_empty_queue();
    assert_check_run(&server.get_completed_check_run(FIRST), "success", &[]);
    assert_eq!(server.github.count_posts(), (1, 1));
}
