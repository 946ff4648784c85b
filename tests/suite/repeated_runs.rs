//! A command that is repeated on its own uncommitted output.

use crate::support::{CommandOutput, DOUBLE, Project, build_hintsmith_command};

const REPEATED_NOTE: &str = "nothing has changed since";

struct CachedProject {
    project: Project,
    cache: Project,
}

impl CachedProject {
    fn new() -> Self {
        let project = Project::with_branches(&[("pyproject.toml", "")]);
        project.write_file("a.py", DOUBLE);
        Self { project, cache: Project::new(&[]) }
    }

    /// Returns the number of patched files, and whether the run was recognised as a repetition.
    fn run_command(&self, args: &[&str]) -> (usize, bool) {
        let mut command = build_hintsmith_command();
        command.current_dir(&self.project.root).env("XDG_CACHE_HOME", &self.cache.root);
        let report =
            CommandOutput::from_command(command.args(args).arg("--format=json")).parse_json();
        let is_repeated = report["notes"].to_string().contains(REPEATED_NOTE);
        (report["patch"].as_array().unwrap().len(), is_repeated)
    }
}

#[test]
fn a_repeated_write_or_preview_adds_nothing() {
    for command in [&["annotate"][..], &["review", "--base=HEAD"]] {
        let (cached, write) = (CachedProject::new(), [command, &["--write"]].concat());
        assert_eq!(cached.run_command(command), (1, false));
        assert_eq!(std::fs::read_dir(&cached.cache.root).unwrap().count(), 0);
        assert_eq!(cached.run_command(&write), (1, false));
        // A pre-commit hook runs again after its edits are staged.
        cached.project.run_git(&["add", "--all"]);
        assert_eq!(cached.run_command(&write), (0, true));
        assert_eq!(cached.run_command(command), (0, true));
    }
}

#[test]
fn any_changed_input_is_analysed_again() {
    let cached = CachedProject::new();
    let project = &cached.project;
    let changes: [&dyn Fn(); 4] = [
        &|| _ = project.write_file("b.py", ""),
        &|| _ = project.write_file("pyproject.toml", "project.requires-python = '>=3.12'\n"),
        &|| _ = project.write_file("ruff.toml", "line-length = 120\n"),
        &|| project.commit_all(),
    ];
    for change in changes {
        project.write_file("a.py", DOUBLE);
        assert_eq!(cached.run_command(&["annotate", "--write"]), (1, false));
        assert_eq!(cached.run_command(&["annotate", "--min-confidence=0.5"]), (0, false));
        assert_eq!(cached.run_command(&["annotate"]), (0, true));
        change();
        assert_eq!(cached.run_command(&["annotate"]), (0, false));
    }
}

#[test]
fn a_second_run_does_not_spread_a_type_along_a_chain_of_calls() {
    let format_step =
        |index| format!("def step_{index}(value):\n    return step_{}(value)\n", index + 1);
    let source = String::from_iter((0..9).map(format_step))
        + "def step_9(value):\n    return value * 2\nprint(step_0(21))\n";
    let cached = CachedProject::new();
    cached.project.write_file("a.py", source);
    assert_eq!(cached.run_command(&["annotate", "--write"]), (1, false));
    let first_output = cached.project.read_file("a.py");
    assert!(first_output.contains("def step_0(value: int) -> int:"), "{first_output}");
    cached.run_command(&["annotate", "--write"]);
    assert_eq!(cached.project.read_file("a.py"), first_output);
}
