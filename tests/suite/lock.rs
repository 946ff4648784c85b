//! `hintsmith lock`, against the real checkers.

mod editing;

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, DOUBLE, DOUBLE_ANNOTATED, Project, build_hintsmith_command,
    get_installed_environment,
};

const WRONG_RETURN: &str = "def name() -> int:\n    return 'a'\n";

fn get_search_path() -> String {
    format!("{}:/usr/bin:/bin", get_installed_environment("checkers").join("bin").display())
}

fn run_lock(project: &Project, args: &[&str]) -> CommandOutput {
    let mut command = build_hintsmith_command();
    command.env("PATH", get_search_path()).current_dir(&project.root);
    CommandOutput::from_command(command.arg("lock").args(args))
}

fn lock_project(project: &Project) -> Value {
    run_lock(project, &["--format", "json"]).parse_json()["checkers"][0].clone()
}

/// Runs a checker as the project would, and returns its output.
fn run_checker(project: &Project, command_line: &[&str]) -> String {
    let mut command = Command::new(command_line[0]);
    command.env("PATH", get_search_path()).env("PYRIGHT_PYTHON_IGNORE_WARNINGS", "1");
    CommandOutput::from_command(command.current_dir(&project.root).args(&command_line[1..])).stdout
}

#[test]
fn mypy_enforces_the_lock_under_its_own_module_names() {
    let project = Project::new(&[
        ("pyproject.toml", "[tool.mypy]\nexclude = ['old']\n"),
        ("src/shop/__init__.py", ""),
        ("src/shop/done.py", DOUBLE_ANNOTATED),
        ("src/shop/open.py", DOUBLE),
        ("src/shop/wrong.py", WRONG_RETURN),
        ("src/shop/lenient.py", &format!("# mypy: allow-untyped-defs\n{DOUBLE_ANNOTATED}")),
        ("old/gone.py", DOUBLE_ANNOTATED),
        ("tests/test_done.py", DOUBLE_ANNOTATED),
    ]);
    let expected = "\
mypy: 2 modules locked, 0 locked already, 3 not locked
  locked: src/shop/done.py
  locked: tests/test_done.py
  not locked: old/gone.py: the checker's settings leave it unchecked
  not locked: src/shop/lenient.py: another setting for it, or a comment in it, would override the lock
  not locked: src/shop/wrong.py: it has an error at src/shop/wrong.py:2: Incompatible return value type (got \"str\", expected \"int\") [return-value]
Updated pyproject.toml.
";
    assert_eq!(run_lock(&project, &[]).assert_success().stdout, expected);
    let second = run_lock(&project, &["--check", "tests", "src/shop/done.py"]).assert_success();
    assert_eq!(
        second.stdout,
        "mypy: 0 modules to lock, 2 locked already, 0 not locked\nNothing to lock.\n"
    );

    project.write_file("src/shop/done.py", DOUBLE).write_file("tests/test_done.py", DOUBLE);
    let output = run_checker(&project, &["mypy", "."]);
    assert_eq!(output.matches("[no-untyped-def]").count(), 2, "{output}");
}

#[test]
fn a_module_is_not_locked_if_that_adds_an_error_to_another() {
    let settings =
        "[mypy]\n[mypy-first]\ndisallow_untyped_defs = True\nimplicit_reexport = False\n";
    let project = Project::new(&[
        ("mypy.ini", settings),
        ("base.py", DOUBLE_ANNOTATED),
        ("facade.py", &format!("from base import double as twice\n{DOUBLE_ANNOTATED}")),
        ("user.py", &format!("from facade import twice\n{DOUBLE_ANNOTATED}")),
    ]);
    let locks = lock_project(&project);
    assert_eq!(locks["locked"], json!(["base.py", "user.py"]));
    let reason = locks["not_locked"][0]["reason"].as_str().unwrap();
    assert!(reason.starts_with("it would cause an error at user.py:1: "), "{reason}");
    assert_eq!(project.read_file("mypy.ini"), settings.replace("first", "base,first,user"));
}

#[test]
fn pyright_gets_the_modules_that_pass_its_strict_mode() {
    let project = Project::new(&[
        ("pyrightconfig.json", "{\"extends\": \"config/base.json\"}"),
        ("config/base.json", "{\n  // Done.\n  \"strict\": [\n    \"../z.py\" // Last.\n  ]\n}\n"),
        ("a.py", DOUBLE_ANNOTATED),
        ("bare.py", "def first(items: list) -> None: ...\n"),
        ("z.py", DOUBLE_ANNOTATED),
    ]);
    let locks = lock_project(&project);
    assert_eq!([&locks["locked"], &locks["already_locked"]], [&json!(["a.py"]), &json!(["z.py"])]);
    assert_eq!(locks["not_locked"][0]["path"], "bare.py");
    assert_eq!(
        project.read_file("config/base.json"),
        "{\n  // Done.\n  \"strict\": [\n    \"../a.py\",\n    \"../z.py\" // Last.\n  ]\n}\n"
    );
    project.write_file("a.py", "def double(n): ...\n");
    let output = run_checker(&project, &["pyright"]);
    assert!(
        output.contains("reportMissingParameterType") && !output.contains("bare.py"),
        "{output}"
    );
}

#[test]
fn pyrefly_keeps_the_errors_of_the_table_that_matched_before() {
    let settings = "[[sub-config]]\nmatches = 'old/**'\nerrors = { bad-return = false }\n";
    let project = Project::new(&[
        ("pyrefly.toml", settings),
        ("a.py", DOUBLE_ANNOTATED),
        ("old/b.py", WRONG_RETURN),
        ("wrong.py", WRONG_RETURN),
    ]);
    assert_eq!(lock_project(&project)["locked"], json!(["a.py", "old/b.py"]));
    assert_eq!(lock_project(&project)["already_locked"], json!(["a.py", "old/b.py"]));
    project.write_file("a.py", DOUBLE).write_file("old/b.py", format!("{WRONG_RETURN}{DOUBLE}"));
    let output = run_checker(&project, &["pyrefly", "check", "--output-format", "min-text"]);
    let counts = ["[unannotated-return]", "[bad-return]"].map(|code| output.matches(code).count());
    assert_eq!(counts, [2, 1], "{output}");
}

#[test]
fn a_preview_and_a_check_write_nothing() {
    let project = Project::new(&[("pyrefly.toml", ""), ("a.py", DOUBLE_ANNOTATED)]);
    let preview = run_lock(&project, &["--dry-run"]).assert_success().stdout;
    assert!(preview.contains("\n+matches = \"a.py\"\n"), "{preview}");
    assert!(preview.ends_with("  to lock: a.py\n`hintsmith lock` would update pyrefly.toml.\n"));
    assert_eq!(run_lock(&project, &["--check"]).status, Some(1));
    project
        .write_file("lock.diff", run_lock(&project, &["--format", "diff"]).assert_success().stdout);
    assert_eq!(project.read_file("pyrefly.toml"), "");
    project.run_git(&["apply", "lock.diff"]);
    run_lock(&project, &["--check"]).assert_success();
}

#[test]
fn settings_above_the_project_and_in_a_subproject_get_their_own_modules() {
    let project = Project::with_branches(&[
        ("pyrefly.toml", ""),
        ("backend/setup.py", ""),
        ("backend/a.py", DOUBLE_ANNOTATED),
        ("backend/plugin/pyrefly.toml", ""),
        ("backend/plugin/b.py", DOUBLE_ANNOTATED),
    ]);
    run_lock(&project, &["backend"]).assert_success();
    let list_patterns = |path| {
        let text = project.read_file(path);
        Vec::from_iter(
            text.lines().filter_map(|line| Some(line.strip_prefix("matches = ")?.to_owned())),
        )
    };
    assert_eq!(list_patterns("pyrefly.toml"), ["\"backend/a.py\""]);
    assert_eq!(list_patterns("backend/plugin/pyrefly.toml"), ["\"b.py\""]);
}

#[test]
fn nothing_is_written_without_a_working_checker() {
    let project = Project::new(&[("setup.py", ""), ("a.py", DOUBLE_ANNOTATED)]);
    run_lock(&project, &[]).assert_rejected("no checker is configured");
    run_lock(&project, &["--checker", "pyrefly"]).assert_rejected("run `pyrefly init` first");
    project.write_file("mypy.ini", "[mypy]\n");
    let mut command = build_hintsmith_command();
    command.env("PATH", "").current_dir(&project.root).arg("lock");
    CommandOutput::from_command(&mut command).assert_rejected("mypy is not installed");
    assert_eq!(project.read_file("mypy.ini"), "[mypy]\n");
    project.write_file("mypy.ini", "[mypy\n");
    run_lock(&project, &[]).assert_rejected("mypy.ini is not valid");
}
