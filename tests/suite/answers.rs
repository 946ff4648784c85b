//! The questions in the JSON report of `annotate`, and `--answers`.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, Project, build_hintsmith_command, extract_column, get_installed_environment,
};

pub const PYPROJECT: (&str, &str) = ("pyproject.toml", "project.requires-python = '>=3.10'\n");
/// Nothing shows the type of `zorp` or `quux`.
pub const SHAPES: &str = "\
class Plate:
    def __init__(self, width: int) -> None:
        self.width = width


def measure(zorp):
    return zorp.qq_size


def show(zorp=None) -> None:
    print(zorp)


def log(quux) -> None:
    print(quux)
";
pub const PARTS: &str = "class Part:\n    qq_size: int = 1\n";
/// Further classes with the attribute keep `zorp` uncertain.
pub const TOOLS: &str = "\
class Tool:
    qq_size: str = 'x'


class Crate:
    qq_size: bytes = b'x'
";

pub fn create_project() -> Project {
    Project::new(&[PYPROJECT, ("shapes.py", SHAPES), ("parts.py", PARTS), ("tools.py", TOOLS)])
}

fn get_report(project: &Project, args: &[&str]) -> Value {
    project.run_hintsmith(&[&["annotate", "--format=json"], args].concat()).parse_json()
}

#[track_caller]
fn find_question_id(report: &Value, name: &str) -> Value {
    let mut questions = report["questions"].as_array().unwrap().iter();
    let question = questions.find(|question| question["slots"][0]["slot"] == name);
    question.unwrap_or_else(|| panic!("no question for {name}: {report:#}"))["id"].clone()
}

fn write_answers(project: &Project, answers: Value) {
    project.write_file("answers.json", json!({"version": 1, "answers": answers}).to_string());
}

fn apply_answers(project: &Project, answers: Value) -> Value {
    write_answers(project, answers);
    get_report(project, &["--answers=answers.json", "--write"])
}

fn build_slot_answer(entity: &str, slot: &str, text: &str) -> Value {
    json!({"path": "shapes.py", "entity": entity, "slot": slot, "type": text})
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

#[test]
fn one_answer_covers_a_group_and_settles_its_dependents() {
    let project = create_project();
    let report = get_report(&project, &[]);
    let [first, second] = &report["questions"].as_array().unwrap()[..] else {
        panic!("{report:#}")
    };
    assert_eq!(extract_column(&first["slots"], "entity"), json!(["measure", "show"]));
    assert_eq!(extract_column(&first["dependents"], "slot"), json!(["return"]));
    assert_eq!((&first["completes"], &second["completes"]), (&json!(2), &json!(1)));
    assert_eq!(first["code"], "6: def measure(zorp):\n7:     return zorp.qq_size");
    assert!(first["candidates"][0]["confidence"].as_f64().unwrap() > 0.0);

    let answers = json!([{"id": first["id"], "type": "Part"}, {"id": second["id"], "type": "Any"}]);
    let report = apply_answers(&project, answers);
    assert_eq!(extract_column(&report["answers"], "status"), json!(["accepted", "accepted"]));
    assert_eq!((&report["questions"], &report["untyped"]), (&json!([]), &json!([])));
    let text = project.read_file("shapes.py");
    for expected in ["from parts import Part", ") -> int:", "None\" = None", "(quux: Any)"] {
        assert_contains(&text, expected);
    }

    let repeated = get_report(&project, &["--answers=answers.json"]);
    assert_eq!(extract_column(&repeated["answers"], "status"), json!(["unused", "unused"]));
}

#[test]
fn ids_survive_writes_and_moved_lines() {
    let (project, cache) = (create_project(), Project::new(&[]));
    let run_cached = |args: &[&str]| {
        let mut command = build_hintsmith_command();
        command.current_dir(&project.root).env("XDG_CACHE_HOME", &cache.root);
        CommandOutput::from_command(command.args(["annotate", "--format=json"]).args(args))
            .parse_json()
    };
    let report = run_cached(&[]);
    let (zorp, quux) = (find_question_id(&report, "zorp"), find_question_id(&report, "quux"));
    project.write_file("shapes.py", format!("# A comment.\n\n{SHAPES}"));
    write_answers(&project, json!([build_slot_answer("measure", "zorp", "Tool")]));
    run_cached(&["--answers=answers.json", "--write"]);

    // This is a repeated run, which still has questions and takes answers.
    assert_eq!(find_question_id(&run_cached(&[]), "quux"), quux);
    write_answers(&project, json!([{"id": zorp, "type": "Plate"}, {"id": quux, "type": "int"}]));
    run_cached(&["--answers=answers.json", "--write"]);
    let text = project.read_file("shapes.py");
    assert_contains(&text, "def show(zorp: Plate | None = None)");
    assert_contains(&text, "def log(quux: int)");
}

#[test]
fn a_slot_answer_overrides_its_question_and_names_are_resolved() {
    let project = create_project();
    let id = find_question_id(&get_report(&project, &["shapes.py"]), "zorp");
    let answers = json!([
        build_slot_answer("show", "zorp", "Optional[decimal.Decimal]"),
        {"id": id, "type": "tools.Crate"},
        build_slot_answer("log", "quux", "Mapping[Literal['a'], Callable[[int], Plate]]"),
    ]);
    let report = apply_answers(&project, answers);
    assert_eq!(extract_column(&report["answers"][1]["slots"], "entity"), json!(["measure"]));
    let text = project.read_file("shapes.py");
    for expected in
        ["import Decimal", "zorp: Decimal | None", "-> bytes:", "Callable[[int], Plate]]"]
    {
        assert_contains(&text, expected);
    }
}

#[test]
fn failed_answers_are_reported_and_never_replaced() {
    let source = "\
import typing


def double(n: int):
    return n * 2


def triple(n: int):
    return n * 3


def shout(zorp) -> None:
    zorp.qq_size()


def read(quux) -> None:
    print(quux)


print(typing.get_type_hints(read))
";
    let project = Project::new(&[PYPROJECT, ("shapes.py", source)]);
    let answers = json!([
        build_slot_answer("double", "return", "str"),
        build_slot_answer("triple", "return", "Missing"),
        build_slot_answer("shout", "zorp", "int; import os"),
        build_slot_answer("read", "quux", "int"),
        build_slot_answer("double", "n", "str"),
        build_slot_answer("absent", "n", "str"),
        {"id": "zorp-00000000", "type": "int"},
    ]);
    let report = apply_answers(&project, answers);
    let expected = [
        ("rejected", "ty would report at shapes.py:5"),
        ("unresolved", "`Missing` was not found"),
        ("unresolved", "not a valid annotation"),
        ("rejected", "it is protected"),
        ("unused", "already annotated as int"),
        ("unknown", "has no slot n in absent"),
        ("unknown", "no question has this id"),
    ];
    let text = project.run_hintsmith(&["annotate", "--answers=answers.json"]).assert_success();
    for (index, (status, reason)) in expected.into_iter().enumerate() {
        assert_eq!(report["answers"][index]["status"], status, "{report:#}");
        assert_contains(report["answers"][index]["reason"].as_str().unwrap(), reason);
        assert_contains(&text.stderr, reason);
    }
    assert_eq!(project.read_file("shapes.py"), source);
}

#[test]
fn mutually_dependent_slots_have_a_question() {
    let source =
        "def ping(zorp):\n    return pong(zorp)\n\n\ndef pong(quux):\n    return ping(quux)\n";
    let project = Project::new(&[PYPROJECT, ("shapes.py", source)]);
    for _ in 0..4 {
        let ids = extract_column(&get_report(&project, &[])["questions"], "id");
        let answers = ids.as_array().unwrap().iter().map(|id| json!({"id": id, "type": "int"}));
        if apply_answers(&project, answers.collect())["untyped"] == json!([]) {
            break;
        }
    }
    assert_eq!(project.read_file("shapes.py").matches(": int) -> int:").count(), 2);
}

#[test]
fn a_line_selects_among_same_named_functions() {
    let source =
        "if input():\n    def log(quux) -> None: ...\nelse:\n    def log(quux) -> None: ...\n";
    let project = Project::new(&[PYPROJECT, ("shapes.py", source)]);
    let mut answer = build_slot_answer("log", "quux", "bytes");
    let report = apply_answers(&project, json!([answer]));
    assert_contains(report["answers"][0]["reason"].as_str().unwrap(), "on lines 2, 4");
    answer["line"] = json!(4);
    apply_answers(&project, json!([answer]));
    assert_contains(&project.read_file("shapes.py"), "else:\n    def log(quux: bytes)");
}

#[test]
fn answers_for_one_file_are_checked_in_its_users() {
    let project = Project::new(&[
        PYPROJECT,
        ("shapes.py", "def pick():\n    return eval('1')\n"),
        ("user.py", "from shapes import pick\n\npick().upper()\n"),
    ]);
    for index in 0..6 {
        project.write_file(&format!("other{index}.py"), "");
    }
    write_answers(&project, json!([build_slot_answer("pick", "return", "int")]));
    let report = get_report(&project, &["shapes.py", "--answers=answers.json"]);
    assert_contains(report["answers"][0]["reason"].as_str().unwrap(), "user.py:3");
    assert_eq!(report["patch"], json!([]));
}

#[test]
fn the_projects_checker_confirms_answers() {
    // ty lets a name change its type, and mypy does not. Nothing here is inferred.
    let source = "\
def show(zorp) -> None:
    size = zorp
    size = 'one'
    print(size)


def log(zorp) -> None:
    print(zorp)
";
    let project = Project::new(&[("mypy.ini", "[mypy]\n"), ("shapes.py", source)]);
    let programs = get_installed_environment("checkers").join("bin");
    let id = find_question_id(&get_report(&project, &["--checker=none"]), "zorp");
    let apply_with_mypy = |answer: Value| {
        write_answers(&project, json!([answer]));
        let mut command = build_hintsmith_command();
        command
            .current_dir(&project.root)
            .env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        command.args(["annotate", "--format=json", "--write", "--answers=answers.json"]);
        CommandOutput::from_command(command.arg("--min-confidence=1")).parse_json()["answers"][0]
            .clone()
    };
    let outcome = apply_with_mypy(json!({"id": id, "type": "int"}));
    assert_eq!(outcome["status"], "partial", "{outcome:#}");
    assert_contains(outcome["reason"].as_str().unwrap(), "mypy would report at shapes.py:3");
    assert_eq!(project.read_file("shapes.py"), source.replace("log(zorp)", "log(zorp: int)"));

    assert_eq!(apply_with_mypy(json!({"id": id, "type": "object"}))["status"], "accepted");
    let mut mypy = Command::new(programs.join("mypy"));
    mypy.current_dir(&project.root).args(["--disallow-untyped-defs", "."]);
    CommandOutput::from_command(&mut mypy).assert_success();
}

#[test]
fn a_bad_answers_file_gets_one_error() {
    let project = create_project();
    for (text, expected) in [
        ("", "it is empty"),
        (r#"{"version": 1, "answers": [{"id": "a"#, "it is truncated"),
        ("zorp = int", "it is not JSON"),
        (r#"{"version": 3, "packages": []}"#, "it is not an answers file"),
        ("[]", "it is not an answers file"),
        (r#"{"version": 2, "answers": {}}"#, "it has version 2"),
        (
            r#"{"version": 1, "answers": [{"id": "a"}]}"#,
            "answer 1 is not valid: missing field `type`",
        ),
        (r#"{"version": 1, "answers": [{"slot": "a", "type": "int"}]}"#, "it needs either `id`"),
    ] {
        project.write_file("answers.json", text);
        project
            .run_hintsmith(&["annotate", "--write", "--answers=answers.json"])
            .assert_rejected(expected);
    }
    project.run_hintsmith(&["annotate", "--answers=absent.json"]).assert_rejected("absent.json");
    assert_eq!(project.read_file("shapes.py"), SHAPES);

    let text = json!({"version": 1, "answers": [build_slot_answer("log", "quux", "int")]});
    let text = format!("\u{feff}{text:#}").replace('\n', "\r\n");
    project
        .write_file("answers.json", Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(
        get_report(&project, &["--answers=answers.json"])["answers"][0]["status"],
        "accepted"
    );
}

#[test]
fn a_local_variable_of_an_annotated_function_takes_an_answer() {
    let project = create_project();
    let function = "\n\ndef collect() -> None:\n    found = []\n    print(found)\n";
    project.write_file("shapes.py", format!("{SHAPES}{function}"));
    let report =
        apply_answers(&project, json!([build_slot_answer("collect", "found", "list[int]")]));
    assert_eq!(report["answers"][0]["status"], "accepted");
    assert_contains(&project.read_file("shapes.py"), "    found: list[int] = []\n");
}
