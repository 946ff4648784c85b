"""Times hintsmith and its peers, interleaved, on the same projects, and prints a row for each.

usage: speed.py [--runs N] JOB PROJECT[=PYTHON]...

PYTHON has the project's dependencies. The review jobs require a git repository whose checked-out
branch differs from `main`. Each run uses a fresh copy, so only the page cache is warm.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from judge.git import run_git
from paths import CHECKERS_DIRECTORY, HINTSMITH

PYREFLY = str(CHECKERS_DIRECTORY / "pyrefly")
MYPY = str(CHECKERS_DIRECTORY / "mypy")
UNRELATED_COPY_COUNT = 10

Command = Sequence[str]
Row = list[object]


class Project(NamedTuple):
    directory: Path
    python: str

    def list_packages(self) -> list[str]:
        return sorted(path.parent.name for path in self.directory.glob("*/__init__.py"))

    def count_lines(self) -> int:
        return sum(path.read_bytes().count(b"\n") for path in self.directory.rglob("*.py"))

    def list_changed_files(self) -> list[str]:
        output = run_git(self.directory, "diff", "--name-only", "main", "--", "*.py")
        return output.decode().splitlines()


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


class Speedup(float):
    def __str__(self) -> str:
        return f"{self:.2f}x"


@contextmanager
def copy_project(project: Project) -> Iterator[Project]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory, "project")
        shutil.copytree(project.directory, directory, symlinks=True)
        (directory / "pyrefly.toml").touch()
        if (directory / ".git").exists():
            # Refresh the index: the copy has new inodes, so git would otherwise read every file.
            run_git(directory, "status")
        yield project._replace(directory=directory)


def measure_command(command: Command, directory: Path) -> Measurement:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        start_time = time.perf_counter()
        process = subprocess.Popen(command, cwd=directory, stdout=stdout, stderr=stderr)
        _, wait_status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(wait_status)
        stdout.seek(0)
        stderr.seek(0)
        # A checker exits with status 1 when it reports errors.
        if process.returncode not in (0, 1):
            output = (stdout.read() + stderr.read()).decode()[-2000:]
            sys.exit(f"{command[0]} exited with status {process.returncode}:\n{output}")
        return Measurement(seconds, usage.ru_maxrss / 1024, stdout.read())


def measure_pipelines(
    project: Project, run_count: int, *pipelines: list[Command]
) -> list[Measurement]:
    """Returns the median time and peak memory of each command.

    The pipelines are interleaved, so that a change in system load affects all of them.
    """
    runs = []
    for _ in range(run_count):
        measurements: list[Measurement] = []
        for pipeline in pipelines:
            with copy_project(project) as copy:
                measurements += [measure_command(command, copy.directory) for command in pipeline]
        runs.append(measurements)
    return [
        Measurement(
            statistics.median(sample.seconds for sample in samples),
            max(sample.megabytes for sample in samples),
            samples[0].output,
        )
        for samples in zip(*runs, strict=True)
    ]


def build_hintsmith_pipeline(project: Project, *arguments: str) -> list[Command]:
    # The copy's pyrefly.toml is only for the peer. `mine` runs no checker.
    checker = [] if arguments[0] == "mine" else ["--checker=none"]
    return [[HINTSMITH, *arguments, *checker, "--python", project.python]]


def build_peer_pipeline(project: Project, paths: list[str]) -> list[Command]:
    return [
        [PYREFLY, "infer", "--python-interpreter-path", project.python, *paths],
        [MYPY, "--cache-dir", os.devnull, "--python-executable", project.python, *paths],
    ]


def format_annotation_counts(measurement: Measurement) -> str:
    report = json.loads(measurement.output)
    count = sum(len(file["annotations"]) for file in report["patch"])
    return f"{count}, {len(report['suggestions'])}" if report["suggestions"] else str(count)


def compare_with_peers(
    project: Project, run_count: int, arguments: Command, paths: list[str]
) -> Row:
    hintsmith, pyrefly, mypy = measure_pipelines(
        project,
        run_count,
        build_hintsmith_pipeline(project, *arguments, "--format=json"),
        build_peer_pipeline(project, paths),
    )
    peer_seconds = (pyrefly.seconds, pyrefly.seconds + mypy.seconds)
    speedups = [Speedup(seconds / hintsmith.seconds) for seconds in peer_seconds]
    return [hintsmith, format_annotation_counts(hintsmith), pyrefly, mypy, *speedups]


def measure_review(project: Project, run_count: int) -> Row:
    paths = project.list_changed_files()
    return compare_with_peers(project, run_count, ["review", "--base=main"], paths)


def measure_annotate(project: Project, run_count: int) -> Row:
    row = compare_with_peers(project, run_count, ["annotate", "--write"], project.list_packages())
    return [project.count_lines(), *row]


def add_unrelated_files(project: Project) -> None:
    """Commits renamed copies of each package to `main`, and rebases the current branch.

    The copies have the same identifiers as the project, the worst case for a text search.
    """
    root = project.directory
    branch = run_git(root, "branch", "--show-current").decode().strip()
    packages = project.list_packages()
    run_git(root, "switch", "--quiet", "main")
    for package in packages:
        for path in list((root / package).rglob("*.py")):
            for name in (f"{package}{index}" for index in range(UNRELATED_COPY_COUNT)):
                target = root / name / path.relative_to(root / package)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(path.read_bytes().replace(package.encode(), name.encode()))
    run_git(root, "add", "--all")
    run_git(root, "commit", "--quiet", "--message=Add unrelated files")
    run_git(root, "rebase", "--quiet", "main", branch)


def measure_review_with_unrelated_files(project: Project, run_count: int) -> Row:
    pipeline = build_hintsmith_pipeline(project, "review", "--base=main", "--format=json")
    with copy_project(project) as enlarged_project:
        add_unrelated_files(enlarged_project)
        [before] = measure_pipelines(project, run_count, pipeline)
        [after] = measure_pipelines(enlarged_project, run_count, pipeline)
    ratio = f"{after.seconds / before.seconds:.2f}"
    return [before, format_annotation_counts(before), after, format_annotation_counts(after), ratio]


def measure_review_without_python(project: Project, run_count: int) -> Row:
    with copy_project(project) as copy:
        (copy.directory / "NOTES.md").write_text("No Python.\n")
        run_git(copy.directory, "add", "NOTES.md")
        run_git(copy.directory, "commit", "--quiet", "--message=Add notes")
        pipeline = build_hintsmith_pipeline(copy, "review", "--base=HEAD~")
        return [*measure_pipelines(copy, run_count, pipeline)]


def measure_coverage(project: Project, run_count: int) -> Row:
    packages = project.list_packages()
    hintsmith, pyrefly = measure_pipelines(
        project,
        run_count,
        [[HINTSMITH, "coverage", "--format=json", *packages]],
        [[PYREFLY, "coverage", "report", "--python-interpreter-path", project.python, *packages]],
    )
    return [hintsmith, pyrefly, Speedup(pyrefly.seconds / hintsmith.seconds)]


def measure_other_commands(project: Project, run_count: int) -> Row:
    packages = project.list_packages()
    paths = sorted(project.directory.rglob("*.py"), key=lambda path: (path.stat().st_size, path))
    top_quartile = paths[len(paths) * 3 // 4 :]
    sample_path = next(path for path in top_quartile if b"\ndef " in path.read_bytes())
    source = sample_path.read_bytes()
    relative_path = str(sample_path.relative_to(project.directory))
    line = source[: source.index(b"\ndef ")].count(b"\n") + 2
    argument_lists = [
        ["explain", f"{relative_path}:{line}"],
        ["annotate", relative_path],
        ["annotate", "--guards"],
        ["stubs", *packages],
        ["mine", *packages],
    ]
    pipelines = (build_hintsmith_pipeline(project, *arguments) for arguments in argument_lists)
    return [*measure_pipelines(project, run_count, *pipelines)]


def build_mypy_pipelines(
    project: Project, arguments: Command, paths: list[str]
) -> tuple[list[Command], Command]:
    """Returns hintsmith with mypy confirming, and one cold mypy run on `paths`."""
    search_path = f"PATH={CHECKERS_DIRECTORY}{os.pathsep}{os.environ['PATH']}"
    options = ["--checker=mypy", "--format=json", "--python", project.python]
    cold_mypy = build_peer_pipeline(project, paths)[-1]
    return [["env", search_path, HINTSMITH, *arguments, *options]], cold_mypy


def measure_review_with_mypy(project: Project, run_count: int) -> Row:
    paths = project.list_changed_files()
    pipeline, cold_mypy = build_mypy_pipelines(project, ["review", "--base=main"], paths)
    hintsmith, mypy = measure_pipelines(project, run_count, pipeline, [cold_mypy])
    ratio = f"{hintsmith.seconds / mypy.seconds:.2f}"
    return [hintsmith, format_annotation_counts(hintsmith), mypy, ratio]


def measure_annotate_with_mypy(project: Project, run_count: int) -> Row:
    arguments = ["annotate", "--write"]
    pipeline, cold_mypy = build_mypy_pipelines(project, arguments, project.list_packages())
    confirmed, unconfirmed, mypy = measure_pipelines(
        project, run_count, pipeline, [*build_hintsmith_pipeline(project, *arguments), cold_mypy]
    )
    ratio = f"{confirmed.seconds / (unconfirmed.seconds + mypy.seconds):.2f}"
    return [confirmed, format_annotation_counts(confirmed), unconfirmed, mypy, ratio]


class Job(NamedTuple):
    measure_row: Callable[[Project, int], Row]
    header: str


PEER_HEADER = "pyrefly infer | mypy | Against pyrefly infer | Against the pipeline"
JOBS = {
    "review": Job(measure_review, f"hintsmith | Annotations, one-click | {PEER_HEADER}"),
    "annotate": Job(measure_annotate, f"Lines | hintsmith | Annotations | {PEER_HEADER}"),
    "review-mypy": Job(
        measure_review_with_mypy, "With mypy confirming | Annotations, one-click | mypy | Ratio"
    ),
    "annotate-mypy": Job(
        measure_annotate_with_mypy, "With mypy confirming | Annotations | Without | mypy | Ratio"
    ),
    "crowded": Job(
        measure_review_with_unrelated_files,
        "As it is | Annotations, one-click | With the files | Annotations, one-click | Ratio",
    ),
    "no-python": Job(measure_review_without_python, "hintsmith"),
    "coverage": Job(measure_coverage, "hintsmith | pyrefly coverage report | Speed-up"),
    "others": Job(
        measure_other_commands, "explain | annotate of one file | annotate --guards | stubs | mine"
    ),
}


def print_row(cells: Row) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def compute_mean_speedups(rows: list[Row]) -> Row:
    """Returns the geometric mean of each column of speed-ups, and "" for the other columns."""
    return [
        Speedup(statistics.geometric_mean(column)) if isinstance(column[0], Speedup) else ""
        for column in zip(*rows, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="number of runs of each command")
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("projects", nargs="+", metavar="PROJECT[=PYTHON]")
    options = parser.parse_args()
    job = JOBS[options.job]
    print(f"| Project | {job.header} |")
    rows = []
    for argument in options.projects:
        directory, _, python = argument.partition("=")
        project = Project(Path(directory).resolve(), os.path.abspath(python or sys.executable))
        rows.append(job.measure_row(project, options.runs))
        print_row([" ".join(project.list_packages()), *rows[-1]])
    if len(rows) > 1 and any(means := compute_mean_speedups(rows)):
        print_row(["Geometric mean", *means])


if __name__ == "__main__":
    main()
