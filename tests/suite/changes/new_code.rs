//! A review covers new definitions and changed signatures, whatever the source of the change.

use std::collections::BTreeSet;
use std::time::Instant;

use hintsmith_python::definitions::compare_definitions;

use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project};

/// The entities in the patch of a review, sorted and separated by spaces.
pub(super) fn list_patched_entities(project: &Project, args: &[&str]) -> String {
    let args = [&["review", "--format", "json", "--checker", "none"], args].concat();
    let report = project.run_hintsmith(&args).parse_json();
    let files = report["patch"].as_array().unwrap().iter();
    let annotations = files.flat_map(|file| file["annotations"].as_array().unwrap());
    let entities = BTreeSet::from_iter(annotations.map(|entry| entry["entity"].as_str().unwrap()));
    Vec::from_iter(entities).join(" ")
}

/// The names of the definitions that the new texts add, or annotate differently.
fn list_changed_names(files: &[(&str, &str)]) -> Vec<String> {
    let changes = files.iter().zip(compare_definitions(files));
    let texts = changes.flat_map(|((_, text), changes)| {
        BTreeSet::from_iter(changes.into_keys()).into_iter().map(|offset| &text[offset..])
    });
    texts.map(|text| text.split([' ', '(', ':']).next().unwrap().to_owned()).collect()
}

const GREET: &str = "def greet(name: str):\n    return 'Hello, ' + name.strip().title()\n";
const MEASURE: &str =
    "def measure(text: str):\n    words = text.split()\n    return len(words) + 1\n";
const SHOUT: &str = "def shout(text: str):\n    print(text)\n    return text.upper() + '!'\n";
const IS_EVEN: &str = "def is_even(n: int):\n    return n % 2 == 0\n";

/// Edits a body, renames a file, moves a function out of a deleted file, and adds `is_even`.
fn create_refactoring() -> Project {
    let padding = "# A comment that keeps the renamed file similar to the old one.\n".repeat(20);
    let project = Project::with_branches(&[
        ("edited.py", GREET),
        ("deleted.py", MEASURE),
        ("old_name.py", &format!("{padding}{SHOUT}")),
    ]);
    project.write_file("edited.py", GREET.replace("Hello", "Welcome"));
    project.commit_all();
    project.run_git(&["rm", "deleted.py"]);
    project.run_git(&["mv", "old_name.py", "new_name.py"]);
    project.commit_all();
    project.write_file("new_name.py", format!("{padding}def shout(text: str):\n    return 1\n"));
    let moved = MEASURE.replace("measure", "count_words").replace("+ 1", "+ 2");
    project.write_file("edited.py", project.read_file("edited.py") + &moved + IS_EVEN);
    project
}

#[test]
fn only_new_functions_are_reviewed_for_every_source_of_a_change() {
    let project = create_refactoring();
    assert_eq!(list_patched_entities(&project, &["--base", "main"]), "is_even");
    assert_eq!(list_patched_entities(&project, &["--base", "main", "edited.py"]), "is_even");
    assert_eq!(
        list_patched_entities(&project, &["--base", "main", "--scope", "changed"]),
        "count_words greet is_even shout"
    );
    project.commit_all();
    for command in [
        &["diff", "main"][..],
        &["diff", "--unified=0", "main"],
        &["format-patch", "--stdout", "main"],
        &["log", "--patch", "main..HEAD"],
    ] {
        project.write_file("change.diff", project.run_git(command));
        let entities = list_patched_entities(&project, &["--diff", "change.diff"]);
        assert_eq!(entities, "is_even", "{command:?}");
    }
}

#[test]
fn the_pre_commit_hook_writes_only_new_functions() {
    let project = Project::with_branches(&[("a.py", GREET), ("b.py", MEASURE)]);
    let unchanged = GREET.replace("Hello", "Welcome") + MEASURE;
    project.write_file("a.py", format!("{unchanged}{DOUBLE}")).write_file("b.py", "");
    project.run_git(&["add", "--all"]);
    project.run_hintsmith(&["review", "--base", "HEAD", "--write", "a.py"]).assert_success();
    assert_eq!(project.read_file("a.py"), format!("{unchanged}{DOUBLE_ANNOTATED}"));
}

#[test]
fn an_added_annotation_is_completed_only_if_the_checker_demands_it() {
    for (settings, expected) in [("", ""), ("[mypy]\ndisallow_incomplete_defs = True\n", "double")]
    {
        let old = DOUBLE.replace(": int", "");
        let project = Project::with_branches(&[("a.py", &old), ("setup.cfg", settings)]);
        project.write_file("a.py", DOUBLE);
        assert_eq!(list_patched_entities(&project, &[]), expected);
    }
}

#[test]
fn edits_that_keep_the_signature_add_nothing() {
    let old = "def area(shape, unit='m'):\n    return f(shape.width * shape.height, unit, 'x')\n";
    let indent = |text: &str| format!("class A:\n    {}", text.replace("\n ", "\n     "));
    for new in [
        format!("@cache\n{old}"),
        old.replace("(shape, unit='m')", "(\n    shape,  # why\n    unit = \"m\",\n)"),
        old.replace("'m'", "'cm'"),
        old.replace("area", "get_area").replace(":\n", ":\n    '''Text.'''\n").replace('\'', "\""),
        old.replace("area", "get_area").replace("    return", "    log(shape)\n    return"),
        indent(&old.replace("(shape,", "(self, shape,")),
        indent(&old.replace("shape", "self")),
    ] {
        assert_eq!(list_changed_names(&[(old, &new)]), [""; 0], "{new}");
        assert_eq!(list_changed_names(&[(&new, ""), ("", old)]), [""; 0], "{new}");
    }
}

#[test]
fn a_renamed_delegate_is_not_new() {
    let old = "def write(data):\n    stream.write(data)\n";
    for new in [old.replace("def write", "def send"), old.replace("write", "send")] {
        assert_eq!(list_changed_names(&[(old, &new)]), [""; 0], "{new}");
    }
}

#[test]
fn changed_parameters_and_unrelated_replacements_are_new() {
    let old = "def load(path, mode='r'):\n    return open(path, mode).read()\n";
    for new in [
        old.replace("mode='r'", "mode='r', size=1"),
        old.replace("mode='r'", "mode=None"),
        old.replace("mode='r'", "*, mode='r'"),
        old.replace("path", "name"),
        format!("async {old}"),
        "def touch(path, mode='r'):\n    os.chmod(path, parse(mode))\n".into(),
    ] {
        assert_eq!(list_changed_names(&[(old, &new)]).len(), 1, "{new}");
    }
    // One of two copies is the original.
    assert_eq!(list_changed_names(&[(old, old), ("", old)]), ["load"]);
}

#[test]
fn definitions_that_share_a_name_are_matched_one_by_one() {
    let getter = "class A:\n    @property\n    def size(self):\n        return self.n\n";
    let setter = "    @size.setter\n    def size(self, n):\n        self.check(n)\n";
    let deleter = "    @size.deleter\n    def size(self):\n        self.clear()\n";
    let branch = "if POSIX:\n    def name():\n        return 1\n";
    let overload = "@overload\ndef name(a: int) -> int: ...\n";
    for (old, new, expected_line) in [
        (getter, format!("{getter}{setter}"), "size(self, n)"),
        (
            getter,
            format!("{}{deleter}", getter.replace("self.n", "0")),
            "size(self):\n        self",
        ),
        (
            branch,
            format!("if NT:\n    def name():\n        return 2\nel{branch}"),
            "name():\n        return 2",
        ),
        (branch, format!("{overload}{branch}"), "name(a: int)"),
    ] {
        let offsets = Vec::from_iter(compare_definitions(&[(old, &new)]).remove(0).into_keys());
        assert_eq!(offsets, [new.find(expected_line).unwrap()], "{new}");
    }
}

#[test]
fn variables_follow_the_same_rule() {
    let old = "cache = {}\nlimit = 1\nclass A:\n    def f(self):\n        self.rows = []\n        \
               self.rows.append(cache.get(1))\n";
    let renamed = old.replace("cache", "store").replace("class A", "class B");
    assert_eq!(list_changed_names(&[(old, &renamed)]), [""; 0]);
    let new = old.replace("limit = 1", "limit = None\nnames = []") + "        self.total = None\n";
    assert_eq!(list_changed_names(&[(old, &new)]), ["names", "self.total"]);
}

#[test]
fn many_similar_functions_are_matched_in_linear_time() {
    let generate_module = |prefix: &str, constant: u32| -> String {
        let body = format!("    return compute(first, second, third, {constant})\n");
        (0..20_000).map(|index| format!("def {prefix}{index}():\n{body}")).collect()
    };
    let (old, new, start) = (generate_module("old", 1), generate_module("new", 2), Instant::now());
    assert_eq!(list_changed_names(&[(&old, ""), ("", &new)]).len(), 0);
    // Comparing all pairs takes minutes.
    assert!(start.elapsed().as_secs() < 60);
}
