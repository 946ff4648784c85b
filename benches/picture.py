"""Renders the README's image: the review that the Action posts for examples/shop.

usage: uv run benches/picture.py

The Action runs against the tests' fake GitHub. Chromium then renders the posted Markdown with a
stylesheet that imitates GitHub's.
"""

# /// script
# dependencies = ["markdown-it-py"]
# ///

import html
import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt  # type: ignore[import-not-found]

from paths import REPOSITORY_ROOT

EXAMPLE_DIRECTORY = REPOSITORY_ROOT / "examples/shop"
PAGE_WIDTH = 860
LINE_CLASSES = {"+": "added", "-": "removed"}

Post = dict[str, Any]


def create_repository(root: Path) -> None:
    """`main` has the example without its change, and `feature` has it with the change."""
    shutil.copytree(EXAMPLE_DIRECTORY, root, ignore=shutil.ignore_patterns("change.diff"))
    change = str(EXAMPLE_DIRECTORY / "change.diff")
    git = ["git", "-c", "user.name=Author", "-c", "user.email=author@example.org"]
    for arguments in (
        ["init", "--quiet", "--initial-branch=main"],
        ["apply", "--reverse", change],
        ["add", "--all"],
        ["commit", "--quiet", "--message=Base"],
        ["checkout", "--quiet", "-b", "feature"],
        ["apply", "--index", change],
        ["commit", "--quiet", "--message=Change"],
    ):
        subprocess.run([*git, *arguments], cwd=root, check=True)


def run_action(repository: Path) -> list[Post]:
    """Returns the posted review, followed by its comments."""
    test = ["--ignored", "a_second_run_on_a_local_repository"]
    environment = {**os.environ, "HINTSMITH_TEST_REPOSITORY": str(repository)}
    command = ["tests/run", "--test", "suite", "--", *test]
    subprocess.run(command, cwd=REPOSITORY_ROOT, env=environment, check=True)
    return list(json.loads((REPOSITORY_ROOT / "target/tmp/posts.json").read_text()))


def render_diff(lines: list[str]) -> str:
    return "".join(
        f'<span class="{LINE_CLASSES.get(line[:1], "")}">{html.escape(line)}</span>'
        for line in lines
    )


def render_post(post: Post) -> str:
    def render_code_block(code: str, language: str, _attributes: str) -> str:
        if language != "suggestion":
            return render_diff(code.splitlines())
        source = (EXAMPLE_DIRECTORY / post["path"]).read_text().splitlines()
        original = source[(post.get("start_line") or post["line"]) - 1 : post["line"]]
        lines = [f"-{line}" for line in original] + [f"+{line}" for line in code.splitlines()]
        header = "<header>Suggested change<button>Commit suggestion</button></header>"
        return f'<pre class="suggestion">{header}{render_diff(lines)}</pre>'

    body = MarkdownIt("commonmark", {"highlight": render_code_block}).render(post["body"])
    title = "<b>github-actions</b> reviewed"
    if "path" in post:
        title = f"<samp>{html.escape(post['path'])}</samp>, line {post['line']}"
    return f"<article><header>{title}</header><main>{body}</main></article>"


def save_screenshot(page: Path, output_path: Path) -> None:
    # Chromium does not start as root with its sandbox.
    sandbox_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = ["chromium", "--headless", "--hide-scrollbars", *sandbox_flags, page.as_uri()]
    dom = subprocess.check_output([*command, "--dump-dom"], text=True)
    [height] = re.findall(r"<title>(\d+)</title>", dom)
    size_flags = [f"--window-size={PAGE_WIDTH},{height}", "--force-device-scale-factor=2"]
    subprocess.run([*command, *size_flags, f"--screenshot={output_path}"], check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        repository, page = Path(directory, "shop"), Path(directory, "review.html")
        create_repository(repository)
        posts = "".join(map(render_post, run_action(repository)))
        stylesheet = Path(__file__).with_suffix(".css").read_text()
        page.write_text(
            f'<!doctype html><meta charset="utf-8"><style>{stylesheet}</style>'
            f'<body style="width: {PAGE_WIDTH}px">{posts}'
            "<script>document.title = document.body.offsetHeight</script>"
        )
        save_screenshot(page, REPOSITORY_ROOT / "docs/review.png")


if __name__ == "__main__":
    main()
