//! `hintsmith coverage`, and what it counts.

use hintsmith_python::coverage::CoverageCounts;
use serde_json::{Value, json};

use crate::support::{DOUBLE, DOUBLE_ANNOTATED, Project, extract_column};

#[track_caller]
fn assert_counts(source: &str, [typed, any, missing]: [usize; 3]) {
    assert_eq!(
        CoverageCounts::from_source(source),
        CoverageCounts { typed, any, missing },
        "{source}"
    );
}

fn measure_coverage(project: &Project, paths: &[&str]) -> Value {
    project.run_hintsmith(&[&["coverage", "--format", "json"], paths].concat()).parse_json()
}

fn create_shop_project() -> Project {
    Project::new(&[
        ("pyproject.toml", ""),
        ("shop/__init__.py", ""),
        ("shop/cart.py", "from typing import Any\ndef add(item: Any, count: int): ...\n"),
        ("shop/pay/card.py", "def charge(card, cents) -> None: ...\n"),
        ("tests/test_cart.py", "def test_add(a, b, c): ...\n"),
    ])
}

#[test]
fn parameters_and_returns_count_but_receivers_and_variables_do_not() {
    assert_counts("def f(a: int, /, b=1, *args, c: str = '', **options) -> int: ...", [3, 0, 3]);
    assert_counts("async def _f(*, a):\n    def inner(b: int): ...", [1, 0, 3]);
    assert_counts("x: int = 1\ny = lambda a: a\ndef f() -> None:\n    z = []", [1, 0, 0]);
    assert_counts(
        "class A:\n  def f(self: 'A'): ...\n  @classmethod\n  def g(cls): ...",
        [0, 0, 2],
    );
    assert_counts("class A:\n  @staticmethod\n  def f(a): ...", [0, 0, 2]);
    assert_counts("class A:\n  if B:\n    def f(self):\n      def g(a): ...", [0, 0, 3]);
    assert_counts("class A:\n  def f(*args): ...\n  def __new__(cls, /, a): ...", [0, 0, 4]);
    assert_counts("print 'old'\ndef f(a: int): ...", [1, 0, 1]);
    assert_counts("def f[T](a: T) -> T: ...", [2, 0, 0]);
    assert_counts("def f(a):\n    # type: (int) -> int\n    return a", [0, 0, 2]);
}

#[test]
fn a_constructor_returns_none_once_a_parameter_is_annotated() {
    assert_counts("class A:\n  def __init__(self, a: int): ...", [2, 0, 0]);
    assert_counts("class A:\n  def __init__(self, a): ...", [0, 0, 2]);
    assert_counts("class A:\n  def __init__(self): ...", [0, 0, 1]);
}

#[test]
fn any_is_recognized_under_every_import_form() {
    assert_counts(
        "from typing import Any\ndef f(a: Any, b: 'Any', *c: (Any)) -> list[Any]: ...",
        [1, 3, 0],
    );
    assert_counts("import typing as t, typing\ndef f(a: t.Any) -> typing.Any: ...", [0, 2, 0]);
    assert_counts("from typing_extensions import Any as All\ndef f() -> All: ...", [0, 1, 0]);
    assert_counts("from typing import *\ndef f(a: Text) -> Any: ...", [1, 1, 0]);
    assert_counts("from google.protobuf.any_pb2 import Any\ndef f() -> Any: ...", [1, 0, 0]);
    assert_counts("from _typeshed import Incomplete\ndef f() -> Incomplete: ...", [0, 0, 1]);
}

#[test]
fn text_shows_files_packages_gains_and_the_total() {
    let expected = "\
Coverage   Typed    Any  Missing  File
   33.3%       1      1        1  shop/cart.py
   33.3%       1      0        2  shop/pay/card.py
    0.0%       0      0        4  tests/test_cart.py

Coverage   Typed    Any  Missing  Package
   33.3%       1      1        1  shop
   33.3%       1      0        2  shop/pay
    0.0%       0      0        4  tests

Coverage   Typed    Any  Missing  Most to gain
   33.3%       1      0        2  shop/pay/card.py
   33.3%       1      1        1  shop/cart.py
    0.0%       0      0        4  tests/test_cart.py

Coverage   Typed    Any  Missing  Nearest to finished
   33.3%       1      1        1  shop/cart.py
   33.3%       1      0        2  shop/pay/card.py
    0.0%       0      0        4  tests/test_cart.py

Finished: 0 of 3 modules with functions.
20.0% of the parameters and returns in 4 files are typed: 2 typed, 1 Any, 7 missing.
";
    assert_eq!(
        create_shop_project().run_hintsmith(&["coverage"]).assert_success().stdout,
        expected
    );
}

#[test]
fn paths_match_whole_components_and_count_each_file_once() {
    let project = create_shop_project();
    project.write_file("shop/payroll.py", DOUBLE);
    let build_row = |mut names: Value| {
        let counts = json!({"typed": 1, "any": 0, "missing": 2, "percent": 100.0 / 3.0});
        names.as_object_mut().unwrap().extend(counts.as_object().unwrap().clone());
        names
    };
    let expected = json!({
        "total": build_row(json!({})),
        "packages": [build_row(json!({"path": "shop/pay"}))],
        "files": [build_row(json!({"path": "shop/pay/card.py", "module": "shop.pay.card"}))],
        "most_to_gain": ["shop/pay/card.py"],
        "finished": [],
        "nearest_to_finished": ["shop/pay/card.py"],
        "skipped": [],
    });
    // Round-trip through text like the output: serde_json may parse a float one ULP off.
    let expected: Value = serde_json::from_str(&expected.to_string()).unwrap();
    assert_eq!(measure_coverage(&project, &["shop/pay", "shop/pay/card.py"]), expected);
}

#[test]
fn a_module_is_finished_if_it_has_functions_and_no_annotation_is_missing() {
    let project = create_shop_project();
    project.write_file("shop/tax.py", "from typing import Any\ndef add(item: Any) -> int: ...\n");
    assert_eq!(measure_coverage(&project, &[])["finished"], json!(["shop/tax.py"]));
    let text = project.run_hintsmith(&["coverage"]).assert_success().stdout;
    assert!(text.contains("Finished\n   50.0%       1      1        0  shop/tax.py\n\n"), "{text}");
    assert!(text.contains("Finished: 1 of 4 modules with functions."), "{text}");
}

#[test]
fn public_only_counts_exported_functions_and_follows_reexports() {
    let client = "class Client:\n  def __len__(self): ...\n  def get(self, a):\n    def inner(b): ...\n  \
                  def _send(self): ...\ndef helper(): ...\n";
    let project = Project::new(&[
        ("pyproject.toml", ""),
        ("web/__init__.py", "from ._client import Client as Web\nfrom ._star import *\n"),
        ("web/_client.py", client),
        ("web/_star.py", "from ._deep import find\n__all__ = ['find']\ndef hidden(): ...\n"),
        ("web/_deep.py", "def find(a): ...\n"),
        ("web/_unused.py", DOUBLE),
        (
            "web/listed.py",
            "__all__ = ['a']\n__all__ += ['_b']\ndef a(): ...\ndef _b(): ...\ndef c(): ...\n",
        ),
        ("web/plain.py", "from ._unused import double\ndef a() -> None: ...\ndef _b(): ...\n"),
        ("tests/test_web.py", "def test_get(): ...\n"),
    ]);
    let report = measure_coverage(&project, &["--public-only"]);
    let expected_paths = json!(["web/_client.py", "web/_deep.py", "web/listed.py", "web/plain.py"]);
    assert_eq!(extract_column(&report["files"], "path"), expected_paths);
    assert_eq!(extract_column(&report["files"], "missing"), json!([3, 2, 2, 0]));
    assert_eq!(report["finished"], json!(["web/plain.py"]));
    project
        .run_hintsmith(&["coverage", "--public-only", "tests"])
        .assert_rejected("no public function");
}

#[test]
fn a_stub_is_counted_instead_of_its_module() {
    let stub = "# Generated by a tool.\ndef double(n: int) -> int: ...\n";
    let project = Project::new(&[("a.py", DOUBLE), ("a.pyi", stub), ("b.pyi", DOUBLE_ANNOTATED)]);
    assert_eq!(
        extract_column(&measure_coverage(&project, &[])["files"], "path"),
        json!(["a.pyi", "b.pyi"])
    );
    for path in ["a.py", "a.pyi"] {
        let total = json!({"typed": 2, "any": 0, "missing": 0, "percent": 100.0});
        assert_eq!(measure_coverage(&project, &[path])["total"], total);
    }
}

#[test]
fn include_and_exclude_settings_select_the_files() {
    let project = Project::new(&[
        ("hintsmith.toml", "exclude = ['old.py']\ninclude = ['vendor/ours.py']\n"),
        ("a.py", DOUBLE),
        ("old.py", DOUBLE),
        ("old.pyi", DOUBLE),
        ("vendor/ours.py", DOUBLE),
        ("vendor/theirs.py", DOUBLE),
    ]);
    assert_eq!(
        extract_column(&measure_coverage(&project, &[])["files"], "path"),
        json!(["a.py", "vendor/ours.py"])
    );
    project.run_hintsmith(&["coverage", "old.py"]).assert_rejected("no Python file to count");
}

#[test]
fn bom_crlf_and_tabs_are_accepted_and_unreadable_files_are_reported() {
    let project = Project::new(&[
        ("a.py", DOUBLE),
        (
            "windows 店.py",
            &format!("\u{feff}{}", DOUBLE.replace('\n', "\r\n").replace("    ", "\t")),
        ),
        ("deep.py", &format!("def f(): return 1{}", " + a".repeat(200_000))),
    ]);
    project.write_file("binary.py", b"\xff\xfe def");
    let report = measure_coverage(&project, &[]);
    assert_eq!(extract_column(&report["files"], "percent"), json!([50.0, 50.0]));
    assert_eq!(extract_column(&report["skipped"], "path"), json!(["binary.py", "deep.py"]));
    let stderr = project.run_hintsmith(&["coverage"]).stderr;
    assert!(stderr.contains("skipped: deep.py: it nests too deeply"), "{stderr}");
}

#[test]
fn file_names_are_escaped_in_markdown_and_terminal_output() {
    let project = Project::new(&[("a|`@b\x1b.py", DOUBLE)]);
    let markdown =
        project.run_hintsmith(&["coverage", "--format", "markdown"]).assert_success().stdout;
    assert!(markdown.contains("\n| `` a\\|`@b\\u{1b}.py `` | 50.0% | 1 | 0 | 1 |\n"), "{markdown}");
    assert!(project.run_hintsmith(&["coverage"]).stdout.contains("  a|`@b\\u{1b}.py\n"));
}

#[test]
fn fail_under_fails_only_below_the_threshold_and_still_writes_the_badge() {
    let project = create_shop_project();
    project.run_hintsmith(&["coverage", "--fail-under", "20"]).assert_success();
    let run = project.run_hintsmith(&["coverage", "--fail-under", "20.1", "--badge", "typed.svg"]);
    assert_eq!(run.status, Some(1), "{run:#?}");
    assert_eq!(run.stderr, "Coverage 20.0% is below --fail-under 20.1%.\n");
    assert!(project.read_file("typed.svg").contains(">20%</text>"));
}

#[test]
fn only_full_coverage_shows_as_100_percent() {
    let almost_complete = CoverageCounts { typed: 9999, any: 1, missing: 0 };
    assert_eq!(almost_complete.format_percent(), "99.9%");
    assert!(hintsmith_python::coverage::render_badge(almost_complete).contains(">99%</text>"));
}

#[test]
fn invalid_arguments_are_rejected() {
    let project = create_shop_project();
    project
        .run_hintsmith(&["coverage", "--fail-under", "101"])
        .assert_rejected("between 0 and 100");
    project
        .run_hintsmith(&["coverage", "--fail-under", "NaN"])
        .assert_rejected("between 0 and 100");
    project.run_hintsmith(&["coverage", "nowhere"]).assert_rejected("cannot open nowhere");
    project
        .run_hintsmith(&["coverage", "--badge", "no/a.svg"])
        .assert_rejected("cannot write no/a.svg");
}
