//! `annotate --guards` at run time. What it writes is in `tests/specs/guards.md`.

use std::process::Command;

use crate::support::{CommandOutput, Project, build_hintsmith_command, get_installed_environment};

const SHOUT: &str =
    "def shout(text) -> str:\n    return text.upper()\n\n\nshout('a')\nshout('b')\n";
const ANNOTATE: &[&str] = &["annotate", "--guards", "--write", "--min-confidence", "0.4"];

fn run_python(project: &Project, code: &str) -> CommandOutput {
    CommandOutput::from_command(
        Command::new("python3").current_dir(&project.root).args(["-B", "-c", code]),
    )
}

#[test]
fn a_guard_rejects_a_wrong_type_and_a_second_run_adds_nothing() {
    let project = Project::new(&[("a.py", &SHOUT.replace('\n', "\r\n"))]);
    run_python(&project, "import a; a.shout(b'c')").assert_success();
    let first = project.run_hintsmith(ANNOTATE).assert_success();
    assert!(first.stderr.contains("other types: 1"), "{first:#?}");
    let guarded = project.read_file("a.py");
    assert!(guarded.contains("str:\r\n    assert isinstance(text, str)\r\n"), "{guarded}");

    run_python(&project, "import a; a.shout('c')").assert_success();
    assert!(run_python(&project, "import a; a.shout(b'c')").stderr.contains("AssertionError"));
    project.run_hintsmith(ANNOTATE).assert_success();
    assert_eq!(project.read_file("a.py"), guarded);
}

#[test]
fn callers_outside_the_requested_files_prevent_a_guard() {
    let caller = "import json\n\nfrom a import shout\n\nshout(json.loads('1'))\n";
    let project = Project::new(&[("a.py", SHOUT), ("b.py", caller)]);
    project.run_hintsmith(&[ANNOTATE, &["a.py"]].concat()).assert_success();
    assert_eq!(project.read_file("a.py"), SHOUT.replace("(text)", "(text: str)"));
}

#[test]
fn a_guard_that_causes_a_diagnostic_is_removed_and_its_annotation_is_kept() {
    let sentinel = "from typing import Any\n\nUNSET: Any = object()\n\n\n";
    let with_sentinel = sentinel.to_owned()
        + &SHOUT.replace("(text) -> str:", "(text=UNSET) -> str:  # type: ignore[misc]");
    let settings = "[mypy]\ndisallow_any_expr = True\n";
    let project =
        Project::new(&[("a.py", SHOUT), ("b.py", &with_sentinel), ("mypy.ini", settings)]);
    let bin_directory = get_installed_environment("checkers").join("bin");
    let mut command = build_hintsmith_command();
    command.env("PATH", format!("{}:/usr/bin:/bin", bin_directory.display()));
    CommandOutput::from_command(command.current_dir(&project.root).args(ANNOTATE)).assert_success();
    assert!(project.read_file("a.py").contains("assert isinstance(text, str)"));
    assert_eq!(project.read_file("b.py"), with_sentinel.replace("text=UNSET", "text: str = UNSET"));
}

#[test]
fn the_help_says_that_behaviour_changes() {
    let help = Project::new(&[]).run_hintsmith(&["annotate", "--help"]).assert_success();
    assert!(help.stdout.contains("This changes behaviour"), "{help:#?}");
}

#[test]
fn a_call_by_name_or_in_a_doctest_prevents_a_guard() {
    for caller in ["globals()['shout'](b'c')\n", "'''\n>>> shout(b'c')\nb'C'\n'''\n"] {
        let text = format!("{SHOUT}{caller}");
        let project = Project::new(&[("a.py", &text)]);
        project.run_hintsmith(ANNOTATE).assert_success();
        assert_eq!(project.read_file("a.py"), text.replace("(text)", "(text: str)"));
    }
}
