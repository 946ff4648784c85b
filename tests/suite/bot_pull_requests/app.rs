//! What only the App can do: buttons, forks at their merge, and its own schedule.

use serde_json::json;

use super::{FOLLOW_UP, SCHEDULED, create_pull_request, create_repository};
use crate::app::database::Database;
use crate::app::server::Deployment;
use crate::fake_github::{Event, FIRST, GitHub, INSTALLATION, REPOSITORY};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED, extract_column};

#[test]
fn the_buttons_are_commands() {
    let server = Deployment::new(create_pull_request(&[], &[("a.py", DOUBLE)]), Database::Sqlite)
        .start_server();
    let (github, run) = (&server.github, server.run_review(FIRST, "opened"));
    assert_eq!(extract_column(&run["actions"], "identifier"), json!(["commit", "stubs", "ignore"]));
    // Check runs of earlier releases have the button `apply`.
    for (login, button) in [("stranger", "stubs"), ("maintainer", "apply"), ("maintainer", "apply")]
    {
        let click =
            github.lock_state().build_check_run_event(FIRST.repository, &run, "requested_action");
        let fields =
            json!({"requested_action": {"identifier": button}, "sender": {"login": login}});
        server.deliver_event(&click.with_fields(fields));
        server.wait_for_empty_queue();
    }
    assert_eq!(github.list_bot_pulls(), json!([[FOLLOW_UP, "topic"]]));
    assert_eq!(github.list_replies()[1..], ["Opened #2."]);
}

#[test]
fn a_fork_gets_comments_and_after_its_merge_a_follow_up() {
    let github = create_repository(&[("hintsmith.toml", "mode = 'follow-up'")]);
    github.lock_state().open_from_fork(FIRST.repository, &[("a.py", DOUBLE)]);
    let server = Deployment::new(github, Database::Sqlite).start_server();
    let github = &server.github;
    server.run_review(FIRST, "opened");
    assert_eq!((github.count_posts(), github.list_bot_pulls()), ((1, 1), json!([])));

    github.lock_state().merge_pull(FIRST);
    server.send_pull_event(FIRST, "closed");
    server.wait_for_empty_queue();
    assert_eq!(github.list_bot_pulls(), json!([[FOLLOW_UP, "main"]]));
    assert_eq!(github.read_text(FOLLOW_UP, "a.py"), DOUBLE_ANNOTATED);
}

#[test]
fn a_missing_contents_permission_is_reported() {
    let server = Deployment::new(create_pull_request(&[], &[("a.py", DOUBLE)]), Database::Sqlite)
        .start_server();
    let github = &server.github;
    github.lock_state().installations.get_mut(&INSTALLATION).unwrap()["contents"] = "read".into();
    let comment = github.lock_state().create_comment_event(FIRST, "maintainer", "/hintsmith apply");
    server.deliver_event(&comment);
    server.wait_for_empty_queue();
    assert!(github.list_replies()[0].contains("permissions"), "{:?}", github.list_replies());
}

pub(super) fn push_settings(github: &GitHub, settings: &str) -> Event {
    github.lock_state().push_to_branch(FIRST.repository, "main", &[("hintsmith.toml", settings)]);
    Event::from_example("push", "").with_fields(json!({
        "ref": "refs/heads/main",
        "forced": false,
        "commits": [{"added": [], "removed": [], "modified": ["hintsmith.toml"]}],
        "repository": {"id": FIRST.repository, "full_name": REPOSITORY, "default_branch": "main"},
        "installation": {"id": INSTALLATION},
    }))
}

#[test]
fn the_schedule_is_opt_in_and_runs_once_however_many_servers_there_are() {
    for database in [Database::Sqlite, Database::Postgres] {
        let first =
            Deployment::new(create_repository(&[("a.py", DOUBLE)]), database).start_server();
        let (github, second) = (&first.github, first.start_another(&[]));
        first.deliver_event(&Event::from_example("installation", "created").with_fields(json!({
            "installation": {"id": INSTALLATION},
            "repositories": [{"id": FIRST.repository, "full_name": REPOSITORY}],
        })));
        first.wait_for_empty_queue();
        assert_eq!(github.list_bot_pulls(), json!([]));

        for server in [&first, &second] {
            server.deliver_event(&push_settings(github, "schedule = 'weekly'"));
        }
        first.wait_for_empty_queue();
        let third = first.start_another(&[]);
        third.deliver_event(&push_settings(github, "schedule = 'daily'"));
        third.wait_for_empty_queue();
        assert_eq!(github.list_bot_pulls(), json!([[SCHEDULED, "main"]]));
        let series = r#"hintsmith_jobs_total{kind="schedule",outcome="done"}"#;
        let runs: f64 =
            [&first, &second, &third].iter().filter_map(|server| server.get_metric(series)).sum();
        assert_eq!(runs, 1.0);
    }
}
