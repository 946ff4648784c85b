//! Generated stubs follow typeshed's style, which flake8-pyi checks.

use std::process::Command;

use crate::support::{CommandOutput, Project, get_installed_environment};

/// The rules of pycodestyle and pyflakes that contradict the layout and the semantics of stubs.
const NON_STUB_RULES: &str = "E301,E302,E305,E501,E701,F401,F403,F405,F821,F822";

const ALIASES: &str = r#"import typing as t
from typing import AbstractSet, Any, Deque, Dict, List, NoReturn, Optional, Sequence, Text, Type, Union
from typing_extensions import Literal

Anything = Any
Rows = List[Dict[Text, "Optional[int]"]]

def mix(a: Union[int, float, int], b: t.Iterable[t.Tuple[int, ...]], c: Sequence[Deque[int]]) -> Union[int, float]: ...
def pick(a: Union[Literal["a", None], Literal["b", "a"]], b: Union[str, Literal["a"]], c: t.Literal["c"]) -> "AbstractSet[int]": ...
def build(kind: Union[Type[int], Type[str]], __unused: NoReturn): ...
def limit(__first, __second, scale=1e12, mask=~0, low=-1.5): ...

class Table:
    def __init__(self, kind: type[int]):
        self.type = kind
    def list(self) -> List[int]: ...
"#;

const RECORDS: &str = r#"import collections
from collections import namedtuple
from typing import NamedTuple, TypedDict

FIELDS = ["major", "minor"]
Point = namedtuple("Point", "x, y z", defaults=[0])
Entry = NamedTuple("Entry", [("key", "str"), ("count", int)])
Options = TypedDict("Options", {"depth": int}, total=False)
Header = TypedDict("Header", {"content-type": str})

class Version(collections.namedtuple("Version", FIELDS)):
    __slots__ = ()
"#;

const METHODS: &str = r#"from typing import Any, Generic, Iterator, List, TypeVar

Item = TypeVar("Item", bound="Door")
_T = TypeVar("_T")

class Door:
    def __new__(cls):
        return object.__new__(cls)
    def __enter__(self):
        return self
    def __exit__(self, *details: Any) -> None: ...
    def __eq__(self, other: Any) -> bool: ...
    def __iter__(self):
        yield 1
    def __str__(self):
        return "door"
    __repr__ = __str__

class Lock:
    def __enter__(self) -> "Lock": ...
    def copy(self: _T) -> _T: ...

class Stack(Generic[_T], List[_T]): ...
"#;

const CONDITIONS: &str = r#"import sys

if sys.version_info < (3, 10):
    A = 1
elif sys.version_info[:2] <= (3, 11):
    A = 2
else:
    A = 3

if not sys.platform.startswith("win"):
    B = 1

if sys.platform.startswith("freebsd"):
    C = 1
"#;

const INTERFACE: &str = r#"from dataclasses import dataclass, field
from enum import Enum
from typing import List as List, Optional

__all__ = ["Box", "Case", "List", "Word", "maybe_int", "removed"]
__all__.remove("removed")

maybe_int = Optional[int]

@dataclass
class Box:
    size: int = field(default=1, init=False)

class Word(Enum): ...

class Case(Word):
    UPPER = "u"
"#;

#[test]
fn stubs_pass_flake8_pyi_and_stubtest() {
    let project = Project::new(&[
        ("pyproject.toml", "[project]\nrequires-python = '>=3.9'\n"),
        ("shop/__init__.py", ""),
        ("shop/aliases.py", ALIASES),
        ("shop/conditions.py", CONDITIONS),
        ("shop/interface.py", INTERFACE),
        ("shop/methods.py", METHODS),
        ("shop/records.py", RECORDS),
    ]);
    let run = project.run_hintsmith(&["stubs", "--out", "typings"]).assert_success();
    assert!(run.stdout.contains("Wrote 6 stubs"), "{run:#?}");
    let read_stub = |name: &str| project.read_file(&format!("typings/shop/{name}.pyi"));
    for (name, fragment) in [
        ("aliases", "Rows: TypeAlias = list[dict[str, int | None]]\n"),
        (
            "aliases",
            "(a: float, b: Iterable[tuple[int, ...]], c: Sequence[deque[int]]) -> int | float",
        ),
        (
            "aliases",
            "(a: Literal[\"a\", \"b\"] | None, b: str, c: Literal[\"c\"]) -> AbstractSet[int]",
        ),
        ("aliases", "(kind: type[int | str], __unused: Never)"),
        ("aliases", "(__first, __second, /, "),
        ("aliases", "def list(self) -> _builtins_list[int]"),
        ("conditions", "if sys.version_info >= (3, 10):\n    if sys.version_info >= (3, 12):"),
        ("conditions", "if sys.platform != \"win32\":\n"),
        ("methods", "Item = TypeVar(\"Item\", bound=Door)  # noqa: Y001\n"),
        ("methods", "def __enter__(self) -> Self: ...\n"),
        ("methods", "def __enter__(self) -> Lock: ...  # noqa: Y034\n"),
        ("methods", "class Stack(list[_T]): ..."),
        (
            "records",
            "class Point(NamedTuple):\n    x: Incomplete\n    y: Incomplete\n    z: Incomplete = 0\n",
        ),
        ("records", "class Options(TypedDict, total=False):\n    depth: int\n"),
        ("records", "class Version(_VersionBase):"),
    ] {
        assert!(read_stub(name).contains(fragment), "{fragment} is not in {}", read_stub(name));
    }
    for name in ["aliases", "records"] {
        assert!(!read_stub(name).contains("noqa"), "{}", read_stub(name));
    }
    let mut flake8 = Command::new(get_installed_environment("flake8").join("bin/flake8"));
    flake8.args(["--isolated", "--extend-ignore", NON_STUB_RULES, "typings"]);
    CommandOutput::from_command(flake8.current_dir(&project.root)).assert_success();
    let unsuppressed = CommandOutput::from_command(flake8.arg("--disable-noqa"));
    assert!(unsuppressed.stdout.contains("Y001"), "the plugin did not run: {unsuppressed:#?}");

    let mut stubtest = Command::new(get_installed_environment("checkers").join("bin/stubtest"));
    stubtest.env("PYTHONPATH", ".").env("MYPYPATH", "typings").arg("shop");
    CommandOutput::from_command(stubtest.current_dir(&project.root)).assert_success();
}
