//! Helpers for temporary projects, git and the hintsmith binary.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use hintsmith_system::paths::PathExt;
use serde_json::Value;
use tempfile::TempDir;

pub const DOUBLE: &str = "def double(n: int):\n    return n * 2\n";
pub const DOUBLE_ANNOTATED: &str = "def double(n: int) -> int:\n    return n * 2\n";

pub struct Project {
    pub root: PathBuf,
    _directory: TempDir,
}

impl Project {
    /// A temporary directory without a git repository.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let directory = TempDir::with_prefix("hintsmith-test-").unwrap();
        let project =
            Self { root: directory.path().to_real_path().unwrap(), _directory: directory };
        for (path, text) in files {
            project.write_file(path, text);
        }
        project
    }

    /// A repository with `files` on `main`, and a new branch `feature` checked out.
    pub fn with_branches(files: &[(&str, &str)]) -> Self {
        let project = Self::new(files);
        project.run_git(&["init", "-b", "main"]);
        project.commit_all();
        project.run_git(&["checkout", "-b", "feature"]);
        project
    }

    pub fn write_file(&self, path: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    pub fn write_program(&self, path: &str, script: &str) {
        self.write_file(path, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn run_git(&self, args: &[&str]) -> String {
        run_git(&self.root, args)
    }

    pub fn commit_all(&self) {
        self.run_git(&["add", "--all"]);
        self.run_git(&["commit", "--allow-empty", "-m", "Change"]);
    }

    pub fn run_hintsmith(&self, args: &[&str]) -> CommandOutput {
        CommandOutput::from_command(build_hintsmith_command().current_dir(&self.root).args(args))
    }
}

/// The hintsmith binary or `HINTSMITH_TEST_PROGRAM`, with only `PATH`, and no usable cache.
pub fn build_hintsmith_command() -> Command {
    let program = std::env::var_os("HINTSMITH_TEST_PROGRAM");
    let mut command = Command::new(program.unwrap_or(env!("CARGO_BIN_EXE_hintsmith").into()));
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    command.env("XDG_CACHE_HOME", "/dev/null");
    command
}

pub fn build_git_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
    command
}

pub fn run_git(directory: &Path, args: &[&str]) -> String {
    CommandOutput::from_command(build_git_command(directory).args(args)).assert_success().stdout
}

/// The seed for random tests.
pub fn get_seed() -> u64 {
    std::env::var("HINTSMITH_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Reads a file of GitHub's published API descriptions.
pub fn read_published_file(name: &str) -> Vec<u8> {
    fs::read(provision_resource("github-api").join(name)).unwrap()
}

/// Runs `tests/provision name` once in this process, and returns `target/test-data`.
pub fn provision_resource(name: &str) -> PathBuf {
    static PROVISIONED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    // The lock also serializes installations, which apt requires.
    let mut provisioned = PROVISIONED.lock().unwrap_or_else(PoisonError::into_inner);
    if !provisioned.contains(name) {
        let mut command = Command::new(root.join("tests/provision"));
        CommandOutput::from_command(command.arg(name)).assert_success();
        provisioned.insert(name.to_owned());
    }
    root.join("target/test-data")
}

/// For servers on loopback.
pub fn build_http_client() -> reqwest::Client {
    // Another test of this process may have installed it.
    #[expect(deprecated, reason = "octocrab uses ring too, and nothing here speaks TLS")]
    rustls::crypto::ring::default_provider().install_default().ok();
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// The timeout is generous, so that tests do not fail on a loaded machine.
#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(180), "timed out waiting for {description}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The path of a virtual environment with programs from PyPI.
pub fn get_installed_environment(name: &str) -> PathBuf {
    provision_resource(name).join(name)
}

#[derive(Debug)]
pub struct CommandOutput {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn from_command(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn assert_success(self) -> Self {
        assert_eq!(self.status, Some(0), "{self:#?}");
        self
    }

    #[track_caller]
    pub fn parse_json(self) -> Value {
        serde_json::from_str(&self.assert_success().stdout).unwrap()
    }

    /// Asserts exit status 2, no stdout, and one line of stderr that contains `message`.
    #[track_caller]
    pub fn assert_rejected(&self, message: &str) {
        assert_eq!(self.status, Some(2), "{self:#?}");
        assert!(self.stdout.is_empty() && self.stderr.lines().count() == 1, "{self:#?}");
        assert!(self.stderr.contains(message), "{self:#?}");
    }
}

/// The value of `field` in each of `rows`.
pub fn extract_column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}
