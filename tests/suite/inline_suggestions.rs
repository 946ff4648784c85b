//! A suggestion adds no error to any file, alone or with any of the others.
//!
//! `(value,)[0]` keeps a use from counting as evidence, so that only the recheck can see it.

mod signatures;
mod terminal;

use serde_json::{Value, json};

use crate::support::{Project, extract_column};

const LOAD: &str = "def load():\n    return 1\n";

/// The report for a change that adds `lib.py` to the other files.
fn run_review(lib: &str, others: &[(&str, &str)]) -> Value {
    let project = Project::with_branches(others);
    // With this `--min-confidence`, only the checker rejects types, not the ranker.
    let args = ["review", "--format=json", "--min-confidence=0.05"];
    project.write_file("lib.py", lib).run_hintsmith(&args).parse_json()
}

fn has_suggestion(report: &Value, text: &str) -> bool {
    extract_column(&report["suggestions"], "replacement").to_string().contains(text)
}

/// Asserts that `annotation` is suggested, but withheld once it would break `user.py`.
#[track_caller]
fn assert_withheld(lib: &str, annotation: &str, other_files: &[(&str, &str)], user: &str) {
    let report = run_review(lib, other_files);
    assert!(has_suggestion(&report, annotation), "{report:#}");
    let report = run_review(lib, &[other_files, &[("user.py", user)]].concat());
    assert!(!has_suggestion(&report, annotation), "{report:#}");
    assert!(
        !extract_column(&report["patch"], "diff").to_string().contains(annotation),
        "{report:#}"
    );
    assert!(
        extract_column(&report["withheld"], "reason").to_string().contains("user.py"),
        "{report:#}"
    );
}

#[test]
fn a_direct_user_is_rechecked() {
    assert_withheld(LOAD, "-> int", &[], "from lib import load\n(load(),)[0].upper()\n");
    assert_withheld(LOAD, "-> int", &[], "from lib \\\n    import load\n(load(),)[0].upper()\n");
    assert_withheld(LOAD, "-> int", &[], "import lib as l\n(l.load(),)[0].upper()\n");
    assert_withheld(LOAD, "-> int", &[], "from lib import *\n(load(),)[0].upper()\n");
}

#[test]
fn a_type_is_followed_through_a_variable() {
    let other_files = [("values.py", "from lib import load\nVALUE = load()\nPAIR = (VALUE, 2)\n")];
    assert_withheld(LOAD, "-> int", &other_files, "from values import VALUE\nVALUE.upper()\n");
    assert_withheld(LOAD, "-> int", &other_files, "import values\nvalues.PAIR[0].upper()\n");
}

#[test]
fn a_type_is_followed_through_a_renaming_import() {
    let other_files = [("api.py", "from lib import load as fetch\n")];
    assert_withheld(LOAD, "-> int", &other_files, "from api import fetch\nfetch().upper()\n");
    assert_withheld(LOAD, "-> int", &other_files, "import api\napi.fetch().upper()\n");
    assert_withheld(LOAD, "-> int", &other_files, "from api import fetch as get\nget().upper()\n");
}

#[test]
fn a_type_is_followed_through_an_attribute() {
    let store = "from lib import load\nclass Store:\n    def __init__(self) -> None:\n        \
                 self.size = load()\ndef store() -> Store:\n    return Store()\n";
    let user = "from store import store\nstore().size.upper()\n";
    assert_withheld(LOAD, "-> int", &[("store.py", store)], user);
}

#[test]
fn subclasses_are_rechecked() {
    let lib = "class Base:\n    def size(self):\n        return 1\n";
    let other_files = [("middle.py", "from lib import Base\nclass Middle(Base):\n    pass\n")];
    let user = "from middle import Middle\n(Middle().size(),)[0].upper()\n";
    assert_withheld(lib, "-> int:", &other_files, user);
    let user = "from middle import Middle\nclass Leaf(Middle):\n    \
                def f(self) -> None:\n        (self.size(),)[0].upper()\n";
    assert_withheld(lib, "-> int:", &other_files, user);
}

#[test]
fn users_of_an_operator_are_rechecked() {
    let lib = "class Money:\n    def __neg__(self):\n        return 1\n";
    let other_files =
        [("till.py", "from lib import Money\ndef total() -> Money:\n    return Money()\n")];
    assert_withheld(lib, "-> int", &other_files, "from till import total\n(-total()).upper()\n");
}

#[test]
fn callers_of_a_constructor_are_rechecked() {
    let lib = "class Box:\n    def __init__(self, size=1) -> None:\n        print(size)\nBox(2)\n";
    let other_files = [("crates.py", "from lib import Box\nclass Crate(Box):\n    pass\n")];
    assert_withheld(lib, "size: int =", &other_files, "from crates import Crate\nCrate('large')\n");
}

#[test]
fn a_common_member_is_followed_only_to_files_that_use_its_class() {
    let lib = "class Box:\n    def size(self):\n        return 1\n";
    let names: Vec<_> = (0..40).map(|index| format!("other{index}.py")).collect();
    let unrelated_source = "import lib\ndef f(thing) -> None:\n    print(lib, thing.size())\n";
    let mut other_files: Vec<_> =
        names.iter().map(|name| (name.as_str(), unrelated_source)).collect();
    other_files.push(("hintsmith.toml", "max-rechecked-files = 8"));
    other_files.push((
        "shelf.py",
        "from typing import Callable\nfrom lib import Box\ndef first() -> Box: ...\n\
         def each(visit: Callable[[Box], object]) -> None: ...\n",
    ));
    for user in [
        "from shelf import first\n(first().size(),)[0].upper()\n",
        "from shelf import each\neach(lambda box: (box.size(),)[0].upper())\n",
    ] {
        assert_withheld(lib, "-> int:", &other_files, user);
    }
}

#[test]
fn a_user_in_a_non_package_directory_is_rechecked() {
    let user = "from helpers import load\n(load(),)[0].upper()\n";
    let project = Project::with_branches(&[("ty.toml", ""), ("tests/unit/test_a.py", user)]);
    let report = project
        .write_file("tests/helpers.py", LOAD)
        .run_hintsmith(&["review", "--format=json", "--tests=always"])
        .parse_json();
    assert!(report["withheld"][0]["reason"].as_str().unwrap().contains("test_a.py"), "{report:#}");
}

#[test]
fn only_calls_that_pass_a_parameter_count_against_the_budget() {
    let lib = "def show(text: str, width=1) -> None:\n    print(text, width)\nshow('a', 2)\n";
    let names: Vec<_> = (0..3).map(|index| format!("other{index}.py")).collect();
    let caller = "from lib import show\nshow('a')\n";
    let mut other_files: Vec<_> = names.iter().map(|name| (name.as_str(), caller)).collect();
    other_files.push(("hintsmith.toml", "max-rechecked-files = 2"));
    for arguments in ["None", "width=None", "*(None,)"] {
        assert!(has_suggestion(&run_review(lib, &other_files), "width: int ="));
        let user = format!("from lib import show\nshow('a', {arguments})\n");
        let report = run_review(lib, &[&other_files[..], &[("user.py", &user)]].concat());
        assert!(!has_suggestion(&report, "width: int ="), "{report:#}");
    }
}

#[test]
fn a_same_named_function_in_another_module_is_not_a_reference() {
    let names: Vec<_> = (0..9).map(|index| format!("other{index}.py")).collect();
    let same_named_source = "import lib\ndef load(): ...\nload(lib.load_all)\n";
    let mut other_files: Vec<_> =
        names.iter().map(|name| (name.as_str(), same_named_source)).collect();
    other_files.push(("hintsmith.toml", "max-rechecked-files = 3"));
    other_files.push(("api.py", "from lib import *\n"));
    assert_withheld(LOAD, "-> int", &other_files, "from api import load\n(load(),)[0].upper()\n");
}

#[test]
fn a_pair_that_fails_together_is_not_offered_together() {
    let lib = "def number():\n    return 1\n\n\ndef word():\n    return 'a'\n";
    let user = "from lib import number, word\nnumber() + word()\n";
    let report = run_review(lib, &[("user.py", user)]);
    assert_ne!(has_suggestion(&report, "-> int"), has_suggestion(&report, "-> str"), "{report:#}");
}

#[test]
fn a_suggestion_that_needs_another_is_only_in_the_patch() {
    // Only the type of `other` shows that the faulty line is never reached.
    let lib = "def number():\n    return 1\n\n\ndef other():\n    return 'a'\n";
    let user = "from lib import number, other\ndef f() -> None:\n    value = (other(),)[0]\n    \
                if value is None:\n        (number(),)[0].upper()\n";
    let report = run_review(lib, &[("user.py", user)]);
    assert!(has_suggestion(&report, "-> str") && !has_suggestion(&report, "-> int"), "{report:#}");
}

#[test]
fn a_slot_over_the_recheck_limit_is_withheld_with_the_reason() {
    let user = "from lib import load\nprint(load())\n";
    let settings = ("hintsmith.toml", "max-rechecked-files = 2");
    assert!(has_suggestion(
        &run_review(LOAD, &[settings, ("a.py", user), ("b.py", user)]),
        "-> int"
    ));
    let report = run_review(LOAD, &[settings, ("a.py", user), ("b.py", user), ("c.py", user)]);
    assert_eq!((&report["suggestions"], &report["patch"]), (&json!([]), &json!([])));
    assert!(report["withheld"][0]["reason"].as_str().unwrap().contains("max-rechecked-files is 2"));
}
