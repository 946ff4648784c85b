"""Prints the counts of a replay, formats its labelling sheet, and scores the labels."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from replays.functions import InputError
from replays.review import Review, Suggestion

CLASSES = ["test", "old", "partial", "only None", "variable", "one-click", "diff"]
LABELS = {
    "accept": "you would apply it as it is",
    "edit": "you want an annotation here, but would change or complete this one",
    "wrong": "a type is incorrect for the code",
    "noise": "it is not incorrect, but you would not want this comment in your project",
}


def print_table(
    reviews: list[Review], summarize_reviews: Callable[[list[Review]], dict[str, object]]
) -> None:
    """Prints a Markdown table with a row for each project, and one for the total."""
    projects: dict[str, list[Review]] = {}
    for review in reviews:
        projects.setdefault(review["project"], []).append(review)
    header = ["project", *summarize_reviews(reviews)]
    rows = [header, ["---"] * len(header)]
    for name, group in [*projects.items(), ("total", reviews)]:
        rows.append([name, *map(str, summarize_reviews(group).values())])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("|", " | ".join(map(str.ljust, row, widths)), "|")


def list_suggestions(reviews: list[Review]) -> list[Suggestion]:
    return [suggestion for review in reviews for suggestion in review["suggestions"]]


def count_classes(reviews: list[Review]) -> dict[str, object]:
    suggestions = list_suggestions(reviews)
    counts = Counter(name for suggestion in suggestions for name in suggestion["classes"])
    return {
        "commits": len(reviews),
        "add function": sum(review["adds_production_function"] for review in reviews),
        "failed": sum(review["error"] is not None for review in reviews),
        "posted": len(suggestions),
        **{name: counts[name] for name in CLASSES},
        "seconds": f"{sum(review['seconds'] for review in reviews):.1f}",
    }


def format_code_block(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}python\n{code}\n{fence}"


def format_suggestion(review: Review, suggestion: Suggestion) -> str:
    evidence = [
        f"- `{annotation['slot']}: {annotation['type']}`"
        f"{' (marked as the one to check)' if annotation.get('uncertain') else ''}: "
        + ("; ".join(annotation["evidence"]) or "no evidence")
        for annotation in suggestion["annotations"]
    ]
    imports = "\n".join(suggestion["imports"])
    paragraphs = [
        f"## {suggestion['id']}",
        f"{review['project']}, commit {review['revision']},"
        f" {suggestion['path']}:{suggestion['line']}",
        f"Source:\n{format_code_block(suggestion['source'])}",
        f"Proposed:\n{format_code_block(suggestion['replacement'])}",
        f"Imports:\n{format_code_block(imports)}" if imports else "Imports: none",
        "\n".join(["Evidence:", *evidence]),
    ]
    return "\n\n".join(paragraphs)


def format_sheet(reviews: list[Review]) -> str:
    """Omits the computed classes, which would bias the labels."""
    instructions = [
        "# Suggestions to label\n",
        "Judge each as the project's maintainer. Write one line for each: `ID LABEL [reason]`.\n",
        *(f"- `{label}`: {meaning}" for label, meaning in LABELS.items()),
    ]
    sections = [
        format_suggestion(review, suggestion)
        for review in reviews
        for suggestion in review["suggestions"]
    ]
    return "\n\n".join(["\n".join(instructions), *sections]) + "\n"


def read_labels(path: Path, reviews: list[Review]) -> dict[str, str]:
    """Requires exactly one label for each suggestion of `reviews`."""
    expected_ids = {suggestion["id"] for suggestion in list_suggestions(reviews)}
    labels: dict[str, str] = {}
    for line_number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if not line.strip() or line.startswith("#"):
            continue
        suggestion_id, label, *_ = [*line.split(), ""]
        location = f"{path}:{line_number}"
        if suggestion_id not in expected_ids:
            raise InputError(f"{location}: the results have no suggestion {suggestion_id}")
        if suggestion_id in labels:
            raise InputError(f"{location}: duplicate label for {suggestion_id}")
        if label not in LABELS:
            raise InputError(f"{location}: label {label!r} is not one of {', '.join(LABELS)}")
        labels[suggestion_id] = label
    if missing_ids := sorted(expected_ids - labels.keys()):
        raise InputError(f"{path} has no label for {', '.join(missing_ids)}")
    return labels


def format_fraction(count: int, total: int) -> str:
    return f"{count}/{total} ({count / total:.1%})" if total else "0/0"


def count_labels(reviews: list[Review], labels: dict[str, str]) -> dict[str, object]:
    counts = Counter(labels[suggestion["id"]] for suggestion in list_suggestions(reviews))
    has_accepted_suggestion = [
        any(labels[suggestion["id"]] == "accept" for suggestion in review["suggestions"])
        for review in reviews
        if review["adds_production_function"]
    ]
    return {
        **{label: format_fraction(counts[label], counts.total()) for label in LABELS},
        "commits with accept": format_fraction(
            sum(has_accepted_suggestion), len(has_accepted_suggestion)
        ),
    }
