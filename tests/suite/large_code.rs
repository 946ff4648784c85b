//! Code that is rewritten for ty, because it is slow to check, still gets the right annotations.
//! `benches/growth.py` measures the times.

use std::collections::BTreeMap;

use serde_json::json;

use crate::support::Project;

/// Follows the rewritten code, so that its types are found only if offsets are mapped.
const FOOTER: &str = "def get_ratio(total: int):\n    return total / 2\n";
const TY_SETTINGS: (&str, &str) = ("ty.toml", "");

/// Concatenates `count` copies of `template`, with the index in place of `#`.
fn repeat_template(template: &str, count: usize) -> String {
    (0..count).map(|index| template.replace('#', &index.to_string())).collect()
}

/// The type of each annotated slot, by `entity:slot`. No file may be skipped.
#[track_caller]
fn annotate_files(files: &[(&str, &str)]) -> BTreeMap<String, String> {
    let project = Project::new(files);
    project.write_file("pyproject.toml", "project.requires-python = '>=3.10'\n");
    let report = project.run_hintsmith(&["annotate", "--format=json"]).parse_json();
    assert_eq!(report["skipped"], json!([]));
    let files = report["patch"].as_array().unwrap().iter();
    (files.flat_map(|file| file["annotations"].as_array().unwrap()))
        .map(|annotation| {
            let get_field = |name: &str| annotation[name].as_str().unwrap().to_owned();
            (format!("{}:{}", get_field("entity"), get_field("slot")), get_field("type"))
        })
        .collect()
}

#[track_caller]
fn assert_return_type(text: &str, entity: &str, expected: &str) {
    let types = annotate_files(&[("a.py", &format!("{text}{FOOTER}")), TY_SETTINGS]);
    let get_type = |entity: &str| types.get(&format!("{entity}:return")).map(String::as_str);
    assert_eq!((get_type(entity), get_type("get_ratio")), (Some(expected), Some("float")));
}

#[test]
fn conditional_operations_keep_the_class_of_their_literals() {
    for (initial, statement, result, expected) in [
        ("'a'", "value += ' b#'", "value.strip()", "str"),
        ("b'a'", "value = value + b' b#'", "value.strip()", "bytes"),
        ("0", "value |= 1 << #", "value.bit_length()", "int"),
    ] {
        let branches = repeat_template(&format!("    if flags[#]:\n        {statement}\n"), 40);
        let header = format!("def build(flags: list[bool]):\n    value = {initial}\n");
        assert_return_type(&format!("{header}{branches}    return {result}\n"), "build", expected);
    }
}

#[test]
fn a_sum_of_conditional_strings_is_a_string() {
    let operands = repeat_template(" + ('b#' if flags[#] else '')", 20);
    let text = format!("def build(flags: list[bool]):\n    return ('a'{operands}).strip()\n");
    assert_return_type(&text, "build", "str");
}

#[test]
fn an_attribute_with_many_updates_keeps_its_type() {
    let methods = repeat_template("    def add_#(self) -> None:\n        self.text += 'b#'\n", 60);
    let text = format!(
        "class Query:\n    def __init__(self) -> None:\n        self.text = 'a'\n{methods}    def build(self):
        return self.text.strip()\n"
    );
    assert_eq!(annotate_files(&[("a.py", &text)])["Query.build:return"], "str");
}

#[test]
fn an_imported_file_is_rewritten_too() {
    let branches = repeat_template("if input():\n    SQL += ' b#'\n", 13);
    let library = format!("SQL = 'a'\n{branches}");
    let user = "from library import SQL\ndef get_sql():\n    return SQL.strip()\n";
    let project = Project::new(&[("library.py", &library), ("a.py", user)]);
    project.run_hintsmith(&["annotate", "--write", "a.py"]).assert_success();
    assert!(project.read_file("a.py").contains("def get_sql() -> str:"));
    assert_eq!(project.read_file("library.py"), library);
}

#[test]
fn each_test_of_a_long_chain_narrows_its_branch() {
    let classes = repeat_template("class Node#:\n    size_#: int = 1\n", 80);
    for (header, branch) in [
        ("", "    if isinstance(node, Node#):\n        return node.size_#\n"),
        ("    match node:\n", "        case (Node#()):\n            return node.size_#\n"),
    ] {
        let branches = repeat_template(branch, 80);
        let function = format!("def measure(node: object):\n{header}{branches}    return 0\n");
        assert_return_type(&format!("{classes}{function}"), "measure", "int");
    }
}

#[test]
fn a_test_for_none_still_narrows_inside_a_long_chain() {
    let branches = repeat_template("    if key == 'a#' or key in ('b#', 'c#'): return ''\n", 50);
    let tail = "    if key is None: return ''\n    return key.strip()\n";
    assert_return_type(&format!("def find(key: str | None):\n{branches}{tail}"), "find", "str");
}

#[test]
fn a_long_boolean_expression_is_a_bool() {
    let operands = repeat_template(" or (key == 'a#') or key == 'b#'", 50);
    let text = format!("def is_known(key: str):\n    return key == ''{operands}\n");
    assert_return_type(&text, "is_known", "bool");
}

#[test]
fn an_error_in_rewritten_code_rejects_only_its_cause() {
    let branches = repeat_template("    if key == 'a#':\n        return #\n", 80);
    let text = format!(
        "def get_name():\n    return 'a'\ndef find(key: str) -> int:\n{branches}    if key == 'b':
        return get_name()\n    return 0\n{FOOTER}"
    );
    let types = annotate_files(&[("a.py", &text), TY_SETTINGS]);
    assert_eq!(Vec::from_iter(types.keys()), ["get_ratio:return"]);
}

#[test]
fn many_call_statements_are_still_evidence() {
    let text =
        format!("def scale(count):\n    return count * 2\n{}", repeat_template("scale(#)\n", 600));
    assert_return_type(&text, "scale", "int");
}

#[test]
fn names_resolve_through_a_large_cycle_of_star_imports() {
    let module = "from pkg import *\nfrom math import *\nSIZE_# = #
def get_size_#():\n    return SIZE_0 + 1\n";
    let modules = (0..12)
        .map(|index| (format!("pkg/module_{index}.py"), module.replace('#', &index.to_string())));
    let modules = Vec::from_iter(modules);
    let package = repeat_template("from .module_# import *\n", 12);
    let user = "from pkg import *\nfrom pkg.module_3 import SIZE_9
def get_root():\n    return sqrt(2)\ndef get_total():\n    return SIZE_9 + SIZE_11\n";
    let mut files = vec![("pkg/__init__.py", package.as_str()), ("a.py", user), TY_SETTINGS];
    files.extend(modules.iter().map(|(path, text)| (path.as_str(), text.as_str())));
    let types = annotate_files(&files);
    assert_eq!(types["get_root:return"], "float");
    assert_eq!(types["get_total:return"], "int");
    assert_eq!(types["get_size_11:return"], "int");
}

/// `advance` passes a string to every state, and only the last one is called with an integer.
fn build_state_machine() -> String {
    let method = "    def read_#(self, data: object):\n        self.state = self.read_#
        return True\n";
    format!(
        "class Tokenizer:\n{}    def finish(self, count):\n        self.state = self.finish
        print(count + 1)\n    def advance(self) -> None:\n        self.state('a')
Tokenizer().finish(1)\nTokenizer().finish(2)\n{FOOTER}",
        repeat_template(method, 40)
    )
}

#[test]
fn an_attribute_with_many_methods_does_not_keep_them_from_being_annotated() {
    let types = annotate_files(&[("a.py", &build_state_machine())]);
    assert_eq!(types["Tokenizer.read_39:return"], "bool");
    assert_eq!(types["get_ratio:return"], "float");
}

#[test]
fn every_value_of_an_attribute_is_checked_in_a_project_that_runs_ty() {
    let types = annotate_files(&[("a.py", &build_state_machine()), TY_SETTINGS]);
    assert_eq!(types["Tokenizer.read_39:return"], "bool");
    assert_eq!(types.get("Tokenizer.finish:count"), None);
}

#[test]
fn a_call_through_a_table_rejects_only_the_conflicting_parameters() {
    let functions = repeat_template("def _scale_#(count):\n    return 'a' * count\n", 40);
    let calls = repeat_template("_scale_#(#)\n", 40);
    let entries = repeat_template("#: (_scale_#, #), ", 40);
    let dispatcher = "def run(key: int) -> None:\n    scale, _ = TABLE[key]\n    scale(1.5)\n";
    let text = format!("{functions}{calls}TABLE = {{{entries}}}\n{dispatcher}{FOOTER}");
    let types = annotate_files(&[("a.py", &text), TY_SETTINGS]);
    for index in 0..40 {
        assert_ne!(types.get(&format!("_scale_{index}:count")).map(String::as_str), Some("int"));
        assert_eq!(types[&format!("_scale_{index}:return")], "str");
    }
}

#[test]
fn an_exit_in_a_loop_of_many_calls_still_does_not_return() {
    let branches = repeat_template("        elif code == #:\n            print(#)\n", 60);
    let text = format!(
        "import sys\n\n\ndef run(codes: list[int | None]):\n    for code in codes:\n        \
         if code is None:\n            sys.exit(1)\n{branches}        return code\n    return 0\n"
    );
    assert_return_type(&text, "run", "int");
}

#[test]
fn a_type_that_doubles_in_each_branch_does_not_stop_the_run() {
    for statement in ["value = (value, #)", "value = {'k#': (value, value)}"] {
        let branches = repeat_template(&format!("    if flags[#]:\n        {statement}\n"), 40);
        let text = format!(
            "def build(flags: list[bool]):\n    value = ()\n{branches}    print(value + 1)\n    return 'a'\n{FOOTER}"
        );
        let types = annotate_files(&[("a.py", &text)]);
        assert_eq!([&types["build:return"], &types["get_ratio:return"]], ["str", "float"]);
    }
}

#[test]
fn a_type_of_exponential_size_is_unknown() {
    let statements = repeat_template("    value = (value, value, #)\n", 40);
    let text = format!(
        "def build():\n    value = ()\n{statements}    print(value)\n    return 'a'\n{FOOTER}"
    );
    assert_return_type(&text, "build", "str");
}

#[test]
fn an_error_in_a_loop_of_many_calls_still_rejects_its_cause() {
    let branches = repeat_template("        elif code == #:\n            print(#)\n", 60);
    let text = format!(
        "from typing import NoReturn\ndef stop() -> NoReturn:\n    raise SystemExit
def get_name():\n    return 'a'\ndef run(codes: list[int | None]) -> None:\n    for code in codes:
        if code is None:\n            stop()\n{branches}        range(get_name())\n{FOOTER}"
    );
    let types = annotate_files(&[("a.py", &text), TY_SETTINGS]);
    assert_eq!(Vec::from_iter(types.keys()), ["get_ratio:return"]);
}
