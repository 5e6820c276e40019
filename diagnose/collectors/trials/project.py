"""The files that belong to a job. This module only reads."""

# os.path answers "no" where pathlib raises for a folder that may not be read.
# ruff: noqa: PTH110, PTH112

import os
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from diagnose.errors import DiagnoseError

_PROJECT_MARKS = (".git", ".hg", "pyproject.toml", "setup.py")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_LEFT_OUT = frozenset(
    ".git .hg .svn .diagnose .tox .nox .mypy_cache .ruff_cache .pytest_cache .ipynb_checkpoints "
    "__pycache__ __pypackages__ site-packages node_modules".split()
)
_MOST_FILES = 200_000  # Each is looked at after every run.
_BLOCK_BYTES = 512

Stamp = tuple[int, int, int]
"""Changes whenever a file is written or replaced, or gets other permissions."""


class Project(Struct):
    roots: list[Path]
    """The project's folder first, then what the job reaches outside it by a link or a relative path."""
    entries: dict[Path, os.stat_result] = {}
    left_out: list[Path] = []

    @property
    def size_bytes(self) -> int:
        """On disk, which is less than the length of a sparse file."""
        return sum(getattr(s, "st_blocks", s.st_size // _BLOCK_BYTES) * _BLOCK_BYTES for s in self.entries.values())

    def holds(self, path: Path) -> bool:
        return any(map(path.is_relative_to, self.roots))

    def stamps(self) -> dict[Path, Stamp]:
        """Of its files as they are now."""
        entries = (entry for root in self.roots for entry in walk(root))
        return {path: stamp(status) for path, status in entries if not stat.S_ISDIR(status.st_mode)}


def survey(script: Path, arguments: list[str], folder: Path | None) -> Project:
    """`folder` is the project's, if the user named it."""
    here = Path.cwd()
    relative = [word.rpartition("=")[2] for word in arguments]
    wanted = [folder.resolve() if folder else _project_of(here), here, _project_of(script.resolve().parent)]
    wanted += [Path(os.path.realpath(word)) for word in relative if word.startswith(os.pardir)]
    wanted.append(script.parent.resolve() / script.name)  # It may be a link itself.
    project = Project([])
    for root in wanted:
        if not project.holds(root):
            project.roots.append(root)
            wanted += _add_entries(project, root)
    return project


def walk(path: Path, left_out: list[Path] | None = None) -> Iterator[tuple[Path, os.stat_result]]:
    """`path` and all below it, parents first, without following links."""
    try:
        status = path.lstat()
        is_folder = stat.S_ISDIR(status.st_mode)
        children = list(path.iterdir()) if is_folder else []
    except OSError:
        return  # It is gone, or the job could not read it either.
    yield path, status
    for child in children:
        if not _is_left_out(child):
            yield from walk(child, left_out)
        elif left_out is not None:
            left_out.append(child)


def stamp(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def changed(before: dict[Path, Stamp], after: dict[Path, Stamp]) -> list[Path]:
    return sorted(path for path in before.keys() | after.keys() if before.get(path) != after.get(path))


def is_special(path: Path) -> bool:
    """A device, a pipe or a socket, which cannot be copied."""
    return os.path.exists(path) and not (path.is_file() or path.is_dir())


def _add_entries(project: Project, root: Path) -> list[Path]:
    """Returns where its links lead. Writing through a link would change the user's file, so that is copied too."""
    targets = []
    for path, status in walk(root, project.left_out):
        project.entries[path] = status
        if stat.S_ISLNK(status.st_mode) and not is_special(path):
            targets.append(Path(os.path.realpath(path)))
        if len(project.entries) > _MOST_FILES:
            raise DiagnoseError(
                f"{root} holds more than {_MOST_FILES:,} files, too many to copy for each trial. "
                "Put the job in a folder of its own, and let it read large data by an absolute path."
            )
    return targets


def _project_of(folder: Path) -> Path:
    shared = {Path.home(), Path(tempfile.gettempdir()).resolve(), Path(folder.anchor)}
    for candidate in (folder, *folder.parents):
        if candidate in shared:
            break
        if _has_any(candidate, _PROJECT_MARKS):
            return candidate
    return folder


def _is_left_out(path: Path) -> bool:
    if path.name in _LEFT_OUT or path.name.startswith(("diagnose-trials-", "diagnose-spool-")):
        return True
    if not os.path.isdir(path):
        return False
    holds_settings = path.name.startswith(".") and path.parent == Path.home()
    return holds_settings or _has_any(path, _ENVIRONMENT_MARKS)


def _has_any(folder: Path, names: Iterable[str]) -> bool:
    return any(os.path.lexists(folder / name) for name in names)
