//! Where the token is sent, and responses that GitHub would not give.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::database::Database;
use super::{assert_check_run, assert_reviewed_once, count_requests, create_deployment};
use crate::action::Job;
use crate::fake_github::{FIRST, Fault, GitHub, REPOSITORY};
use crate::support::CommandOutput;

const HTML: &str = "<html>Sign in</html>";

fn create_github() -> GitHub {
    create_deployment(Database::Sqlite).github
}

fn run_action(github: &GitHub, faults: Vec<Fault>) -> CommandOutput {
    github.lock_state().faults = faults;
    let event = github.lock_state().build_pull_event(FIRST, "opened");
    Job::from_event(github, event.name, &event.body).run_action()
}

fn create_redirect(path_suffix: &'static str, location: &str) -> Fault {
    Fault {
        path_suffix,
        status: 301,
        headers: vec![("location", location.into())],
        ..Fault::default()
    }
}

fn create_response(path_suffix: &'static str, body: &'static str) -> Fault {
    Fault { path_suffix, status: 200, body: Some(body), ..Fault::default() }
}

fn create_page_link(path_suffix: &'static str, page: usize) -> Fault {
    let headers = vec![("link", format!(r#"</list?page={page}>; rel="next""#))];
    Fault { headers, ..create_response(path_suffix, "[]") }
}

#[test]
fn a_public_repository_is_fetched_with_the_token() {
    let server = create_deployment(Database::Sqlite).start_server();
    server.github.lock_state().get_repository(FIRST.repository).is_public = true;
    server.send_pull_event(FIRST, "opened");
    assert_reviewed_once(&server);
    assert_eq!(server.github.lock_state().anonymous_git_request_count, 0);

    let advertisement =
        format!("{}/{REPOSITORY}.git/info/refs?service=git-upload-pack", server.github.url);
    assert_eq!(server.send_request(server.github.http.get(advertisement)).0, 200);
    assert_eq!(server.github.lock_state().anonymous_git_request_count, 1);
}

#[test]
fn the_action_sends_no_anonymous_git_request() {
    for is_public in [false, true] {
        let github = create_github();
        github.lock_state().get_repository(FIRST.repository).is_public = is_public;
        run_action(&github, Vec::new()).assert_success();
        assert_eq!(github.count_posts(), (1, 1));
        assert_eq!(github.lock_state().anonymous_git_request_count, 0);
    }
}

#[test]
fn a_redirect_to_another_host_is_not_followed() {
    let other_host = TcpListener::bind("127.0.0.2:0").unwrap();
    other_host.set_nonblocking(true).unwrap();
    let origin = format!("http://{}", other_host.local_addr().unwrap());
    for (path_suffix, method) in
        [("/info/refs", "GET"), ("/git-upload-pack", "POST"), ("/reviews", "GET")]
    {
        let fault = Fault {
            method: method.parse().unwrap(),
            ..create_redirect(path_suffix, &format!("{origin}/moved{path_suffix}"))
        };
        run_action(&create_github(), vec![fault]).assert_invalid_response("redirect");
        assert_eq!(other_host.accept().unwrap_err().kind(), ErrorKind::WouldBlock, "{path_suffix}");
    }
}

#[test]
fn a_redirect_on_the_same_host_keeps_the_token() {
    let github = create_github();
    let reviews_url = format!("{}/repos/{REPOSITORY}/pulls/1/reviews", github.get_api_url());
    let git_url = format!("{}/{REPOSITORY}.git/info/refs?service=git-upload-pack", github.url);
    let faults = vec![
        create_redirect("/info/refs", &git_url),
        create_redirect("/reviews", &reviews_url),
        Fault {
            method: "POST".parse().unwrap(),
            status: 307,
            ..create_redirect("/reviews", &reviews_url)
        },
    ];
    run_action(&github, faults).assert_success();
    assert_eq!((github.count_posts(), github.lock_state().faults.len()), ((1, 1), 0));
}

#[test]
fn a_git_redirect_loop_ends() {
    let github = create_github();
    let location = format!("/{REPOSITORY}.git/info/refs?service=git-upload-pack");
    run_action(&github, vec![create_redirect("/info/refs", &location); 7])
        .assert_invalid_response("cannot redirect");
    assert_eq!(github.lock_state().faults.len(), 1);
}

#[test]
fn a_redirect_loop_ends() {
    let github = create_github();
    let fault = create_redirect("/reviews", &format!("/api/v3/repos/{REPOSITORY}/pulls/1/reviews"));
    run_action(&github, vec![fault; 7]).assert_invalid_response("more than 5 redirects");
    assert_eq!(github.lock_state().faults.len(), 1);
}

#[test]
fn a_response_that_does_not_parse_is_not_reported_as_an_outage() {
    for (path_suffix, body, expected) in [
        ("/reviews", HTML, "/pulls/1/reviews, status 200: cannot parse the body"),
        ("/reviews", r#"{"reviews": []}"#, "expected a sequence"),
        ("/files", "[{}]", "missing field `filename`"),
        ("/info/refs", HTML, "invalid content-type"),
    ] {
        let github = create_github();
        run_action(&github, vec![create_response(path_suffix, body)])
            .assert_invalid_response(expected);
        assert_eq!(github.count_posts(), (0, 0));
    }
}

#[test]
fn the_app_reports_a_response_that_does_not_parse_on_the_check_run() {
    let server = create_deployment(Database::Sqlite).start_server();
    server.github.lock_state().faults = vec![create_response("/reviews", HTML); 5];
    assert_check_run(
        &server.run_review(FIRST, "opened"),
        "neutral",
        &["invalid response from GitHub"],
    );
    assert_eq!(count_requests(&server, "GET", "/app"), 0, "no outage is suspected");
}

#[test]
fn an_oversized_response_is_rejected() {
    let fault = create_response("/reviews", " ".repeat((64 << 20) + 1).leak());
    run_action(&create_github(), vec![fault]).assert_invalid_response("exceeds 64 MB");
}

#[test]
fn pagination_ends_at_a_cycle_or_at_the_page_limit() {
    let github = create_github();
    let cycle = [2, 3, 2, 3].map(|page| create_page_link("/reviews", page));
    run_action(&github, cycle.into()).assert_invalid_response("repeats an earlier page");
    assert_eq!(github.lock_state().faults.len(), 1);

    let page_links = (2..=102).map(|page| create_page_link("/reviews", page));
    run_action(&github, page_links.collect()).assert_rejected("more than 100 pages");
    assert_eq!((github.count_posts(), github.lock_state().faults.len()), ((0, 0), 1));
}

impl CommandOutput {
    #[track_caller]
    fn assert_invalid_response(&self, expected: &str) {
        self.assert_rejected("invalid response from GitHub");
        self.assert_rejected(expected);
    }
}
