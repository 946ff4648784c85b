"""Reviews real commits with default settings, and counts the suggestions that the bot would post.

It downloads nothing. A project's name is the last segment of its URL in lower case; its clone is
CLONES/NAME and its virtual environment is ENVIRONMENTS/NAME. The Python that runs this script
must be able to parse the projects' syntax.
"""

import argparse
import json
import sys
from pathlib import Path

from paths import HINTSMITH
from replays.commits import get_project_name, read_commits, run_git, select_commits
from replays.functions import InputError
from replays.report import count_classes, count_labels, format_sheet, print_table, read_labels
from replays.review import Review, review_commit


def print_selection(arguments: argparse.Namespace) -> None:
    if arguments.count < 1:
        raise InputError(f"--count must be at least 1, but is {arguments.count}")
    for url in arguments.urls:
        for revision in select_commits(arguments.clones / get_project_name(url), arguments.count):
            print(url, revision, flush=True)


def replay_commits(arguments: argparse.Namespace) -> None:
    commits = read_commits(arguments.commits)
    # Validate every input first, because the reviews take minutes.
    for commit in commits:
        run_git(arguments.clones / commit.project, "rev-parse", "--verify", f"{commit.revision}^")
        if not (arguments.environments / commit.project).is_dir():
            raise InputError(f"{arguments.environments} has no environment for {commit.project}")
    reviews = []
    for commit in commits:
        clone = arguments.clones.resolve() / commit.project
        environment = arguments.environments.resolve() / commit.project
        review = review_commit(arguments.binary.resolve(), clone, environment, commit)
        status = review["error"] or f"{len(review['suggestions'])} posted"
        print(f"{commit.project} {commit.revision[:7]}: {status}", file=sys.stderr)
        reviews.append(review)
    print_table(reviews, count_classes)
    if arguments.results:
        arguments.results.write_text(json.dumps(reviews, indent=1) + "\n")
    if arguments.sheet:
        arguments.sheet.write_text(format_sheet(reviews), encoding="utf-8")
    if failure_count := sum(review["error"] is not None for review in reviews):
        sys.exit(f"error: {failure_count} of {len(reviews)} reviews failed")


def print_scores(arguments: argparse.Namespace) -> None:
    try:
        reviews: list[Review] = json.loads(arguments.results.read_text())
    except ValueError as error:
        raise InputError(f"{arguments.results} is not JSON: {error}") from error
    labels = read_labels(arguments.labels, reviews)
    print_table(reviews, lambda group: count_labels(group, labels))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command")

    select = commands.add_parser("select", help="print a list of commits to replay")
    select.add_argument("urls", nargs="+", metavar="URL")
    select.add_argument("--clones", type=Path, required=True)
    select.add_argument("--count", type=int, default=6, help="commits per project (default: 6)")
    select.set_defaults(handler=print_selection)

    run = commands.add_parser("run", help="review each commit against its parent")
    run.add_argument("commits", type=Path, help="a file with `URL HASH` on each line")
    run.add_argument("--clones", type=Path, required=True)
    run.add_argument("--environments", type=Path, required=True)
    run.add_argument("--binary", type=Path, default=HINTSMITH, help="default: %(default)s")
    run.add_argument("--results", type=Path, help="write the JSON that `score` reads")
    run.add_argument("--sheet", type=Path, help="write the labelling sheet, as Markdown")
    run.set_defaults(handler=replay_commits)

    score = commands.add_parser("score", help="print the fraction of suggestions with each label")
    score.add_argument("results", type=Path, help="the file that `run --results` wrote")
    score.add_argument("labels", type=Path, help="a file with `ID LABEL [reason]` on each line")
    score.set_defaults(handler=print_scores)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    try:
        arguments.handler(arguments)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except SyntaxError as error:
        sys.exit(f"error: Python {sys.version.split()[0]} cannot parse a reviewed file: {error}")


if __name__ == "__main__":
    main()
