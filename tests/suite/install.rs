//! The composite action's scripts, which decide whether a binary is needed and download it.

use std::process::Command;

use sha2::{Digest, Sha256};

use crate::fake_github::{GitHub, REPOSITORY};
use crate::support::{CommandOutput, Project};

const BINARY: &str = "#!/bin/sh\necho released\n";
const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const RELEASE_COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

/// Runs a script of the action on Linux, unless `variables` name another system.
fn run_script(name: &str, variables: &[(&str, &str)]) -> (CommandOutput, Project) {
    let runner = Project::new(&[("output", "")]);
    let mut command = Command::new("bash");
    command.arg(format!("{}/action/{name}", env!("CARGO_MANIFEST_DIR")));
    command.arg(runner.root.join("bin")).env("GITHUB_OUTPUT", runner.root.join("output"));
    command.env("no_proxy", "127.0.0.1").env("ACTION_REPOSITORY", REPOSITORY);
    command.env("RUNNER_OS", "Linux").env("RUNNER_ARCH", "X64").envs(variables.iter().copied());
    (CommandOutput::from_command(&mut command), runner)
}

/// Runs the download script against a release whose checksums are that of `checksummed`.
fn run_download(reference: &str, system: &str, checksummed: &str) -> (CommandOutput, Project) {
    let github = GitHub::from_repository(&Project::with_branches(&[]).root);
    let mut assets = vec![(format!("{TAG}/commit.txt"), format!("{RELEASE_COMMIT}\n").into())];
    for name in ["hintsmith-Linux-X64", "hintsmith-Windows-X64.exe"] {
        let checksum = format!("{}  {name}\n", hex::encode(Sha256::digest(checksummed)));
        assets.push((format!("{TAG}/{name}"), BINARY.into()));
        assets.push((format!("{TAG}/{name}.sha256"), checksum.into()));
    }
    github.lock_state().assets = assets;
    let variables =
        [("GITHUB_SERVER_URL", &*github.url), ("ACTION_REF", reference), ("RUNNER_OS", system)];
    run_script("download", &variables)
}

#[test]
fn the_tag_or_the_commit_of_a_release_gets_its_binary() {
    for (reference, system, path) in [
        (TAG, "Linux", "bin/hintsmith"),
        (RELEASE_COMMIT, "Linux", "bin/hintsmith"),
        (RELEASE_COMMIT, "Windows", "bin/hintsmith.exe"),
    ] {
        let (output, runner) = run_download(reference, system, BINARY);
        output.assert_success();
        assert_eq!(runner.read_file("output"), "needs-build=false\n");
        assert_eq!(runner.read_file(path), BINARY);
    }
}

#[test]
fn a_wrong_checksum_fails_the_step() {
    let (output, runner) = run_download(TAG, "Linux", "something else");
    assert_eq!(output.status, Some(1), "{output:#?}");
    assert!(!runner.root.join("bin/hintsmith").exists());
}

#[test]
fn a_ref_or_a_platform_without_a_release_falls_back_to_the_build() {
    let other_commit = "f".repeat(40);
    for (reference, system) in
        [("main", "Linux"), ("", "Linux"), (&other_commit, "Linux"), (TAG, "macOS")]
    {
        let (output, runner) = run_download(reference, system, BINARY);
        output.assert_success();
        assert_eq!(runner.read_file("output"), "needs-build=true\n");
    }
}

#[test]
fn only_a_comment_that_is_a_command_needs_the_binary() {
    for (event, comment, expected) in [
        ("pull_request", "", true),
        ("issue_comment", "/hintsmith", true),
        ("issue_comment", " \r\n/HintSmith\r\nreview", true),
        ("issue_comment", "/hintsmith commit", true),
        ("issue_comment", "", false),
        ("issue_comment", "/hintsmithy", false),
        ("issue_comment", "Try this:\n/hintsmith commit", false),
    ] {
        let (output, runner) =
            run_script("check-event", &[("GITHUB_EVENT_NAME", event), ("COMMENT", comment)]);
        output.assert_success();
        assert_eq!(runner.read_file("output"), format!("has-work={expected}\n"), "{comment:?}");
    }
}
