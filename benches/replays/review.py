"""Reviews one commit, and classifies the suggestions that the bot would post."""

import hashlib
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, TypedDict

from judge.slots import get_first_line
from replays.commits import (
    Commit,
    list_new_production_functions,
    match_changed_functions,
    read_source,
    run_git,
)
from replays.functions import Function, is_test_path, parse_functions

# The default of the `max-comments` setting.
MAX_COMMENTS = 15


class Suggestion(TypedDict):
    id: str
    path: str
    line: int
    source: str
    replacement: str
    imports: list[str]
    annotations: list[dict[str, Any]]
    classes: list[str]


class Review(TypedDict):
    project: str
    revision: str
    adds_production_function: bool
    seconds: float
    error: str | None
    notes: list[str]
    suggestions: list[Suggestion]


def run_hintsmith(
    binary: Path, clone: Path, environment: Path, revision: str
) -> tuple[subprocess.CompletedProcess[str], float]:
    """Returns the finished process and its wall time in seconds, excluding the checkout."""
    # These variables would replace the default settings, for example with an LLM endpoint.
    variables = {key: value for key, value in os.environ.items() if "HINTSMITH_LLM" not in key}
    with tempfile.TemporaryDirectory(prefix="replay-") as temporary_directory:
        checkout = Path(temporary_directory, clone.name)
        run_git(clone, "clone", "--shared", "--no-checkout", ".", str(checkout))
        run_git(checkout, "checkout", "--detach", revision)
        parent = run_git(checkout, "rev-parse", "HEAD^").decode().strip()
        options = ["--base", parent, "--format", "json", "--python", str(environment)]
        start_time = time.monotonic()
        process = subprocess.run(
            [binary, "review", *options],
            cwd=checkout,
            env=variables,
            capture_output=True,
            encoding="utf-8",
        )
        return process, time.monotonic() - start_time


def find_annotated_function(
    entry: dict[str, Any], source: bytes
) -> tuple[Function, Function] | None:
    """Returns the function before and after `entry` is applied, or None for a variable."""
    lines = source.splitlines()
    lines[entry["start_line"] - 1 : entry["end_line"]] = [entry["replacement"].encode()]
    before = parse_functions(entry["path"], source)
    after = parse_functions(entry["path"], b"\n".join(lines))
    pairs = zip(before, after, strict=True)
    return next(((old, new) for old, new in pairs if old.slots != new.slots), None)


def classify_suggestion(
    commit: Commit, entry: dict[str, Any], source: bytes, old_functions: set[tuple[str, int]]
) -> Suggestion:
    path, first_line, last_line = entry["path"], entry["start_line"], entry["end_line"]
    classes = {"diff": "imports" in entry, "one-click": "imports" not in entry}
    classes["test"] = is_test_path(path)
    if pair := find_annotated_function(entry, source):
        original, annotated = pair
        added_slots = annotated.slots.items() - original.slots.items()
        classes["old"] = (path, original.node.lineno) in old_functions
        classes["partial"] = annotated.has_empty_slot
        classes["only None"] = added_slots == {("return", "None")}
        first_line, last_line = get_first_line(original.node), original.node.end_lineno
    else:
        classes["variable"] = True
    # The ID depends on the content, so that a label never applies to a different suggestion.
    content = json.dumps([path, entry["start_line"], entry["replacement"], entry.get("imports")])
    digest = hashlib.sha256(content.encode()).hexdigest()
    return Suggestion(
        id=f"{commit.project}-{commit.revision[:7]}-{digest[:6]}",
        path=path,
        line=entry["start_line"],
        source=b"\n".join(source.splitlines()[first_line - 1 : last_line]).decode(errors="replace"),
        replacement=entry["replacement"],
        imports=entry.get("imports", []),
        annotations=entry["annotations"],
        classes=[name for name, applies in classes.items() if applies],
    )


def review_commit(binary: Path, clone: Path, environment: Path, commit: Commit) -> Review:
    pairs = match_changed_functions(clone, commit.revision)
    old_functions = {
        (new.path, new.node.lineno) for new, old in pairs if old and old.slots == new.slots
    }
    process, seconds = run_hintsmith(binary, clone, environment, commit.revision)
    error = f"exit status {process.returncode}: {process.stderr}" if process.returncode else None
    report = {"suggestions": [], "notes": []} if error else json.loads(process.stdout)
    # Older binaries have no `signature_diffs`.
    posted = (report["suggestions"] + report.get("signature_diffs", []))[:MAX_COMMENTS]
    return Review(
        project=commit.project,
        revision=commit.revision,
        adds_production_function=bool(list_new_production_functions(pairs)),
        seconds=seconds,
        error=error,
        notes=report["notes"],
        suggestions=[
            classify_suggestion(
                commit, entry, read_source(clone, commit.revision, entry["path"]), old_functions
            )
            for entry in posted
        ],
    )
