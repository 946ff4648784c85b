//! Suggestion states, and data deletion on uninstallation.

use axum::http::Method;
use serde_json::{Value, json};

use super::database::Database;
use super::server::Server;
use super::{create_deployment, generate_functions, open_pull, open_pull_in};
use crate::fake_github::{Event, FIRST, INSTALLATION, PullId};
use crate::reports::{NEEDS_IMPORT, PARTIAL};
use crate::support::wait_until;

on_both_databases![
    each_suggestion_state_is_counted,
    a_dismissal_applies_to_the_whole_repository,
    uninstalling_deletes_the_stored_data,
    a_job_that_runs_while_uninstalling_leaves_nothing,
];

fn process_event(server: &Server, event: Event) {
    server.deliver_event(&event);
    server.wait_for_empty_queue();
}

fn find_comment(server: &Server, pull: PullId, name: &str) -> Value {
    let is_about =
        |comment: &Value| comment["body"].as_str().unwrap().contains(&format!("def {name}("));
    server.github.list_comments(pull).into_iter().find(is_about).unwrap()
}

fn set_thread_state(server: &Server, comment: &Value, action: &str) {
    let event = server.github.lock_state().build_thread_event(FIRST, comment, action);
    process_event(server, event);
}

fn count_states(server: &Server) -> [f64; 5] {
    ["offered", "accepted", "changed", "dismissed", "ignored"].map(|state| {
        server.get_metric(&format!("hintsmith_suggestions{{state=\"{state}\"}}")).unwrap()
    })
}

fn each_suggestion_state_is_counted(database: Database) {
    let server = create_deployment(database).start_server();
    let text = generate_functions(&["taken", "altered", "refused", "left"]);
    server.github.lock_state().push_commit(FIRST, &[("a.py", &text)]);
    server.run_review(FIRST, "opened");
    assert_eq!(count_states(&server), [4.0, 0.0, 0.0, 0.0, 0.0]);

    // Accepting a suggestion resolves its thread, too.
    set_thread_state(&server, &find_comment(&server, FIRST, "taken"), "resolved");
    set_thread_state(&server, &find_comment(&server, FIRST, "refused"), "resolved");
    let text = text.replace("taken(n: int)", "taken(n: int) -> int");
    let text = text.replace("altered(n: int)", "altered(n: int) -> float");
    server.github.lock_state().push_commit(FIRST, &[("a.py", &text)]);
    server.run_review(FIRST, "synchronize");
    assert_eq!(count_states(&server), [1.0, 1.0, 1.0, 1.0, 0.0]);

    server.github.lock_state().merge_pull(FIRST);
    server.run_review(FIRST, "closed");
    assert_eq!(count_states(&server), [0.0, 1.0, 1.0, 1.0, 1.0]);
    assert_eq!(server.get_metric("hintsmith_acceptance_rate"), Some(0.25));
    assert_eq!(server.github.count_posts(), (1, 4));
}

#[test]
fn a_diff_can_be_accepted_and_a_partial_signature_is_not_counted() {
    let server = create_deployment(Database::Sqlite).start_server();
    server.github.lock_state().push_commit(FIRST, &[("a.py", PARTIAL), ("b.py", NEEDS_IMPORT)]);
    server.run_review(FIRST, "opened");
    assert_eq!(count_states(&server), [1.0, 0.0, 0.0, 0.0, 0.0]);
    let text = NEEDS_IMPORT.replace("():", "() -> Iterator[str]:");
    let text = format!("from collections.abc import Iterator\n{text}");
    server.github.lock_state().push_commit(FIRST, &[("b.py", &text)]);
    server.run_review(FIRST, "synchronize");
    assert_eq!(count_states(&server), [0.0, 1.0, 0.0, 0.0, 0.0]);
    assert_eq!(server.github.count_posts(), (1, 1));
}

fn a_dismissal_applies_to_the_whole_repository(database: Database) {
    let server = create_deployment(database).start_server();
    let text = generate_functions(&["resolved", "deleted", "reopened", "quoted"]);
    server.github.lock_state().push_commit(FIRST, &[("a.py", &text)]);
    server.run_review(FIRST, "opened");
    set_thread_state(&server, &find_comment(&server, FIRST, "resolved"), "resolved");
    let deleted = find_comment(&server, FIRST, "deleted");
    let event = server.github.lock_state().delete_comment(FIRST, &deleted);
    process_event(&server, event);
    set_thread_state(&server, &find_comment(&server, FIRST, "reopened"), "resolved");
    set_thread_state(&server, &find_comment(&server, FIRST, "reopened"), "unresolved");
    let mut pasted = find_comment(&server, FIRST, "quoted");
    pasted["user"] = json!({"login": "stranger", "type": "User"});
    let event = server.github.lock_state().build_thread_event(FIRST, &pasted, "resolved");
    server.github.deliver_event(&event);
    server.wait_for_empty_queue();

    let next = open_pull(&server, "a.py", &text);
    let run = server.run_review(next, "opened");
    let posts =
        format!("{:?}", [server.github.list_reviews(next), server.github.list_comments(next)]);
    assert!(posts.contains("def reopened") && posts.contains("def quoted"), "{posts}");
    for name in ["resolved", "deleted"] {
        let annotated = format!("def {name}(n: int) ->");
        assert!(!posts.contains(&annotated) && !run.to_string().contains(&annotated), "{posts}");
    }

    let other = server.github.lock_state().add_repository("example/other", INSTALLATION, &[]);
    let elsewhere = server.github.lock_state().open_from_fork(other, &[("a.py", &text)]);
    server.run_review(elsewhere, "opened");
    assert_eq!(server.github.list_comments(elsewhere).len(), 4);
}

fn uninstalling_deletes_the_stored_data(database: Database) {
    let server = create_deployment(database).start_server();
    let sibling = open_pull_in(&server, "example/sibling", INSTALLATION);
    let other = open_pull_in(&server, "other/project", INSTALLATION + 1);
    let pulls = [FIRST, sibling, other];
    pulls.iter().for_each(|pull| drop(server.run_review(*pull, "opened")));
    let find_stored_data = || {
        let (rows, files) =
            (server.dump_rows().concat(), format!("{:?}", server.list_data_files()));
        pulls
            .map(|pull| pull.repository.to_string())
            .map(|id| (rows.contains(&id), files.contains(&id)))
    };
    let (kept, deleted) = ((true, true), (false, false));
    assert_eq!(find_stored_data(), [kept, kept, kept]);

    let event = server.github.lock_state().remove_repository(sibling.repository);
    process_event(&server, event);
    assert_eq!(find_stored_data(), [kept, deleted, kept]);

    let stale_event = server.github.lock_state().build_pull_event(FIRST, "synchronize");
    let event = server.github.lock_state().uninstall_app(INSTALLATION);
    process_event(&server, event);
    assert_eq!(find_stored_data(), [deleted, deleted, kept]);
    process_event(&server, stale_event);
    assert_eq!(find_stored_data(), [deleted, deleted, kept]);
    assert_eq!(count_states(&server), [1.0, 0.0, 0.0, 0.0, 0.0]);
}

fn a_job_that_runs_while_uninstalling_leaves_nothing(database: Database) {
    let server = create_deployment(database).start_server();
    let blocker = server.github.block_request(Method::POST, "/reviews");
    server.send_pull_event(FIRST, "opened");
    blocker.wait_until_reached();
    // The token stays valid after the event, so the running job continues.
    let removal = Event::from_example("installation", "deleted");
    process_event(&server, removal.with_fields(json!({"installation": {"id": INSTALLATION}})));
    drop(blocker);
    let count_ended_jobs = || {
        server.read_log().matches("job ended").count()
            + server.read_log().matches("lease was lost").count()
    };
    wait_until("both jobs to end", || count_ended_jobs() == 2);
    let mut rows = server.dump_rows();
    rows.retain(|row| !row.starts_with("deliveries"));
    assert_eq!(rows, [""; 0]);
}
