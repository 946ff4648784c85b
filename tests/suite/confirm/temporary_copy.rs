//! The copy of the project on which a checker runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use serde_json::json;

use super::{Environment, MYPY_INI, assert_notes, get_checkers_prefix};
use crate::support::{CommandOutput, DOUBLE, Project, build_hintsmith_command, wait_until};

#[test]
fn the_copy_is_private_and_a_signal_removes_it_with_the_checkers_processes() {
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let project = Project::new(&[MYPY_INI, ("a.py", DOUBLE)]);
        let (programs, temporary) = (Project::new(&[]), Project::new(&[]));
        let id_path = programs.root.join("id");
        let script = format!(": > \"$TMPDIR/leftover\"; sleep 600 & echo $! > {id_path:?}; wait");
        programs.write_program("mypy", &script);
        let mut command = build_hintsmith_command();
        command.current_dir(&project.root).args(["annotate", "--write"]).stderr(Stdio::null());
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.root.display()));
        // SAFETY: both calls are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                libc::umask(0o022);
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            });
        }
        let mut child = command.env("TMPDIR", &temporary.root).spawn().unwrap();
        let read_id = || fs::read_to_string(&id_path).ok().filter(|id| id.ends_with('\n'));
        wait_until("the checker's child", || read_id().is_some());
        let list_entries = || Vec::from_iter(fs::read_dir(&temporary.root).unwrap().flatten());
        let modes =
            list_entries().into_iter().map(|entry| entry.metadata().unwrap().permissions().mode());
        assert_eq!(Vec::from_iter(modes.map(|mode| mode & 0o777)), [0o700]);

        // SAFETY: the child has not been waited for, so the id is still its own.
        unsafe { libc::kill(child.id().cast_signed(), signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert!(list_entries().is_empty());
        assert_eq!(project.read_file("a.py"), DOUBLE);
        let command_line = format!("/proc/{}/cmdline", read_id().unwrap().trim());
        wait_until("the checker's child to exit", || {
            fs::read(&command_line).unwrap_or_default().is_empty()
        });
    }
}

#[test]
#[cfg(target_os = "linux")]
fn checkers_see_dependencies_from_a_noexec_temporary_directory() {
    let (environment, temporary) = (Environment::new(), Project::new(&[]));
    environment.install_file("dep/__init__.pyi", "def size() -> int: ...\n");
    environment.install_file("dep/py.typed", "");
    let project = Project::new(&[("a.py", &format!("import absent\nimport dep\n{DOUBLE}"))]);
    let run_in_namespace =
        |arguments: &[&str]| {
            let script = r#"mount -t tmpfs -o noexec none "$TMPDIR" && exec "$@""#;
            let mut command = Command::new("unshare");
            command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).args(arguments);
            command.env_clear().env("TMPDIR", &temporary.root).current_dir(&project.root);
            CommandOutput::from_command(command.env(
                "PATH",
                format!("{}:/usr/bin:/bin", get_checkers_prefix().join("bin").display()),
            ))
        };
    if run_in_namespace(&["true"]).status != Some(0) {
        return eprintln!("skipped: this system allows no private mount namespace");
    }
    let control = run_in_namespace(&["sh", "-c", r#"cp /bin/true "$TMPDIR" && "$TMPDIR/true""#]);
    assert_eq!(control.status, Some(126), "{control:#?}");
    for checker in ["mypy", "pyright", "basedpyright", "pyrefly"] {
        project.write_file("pyproject.toml", format!("[tool.{checker}]\n"));
        let binary = env!("CARGO_BIN_EXE_hintsmith");
        let arguments =
            [binary, "annotate", "--format", "json", "--python", environment.get_prefix()];
        let report = run_in_namespace(&arguments).parse_json();
        assert_eq!(report["checkers"], json!(["ty", checker]), "{report:#}");
        assert_notes(&report, "unchecked: absent;");
    }
}

#[test]
fn a_wrapper_of_mypy_sees_dependencies() {
    let (environment, programs) = (Environment::new(), Project::new(&[]));
    environment.install_file("dep/__init__.pyi", "def size() -> int: ...\n");
    environment.install_file("dep/py.typed", "");
    let python = get_checkers_prefix().join("bin/python");
    programs.write_program("mypy", &format!("exec {python:?} -m mypy \"$@\""));
    let project = Project::new(&[("a.py", &format!("import absent\nimport dep\n{DOUBLE}"))]);
    let mut command = build_hintsmith_command();
    command.current_dir(&project.root).env("PATH", &programs.root);
    command.args(["annotate", "--checker", "mypy", "--format", "json"]);
    command.args(["--python", environment.get_prefix()]);
    let report = CommandOutput::from_command(&mut command).parse_json();
    assert_eq!(report["checkers"], json!(["ty", "mypy"]), "{report:#}");
    assert_notes(&report, "unchecked: absent;");
}
