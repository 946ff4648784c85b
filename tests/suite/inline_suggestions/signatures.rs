//! A suggestion completes its signature. Other complete signatures are diffs.

use serde_json::{Value, json};

use crate::support::{
    CommandOutput, Project, build_hintsmith_command, extract_column, get_installed_environment,
};

pub const PYTHON_310: (&str, &str) = ("pyproject.toml", "project.requires-python = '>=3.10'\n");
/// The confidence of `item: str` is a little below the threshold.
pub const UNCERTAIN: &str = "def show(count: int, item):\n    print(count, item.lower())\n";
/// Nothing gives `zq` a type.
pub const PARTIAL: &str = "def store(zq, count=1):\n    print(zq, count + 1)\n";
const ORDERS: (&str, &str) = ("orders.py", "class Order:\n    total: int = 0\n");

/// A project whose feature branch adds `added` to `base`.
pub fn create_change(base: &[(&str, &str)], added: &[(&str, &str)]) -> Project {
    let project = Project::with_branches(base);
    for (path, text) in added {
        project.write_file(path, text);
    }
    project
}

fn run_review(project: &Project, args: &[&str]) -> Value {
    project.run_hintsmith(&[&["review", "--format=json"], args].concat()).parse_json()
}

fn review_library(text: &str, args: &[&str]) -> Value {
    run_review(&create_change(&[PYTHON_310], &[("lib.py", text)]), args)
}

fn list_replacements(report: &Value, key: &str) -> Value {
    extract_column(&report[key], "replacement")
}

fn list_patch_slots(report: &Value) -> Value {
    extract_column(&report["patch"][0]["annotations"], "slot")
}

#[test]
fn a_partial_signature_is_only_in_the_patch() {
    let report = review_library(PARTIAL, &[]);
    assert_eq!((&report["suggestions"], &report["signature_diffs"]), (&json!([]), &json!([])));
    assert_eq!(list_patch_slots(&report), json!(["count", "return"]));
    let untyped = json!([{"path": "lib.py", "line": 1, "entity": "store", "slots": ["zq"]}]);
    assert_eq!(report["untyped"], untyped);

    let report = review_library(PARTIAL, &["--signatures=any"]);
    let expected = json!(["def store(zq, count: int = 1) -> None:"]);
    assert_eq!(list_replacements(&report, "suggestions"), expected);
}

#[test]
fn a_signature_that_loses_a_slot_to_ty_is_not_suggested() {
    let lib = ("lib.py", "def load(count=1):\n    print(count + 1)\n    return 1\n");
    let user = ("user.py", "from lib import load\n(load(),)[0].upper()\n");
    let report = run_review(&create_change(&[PYTHON_310, user], &[lib]), &[]);
    assert_eq!((&report["suggestions"], &report["signature_diffs"]), (&json!([]), &json!([])));
    assert_eq!(list_patch_slots(&report), json!(["count"]));
}

#[test]
fn a_signature_that_needs_an_import_is_a_diff() {
    let labels = "def format_label(order, prefix='#'):\n    return prefix + str(order.total)\n\n\n\
                  def get_size(text: str):\n    return len(text)\n";
    let main = "from labels import format_label\nfrom orders import Order\nformat_label(Order())\n";
    let added = [("labels.py", &*labels.replace('\n', "\r\n")), ("main.py", main)];
    let report = run_review(&create_change(&[PYTHON_310, ORDERS], &added), &[]);
    assert_eq!(extract_column(&report["suggestions"], "entity"), json!(["get_size"]));
    assert_eq!(extract_column(&report["signature_diffs"], "entity"), json!(["format_label"]));
    let diff = &report["signature_diffs"][0];
    assert_eq!((&diff["start_line"], &diff["end_line"]), (&json!(1), &json!(1)));
    assert_eq!(diff["original"], "def format_label(order, prefix='#'):");
    assert_eq!(diff["replacement"], "def format_label(order: 'Order', prefix: str = '#') -> str:");
    assert_eq!(diff["imports"], json!(["if TYPE_CHECKING: from orders import Order"]));
}

#[test]
fn each_diff_lists_only_its_own_imports() {
    let lib = "def count_up(limit: int):\n    yield limit\n\n\n\
               def count_down(limit: int):\n    yield -limit\n\n\n\
               def find_size(size: int):\n    return size if size else None\n";
    let project = create_change(&[], &[("lib.py", lib)]);
    let report = run_review(&project, &["--target-version=3.9"]);
    for (entity, import) in [
        ("count_up", "from collections.abc import Iterator"),
        ("count_down", "from collections.abc import Iterator"),
        ("find_size", "from typing import Optional"),
    ] {
        let mut diffs = report["signature_diffs"].as_array().unwrap().iter();
        let imports = diffs.find(|diff| diff["entity"] == entity).map(|diff| &diff["imports"]);
        assert_eq!(imports, Some(&json!([import])), "{report:#}");
    }
}

#[test]
fn a_union_is_suggested_where_it_needs_neither_import_nor_quotes() {
    let lib = "def f(n: int):\n    return n if n else None\n";
    let project = create_change(&[], &[("lib.py", lib)]);
    let list_suggested = |args| list_replacements(&run_review(&project, args), "suggestions");
    assert_eq!(list_suggested(&["--target-version=3.10"]), json!(["def f(n: int) -> int | None:"]));
    assert_eq!(list_suggested(&["--target-version=3.9"]), json!([]));
    let quoted = json!(["def f(n: int) -> \"int | None\":"]);
    assert_eq!(list_suggested(&["--target-version=3.9", "--signatures=any"]), quoted);
}

#[test]
fn a_class_is_named_through_the_package_of_an_imported_module() {
    let lib = "import logging.config\n\n\ndef get_logger():\n    return logging.getLogger('a')\n";
    let expected = json!(["def get_logger() -> logging.Logger:"]);
    assert_eq!(list_replacements(&review_library(lib, &[]), "suggestions"), expected);
}

#[test]
fn a_signature_over_the_interference_limit_is_a_diff() {
    let lib = String::from_iter((0..5).map(|index| format!("def f{index}():\n    return 1\n")));
    let user =
        ("user.py", "from lib import f0, f1, f2, f3, f4\nf0() + f1() + f2() + f3() + f4()\n");
    let report = run_review(&create_change(&[user], &[("lib.py", &lib)]), &[]);
    assert_eq!(report["suggestions"].as_array().unwrap().len(), 4, "{report:#}");
    assert_eq!(extract_column(&report["signature_diffs"], "imports"), json!([[]]));
}

#[test]
fn a_signature_that_is_not_utf8_is_a_diff() {
    let project = create_change(&[], &[]);
    project.write_file("lib.py", b"# coding: latin-1\ndef f():  # caf\xe9\n    return 1\n");
    let report = run_review(&project, &[]);
    assert_eq!(report["suggestions"], json!([]));
    assert_eq!(list_replacements(&report, "signature_diffs"), json!(["def f() -> int:  # café"]));
}

#[test]
fn an_uncertain_type_completes_a_signature() {
    let report = review_library(UNCERTAIN, &[]);
    let expected = json!(["def show(count: int, item: str) -> None:"]);
    assert_eq!(list_replacements(&report, "suggestions"), expected);
    for key in ["suggestions", "patch"] {
        assert_eq!(
            extract_column(&report[key][0]["annotations"], "uncertain"),
            json!([true, false])
        );
    }
    for option in ["--min-confidence=0.75", "--signatures=any"] {
        assert_eq!(list_patch_slots(&review_library(UNCERTAIN, &[option])), json!(["return"]));
    }
}

#[test]
fn an_uncertain_type_is_not_offered_beside_another_empty_slot() {
    for (parameter, usage) in [("zq", "zq"), ("value", "value.lower()")] {
        let lib = format!("def show(item, {parameter}):\n    print(item.lower(), {usage})\n");
        assert_eq!(list_patch_slots(&review_library(&lib, &[])), json!(["return"]));
    }
}

#[test]
fn starred_parameters_are_completed_together() {
    let lib = "from typing import Any\n\n\n\
               def f(count: int, *args, **kwargs):\n    print(count, *args, **kwargs)\n";
    let expected = json!(["def f(count: int, *args: Any, **kwargs: Any) -> None:"]);
    assert_eq!(list_replacements(&review_library(lib, &[]), "suggestions"), expected);
    let report = review_library(&lib.replace("count: int", "zq").replace("count", "zq"), &[]);
    assert_eq!(report["untyped"][0]["slots"], json!(["zq", "*args", "**kwargs"]), "{report:#}");
}

#[test]
fn a_name_alone_does_not_complete_a_signature() {
    let lib = "def show(count: int, city):\n    print(count, city)\n";
    assert_eq!(list_patch_slots(&review_library(lib, &[])), json!(["return"]));
    let report = review_library(lib, &["--min-confidence=0.6"]);
    assert_eq!(list_patch_slots(&report), json!(["city", "return"]));
}

#[test]
fn an_uncertain_type_is_removed_if_a_checker_rejects_another_slot() {
    let lib =
        ("lib.py", "def show(count: int, item):\n    print(count, item.lower())\n    return 1\n");
    let programs = get_installed_environment("checkers").join("bin");
    let list_slots = |user: &str| {
        let project = create_change(&[("mypy.ini", "[mypy]\n"), ("user.py", user)], &[lib]);
        let mut command = build_hintsmith_command();
        command.env("PATH", format!("{}:/usr/bin:/bin", programs.display()));
        command.current_dir(&project.root).args(["review", "--format=json"]);
        let report = CommandOutput::from_command(&mut command).parse_json();
        let is_empty = report["patch"] == json!([]) && report["suggestions"] == json!([]);
        if is_empty { json!([]) } else { list_patch_slots(&report) }
    };
    let call = "from lib import show\ndef run(anything):\n    pass\nsize = show(*run(0))\n";
    assert_eq!(list_slots(call), json!(["item", "return"]));
    // Both checkers reject the first use of an `int`, and only mypy rejects the second.
    for statement in ["(size,)[0].upper()\n", "size = 'one'\n"] {
        assert_eq!(list_slots(&format!("{call}{statement}")), json!([]), "{statement}");
    }
}

#[test]
fn production_code_comes_first_and_none_alone_last() {
    let lib = "def reset():\n    print()\n\n\ndef get_size():\n    return 1\n\n\n\
               def scale(count=1):\n    return count + 1\n";
    let test = "def build_row(size=1, count=2, step=3):\n    return size + count + step\n";
    let project = create_change(&[PYTHON_310], &[("a/test_a.py", test), ("lib.py", lib)]);
    let report = run_review(&project, &["--tests=always"]);
    let expected = json!(["scale", "get_size", "build_row", "reset"]);
    assert_eq!(extract_column(&report["suggestions"], "entity"), expected);
    assert_eq!(extract_column(&report["patch"], "path"), json!(["lib.py", "a/test_a.py"]));
}

#[test]
fn each_reason_has_its_location() {
    let lib = "def double(count):\n    return count * 2\n";
    let user = ("user.py", "from lib import double\n\ndouble(21)\n");
    let report = run_review(&create_change(&[user], &[("lib.py", lib)]), &[]);
    let annotation = &report["suggestions"][0]["annotations"][0];
    let [evidence, locations] =
        ["evidence", "evidence_locations"].map(|key| annotation[key].as_array().unwrap());
    assert_eq!(evidence.len(), locations.len());
    assert!(evidence[0].as_str().unwrap().contains("user.py:3"), "{annotation:#}");
    assert_eq!(locations[0], json!({"path": "user.py", "line": 3}));
}

#[test]
fn a_documented_type_below_the_threshold_completes_a_signature() {
    let lib = "def count_items(items):\n    \"\"\"Counts.\n\n    Args:\n        \
               items (bytes or dict[int, int]): The items.\n    \"\"\"\n    return len(items)\n";
    let report = run_review(&create_change(&[PYTHON_310], &[("lib.py", lib)]), &[]);
    let expected = json!(["def count_items(items: bytes | dict[int, int]) -> int:"]);
    assert_eq!(list_replacements(&report, "suggestions"), expected, "{report:#}");
}

#[test]
fn a_framework_rule_reads_a_class_variable_outside_the_change() {
    let form = "from wtforms import Form, StringField\n\n\n\
                class Login(Form):\n    name = StringField()\n";
    let changed = format!("{form}\n    def validate_name(self, field):\n        print(field)\n");
    let base = [
        PYTHON_310,
        ("forms.py", form),
        (".venv/pyvenv.cfg", "home = /usr/bin\nversion = 3.12.0\n"),
        (
            ".venv/lib/python3.12/site-packages/wtforms/__init__.py",
            include_str!("../../specs/packages/wtforms/__init__.py"),
        ),
        (
            ".venv/lib/python3.12/site-packages/wtforms/form.py",
            include_str!("../../specs/packages/wtforms/form.py"),
        ),
    ];
    let report = run_review(&create_change(&base, &[("forms.py", &changed)]), &[]);
    let expected = json!(["    def validate_name(self, field: StringField) -> None:"]);
    assert_eq!(list_replacements(&report, "suggestions"), expected, "{report:#}");
}
