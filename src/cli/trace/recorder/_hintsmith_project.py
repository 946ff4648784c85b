"""Identifies the project's files, and appends records to this process's shard.

The recorder imports only built-in modules and `os`: any other import could shadow a module of the
project. It binds functions by name, so that it never calls one that a test has patched.
"""

from __future__ import annotations

import os
from os import O_APPEND, O_CREAT, O_RDONLY, O_WRONLY, close, fstat, getpid, read, stat, write
from os import open as open_descriptor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

O_BINARY: int = getattr(os, "O_BINARY", 0)


class ProjectFile:
    def __init__(self, index: int, path: str, module: str) -> None:
        self.index = index
        self.path = path
        self.module = module


shard_prefix = ""
files_by_basename: dict[str, list[ProjectFile]] = {}
files_by_module: dict[str, ProjectFile] = {}
# By basename, then by device and inode. This resolves links, and is filled on demand.
files_by_identity: dict[str, dict[tuple[int, int] | None, ProjectFile]] = {}
# By `co_filename`; None outside the project.
files_by_code_path: dict[str, ProjectFile | None] = {}
# By run-time `__name__`, such as `__main__`: the file, and the ID of its globals.
executed_modules: dict[str, tuple[ProjectFile, int]] = {}


def load_project(directory: str) -> None:
    """Reads the file list, which has an index, a path and a module name for each file."""
    global shard_prefix
    shard_prefix = os.path.join(directory, "shards", "")
    fields = read_file(os.path.join(directory, "files")).split(b"\0")
    for offset in range(0, len(fields) - 1, 3):
        index, path, module = fields[offset : offset + 3]
        file = ProjectFile(int(index), os.fsdecode(path), module.decode())
        files_by_basename.setdefault(get_basename(file.path), []).append(file)
        files_by_module[file.module] = file
    # Even an empty shard shows that the recorder has started.
    write_record("")


def write_record(record: str) -> None:
    """Keeps no buffer and no descriptor, which a crash, a fork or `closerange` would invalidate."""
    try:
        flags = O_WRONLY | O_APPEND | O_CREAT | O_BINARY
        descriptor = open_descriptor(f"{shard_prefix}{getpid()}", flags, 0o600)
        try:
            # A killed process with the same ID may have left an incomplete line.
            write(descriptor, f"\n{record}".encode("utf-8", "replace"))
        finally:
            close(descriptor)
    except OSError as error:
        # Without a number, it comes from a signal handler of the program.
        if error.errno is None:
            raise


def read_file(path: str) -> bytes:
    descriptor = open_descriptor(path, O_RDONLY | O_BINARY)
    try:
        return read(descriptor, fstat(descriptor).st_size)
    finally:
        close(descriptor)


def get_basename(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def get_identity(path: str) -> tuple[int, int] | None:
    try:
        status = stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def get_module_name(frame: FrameType) -> str:
    name = dict.get(frame.f_globals, "__name__")
    return name if type(name) is str else ""


def find_project_file(frame: FrameType) -> ProjectFile | None:
    code = frame.f_code
    path = code.co_filename
    if path not in files_by_code_path:
        files_by_code_path[path] = find_same_file(path) or find_installed_copy(path, frame)
    file = files_by_code_path[path]
    if file and code.co_name == "<module>":
        executed_modules[get_module_name(frame)] = file, id(frame.f_globals)
    return file


def find_same_file(path: str) -> ProjectFile | None:
    basename = get_basename(path)
    if basename not in files_by_basename:
        return None
    if basename not in files_by_identity:
        files = files_by_basename[basename]
        files_by_identity[basename] = {get_identity(file.path): file for file in files}
    identity = get_identity(path)
    return files_by_identity[basename].get(identity) if identity else None


def find_installed_copy(path: str, frame: FrameType) -> ProjectFile | None:
    """Finds the file that `path` is an exact copy of, as after `pip install .`."""
    file = files_by_module.get(get_module_name(frame))
    if not file or get_basename(file.path) != get_basename(path):
        return None
    try:
        if read_file(path) == read_file(file.path):
            return file
    except (OSError, ValueError):
        return None
    if "site-packages" in path or "dist-packages" in path:
        write_record(f'{{"different_copy":{file.index}}}')
    return None
