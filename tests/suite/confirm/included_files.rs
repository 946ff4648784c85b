//! The files that a checker's settings include, compared with a run of the checker itself.

use std::process::Command;

use serde_json::json;

use super::{annotate_project, get_checkers_prefix};
use crate::support::{CommandOutput, Project};

const LIBRARY_PATH: &str = "src/shop/lookup.py";
const LIBRARY: &str = "class Shelf:\n    size = 1\n\n\n\
                       def measure(shelf) -> int:\n    return shelf.size\n\n\nmeasure(Shelf())\n";
/// `shelf: Shelf` is right, and makes this an error for every checker that looks at it.
const CALLER: &str =
    "from shop.lookup import measure\n\nclass Fake:\n    size = 2\n\n\nmeasure(Fake())\n";

fn get_annotated_library() -> String {
    LIBRARY.replace("(shelf)", "(shelf: Shelf)")
}

fn create_project(files: &[(&str, &str)]) -> Project {
    let sources = [
        ("pyproject.toml", "project.requires-python = '>=3.10'\n"),
        ("src/shop/__init__.py", ""),
        ("src/shop/main.py", ""),
        (LIBRARY_PATH, LIBRARY),
        ("src/tools/__init__.py", ""),
        ("src/tools/test_report.py", CALLER),
    ];
    Project::new(&[&sources, files].concat())
}

/// Asserts that the type is withheld exactly if `command`, as CI runs it, fails with the type.
#[track_caller]
fn assert_agrees_with_checker(command: &[&str], files: &[(&str, &str)], expects_error: bool) {
    let project = create_project(files);
    let report = annotate_project(&project, &[LIBRARY_PATH]);
    let expected_text = if expects_error { LIBRARY.into() } else { get_annotated_library() };
    assert_eq!(project.read_file(LIBRARY_PATH), expected_text, "{files:?}: {report:#}");

    project.write_file(LIBRARY_PATH, get_annotated_library());
    let mut checker = Command::new(get_checkers_prefix().join("bin").join(command[0]));
    let output =
        CommandOutput::from_command(checker.args(&command[1..]).current_dir(&project.root));
    assert_eq!(output.status, Some(i32::from(expects_error)), "{files:?}: {output:#?}");
}

#[test]
fn mypy_checks_the_files_that_its_settings_name() {
    for (settings, expects_error) in [
        ("files = src/shop", false),
        ("files = src/shop, $MYPY_CONFIG_FILE_DIR/src/tools/test_*.py", true),
        ("files = src\nexclude = /tools/$", false),
        ("files = src/shop, src/tools/test_report.py\nexclude = tools", true),
        ("mypy_path = src\npackages = shop", false),
        ("mypy_path = src\npackages = shop, tools", true),
        ("mypy_path = src\nmodules = shop.lookup, tools", false),
        ("mypy_path = src\nmodules = tools.test_report", true),
    ] {
        let settings = format!("[mypy]\n{settings}\n");
        assert_agrees_with_checker(&["mypy"], &[("mypy.ini", &settings)], expects_error);
    }
}

#[test]
fn mypy_checks_the_files_that_it_follows_imports_to() {
    for (importer, settings, expects_error) in [
        ("src/shop/main.py", "", true),
        ("src/shop/__init__.py", "", true),
        ("src/shop/main.py", "follow_imports = silent", false),
        ("src/shop/main.py", "[mypy-tools.*]\nignore_errors = True", false),
    ] {
        let settings = format!("[mypy]\nfiles = src/shop/main.py\n{settings}\n");
        let files = [("mypy.ini", &*settings), (importer, "import tools.test_report\n")];
        assert_agrees_with_checker(&["mypy"], &files, expects_error);
    }
}

#[test]
fn paths_on_a_command_line_of_the_project_replace_those_in_the_settings() {
    let settings = ("mypy.ini", "[mypy]\nfiles = src/shop\n");
    let workflow = (".github/workflows/lint.yml", "steps:\n  - run: mypy src\n");
    assert_agrees_with_checker(&["mypy", "src"], &[settings, workflow], true);
}

#[test]
fn pyright_checks_the_files_that_its_settings_name() {
    for (settings, expects_error) in [
        (json!({"include": ["src/shop"]}), false),
        (json!({"include": ["**/*report.py"]}), true),
        (json!({"include": ["src"], "exclude": ["**/tools"]}), false),
        (json!({"ignore": ["src/tools"]}), false),
    ] {
        let settings = settings.to_string();
        let files =
            [("pyrightconfig.json", &*settings), ("src/shop/main.py", "import tools.test_report")];
        assert_agrees_with_checker(&["pyright"], &files, expects_error);
    }
}

#[test]
fn pyrefly_checks_the_files_that_its_settings_name() {
    for (settings, expects_error) in [
        ("project-includes = ['src/shop']", false),
        ("project-includes = ['src/shop', '**/test_report.py']", true),
        ("project-includes = ['src']\nproject-excludes = ['**/tools']", false),
    ] {
        let files = [("pyrefly.toml", settings), ("src/shop/main.py", "import tools.test_report")];
        assert_agrees_with_checker(&["pyrefly", "check"], &files, expects_error);
    }
}

#[test]
fn a_checker_that_sees_no_affected_file_is_not_named() {
    let project = create_project(&[("mypy.ini", "[mypy]\nfiles = src/shop/main.py\n")]);
    assert_eq!(annotate_project(&project, &[LIBRARY_PATH])["checkers"], json!(["ty"]));
    assert_eq!(project.read_file(LIBRARY_PATH), get_annotated_library());
}

#[test]
fn every_diagnostic_of_ty_blocks_in_files_that_no_other_run_confirms() {
    for (path, text, checker, is_blocked) in [
        ("ty.toml", "", "auto", true),
        ("src/pyproject.toml", "[tool.ty.src]\ninclude = ['tools']", "auto", true),
        ("ty.toml", "src.include = ['src/shop']", "auto", false),
        ("ty.toml", "src.exclude = ['**/test_report.py']", "auto", false),
        (".github/workflows/lint.yml", "run: uvx ty check", "auto", true),
        (".pre-commit-config.yaml", "- id: mypy", "auto", true),
        ("mypy.ini", "[mypy]", "none", true),
        // mypy is not on `PATH`, so this is a preview.
        ("mypy.ini", "[mypy]", "auto", true),
        ("Makefile", "test:\n\tpytest", "none", false),
    ] {
        let (project, programs) = (create_project(&[(path, text)]), Project::new(&[]));
        let arguments = ["annotate", LIBRARY_PATH, "--checker", checker];
        let report = super::run_with_path(&programs.root, &project, &arguments).parse_json();
        assert_eq!(report["patch"] == json!([]), is_blocked, "{path}: {text}: {report:#}");
        let has_note = report["notes"].to_string().contains("first at src/tools/test_report.py:7");
        assert_eq!(has_note, !is_blocked, "{path}: {text}: {report:#}");
    }
}
