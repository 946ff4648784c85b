//! The traced command behaves as it does without hintsmith.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::*;
use crate::support::wait_until;

const IMPORTS: &str = "import os, signal, sys, time\nfrom shop.library import accept\naccept(1)\n";
const ACCEPT_SIGNATURE: [&str; 1] = ["accept(value: int) -> int"];

#[test]
fn input_output_and_exit_status_are_passed_on() {
    let script = "print(input(), sys.argv[1:])\nprint('error', file=sys.stderr)\nsys.exit(5)\n";
    let project = create_project(&[IMPORTS, script].concat());
    let mut command = build_trace_command(&project);
    command.arg(get_python("3.14")).args(["main.py", "--out", "a b"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"input\n").unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(5));
    assert_eq!(output.stdout, b"input ['--out', 'a b']\n");
    assert!(output.stderr.starts_with(b"error\nWrote "));
    assert_eq!(list_signatures(&project, LIBRARY_PATH), ACCEPT_SIGNATURE);
}

#[test]
fn a_crash_keeps_what_was_recorded() {
    for (crash, status) in [("os._exit(3)", 3), ("os.kill(os.getpid(), signal.SIGKILL)", 137)] {
        let project = create_project(&[IMPORTS, crash].concat());
        assert_eq!(trace_script(&project, &get_python("3.9")).status, Some(status));
        assert_eq!(list_signatures(&project, LIBRARY_PATH), ACCEPT_SIGNATURE);
    }
}

#[test]
fn a_signal_reaches_the_command_and_keeps_the_trace() {
    let script = "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\n\
                  open('ready', 'w').close()\nwhile True:\n    time.sleep(0.05)\n";
    for (signal, expected) in [(libc::SIGTERM, (Some(7), None)), (libc::SIGINT, (None, Some(2)))] {
        let project = create_project(&[IMPORTS, script].concat());
        let mut command = build_trace_command(&project);
        command.arg(get_python("3.14")).arg("main.py").stderr(Stdio::null());
        // SAFETY: `signal` is async-signal-safe. A background job inherits an ignored SIGINT.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(&mut command, || {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        wait_until("the script to start", || project.root.join("ready").exists());
        // SAFETY: the child has not been reaped, so the ID is still its own.
        unsafe { libc::kill(child.id().cast_signed(), signal) };
        let status = child.wait().unwrap();
        assert_eq!((status.code(), status.signal()), expected);
        assert_eq!(list_signatures(&project, LIBRARY_PATH), ACCEPT_SIGNATURE);
    }
}

#[test]
fn an_existing_sitecustomize_still_runs() {
    let project =
        create_project(&[IMPORTS, "import sitecustomize\nprint(sitecustomize.NAME)"].concat());
    project.write_file("site/sitecustomize.py", "print('started')\nNAME = 'user'\n");
    let mut command = build_trace_command(&project);
    command.env("PYTHONPATH", "site").arg(get_python("3.9")).arg("main.py");
    assert_eq!(
        CommandOutput::from_command(&mut command).assert_success().stdout,
        "started\nuser\n"
    );
}

#[test]
fn paths_are_from_the_project_root_in_any_directory() {
    let project = create_project(IMPORTS);
    let mut command = build_hintsmith_command();
    command.current_dir(project.root.join("shop"));
    command.args(["trace", "--out", "../hintsmith-trace.json", "--"]);
    CommandOutput::from_command(command.arg(get_python("3.9")).arg("../main.py")).assert_success();
    assert_eq!(list_signatures(&project, LIBRARY_PATH), ACCEPT_SIGNATURE);
}

#[test]
fn a_run_without_observations_says_why_and_keeps_the_old_trace() {
    let project = create_project(IMPORTS);
    project.write_file(TRACE_PATH, "old");
    for (option, cause) in [("-E", "must keep PYTHONPATH"), ("-B", "no function in")] {
        let mut command = build_trace_command(&project);
        command.arg(get_python("3.9")).args([option, "-c", "pass"]);
        let output = CommandOutput::from_command(&mut command).assert_success();
        assert!(output.stderr.contains(cause), "{output:?}");
        assert_eq!(project.read_file(TRACE_PATH), "old");
    }
}

#[test]
fn a_bad_command_or_output_path_is_rejected_before_anything_runs() {
    let project = create_project("");
    project.run_hintsmith(&["trace", "--", "./missing"]).assert_rejected("cannot run ./missing");
    for path in ["missing/trace.json", "shop"] {
        let output = project.run_hintsmith(&["trace", "--out", path, "--", "echo", "started"]);
        output.assert_rejected(&format!("cannot write the trace {path}"));
    }
}
