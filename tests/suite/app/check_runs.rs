//! Which pull requests are reviewed, and the output of their check runs.

use std::path::Path;
use std::time::Instant;

use axum::http::Method;
use serde_json::json;

use super::database::Database;
use super::server::Deployment;
use super::{
    assert_check_run, assert_reviewed_once, create_deployment, create_deployment_with,
    generate_functions, open_pull,
};
use crate::fake_github::{FIRST, Fault, GitHub};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED};
use hintsmith_system::paths::PathExt;

#[test]
fn the_summary_has_coverage_and_what_was_suggested_and_withheld() {
    let server = create_deployment(Database::Sqlite).start_server();
    assert_check_run(
        &server.run_review(FIRST, "opened"),
        "success",
        &["50.0% before, 100.0% after", "`double`"],
    );

    let user = ("user.py", "from lib import double\n\n(double(1),)[0].upper()\n");
    server.github.lock_state().push_to_branch(FIRST.repository, "main", &[user]);
    let run = server.run_review(open_pull(&server, "lib.py", DOUBLE), "opened");
    assert_check_run(&run, "success", &["1 withheld type<", "`double` `-> int`: ", "user.py"]);
}

#[test]
fn the_check_blocks_a_merge_only_if_the_base_branch_requires_annotations() {
    let required = ("hintsmith.toml", "require-annotations = true\n");
    let server = create_deployment_with(&[required], Database::Sqlite).start_server();
    server
        .github
        .lock_state()
        .push_commit(FIRST, &[("hintsmith.toml", "require-annotations = false\n")]);
    assert_check_run(&server.run_review(FIRST, "opened"), "failure", &["`double`"]);
    server.github.lock_state().push_commit(FIRST, &[("README.md", "Still bare\n")]);
    assert_check_run(&server.run_review(FIRST, "synchronize"), "failure", &["`double`"]);
    server.github.lock_state().push_commit(FIRST, &[("a.py", DOUBLE_ANNOTATED)]);
    assert_check_run(&server.run_review(FIRST, "synchronize"), "success", &[]);
    assert_eq!(server.github.count_posts(), (1, 1));
}

#[test]
fn invalid_settings_are_reported_with_their_line_without_a_retry() {
    let broken = ("pyproject.toml", "[tool.hintsmith]\n\nmax-comments = 'many'\n");
    let deployment = create_deployment_with(&[broken], Database::Sqlite);
    let server = deployment.with_variable("HINTSMITH_RETRY_SECONDS", "3000").start_server();
    assert_check_run(&server.run_review(FIRST, "opened"), "neutral", &["pyproject.toml", "line 3"]);
    assert_eq!(server.github.count_posts(), (0, 0));
}

#[test]
fn a_change_without_python_gets_a_check_run_and_no_review() {
    let server = create_deployment(Database::Sqlite).start_server();
    assert_check_run(
        &server.run_review(open_pull(&server, "a.txt", "Words\n"), "opened"),
        "success",
        &[],
    );
    assert_eq!(server.github.count_posts(), (0, 0));
}

#[test]
fn a_draft_waits_until_it_is_ready() {
    let server = create_deployment(Database::Sqlite).start_server();
    let stale_event = server.github.lock_state().build_pull_event(FIRST, "opened");
    server.github.lock_state().get_pull(FIRST).is_draft = true;
    let draft = server.github.lock_state().build_pull_event(FIRST, "synchronize");
    for event in [draft, stale_event] {
        server.github.deliver_event(&event);
        server.wait_for_empty_queue();
    }
    assert!(
        server.github.list_head_check_runs(FIRST).is_empty()
            && server.github.count_posts() == (0, 0)
    );
    server.github.lock_state().get_pull(FIRST).is_draft = false;
    server.send_pull_event(FIRST, "ready_for_review");
    assert_reviewed_once(&server);
}

#[test]
fn a_closed_pull_request_is_skipped_until_it_is_reopened() {
    let server = create_deployment(Database::Sqlite).start_server();
    let stale_event = server.github.lock_state().build_pull_event(FIRST, "opened");
    server.github.lock_state().close_pull(FIRST);
    server.send_pull_event(FIRST, "closed");
    server.deliver_event(&stale_event);
    server.wait_for_empty_queue();
    assert!(
        server.github.list_head_check_runs(FIRST).is_empty()
            && server.github.count_posts() == (0, 0)
    );
    server.github.lock_state().reopen_pull(FIRST);
    server.send_pull_event(FIRST, "reopened");
    assert_reviewed_once(&server);
}

#[test]
fn a_new_base_is_reviewed_although_the_head_is_the_same() {
    let server = create_deployment(Database::Sqlite).start_server();
    let mut state = server.github.lock_state();
    let lower_commit = state.push_to_branch(FIRST.repository, "stack/one", &[("b.py", DOUBLE)]);
    let pull = state.open_from_branch(FIRST.repository, "stack/one", &[("c.txt", "c")]);
    state.get_repository(FIRST.repository).set_branch("stack/two", lower_commit);
    state.get_pull(pull).base_branch = "stack/two".into();
    drop(state);
    server.run_review(pull, "opened");
    assert_eq!(server.github.count_posts(), (0, 0));

    server.github.lock_state().get_pull(pull).base_branch = "main".into();
    let event = server.github.lock_state().build_pull_event(pull, "edited");
    server.deliver_event(
        &event.with_fields(json!({"changes": {"base": {"ref": {"from": "stack/two"}}}})),
    );
    server.wait_for_empty_queue();
    assert_eq!(server.github.count_posts(), (1, 1));
}

#[test]
fn a_head_that_the_api_does_not_show_yet_is_waited_for() {
    let server = create_deployment(Database::Sqlite).start_server();
    server.github.lock_state().push_commit(FIRST, &[("a.py", &generate_functions(&["newer"]))]);
    server.github.lock_state().get_pull(FIRST).lagging_reads = 2;
    server.send_pull_event(FIRST, "synchronize");
    assert_reviewed_once(&server);
    assert_eq!(server.github.lock_state().get_repository(FIRST.repository).check_runs.len(), 1);
}

#[test]
fn a_502_on_an_applied_write_creates_no_duplicate() {
    let server = create_deployment(Database::Sqlite).start_server();
    let writes = [(Method::POST, "/check-runs"), (Method::POST, "/reviews"), (Method::PATCH, "")];
    server.github.lock_state().faults.extend(writes.map(|(method, path_suffix)| Fault {
        method,
        path_suffix,
        status: 502,
        is_applied: true,
        ..Fault::default()
    }));
    server.send_pull_event(FIRST, "opened");
    assert_reviewed_once(&server);
    assert!(server.github.lock_state().faults.is_empty());
}

#[test]
fn another_apps_check_run_with_the_same_name_is_ignored() {
    let server = create_deployment(Database::Sqlite).start_server();
    let head = server.github.lock_state().get_pull(FIRST).get_head().to_string();
    server.github.lock_state().get_repository(FIRST.repository).check_runs.push(json!({
        "id": 1, "app": {"id": 1, "slug": "staging"}, "name": "hintsmith", "head_sha": head,
        "external_id": "1", "status": "in_progress", "conclusion": null,
    }));
    server.send_pull_event(FIRST, "opened");
    server.wait_for_empty_queue();
    assert_check_run(&server.github.list_head_check_runs(FIRST)[1], "success", &[]);
}

#[test]
#[ignore = "needs a repository with the branches main and feature; see tests/README.md"]
fn a_real_pull_request_on_both_databases() {
    let path = std::env::var("HINTSMITH_TEST_REPOSITORY").expect("HINTSMITH_TEST_REPOSITORY");
    for database in [Database::Sqlite, Database::Postgres] {
        let github = GitHub::from_repository(&Path::new(&path).to_real_path().unwrap());
        let server = Deployment::new(github, database).start_server();
        let totals = ["opened", "synchronize"].map(|action| {
            let start = Instant::now();
            assert_check_run(&server.run_review(FIRST, action), "success", &[]);
            let (reviews, comments) = server.github.count_posts();
            let time = start.elapsed();
            println!("{database:?}, {action}, {time:.1?}: {reviews} reviews, {comments} comments");
            (reviews, comments)
        });
        println!(
            "{}",
            server.get_completed_check_run(FIRST)["output"]["summary"].as_str().unwrap()
        );
        assert_eq!(totals[0].0, 1);
        assert_eq!(totals[0], totals[1]);
    }
}
