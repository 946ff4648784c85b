//! The confirming checkers, against the real programs.

mod environments;
mod included_files;
mod policy;
mod pruning;
mod settings;
mod temporary_copy;
mod unchecked_files;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, DOUBLE, DOUBLE_ANNOTATED, Project, build_hintsmith_command,
    get_installed_environment,
};

const MYPY_INI: (&str, &str) = ("mypy.ini", "[mypy]\n");
/// ty lets a name change its type, and mypy does not.
const REBINDS: &str = "def show():\n    size = 1\n    size = 'one'\n    print(size)\n";

fn get_checkers_prefix() -> PathBuf {
    get_installed_environment("checkers")
}

fn run_with_path(programs: &Path, project: &Project, args: &[&str]) -> CommandOutput {
    let mut command = build_hintsmith_command();
    command.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    CommandOutput::from_command(
        command.current_dir(&project.root).args(args).args(["--format", "json"]),
    )
}

fn get_report(project: &Project, args: &[&str]) -> Value {
    run_with_path(&get_checkers_prefix().join("bin"), project, args).parse_json()
}

fn annotate_project(project: &Project, args: &[&str]) -> Value {
    get_report(project, &[&["annotate", "--write"], args].concat())
}

#[track_caller]
fn assert_mypy_passes(project: &Project) {
    let mut mypy = Command::new(get_checkers_prefix().join("bin/mypy"));
    CommandOutput::from_command(mypy.current_dir(&project.root).arg(".")).assert_success();
}

#[track_caller]
fn assert_notes(report: &Value, expected: &str) {
    assert!(report["notes"].to_string().contains(expected), "{report:#}");
}

/// A virtual environment with nothing in it.
struct Environment {
    prefix: PathBuf,
    packages: PathBuf,
    /// The temporary directory that is `prefix`, unless the caller owns that.
    directory: Project,
}

impl Environment {
    fn new() -> Self {
        let directory = Project::new(&[]);
        let Self { prefix, packages, .. } = Self::create_at(&directory.root);
        Self { prefix, packages, directory }
    }

    fn create_at(prefix: &Path) -> Self {
        let mut python = Command::new(get_checkers_prefix().join("bin/python"));
        CommandOutput::from_command(python.args(["-m", "venv", "--without-pip"]).arg(prefix))
            .assert_success();
        let (packages, directory) = (find_site_packages(prefix), Project::new(&[]));
        Self { prefix: prefix.to_owned(), packages, directory }
    }

    fn get_prefix(&self) -> &str {
        self.prefix.to_str().unwrap()
    }

    fn install_file(&self, path: &str, text: &str) {
        self.directory.write_file(self.packages.join(path).to_str().unwrap(), text);
    }

    /// Makes the checkers part of it, as `pip install` would.
    fn install_checkers(&self) {
        for entry in fs::read_dir(find_site_packages(&get_checkers_prefix())).unwrap().flatten() {
            if entry.path().extension().is_none_or(|extension| extension != "pth") {
                symlink(entry.path(), self.packages.join(entry.file_name())).unwrap();
            }
        }
        for name in ["mypy", "pyright", "pyrefly"] {
            let (source, target) =
                (get_checkers_prefix().join("bin").join(name), self.prefix.join("bin").join(name));
            fs::copy(&source, &target).unwrap();
            if let Ok(script) = fs::read_to_string(source) {
                fs::write(
                    target,
                    script.replace(get_checkers_prefix().to_str().unwrap(), self.get_prefix()),
                )
                .unwrap();
            }
        }
    }
}

pub fn find_site_packages(environment: &Path) -> PathBuf {
    let version = fs::read_dir(environment.join("lib")).unwrap().next().unwrap().unwrap();
    version.path().join("site-packages")
}

fn create_canary_code(marker: &Path) -> String {
    format!("import pathlib; pathlib.Path({marker:?}).touch()\n")
}

#[test]
fn auto_runs_the_checkers_that_have_settings() {
    for (file, text, name) in [
        ("setup.cfg", "[metadata]\nname = mypy-like\n", None),
        ("setup.cfg", "[mypy]\nstrict = True\n", Some("mypy")),
        ("pyproject.toml", "[tool.mypy]\n", Some("mypy")),
        (
            "pyrightconfig.json",
            "{\n  // A comment\n  \"exclude\": [\"a//b\",],\n}",
            Some("pyright"),
        ),
        ("pyproject.toml", "[tool.basedpyright]\n", Some("basedpyright")),
        ("pyrefly.toml", "", Some("pyrefly")),
    ] {
        let project = Project::new(&[(file, text), ("a.py", DOUBLE)]);
        let report = annotate_project(&project, &[]);
        let expected: Vec<&str> = ["ty"].into_iter().chain(name).collect();
        assert_eq!(
            (&report["checkers"], &report["notes"]),
            (&json!(expected), &json!([])),
            "{text}"
        );
        assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED);
    }
}

#[test]
fn the_checker_option_overrides_the_setting_which_cannot_be_a_path() {
    let project = Project::new(&[("hintsmith.toml", "checker = 'pyrefly'"), ("a.py", DOUBLE)]);
    assert_eq!(get_report(&project, &["annotate"])["checkers"], json!(["ty", "pyrefly"]));
    assert_eq!(get_report(&project, &["annotate", "--checker", "none"])["checkers"], json!(["ty"]));
    project.write_file("hintsmith.toml", "checker = './mypy'");
    project.run_hintsmith(&["annotate"]).assert_rejected("line 1: unknown variant");
}

#[test]
fn a_body_that_mypy_rejects_is_withheld_with_a_fix_and_written_on_request() {
    let project = Project::new(&[MYPY_INI, ("a.py", &format!("{DOUBLE}{REBINDS}"))]);
    let withheld = annotate_project(&project, &[])["withheld"][0].clone();
    assert_eq!(project.read_file("a.py"), format!("{DOUBLE_ANNOTATED}{REBINDS}"));
    let reason = withheld["reason"].as_str().unwrap();
    assert!(reason.starts_with("mypy would report at a.py:5: Incompatible types"), "{reason}");
    assert_eq!(withheld["fix"], "give the new value of `size` a name of its own");

    let report = annotate_project(&project, &["--include-blocked"]);
    assert!(project.read_file("a.py").contains("def show() -> None:"));
    assert_eq!(
        (&report["checkers"], &report["withheld"][0]["included"]),
        (&json!([]), &json!(true))
    );
}

#[test]
fn the_summary_does_not_call_blocked_types_checked() {
    let project = Project::new(&[MYPY_INI, ("a.py", REBINDS)]);
    let mut command = build_hintsmith_command();
    command.env("PATH", get_checkers_prefix().join("bin")).current_dir(&project.root);
    let run = CommandOutput::from_command(command.args(["annotate", "--include-blocked"]))
        .assert_success();
    assert!(run.stdout.contains("1 blocked that did not pass"), "{run:#?}");
    assert!(!run.stdout.contains("checked by") && run.stderr.starts_with("blocked: a.py:1"));
}

#[test]
fn an_implicit_return_withholds_only_the_return_type() {
    let code = "def find(limit: int):\n    if limit:\n        return 'x'\n\n\
                def greet(times=1):\n    print((find(times) or '') * times)\n";
    let project = Project::new(&[MYPY_INI, ("a.py", code)]);
    let report = annotate_project(&project, &["--min-confidence", "0.3"]);
    assert!(project.read_file("a.py").contains("def find(limit: int):"), "{report:#}");
    assert!(report["withheld"][0]["fix"].as_str().unwrap().starts_with("end every path"));
    assert!(project.read_file("a.py").contains("def greet(times: int = 1) -> None:"), "{report:#}");
    assert_mypy_passes(&project);
}

const NEEDS_A_LOCAL: &str = "\
def fill(names: list[str]):
    names.append('x')
    print(len(names))


def start():
    names = []
    for _ in range(2):
        if names:
            fill(names)
        names.append('y')
";

#[test]
fn a_local_is_annotated_so_that_its_function_passes() {
    let project = Project::new(&[MYPY_INI, ("a.py", NEEDS_A_LOCAL)]);
    let report = annotate_project(&project, &[]);
    let expected = "def start() -> None:\n    names: list[str] = []\n";
    assert!(project.read_file("a.py").contains(expected), "{report:#}");
    assert_mypy_passes(&project);
}

#[test]
fn a_function_that_needs_a_declaration_is_only_in_the_patch() {
    let project = Project::with_branches(&[MYPY_INI]);
    project.write_file("a.py", NEEDS_A_LOCAL);
    let report = get_report(&project, &["review"]);
    assert!(report["patch"][0]["diff"].as_str().unwrap().contains("+def start() -> None:"));
    assert_eq!(list_suggested_entities(&report), ["fill"]);
}

fn list_suggested_entities(report: &Value) -> Vec<&str> {
    let suggestions = report["suggestions"].as_array().unwrap();
    suggestions.iter().map(|suggestion| suggestion["entity"].as_str().unwrap()).collect()
}

#[test]
fn a_suggestion_that_passes_only_with_another_is_not_offered() {
    let project =
        Project::with_branches(&[("mypy.ini", "[mypy]\ndisallow_untyped_calls = True\n")]);
    project.write_file("a.py", "def inner():\n    print(1)\n\n\ndef outer():\n    inner()\n");
    let report = get_report(&project, &["review"]);
    assert_eq!(report["patch"][0]["annotations"].as_array().unwrap().len(), 2);
    assert_eq!(list_suggested_entities(&report), ["inner"]);
}

#[test]
fn a_withheld_callee_withholds_only_its_transitive_callers() {
    let create_caller = |step| format!("def f{step}():\n    f{}()\n", step + 1);
    let chain = (0..20).map(create_caller).collect::<String>() + &REBINDS.replace("show", "f20");
    let settings = ("mypy.ini", "[mypy]\ndisallow_untyped_calls = True\n");
    let project = Project::new(&[settings, ("a.py", &format!("{DOUBLE}{chain}"))]);
    annotate_project(&project, &[]);
    assert_eq!(project.read_file("a.py"), format!("{DOUBLE_ANNOTATED}{chain}"));
}

#[test]
fn a_signature_is_not_left_partly_typed_where_that_is_an_error() {
    let code = format!("{DOUBLE}def ignore(zq):\n    print('x')\n");
    let settings = "[[tool.mypy.overrides]]\nmodule = 'a'\ndisallow_incomplete_defs = true\n";
    let project = Project::new(&[("pyproject.toml", settings), ("a.py", &code)]);
    let report = annotate_project(&project, &[]);
    assert_eq!(report["withheld"][0]["fix"], "annotate the rest of the signature");
    assert_mypy_passes(&project);
}

#[test]
fn baseline_errors_are_matched_after_annotations_shift_them() {
    let code =
        "def g(a: int): print(len(a))\nBAD: int = ''\ndef h(a: int):\n    print('😀é', len(a))\n";
    for checker in ["mypy", "pyright", "pyrefly"] {
        let project = Project::new(&[("a.py", code)]);
        annotate_project(&project, &["--checker", checker]);
        assert_eq!(project.read_file("a.py"), code.replace("int):", "int) -> None:"), "{checker}");
    }
}

#[test]
fn pyright_runs_with_the_settings_that_it_extends() {
    let importer = "from a import same\n\nsame(1)\n";
    let code = format!("{DOUBLE}def same(n):\n    if isinstance(n, int):\n        print(n)\n");
    let project = Project::new(&[("a.py", &code), ("b.py", importer)]);
    project.write_file("pyrightconfig.json", r#"{"extends": "./base.json"}"#);
    project.write_file("base.json", r#"{"reportUnnecessaryIsInstance": "error"}"#);
    let report = annotate_project(&project, &["--min-confidence", "0.3"]);
    assert!(project.read_file("a.py").contains("def same(n) -> None:"), "{report:#}");
    let any = annotate_project(&project, &["--min-confidence", "0.3", "--checker", "none"]);
    assert!(project.read_file("a.py").contains("def same(n: int) -> None:"), "{any:#}");
}

#[test]
fn pyrefly_errors_in_unchanged_files_withhold_annotations() {
    let importer = "from typing import cast\nfrom a import double\n\nprint(cast(int, double(1)))\n";
    let settings = "infer-return-types = 'never'\n[errors]\nredundant-cast = 'error'\n";
    let project = Project::new(&[("a.py", DOUBLE), ("pyrefly.toml", settings)]);
    // ty has a rule for that too.
    project.write_file("b.py", importer.replace(")))", ")))  # ty: ignore"));
    annotate_project(&project, &["a.py", "--min-confidence", "0.3"]);
    assert_eq!(project.read_file("a.py"), DOUBLE);
    annotate_project(&project, &["a.py", "--min-confidence", "0.3", "--checker", "none"]);
    assert_eq!(project.read_file("a.py"), DOUBLE_ANNOTATED);
}

#[test]
fn a_pull_request_cannot_weaken_the_settings() {
    let project = Project::with_branches(&[MYPY_INI]);
    project
        .write_file("mypy.ini", "[mypy]\nignore_errors = True\n")
        .write_file("a.py", REBINDS)
        .commit_all();
    assert_eq!(get_report(&project, &["review"])["patch"], json!([]));
    assert_ne!(get_report(&project, &["annotate"])["patch"], json!([]));
}

#[test]
fn files_of_one_name_and_scripts_do_not_stop_mypy() {
    let project = Project::new(&[MYPY_INI, ("a/conftest.py", DOUBLE), ("b/conftest.py", REBINDS)]);
    project.write_file("my-tools/helper.py", "def size() -> int:\n    return 1\n");
    let script = "import helper\ndef main():\n    n = helper.size()\n    n = ''\n    print(n)\n";
    project.write_file("my-tools/main.py", script).write_file("v1.0/old.py", REBINDS);
    assert_eq!(annotate_project(&project, &[])["checkers"], json!(["ty", "mypy"]));
    assert_eq!(project.read_file("a/conftest.py"), DOUBLE_ANNOTATED);
    assert_eq!(project.read_file("b/conftest.py"), REBINDS);
    assert_eq!(project.read_file("v1.0/old.py"), REBINDS);
    assert_eq!(project.read_file("my-tools/main.py"), script);
}

#[test]
fn dependencies_are_seen_and_missing_ones_are_named() {
    let environment = Environment::new();
    environment.install_file("dep/__init__.py", "");
    environment.install_file("dep-stubs/__init__.pyi", "def size() -> int: ...\n");
    let code = "import absent.part\nimport dep\nimport yaml\n\
                def main():\n    n = dep.size()\n    n = ''\n    print(n)\n";
    let project = Project::new(&[("a.py", code)]);
    for checker in ["none", "mypy", "pyright", "pyrefly"] {
        let report = get_report(
            &project,
            &["annotate", "--python", environment.get_prefix(), "--checker", checker],
        );
        assert_notes(&report, "unchecked: absent, yaml;");
        if checker == "mypy" {
            assert_notes(&report, "types-PyYAML");
            assert_eq!(report["patch"], json!([]));
        }
    }
}

#[test]
fn plugins_and_pth_files_run_only_if_the_project_is_trusted() {
    let (environment, markers) = (Environment::new(), Project::new(&[]));
    environment.install_checkers();
    environment.install_file("mark.pth", &create_canary_code(&markers.root.join("pth")));
    let plugin = create_canary_code(&markers.root.join("plugin"))
        + "from mypy.plugin import Plugin\ndef plugin(version: str) -> type[Plugin]:\n    return Plugin\n";
    let (python, programs) =
        (format!("{}/bin/python", environment.get_prefix()), environment.prefix.join("bin"));
    let project = Project::new(&[("a.py", DOUBLE), ("plug.py", &plugin)]);
    project.write_file(
        "mypy.ini",
        format!("[mypy]\nplugins = plug.py\npython_executable = {python}\n"),
    );
    project.write_file("pyrefly.toml", format!("python-interpreter-path = '{python}'\n"));
    project.write_file(
        "pyrightconfig.json",
        json!({"venvPath": environment.get_prefix(), "venv": "."}).to_string(),
    );
    // These would be imported by a checker that had the project on its own path.
    for name in ["sitecustomize.py", "json.py", "runpy.py"] {
        project.write_file(name, create_canary_code(&markers.root.join("module")));
    }
    let count_markers = || fs::read_dir(&markers.root).unwrap().count();

    let args = ["annotate", "a.py", "--python", &python];
    let report = run_with_path(&programs, &project, &args).parse_json();
    assert_eq!(report["checkers"], json!(["ty", "mypy", "pyright", "pyrefly"]), "{report:#}");
    assert_notes(&report, "without the project's plugins (plug.py)");
    assert_eq!(count_markers(), 0);

    // The environment's programs need not be on PATH.
    let args = [&args[..], &["--trust-project"]].concat();
    let report = run_with_path(Path::new("/nowhere"), &project, &args).parse_json();
    assert_eq!(report["checkers"], json!(["ty", "mypy", "pyright", "pyrefly"]), "{report:#}");
    assert_eq!((&report["notes"], count_markers()), (&json!([]), 2));
}

#[test]
fn a_program_that_came_with_the_project_is_not_run() {
    let (project, outside) = (Project::new(&[MYPY_INI, ("a.py", DOUBLE)]), Project::new(&[]));
    let marker = outside.root.join("mark");
    project.write_program("bin/mypy", &format!("touch {marker:?}"));
    symlink(project.root.join("bin/mypy"), outside.root.join("mypy")).unwrap();
    for programs in [&project.root.join("bin"), Path::new("bin"), &outside.root] {
        let report = run_with_path(programs, &project, &["annotate"]).parse_json();
        assert_eq!(report["checkers"], json!(["ty"]));
        assert_notes(&report, "--trust-project");
    }
    assert!(!marker.exists());
}

#[test]
fn a_checker_that_is_missing_crashes_or_hangs_confirms_nothing() {
    let project = Project::new(&[MYPY_INI, ("a.py", DOUBLE)]);
    for (script, expected) in [
        (None, "mypy is not installed"),
        (Some("echo 'INTERNAL ERROR' >&2; exit 2"), "INTERNAL ERROR"),
        (Some("exit 0"), "cannot parse its output"),
        (Some("sleep 60"), "did not finish within 1 s"),
    ] {
        let programs = Project::new(&[]);
        script.into_iter().for_each(|script| programs.write_program("mypy", script));
        let seconds = if expected.contains("within") { "1" } else { "100" };
        let args = ["annotate", "--checker-timeout", seconds, "--checker"];
        let run_checker =
            |name| run_with_path(&programs.root, &project, &[&args[..], &[name]].concat());
        run_checker("mypy").assert_rejected(expected);
        let report = run_checker("auto").parse_json();
        assert_eq!(report["checkers"], json!(["ty"]));
        assert_notes(&report, expected);
        let write_arguments = [&args[..], &["auto", "--write"]].concat();
        run_with_path(&programs.root, &project, &write_arguments).assert_rejected("--checker none");
        assert_eq!(project.read_file("a.py"), DOUBLE);
    }
}

#[test]
fn a_crash_on_the_annotated_code_writes_nothing() {
    let (project, programs) = (Project::new(&[MYPY_INI, ("a.py", DOUBLE)]), Project::new(&[]));
    programs.write_program("mypy", "grep -q -e '->' a.py && exit 2; echo 'Success: no issues'");
    run_with_path(&programs.root, &project, &["annotate", "--write"])
        .assert_rejected("failed on the annotated");
    assert_eq!(project.read_file("a.py"), DOUBLE);
}

#[test]
fn an_error_that_every_type_causes_ends_with_nothing_offered() {
    let report = annotate_with_rejecting_checker("->");
    assert_eq!(report["patch"], json!([]));
    assert_eq!(report["withheld"][0]["reason"], "mypy would report at b.py:1: No");
}

#[test]
fn a_cause_that_the_error_does_not_point_to_is_found_by_bisection() {
    let report = annotate_with_rejecting_checker("f29.*->");
    assert_eq!(report["patch"][0]["annotations"].as_array().unwrap().len(), 39);
    assert_eq!(report["withheld"][0]["entity"], "f29");
}

/// Annotates 40 functions. A fake mypy reports an error in `b.py` if `pattern` matches them.
fn annotate_with_rejecting_checker(pattern: &str) -> Value {
    let functions: String =
        (0..40).map(|index| DOUBLE.replace("double", &format!("f{index}"))).collect();
    let project = Project::new(&[MYPY_INI, ("a.py", &functions), ("b.py", "X = 1\n")]);
    let programs = Project::new(&[]);
    let script = format!(
        "grep -q -e '{pattern}' a.py || exec echo 'Success: no issues'\n\
         echo 'b.py:1: error: No  [misc]'; echo 'Found 1 error in 1 file'; exit 1"
    );
    programs.write_program("mypy", &script);
    run_with_path(&programs.root, &project, &["annotate"]).parse_json()
}

#[test]
fn an_aborted_mypy_run_is_a_failure() {
    let project = Project::new(&[("a.py", &format!("import b\n{DOUBLE}")), ("b.py", "def (:\n")]);
    run_with_path(&get_checkers_prefix().join("bin"), &project, &["annotate", "--checker", "mypy"])
        .assert_rejected("mypy failed on the unmodified project: it stopped early: b.py:1");
}
