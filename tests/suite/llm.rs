//! `--llm-url`, against a scripted model.

mod providers;
mod schema_rules;
mod server;

use std::process::Command;

use serde_json::Value;

use crate::action::Job;
use crate::app::database::Database;
use crate::app::server::Deployment;
use crate::fake_github::{FIRST, GitHub, INSTALLATION, REPOSITORY};
use crate::support::{CommandOutput, Project, build_hintsmith_command};
use server::{
    FakeLlm, TOKENS_PER_REQUEST, build_answer, build_completion, build_error_response, get_prompt,
};

const KEY: &str = "key-of-the-operator";
const UNCERTAIN: &str = "def keep(zork):\n    print(zork)\n";

/// The declared types in `build_source`, which the calibration uses.
fn get_known_type(slot: &str) -> Option<&'static str> {
    ["int", "str", "bytes", "float"].into_iter().find(|ty| slot == format!("some_{ty}"))
}

fn build_source(suffix: &str) -> String {
    let parameters = "some_int: int, some_str: str, some_bytes: bytes, some_float: float";
    let typed = (0..6).map(|index| format!("def f{index}({parameters}) -> None:\n    pass\n"));
    typed.collect::<String>() + suffix
}

fn create_project(suffix: &str) -> Project {
    Project::new(&[("a.py", &build_source(suffix))])
}

fn build_annotate_command(project: &Project, url: &str) -> Command {
    let mut command = build_hintsmith_command();
    command.current_dir(&project.root).env("XDG_CACHE_HOME", project.root.join(".cache"));
    command.args(["annotate", "--format=json", "--llm-model=m", "--llm-url", url]);
    command
}

fn get_report(project: &Project, model: &FakeLlm) -> Value {
    CommandOutput::from_command(&mut build_annotate_command(project, &model.url)).parse_json()
}

fn get_baseline_patch(project: &Project) -> Value {
    project.run_hintsmith(&["annotate", "--format=json"]).parse_json()["patch"].take()
}

#[track_caller]
fn assert_contains(text: impl ToString, expected: &str) {
    assert!(text.to_string().contains(expected), "no {expected} in {}", text.to_string());
}

#[test]
fn an_accurate_model_annotates_a_slot_and_its_answers_are_cached() {
    let (project, model) =
        (create_project(UNCERTAIN), FakeLlm::serve_calibrated(|_, _| Some("pathlib.Path")));
    assert!(!get_baseline_patch(&project).to_string().contains("Path"));
    let first = get_report(&project, &model);
    assert_contains(&first["patch"], "def keep(zork: Path) -> None");
    assert_contains(&first["patch"], "proposed by the language model");
    let request_count = model.get_requests().len();
    assert_eq!(first["llm"]["requests"], request_count);
    assert_eq!(first["llm"]["completion_tokens"], 10 * request_count);
    assert!(
        model.find_prompts("some_int: int").is_empty(),
        "the calibration prompt leaks its labels"
    );

    let second = get_report(&project, &model);
    assert_eq!((&second["patch"], model.get_requests().len()), (&first["patch"], request_count));
    assert_eq!(second["llm"]["cached"], request_count);
}

#[test]
fn an_initialized_attribute_is_annotated_only_if_the_model_answers() {
    let class = "class Box:\n    def __init__(self, some: str) -> None:\n        \
                 self.name = some\n        self.size = 1\n";
    let model = FakeLlm::serve_calibrated(|slot, _| (slot == "name").then_some("str"));
    let patch =
        get_report(&create_project(&format!("{UNCERTAIN}{class}")), &model)["patch"].to_string();
    assert!(patch.contains("self.name: str = some") && !patch.contains("self.size:"), "{patch}");
}

#[test]
fn a_model_that_fails_calibration_does_not_change_the_patch() {
    let model = FakeLlm::serve_prompts(|prompt| Some(build_answer(prompt, &[], |_| Some("str"))));
    let project = create_project(UNCERTAIN);
    let report = get_report(&project, &model);
    assert_eq!(report["patch"], get_baseline_patch(&project));
    assert_contains(&report["notes"], "matched 6 of 24");
    assert!(model.find_prompts("zork").is_empty());
}

#[test]
fn a_rejected_answer_is_retried_with_the_reason_up_to_three_attempts() {
    let project = create_project("def keep(zork):\n    zork.append(b'')\n");
    let model = FakeLlm::serve_calibrated(|_, prompt| match prompt.matches("rejected ").count() {
        0 => Some("int"),
        1 => Some("list[str]"),
        _ => Some("list[bytes]"),
    });
    assert_contains(&get_report(&project, &model)["patch"], "zork: list[bytes]");
    assert_eq!(model.find_prompts("rejected int: it lacks members").len(), 2);
    assert_eq!(model.find_prompts("rejected list[str]: ty would report at a.py").len(), 1);

    let invalid_model = FakeLlm::serve_calibrated(|_, prompt| {
        let answers = ["Literal['buy now']", "__import__('os')", "Nowhere", "int"];
        Some(answers[prompt.matches("rejected ").count()])
    });
    assert_eq!(get_report(&project, &invalid_model)["patch"], get_baseline_patch(&project));
    assert_eq!(invalid_model.find_prompts(".zork\"").len(), 3);
}

#[test]
fn requested_definitions_are_added_to_the_prompt() {
    let project = create_project(UNCERTAIN);
    project.write_file("b.py", "class Shelf:\n    WIDTH = 31\n");
    let model = FakeLlm::serve_prompts(|prompt| {
        let get_type = |slot: &str| {
            get_known_type(slot).or(prompt.contains("WIDTH = 31").then_some("b.Shelf"))
        };
        Some(build_answer(prompt, &["b.Shelf", "../secret", ""], get_type))
    });
    assert_contains(&get_report(&project, &model)["patch"], "Shelf");
    assert_eq!(model.find_prompts(".zork\"").len(), 2);
}

#[test]
fn prompts_are_bounded_and_show_the_answers_for_dependencies() {
    let long = format!("def long(zork):\n{}", "    print(zork, 'é')\n".repeat(900));
    let many: String =
        (0..12).map(|index| UNCERTAIN.replace("keep", &format!("k{index}"))).collect();
    let project = create_project(&format!("def outer(quux):\n    k0(quux.part)\n{long}{many}"));
    let model = FakeLlm::serve_calibrated(|slot, _| (slot == "zork").then_some("complex"));
    get_report(&project, &model);
    assert_contains(&model.find_prompts(".quux\"")[0], "def k0(zork: complex) -> None");
    for (_, request) in model.get_requests() {
        let prompt = get_prompt(&request);
        assert!(prompt.len() <= 12_000 && prompt.matches("<entity").count() <= 5, "{prompt}");
    }
}

#[test]
fn every_llm_failure_yields_the_baseline_patch_and_a_note() {
    let project = create_project(UNCERTAIN);
    let (baseline, redirect_target) =
        (get_baseline_patch(&project), FakeLlm::serve_calibrated(|_, _| None));
    let target = format!("{}/chat/completions", redirect_target.url);
    for (model, expected) in [
        (FakeLlm::serve_prompts(|_| None), "did not answer within 2 s"),
        (
            FakeLlm::serve_prompts(|_| Some(build_error_response(429, ("retry-after", "3600")))),
            "429 Too Many Requests",
        ),
        (FakeLlm::serve_prompts(|_| Some(build_error_response(429, ("retry-after", "0")))), "429"),
        (
            FakeLlm::serve_prompts(|_| Some(build_error_response(401, ("x", "y")))),
            "HINTSMITH_LLM_API_KEY",
        ),
        (
            FakeLlm::serve_prompts(move |_| Some(build_error_response(307, ("location", &target)))),
            "307",
        ),
        (
            FakeLlm::serve_prompts(|_| Some(build_completion("{\"types\": {}}", "length"))),
            "truncated",
        ),
        (
            FakeLlm::serve_prompts(|_| Some(build_completion("text of the model", "stop"))),
            "malformed",
        ),
    ] {
        let timeout = expected.contains("within").then_some("--llm-timeout=2");
        let report =
            CommandOutput::from_command(build_annotate_command(&project, &model.url).args(timeout))
                .parse_json();
        assert_eq!(report["patch"], baseline);
        assert_contains(&report["notes"], expected);
        assert!(!report.to_string().contains("text of the model"));
    }
    assert!(redirect_target.get_requests().is_empty());

    // Bound, to reserve the port, but not listening.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let unreachable_url = format!("http://{}/v1", socket.local_addr().unwrap());
    let report =
        CommandOutput::from_command(&mut build_annotate_command(&project, &unreachable_url))
            .parse_json();
    assert_eq!(report["patch"], baseline);
    assert_contains(&report["notes"], "could not be reached");
}

#[test]
fn the_token_limit_is_enforced() {
    let (project, model) =
        (create_project(UNCERTAIN), FakeLlm::serve_calibrated(|_, _| Some("int")));
    let report = CommandOutput::from_command(
        build_annotate_command(&project, &model.url).arg("--llm-tokens=4000"),
    )
    .parse_json();
    assert_contains(&report["notes"], "limit of 4000 tokens");
    assert!((1..=4000).contains(&(model.get_requests().len() as u64 * TOKENS_PER_REQUEST)));
}

#[test]
fn only_the_operator_configures_the_endpoint_and_its_key() {
    let (project, model) = (create_project(UNCERTAIN), FakeLlm::serve_calibrated(|_, _| None));
    let others =
        ["OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"].map(|name| (name, "foreign"));
    CommandOutput::from_command(build_annotate_command(&project, &model.url).envs(others))
        .assert_success();
    let requests = model.get_requests();
    assert!(!requests.is_empty() && !format!("{requests:?}").contains("foreign"));

    CommandOutput::from_command(&mut build_annotate_command(&project, "localhost:8080"))
        .assert_rejected("must be a URL");
    CommandOutput::from_command(&mut build_annotate_command(
        &project,
        &model.url.replace("//", "//a:b@"),
    ))
    .assert_rejected("password");
    project
        .run_hintsmith(&["annotate", "--llm-url", &model.url])
        .assert_rejected("needs --llm-model");
    project.write_file("hintsmith.toml", format!("llm-url = \"{}\"\nllm-model = \"m\"", model.url));
    project.run_hintsmith(&["annotate"]).assert_rejected("llm-");
    assert_eq!(model.get_requests().len(), requests.len());
}

#[test]
fn the_action_queries_the_llm_and_reports_token_usage() {
    let (project, model) =
        (Project::with_branches(&[]), FakeLlm::serve_calibrated(|_, _| Some("complex")));
    project.write_file("a.py", build_source(UNCERTAIN)).commit_all();
    let github = GitHub::from_repository(&project.root);
    let mut job = Job::new(&github);
    job.command.env("HINTSMITH_LLM_URL", &model.url).env("HINTSMITH_LLM_MODEL", "m");
    job.command.env("HINTSMITH_LLM_API_KEY", "").env("XDG_CACHE_HOME", &job.runner.root);
    job.run_action().assert_success();
    let tokens = model.get_requests().len() as u64 * TOKENS_PER_REQUEST;
    assert_contains(job.runner.read_file("summary"), &format!("LLM tokens used: {tokens};"));
    assert_contains(job.runner.read_file("summary"), "zork: complex");
}

#[test]
fn the_app_queries_the_llm_without_leaking_the_key() {
    let (github, model) = (GitHub::new(), FakeLlm::serve_calibrated(|_, _| Some("complex")));
    github.lock_state().add_repository(REPOSITORY, INSTALLATION, &[("README.md", "Words\n")]);
    github.lock_state().open_from_fork(FIRST.repository, &[("a.py", &build_source(UNCERTAIN))]);
    let server = Deployment::new(github, Database::Sqlite)
        .with_variable("HINTSMITH_LLM_URL", &model.url)
        .with_variable("HINTSMITH_LLM_MODEL", "m")
        .with_variable("HINTSMITH_LLM_API_KEY", KEY)
        .start_server();
    let check_run = server.run_review(FIRST, "opened");
    assert_contains(&check_run, "zork: complex");
    assert_eq!(model.get_requests()[0].0["authorization"], format!("Bearer {KEY}"));
    assert!(server.list_data_files().iter().any(|path| path.iter().any(|name| name == "llm")));
    let files = server.list_data_files().into_iter().flat_map(std::fs::read);
    let files = files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(
        !files.chain([server.read_log(), check_run.to_string()]).any(|text| text.contains(KEY))
    );
}

#[test]
#[ignore = "needs a real server; see tests/README.md"]
fn a_real_server_accepts_the_requests_and_follows_the_schema() {
    let url = std::env::var("HINTSMITH_LLM_URL").expect("HINTSMITH_LLM_URL names the server");
    let report = CommandOutput::from_command(
        build_annotate_command(&create_project(UNCERTAIN), &url).arg("--llm-timeout=900"),
    )
    .parse_json();
    assert!(report["llm"]["completion_tokens"].as_u64() > Some(0), "{report}");
    assert!(!report["notes"].to_string().contains("own results are used"), "{report}");
}
