//! The check run as a required status check.

use serde_json::{Value, json};

use super::database::Database;
use super::server::Server;
use super::{
    assert_check_run, assert_reviewed_once, count_requests, create_deployment,
    create_deployment_with,
};
use crate::fake_github::{Event, FIRST, INSTALLATION, REPOSITORY};
use crate::reports::{NEEDS_IMPORT, PARTIAL};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED, extract_column, wait_until};

on_both_databases![queued_review_requests_are_coalesced];

fn start_with_failed_check() -> Server {
    let settings = ("hintsmith.toml", "require-annotations = true\n");
    let server = create_deployment_with(&[settings], Database::Sqlite).start_server();
    assert_eq!(server.run_review(FIRST, "opened")["conclusion"], "failure");
    server
}

fn deliver_and_list_conclusions(server: &Server, event: &Event) -> Value {
    server.deliver_event(event);
    server.wait_for_empty_queue();
    extract_column(&server.github.list_head_check_runs(FIRST).into(), "conclusion")
}

#[test]
fn ignoring_a_pull_request_lets_it_be_merged() {
    let server = start_with_failed_check();
    let create_ignore_event =
        |login| server.github.lock_state().create_comment_event(FIRST, login, "/hintsmith ignore");
    assert_eq!(
        deliver_and_list_conclusions(&server, &create_ignore_event("stranger")),
        json!(["failure"])
    );
    assert_eq!(
        deliver_and_list_conclusions(&server, &create_ignore_event("maintainer")),
        json!(["failure", "success"])
    );
}

#[test]
fn only_a_dismissal_with_write_access_unblocks_the_merge() {
    let server = start_with_failed_check();
    let comment = &server.github.list_comments(FIRST)[0];
    let create_resolved_event =
        || server.github.lock_state().build_thread_event(FIRST, comment, "resolved");
    let by_author =
        create_resolved_event().with_fields(json!({"sender": {"login": "contributor"}}));
    assert_eq!(deliver_and_list_conclusions(&server, &by_author), json!(["failure"]));
    assert_eq!(server.get_metric(r#"hintsmith_suggestions{state="dismissed"}"#), Some(0.0));
    assert_eq!(
        deliver_and_list_conclusions(&server, &create_resolved_event()),
        json!(["failure", "success"])
    );
}

#[test]
fn a_diff_blocks_the_merge_until_it_is_dismissed_and_a_partial_signature_does_not() {
    let server = start_with_failed_check();
    server.github.lock_state().push_commit(FIRST, &[("a.py", PARTIAL), ("b.py", NEEDS_IMPORT)]);
    let url = format!("{}/{REPOSITORY}/blob/", server.github.url);
    assert_check_run(&server.run_review(FIRST, "synchronize"), "failure", &["`iter_paths`", &url]);
    let comment = &server.github.list_comments(FIRST)[1];
    assert!(comment["body"].as_str().unwrap().starts_with("```diff\n"), "{comment}");
    let event = server.github.lock_state().build_thread_event(FIRST, comment, "resolved");
    assert_eq!(deliver_and_list_conclusions(&server, &event), json!(["failure", "success"]));
    let run = server.github.list_head_check_runs(FIRST).remove(1);
    assert_check_run(&run, "success", &["### Partly typed", "`double`"]);
    assert_eq!(server.github.count_posts(), (2, 2));
}

#[test]
fn an_annotation_removed_in_a_fork_is_dismissed_only_at_the_merge() {
    let server = create_deployment(Database::Sqlite).start_server();
    let count_dismissed = || server.get_metric(r#"hintsmith_suggestions{state="dismissed"}"#);
    server.run_review(FIRST, "opened");
    for text in [DOUBLE_ANNOTATED, DOUBLE] {
        server.github.lock_state().push_commit(FIRST, &[("a.py", text)]);
        server.run_review(FIRST, "synchronize");
    }
    assert_eq!(count_dismissed(), Some(0.0));
    server.github.lock_state().merge_pull(FIRST);
    server.run_review(FIRST, "closed");
    assert_eq!(count_dismissed(), Some(1.0));
}

#[test]
fn a_merge_queue_commit_gets_a_passing_check_run() {
    let server = create_deployment(Database::Sqlite).start_server();
    let branch = "gh-readonly-queue/main/pr-1-0123";
    let head =
        server.github.lock_state().push_to_branch(FIRST.repository, branch, &[("a.py", DOUBLE)]);
    let create_push_event = |is_deleted: bool| {
        Event::from_example("push", "").with_fields(json!({
            "ref": format!("refs/heads/{branch}"),
            "after": head.to_string(),
            "deleted": is_deleted,
            "repository": {"id": FIRST.repository, "full_name": REPOSITORY},
            "installation": {"id": INSTALLATION},
        }))
    };
    assert_eq!(
        [false, false, true]
            .map(|is_deleted| server.github.deliver_event(&create_push_event(is_deleted))),
        [202, 202, 200]
    );
    server.wait_for_empty_queue();
    let runs =
        server.github.lock_state().get_repository(FIRST.repository).check_runs.clone().into();
    assert_eq!(extract_column(&runs, "head_sha"), json!([head.to_string()]));
    assert_eq!(extract_column(&runs, "conclusion"), json!(["success"]));
}

#[test]
fn a_ready_pull_request_that_the_api_still_shows_as_a_draft_is_waited_for() {
    let server = create_deployment(Database::Sqlite).start_server();
    server.github.lock_state().get_pull(FIRST).is_draft = true;
    let event = server.github.lock_state().build_pull_event(FIRST, "ready_for_review");
    let ready = json!({"draft": false, "updated_at": "2999-01-01T00:00:00Z"});
    server.deliver_event(&event.with_fields(json!({"pull_request": ready})));
    wait_until("the first read", || count_requests(&server, "GET", "/pulls/1") > 0);
    server.github.lock_state().get_pull(FIRST).is_draft = false;
    assert_reviewed_once(&server);
}

fn queued_review_requests_are_coalesced(database: Database) {
    let server = create_deployment(database).with_variable("HINTSMITH_WORKERS", "0").start_server();
    for _ in 0..3 {
        let event = server.github.lock_state().build_pull_event(FIRST, "edited");
        server.deliver_event(
            &event.with_fields(json!({"changes": {"base": {"ref": {"from": "other"}}}})),
        );
    }
    assert_eq!(server.get_metric("hintsmith_queued_jobs"), Some(1.0));
}
