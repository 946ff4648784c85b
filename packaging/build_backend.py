"""maturin's build backend, except that the pre-commit hooks get the released wheel.

pre-commit always runs `pip install .` in its clone. The hooks add the config setting
`use-release`, so that a clone of a release needs no Rust and no build.
"""

from __future__ import annotations

import re
import subprocess
import sys
from pathlib import Path

import maturin  # type: ignore[import-not-found]

RELEASE_SETTING = "use-release"

build_editable = maturin.build_editable
build_sdist = maturin.build_sdist
get_requires_for_build_editable = maturin.get_requires_for_build_editable
get_requires_for_build_sdist = maturin.get_requires_for_build_sdist


def get_requires_for_build_wheel(config_settings: dict[str, str] | None = None) -> list[str]:
    downloader = ["pip"] if RELEASE_SETTING in (config_settings or {}) else []
    return [*maturin.get_requires_for_build_wheel(config_settings), *downloader]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    if RELEASE_SETTING in (config_settings or {}):
        version = find_released_version()
        if version and (wheel_name := download_wheel(version, wheel_directory)):
            return wheel_name
    return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))


def find_released_version() -> str | None:
    """The version in Cargo.toml, if its tag is the current commit."""
    (version,) = re.findall(r'(?m)^version = "(.+)"', Path("Cargo.toml").read_text("utf-8"))
    # pre-commit's clone is shallow and has no tags. An annotated tag needs the second pattern.
    tag = f"refs/tags/v{version}"
    tagged_commits = run_git("ls-remote", "origin", tag, tag + "^{}").split()
    return version if run_git("rev-parse", "HEAD").strip() in tagged_commits else None


def run_git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], stdout=subprocess.PIPE, text=True).stdout


def download_wheel(version: str, wheel_directory: str) -> str | None:
    """The wheel's file name, or None if the index has none for this platform."""
    options = ["--no-deps", "--only-binary", ":all:", "--dest", wheel_directory]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, f"hintsmith=={version}"])
    paths = Path(wheel_directory).glob(f"hintsmith-{version}-*.whl")
    return next((path.name for path in paths), None)
