//! Stubs for code whose source differs from its run-time form, and for mypy's stricter checks.

use std::process::Command;

use crate::support::{CommandOutput, Project, get_installed_environment};

const SIGNATURES: &str = r#"from functools import wraps
from inspect import signature

def _model(text: str, width: int = 80): ...

def _register(function):
    function.__signature__ = signature(_model)
    return function

@_register
def fill(**options) -> str:
    return options["text"]

@wraps(_model)
def centre(*args, **kwargs) -> str:
    return args[0]
"#;

const CACHE: &str = r#"from functools import lru_cache

@lru_cache(maxsize=8)
def size(path: str) -> int:
    return len(path)
"#;

const MANAGER: &str = r#"from collections.abc import Iterator
from contextlib import contextmanager

class Lock:
    @staticmethod
    @contextmanager
    def held(name: str) -> Iterator[str]:
        yield name
"#;

const SUBSTITUTED_BASE: &str = r#"from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from builtins import list as Row
else:
    from collections.abc import MutableSequence

    class Row(MutableSequence, list):
        def width(self) -> int:
            return 1
"#;

const TYPE_CHECKING_ONLY: &str = r#"from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import TypeVar

    Item = TypeVar("Item")

def same(item: "Item") -> "Item":
    return item
"#;

const ENUMS: &str = r#"from enum import Enum

class Word(str, Enum):
    pass

class Case(Word):
    title = "t"
    SNAKE = "s"
"#;

const MODULE_ASSIGNED: &str = r#"from enum import IntEnum

class Level(IntEnum):
    LOW = 1

for _level in Level:
    setattr(Level, _level.name.lower(), int(_level))

class Client:
    pass

Client.retries = 3
for _verb in ("get", "put"):
    setattr(Client, f"can_{_verb}", True)
"#;

const METACLASS: &str = r#"class Meta(type):
    def __new__(mcs, name, bases, namespace):
        namespace["columns"] = {}
        made = super().__new__(mcs, name, bases, namespace)
        made.table = name
        return made

class Model(metaclass=Meta):
    pass
"#;

const PROPERTY: &str = r#"class Box:
    def _get(self) -> int:
        return 1

    def _set(self, value): ...

    size = property(_get, _set)
    label = property(lambda self: "box", doc="Its label")
"#;

const OVERRIDES: &str = r#"from collections.abc import Mapping

class Base:
    def close(self, reason: str = "") -> None: ...

class Middle(Base):
    def close(self, reason): ...

class Leaf(Middle):
    def close(self, reason: str) -> None: ...

class Named(Base):
    close: int = 0  # type: ignore[assignment]

class Node:
    kind = "node"

class Keyword(Node):
    @property
    def kind(self) -> str:
        return "if"

class Headers(Mapping[str, str]):
    def get(self, key, default=None):
        return default

class Path(list[str]):
    def __iadd__(self, other) -> "Path":
        return self

def accept(headers: Headers):
    headers.get("accept", "*")
    headers.get("host", "")
"#;

const RENAMED: &str = r#"from .made import Mode as Style

def draw(style: Style) -> None: ...
"#;
const FUNCTIONAL_ENUM: &str = "import enum\n\nMode = enum.Enum('Mode', {it: it for it in ()})\n";

fn assert_stub_contains(source: &str, fragments: &[&str]) -> String {
    let settings = "[project]\nrequires-python = '>=3.9'\n";
    let project = Project::new(&[("a.py", source), ("pyproject.toml", settings)]);
    project.run_hintsmith(&["stubs"]).assert_success();
    let stub = project.read_file("a.pyi");
    for fragment in fragments {
        assert!(stub.contains(fragment), "{fragment} is not in {stub}");
    }
    stub
}

#[test]
fn a_signature_that_a_decorator_assigns_is_written() {
    let parameters = "(text: str, width: int = 80) -> str: ...";
    assert_stub_contains(
        SIGNATURES,
        &[&format!("def fill{parameters}"), &format!("def centre{parameters}")],
    );
}

#[test]
fn a_cache_decorator_is_kept_only_if_the_project_uses_its_methods() {
    assert!(!assert_stub_contains(CACHE, &["def size(path: str)"]).contains("lru_cache"));
    assert_stub_contains(
        &format!("{CACHE}size.cache_clear()\n"),
        &["@lru_cache(maxsize=8)\ndef size"],
    );
}

#[test]
fn a_static_context_manager_returns_its_manager() {
    assert_stub_contains(
        MANAGER,
        &["@staticmethod\n    def held(name: str) -> _GeneratorContextManager[str]"],
    );
}

#[test]
fn a_class_that_type_checking_replaces_with_its_base_keeps_its_methods() {
    assert_stub_contains(
        SUBSTITUTED_BASE,
        &["class Row(list[_Base1], metaclass=ABCMeta):\n    def width(self)"],
    );
}

#[test]
fn variables_under_type_checking_become_private() {
    assert_stub_contains(
        TYPE_CHECKING_ONLY,
        &["_Item = TypeVar(\"_Item\")", "def same(item: _Item) -> _Item"],
    );
}

#[test]
fn enums_with_a_mixin_follow_typeshed_style() {
    let base = "(str, Enum):  # type: ignore[misc]\n    def __new__(cls, value: object) -> Self";
    assert_stub_contains(
        ENUMS,
        &[
            base,
            "title = \"t\"  # type: ignore[assignment]  # noqa: Y052\n    SNAKE = \"s\"  # noqa",
        ],
    );
}

#[test]
fn attributes_that_the_module_sets_are_declared() {
    let client = "    retries: Incomplete\n    can_get: Incomplete\n    can_put: Incomplete\n";
    assert_stub_contains(MODULE_ASSIGNED, &["    low: ClassVar[Incomplete]\n", client]);
}

#[test]
fn attributes_that_a_metaclass_sets_are_declared() {
    assert_stub_contains(METACLASS, &["Meta):\n    columns: Incomplete\n    table: Incomplete\n"]);
}

#[test]
fn interfaces_and_their_implementations_are_complete() {
    let source = "from zope.interface import Interface, implementer\n\n\
        class IDoor(Interface):\n    def open(): ...\n\n@implementer(IDoor)\nclass Door: ...\n";
    assert_stub_contains(
        source,
        &["  # type: ignore[misc]\n", "class Door:\n    __implemented__: Incomplete"],
    );
}

#[test]
fn a_property_from_a_call_is_writable_only_with_a_setter() {
    let stub = assert_stub_contains(
        PROPERTY,
        &["def size(self) -> int: ...\n    @size.setter", "def label("],
    );
    assert!(!stub.contains("label.setter"), "{stub}");
}

const WRAPPED: &str = r#"def _parse(text: str) -> int:
    return int(text)

def _describe(cls, prefix="a"):
    return prefix

class Square:
    def __init__(self, size=1):
        self._size = size

    def create(cls, size=1):
        return cls(size)
    create = classmethod(create)
    make = create

    def get_class(cls):
        return cls
    get_class = classmethod(get_class)

    def repeat(text, count=2):
        return "-" * count + text
    repeat = staticmethod(repeat)

    def count_sides():
        return 4
    count_sides = staticmethod(count_sides)

    def size(self):
        return 1
    def _set_size(self, size: int):
        self._size = size
    size = property(size, _set_size)

    parse = staticmethod(_parse)
    describe = classmethod(_describe)

LABELS = [Square.repeat("a", 3), Square.repeat("b"), Square.create(2).size]
"#;

#[test]
fn a_method_that_an_assignment_wraps_gets_a_decorator() {
    assert_stub_contains(
        WRAPPED,
        &[
            "@classmethod\n    def create(cls, size: int = 1)",
            "@classmethod\n    def make(cls, size: int = 1) -> Self",
            "@classmethod\n    def get_class(cls): ...",
            "@staticmethod\n    def repeat(text: str, count: int = 2)",
            "@staticmethod\n    def count_sides() -> int: ...\n",
            "@property\n    def size(self) -> int: ...\n    @size.setter\n    def size(self, value: int)",
            "@staticmethod\n    def parse(text: str) -> int: ...",
            "@classmethod\n    def describe(cls, prefix",
        ],
    );
}

/// In the source, checkers require the type of `text` to be that of `self`.
#[test]
fn the_first_parameter_of_a_wrapped_static_method_is_not_annotated_inline() {
    let project = Project::new(&[("a.py", WRAPPED)]);
    project.run_hintsmith(&["annotate", "--write"]).assert_success();
    let source = project.read_file("a.py");
    assert!(source.contains("def repeat(text, count: int = 2)"), "{source}");
    assert!(source.contains("def get_class(cls):"), "{source}");
}

#[test]
fn a_computed_all_is_declared_if_another_module_reads_it() {
    let project = Project::new(&[
        ("a.py", "__all__ = sorted(['LIMIT'])\nLIMIT = 1\n"),
        ("tests/test_a.py", "import a\n\nprint(a.__all__)\n"),
    ]);
    project.run_hintsmith(&["stubs"]).assert_success();
    assert!(project.read_file("a.pyi").contains("__all__: list[str]  # noqa: Y035\n"));
}

#[test]
fn incompatible_overrides_get_ignore_comments() {
    let leaf = "def close(self, reason: str) -> None: ...  # type: ignore[override";
    let in_place = "-> Path: ...  # type: ignore[misc, override";
    assert_stub_contains(
        OVERRIDES,
        &[leaf, in_place, "close: int  # type: ignore[assignment]", "default=None): ..."],
    );
}

#[test]
fn a_class_with_an_unimplemented_abstract_method_gets_abcmeta() {
    let source =
        "from collections.abc import Sized\n\nclass Bag(Sized): ...\nclass Row(list): ...\n";
    assert_stub_contains(
        source,
        &["class Bag(Sized, metaclass=ABCMeta): ...\nclass Row(list): ..."],
    );
}

#[test]
fn a_private_method_that_a_library_calls_is_kept() {
    let source = "from enum import Enum\n\nclass Size(Enum):\n    ONE = 1\n\n    @classmethod\n    \
        def _missing_(cls, value): ...\n    def _helper(self): ...\n";
    assert!(!assert_stub_contains(source, &["def _missing_("]).contains("_helper"));
}

const PYTHON_2: &str = r#"import os

__all__ = ["A", "B", "LAST", "WindowsError", "listed", "unicode"]

try:
    unicode = unicode
except NameError:
    unicode = str

try:
    InterruptedError
except NameError:
    InterruptedError = OSError

try:
    WindowsError
except NameError:
    class WindowsError(OSError): ...

KINDS = (int,)
LAST = KINDS[-1]

def listed(): ...

if os.environ.get("NEVER_SET"):
    del listed

class Meta(type):
    def __init__(cls, *args):
        cls.registry = []

def use_metaclass(meta, *bases):
    return meta("Base", bases, {})

def add_metaclass(meta):
    return lambda cls: meta(cls.__name__, cls.__bases__, {})

@add_metaclass(Meta)
class A: ...

class B(use_metaclass(Meta)): ...
"#;

const CONVERTED: &str = r#"import asyncio
from asyncio import Protocol

class Echo(asyncio.Protocol):
    def __init__(self):
        self.sent = 0

class Chat(Protocol):
    def __init__(self):
        self.heard = 0

def by_name(method):
    def wrapper(self, row, **options):
        if isinstance(row, str):
            row = ord(row)
        options = dict(options)
        return method(self, row, **options)
    return wrapper

class Node:
    def root(self):
        return self.parent

class Leaf(Node):
    def __init__(self):
        self.parent = 1
        self.cells = [None] * 3

    @by_name
    def write(self, row, verbose=False):
        return range(row)

class Zone: ...

Zone = Zone()

def local():
    return Zone
"#;

#[test]
fn a_stub_declares_the_types_that_callers_observe() {
    let project = Project::new(&[("shop/__init__.py", ""), ("shop/a.py", CONVERTED)]);
    project.run_hintsmith(&["stubs", "--min-confidence", "0.4"]).assert_success();
    let stub = project.read_file("shop/a.pyi");
    for fragment in [
        "sent: int",
        "heard: int",
        "    parent: int\n",
        "def write(self, row, verbose: bool = False) -> range:",
        "def local(): ...",
    ] {
        assert!(stub.contains(fragment), "{fragment}: {stub}");
    }
    assert!(!stub.contains("list[None]"), "{stub}");
}

/// stubtest also fails if mypy reports an error in the stubs.
#[test]
fn stubtest_reports_no_errors() {
    let project = Project::new(&[("shop/__init__.py", ""), ("shop/made.py", FUNCTIONAL_ENUM)]);
    let sources = [
        SIGNATURES,
        CACHE,
        MANAGER,
        SUBSTITUTED_BASE,
        TYPE_CHECKING_ONLY,
        ENUMS,
        MODULE_ASSIGNED,
        METACLASS,
        PROPERTY,
        OVERRIDES,
        RENAMED,
        PYTHON_2,
        WRAPPED,
    ];
    for (number, source) in sources.iter().enumerate() {
        project.write_file(&format!("shop/m{number}.py"), source);
    }
    project.write_file("shop/user.py", "from .m10 import Style\n\nSTYLES = [Style]\n");
    project.write_file("shop/inner.py", "from os import sep\n\nROOT = sep\n");
    project.write_file("shop/star.py", "from .inner import *\n\n__all__ = [\"sep\"]\n");
    assert!(project.run_hintsmith(&["stubs"]).assert_success().stdout.contains("Wrote 18 stubs"));
    let mut stubtest = Command::new(get_installed_environment("checkers").join("bin/stubtest"));
    CommandOutput::from_command(
        stubtest.current_dir(&project.root).env("PYTHONPATH", ".").arg("shop"),
    )
    .assert_success();
}
