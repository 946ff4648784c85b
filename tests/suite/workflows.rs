//! Lints the workflows, the actions, the examples and the output of `init`.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{CommandOutput, DOUBLE, Project, get_installed_environment};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read_repository_file(path: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

#[test]
fn both_actions_have_the_same_definition() {
    assert_eq!(read_repository_file("action.yml"), read_repository_file("action/action.yml"));
}

#[test]
fn actionlint_and_zizmor_report_nothing() {
    let project = Project::with_branches(&[
        ("api/pyproject.toml", "[tool.uv]\n"),
        ("api/a.py", DOUBLE),
        ("action.yml", &read_repository_file("action.yml")),
    ]);
    project.run_hintsmith(&["init", "api", "--owner", "acme"]).assert_success();
    for directory in [".github/workflows", "action/examples"] {
        for entry in fs::read_dir(Path::new(ROOT).join(directory)).unwrap().flatten() {
            let path = format!(".github/workflows/{}", entry.file_name().display());
            project.write_file(&path, fs::read(entry.path()).unwrap());
        }
    }
    // actionlint reads an action only through a workflow that uses it.
    let caller = "on: push\npermissions: {}\njobs:\n  call:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: ./\n";
    let run_linter = |name: &str, arguments: &[&str]| {
        let directory = get_installed_environment(name).join("bin");
        let mut command = Command::new(directory.join(name));
        // actionlint finds shellcheck beside it.
        command.current_dir(&project.root).env("PATH", directory).args(arguments);
        CommandOutput::from_command(&mut command).assert_success();
    };
    run_linter("zizmor", &["--offline", "--strict-collection", "."]);
    project.write_file(".github/workflows/caller.yml", caller);
    run_linter("actionlint", &[]);
}

#[test]
fn the_examples_use_the_current_version() {
    let expected = format!("uses: OWNER/hintsmith@v{} ", env!("CARGO_PKG_VERSION"));
    for name in ["commands", "review", "schedule"] {
        let text = read_repository_file(&format!("action/examples/{name}.yml"));
        assert!(text.contains(&expected), "{text}");
    }
}
