"""Prints the CPU time of `annotate` on generated projects of two sizes, for each shape of code.

usage: growth.py [--binary PATH] [--timeout SECONDS] [--keep DIRECTORY] [SHAPE...]
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from paths import HINTSMITH

# RLIMIT_DATA also counts the stack that hintsmith reserves for each thread.
MEMORY_LIMIT_BYTES = 3 << 30
SIZE_RATIO = 4

Generator = Callable[[int], dict[str, str]]


def repeat_template(template: str, count: int) -> str:
    """Concatenates `count` copies of `template`, with the index as `{i}` and the next as `{j}`."""
    return "".join(template.format(i=i, j=(i + 1) % count) for i in range(count))


def build_generator(*parts: str) -> Generator:
    """One file, in which each of `parts` that contains `{i}` is repeated."""
    return lambda size: {
        "app.py": "".join(repeat_template(part, size) if "{i}" in part else part for part in parts)
    }


def build_accumulator(initial: str, statement: str) -> Generator:
    return build_generator(
        f"def build(flags):\n    value = {initial}\n",
        f"    if flags[{{i}}]:\n        {statement}\n",
        "    return value.__hash__()\nbuild([True])\n",
    )


def build_dispatcher(branch: str, argument: str, *definitions: str, header: str = "") -> Generator:
    footer = f"    return -1\ndispatch({argument})\n"
    return build_generator(*definitions, f"def dispatch(key):\n{header}", branch, footer)


def build_package(module: str, exports: str) -> Generator:
    def generate_files(size: int) -> dict[str, str]:
        files = {f"pkg/module_{i}.py": module.format(i=i, j=(i + 1) % size) for i in range(size)}
        return files | {"pkg/__init__.py": repeat_template(exports, size)}

    return generate_files


CLASSES = ("class Node: ...\n", "class Node{i}(Node):\n    def run(self):\n        return {i}\n")
ENUM = ("import enum\nclass Kind(enum.Enum):\n", "    K{i} = {i}\n")
SCALE = "def scale_{i}(count):\n    return count * 2\nscale_{i}(1)\n"
MATCH = "    match key:\n"

# Each shape has its larger size.
SHAPES: dict[str, tuple[int, Generator]] = {
    "append-string": (100, build_accumulator('"a"', 'value += " b{i}"')),
    "append-bytes": (100, build_accumulator('b"a"', 'value = value + b" b{i}"')),
    "append-f-string": (100, build_accumulator('"a"', 'value = f"{{value}} b{i}"')),
    "add-integer": (100, build_accumulator("0", "value += 3 ** ({i} % 30)")),
    "set-bit": (60, build_accumulator("0", "value |= 1 << {i}")),
    "count": (400, build_accumulator("0", "value += 1  # {i}")),
    "reassign": (400, build_accumulator('"a"', 'value = "b{i}"')),
    "nest-tuple": (100, build_accumulator("()", "value = (value, {i})")),
    "append-in-loop": (
        100,
        build_generator(
            'def build(rows):\n    value = ""\n    for row in rows:\n',
            '        if row[{i}]:\n            value += " b{i}"\n',
            "    return value.strip()\n",
        ),
    ),
    "append-attribute": (
        100,
        build_generator(
            'class Query:\n    def build(self, flags):\n        self.text = "a"\n',
            '        if flags[{i}]:\n            self.text += " b{i}"\n',
            "        return self.text.strip()\n",
        ),
    ),
    "append-in-methods": (
        200,
        build_generator(
            'class Query:\n    def __init__(self):\n        self.text = "a"\n',
            '    def add_{i}(self):\n        self.text += " b{i}"\n',
        ),
    ),
    "sum-conditionals": (
        40,
        build_generator(
            'def build(flags):\n    return ("a"', ' + ("b{i}" if flags[{i}] else "")', ").strip()\n"
        ),
    ),
    "join-variables": (
        40,
        build_generator(
            "def build(flags):\n",
            '    part_{i} = "b{i}" if flags[{i}] else ""\n',
            '    return ("a"',
            " + part_{i}",
            ").strip()\n",
        ),
    ),
    "equal": (400, build_dispatcher('    if key == "k{i}":\n        return {i}\n', '"k0"')),
    "equal-elif": (
        400,
        build_dispatcher(
            "    elif key == {i}:\n        print(key)\n", "0", header="    if not key: ...\n"
        ),
    ),
    "equal-no-exit": (400, build_dispatcher('    if key == "k{i}":\n        print(key)\n', '"k"')),
    "in": (400, build_dispatcher('    if key in ("k{i}", "l{i}"):\n        return {i}\n', '"k"')),
    "is": (
        400,
        build_dispatcher("    if key is Kind.K{i}:\n        return {i}\n", "Kind.K0", *ENUM),
    ),
    "equal-or": (
        200,
        build_dispatcher('    if key == "k{i}" or key == "l{i}":\n        return {i}\n', '"k"'),
    ),
    "equal-and": (
        200,
        build_dispatcher('    if key == "k{i}" and input():\n        return {i}\n', '"k"'),
    ),
    "isinstance": (
        200,
        build_dispatcher(
            "    if isinstance(key, Node{i}):\n        return key.run()\n", "Node0()", *CLASSES
        ),
    ),
    "isinstance-elif": (
        200,
        build_dispatcher(
            "    elif isinstance(key, Node{i}):\n        key.run()\n",
            "Node0()",
            *CLASSES,
            header="    if key is None: ...\n",
        ),
    ),
    "isinstance-no-exit": (
        200,
        build_dispatcher(
            "    if isinstance(key, Node{i}):\n        key.run()\n", "Node0()", *CLASSES
        ),
    ),
    "isinstance-and": (
        200,
        build_dispatcher(
            "    if isinstance(key, Node{i}) and key.run():\n        return 1\n",
            "Node0()",
            *CLASSES,
        ),
    ),
    "hasattr": (200, build_dispatcher('    if hasattr(key, "a{i}"):\n        print(key)\n', "1")),
    "match-value": (
        400,
        build_dispatcher('        case "k{i}":\n            return {i}\n', '"k"', header=MATCH),
    ),
    "match-enum": (
        400,
        build_dispatcher(
            "        case Kind.K{i}:\n            return {i}\n", "Kind.K0", *ENUM, header=MATCH
        ),
    ),
    "match-class": (
        200,
        build_dispatcher(
            "        case Node{i}():\n            return key.run()\n",
            "Node0()",
            *CLASSES,
            header=MATCH,
        ),
    ),
    "or": (
        400,
        build_generator(
            'def test(key):\n    return (key == ""', ' or key == "k{i}"', ')\ntest("")\n'
        ),
    ),
    "star-cycle": (
        200,
        build_package("from pkg import *\n" + SCALE, "from .module_{i} import *\n"),
    ),
    "star-ring": (100, build_package("from .module_{j} import *\n" + SCALE, "")),
    "star-exports": (400, build_package(SCALE, "from .module_{i} import *\n")),
    "attribute-classes": (
        200,
        build_generator(
            *CLASSES,
            "class Machine:\n",
            "    def enter_{i}(self):\n        self.state.run()\n        self.state = Node{i}()\n",
        ),
    ),
    "attribute-methods": (
        200,
        build_generator(
            "class Tokenizer:\n    def advance(self):\n        return self.state()\n",
            "    def read_{i}(self):\n        self.state = self.read_{j}\n        return True\n",
        ),
    ),
    "variable-classes": (
        200,
        build_generator(
            *CLASSES,
            "def build(flags):\n    value = Node0()\n",
            "    if flags[{i}]:\n        value = Node{i}()\n    value.run()\n",
        ),
    ),
    "table": (8000, build_generator("TABLE = {\n", '    "k{i}": ({i}, "v{i}", [{i}.5]),\n', "}\n")),
    "table-classes": (
        1000,
        build_generator(*CLASSES, "TABLE = {\n", '    "k{i}": Node{i},\n', "}\n"),
    ),
    "enum": (4000, build_generator(*ENUM, "def get_name(kind):\n    return Kind(kind).name\n")),
    "functions": (4000, build_generator(SCALE)),
    "method-chain": (
        300,
        build_generator(
            "def clean(text):\n    return (text", '.replace("{i}", "")', ')\nclean("")\n'
        ),
    ),
    "hierarchy": (
        200,
        lambda size: {
            "app.py": "class Level0: ...\n"
            + "".join(
                f"class Level{i + 1}(Level{i}):\n    def run(self, count):\n        return count\n"
                f"Level{i + 1}().run(1)\n"
                for i in range(size)
            )
        },
    ),
    "try": (
        200,
        build_generator(
            "def parse(text):\n    value = None\n",
            "    try:\n        value = int(text) + {i}\n    except ValueError:\n        print(value)\n",
            '    return value\nparse("")\n',
        ),
    ),
    "loops": (
        200,
        build_generator(
            "def total(rows):\n    value = 0\n",
            "    for row in rows:\n        value = value + row * {i}\n",
            "    return value\ntotal([1])\n",
        ),
    ),
}


def measure_project(binary: str, directory: Path, files: dict[str, str], timeout: int) -> str:
    for name, text in (files | {"pyproject.toml": 'project.requires-python = ">=3.10"'}).items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)

    def limit_resources() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (timeout, timeout))

    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    result = subprocess.run(
        [binary, "annotate", "--format", "json"],
        cwd=directory,
        env=os.environ | {"RAYON_NUM_THREADS": "1"},
        capture_output=True,
        preexec_fn=limit_resources,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    if result.returncode != 0:
        return f"{seconds:.2f} s, exit status {result.returncode}"
    report = json.loads(result.stdout)
    annotation_count = sum(len(file["annotations"]) for file in report["patch"])
    return f"{seconds:.2f} s, {annotation_count} annotations, {len(report['skipped'])} skipped"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default=str(HINTSMITH))
    parser.add_argument("--timeout", type=int, default=20, help="CPU seconds for each run")
    parser.add_argument("--keep", type=Path, help="write the projects to this directory")
    parser.add_argument("shapes", nargs="*", metavar="SHAPE")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        for shape in arguments.shapes or SHAPES:
            large_size, generate_files = SHAPES[shape]
            cells = [shape]
            for size in (large_size // SIZE_RATIO, large_size):
                directory = (arguments.keep or Path(temporary_directory)) / f"{shape}-{size}"
                files = generate_files(size)
                result = measure_project(arguments.binary, directory, files, arguments.timeout)
                cells.append(f"n={size}: {result}")
            print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
