//! Scheduled pull requests, from the first to the last.

use std::collections::HashMap;
use std::path::PathBuf;

use super::{HALF, SCHEDULED, create_repository, get_pull_id};
use crate::action::Job;
use crate::fake_github::{FIRST, GitHub};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project, run_git};

/// Merges until nothing is proposed, and returns each pull request's annotation count.
fn merge_all_batches(
    github: &GitHub,
    max_annotations: usize,
    configure_job: impl Fn(&mut Job),
) -> Vec<usize> {
    let (mut sizes, mut expected_coverage) = (Vec::new(), None);
    loop {
        let mut job = github.create_schedule_job();
        configure_job(&mut job);
        let stdout = job.run_action().assert_success().stdout;
        let outputs = job.runner.read_file("output");
        let outputs: HashMap<_, _> =
            outputs.lines().filter_map(|line| line.split_once('=')).collect();
        assert!(
            expected_coverage.is_none_or(|expected: String| expected == outputs["coverage"]),
            "{outputs:?}"
        );
        let Some(number) = outputs.get("pull-request") else {
            assert!(stdout.ends_with("There is nothing to add.\n"), "{stdout}");
            return sizes;
        };
        let (number, size) = (number.parse().unwrap(), outputs["annotations"].parse().unwrap());
        println!(
            "#{number}: {size} annotations, {}% to {}%",
            outputs["coverage"], outputs["coverage-after"]
        );
        assert!((1..=max_annotations).contains(&size));
        assert!(github.get_description(number).contains("Typed here"), "coverage does not rise");
        expected_coverage = Some(outputs["coverage-after"].to_owned());
        sizes.push(size);
        github.lock_state().merge_pull(get_pull_id(number));
    }
}

#[test]
fn the_module_that_most_depend_on_comes_first_and_every_merge_raises_coverage() {
    let format_importer = |module: &str| format!("import {module}\n\n\n{DOUBLE}");
    let github = create_repository(&[
        ("pyproject.toml", "[tool.hintsmith]\nmax-annotations = 2"),
        ("app.py", &format_importer("middle")),
        ("middle.py", &format_importer("zero")),
        ("other.py", &format_importer("zero")),
        ("test_app.py", &format_importer("app")),
        ("zero.py", DOUBLE),
    ]);
    github.run_schedule();
    let is_annotated = |path| github.read_text(SCHEDULED, path).contains(DOUBLE_ANNOTATED);
    assert_eq!(["zero.py", "middle.py", "app.py"].map(is_annotated), [true, true, false]);
    assert_eq!(merge_all_batches(&github, 2, |_| {}), [2, 2, 1]);
}

#[test]
fn the_description_has_coverage_checkers_and_evidence() {
    let github = create_repository(&[("@team.py", DOUBLE), ("b.py", HALF)]);
    Job::from_event(&github, "workflow_dispatch", &serde_json::json!({}))
        .run_action()
        .assert_success();
    let description = github.get_description(FIRST.number);
    for part in [
        "50.0% before, 100.0% after",
        "```mermaid\npie",
        "\"Typed here\": 2",
        "Checked by ty.",
        "- [`@team.py:1`](",
        "/%40team.py#L1) `double` `-> int` (",
        "returns `n * 2`",
    ] {
        assert!(description.contains(part), "{part}: {description}");
    }
}

#[test]
fn a_repository_without_python_gets_nothing() {
    let github = create_repository(&[("README.md", "Words")]);
    assert_eq!(
        (github.run_schedule(), github.count_writes()),
        ("There is nothing to add.\n".into(), 0)
    );
}

#[test]
#[ignore = "needs a repository with the branch main; see tests/README.md"]
fn campaign_on_a_local_repository() {
    let source = PathBuf::from(std::env::var_os("HINTSMITH_TEST_REPOSITORY").unwrap());
    let copy = Project::new(&[]);
    copy.run_git(&["clone", "--branch", "main", source.to_str().unwrap(), "."]);
    copy.run_git(&["branch", "feature"]);
    let github = GitHub::from_repository(&copy.root);
    let python = std::env::var_os("HINTSMITH_TEST_PYTHON");
    let sizes = merge_all_batches(&github, 100, |job| {
        job.command.envs(python.iter().map(|python| ("VIRTUAL_ENV", python)));
    });
    assert!(!sizes.is_empty());
    let served = github.lock_state().get_repository(FIRST.repository).git.path().to_owned();
    run_git(&source, &["fetch", served.to_str().unwrap(), "main:annotated"]);
}
