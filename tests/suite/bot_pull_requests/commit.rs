//! `/hintsmith commit` through the Action.

mod app;
mod races;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use git2::Oid;
use serde_json::json;

use super::{FOLLOW_UP, HALF, HALF_ANNOTATED, create_pull_request, create_repository, get_pull_id};
use crate::action::Job;
use crate::fake_github::{FIRST, GitHub};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project};

const COMMAND: &str = "/hintsmith commit";

impl GitHub {
    /// The tip of `topic` is a signed commit on `parent`, and the only reply names it.
    #[track_caller]
    fn assert_committed_on(&self, parent: Oid) {
        let replies = self.list_replies();
        let mut state = self.lock_state();
        let repository = state.get_repository(FIRST.repository);
        let tip = repository.get_branch("topic").unwrap();
        let parents: Vec<_> = repository.git.find_commit(tip).unwrap().parent_ids().collect();
        assert_eq!(parents, [parent], "{replies:?}");
        assert!(repository.signed.contains_key(&tip));
        let expected = format!("Committed the annotations in {tip}.");
        assert!(replies.len() == 1 && replies[0].starts_with(&expected), "{replies:?}");
    }

    #[track_caller]
    fn run_commit(&self) {
        self.run_command("maintainer", COMMAND).assert_success();
    }

    fn get_topic_tip(&self) -> Oid {
        self.get_branch_tip("topic").unwrap()
    }

    fn resolve_thread_on(&self, path: &str) {
        let mut comments = self.list_comments(FIRST).into_iter();
        let comment = comments.find(|comment| comment["path"] == path).unwrap();
        let mut state = self.lock_state();
        state.get_repository(FIRST.repository).resolved_threads.push(comment["id"].clone());
    }
}

#[test]
fn the_patch_and_its_imports_become_one_signed_commit_without_a_second_review() {
    let paths = "from pathlib import Path\n\n\ndef home() -> Path:\n    return Path('a')\n";
    let user = "from paths import home\n\n\ndef locate(n: int):\n    return home()\n";
    let base = [("paths.py", paths), ("old.py", HALF)];
    let github = create_pull_request(&base, &[("a.py", DOUBLE), ("user.py", user)]);
    github.run_pull_event(FIRST, "opened");
    let (parent, posts) = (github.get_topic_tip(), github.count_posts());

    github.run_commit();
    github.assert_committed_on(parent);
    assert!(github.list_replies()[0].contains("`GITHUB_TOKEN` starts no workflows"));
    let user = github.read_text("topic", "user.py");
    assert!(user.contains("def locate(n: int) -> Path:") && user.contains("import Path"), "{user}");
    assert_eq!(github.read_text("topic", "a.py"), DOUBLE_ANNOTATED);
    assert_eq!(github.read_text("topic", "old.py"), HALF);
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!(github.count_posts(), posts);

    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!(github.count_posts(), (posts.0 + 1, posts.1 + 1));
}

#[test]
fn modes_encodings_and_line_endings_are_kept() {
    let encode_latin1 = |code: &str| [b"# coding: latin-1\n# \xe9\n", code.as_bytes()].concat();
    let add_bom_and_crlf = |code: &str| format!("\u{feff}{}", code.replace('\n', "\r\n"));
    let project = Project::with_branches(&[]);
    project.write_file("run me.py", DOUBLE).write_file("wïn.py", add_bom_and_crlf(DOUBLE));
    project.write_file("latin.py", encode_latin1(DOUBLE));
    std::fs::set_permissions(project.root.join("run me.py"), Permissions::from_mode(0o755))
        .unwrap();
    project.commit_all();
    let github = GitHub::from_repository(&project.root);
    let branch = "fix/#1/protection";
    let mut state = github.lock_state();
    let pull = state.get_pull(FIRST);
    (pull.fork, pull.head_branch) = (None, branch.into());
    let head = pull.get_head();
    state.force_push(FIRST, head);
    drop(state);

    github.run_commit();
    let mut state = github.lock_state();
    let repository = state.get_repository(FIRST.repository);
    let read_file = |path| repository.read_file(branch, path).unwrap();
    assert_eq!(read_file("run me.py"), (0o100755, DOUBLE_ANNOTATED.into()));
    assert_eq!(read_file("wïn.py"), (0o100644, add_bom_and_crlf(DOUBLE_ANNOTATED).into()));
    assert_eq!(read_file("latin.py"), (0o100644, encode_latin1(DOUBLE_ANNOTATED)));
}

#[test]
fn a_rejected_command_gets_one_reply_and_changes_nothing() {
    type Setup = fn(&mut crate::fake_github::State);
    let cases: [(&str, Setup, &str); 9] = [
        ("stranger", |_| {}, "write access"),
        ("maintainer", |state| state.close_pull(FIRST), "is closed"),
        ("maintainer", |state| state.merge_pull(FIRST), "is closed"),
        (
            "maintainer",
            |state| state.get_repository(FIRST.repository).protected_branches.push("topic"),
            "protected branch",
        ),
        (
            "maintainer",
            |state| state.get_repository(FIRST.repository).branch_rules.push(("topic", "update")),
            "protected branch",
        ),
        ("maintainer", |state| state.get_pull(FIRST).head_branch = "main".into(), "default branch"),
        ("maintainer", |state| state.get_pull(FIRST).head_branch = "absent".into(), "is deleted"),
        (
            "maintainer",
            |state| state.get_pull(FIRST).head_branch = super::SCHEDULED.into(),
            "hintsmith made this",
        ),
        (
            "maintainer",
            |state| _ = state.push_commit(FIRST, &[("a.py", DOUBLE_ANNOTATED)]),
            "nothing to add",
        ),
    ];
    for (login, apply_setup, expected) in cases {
        let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
        apply_setup(&mut github.lock_state());
        let tips = ["topic", "main"].map(|branch| github.get_branch_tip(branch));
        let event = github.lock_state().create_comment_event(FIRST, login, COMMAND);
        for _ in 0..2 {
            Job::from_event(&github, event.name, &event.body).run_action().assert_success();
        }
        let replies = github.list_replies();
        assert!(replies.len() == 1 && replies[0].contains(expected), "{expected}: {replies:?}");
        assert_eq!(["topic", "main"].map(|branch| github.get_branch_tip(branch)), tips);
        let requests = github.lock_state().requests.clone();
        assert!(!requests.iter().any(|request| request.ends_with("/git/trees")), "{expected}");
    }
}

#[test]
fn a_ruleset_that_requires_signatures_allows_the_commit() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.lock_state().get_repository(FIRST.repository).branch_rules =
        vec![("topic", "required_signatures"), ("topic", "non_fast_forward"), ("main", "update")];
    let parent = github.get_topic_tip();
    github.run_commit();
    github.assert_committed_on(parent);
}

#[test]
fn a_fork_falls_back_to_a_follow_up_after_the_merge() {
    let github = create_repository(&[]);
    github.lock_state().open_from_fork(FIRST.repository, &[("a.py", DOUBLE)]);
    github.run_commit();
    assert!(github.list_replies()[0].contains("cannot commit to a fork, so a follow-up"));
    assert_eq!(github.count_writes(), 1);

    github.lock_state().merge_pull(FIRST);
    github.run_schedule();
    assert_eq!(github.list_bot_pulls(), json!([[FOLLOW_UP, "main"]]));
    assert_eq!(github.read_text(FOLLOW_UP, "a.py"), DOUBLE_ANNOTATED);
}

#[test]
fn resolved_suggestions_are_left_out() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE), ("b.py", HALF), ("c.py", DOUBLE)]);
    github.run_pull_event(FIRST, "opened");
    github.resolve_thread_on("a.py");
    github.resolve_thread_on("c.py");
    github.run_commit();
    let texts = ["a.py", "b.py", "c.py"].map(|path| github.read_text("topic", path));
    assert_eq!(texts, [DOUBLE, HALF_ANNOTATED, DOUBLE]);
}

#[test]
fn a_closed_follow_up_is_left_out_and_the_commit_is_reviewed_only_on_request() {
    let settings = ("hintsmith.toml", "mode = 'follow-up'");
    let github = create_pull_request(&[settings], &[("a.py", DOUBLE)]);
    github.run_pull_event(FIRST, "opened");
    github.lock_state().close_pull(get_pull_id(2));
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    github.run_commit();
    let texts = ["a.py", "b.py"].map(|path| github.read_text("topic", path));
    assert_eq!(texts, [DOUBLE, HALF_ANNOTATED]);

    // Without its marker, the closed follow-up declines nothing, so `a.py` has a new finding.
    github.lock_state().get_pull(get_pull_id(2)).body = "".into();
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!((github.list_bot_pulls(), github.count_posts()), (json!([]), (0, 0)));
    github.run_command("maintainer", "/hintsmith review").assert_success();
    assert_eq!(github.list_bot_pulls(), json!([[FOLLOW_UP, "topic"]]));
}

#[test]
fn the_commit_closes_the_follow_up_and_a_later_push_opens_another() {
    let settings = ("hintsmith.toml", "mode = 'follow-up'");
    let github = create_pull_request(&[settings], &[("a.py", DOUBLE)]);
    github.run_pull_event(FIRST, "opened");
    github.run_commit();
    assert_eq!((github.list_bot_pulls(), github.get_branch_tip(FOLLOW_UP)), (json!([]), None));
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    assert_eq!(github.run_pull_event(FIRST, "synchronize"), "Opened #3.\n");
}

#[test]
fn a_users_copy_of_the_marker_does_not_suppress_the_review() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    let forged = format!("Done\n\n<!-- hintsmith: reply-1 commit-{} -->", github.get_topic_tip());
    github.lock_state().create_comment_event(FIRST, "contributor", &forged);
    github.run_pull_event(FIRST, "opened");
    assert_eq!(github.count_posts(), (1, 1));
}
