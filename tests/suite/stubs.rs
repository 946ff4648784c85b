//! `hintsmith stubs`, through the real binary.

use hintsmith::git::format_unified_diff;
use hintsmith_engine::{ChangedFile, Options, Report, Request, Scope, SlotKey, Task};
use hintsmith_python::project::Settings;

use crate::support::{DOUBLE, Project};

const SHELF: &str = r#"import sys
from dataclasses import dataclass, field
from enum import IntEnum

__all__ = ["Shelf"]
__all__ += ["Size"]
LIMIT = 3
_SHARED = "a"
_UNUSED = 1

if sys.platform == "win32":
    SEPARATOR = ";"

class Size(IntEnum):
    SMALL = 1

@dataclass
class Box:
    items: list[int] = field(default_factory=list)
    kind = "box"

class Shelf:
    def __init__(self, size: "Size", /, *, key=len):
        self.size = size

    @property
    def name(self):
        return "shelf"

    async def ticks(self):
        yield 1

def scale(n):  # type: (float) -> float
    return n * 2
"#;

fn create_shop_project() -> Project {
    Project::new(&[("shop/__init__.py", ""), ("shop/a.py", DOUBLE), ("tests/test_a.py", "X = 1\n")])
}

#[test]
fn a_stub_declares_the_whole_interface_of_its_module() {
    let init = "from .shelf import Shelf, _SHARED\n";
    let project = Project::new(&[("shop/__init__.py", init), ("shop/shelf.py", SHELF)]);
    project.run_hintsmith(&["stubs"]).assert_success();
    assert!(project.read_file("shop/__init__.pyi").contains("from .shelf import Shelf as Shelf"));
    let stub = project.read_file("shop/shelf.pyi");
    for part in [
        "__all__ += [\"Size\"]\nLIMIT: int\n_SHARED: str\n",
        "if sys.platform == \"win32\":\n    SEPARATOR",
        "    SMALL = 1\n",
        "@dataclass\nclass Box:\n    items: list[int] = ...\n    kind: ClassVar[str]\n",
        "    size: Size\n    def __init__(self, size: Size, /, *, key",
        "    @property\n    def name(self) -> str: ...\n    def ticks(self) -> Async",
        "def scale(n: float) -> float: ...\n",
    ] {
        assert!(stub.contains(part), "{part} is not in {stub}");
    }
    assert!(!stub.contains("_UNUSED"), "{stub}");
    assert_eq!(project.read_file("shop/shelf.py"), SHELF);
}

#[test]
fn generated_stubs_are_updated_and_deleted_with_their_sources() {
    let project = create_shop_project();
    assert_eq!(project.run_hintsmith(&["stubs", "--check"]).status, Some(1));
    assert!(project.run_hintsmith(&["stubs"]).assert_success().stdout.contains("--py-typed"));
    assert!(!project.root.join("tests/test_a.pyi").exists());
    project.run_hintsmith(&["stubs", "--check"]).assert_success();
    project.write_file("shop/a.py", DOUBLE.replace("int", "str"));
    project.run_hintsmith(&["stubs", "--py-typed"]).assert_success();
    assert!(project.read_file("shop/a.pyi").ends_with("def double(n: str) -> str: ...\n"));
    assert_eq!(project.read_file("shop/py.typed"), "");
    std::fs::remove_file(project.root.join("shop/a.py")).unwrap();
    project.run_hintsmith(&["stubs"]).assert_success();
    assert!(!project.root.join("shop/a.pyi").exists());
}

#[test]
fn a_manually_edited_stub_is_not_overwritten() {
    let project = create_shop_project();
    project.run_hintsmith(&["stubs"]).assert_success();
    let edited = project.read_file("shop/a.pyi").replace("-> int", "-> float");
    let run = project.write_file("shop/a.pyi", &edited).run_hintsmith(&["stubs"]).assert_success();
    assert!(run.stderr.contains("edited by hand"), "{run:#?}");
    assert_eq!(project.read_file("shop/a.pyi"), edited);
}

#[test]
fn the_output_directory_includes_parent_package_stubs() {
    let project = create_shop_project();
    project.run_hintsmith(&["stubs", "shop/a.py", "--out", "typings"]).assert_success();
    assert!(project.read_file("typings/shop/a.pyi").contains("-> int"));
    assert!(project.root.join("typings/shop/__init__.pyi").exists());
    project.run_hintsmith(&["stubs", "shop/a.py", "--out", "typings", "--check"]).assert_success();
}

#[test]
fn a_type_that_causes_a_diagnostic_in_an_importer_is_removed() {
    let importer = "from shop import a\n\ndef test():\n    a.LIMIT = 'none'\n";
    let project = create_shop_project();
    project
        .write_file("shop/a.py", "LIMIT = 3\nSTEP = 1\n")
        .write_file("tests/test_a.py", importer);
    project.run_hintsmith(&["stubs"]).assert_success();
    let stub = project.read_file("shop/a.pyi");
    assert!(!stub.contains("LIMIT: int\n") && stub.contains("STEP: int\n"), "{stub}");
}

#[test]
fn an_ignored_file_gets_no_stub_and_its_generated_stub_is_deleted() {
    let project = create_shop_project();
    project.run_hintsmith(&["stubs"]).assert_success();
    project.write_file("shop/a.py", format!("# hintsmith: ignore\n{DOUBLE}"));
    assert!(
        project.run_hintsmith(&["stubs"]).assert_success().stdout.contains("Removed shop/a.pyi")
    );
    let named = project.run_hintsmith(&["stubs", "shop/a.py"]).assert_success();
    assert!(named.stderr.contains("# hintsmith: ignore"), "{named:#?}");
    assert!(!project.root.join("shop/a.pyi").exists());
}

#[test]
fn an_ignored_function_gets_no_inferred_types() {
    let source = "class Box:\n    def __init__(self, size=1):  # hintsmith: ignore\n        \
        self.label = 'box'\n\n    def name(self):\n        return 'box'\n";
    let project = Project::new(&[("a.py", source)]);
    project.run_hintsmith(&["stubs"]).assert_success();
    let members =
        "    label: Incomplete\n    def __init__(self, size=1): ...\n    def name(self) -> str";
    assert!(project.read_file("a.pyi").contains(members), "{}", project.read_file("a.pyi"));
}

fn generate_stubs_for_change(project: &Project, paths: &[&str], declined: &[SlotKey]) -> Report {
    let to_changed_file = |path: &&str| ChangedFile {
        path: path.to_string(),
        touched: vec![1..=1],
        hunks: vec![1..=1],
    };
    let declined = declined.iter().cloned().collect();
    let request = Request {
        root: project.root.clone(),
        task: Task::Stubs {
            scope: Scope::Change(paths.iter().map(to_changed_file).collect()),
            output_directory: None,
        },
        settings: Settings::default(),
        options: Options { declined, ..Options::default() },
    };
    hintsmith_engine::run_task(&request, &|_| {}).unwrap()
}

#[test]
fn a_change_gets_complete_stubs_as_new_files_without_declined_types() {
    let project = create_shop_project();
    project.write_file("shop/a.py", format!("LIMIT = 3\nSTEP = 1\n{DOUBLE}"));
    let declined =
        [SlotKey::new("shop/a.py", "double", "return"), SlotKey::new("shop/a.py", "STEP", "STEP")];
    let report = generate_stubs_for_change(&project, &["shop/a.py", "tests/test_a.py"], &declined);
    let diff = format_unified_diff(&report.patch).unwrap();
    assert!(diff.starts_with(b"--- /dev/null\n+++ b/shop/a.pyi\n") && report.patch.len() == 1);
    project.write_file("stubs.diff", diff).run_git(&["apply", "stubs.diff"]);
    let stub = project.read_file("shop/a.pyi");
    assert!(stub.contains("LIMIT: int\nSTEP: Incomplete\n\ndef double(n: int): ..."), "{stub}");
    assert!(generate_stubs_for_change(&project, &["shop/a.py"], &declined).patch.is_empty());
}

#[test]
fn a_stub_that_would_break_an_importer_is_skipped_with_the_reason() {
    let project = create_shop_project();
    // The decorator has no types, so a stub would show `job` as a plain function.
    let decorated = "from somewhere import task\n\n@task\ndef job(): ...\n";
    project.write_file("shop/b.py", decorated);
    project.write_file("tests/test_b.py", "from shop.b import job\n\njob.delay()\n");
    let report = generate_stubs_for_change(&project, &["shop/a.py", "shop/b.py"], &[]);
    assert_eq!(Vec::from_iter(report.patch.iter().map(|patch| &patch.path)), ["shop/a.pyi"]);
    let [skipped] = &report.skipped[..] else { panic!("{report:#?}") };
    assert_eq!(skipped.path, "shop/b.py");
    assert!(skipped.reason.contains("withheld: ty would report in tests/test_b.py"), "{skipped:?}");
}

const DYNAMIC: &str = r#"class Settings:
    def __init__(self, **options):
        self.__dict__.update(options)

    def load(self, name, value):
        setattr(self, name, value)

    def describe(self):
        return f"{self.owner} {self.limit}"

class LocalSettings(Settings): ...

def add_property(name):
    setattr(Settings, name, property(lambda self: 1))
"#;

const DYNAMIC_CLIENT: &str = r#"from a import LocalSettings, Settings, add_property

add_property("size")
for settings in Settings(hosts=["a"]), LocalSettings(hosts=["b"]):
    settings.load("retries", 3)
    settings.owner = "me"
    settings.limit = 1
    settings.describe()

def reset(settings: Settings):
    settings.limit = None
"#;

#[test]
fn a_trace_supplies_the_attributes_that_are_set_at_run_time() {
    let files = [("pyproject.toml", ""), ("a.py", DYNAMIC), ("main.py", DYNAMIC_CLIENT)];
    let project = Project::new(&files);
    project.run_hintsmith(&["trace", "--", "python3", "main.py"]).assert_success();
    project.run_hintsmith(&["stubs", "a.py", "--trace", "hintsmith-trace.json"]).assert_success();
    let stub = project.read_file("a.pyi");
    // `reset` did not run, and contradicts the observed type of `limit`.
    let attributes = "class Settings:\n    hosts: list[str]\n    limit: Incomplete\n    \
        owner: str\n    retries: int\n    size: Incomplete\n";
    assert!(stub.contains(attributes), "{stub}");
    assert!(stub.contains("class LocalSettings(Settings): ..."), "{stub}");
}
