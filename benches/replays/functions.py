"""Classifies paths and functions with `ast`, independently of hintsmith's own rules."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from judge.slots import FunctionNode, iter_signature, iter_statements

TEST_PATH = re.compile(
    r"(^|/)(tests?|tests_\w+|\w+_tests|e2e|features)/|(^|/)(tests?(_\w+)?|\w+_tests?|conftest)\.py$"
)
AUXILIARY_PATH = re.compile(
    r"^(docs?|examples?|scripts?|tools|benchmarks?|perf_tests|demo|\.\w+)/|(^|/)migrations/"
    r"|^(setup|noxfile|tasks|fabfile)\.py$"
)


class InputError(Exception):
    """An invalid argument or input file; the message is for the user."""


class Function(NamedTuple):
    path: str
    qualified_name: str
    node: FunctionNode
    # Maps each parameter except the receiver, and `return`, to its annotation.
    slots: dict[str, str | None]

    @property
    def has_empty_slot(self) -> bool:
        return None in self.slots.values()


def is_test_path(path: str) -> bool:
    return TEST_PATH.search(path) is not None


def is_production_path(path: str) -> bool:
    return not is_test_path(path) and not AUXILIARY_PATH.search(path)


def iter_functions(path: str, scope: ast.AST, prefix: str = "") -> Iterator[Function]:
    for node in iter_statements(scope):
        if isinstance(node, FunctionNode):
            is_static = "staticmethod" in map(ast.unparse, node.decorator_list)
            signature = iter_signature(node, isinstance(scope, ast.ClassDef) and not is_static)
            slots = {name: ast.unparse(value) if value else None for name, value in signature}
            yield Function(path, prefix + node.name, node, slots)
        if isinstance(node, FunctionNode | ast.ClassDef):
            yield from iter_functions(path, node, f"{prefix}{node.name}.")


def parse_functions(path: str, source: bytes) -> list[Function]:
    """Lists the functions of `source` in order, including methods and nested functions."""
    return list(iter_functions(path, ast.parse(source, path)))


def dump_body(function: Function) -> str:
    return "".join(map(ast.dump, function.node.body))


def match_functions(
    before: list[Function], after: list[Function]
) -> Iterator[tuple[Function, Function | None]]:
    """Pairs each function of `after` with its previous version, or with None if it is new.

    A function that takes the name or the body of a removed function was moved or renamed.
    """
    previous: dict[tuple[str, str], list[Function]] = {}
    for function in before:
        previous.setdefault((function.path, function.qualified_name), []).append(function)
    unmatched = []
    for function in after:
        if versions := previous.get((function.path, function.qualified_name)):
            yield function, versions.pop(0)
        else:
            unmatched.append(function)
    removed = [function for versions in previous.values() for function in versions]
    by_name = {function.node.name: function for function in removed}
    by_body = {dump_body(function): function for function in removed}
    for function in unmatched:
        yield function, by_name.get(function.node.name) or by_body.get(dump_body(function))
