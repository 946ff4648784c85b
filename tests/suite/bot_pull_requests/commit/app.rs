//! `/hintsmith commit` and its button through the App.

use axum::http::Method;
use serde_json::{Value, json};

use super::COMMAND;
use crate::app::database::Database;
use crate::app::server::{Deployment, Server};
use crate::bot_pull_requests::{HALF, HALF_ANNOTATED, create_pull_request};
use crate::fake_github::{FIRST, INSTALLATION};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED};

const DATABASES: [Database; 2] = [Database::Sqlite, Database::Postgres];

fn create_deployment(base: &[(&str, &str)], database: Database) -> Deployment {
    Deployment::new(create_pull_request(base, &[("a.py", DOUBLE)]), database)
}

fn send_command(server: &Server) {
    let event = server.github.lock_state().create_comment_event(FIRST, "maintainer", COMMAND);
    server.deliver_event(&event);
}

fn click_button(server: &Server, run: &Value, login: &str) {
    let event =
        server.github.lock_state().build_check_run_event(FIRST.repository, run, "requested_action");
    let identifier = &run["actions"][0]["identifier"];
    let fields =
        json!({"requested_action": {"identifier": identifier}, "sender": {"login": login}});
    server.deliver_event(&event.with_fields(fields));
    server.wait_for_empty_queue();
}

#[test]
fn the_button_commits_once_and_the_required_check_passes() {
    for database in DATABASES {
        let settings = ("hintsmith.toml", "require-annotations = true");
        let server = create_deployment(&[settings], database).start_server();
        let (github, run) = (&server.github, server.run_review(FIRST, "opened"));
        let parent = github.get_topic_tip();
        assert_eq!(run["conclusion"], "failure");

        click_button(&server, &run, "stranger");
        assert_eq!(github.get_topic_tip(), parent);
        assert!(github.list_replies()[0].contains("write access"));
        github.lock_state().get_pull(FIRST).conversation.clear();

        click_button(&server, &run, "maintainer");
        click_button(&server, &run, "maintainer");
        github.assert_committed_on(parent);
        assert!(!github.list_replies()[0].contains("GITHUB_TOKEN"));
        assert_eq!(server.run_review(FIRST, "synchronize")["conclusion"], "success");
        assert_eq!(github.count_posts(), (1, 1));
        assert_eq!(server.get_metric(r#"hintsmith_suggestions{state="accepted"}"#), Some(1.0));

        github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
        assert_eq!(server.run_review(FIRST, "synchronize")["conclusion"], "failure");
        assert_eq!(github.count_posts(), (2, 2));
    }
}

#[test]
fn a_recorded_commit_is_still_analyzed_for_the_required_check() {
    let settings = ("hintsmith.toml", "require-annotations = true");
    let server = create_deployment(&[settings], Database::Sqlite).start_server();
    let github = &server.github;
    let body = format!("Done\n\n<!-- hintsmith: reply-1 commit-{} -->", github.get_topic_tip());
    let reply = json!({"body": body, "user": {"login": "github-actions[bot]", "type": "Bot"}});
    github.lock_state().get_pull(FIRST).conversation.push(reply);
    assert_eq!(server.run_review(FIRST, "opened")["conclusion"], "failure");
    assert_eq!(github.count_posts(), (0, 0));
}

#[test]
fn a_push_that_races_the_update_is_analyzed_and_gets_no_review() {
    for database in DATABASES {
        let server = create_deployment(&[], database).start_server();
        let github = &server.github;
        let update = github.block_request_with_body(Method::POST, "/graphql", "updateRefs");
        send_command(&server);
        update.wait_until_reached();
        let pushed = github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
        server.send_pull_event(FIRST, "synchronize");
        drop(update);
        server.wait_for_empty_queue();
        github.assert_committed_on(pushed);
        let texts = ["a.py", "b.py"].map(|path| github.read_text("topic", path));
        assert_eq!(texts, [DOUBLE_ANNOTATED, HALF_ANNOTATED]);
        assert_eq!(server.run_review(FIRST, "synchronize")["conclusion"], "success");
        assert_eq!(github.count_posts(), (0, 0));
    }
}

#[test]
fn a_queued_command_survives_later_pushes_and_a_crash_after_the_update() {
    for database in DATABASES {
        let deployment = create_deployment(&[], database).with_variable("HINTSMITH_WORKERS", "0");
        let receiver = deployment.with_variable("HINTSMITH_LEASE_SECONDS", "3").start_server();
        let github = &receiver.github;
        send_command(&receiver);
        for path in ["b.py", "c.py"] {
            github.lock_state().push_commit(FIRST, &[(path, HALF)]);
            receiver.send_pull_event(FIRST, "synchronize");
        }
        assert_eq!(receiver.get_metric("hintsmith_queued_jobs"), Some(2.0));
        let parent = github.get_topic_tip();

        let update = github.block_request_with_body(Method::POST, "/graphql", "updateRefs");
        let mut worker = receiver.start_another(&[("HINTSMITH_WORKERS", "1")]);
        update.wait_until_reached();
        let reply_lookup = github.block_request(Method::GET, "/issues/1/comments");
        drop(update);
        reply_lookup.wait_until_reached();
        worker.kill_process();
        drop(reply_lookup);

        receiver.start_another(&[("HINTSMITH_WORKERS", "1")]).wait_for_empty_queue();
        github.assert_committed_on(parent);
        assert_eq!(github.count_posts(), (0, 0));
    }
}

#[test]
fn a_dismissed_suggestion_is_left_out() {
    let server = create_deployment(&[], Database::Sqlite).start_server();
    let github = &server.github;
    server.run_review(FIRST, "opened");
    let comment = &github.list_comments(FIRST)[0];
    let deletion = github.lock_state().delete_comment(FIRST, comment);
    server.deliver_event(&deletion);
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    send_command(&server);
    server.wait_for_empty_queue();
    let texts = ["a.py", "b.py"].map(|path| github.read_text("topic", path));
    assert_eq!(texts, [DOUBLE, HALF_ANNOTATED]);
}

#[test]
fn a_missing_checker_or_permission_is_named_and_nothing_is_committed() {
    for (base, access, expected) in [
        (("mypy.ini", "[mypy]\n"), "write", "mypy"),
        (("README.md", ""), "read", "`contents: write`"),
    ] {
        let server = create_deployment(&[base], Database::Sqlite).start_server();
        let github = &server.github;
        github.lock_state().installations.get_mut(&INSTALLATION).unwrap()["contents"] =
            access.into();
        send_command(&server);
        server.wait_for_empty_queue();
        let replies = github.list_replies();
        assert!(replies.len() == 1 && replies[0].contains(expected), "{replies:?}");
        assert_eq!(github.read_text("topic", "a.py"), DOUBLE);
    }
}
