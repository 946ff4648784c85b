//! A review suggests what the base annotates, and what the project's tools demand.

use hintsmith_engine::{Options, Request, Task, run_task};
use hintsmith_python::project::{Settings, TestPolicy};

use super::new_code::list_patched_entities;
use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project};

const UNTYPED_TEST: &str = "def test_N():\n    assert N\n";
const TYPED_TEST: &str = "def test_N() -> None:\n    assert N\n";
const TYPED_FUNCTION: &str = "def get_N(n: int) -> int:\n    return n + N\n";
const NEW_TEST: &str = "def test_new():\n    assert len('a')\n";

/// Eight copies of `template`, with a number for each `N` that is not in `None`.
fn repeat_template(template: &str) -> String {
    let fill = |index: usize| {
        template.replace('N', &index.to_string()).replace(&format!("{index}one"), "None")
    };
    (0..8).map(fill).collect()
}

fn create_change(base: &[(&str, &str)], added: &[(&str, &str)]) -> Project {
    let project = Project::with_branches(base);
    for (path, text) in added {
        project.write_file(path, text);
    }
    project
}

#[test]
fn tests_follow_the_base_unless_a_setting_overrides_it() {
    // The annotated tests that the change itself adds do not count.
    let added = repeat_template(TYPED_TEST).repeat(3) + NEW_TEST;
    let added = [("tests/test_new.py", &*added), ("a.py", DOUBLE)];
    for (template, args, expected) in [
        ("", &[][..], "double"),
        (UNTYPED_TEST, &[], "double"),
        (UNTYPED_TEST, &["--scope", "changed"], "double"),
        (UNTYPED_TEST, &["--tests", "always"], "double test_new"),
        (TYPED_TEST, &[], "double test_new"),
        (TYPED_TEST, &["--tests", "never"], "double"),
        (TYPED_TEST, &["--exclude", "/a.py", "--exclude", "*.txt"], "test_new"),
    ] {
        let project = create_change(&[("tests/test_old.py", &repeat_template(template))], &added);
        assert_eq!(list_patched_entities(&project, args), expected, "{template} {args:?}");
    }
}

#[test]
fn fixtures_are_counted_apart_from_tests_and_still_give_evidence() {
    let fixture = "@fixture\ndef size_N():\n    return N\n";
    let old = repeat_template(TYPED_TEST) + &repeat_template(fixture);
    let new = "from pytest import fixture\n@fixture\ndef label():\n    return 'a'\n\
               def test_new(label):\n    assert label\n";
    let project = create_change(&[("tests/test_old.py", &old)], &[("tests/test_new.py", new)]);
    project.run_hintsmith(&["review", "--write"]).assert_success();
    let expected = new.replace("test_new(label)", "test_new(label: str) -> None");
    assert_eq!(project.read_file("tests/test_new.py"), expected);
}

#[test]
fn private_and_nested_functions_and_variables_follow_the_base() {
    let new = "names = []\nnames.append('a')\ndef _parse():\n    return 1\n\
               def run():\n    def inner():\n        return 'a'\n    return inner()\n";
    let untyped =
        "rows_N = []\ndef _get_N(n):\n    def inner(m):\n        return m\n    return n\n";
    let typed =
        untyped.replace("(n)", "(n: int)").replace("(m)", "(m: int)").replace(" =", ": list =");
    for (template, args, expected) in [
        (untyped.to_owned(), &[][..], "_parse names run run.inner"),
        (format!("{TYPED_FUNCTION}{typed}"), &[], "_parse names run run.inner"),
        (format!("{TYPED_FUNCTION}{untyped}"), &[], "run"),
        (
            format!("{TYPED_FUNCTION}{untyped}"),
            &["--scope", "changed"],
            "_parse names run run.inner",
        ),
    ] {
        let project = create_change(&[("old.py", &repeat_template(&template))], &[("a.py", new)]);
        assert_eq!(list_patched_entities(&project, args), expected, "{template} {args:?}");
    }
}

#[test]
fn supporting_directories_follow_the_base() {
    let function = |name| DOUBLE.replace("double", name);
    let project = create_change(
        &[
            ("examples/old.py", TYPED_FUNCTION),
            ("docs/old.py", "def f(n):\n    return n\n"),
            ("shop/__init__.py", ""),
        ],
        &[
            ("examples/new.py", &function("example")),
            ("docs/new.py", &function("doc")),
            ("scripts/new.py", &function("script")),
            ("benchmarks/new.py", &function("benchmark")),
            ("alembic/env.py", &function("migration")),
            ("shop/scripts/new.py", &function("production")),
        ],
    );
    assert_eq!(list_patched_entities(&project, &[]), "example production");
}

#[test]
fn a_signature_is_complete_without_an_omitted_none() {
    let method = "class AN:\n    def __init__(self, n: int):\n        print(n)\n";
    let new = "class B:\n    def __init__(self, size=1):\n        print(size + 1)\n\
               def show(count=1):\n    print(count + 1)\nB(2)\nshow(2)\n";
    for (annotation, settings, expected) in [
        ("", "", ["size: int = 1):", "count: int = 1):"]),
        (" -> None", "", ["size: int = 1):", "count: int = 1) -> None:"]),
        ("", "tool.mypy.strict = true", ["size: int = 1):", "count: int = 1) -> None:"]),
        ("", "tool.ruff.select = ['ANN']", ["size: int = 1) -> None:", "count: int = 1) -> None:"]),
    ] {
        let old =
            repeat_template(&format!("{method}def log_N(n: int){annotation}:\n    print(n)\n"));
        let project =
            create_change(&[("old.py", &old), ("pyproject.toml", settings)], &[("a.py", new)]);
        let report =
            project.run_hintsmith(&["review", "--format=json", "--checker=none"]).parse_json();
        let suggestions = report["suggestions"].to_string();
        assert!(
            expected.iter().all(|text| suggestions.contains(text)),
            "{settings}: {suggestions}"
        );
    }
}

#[test]
fn demands_of_checkers_and_ruff_override_the_base() {
    let new = "def test_new():\n    assert len('a')\ndef build(size=1) -> int:\n    return size + 1\nbuild(2)\n";
    let mypy_override = "[[tool.mypy.overrides]]\nmodule = ['tests.*']\ndisallow_untyped_defs";
    let ruff = "[tool.ruff.lint]\nselect = ['ANN']\n";
    let (old, both) = (repeat_template(UNTYPED_TEST), "build test_new");
    for (settings, expected) in [
        ("tool.mypy.warn_unreachable = true", ""),
        ("tool.mypy.strict = true", both),
        ("tool.mypy = { strict = true, files = ['a.py'] }", ""),
        ("tool.mypy = { strict = true, exclude = '^tests/' }", ""),
        (&format!("{mypy_override} = true"), both),
        (&format!("[tool.mypy]\nstrict = true\n{mypy_override} = false"), "build"),
        ("tool.pyright.typeCheckingMode = 'strict'", "build"),
        ("tool.pyright.strict = ['a.py']", ""),
        ("tool.pyright.reportMissingParameterType = 'error'", "build"),
        ("tool.pyrefly.preset = 'strict'", "build"),
        ("tool.pyrefly.errors.unannotated-return = true", "test_new"),
        (ruff, both),
        (&format!("{ruff}ignore = ['ANN001']"), "test_new"),
        (&format!("{ruff}per-file-ignores = {{ 'tests/*' = ['ANN2'] }}"), "build"),
        (&format!("{ruff}per-file-ignores = {{ '!src/**' = ['ANN'] }}"), ""),
        (&format!("{ruff}flake8-annotations.suppress-none-returning = true"), "build"),
    ] {
        let base = [("pyproject.toml", settings), ("tests/test_old.py", &old), ("a.py", "")];
        let project = create_change(&base, &[("tests/test_new.py", new)]);
        assert_eq!(list_patched_entities(&project, &[]), expected, "{settings}");
    }
}

#[test]
fn the_nearest_ruff_settings_extend_those_of_the_project() {
    let base = [
        ("ruff.toml", "lint.select = ['ALL']"),
        ("tests/ruff.toml", "extend = '../ruff.toml'\nlint.ignore = ['ANN201']"),
    ];
    let new = format!(
        "{NEW_TEST}def _build():\n    return 1\ndef _make():  # noqa: ANN202\n    return 2\n"
    );
    let project = create_change(&base, &[("tests/test_new.py", &new)]);
    assert_eq!(list_patched_entities(&project, &[]), "_build");
}

#[test]
fn a_scheduled_batch_follows_the_project_and_annotate_does_not() {
    let project = Project::new(&[("a.py", DOUBLE), ("tests/test_a.py", NEW_TEST)]);
    for (tests, expected_count) in [(TestPolicy::Auto, 1), (TestPolicy::Always, 2)] {
        let request = Request {
            root: project.root.clone(),
            task: Task::Batch { max_annotations: 10 },
            settings: Settings { tests, ..Settings::default() },
            options: Options::default(),
        };
        assert_eq!(run_task(&request, &|_| {}).unwrap().patch.len(), expected_count);
    }
    project.run_hintsmith(&["annotate", "--write", "--tests", "never"]).assert_success();
    assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED);
    assert_eq!(project.read_file("tests/test_a.py"), NEW_TEST);
    project.run_hintsmith(&["annotate", "--write"]).assert_success();
    assert!(project.read_file("tests/test_a.py").contains("-> None"));
}

#[test]
fn invalid_values_are_rejected() {
    let project = Project::with_branches(&[("hintsmith.toml", "\nscope = 'old'\n")]);
    project.run_hintsmith(&["review"]).assert_rejected("line 2: unknown variant `old`");
    project
        .run_hintsmith(&["review", "--exclude", "[z-a]"])
        .assert_rejected("--exclude is not valid");
}
