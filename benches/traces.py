"""Compares hintsmith, MonkeyType and RightTyper on the same test runs of untyped projects.

usage: traces.py [times] [hintsmith] [monkeytype] [righttyper]

`times` measures the CPU time of the tests under each tracer. A tool's name scores its annotations
against typeshed's stubs with the judge. The default is all four; the report takes the steps that
are not named from earlier runs. It needs uv, and Python 3.12 for RightTyper.
"""

import json
import os
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from judge.source_release import download_source_release
from paths import HINTSMITH, REPOSITORY_ROOT

USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
CACHE_DIRECTORY = Path(os.environ.get("JUDGE_HOME", USER_CACHE / "hintsmith-judge")) / "traces"
PYTHON = str(CACHE_DIRECTORY / "env/bin/python")
REQUIREMENTS = "pytest==8.3.5 monkeytype==23.3.0 righttyper==0.2.0 pyyaml"
PYTEST = "-m pytest -q --continue-on-collection-errors -o addopts= -p no:cacheprovider".split()
TOOLS = ["hintsmith", "monkeytype", "righttyper"]
TRACER_COMMANDS = {
    "none": [PYTHON],
    "hintsmith": [HINTSMITH, "trace", "--", PYTHON],
    "monkeytype": [PYTHON, "-m", "monkeytype", "run"],
    "righttyper": [PYTHON, "-m", "righttyper", "run", "--only-collect"],
}
# MonkeyType is too slow to repeat, so its time is that of the run that is scored.
REPEATED_TRACERS = ["none", "hintsmith", "righttyper"]
RUN_COUNT = 3


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    stubs: str

    @property
    def cache_directory(self) -> Path:
        return CACHE_DIRECTORY / self.name


# Projects of judge/untyped.toml that typeshed has stubs for.
PROJECTS = [
    Project("jmespath", "1.0.1", "types-jmespath==1.0.2.20250809"),
    Project("markdown", "3.3.7", "types-Markdown==3.4.2.10"),
    Project("pyasn1", "0.6.1", "types-pyasn1==0.6.0.20261226"),
]


def prepare_environment() -> None:
    if not Path(PYTHON).exists():
        subprocess.run(["uv", "venv", "-q", "-p", "3.12", CACHE_DIRECTORY / "env"], check=True)
    options = ["-q", "--compile-bytecode", "-p", PYTHON]
    subprocess.run(["uv", "pip", "install", *options, *REQUIREMENTS.split()], check=True)


@contextmanager
def copy_source(project: Project) -> Iterator[Path]:
    source = project.cache_directory / "source"
    if not source.exists():
        requirement = f"{project.name}=={project.version}"
        download_source_release(requirement, project.cache_directory).root.rename(source)
    with tempfile.TemporaryDirectory() as directory:
        yield Path(shutil.copytree(source, Path(directory) / "project"))


def run_command(command: list[str], root: Path) -> tuple[float, str]:
    """Returns the CPU time, and the output. Some of the tests fail under every tool."""
    environment = {**os.environ, "PYTHONPATH": str(root), "PYTHONHASHSEED": "0"}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    process = subprocess.run(command, cwd=root, env=environment, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return seconds, (process.stdout + process.stderr).decode(errors="replace")


def run_tests(project: Project, tracer: str, root: Path) -> float:
    seconds, output = run_command([*TRACER_COMMANDS[tracer], *PYTEST, "tests"], root)
    summaries = [line for line in output.splitlines() if " passed" in line]
    if not summaries:
        sys.exit(f"no test of {project.name} passed under {tracer}:\n{output}")
    print(f"{project.name}, {tracer}: {seconds:.2f} s of CPU; {summaries[-1]}", file=sys.stderr)
    return seconds


def measure_times(project: Project) -> dict[str, float]:
    """Returns the median for each tracer. The runs alternate, so that load affects all alike."""
    times: dict[str, list[float]] = {tracer: [] for tracer in REPEATED_TRACERS}
    for tracer in REPEATED_TRACERS * RUN_COUNT:
        with copy_source(project) as root:
            times[tracer].append(run_tests(project, tracer, root))
    return {tracer: statistics.median(seconds) for tracer, seconds in times.items()}


def apply_monkeytype(project: Project, root: Path) -> None:
    """Applies each module to the original project, where added imports cannot form a cycle."""
    annotated = {}
    for path in sorted((root / project.name).rglob("*.py")):
        module = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
        original = path.read_bytes()
        run_command([PYTHON, "-m", "monkeytype", "--limit", "1000000", "apply", module], root)
        annotated[path] = path.read_bytes()
        path.write_bytes(original)
    for path, content in annotated.items():
        path.write_bytes(content)


def build_annotate_command(project: Project, tool: str, root: Path) -> list[str]:
    """Returns the command that annotates the judge's copy from the trace in `root`."""
    if tool == "hintsmith":
        options = "annotate --write --target-version 3.9 --trace".split()
        return [HINTSMITH, *options, str(root / "hintsmith-trace.json"), "--python={python}"]
    if tool == "monkeytype":
        apply_monkeytype(project, root)
    else:
        run_command([PYTHON, "-m", "righttyper", "process", "--python-version", "3.9"], root)
    return ["cp", "-R", str(root / project.name), "."]


def measure_accuracy(project: Project, tool: str) -> dict[str, float]:
    with copy_source(project) as root:
        seconds = run_tests(project, tool, root)
        command = shlex.join(build_annotate_command(project, tool, root))
        set_path, totals_path = root.with_name("set.toml"), root.with_name("totals.json")
        entry = f'{{ folders = ["{project.name}"], stubs = "{project.stubs}" }}'
        set_path.write_text(f'[traces]\n"{project.name}=={project.version}" = {entry}\n')
        subprocess.run(
            [
                *(REPOSITORY_ROOT / "benches/judge/judge", "accuracy", "--set", set_path),
                *("--run", command, "--json", totals_path),
                *("--notes", project.cache_directory / f"{tool}-notes.tsv"),
            ],
            check=True,
            stdout=sys.stderr,
        )
        totals = json.loads(totals_path.read_text())
    return {**totals["all"], "new_errors": totals["new_errors"], "seconds": seconds}


def print_report() -> None:
    print("| Project | Tool | Slots | Exact | Precision | New mypy errors | Slowdown |")
    print("| --- " * 7 + "|")
    for project in PROJECTS:
        results = {
            path.stem: json.loads(path.read_text())
            for path in project.cache_directory.glob("*.json")
        }
        times = results.get("times", {})
        for tool in TOOLS:
            accuracy_cells, seconds = "| | |", times.get(tool)
            if tool in results:
                template = "{slots} | {exact:.3f} | {precision:.3f} | {new_errors:.0f}"
                accuracy_cells = template.format(**results[tool])
                seconds = seconds or results[tool]["seconds"]
            slowdown = f"{seconds / times['none']:.2f}" if times and seconds else ""
            print(f"| {project.name} | {tool} | {accuracy_cells} | {slowdown} |")


def main(steps: list[str]) -> None:
    if not set(steps) <= {"times", *TOOLS}:
        sys.exit(__doc__)
    prepare_environment()
    for step in steps or ["times", *TOOLS]:
        for project in PROJECTS:
            result = measure_times(project) if step == "times" else measure_accuracy(project, step)
            (project.cache_directory / f"{step}.json").write_text(json.dumps(result))
    print_report()


if __name__ == "__main__":
    main(sys.argv[1:])
