//! Code that was written without a type checker needs more evidence, and has fewer conventions.

use serde_json::{Value, json};

use crate::support::{Project, extract_column};

const TYPED: &str = "def f#(x: int) -> str: return f'{x}'\n";
const UNTYPED: &str = "def f#(x): return f'{x}'\n";
/// Old code after an earlier run.
const ANNOTATED: &str = "def f#(x: int) -> str: return '%f' % x\n";

/// `library`, beside 30 copies of `template`.
fn create_project(library: &str, template: &str) -> Project {
    let others = String::from_iter((0..30).map(|index| template.replace('#', &index.to_string())));
    let settings = "project.requires-python = '>=3.10'\n";
    Project::new(&[("library.py", library), ("others.py", &others), ("pyproject.toml", settings)])
}

fn annotate_library(library: &str, template: &str, options: &[&str]) -> Value {
    let project = create_project(library, template);
    let args = [&["annotate", "--format=json", "library.py"], options].concat();
    project.run_hintsmith(&args).parse_json()["patch"][0]["annotations"].clone()
}

#[test]
fn only_a_type_without_a_known_value_loses_confidence() {
    let library = "def show(title, size=1):\n    print(title, size)\n";
    let [typed, untyped, annotated] = [TYPED, UNTYPED, ANNOTATED].map(|template| {
        let annotations = annotate_library(library, template, &["--min-confidence=0.1"]);
        assert_eq!(extract_column(&annotations, "type"), json!(["str", "int", "None"]));
        [0, 1].map(|index| annotations[index]["confidence"].as_f64().unwrap())
    });
    assert!(untyped[0] < typed[0] - 0.05, "{untyped:?}, {typed:?}");
    assert!(annotated[0] < typed[0] - 0.05, "{annotated:?}, {typed:?}");
    assert_eq!(annotated[1], typed[1]);
}

#[test]
fn a_truth_test_casts_doubt_on_a_type_that_excludes_none() {
    let library = "def show(title):\n    if title:\n        print(title.strip())\n";
    let [typed, untyped] = [TYPED, UNTYPED].map(|template| {
        let annotations = annotate_library(library, template, &["--min-confidence=0.05"]);
        assert_eq!(annotations[0]["type"], "str");
        let confidence = annotations[0]["confidence"].as_f64().unwrap();
        confidence / (1.0 - confidence)
    });
    assert!(untyped < 0.3 * typed, "odds: {untyped}, {typed}");
}

#[test]
fn a_rejected_answer_leaves_no_uncertain_type_in_its_signature() {
    let library =
        "def wrap(zq):\n    def inner(*args):\n        return zq(*args)\n    return inner\n";
    let project = create_project(library, UNTYPED);
    let answer = json!({"path": "library.py", "entity": "wrap", "slot": "return", "type": "int"});
    project.write_file("answers.json", json!({"version": 1, "answers": [answer]}).to_string());
    let args = ["annotate", "--format=json", "--answers=answers.json", "library.py"];
    let report = project.run_hintsmith(&args).parse_json();
    assert_eq!(report["answers"][0]["status"], "rejected");
    assert_eq!(report["patch"], json!([]));
}

#[test]
fn proven_types_complete_a_signature() {
    let library =
        "def wrap(zq):\n    def inner(*args):\n        return zq(*args)\n    return inner\n";
    let annotations = annotate_library(library, UNTYPED, &[]);
    let expected = json!(["Callable[..., Any]", "Callable[..., Any]"]);
    assert_eq!(extract_column(&annotations, "type"), expected);
    assert_eq!(extract_column(&annotations, "uncertain"), json!([true, true]));
    assert_eq!(annotate_library(library, TYPED, &[]), Value::Null);
    assert_eq!(annotate_library(library, UNTYPED, &["--min-confidence=0.7"]), Value::Null);
    let incomplete = library.replace("(zq)", "(zq, zorp)");
    assert_eq!(annotate_library(&incomplete, UNTYPED, &[]), Value::Null);
}

const PAIRS: &str = "def show_pair(w):\n    print(w)\n\n\nshow_pair((1, 2))\nshow_pair((3, 4))\n";

#[test]
fn a_splat_can_pass_any_value() {
    let annotations = annotate_library(PAIRS, UNTYPED, &[]);
    assert_eq!(extract_column(&annotations, "type"), json!(["tuple[int, int]", "None"]));
    let annotations =
        annotate_library(&format!("{PAIRS}show_pair(*eval(input()))\n"), UNTYPED, &[]);
    assert_ne!(annotations[0]["slot"], "w");
}

#[test]
fn an_uncertain_type_gets_no_guard() {
    let project = create_project(PAIRS, UNTYPED);
    project.run_hintsmith(&["annotate", "--guards", "--write", "library.py"]).assert_success();
    let text = project.read_file("library.py");
    assert!(text.contains("w: ") && !text.contains("isinstance"), "{text}");
}

#[test]
fn a_traced_type_keeps_its_confidence() {
    let library = "def show(limit):\n    print(limit)\n\n\nshow(eval('1'))\n";
    let project = create_project(library, UNTYPED);
    project.run_hintsmith(&["trace", "--", "python3", "-B", "library.py"]).assert_success();
    let args = ["annotate", "--format=json", "--trace=hintsmith-trace.json", "library.py"];
    let annotation = project.run_hintsmith(&args).parse_json()["patch"][0]["annotations"][0].take();
    assert_eq!(annotation["type"], "int");
    assert!(annotation["confidence"].as_f64().unwrap() > 0.79, "{annotation}");
}

#[test]
fn object_completes_a_signature_unless_the_value_is_stored() {
    let library = "def is_text(zq):\n    return isinstance(zq, str)\n\n\n\
                   class Token:\n    def __init__(self, zq):\n        self.zq = zq\n        \
                   self.is_text = isinstance(zq, str)\n";
    let annotations = annotate_library(library, UNTYPED, &[]);
    assert_eq!(extract_column(&annotations, "type"), json!(["object", "bool", "None"]));
}
