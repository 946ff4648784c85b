//! The text output of a review.

use super::signatures::{PARTIAL, PYTHON_310, UNCERTAIN, create_change};
use crate::support::{CommandOutput, Project, build_hintsmith_command};

fn run_with_columns(project: &Project, columns: &str) -> String {
    let mut command = build_hintsmith_command();
    command.current_dir(&project.root).env("COLUMNS", columns).arg("review");
    CommandOutput::from_command(&mut command).assert_success().stdout
}

#[test]
fn text_wraps_at_words_and_code_does_not_wrap() {
    let project = create_change(&[PYTHON_310], &[("lib.py", &format!("{UNCERTAIN}{PARTIAL}"))]);
    let [unwrapped, wrapped] = ["", "40"].map(|columns| run_with_columns(&project, columns));
    assert!(wrapped.split_whitespace().eq(unwrapped.split_whitespace()), "{wrapped}");
    assert!(wrapped.lines().count() > unwrapped.lines().count(), "{wrapped}");
    assert!(wrapped.contains("+ def show(count: int, item: str) -> None:\n"), "{wrapped}");
    assert!(wrapped.lines().all(|line| line.len() <= 40 || line.contains(" def ")), "{wrapped}");
}

#[test]
fn the_uncertain_slot_is_marked() {
    let output = run_with_columns(&create_change(&[PYTHON_310], &[("lib.py", UNCERTAIN)]), "");
    assert!(output.contains("check this one: item: str"), "{output}");
    assert_eq!(output.matches("check this one").count(), 1, "{output}");
    assert!(!output.contains("Still untyped"), "{output}");
}

#[test]
fn the_output_ends_with_a_bounded_list_of_untyped_functions() {
    let functions = (1..=12).map(|index| format!("def f{index}(zq, qz): print(zq, qz)\n"));
    let project = create_change(&[PYTHON_310], &[("lib.py", &String::from_iter(functions))]);
    let output = run_with_columns(&project, "");
    assert!(output.contains("Still untyped: 12 functions\n  lib.py:1: f1: zq, qz\n"), "{output}");
    let ending = "  lib.py:10: f10: zq, qz\n  and 2 more, which `--format json` lists\n";
    assert!(output.ends_with(ending), "{output}");
}
