//! Publishing a report, through the real client.

mod signatures;

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use axum::http::Method;
use hintsmith::github::{
    self, AnalysisResult, Client, Permalinks, PullRequest, ReviewOutcome, Token,
};
use hintsmith_engine::{Report, Skipped};
use serde_json::{Value, json};

use crate::fake_github::{
    FIRST, Fault, GitHub, REPOSITORY, get_example_events, get_workflow_token,
};
use crate::reports::{build_report, build_source, convert_to_diff};
use crate::support::Project;

const SERVER_URL: &str = "https://github.invalid:8443/";

/// A pull request that changes `a.py`, and a report on it.
struct Fixture {
    project: Project,
    github: GitHub,
    report: Report,
}

impl Fixture {
    fn from_functions(names: &[impl AsRef<str>]) -> Self {
        Self::from_change("", &build_source(names))
    }

    fn from_change(old: &str, new: &str) -> Self {
        let project = Project::with_branches(&[("a.py", old)]);
        project.write_file("a.py", new).commit_all();
        Self {
            github: GitHub::from_repository(&project.root),
            project,
            report: build_report("a.py", new),
        }
    }

    fn push_source(&mut self, text: &str) {
        self.project.write_file("a.py", text).commit_all();
        self.github.push_branches(&self.project.root);
        self.report = build_report("a.py", text);
    }

    fn try_publish(
        &self,
        pull_request: &PullRequest,
        token: &str,
    ) -> anyhow::Result<ReviewOutcome> {
        let permalinks = Permalinks::new(SERVER_URL, REPOSITORY, pull_request.head);
        let analysis =
            AnalysisResult { report: self.report.clone(), permalinks, ..AnalysisResult::default() };
        self.github.block_on(async {
            let client = Client::new(&self.github.get_api_url(), &Token::new(token)?)?;
            github::publish_review(&client, pull_request, &analysis).await
        })
    }

    fn publish_report(&self) -> ReviewOutcome {
        self.try_publish(&self.github.parse_pull_request(), &get_workflow_token()).unwrap()
    }

    fn get_last_review(&self) -> String {
        self.github.list_reviews(FIRST).last().unwrap()["body"].as_str().unwrap().to_owned()
    }

    fn get_comment(&self, index: usize) -> String {
        self.github.list_comments(FIRST)[index]["body"].as_str().unwrap().to_owned()
    }

    fn count_post_requests(&self) -> usize {
        self.github
            .lock_state()
            .requests
            .iter()
            .filter(|request| request.starts_with("POST"))
            .count()
    }

    fn fail_next_post(&self, fault: Fault) {
        self.github.lock_state().faults.push(Fault { method: Method::POST, ..fault });
    }
}

fn generate_names(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("f{index}")).collect()
}

#[test]
fn a_comment_holds_the_suggestion_the_evidence_and_the_checkers() {
    let fixture = Fixture::from_functions(&["one", "two"]);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 2 });
    let expected = "```suggestion\ndef two() -> int:\n```\n\n- `-> int` (95%): returns `1`\n\n\
                    <sub>Checked by ty.</sub>\n\n<!-- hintsmith: ";
    assert!(fixture.get_comment(1).starts_with(expected), "{}", fixture.get_comment(1));
    assert_eq!(fixture.github.list_comments(FIRST)[1]["line"], 3);
    assert!(!fixture.get_last_review().contains("patch"));
}

#[test]
fn a_suggestion_can_span_lines() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.report.suggestions[0].end_line = 2;
    fixture.publish_report();
    let comment = fixture.github.list_comments(FIRST).remove(0);
    assert_eq!((&comment["start_line"], &comment["line"]), (&json!(1), &json!(2)));
}

#[test]
fn an_empty_report_makes_no_request() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.report = Report::default();
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
    assert!(fixture.github.lock_state().requests.is_empty());
}

#[test]
fn the_overflow_is_in_the_summary_with_a_patch_that_applies_and_is_not_repeated() {
    let mut fixture = Fixture::from_functions(&generate_names(20));
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 15 });
    let body = fixture.get_last_review();
    assert!(body.contains("/a.py#L31) `f15`\n  - `-> int`") && !body.contains("`f14`"), "{body}");
    let patch = body.split_once("```diff\n").unwrap().1.split_once("```").unwrap().0;
    fixture.project.write_file("change.diff", patch).run_git(&["apply", "change.diff"]);
    assert_eq!(fixture.project.read_file("a.py"), fixture.report.patch[0].new_text);

    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
    fixture.push_source(&build_source(&generate_names(20)));
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn moved_lines_a_rebase_and_deleted_comments_repeat_nothing() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.publish_report();
    fixture.project.run_git(&["checkout", "main"]);
    fixture.project.write_file("b.txt", "b").commit_all();
    fixture.project.run_git(&["rebase", "main", "feature"]);
    fixture.push_source(&format!("import os\n{}", build_source(&["one"])));
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
    fixture.github.lock_state().get_pull(FIRST).comments.clear();
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn a_new_push_gets_only_unposted_annotations_and_no_patch_with_old_ones() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.publish_report();
    fixture.push_source(&build_source(&["one", "two", "three"]));
    convert_to_diff(&mut fixture.report, "three", &[]).signature.start_line = 99;
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    assert!(fixture.get_comment(1).contains("def two"));
    let body = fixture.get_last_review();
    assert!(
        body.contains("`three`") && !body.contains("one()") && !body.contains("`one`"),
        "{body}"
    );
}

#[test]
fn a_changed_type_is_posted_but_not_on_the_same_push() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.publish_report();
    fixture.report.suggestions[0].annotations[0].text = "bool".into();
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
    fixture.project.commit_all();
    fixture.github.push_branches(&fixture.project.root);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
}

#[test]
fn earlier_posts_are_found_on_later_pages() {
    let mut fixture = Fixture::from_functions(&["one"]);
    let other = json!({"user": null, "body": "Looks good", "commit_id": null});
    fixture.github.lock_state().get_pull(FIRST).reviews = vec![other.clone(); 250];
    fixture.github.lock_state().get_pull(FIRST).comments = vec![other; 250];
    fixture.publish_report();
    fixture.push_source(&build_source(&["one"]));
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn a_marker_counts_from_the_token_user_but_not_from_other_users() {
    let fixture = Fixture::from_functions(&["one"]);
    let bot = fixture.github.lock_state().user.clone();
    fixture.github.lock_state().user = json!({"login": "machine-user", "type": "User"});
    fixture.publish_report();
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
    fixture.github.lock_state().user = bot;
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
}

#[test]
fn what_github_cannot_anchor_or_apply_goes_in_the_summary() {
    let old = build_source(&generate_names(10));
    let outside = Fixture::from_change(&old, &format!("{old}# end\n"));
    assert_eq!(outside.publish_report(), ReviewOutcome::Posted { comments: 1 });
    assert!(outside.get_last_review().contains("`f0`"));

    let large = Fixture::from_functions(&["one"]);
    large.github.lock_state().get_repository(FIRST.repository).large_files.push("a.py".into());
    let crlf = Fixture::from_change("", &build_source(&["one"]).replace('\n', "\r\n"));
    for fixture in [large, crlf] {
        assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 0 });
        assert!(
            fixture.get_last_review().contains("`one`")
                && !fixture.get_last_review().contains('\r')
        );
    }
}

#[test]
fn a_huge_report_fits_in_one_review() {
    let fixture = Fixture::from_functions(&generate_names(3000));
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 15 });
    assert!(fixture.get_last_review().contains(" more\n"));
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn text_from_the_repository_is_escaped() {
    let mut fixture = Fixture::from_functions(&["one"]);
    let suggestion = &mut fixture.report.suggestions[0];
    suggestion.replacement += "  # ```";
    suggestion.annotations[0].evidence = vec!["returns '@team' <img>".to_owned().into()];
    fixture
        .report
        .skipped
        .push(Skipped { path: "</details>\n.py".into(), reason: "see #1".into() });
    fixture.publish_report();
    assert!(fixture.get_comment(0).starts_with("````suggestion\n"));
    assert!(fixture.get_comment(0).contains("returns `'@team'` `<img>`"));
    assert!(fixture.get_last_review().contains("- Skipped `</details>\\n.py`: see `#1`"));
}

#[test]
fn an_applied_write_is_not_retried_after_a_502() {
    let fixture = Fixture::from_functions(&["one"]);
    fixture.fail_next_post(Fault { status: 502, is_applied: true, ..Fault::default() });
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    assert_eq!((fixture.github.count_posts(), fixture.count_post_requests()), ((1, 1), 1));
}

#[test]
fn failed_reads_and_writes_are_retried() {
    let fixture = Fixture::from_functions(&["one"]);
    fixture.github.lock_state().faults.push(Fault {
        path_suffix: "/files",
        status: 503,
        ..Fault::default()
    });
    fixture.fail_next_post(Fault { status: 502, ..Fault::default() });
    fixture.publish_report();
    assert_eq!((fixture.github.count_posts(), fixture.count_post_requests()), ((1, 1), 2));
}

#[test]
fn a_rate_limit_is_waited_out() {
    let fixture = Fixture::from_functions(&["one"]);
    let headers = vec![("retry-after", "3".into())];
    fixture.fail_next_post(Fault { status: 403, headers, ..Fault::default() });
    let pull_request = fixture.github.parse_pull_request();
    let start = Instant::now();
    let outcome = fixture.try_publish(&pull_request, &get_workflow_token()).unwrap();
    assert_eq!(outcome, ReviewOutcome::Posted { comments: 1 });
    assert!(start.elapsed() >= Duration::from_secs(3));
}

#[test]
fn a_distant_reset_is_an_error_and_is_not_taken_for_a_read_only_token() {
    let fixture = Fixture::from_functions(&["one"]);
    let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 3000;
    let headers =
        vec![("x-ratelimit-remaining", "0".into()), ("x-ratelimit-reset", reset.to_string())];
    fixture.fail_next_post(Fault { status: 403, headers, ..Fault::default() });
    let error = fixture
        .try_publish(&fixture.github.parse_pull_request(), &get_workflow_token())
        .unwrap_err();
    assert!(error.to_string().contains("rate limit is exhausted"), "{error}");
    assert_eq!(fixture.count_post_requests(), 1);
}

#[test]
fn rejected_comments_move_to_the_summary() {
    let fixture = Fixture::from_functions(&["one"]);
    fixture.fail_next_post(Fault {
        status: 422,
        message: "Unprocessable Entity",
        ..Fault::default()
    });
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 0 });
    assert!(fixture.get_last_review().contains("+def one() -> int:"));
}

#[test]
fn a_read_only_token_is_an_outcome_and_a_bad_one_is_an_error() {
    let fixture = Fixture::from_functions(&["one"]);
    fixture.github.lock_state().can_write = false;
    assert_eq!(fixture.publish_report(), ReviewOutcome::ReadOnly);
    let error = fixture.try_publish(&fixture.github.parse_pull_request(), "expired").unwrap_err();
    assert!(error.to_string().contains("refused the token"), "{error}");
}

#[test]
fn nothing_is_posted_on_an_old_push_or_a_closed_pull_request() {
    let mut fixture = Fixture::from_functions(&["one"]);
    let old = fixture.github.parse_pull_request();
    fixture.push_source(&build_source(&["two"]));
    assert_eq!(
        fixture.try_publish(&old, &get_workflow_token()).unwrap(),
        ReviewOutcome::Superseded
    );
    fixture.github.lock_state().get_pull(FIRST).is_open = false;
    assert_eq!(fixture.publish_report(), ReviewOutcome::Superseded);
    assert_eq!(fixture.count_post_requests(), 0);
}

#[test]
fn every_published_pull_request_event_is_read() {
    let events = get_example_events("pull_request");
    assert!(events.len() > 20);
    for event in events {
        let parsed: PullRequest = serde_json::from_value(event["pull_request"].clone()).unwrap();
        assert_eq!(event["number"], parsed.number);
        assert_eq!(event["repository"]["full_name"], parsed.repository);
        assert_eq!(event["pull_request"]["head"]["sha"], parsed.head.to_string());
        assert_eq!(event["action"] != "closed", parsed.is_open);
    }
}

#[test]
fn the_fake_rejects_invalid_review_comments() {
    let fixture = Fixture::from_functions(&["one"]);
    let head = fixture.github.parse_pull_request().head.to_string();
    let get_violation = |field: &str, value: Value| {
        let mut comment =
            json!({"path": "a.py", "body": "b", "line": 2, "side": "RIGHT", "start_side": "RIGHT"});
        comment[field] = value;
        let review =
            json!({"commit_id": head, "event": "COMMENT", "body": "b", "comments": [comment]});
        let response = fixture.github.block_on(async {
            let builder =
                octocrab::Octocrab::builder().base_uri(fixture.github.get_api_url()).unwrap();
            let client = builder.personal_token(get_workflow_token()).build().unwrap();
            client._post(format!("/repos/{REPOSITORY}/pulls/1/reviews"), Some(&review)).await
        });
        assert_eq!(response.unwrap().status(), 422);
        fixture.github.lock_state().violations.pop().unwrap()
    };
    assert!(get_violation("line", json!(3)).contains("Line could not be resolved"));
    assert!(get_violation("start_line", json!(2)).contains("must precede"));
    assert!(get_violation("body", json!("b".repeat(70_000))).contains("too long"));
    assert!(get_violation("line", json!("2")).contains("integer"));
    assert!(get_violation("startLine", json!(1)).contains("startLine"));
    assert_eq!(fixture.github.count_posts(), (0, 0));
}
