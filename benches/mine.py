"""Scores `hintsmith mine` against held-out annotations. docs/measurements.md has the results.

usage: mine.py DIRECTORY [PACKAGE...]

DIRECTORY caches the releases that pip downloads. Misses are written to DIRECTORY/PACKAGE.misses.
"""

import ast
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from judge.modules import get_module_name
from judge.slots import FunctionNode, iter_signature
from judge.source_release import download_source_release
from paths import HINTSMITH


class Library(NamedTuple):
    release: str
    clients: str
    # If empty, the ground truth is the library's inline annotations.
    stubs: str = ""


DEVELOPMENT = {
    "gspread": Library("gspread==6.2.1", "gspread-pandas==3.3.0"),
    "git": Library("GitPython==3.1.44", "python-semantic-release==10.2.0 pydriller==2.8"),
    "paramiko": Library(
        "paramiko==3.5.1",
        "fabric==3.2.2 netmiko==4.6.0 scp==0.15.0",
        "types-paramiko==3.5.0.20250708",
    ),
    "pystac": Library("pystac==1.13.0", "pystac-client==0.8.6 stactools==0.5.3"),
}
HELD_OUT = {
    "pydicom": Library("pydicom==3.0.1", "highdicom==0.26.0 pynetdicom==3.0.3"),
    "docker": Library("docker==7.1.0", "docker-compose==1.29.2", "types-docker==7.1.0.20250705"),
    "libtmux": Library("libtmux==0.46.2", "tmuxp==1.55.0"),
    "optuna": Library("optuna==4.4.0", "optuna-dashboard==0.19.0 optuna-integration==4.4.0"),
}
UNKNOWN_TYPE = "?"
# A slot whose annotation includes one of these is not scored, because it names no class.
UNSCORED_TYPES = {"Any", "Incomplete", "object", "TypeVar", "NoReturn", "Never", UNKNOWN_TYPE}
CANONICAL_NAMES = {"List": "list", "Dict": "dict", "Set": "set", "Tuple": "tuple", "Type": "type"}
CANONICAL_NAMES |= {"FrozenSet": "frozenset", "Generator": "Iterator", "TypeGuard": "bool"}
MAX_IMPORT_DEPTH = 8
MAX_ANNOTATION_DEPTH = 12
CONFIDENCE_BINS = ((0, 0.5), (0.5, 0.7), (0.7, 0.8), (0.8, 1.01))


def install_wheel(cache_directory: Path, requirement: str) -> Path:
    target = cache_directory / "wheels" / requirement
    if not target.exists():
        options = ["--quiet", "--no-deps", "--only-binary", ":all:", "--no-compile"]
        command = [sys.executable, "-m", "pip", "install", *options, "--target", str(target)]
        subprocess.run([*command, requirement], check=True)
    return target


def download_tests(cache_directory: Path, requirement: str) -> list[Path]:
    """Returns the test and example directories of a source release."""
    target = cache_directory / "sources" / requirement
    if not (target / "unpacked").exists():
        download_source_release(requirement, target)
    return [
        directory
        for name in ("test", "tests", "examples")
        for directory in target.glob(f"unpacked/*/{name}")
        if any(directory.rglob("*.py"))
    ]


class AnnotationRemover(ast.NodeTransformer):
    """Unlike judge/strip.py, removes every annotation and keeps imports and casts."""

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        return ast.Assign([node.target], node.value or ast.Constant(...), lineno=0)

    def visit_FunctionDef(self, node: FunctionNode) -> ast.AST:
        if has_decorator(node, "overload"):
            return ast.Pass()
        node.returns = None
        return self.generic_visit(node)

    visit_AsyncFunctionDef = visit_FunctionDef


def has_decorator(function: FunctionNode, *suffixes: str) -> bool:
    return any(ast.unparse(decorator).endswith(suffixes) for decorator in function.decorator_list)


def iter_definitions(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Flattens `if` and `try` statements, and skips the fallback definitions in `except`."""
    for node in body:
        if isinstance(node, (ast.If, ast.Try)):
            yield from iter_definitions(node.body + node.orelse)
        else:
            yield node


class GroundTruth:
    """The outermost classes of each annotation. Only the library's classes are qualified."""

    def __init__(self, directory: Path, package: str, pattern: str) -> None:
        self.classes: set[str] = set()
        self.imports: dict[str, str] = {}
        self.aliases: dict[str, tuple[str, ast.expr]] = {}
        self.functions: list[tuple[str, str, FunctionNode]] = []
        for path in sorted(directory.rglob(pattern)):
            relative_path = package / path.relative_to(directory)
            module = get_module_name(relative_path)
            self.index_scope(ast.parse(path.read_bytes()).body, module, module, relative_path)
        slots: dict[tuple[str, str], set[str]] = {}
        for module, scope, function in self.functions:
            for slot, annotation in iter_signature(function):
                if annotation:
                    types = slots.setdefault((f"{scope}.{function.name}", slot), set())
                    types |= self.resolve_outer_classes(annotation, module, scope)
        self.slots = {key: types for key, types in slots.items() if not types & UNSCORED_TYPES}

    def index_scope(self, body: list[ast.stmt], module: str, scope: str, path: Path) -> None:
        for node in iter_definitions(body):
            match node:
                case ast.ClassDef(name=name):
                    self.classes.add(f"{scope}.{name}")
                    self.index_scope(node.body, module, f"{scope}.{name}", path)
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    if not has_decorator(node, "setter", "deleter"):
                        self.functions.append((module, scope, node))
                case ast.Import():
                    for alias in node.names:
                        self.imports[f"{scope}.{alias.asname or alias.name}"] = alias.name
                case ast.ImportFrom():
                    package = path.parts[: -node.level] if node.level else ()
                    for alias in node.names:
                        origin = ".".join(filter(None, [*package, node.module, alias.name]))
                        self.imports[f"{scope}.{alias.asname or alias.name}"] = origin
                case (
                    ast.Assign(targets=[ast.Name(name)], value=value)
                    | ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value)
                ):
                    self.aliases.setdefault(f"{scope}.{name}", (module, value))

    def resolve_name(self, name: str, depth: int = 0) -> str:
        """Follows imports to the qualified name of the definition."""
        parts = name.split(".")
        for end in range(len(parts), 1, -1):
            origin = self.imports.get(prefix := ".".join(parts[:end]), prefix)
            if origin != prefix and name not in self.classes and depth < MAX_IMPORT_DEPTH:
                return self.resolve_name(".".join([origin, *parts[end:]]), depth + 1)
        return name

    def resolve_outer_classes(
        self, node: ast.expr, module: str, scope: str, depth: int = 0
    ) -> set[str]:
        def resolve_children(*children: ast.expr) -> set[str]:
            return {
                name
                for child in children
                for name in self.resolve_outer_classes(child, module, scope, depth + 1)
            }

        match node:
            case _ if depth > MAX_ANNOTATION_DEPTH:
                return {UNKNOWN_TYPE}
            case ast.Constant(None):
                return {"None"}
            case ast.Constant(str(text)):
                return resolve_children(ast.parse(text.strip(), mode="eval").body)
            case ast.BinOp():
                return resolve_children(node.left, node.right)
            case ast.Tuple():
                return resolve_children(*node.elts)
            case ast.Subscript():
                match ast.unparse(node.value).split(".")[-1]:
                    case "Optional":
                        return resolve_children(node.slice) | {"None"}
                    case "Union":
                        return resolve_children(node.slice)
                    case "Literal":
                        return {
                            "None" if child.value is None else type(child.value).__name__
                            for child in ast.walk(node.slice)
                            if isinstance(child, ast.Constant)
                        } or {UNKNOWN_TYPE}
                return resolve_children(node.value)
            case ast.Name() | ast.Attribute():
                text = ast.unparse(node)
                name = self.resolve_name(f"{module}.{text}")
                if name in self.aliases and name not in self.classes:
                    defining_module, value = self.aliases[name]
                    return self.resolve_outer_classes(value, defining_module, scope, depth + 1)
                return {self.normalize_name(name if name in self.classes else text, scope)}
        return {UNKNOWN_TYPE}

    def normalize_name(self, name: str, scope: str) -> str:
        unqualified_name = name.split(".")[-1]
        if unqualified_name == "Self":
            return scope
        if name in self.classes:
            return name
        return CANONICAL_NAMES.get(unqualified_name, unqualified_name)


class ScoredLabel(NamedTuple):
    source: str
    slot_kind: str
    confidence: float
    predicted: set[str]
    expected: set[str]


def run_miner(package_directory: Path, clients: list[Path]) -> list[bytes]:
    """Mines a stripped copy of the package, and returns one JSON line for each label."""
    with tempfile.TemporaryDirectory() as directory:
        for path in package_directory.rglob("*.py"):
            target = Path(directory, path.relative_to(package_directory.parent))
            target.parent.mkdir(parents=True, exist_ok=True)
            tree = AnnotationRemover().visit(ast.parse(path.read_bytes()))
            target.write_text(ast.unparse(tree), "utf-8")
        command: list[str | Path] = [HINTSMITH, "mine", package_directory.name, "--usage", *clients]
        return subprocess.check_output(command, cwd=directory).splitlines()


def score_library(
    cache_directory: Path, package: str, library: Library
) -> tuple[list[ScoredLabel], int]:
    """Returns the labels that have ground truth, and the count of returns not typed `None`."""
    package_directory = install_wheel(cache_directory, library.release) / package
    if library.stubs:
        stubs_directory = install_wheel(cache_directory, library.stubs) / f"{package}-stubs"
        ground_truth = GroundTruth(stubs_directory, package, "*.pyi")
    else:
        ground_truth = GroundTruth(package_directory, package, "*.py")
    clients = [install_wheel(cache_directory, client) for client in library.clients.split()]
    clients += download_tests(cache_directory, library.release)
    scored_labels, misses = [], []
    for label in map(json.loads, run_miner(package_directory, clients)):
        if expected := ground_truth.slots.get((label["name"], label["slot"])):
            scope = label["name"].rpartition(".")[0]
            predicted = {
                ground_truth.normalize_name(text.split("[")[0], scope) for text in label["types"]
            }
            slot_kind = "returns" if label["slot"] == "return" else "parameters"
            scored_labels.append(
                ScoredLabel(label["source"], slot_kind, label["confidence"], predicted, expected)
            )
            if predicted != expected:
                misses.append(f"{json.dumps(label)} expected {sorted(expected)}\n")
    (cache_directory / f"{package}.misses").write_text("".join(misses))
    return_count = sum(
        slot == "return" and types != {"None"} for (_, slot), types in ground_truth.slots.items()
    )
    return scored_labels, return_count


class Scores(NamedTuple):
    precision: float
    recall: float
    f1: float


def compute_scores(labels: list[ScoredLabel]) -> Scores:
    correct_count = sum(len(label.predicted & label.expected) for label in labels)
    predicted_count = sum(len(label.predicted) for label in labels)
    expected_count = sum(len(label.expected) for label in labels)
    return Scores(
        correct_count / predicted_count,
        correct_count / expected_count,
        2 * correct_count / (predicted_count + expected_count),
    )


def print_rows(name: str, labels: list[ScoredLabel], return_count: int) -> None:
    for group in sorted({(label.source, label.slot_kind) for label in labels}):
        selected = [label for label in labels if (label.source, label.slot_kind) == group]
        coverage = sum(label.expected != {"None"} for label in selected) / return_count
        cells = [name, *group, str(len(selected))]
        cells += [f"{score:.2f}" for score in compute_scores(selected)]
        cells.append(f"{coverage:.2f}" if "returns" in group else "")
        print("|", " | ".join(cells), "|", flush=True)


def print_calibration(labels: list[ScoredLabel]) -> None:
    for source in ("docstring", "usage"):
        for lower_bound, upper_bound in CONFIDENCE_BINS:
            if selected := [
                label
                for label in labels
                if label.source == source and lower_bound <= label.confidence < upper_bound
            ]:
                mean_confidence = sum(label.confidence for label in selected) / len(selected)
                print(
                    f"{source}: {len(selected)} labels of confidence {mean_confidence:.2f}, "
                    f"precision {compute_scores(selected).precision:.2f}"
                )


def main(cache_directory: str, *packages: str) -> None:
    print("| Library | Source | Slots | Labels | Precision | Recall | F1 | Reach |")
    for title, libraries in (("Development", DEVELOPMENT), ("Held out", HELD_OUT)):
        all_labels, total_return_count = [], 0
        for package, library in libraries.items():
            if package in packages or not packages:
                labels, return_count = score_library(
                    Path(cache_directory).resolve(), package, library
                )
                print_rows(package, labels, return_count)
                all_labels += labels
                total_return_count += return_count
        print_rows(title, all_labels, total_return_count)
        print_calibration(all_labels)


if __name__ == "__main__":
    main(*sys.argv[1:])
