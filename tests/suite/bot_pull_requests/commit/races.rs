//! Concurrent changes, lost responses and repeated runs of the Action.

use axum::http::Method;

use super::COMMAND;
use crate::action::Job;
use crate::bot_pull_requests::{HALF, HALF_ANNOTATED, create_pull_request};
use crate::fake_github::{FIRST, Fault, GitHub};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED};

/// Runs the command, and calls `interfere` while each of the first `count` matching requests waits.
fn run_with_interference(
    github: &GitHub,
    (path_suffix, body_fragment): (&str, &'static str),
    count: usize,
    mut interfere: impl FnMut(),
) {
    let block_next = |_| github.block_request_with_body(Method::POST, path_suffix, body_fragment);
    let blockers: Vec<_> = (0..count).map(block_next).collect();
    std::thread::scope(|scope| {
        scope.spawn(|| github.run_commit());
        for blocker in blockers {
            blocker.wait_until_reached();
            interfere();
        }
    });
}

const FETCH: (&str, &str) = ("git-upload-pack", "");
const REF_UPDATE: (&str, &str) = ("/graphql", "updateRefs");

#[test]
fn a_concurrent_push_is_kept_and_analyzed() {
    for request in [FETCH, REF_UPDATE] {
        let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
        let mut pushed = None;
        run_with_interference(&github, request, 1, || {
            pushed = Some(github.lock_state().push_commit(FIRST, &[("a.py", HALF)]));
        });
        github.assert_committed_on(pushed.unwrap());
        assert_eq!(github.read_text("topic", "a.py"), HALF_ANNOTATED);
    }
}

#[test]
fn a_concurrent_rewind_is_not_undone() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    let earlier = github.get_topic_tip();
    github.lock_state().push_commit(FIRST, &[("secret.txt", "Removed by the rewind")]);
    run_with_interference(&github, REF_UPDATE, 1, || {
        github.lock_state().force_push(FIRST, earlier)
    });
    github.assert_committed_on(earlier);
}

#[test]
fn retries_are_bounded() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    run_with_interference(&github, REF_UPDATE, 4, || {
        github.lock_state().push_commit(FIRST, &[]);
    });
    assert!(github.list_replies()[0].contains("changed during each analysis"));
    assert_eq!(github.read_text("topic", "a.py"), DOUBLE);
}

#[test]
fn a_pull_request_that_is_closed_or_protected_meanwhile_gets_no_commit() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    run_with_interference(&github, FETCH, 1, || github.lock_state().close_pull(FIRST));
    github.lock_state().reopen_pull(FIRST);
    run_with_interference(&github, REF_UPDATE, 1, || {
        github.lock_state().get_repository(FIRST.repository).protected_branches.push("topic");
    });
    let replies = github.list_replies();
    assert!(replies[0].contains("is closed") && replies[1].contains("protected"), "{replies:?}");
    assert_eq!(github.read_text("topic", "a.py"), DOUBLE);
}

#[test]
fn a_502_on_an_applied_update_creates_no_second_commit() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    let parent = github.get_topic_tip();
    let fault = Fault { method: Method::POST, status: 502, is_applied: true, ..Fault::default() };
    run_with_interference(&github, REF_UPDATE, 1, || {
        github.lock_state().faults.push(Fault { path_suffix: "/graphql", ..fault.clone() });
    });
    assert!(github.lock_state().faults.is_empty());
    github.assert_committed_on(parent);
}

#[test]
fn a_repeated_run_commits_nothing_more() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    let parent = github.get_topic_tip();
    let event = github.lock_state().create_comment_event(FIRST, "maintainer", COMMAND);
    let run_action = || Job::from_event(&github, event.name, &event.body).run_action();
    // The first run commits, and fails to post its reply and its error.
    let fault =
        Fault { method: Method::POST, path_suffix: "/comments", status: 422, ..Fault::default() };
    github.lock_state().faults = vec![fault; 2];
    assert_eq!(run_action().status, Some(2));
    assert_eq!(github.read_text("topic", "a.py"), DOUBLE_ANNOTATED);
    let commit = github.get_topic_tip();

    let pushed = github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    run_action().assert_success();
    assert_eq!(github.get_topic_tip(), pushed);

    // The reply alone prevents a commit, after a user has removed the first one.
    github.lock_state().force_push(FIRST, parent);
    run_action().assert_success();
    assert_eq!(github.get_topic_tip(), parent);
    let replies = github.list_replies();
    assert!(replies.len() == 1 && replies[0].contains(&commit.to_string()), "{replies:?}");
}
