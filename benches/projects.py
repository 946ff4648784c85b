"""Annotates real projects, and compares their tests, imports and linters before and after.

usage: projects.py [--guards] [NAME...]

It executes the projects' code. Each is kept in target/projects, where `git diff` shows the last
result. It requires uv, which tests/provision installs, and the Python versions in `PROJECTS`.
"""

import argparse
import ast
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from judge import importable
from judge.modules import list_modules
from judge.slots import FunctionNode, iter_signature
from judge.source_release import download_source_release
from paths import HINTSMITH, REPOSITORY_ROOT

WORK_DIRECTORY = REPOSITORY_ROOT / "target/projects"
LINTER_ENVIRONMENT = WORK_DIRECTORY / "linters"
UV = REPOSITORY_ROOT / "target/test-data/uv/bin/uv"
MAX_RUNS = 8


class Project(NamedTuple):
    name: str
    version: str
    python_version: str
    package: str
    linters: str
    requirements: str = ""
    test_command: str = ""
    import_setup: str = ""

    @property
    def directory(self) -> Path:
        return WORK_DIRECTORY / self.name

    @property
    def source(self) -> Path:
        return self.directory / "source"

    @property
    def environment(self) -> Path:
        return self.directory / "env"


DJANGO_SETUP = "import sys; sys.path.insert(1, 'tests'); import runtests; runtests.django.setup()"
# fmt: off
PROJECTS = [
    Project("django-contrib-comments", "2.2.0", "3.8", "django_comments", "flake8", "django==4.0.10", "python tests/runtests.py", DJANGO_SETUP),
    Project("httpbin", "0.10.4", "3.8", "httpbin", "", "flasgger"),
    Project("flask-login", "0.6.3", "3.8", "src/flask_login", "black flake8", "flask==2.2.5 werkzeug==2.2.3 asgiref blinker semantic-version"),
    Project("flask-smorest", "0.47.0", "3.10", "src/flask_smorest", "ruff ruff-format", "flask[async] pyyaml packaging"),
    Project("wtforms", "3.3.2", "3.11", "src/wtforms", "ruff ruff-format", "babel email-validator"),
    Project("emcee", "3.1.6", "3.11", "src/emcee", "black isort", "numpy==1.26.4", "pytest src/emcee/tests/unit -k 'not autocorr and not thin'"),
    Project("geographiclib", "2.1", "3.8", "geographiclib", ""),
    Project("csvkit", "2.2.0", "3.10", "csvkit", "flake8 isort"),
    Project("sqlparse", "0.6.1", "3.10", "sqlparse", "ruff"),
    Project("pyflakes", "4.1.0", "3.11", "pyflakes", ""),
]
# fmt: on
LINTER_VERSIONS = ["black==25.1.0", "flake8==7.3.0", "isort==6.0.1", "ruff==0.14.0"]
# Each linter's command, and a pattern whose groups identify a diagnostic without its line number.
LINTERS = {
    "black": ("black --check --workers 1 .", r"would reformat (.+)"),
    "flake8": ("flake8 --jobs 1", r"(.+?):\d+:\d+: (\w+)"),
    "isort": ("isort --check .", r"ERROR: (.+?) Imports"),
    "ruff": (
        "ruff check --no-fix --no-cache --output-format concise",
        r"(.+?):\d+:\d+: ([\w-]+)",
    ),
    "ruff-format": ("ruff format --no-cache --check", r"Would reformat: (.+)"),
}
TEST_RESULT_PATTERN = re.compile(r"^(?:(?:PASSED|FAILED|ERROR) \S+|Ran \d+ tests|OK)", re.MULTILINE)


class Snapshot(NamedTuple):
    test_results: list[str]
    importable_modules: list[str]
    diagnostics: list[str]

    def count_passed_tests(self) -> int:
        results = self.test_results
        unittest_count = sum(int(line.split()[1]) for line in results if line.startswith("Ran "))
        pytest_count = sum(line.startswith("PASSED") for line in results)
        return pytest_count + (unittest_count if "OK" in results else 0)


def run_or_exit(*command: str | Path, directory: Path = REPOSITORY_ROOT) -> str:
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if process.returncode:
        sys.exit(
            f"{shlex.join(map(str, command))} exited with status {process.returncode}:\n"
            f"{process.stdout}{process.stderr}"
        )
    return process.stdout


def capture_output(environment: Path, command: list[str], directory: Path) -> str:
    """Runs `command` with the virtual environment `environment` first on PATH."""
    variables = {
        **os.environ,
        "PATH": f"{environment}/bin:{os.environ['PATH']}",
        "PYTEST_ADDOPTS": "-q -rpfE --tb=no -p no:cacheprovider",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONHASHSEED": "0",
    }
    process = subprocess.run(
        command, cwd=directory, env=variables, input="", capture_output=True, text=True, check=False
    )
    return process.stdout + process.stderr


def prepare_project(project: Project) -> None:
    """Unpacks the source release as a git repository, and installs it in editable mode."""
    if not project.source.exists():
        with tempfile.TemporaryDirectory(dir=WORK_DIRECTORY) as directory:
            requirement = f"{project.name}=={project.version}"
            root = download_source_release(requirement, Path(directory, "download")).root
            run_or_exit("git", "init", directory=root)
            run_or_exit("git", "add", "--force", ".", directory=root)
            project.directory.mkdir(exist_ok=True)
            root.rename(project.source)
    run_or_exit("git", "restore", ".", directory=project.source)
    run_or_exit(UV, "venv", "--clear", "--python", project.python_version, project.environment)
    requirements = ["--editable", str(project.source), "pytest", *project.requirements.split()]
    run_or_exit(
        UV, "pip", "install", "--compile-bytecode", "--python", project.environment, *requirements
    )


def list_importable_modules(project: Project) -> list[str]:
    package = project.source / project.package
    modules = list_modules(package, package.parent)
    script = f"{project.import_setup}\n{Path(importable.__file__).read_text()}"
    output = capture_output(project.environment, ["python", "-c", script, *modules], project.source)
    printed_lines = set(output.splitlines())
    return [module for module in modules if module in printed_lines]


def run_linters(project: Project) -> list[str]:
    diagnostics = []
    for linter in project.linters.split():
        command, pattern = LINTERS[linter]
        output = capture_output(LINTER_ENVIRONMENT, command.split(), project.source)
        diagnostics += [
            " ".join([linter, *match.groups()]).replace(f"{project.source}/", "")
            for match in re.finditer(pattern, output)
        ]
    return diagnostics


def take_snapshot(project: Project) -> Snapshot:
    test_command = shlex.split(project.test_command or "pytest")
    test_output = capture_output(project.environment, test_command, project.source)
    test_results = TEST_RESULT_PATTERN.findall(test_output)
    return Snapshot(test_results, list_importable_modules(project), run_linters(project))


def load_baseline(project: Project) -> Snapshot:
    cache_path, cache_key = project.directory / "baseline.json", repr((project, LINTER_VERSIONS))
    if not cache_path.exists() or cache_key not in json.loads(cache_path.read_text()):
        prepare_project(project)
        cache_path.write_text(json.dumps({cache_key: take_snapshot(project)}))
    return Snapshot(*json.loads(cache_path.read_text())[cache_key])


def count_annotations_and_assertions(source: Path) -> Counter[str]:
    """Counts the occurrences in the modified files, keyed by file, slot and text."""
    occurrences: Counter[str] = Counter()
    paths = run_or_exit("git", "diff", "--name-only", "--", "*.py", directory=source).splitlines()
    for path in paths:
        for node in ast.walk(ast.parse((source / path).read_bytes())):
            if isinstance(node, FunctionNode):
                slots = [
                    (f"{node.name} {slot}", annotation) for slot, annotation in iter_signature(node)
                ]
            elif isinstance(node, ast.AnnAssign):
                slots = [(ast.unparse(node.target), node.annotation)]
            elif isinstance(node, ast.Assert):
                slots = [("assert", node.test)]
            else:
                continue
            occurrences.update(
                f"{path} {slot}: {ast.unparse(expression)}"
                for slot, expression in slots
                if expression
            )
    return occurrences


def annotate_project(project: Project, extra_arguments: list[str]) -> int:
    """Returns the number of annotations added."""
    arguments = ["annotate", "--write", "--format", "json", "--python", str(project.environment)]
    # Without a cache, a repeated run analyses the annotated code.
    program = ["env", f"XDG_CACHE_HOME={os.devnull}", HINTSMITH]
    output = run_or_exit(*program, *arguments, *extra_arguments, directory=project.source)
    return sum(len(file["annotations"]) for file in json.loads(output)["patch"])


def measure_project(project: Project, extra_arguments: list[str]) -> list[str]:
    """Prints a row of the result table, and returns the failures."""
    before, failures = load_baseline(project), []
    run_or_exit("git", "restore", ".", directory=project.source)
    if not before.count_passed_tests() or not before.importable_modules:
        failures.append("the baseline has no passing test or no importable module")
    added_counts = [annotate_project(project, extra_arguments)]
    while added_counts[-1] and len(added_counts) < MAX_RUNS:
        previous = count_annotations_and_assertions(project.source)
        added_counts.append(annotate_project(project, extra_arguments))
        altered = previous - count_annotations_and_assertions(project.source)
        failures += [f"run {len(added_counts)} altered {annotation}" for annotation in altered]
    if added_counts[-1]:
        failures.append(f"no fixed point after {MAX_RUNS} runs")

    # Each run only adds annotations, so the final snapshot has the regressions of every run.
    after = take_snapshot(project)
    lost_results = Counter(before.test_results) - Counter(after.test_results)
    failures += [f"missing test result: {result}" for result in lost_results]
    broken_modules = set(before.importable_modules) - set(after.importable_modules)
    failures += [f"cannot import {module}" for module in sorted(broken_modules)]
    new_diagnostics = Counter(after.diagnostics) - Counter(before.diagnostics)
    failures += new_diagnostics.elements()
    diff = run_or_exit("git", "diff", directory=project.source)
    guard_count = len(re.findall(r"(?m)^\+\s+assert .*isinstance\(", diff))
    cells = [
        f"{project.name} {project.version}",
        project.python_version,
        ", ".join(map(str, added_counts)),
        *([guard_count] if extra_arguments else []),
        f"{after.count_passed_tests()} of {before.count_passed_tests()}",
        f"{len(after.importable_modules)} of {len(before.importable_modules)}",
        f"{new_diagnostics.total()} ({project.linters.replace(' ', ', ') or 'it has none'})",
    ]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guards", action="store_true", help="pass --guards to hintsmith")
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()
    if unknown_names := set(options.names) - {project.name for project in PROJECTS}:
        parser.error(f"unknown project: {', '.join(sorted(unknown_names))}")
    WORK_DIRECTORY.mkdir(parents=True, exist_ok=True)
    run_or_exit(UV, "venv", "--allow-existing", "--python", sys.executable, LINTER_ENVIRONMENT)
    run_or_exit(UV, "pip", "install", "--python", LINTER_ENVIRONMENT, *LINTER_VERSIONS)
    exit_status = 0
    for project in PROJECTS:
        if project.name in options.names or not options.names:
            for failure in measure_project(project, ["--guards"] if options.guards else []):
                print(f"{project.name}: {failure}", file=sys.stderr, flush=True)
                exit_status = 1
    return exit_status


if __name__ == "__main__":
    sys.exit(main())
