//! The reasons that a report gives for each annotation.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::Project;

/// The reasons of each annotation of `files`, by a key such as `save(job: Job)`.
fn collect_reasons(files: &[(&str, &str)]) -> BTreeMap<String, Vec<String>> {
    let arguments = ["annotate", "--format", "json", "--min-confidence", "0.4"];
    let stdout = Project::new(files).run_hintsmith(&arguments).assert_success().stdout;
    let report: Value = serde_json::from_str(&stdout).unwrap();
    let files = report["patch"].as_array().unwrap().iter();
    let annotations = files.flat_map(|file| file["annotations"].as_array().unwrap());
    let entries = annotations.map(|annotation| {
        assert!(annotation["confidence"].as_f64().unwrap() <= 1.0, "{annotation}");
        let [entity, slot, ty] =
            ["entity", "slot", "type"].map(|key| annotation[key].as_str().unwrap());
        let reasons = serde_json::from_value(annotation["evidence"].clone()).unwrap();
        (format!("{entity}({slot}: {ty})"), reasons)
    });
    entries.collect()
}

#[track_caller]
fn assert_reasons(reasons: &BTreeMap<String, Vec<String>>, key: &str, expected: &[&str]) {
    assert!(reasons.get(key).is_some_and(|actual| actual == expected), "{key} in {reasons:#?}");
}

#[test]
fn names_types_and_marks_inferred_ones() {
    let source = "\
class Job:
    pass

def save(job):
    return job is not None and count_retries(3) > 0

def count_retries(limit):
    return limit

def count(total: int):
    return total

def forward(text):
    log(text)

def log(message):
    pass
";
    let caller = "\
from jobs import Job, forward, save

def run(job: Job) -> None:
    save(job)
    forward('started')
";
    let reasons = collect_reasons(&[("jobs.py", source), ("main.py", caller)]);
    assert_eq!(reasons["save(job: Job)"][0], "called with `job: Job` (main.py:4)");
    assert_reasons(&reasons, "count(return: int)", &["returns `total: int` (line 11)"]);
    let expected = ["called with `text`, inferred as `str` (line 14)"];
    assert_reasons(&reasons, "log(message: str)", &expected);
    assert_reasons(&reasons, "forward(return: None)", &["no path returns a value"]);
}

#[test]
fn accounts_for_each_union_member_as_the_annotation_spells_it() {
    let source = "\
from __future__ import annotations
import datetime as dt

def parse(text: str, day: dt.date, number: int):
    if number > 1:
        return day
    if number < 0:
        return text
    print(text)

def iterate(text: str):
    yield text
    yield 1
";
    let reasons = collect_reasons(&[("values.py", source)]);
    let expected = [
        "returns `text: str` (line 8)",
        "returns `day: dt.date` (line 6)",
        "can reach its end, which returns `None` (line 9)",
    ];
    assert_reasons(&reasons, "parse(return: str | dt.date | None)", &expected);
    let expected = ["yields `1` (line 13)", "yields `text: str` (line 12)"];
    assert_reasons(&reasons, "iterate(return: Iterator[int | str])", &expected);
}

#[test]
fn cites_uses_and_authors_but_no_estimate() {
    let source = "\
def clean(title):
    print(title.strip().title(), title.lower())

def fetch(url: str) -> None:
    pass

def check(url):
    pass

def open_log(filename):
    pass

def close_log(filename):
    pass
";
    let reasons = collect_reasons(&[("pages.py", source)]);
    let expected = ["needs `.strip`, `.lower`, which `str` has (line 2)"];
    assert_reasons(&reasons, "clean(title: str)", &expected);
    assert_reasons(&reasons, "check(url: str)", &["`fetch` declares `url: str` (line 4)"]);
    assert_reasons(&reasons, "open_log(filename: str)", &["inferred from the name alone"]);
}

#[test]
fn explain_prints_no_unknown_type_argument() {
    let project =
        Project::new(&[("a.py", "def show(rows):\n    for row in rows:\n        row.x()\n")]);
    let text = project.run_hintsmith(&["explain", "a.py:1"]).assert_success().stdout;
    assert!(text.contains("  Iterable  (") && !text.contains('?'), "{text}");
}
