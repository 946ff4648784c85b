"""Reads commits from local clones, and selects the commits to replay."""

import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from replays.functions import (
    Function,
    InputError,
    is_production_path,
    match_functions,
    parse_functions,
)

MAX_CHANGED_LINES = 600
MAX_SEARCHED_COMMITS = 300


class Commit(NamedTuple):
    url: str
    revision: str

    @property
    def project(self) -> str:
        return get_project_name(self.url)


def get_project_name(url: str) -> str:
    return url.rstrip("/").rpartition("/")[2].removesuffix(".git").lower()


def run_git(directory: Path, *arguments: str) -> bytes:
    process = subprocess.run(["git", "-C", directory, *arguments], capture_output=True)
    if process.returncode:
        message = process.stderr.decode(errors="replace").strip()
        raise InputError(f"git {arguments[0]} failed in {directory}: {message}")
    return process.stdout


def read_commits(path: Path) -> list[Commit]:
    commits = []
    for line_number, line in enumerate(path.read_text().splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        match = re.fullmatch(r"(\S+)\s+([0-9a-f]{40})", line.strip())
        if not match:
            raise InputError(f"{path}:{line_number}: expected a URL and a 40-digit commit hash")
        commits.append(Commit(*match.groups()))
    if not commits:
        raise InputError(f"{path} lists no commits")
    return list(dict.fromkeys(commits))


def diff_python_files(clone: Path, revision: str, *options: str) -> bytes:
    return run_git(clone, "diff-tree", "-r", *options, f"{revision}^", revision, "--", "*.py")


def read_source(clone: Path, revision: str, path: str) -> bytes:
    return run_git(clone, "cat-file", "blob", f"{revision}:{path}")


def match_changed_functions(clone: Path, revision: str) -> list[tuple[Function, Function | None]]:
    """Pairs each function of the files that `revision` changes with its previous version."""
    fields = diff_python_files(clone, revision, "--name-status", "-z").decode().split("\0")[:-1]
    before: list[Function] = []
    after: list[Function] = []
    for status, path in zip(fields[::2], fields[1::2], strict=True):
        if status != "A":
            before += parse_functions(path, read_source(clone, f"{revision}^", path))
        if status != "D":
            after += parse_functions(path, read_source(clone, revision, path))
    return list(match_functions(before, after))


def list_new_production_functions(pairs: list[tuple[Function, Function | None]]) -> list[Function]:
    return [new for new, old in pairs if old is None and is_production_path(new.path)]


def count_changed_lines(clone: Path, revision: str) -> int:
    rows = diff_python_files(clone, revision, "--numstat", "-M").splitlines()
    return sum(int(field) for row in rows for field in row.split()[:2] if field.isdigit())


def select_commits(clone: Path, commit_count: int) -> list[str]:
    """Selects the most recent small commits that add a production function with an empty slot.

    A strictly typed project has few, so commits that add any production function fill the rest.
    """
    options = ["--min-parents=1", "--max-parents=1", f"--max-count={MAX_SEARCHED_COMMITS}"]
    preferred: list[str] = []
    fallback: list[str] = []
    for revision in run_git(clone, "rev-list", *options, "HEAD").decode().split():
        # Most commits add no `def` line, and this check is cheaper than parsing their files.
        if not re.search(rb"(?m)^\+\s*(async\s+)?def\s", diff_python_files(clone, revision, "-p")):
            continue
        if count_changed_lines(clone, revision) >= MAX_CHANGED_LINES:
            continue
        try:
            functions = list_new_production_functions(match_changed_functions(clone, revision))
        except SyntaxError as error:
            print(f"skipped {revision} of {clone.name}: {error}", file=sys.stderr)
            continue
        if any(function.has_empty_slot for function in functions):
            preferred.append(revision)
        elif functions:
            fallback.append(revision)
        if len(preferred) == commit_count:
            break
    selected = (preferred + fallback)[:commit_count]
    if len(selected) < commit_count:
        raise InputError(
            f"{clone}: {len(selected)} of the last {MAX_SEARCHED_COMMITS} commits qualify,"
            f" but --count is {commit_count}"
        )
    return selected
