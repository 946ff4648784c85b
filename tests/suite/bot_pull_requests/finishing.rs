//! Scheduled pull requests that finish modules, and lock them.

use super::app::push_settings;
use super::{SCHEDULED, create_repository};
use crate::app::database::Database;
use crate::app::server::Deployment;
use crate::fake_github::{FIRST, GitHub};
use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project, get_installed_environment};

/// Nothing shows the type of `thing`.
const UNFINISHABLE: &str =
    "def double(n: int):\n    return n * 2\n\n\ndef drop(thing, *rest: int) -> None:\n    pass\n";
const LOCKED: &str = "[[sub-config]]\nmatches = \"a.py\"\nerrors = { implicit-any-parameter = true, unannotated-return = true }\n";

fn run_schedule_with_checkers(github: &GitHub) -> String {
    let mut job = github.create_schedule_job();
    job.command.env("PATH", get_installed_environment("checkers").join("bin"));
    job.run_action().assert_success().stdout
}

#[test]
fn whole_public_modules_come_first_and_none_is_split_needlessly() {
    let two_functions = format!("{DOUBLE}\n\n{}", DOUBLE.replace("double", "twice"));
    let github = create_repository(&[
        ("hintsmith.toml", "max-annotations = 3"),
        ("_private.py", DOUBLE),
        ("core.py", UNFINISHABLE),
        ("first.py", &format!("import _private, core\n{two_functions}")),
        ("second.py", &two_functions),
        ("third.py", DOUBLE),
    ]);
    github.run_schedule();
    let counts = ["_private.py", "core.py", "first.py", "second.py", "third.py"]
        .map(|path| github.read_text(SCHEDULED, path).matches("-> int").count());
    assert_eq!(counts, [0, 0, 2, 0, 1]);
}

#[test]
fn finished_modules_are_locked_and_the_remaining_slots_are_listed() {
    let github = create_repository(&[
        ("hintsmith.toml", "lock = true"),
        ("pyrefly.toml", ""),
        ("a.py", DOUBLE),
        ("b.py", UNFINISHABLE),
        ("earlier.py", DOUBLE_ANNOTATED),
        ("wrong.py", &format!("{DOUBLE}size: int = 'a'\n")),
    ]);
    run_schedule_with_checkers(&github);
    assert_eq!(github.read_text(SCHEDULED, "pyrefly.toml"), LOCKED);
    assert_eq!(github.lock_state().get_pull(FIRST).title, "Add 3 type annotations to 3 modules");
    let description = github.get_description(FIRST.number);
    for expected in [
        "- `a.py`, now locked: pyrefly will report a missing annotation\n- `wrong.py`\n",
        "/b.py#L5) `drop`: `thing`\n",
        "`wrong.py` is not locked for pyrefly",
        "- `pyrefly.toml`: the strict list",
    ] {
        assert!(description.contains(expected), "{expected}: {description}");
    }
    assert_eq!(run_schedule_with_checkers(&github), "#1 is up to date.\n");
}

#[test]
fn settings_are_not_edited_by_default() {
    let github = create_repository(&[("pyrefly.toml", ""), ("a.py", DOUBLE)]);
    run_schedule_with_checkers(&github);
    assert_eq!(
        ["a.py", "pyrefly.toml"].map(|path| github.read_text(SCHEDULED, path)),
        [DOUBLE_ANNOTATED, ""]
    );
}

#[test]
fn a_linked_settings_file_is_not_replaced() {
    let project =
        Project::new(&[("hintsmith.toml", "lock = true"), ("shared.toml", ""), ("a.py", DOUBLE)]);
    std::os::unix::fs::symlink("shared.toml", project.root.join("pyrefly.toml")).unwrap();
    project.run_git(&["init", "-b", "main"]);
    project.commit_all();
    project.run_git(&["checkout", "-b", "feature"]);
    project.commit_all();
    let github = GitHub::from_repository(&project.root);
    run_schedule_with_checkers(&github);
    assert_eq!(github.read_text(SCHEDULED, "pyrefly.toml"), "shared.toml");
    assert!(github.get_description(2).contains("no module was locked"));
}

#[test]
fn the_app_locks_in_its_sandbox() {
    let github = create_repository(&[("pyrefly.toml", ""), ("a.py", DOUBLE)]);
    let deployment = Deployment::new(github, Database::Sqlite);
    let program = get_installed_environment("checkers").join("bin/pyrefly");
    std::os::unix::fs::symlink(program, deployment.directory.root.join("bin/pyrefly")).unwrap();
    let server = deployment.start_server();
    server.deliver_event(&push_settings(&server.github, "schedule = 'weekly'\nlock = true"));
    server.wait_for_empty_queue();
    assert_eq!(server.github.read_text(SCHEDULED, "pyrefly.toml"), LOCKED);
}
