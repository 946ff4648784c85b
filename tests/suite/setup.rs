//! `hintsmith setup`, in a real browser and over plain HTTP.

mod browser;
mod github;
mod http;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::time::Duration;

use hintsmith::app::setup::{Manifest, Setup, parse_web_url};
use reqwest::Method;
use serde_json::{Value, json};

use self::browser::Browser;
use self::github::{CODE, GitHub, SECRET};
use self::http::{ChildProcess, build_request, get_url, send_request};
use crate::fake_github::get_private_key;
use crate::support::{CommandOutput, Project, build_hintsmith_command, wait_until};

const WEBHOOK: [&str; 2] = ["--webhook-url", "https://types.example"];

fn build_setup_command(directory: &Project, github_url: &str) -> Command {
    let mut command = build_hintsmith_command();
    command.current_dir(&directory.root).env("HINTSMITH_GITHUB_URL", github_url);
    command.arg("setup").stderr(Stdio::piped());
    command
}

struct SetupProcess {
    process: ChildProcess,
    address: String,
}

impl SetupProcess {
    fn spawn_setup(directory: &Project, github_url: &str, args: &[&str]) -> Self {
        let mut process = ChildProcess::spawn_command(
            build_setup_command(directory, github_url).arg("--no-browser").args(WEBHOOK).args(args),
        );
        Self { address: process.read_line_after("open "), process }
    }

    fn get_attribute(&self, name: &str) -> String {
        let page = get_url(&self.address).1;
        let value = page.split(&format!(" {name}=\"")).nth(1).unwrap().split('"').next().unwrap();
        html_escape::decode_html_entities(value).into_owned()
    }

    fn get_state(&self) -> String {
        self.get_attribute("action").split_once("?state=").unwrap().1.to_owned()
    }

    fn get_callback_url(&self) -> String {
        format!("{}callback?code={CODE}&state={}", self.address, self.get_state())
    }

    /// Simulates GitHub's redirect with a valid code.
    fn complete_registration(mut self) -> CommandOutput {
        get_url(&self.get_callback_url());
        self.process.wait_for_output()
    }
}

fn read_settings(directory: &Project, path: &str) -> HashMap<String, String> {
    dotenvy::from_path_iter(directory.root.join(path)).unwrap().map(Result::unwrap).collect()
}

fn count_files(directory: &Project) -> usize {
    fs::read_dir(&directory.root).unwrap().count()
}

#[test]
fn an_app_is_registered_in_chromium() {
    let Some(browser) = Browser::start_session() else {
        return eprintln!("skipped: Chromium is not installed, and only root can install it");
    };
    let (github, directory, name) =
        (GitHub::start_server(), Project::new(&[]), r#"Types <b>"&amp;' é"#);
    let mut flow = SetupProcess::spawn_setup(
        &directory,
        &github.url,
        &["--organization", "acme", "--name", name],
    );
    browser.open_url(&flow.address);
    assert_eq!(browser.get_text("td"), name);
    browser.save_screenshot("setup-start.png");
    browser.click_element("button");
    browser.click_element("#create");
    let (serve, install) = (browser.get_text("pre"), browser.get_href("a.button"));
    assert_eq!(serve, "hintsmith serve --env-file hintsmith.env");
    assert_eq!(install, format!("{}/github-apps/types/installations/new", github.url));
    assert_eq!(browser.get_text("h1"), format!("{name} is registered"));
    browser.save_screenshot("setup-done.png");

    let manifest = json!({
        "name": name,
        "description": "Suggests checked type annotations on Python pull requests.",
        "url": format!("{}/acme", github.url),
        "hook_attributes": {"url": "https://types.example/webhook", "active": true},
        "redirect_url": format!("{}callback", flow.address),
        "public": false,
        "default_permissions": {
            "metadata": "read", "issues": "read",
            "contents": "write", "pull_requests": "write", "checks": "write",
        },
        "default_events": [
            "pull_request", "pull_request_review_thread", "pull_request_review_comment",
            "issue_comment", "push",
        ],
    });
    assert_eq!(github.lock_registry().manifest, manifest);

    let output = flow.process.wait_for_output().assert_success();
    assert!(
        output.stdout.ends_with(&format!("{install}\nStart the server:\n  {serve}\n")),
        "{output:#?}"
    );
    let visible_text = [output.stdout, output.stderr, browser.get_text("html")].concat();
    for secret in [SECRET, CODE, "the-client-secret", get_private_key().lines().nth(1).unwrap()] {
        assert!(!visible_text.contains(secret), "{visible_text}");
    }
    let (root, url) = (directory.root.display(), &github.url);
    let expected = format!(
        "HINTSMITH_APP_ID=4711\nHINTSMITH_PRIVATE_KEY_FILE={root}/private-key.pem\n\
         HINTSMITH_WEBHOOK_SECRET={SECRET}\nHINTSMITH_GITHUB_URL={url}\n\
         HINTSMITH_GITHUB_API_URL={url}/api/v3\n"
    );
    assert_eq!(directory.read_file("hintsmith.env"), expected);
    assert_eq!(directory.read_file("private-key.pem"), get_private_key());
    let modes =
        fs::read_dir(&directory.root).unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    assert_eq!(Vec::from_iter(modes.map(|file| file.permissions().mode() & 0o777)), [0o600; 2]);
}

#[test]
fn options_are_applied_to_the_manifest() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    let flow = SetupProcess::spawn_setup(&directory, &github.url, &["--public", "--review-only"]);
    assert!(
        flow.get_attribute("action").starts_with(&format!("{}/settings/apps/new?", github.url))
    );
    let manifest: Value = serde_json::from_str(&flow.get_attribute("value")).unwrap();
    assert_eq!(manifest["public"], true);
    assert_eq!(manifest["default_permissions"]["contents"], "read");
    assert!(manifest["name"].as_str().unwrap().starts_with("hintsmith-"));
    assert_ne!(
        flow.get_state(),
        SetupProcess::spawn_setup(&directory, &github.url, &[]).get_state()
    );
}

#[test]
fn a_wrong_state_or_host_is_rejected_and_the_flow_continues() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    let flow = SetupProcess::spawn_setup(&directory, &github.url, &[]);
    for query in [format!("code={CODE}"), format!("code={CODE}&state=0"), "%".into()] {
        assert_eq!(get_url(&format!("{}callback?{query}", flow.address)).0, 400);
    }
    let get_with_host = |url: &str, host| {
        send_request(build_request(Method::GET, url).header("host", host)).unwrap()
    };
    for host in ["other.example", "localhost.other.example", "other@localhost"] {
        let (status, page) = get_with_host(&flow.address, host);
        assert!(status == 403 && !page.contains(&flow.get_state()), "{host}");
        assert_eq!(get_with_host(&flow.get_callback_url(), host).0, 403);
    }
    // As through a forwarded port.
    assert!(get_with_host(&flow.address, "localhost:9").1.contains("http://localhost:9/callback"));
    assert!(!github.lock_registry().is_code_used && count_files(&directory) == 0);
    flow.complete_registration().assert_success();
}

#[test]
fn the_page_can_be_reloaded_after_github_failed() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    let flow = SetupProcess::spawn_setup(&directory, &github.url, &[]);
    github.lock_registry().is_down = true;
    let (status, page) = get_url(&flow.get_callback_url());
    assert!(status == 502 && page.contains("502: Bad Gateway"), "{page}");
    github.lock_registry().is_down = false;
    assert!(flow.complete_registration().assert_success().stderr.contains("Reload the page"));
    assert_eq!(directory.read_file("private-key.pem"), get_private_key());
}

#[test]
fn an_app_without_a_webhook_secret_is_given_one() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    github.lock_registry().webhook_secret = None;
    let output = SetupProcess::spawn_setup(&directory, &github.url, &[])
        .complete_registration()
        .assert_success();
    let secret = &read_settings(&directory, "hintsmith.env")["HINTSMITH_WEBHOOK_SECRET"];
    assert_eq!(github.lock_registry().webhook_secret.as_ref(), Some(secret));
    assert!(secret.len() == 64 && !output.stdout.contains(secret));
}

#[test]
fn the_key_is_saved_when_github_rejects_the_webhook_secret() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    github.lock_registry().webhook_secret = None;
    github.lock_registry().rejects_secrets = true;
    let output = SetupProcess::spawn_setup(&directory, &github.url, &[]).complete_registration();
    assert!(
        output.status == Some(2) && output.stderr.contains("copy it from hintsmith.env"),
        "{output:#?}"
    );
    assert_eq!(directory.read_file("private-key.pem"), get_private_key());
}

#[test]
fn an_output_directory_with_special_characters_round_trips() {
    let (github, directory, output_path) =
        (GitHub::start_server(), Project::new(&[]), "my 店/$HOME #\"1\"");
    let output = SetupProcess::spawn_setup(&directory, &github.url, &["--out", output_path])
        .complete_registration()
        .assert_success();
    assert!(
        output.stdout.ends_with(&format!("--env-file '{output_path}/hintsmith.env'\n")),
        "{output:#?}"
    );
    let key = &read_settings(&directory, &format!("{output_path}/hintsmith.env"))["HINTSMITH_PRIVATE_KEY_FILE"];
    assert_eq!(fs::read_to_string(key).unwrap(), get_private_key());
    assert_eq!(
        directory.root.join(output_path).metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
}

#[test]
fn the_server_starts_from_the_file_and_passes_the_health_check_of_the_image() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    SetupProcess::spawn_setup(&directory, &github.url, &[])
        .complete_registration()
        .assert_success();
    // As in every deployment, an environment variable overrides the key's path.
    fs::rename(directory.root.join("private-key.pem"), directory.root.join("mounted.pem")).unwrap();
    let mut serve = build_hintsmith_command();
    serve.current_dir(&directory.root).args(["serve", "--env-file", "hintsmith.env"]);
    serve.env("HINTSMITH_PRIVATE_KEY_FILE", "mounted.pem").env("HINTSMITH_LISTEN", "127.0.0.1:0");
    let _server = ChildProcess::spawn_command(
        serve.stderr(fs::File::create(directory.root.join("log")).unwrap()),
    );
    let find_port = || {
        let log = directory.read_file("log");
        assert!(!log.starts_with("error"), "{log}");
        Some(log.split_once(r#""address":"127.0.0.1:"#)?.1.split_once('"')?.0.to_owned())
    };
    wait_until("the server to listen", || find_port().is_some());

    let dockerfile = include_str!("../../deploy/Dockerfile").replace("3000", &find_port().unwrap());
    let check = dockerfile.lines().find_map(|line| line.strip_prefix("    CMD ")).unwrap();
    let check: Vec<String> = serde_json::from_str(check).unwrap();
    CommandOutput::from_command(Command::new(&check[0]).args(&check[1..])).assert_success();
}

#[test]
fn a_concurrently_created_file_is_not_overwritten_and_the_key_is_saved() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    let flow = SetupProcess::spawn_setup(&directory, &github.url, &[]);
    directory.write_file("private-key.pem", "mine");
    let output = flow.complete_registration();
    assert_eq!((output.status, directory.read_file("private-key.pem").as_str()), (Some(2), "mine"));
    assert_eq!(
        directory.read_file(output.stderr.split_once("saved as ").unwrap().1.trim()),
        get_private_key()
    );
    assert_eq!(read_settings(&directory, "hintsmith.env")["HINTSMITH_WEBHOOK_SECRET"], SECRET);
}

#[test]
fn the_browser_is_opened_at_the_printed_address() {
    let github = GitHub::start_server();
    let directory = Project::new(&[("bin/xdg-open", "#!/bin/sh\necho \"$1\" >opened\n")]);
    let opener = directory.root.join("bin/xdg-open");
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o755)).unwrap();
    directory.write_file("opened", "");
    let mut command = build_setup_command(&directory, &github.url);
    let mut process =
        ChildProcess::spawn_command(command.args(WEBHOOK).env("PATH", opener.parent().unwrap()));
    wait_until("the opener", || directory.read_file("opened").ends_with('\n'));
    assert_eq!(process.read_line_after("open "), directory.read_file("opened").trim());
}

#[test]
fn the_flow_times_out() {
    let (github, directory) = (GitHub::start_server(), Project::new(&[]));
    let setup = Setup {
        manifest: Manifest {
            name: "Types".into(),
            webhook_url: parse_web_url(WEBHOOK[1]).unwrap(),
            github_url: parse_web_url(&github.url).unwrap(),
            organization: None,
            is_public: false,
            is_review_only: false,
        },
        api_url: github.url.clone(),
        listen: ([127, 0, 0, 1], 0).into(),
        output_directory: directory.root.clone(),
        opens_browser: false,
        timeout: Duration::ZERO,
    };
    assert!(setup.run_registration().unwrap_err().to_string().contains("limit of one hour"));
    assert_eq!(count_files(&directory), 0);
}

#[test]
fn invalid_arguments_are_rejected_before_the_flow_starts() {
    let (github, directory) =
        (GitHub::start_server(), Project::new(&[("old/hintsmith.env", "mine")]));
    symlink("nowhere", directory.root.join("private-key.pem")).unwrap();
    let run_setup = |args: &[&str]| {
        CommandOutput::from_command(
            build_setup_command(&directory, &github.url)
                .arg("--no-browser")
                .args(WEBHOOK)
                .args(args),
        )
    };
    run_setup(&[]).assert_rejected("private-key.pem exists already");
    run_setup(&["--out", "old"]).assert_rejected("old/hintsmith.env exists already");
    run_setup(&["--out", "old/hintsmith.env/new"])
        .assert_rejected("cannot write in old/hintsmith.env/new");
    run_setup(&["--out", "it's"]).assert_rejected("no apostrophe");
    run_setup(&["--listen", "0.0.0.0:0"]).assert_rejected("must be a loopback address");
    run_setup(&["--listen", &github.url["http://".len()..]]).assert_rejected("cannot listen on");
    run_setup(&["--organization", "a/b"]).assert_rejected("--organization takes");
    run_setup(&["--name", &"a".repeat(35)]).assert_rejected("1 to 34 characters");
    run_setup(&["--github-url", &format!("{}/acme", github.url)]).assert_rejected("with no path");
    assert!(run_setup(&["--github-url", "github.example"]).stderr.contains("starts with https://"));
    let mut local = build_setup_command(&directory, "https://github.invalid");
    CommandOutput::from_command(local.args(["--no-browser", "--webhook-url", &github.url]))
        .assert_rejected("cannot reach");
}
