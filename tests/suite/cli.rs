//! `review` and `annotate`, through the real binary.

use std::fs::File;

use serde_json::json;

use crate::support::{CommandOutput, DOUBLE, DOUBLE_ANNOTATED, Project, build_hintsmith_command};

fn create_feature_branch() -> Project {
    let project = Project::with_branches(&[("old.py", DOUBLE)]);
    project.write_file("a.py", DOUBLE).commit_all();
    project
}

#[test]
fn review_gives_one_click_suggestions_for_the_change_only() {
    let report =
        create_feature_branch().run_hintsmith(&["review", "--format", "json"]).parse_json();
    let [suggestion] = &report["suggestions"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!(suggestion["path"], "a.py");
    assert_eq!((&suggestion["start_line"], &suggestion["end_line"]), (&json!(1), &json!(1)));
    assert_eq!(suggestion["replacement"], "def double(n: int) -> int:");
    assert_eq!(suggestion["annotations"][0]["type"], "int");
    assert_eq!(report["checkers"], json!(["ty"]));
}

#[test]
fn check_fails_until_the_annotations_are_written() {
    let project = create_feature_branch();
    let run = project.run_hintsmith(&["review", "--check"]);
    assert_eq!(run.status, Some(1), "{run:#?}");
    assert!(run.stdout.contains("+ def double(n: int) -> int:") && !run.stdout.contains('\x1b'));
    assert_eq!(project.read_file("a.py"), DOUBLE);
    project.run_hintsmith(&["review", "--write"]).assert_success();
    assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED);
    project.run_hintsmith(&["review", "--check"]).assert_success();
}

#[test]
fn the_diff_format_is_for_git_apply() {
    let project = create_feature_branch();
    let diff = project.run_hintsmith(&["review", "--format", "diff"]).assert_success().stdout;
    project.write_file("out.diff", diff).run_git(&["apply", "out.diff"]);
    assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED);
}

#[test]
fn the_example_is_reviewed_without_history() {
    let args = ["review", "examples/shop", "--diff", "examples/shop/change.diff", "--format=json"];
    let report = CommandOutput::from_command(
        build_hintsmith_command().current_dir(env!("CARGO_MANIFEST_DIR")).args(args),
    )
    .parse_json();
    assert!(report["suggestions"].as_array().unwrap().len() >= 2, "{report:#}");
    assert_eq!(report["suggestions"][0]["path"], "shop/cart.py");
}

#[test]
fn annotate_finds_the_root_without_git() {
    let get_reported_path = |project: &Project, directory: &str, path: &str| {
        let mut command = build_hintsmith_command();
        command.current_dir(project.root.join(directory)).args(["annotate", "--format=json", path]);
        CommandOutput::from_command(&mut command).parse_json()["patch"][0]["path"].clone()
    };
    let project =
        Project::new(&[("lib/pkg/__init__.py", ""), ("lib/pkg/a.py", DOUBLE), ("b/c", "")]);
    assert_eq!(get_reported_path(&project, "", "lib/pkg/a.py"), "lib/pkg/a.py");
    assert_eq!(get_reported_path(&project, "b", "../lib/pkg/a.py"), "pkg/a.py");
    assert_eq!(get_reported_path(&project, "lib/pkg", "a.py"), "pkg/a.py");
    project.write_file("setup.cfg", "");
    assert_eq!(get_reported_path(&project, "lib/pkg", "."), "lib/pkg/a.py");
}

#[test]
fn an_invalid_file_is_reported_as_skipped_and_the_others_are_annotated() {
    let project = Project::new(&[("a.py", DOUBLE), ("broken\x1b[2J.py", "def (:\n")]);
    let run = project.run_hintsmith(&["annotate", "--write"]).assert_success();
    assert!(run.stderr.contains("skipped: broken\\u{1b}[2J.py: "), "{run:#?}");
    assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED);
}

#[test]
fn a_change_without_python_needs_no_checker() {
    let project = Project::with_branches(&[("a.py", DOUBLE)]);
    project.write_file("README.md", "Words\n");
    let empty = json!({
        "suggestions": [], "patch": [], "withheld": [], "skipped": [], "checkers": [], "notes": [],
        "protected": [], "unconfirmed_by": [], "signature_diffs": [], "untyped": [],
        "questions": [], "answers": [],
    });
    assert_eq!(project.run_hintsmith(&["review", "--check", "--format=json"]).parse_json(), empty);

    project.run_git(&["add", "--all"]);
    project.write_file("in.diff", project.run_git(&["diff", "main"]));
    let stdin = File::open(project.root.join("in.diff")).unwrap();
    let run = CommandOutput::from_command(
        build_hintsmith_command()
            .current_dir(&project.root)
            .args(["review", "--diff=-"])
            .stdin(stdin),
    );
    assert_eq!(run.assert_success().stdout, "No annotations to add.\n");
}

#[test]
fn review_of_a_directory_ignores_other_changes() {
    let project = create_feature_branch();
    project.write_file("docs/index.md", "");
    assert_eq!(
        project.run_hintsmith(&["review", "docs"]).assert_success().stdout,
        "No annotations to add.\n"
    );
}

#[test]
fn review_of_files_ignores_other_changes_even_before_the_first_commit() {
    let unborn = Project::new(&[("a.py", DOUBLE)]);
    unborn.run_git(&["init"]);
    for project in [create_feature_branch(), unborn] {
        project.write_file("b.py", DOUBLE).write_file("c.py", DOUBLE);
        project.run_hintsmith(&["review", "--write", "a.py", "c.py"]).assert_success();
        let texts = ["a.py", "b.py", "c.py"].map(|path| project.read_file(path));
        assert_eq!(texts, [DOUBLE_ANNOTATED, DOUBLE, DOUBLE_ANNOTATED]);
    }
}

#[test]
fn bash_completes_commands_and_options() {
    let project = Project::new(&[]);
    project.write_file(
        "script",
        project.run_hintsmith(&["completions", "bash"]).assert_success().stdout,
    );
    let script = r#"source ./script; COMP_WORDS=(hintsmith review --wr); COMP_CWORD=2
        _hintsmith hintsmith --wr review; echo "${COMPREPLY[@]}""#;
    let mut bash = std::process::Command::new("bash");
    let run = crate::support::CommandOutput::from_command(
        bash.current_dir(&project.root).args(["-c", script]),
    );
    assert_eq!(run.assert_success().stdout, "--write\n");
}

#[test]
fn invalid_input_prints_one_error_line_and_writes_nothing() {
    let project = create_feature_branch();
    let diff = project.run_git(&["diff", "main"]);
    project
        .write_file("stale.diff", diff.replace("n * 2", "n * 3"))
        .write_file("words.diff", "Words\n");
    project.write_file("out.diff", diff.replace("/a.py", "/../a.py"));
    for (args, expected) in [
        (&["review", "--base", "nope\x1b"][..], "unknown ref `nope\\u{1b}`; fetch it"),
        (&["review", "missing"], "cannot open missing"),
        (&["review", "words.diff"], "not a Python file"),
        (&["review", "--diff", "/dev/zero"], "the diff is over 50 MB"),
        (&["review", "--diff", "missing"], "cannot read the diff missing"),
        (&["review", "--diff", "words.diff"], "make it with `git diff`"),
        (&["review", "--diff", "stale.diff"], "does not match a.py"),
        (&["review", "--diff", "out.diff"], "outside the project"),
        (&["review", "--min-confidence", "80"], "between 0 and 1"),
        (&["annotate", "--python", "missing"], "give --python"),
        (&["annotate", "missing.py"], "cannot open missing.py"),
        (&["annotate", "words.diff"], "not a Python file"),
    ] {
        project.run_hintsmith(&[args, &["--write"]].concat()).assert_rejected(expected);
    }
    assert_eq!(project.read_file("a.py"), DOUBLE);
}

#[test]
fn review_needs_a_repository_with_shared_history() {
    let project = Project::new(&[("a.py", DOUBLE)]);
    project.run_hintsmith(&["review"]).assert_rejected("not in a git repository");
    project.run_git(&["init", "-b", "main"]);
    project.commit_all();
    project.run_git(&["checkout", "--orphan", "other"]);
    project.write_file("b.py", "").commit_all();
    project.run_hintsmith(&["review"]).assert_rejected("share no history");
}

#[test]
fn an_unknown_setting_is_named() {
    let project = Project::with_branches(&[("hintsmith.toml", "colour = true\n")]);
    project.run_hintsmith(&["review"]).assert_rejected("colour");
    project.run_hintsmith(&["annotate"]).assert_rejected("colour");
}
