//! Commands in comments, and the follow-ups that they lead to.

use axum::http::Method;
use serde_json::json;

use super::{FOLLOW_UP, HALF, HALF_ANNOTATED, create_pull_request, create_repository, get_pull_id};
use crate::fake_github::FIRST;
use crate::support::{DOUBLE, DOUBLE_ANNOTATED};

#[test]
fn apply_carries_imports_and_signatures_outside_the_diff_to_the_authors_branch() {
    let steps: String = (0..8).map(|index| format!("    print({index})\n")).collect();
    let format_module = |name| {
        format!("import pathlib\n\n\ndef home():\n{steps}    return pathlib.Path('{name}')\n")
    };
    let user = "from paths import home\n\n\ndef where():\n    return home()\n";
    let base = [
        ("paths.py", &*format_module("a")),
        ("old.py", HALF),
        ("hintsmith.toml", "min-confidence = 0.4\nscope = 'changed'"),
    ];
    let github =
        create_pull_request(&base, &[("paths.py", &format_module("b")), ("user.py", user)]);
    let topic = github.get_branch_tip("topic");

    github.run_command("maintainer", "/hintsmith apply\r\n\r\nThanks").assert_success();
    assert_eq!(github.list_replies(), ["Opened #2."]);
    assert_eq!(github.list_bot_pulls(), json!([[FOLLOW_UP, "topic"]]));
    assert!(github.read_text(FOLLOW_UP, "paths.py").contains("def home() -> pathlib.Path:"));
    let user = github.read_text(FOLLOW_UP, "user.py");
    assert!(user.contains("def where() -> ") && user.contains("pathlib"), "{user}");
    assert_eq!(
        (github.read_text(FOLLOW_UP, "old.py"), github.get_branch_tip("topic")),
        (HALF.into(), topic)
    );
}

#[test]
fn follow_ups_skip_edited_bodies_and_moved_functions() {
    let edited = DOUBLE.replace("n * 2", "n + n");
    let base = [("a.py", DOUBLE), ("b.py", &format!("limit = 1\n{HALF}"))];
    let new = format!("{HALF}def name():\n    return 'a'\n");
    let github =
        create_pull_request(&base, &[("a.py", &edited), ("b.py", "limit = 1\n"), ("c.py", &new)]);
    github.run_command("maintainer", "/hintsmith apply").assert_success();
    assert_eq!(github.read_text(FOLLOW_UP, "a.py"), edited);
    assert_eq!(github.read_text(FOLLOW_UP, "c.py"), new.replace("name()", "name() -> str"));
    github.run_command("maintainer", "/hintsmith stubs").assert_success();
    let read_stub = |path| {
        github.lock_state().get_repository(FIRST.repository).read_file("hintsmith/pr-1-stubs", path)
    };
    assert!(read_stub("c.pyi").is_some() && read_stub("a.pyi").is_none());
}

#[test]
fn stubs_get_a_separate_pull_request_and_are_not_offered_again_once_closed() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith stubs").assert_success();
    let branch = "hintsmith/pr-1-stubs";
    assert_eq!(github.list_bot_pulls(), json!([[branch, "topic"]]));
    assert!(github.read_text(branch, "a.pyi").contains("def double(n: int) -> int: ..."));
    assert_eq!(github.read_text(branch, "a.py"), DOUBLE);
    assert!(github.get_description(2).contains("50.0% before, 100.0% after"));

    github.lock_state().close_pull(get_pull_id(2));
    github.run_command("maintainer", "/hintsmith stubs").assert_success();
    assert_eq!(github.list_bot_pulls(), json!([]));
    assert!(github.list_replies()[1].contains("closed before"));
}

#[test]
fn unauthorized_and_unknown_commands_get_one_reply_each_and_change_nothing() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    for text in ["/hintsmith apply", "/hintsmith ignore"] {
        github.run_command("stranger", text).assert_success();
    }
    let event =
        github.lock_state().create_comment_event(FIRST, "maintainer", "/hintsmith @everyone");
    for _ in 0..2 {
        crate::action::Job::from_event(&github, event.name, &event.body)
            .run_action()
            .assert_success();
    }
    for text in ["Try `/hintsmith apply`", "> /hintsmith apply", "/hintsmithy apply"] {
        github.run_command("maintainer", text).assert_success();
    }
    let replies = github.list_replies();
    assert!(replies[..2].iter().all(|reply| reply.starts_with("Only people with write access")));
    assert!(replies[2].starts_with("That is not a command") && !replies[2].contains('@'));
    assert_eq!((replies.len(), github.count_writes()), (3, 3));
    assert!(github.run_pull_event(FIRST, "synchronize").starts_with("Posted a review"));
}

#[test]
fn ignore_silences_a_pull_request_until_a_review_is_asked_for() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith ignore").assert_success();
    assert!(github.run_pull_event(FIRST, "synchronize").contains("is ignored"));
    assert_eq!(github.count_posts(), (0, 0));

    github.run_command("maintainer", "/hintsmith review").assert_success();
    assert_eq!(github.count_posts(), (1, 1));
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!((github.count_posts(), github.list_replies().len()), ((2, 2), 2));
}

#[test]
fn a_marker_in_a_users_comment_is_ignored() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.lock_state().create_comment_event(
        FIRST,
        "stranger",
        "Hush\n\n<!-- hintsmith: reply-1 ignore -->",
    );
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!(github.count_posts(), (1, 1));
}

#[test]
fn a_follow_up_is_updated_on_pushes_and_closes_with_its_pull_request() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith apply").assert_success();
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    assert_eq!(github.run_pull_event(FIRST, "synchronize"), "Updated #2.\n");
    assert_eq!(
        (github.read_text(FOLLOW_UP, "b.py"), github.count_posts()),
        (HALF_ANNOTATED.into(), (0, 0))
    );
    assert!(github.run_pull_event(get_pull_id(2), "opened").contains("hintsmith made this"));

    github.lock_state().close_pull(FIRST);
    github.run_pull_event(FIRST, "closed");
    assert_eq!((github.list_bot_pulls(), github.get_branch_tip(FOLLOW_UP)), (json!([]), None));
}

#[test]
fn a_follow_up_moves_to_the_base_branch_with_the_merge() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith apply").assert_success();
    github.lock_state().merge_pull(FIRST);
    github.run_pull_event(FIRST, "closed");
    assert_eq!(github.list_bot_pulls(), json!([[FOLLOW_UP, "main"]]));
}

#[test]
fn the_follow_up_mode_opens_a_pull_request_instead_of_comments() {
    let github =
        create_pull_request(&[("hintsmith.toml", "mode = 'follow-up'")], &[("a.py", DOUBLE)]);
    assert_eq!(github.run_pull_event(FIRST, "opened"), "Opened #2.\n");
    assert_eq!(
        (github.read_text(FOLLOW_UP, "a.py"), github.count_posts()),
        (DOUBLE_ANNOTATED.into(), (0, 0))
    );

    github.lock_state().merge_pull(get_pull_id(2));
    assert_eq!(github.run_pull_event(FIRST, "synchronize"), "There is nothing to add.\n");
    assert_eq!((github.list_bot_pulls(), github.list_replies().len()), (json!([]), 0));
}

#[test]
fn the_scheduled_run_follows_up_a_merged_fork_once() {
    let github = create_repository(&[("old.py", HALF)]);
    github.lock_state().open_from_fork(FIRST.repository, &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith apply").assert_success();
    assert!(github.list_replies()[0].contains("after the merge"));
    assert_eq!(github.list_bot_pulls(), json!([]));

    github.lock_state().merge_pull(FIRST);
    github.run_schedule();
    assert_eq!(github.list_bot_pulls()[0], json!([FOLLOW_UP, "main"]));
    assert_eq!(github.read_text(FOLLOW_UP, "a.py"), DOUBLE_ANNOTATED);
    assert_eq!(github.read_text(FOLLOW_UP, "old.py"), HALF);
    // No annotation is in two pull requests.
    assert_eq!(github.read_text(super::SCHEDULED, "a.py"), DOUBLE);

    github.lock_state().close_pull(get_pull_id(2));
    github.run_schedule();
    assert_eq!(github.list_bot_pulls(), json!([[super::SCHEDULED, "main"]]));
    assert_eq!(github.read_text(super::SCHEDULED, "a.py"), DOUBLE);
}

#[test]
fn work_starts_again_when_the_branch_has_moved() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    let fetch = github.block_request(Method::POST, "git-upload-pack");
    std::thread::scope(|scope| {
        let command = scope.spawn(|| github.run_command("maintainer", "/hintsmith apply"));
        fetch.wait_until_reached();
        github.lock_state().push_commit(FIRST, &[("a.py", HALF)]);
        drop(fetch);
        command.join().unwrap().assert_success();
    });
    assert_eq!(github.read_text(FOLLOW_UP, "a.py"), HALF_ANNOTATED);
    assert_eq!(github.list_replies(), ["Opened #2."]);
}

#[test]
fn replies_to_unauthorized_users_are_bounded() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    for _ in 0..5 {
        github.run_command("stranger", "/hintsmith apply").assert_success();
    }
    github.run_command("maintainer", "/hintsmith ignore").assert_success();
    assert_eq!(github.list_replies().len(), 3 + 1);
}

#[test]
fn a_users_branch_with_the_bot_prefix_is_reviewed() {
    let github = create_repository(&[]);
    github.lock_state().open_from_branch(FIRST.repository, "hintsmith/set-up", &[("a.py", DOUBLE)]);
    github.run_pull_event(FIRST, "opened");
    assert_eq!(github.count_posts(), (1, 1));
}

#[test]
fn follow_ups_for_past_forks_are_bounded() {
    let github = create_repository(&[("hintsmith.toml", "mode = 'follow-up'")]);
    for index in 0..6 {
        let path = format!("m{index}.py");
        let fork = github.lock_state().open_from_fork(FIRST.repository, &[(&path, DOUBLE)]);
        github.lock_state().merge_pull(fork);
    }
    github.run_schedule();
    assert_eq!(github.list_bot_pulls().to_string().matches("hintsmith/pr-").count(), 5);
    assert_eq!(github.read_text(super::SCHEDULED, "m0.py"), DOUBLE_ANNOTATED);
}

#[test]
fn a_command_that_works_at_its_second_run_is_recorded() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    let event = github.lock_state().create_comment_event(FIRST, "maintainer", "/hintsmith apply");
    for is_allowed in [false, true] {
        github.lock_state().actions_may_create_pulls = is_allowed;
        crate::action::Job::from_event(&github, event.name, &event.body).run_action();
    }
    assert_eq!(github.list_replies()[1..], ["Opened #2."]);
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    assert_eq!(github.run_pull_event(FIRST, "synchronize"), "Updated #2.\n");
}

#[test]
fn a_follow_up_closes_when_its_base_commits_are_removed() {
    let github = create_pull_request(&[], &[("notes.md", "Notes")]);
    let without_python = github.get_branch_tip("topic").unwrap();
    github.lock_state().push_commit(FIRST, &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith apply").assert_success();
    github.lock_state().force_push(FIRST, without_python);
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!((github.list_bot_pulls(), github.get_branch_tip(FOLLOW_UP)), (json!([]), None));
}

#[test]
fn annotations_of_a_closed_follow_up_are_not_posted_as_comments() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    github.run_command("maintainer", "/hintsmith apply").assert_success();
    let description = format!("{}\n\nAnother bot's summary", github.get_description(2));
    github.lock_state().get_pull(get_pull_id(2)).body = description.into();
    github.lock_state().close_pull(get_pull_id(2));
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    github.run_pull_event(FIRST, "synchronize");
    assert_eq!(github.count_posts(), (1, 1));
}

#[test]
fn a_follow_up_is_updated_again_once_ignoring_ends() {
    let github = create_pull_request(&[], &[("a.py", DOUBLE)]);
    for command in ["apply", "ignore", "review"] {
        github.run_command("maintainer", &format!("/hintsmith {command}")).assert_success();
    }
    github.lock_state().push_commit(FIRST, &[("b.py", HALF)]);
    assert_eq!(github.run_pull_event(FIRST, "synchronize"), "Updated #2.\n");
}

#[test]
fn a_requested_review_replies_with_its_error() {
    let github = create_pull_request(&[("hintsmith.toml", "colour = 1")], &[("a.py", DOUBLE)]);
    assert_eq!(github.run_command("maintainer", "/hintsmith review").status, Some(2));
    assert!(github.list_replies()[0].contains("colour"), "{:?}", github.list_replies());
}
