//! `annotate --interactive`, through a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::process::{Child, Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use crate::answers::{SHAPES, assert_contains, create_project};
use crate::support::{Project, build_hintsmith_command, get_installed_environment, wait_until};

const PROMPT: &str = "(q)uit: ";
const SAVED_ANSWERS: &str = ".hintsmith-answers.json";

struct Terminal {
    child: Child,
    master: File,
    /// What has been printed since the last expected text.
    output: Arc<Mutex<Vec<u8>>>,
}

impl Terminal {
    fn start_session(project: &Project) -> Self {
        Self::start_command(build_hintsmith_command().current_dir(&project.root))
    }

    fn start_command(command: &mut Command) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the null arguments are optional, and each new descriptor gets one owner.
        let (master, slave) = unsafe {
            let status =
                libc::openpty(&raw mut master, &raw mut slave, null_mut(), null_mut(), null_mut());
            assert_eq!(status, 0);
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        command.args(["annotate", "--interactive"]);
        command.stdin(slave.try_clone().unwrap()).stdout(slave.try_clone().unwrap()).stderr(slave);
        let output = Arc::new(Mutex::new(Vec::new()));
        let (mut reader, sink) = (master.try_clone().unwrap(), output.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self { child: command.spawn().unwrap(), master, output }
    }

    /// Returns the output up to the end of `expected`.
    #[track_caller]
    fn wait_for_text(&self, expected: &str) -> String {
        let mut text = Vec::new();
        wait_until(expected, || {
            let mut output = self.output.lock().unwrap();
            let start = output.windows(expected.len()).position(|part| part == expected.as_bytes());
            start.map(|start| text.extend(output.drain(..start + expected.len()))).is_some()
        });
        String::from_utf8_lossy(&text).into_owned()
    }

    /// Waits until the program reads keys, since the terminal itself handles control keys before.
    fn send_keys(&mut self, keys: &str) {
        wait_until("raw mode", || {
            // SAFETY: all zeros is a valid `termios`, and the descriptor is open.
            unsafe {
                let mut settings: libc::termios = std::mem::zeroed();
                libc::tcgetattr(self.master.as_raw_fd(), &raw mut settings);
                settings.c_lflag & libc::ICANON == 0
            }
        });
        self.master.write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn answer_after(&mut self, expected: &str, reply: &str) -> String {
        let text = self.wait_for_text(expected) + &self.wait_for_text(PROMPT);
        self.send_keys(reply);
        text
    }

    fn wait_for_exit(&mut self) -> ExitStatus {
        wait_until("the exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", String::from_utf8_lossy(&self.output.lock().unwrap()));
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

#[test]
fn answers_are_checked_immediately_and_resolve_later_questions() {
    let project = create_project();
    let mut terminal = Terminal::start_session(&project);
    let question = terminal.answer_after("type of zorp?", "Missing\r");
    assert_contains(&question, "return zorp.qq_size");
    terminal.answer_after("`Missing` was not found", "99\r");
    terminal.answer_after("no candidate 99", "int\r");
    terminal.wait_for_text("ty would report at shapes.py:7");
    terminal.wait_for_text("Keep it for the other 1 slot? (y/n): ");
    terminal.send_keys("n\r");
    terminal.answer_after("(y/n): n", "Tool\r");
    terminal.wait_for_text("Added 3 annotations.");
    let question = terminal.answer_after("type of quux?", "1\r");
    assert_contains(&question, "1 question left");
    assert!(terminal.wait_for_exit().success());

    let (_, candidates) = question.split_once("1. ").unwrap();
    let first_candidate = candidates.split("  ").next().unwrap();
    let text = project.read_file("shapes.py");
    assert_contains(&text, &format!("def log(quux: {first_candidate})"));
    assert_contains(&text, "def measure(zorp: \"Tool\") -> str:");
    assert!(!project.root.join(SAVED_ANSWERS).exists());
}

#[test]
fn quitting_writes_the_answers_so_far() {
    for keys in ["q\r", "\u{3}", "\u{4}"] {
        let project = create_project();
        let mut terminal = Terminal::start_session(&project);
        terminal.answer_after("type of zorp?", "s\r");
        // The skipped parameter no longer defers the return.
        terminal.answer_after("What does measure return?", "Any\r");
        terminal.answer_after("type of quux?", keys);
        assert!(terminal.wait_for_exit().success());
        assert_contains(&project.read_file("shapes.py"), "def measure(zorp) -> Any:");
    }
}

#[test]
fn an_interrupted_session_resumes() {
    let project = create_project();
    let mut terminal = Terminal::start_session(&project);
    terminal.answer_after("type of zorp?", "Part\r");
    terminal.answer_after("type of quux?", "in");
    terminal.wait_for_text(": in");
    terminal.send_keys("\u{3}");
    terminal.wait_for_text("The answers are saved in .hintsmith-answers.json");
    assert!(!terminal.wait_for_exit().success());
    assert_eq!(project.read_file("shapes.py"), SHAPES);

    let mut terminal = Terminal::start_session(&project);
    terminal.answer_after("type of quux?", "int\r");
    assert!(terminal.wait_for_exit().success());
    assert_contains(&project.read_file("shapes.py"), "def measure(zorp: \"Part\") -> int:");
    assert!(!project.root.join(SAVED_ANSWERS).exists());
}

#[test]
fn an_answer_is_kept_until_the_checker_has_a_complete_signature() {
    let project = Project::new(&[
        ("mypy.ini", "[mypy]\ndisallow_incomplete_defs = True\n"),
        ("a.py", "def log(zorp, quux):\n    print(zorp, quux)\n"),
    ]);
    let programs = get_installed_environment("checkers").join("bin");
    let mut command = build_hintsmith_command();
    command.current_dir(&project.root).env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
    let mut terminal = Terminal::start_command(&mut command);
    // The return needs no question of its own.
    assert_contains(&terminal.answer_after("type of zorp?", "int\r"), "2 questions left");
    terminal.answer_after("first needs other answers", "bytes\r");
    terminal.wait_for_text("checked by ty, mypy");
    assert!(terminal.wait_for_exit().success());
    assert_contains(&project.read_file("a.py"), "def log(zorp: int, quux: bytes) -> None:");
}

#[test]
fn it_is_refused_without_a_terminal() {
    let project = create_project();
    project.run_hintsmith(&["annotate", "--interactive"]).assert_rejected("needs a terminal");
    assert_eq!(project.read_file("shapes.py"), SHAPES);
}
