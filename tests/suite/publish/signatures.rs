//! Which signatures a review has, and how they and their evidence are shown.

use hintsmith::github::ReviewOutcome;
use hintsmith_engine::{Annotation, Location, Reason, Withheld};
use serde_json::json;

use super::{Fixture, generate_names};
use crate::fake_github::{FIRST, REPOSITORY};
use crate::reports::{build_source, convert_to_diff};

impl Fixture {
    /// Keeps the report, unlike `push_source`.
    fn push_empty_commit(&self) {
        self.project.commit_all();
        self.github.push_branches(&self.project.root);
    }

    fn set_return_types(&mut self, text: &str) {
        for suggestion in &mut self.report.suggestions {
            suggestion.annotations[0].text = text.into();
        }
    }
}

#[test]
fn a_signature_with_an_import_is_a_diff_comment_and_is_not_repeated() {
    let mut fixture = Fixture::from_functions(&["one"]);
    convert_to_diff(&mut fixture.report, "one", &["from builtins import int"]);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    let expected = "```diff\n+from builtins import int\n ...\n-def one():\n+def one() -> int:\n```\
                    \n\n- `-> int` (95%): returns `1`\n\n";
    assert!(fixture.get_comment(0).starts_with(expected), "{}", fixture.get_comment(0));

    // Once the author adds the import, the same signature is a suggestion.
    fixture.push_source(&build_source(&["one"]));
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn a_diff_is_attached_to_its_lines_in_a_hunk_or_listed_with_its_imports() {
    let old = build_source(&generate_names(10));
    let mut fixture = Fixture::from_change(&old, &format!("{old}# end\n"));
    convert_to_diff(&mut fixture.report, "f0", &["import a"]);
    let diff = convert_to_diff(&mut fixture.report, "f8", &[]);
    diff.signature.end_line += 1;
    diff.signature.replacement += "\n    return 1";
    diff.original += "\n    return 1";
    fixture.report.suggestions.clear();
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    let comment = fixture.github.list_comments(FIRST).remove(0);
    assert_eq!((&comment["start_line"], &comment["line"]), (&json!(null), &json!(18)));
    assert!(fixture.get_comment(0).contains("+def f8() -> int:\n     return 1\n```"));
    let body = fixture.get_last_review();
    assert!(body.contains("`f0`\n  - `-> int` (95%): returns `1`\n  - needs `import a`"), "{body}");
}

#[test]
fn the_comment_limit_keeps_the_most_useful_of_suggestions_and_diffs() {
    let mut fixture = Fixture::from_functions(&generate_names(17));
    fixture.report.suggestions.iter_mut().zip(0..).for_each(|(item, rank)| item.rank = rank);
    convert_to_diff(&mut fixture.report, "f1", &["import a"]);
    convert_to_diff(&mut fixture.report, "f16", &["import a"]);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 15 });
    assert!(fixture.get_comment(1).contains("+def f1() -> int:"));
    let body = fixture.get_last_review();
    assert!(body.contains("`f15`") && body.contains("`f16`"), "{body}");
}

#[test]
fn a_signature_too_long_for_a_comment_is_listed() {
    let mut fixture = Fixture::from_functions(&["one", "two"]);
    fixture.report.suggestions[0].replacement += &"#".repeat(70_000);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    assert!(fixture.get_last_review().contains("`one`"));
}

#[test]
fn a_partial_signature_causes_no_review_until_it_is_complete() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.report.suggestions.clear();
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
    assert!(fixture.github.lock_state().requests.is_empty());

    fixture.push_source(&build_source(&["one", "two"]));
    fixture.report.suggestions.remove(0);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    let body = fixture.get_last_review();
    let last_line = body.lines().rfind(|line| !line.is_empty() && !line.starts_with("<!--"));
    let expected = "To add all 2 annotations (1 in partly typed signatures), ";
    let commands = last_line.unwrap().strip_prefix(expected).unwrap();
    assert!(commands.contains("`/hintsmith commit`") && !body.contains("`one`"), "{body}");

    fixture.push_source(&build_source(&["one", "two"]));
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 1 });
    assert!(fixture.get_comment(1).contains("def one"));
}

#[test]
fn changed_types_get_three_comments_and_only_once() {
    let mut fixture = Fixture::from_functions(&generate_names(10));
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 10 });
    fixture.push_empty_commit();
    fixture.set_return_types("bool");
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 3 });
    assert!(fixture.get_comment(10).starts_with("This replaces the earlier types"));
    assert!(fixture.get_last_review().contains("7 more signatures"));
    fixture.push_empty_commit();
    fixture.set_return_types("float");
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn a_partial_comment_without_an_entity_fingerprint_is_not_repeated() {
    let mut fixture = Fixture::from_functions(&["one"]);
    fixture.publish_report();
    // Release 0.1.0 gave a review the same marker as its comments.
    let body = fixture.get_comment(0);
    fixture.github.lock_state().get_pull(FIRST).reviews[0]["body"] = body.into();
    fixture.push_empty_commit();
    let annotations = &mut fixture.report.suggestions[0].annotations;
    annotations.push(Annotation { slot: "size".into(), ..annotations[0].clone() });
    assert_eq!(fixture.publish_report(), ReviewOutcome::NothingNew);
}

#[test]
fn every_reason_is_shown_whole_with_a_permalink_and_an_uncertain_slot_is_labeled() {
    let mut fixture = Fixture::from_functions(&["one"]);
    let create_reason = |text: &str, path: &str| Reason {
        text: text.into(),
        location: Some(Location { path: path.into(), line: 2 }),
    };
    let long_text = format!("returns `{}`", "x".repeat(300));
    let annotation = &mut fixture.report.suggestions[0].annotations[0];
    annotation.is_uncertain = true;
    annotation.evidence = vec![
        create_reason(&long_text, "a.py"),
        create_reason("used as `int`", "b (1)/ü#].py"),
        "documented".to_owned().into(),
    ];
    fixture.publish_report();
    let head = fixture.github.parse_pull_request().head;
    let url = format!("https://github.invalid:8443/{REPOSITORY}/blob/{head}");
    let expected = format!(
        "- **Check this one:** `-> int` (95%): {long_text} ([line 2]({url}/a.py#L2)); \
         used as `int` ([`b (1)/ü#].py:2`]({url}/b%20%281%29/%C3%BC%23%5D.py#L2)); documented\n"
    );
    assert!(fixture.get_comment(0).contains(&expected), "{}", fixture.get_comment(0));
}

#[test]
fn withheld_types_are_one_collapsed_list_within_the_size_limit() {
    let mut fixture = Fixture::from_functions(&generate_names(2000));
    let withheld = fixture.report.patch[0].annotations.iter().map(|annotation| Withheld {
        path: "b.py".into(),
        annotation: annotation.clone(),
        reason: "ty reports an error".into(),
        fix: None,
        is_included: false,
    });
    fixture.report.withheld = withheld.collect();
    fixture.report.notes = generate_names(2000);
    assert_eq!(fixture.publish_report(), ReviewOutcome::Posted { comments: 15 });
    let body = fixture.get_last_review();
    assert!(body.contains("<details><summary>2000 withheld types</summary>\n\n- [`b.py:1`]("));
    assert!(body.contains("/b.py#L1) `f0` `-> int`: ty reports an error\n"), "{body}");
}
