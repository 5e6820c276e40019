"""Where recordings go when no file is named, and how a run in progress is found."""

import contextlib
import os
import re
import tempfile
import time
import zlib
from collections.abc import Iterator
from pathlib import Path

from diagnose.errors import DiagnoseError
from diagnose.recording.storage import atomic

FOLDER = Path(".diagnose")
KEPT_RUNS = 20
_PARTIAL = ".partial"
_ABANDONED_AFTER_S = 7 * 86400
# Only files that we named are ever pruned.
_OUR_NAME = re.compile(r"\d{8}-\d{6}-.*-\d+\.diagnose(\.partial)?")


def new_name(label: str) -> str:
    """One that no other run has."""
    label = re.sub(r"[^A-Za-z0-9_.]+", "_", label)[:40]
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{label}-{os.getpid()}.diagnose"


def new_path(name: str) -> Path | None:
    """In the first default folder that can be written."""
    for folder in _folders():
        with contextlib.suppress(OSError, DiagnoseError):
            prepare(folder)
            atomic.check_writable(folder / name)
            return folder / name
    return None


def prepare(folder: Path) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not _is_trusted(folder):
        raise DiagnoseError(f"{folder} belongs to another user. Name a file for the recording with -o.")
    if not (folder / ".gitignore").exists():
        atomic.write_bytes(folder / ".gitignore", b"*\n")


def prune(folder: Path) -> None:
    """Keep the latest runs. A snapshot may belong to a job that still runs, so it is kept for longer."""
    for modified, path in sorted(_recordings(folder), reverse=True)[KEPT_RUNS:]:
        if path.suffix != _PARTIAL or time.time() - modified > _ABANDONED_AFTER_S:
            with contextlib.suppress(OSError):
                path.unlink()


def remove_if_unused(folder: Path) -> None:
    with contextlib.suppress(OSError):
        if [path.name for path in folder.iterdir()] == [".gitignore"]:
            (folder / ".gitignore").unlink()
            folder.rmdir()


def latest() -> Path:
    found = [entry for folder in _folders() for entry in _recordings(folder)]
    if not found:
        raise DiagnoseError("No run was recorded in this folder. Name a recording, or make one: diagnose run SCRIPT")
    return max(found)[1]


def snapshot_path(path: Path) -> Path:
    """Where a run in progress is kept, so that `path` is replaced only by a complete recording."""
    return Path(f"{path}{_PARTIAL}")


def newest_version(path: Path) -> Path:
    """`path`, or the snapshot of a later run that is going to replace it."""
    return max(path, snapshot_path(path), key=_modified)


def _folders() -> Iterator[Path]:
    yield FOLDER
    name = _name_of_working_folder()
    with contextlib.suppress(RuntimeError):  # No home folder.
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "diagnose", name)
    with contextlib.suppress(OSError):  # No temporary folder.
        yield Path(tempfile.gettempdir(), f"diagnose-runs-{_user()}-{name}")


def _name_of_working_folder() -> str:
    try:
        here = Path.cwd()
    except OSError:
        return "removed-folder"
    return f"{here.name[:40]}-{zlib.crc32(os.fsencode(here)):08x}"


def _user() -> int:
    return os.getuid() if hasattr(os, "getuid") else 0


def _is_trusted(folder: Path) -> bool:
    """Anyone could have made a folder of that name in the shared temporary folder."""
    return folder == FOLDER or folder.lstat().st_uid == _user()


def _recordings(folder: Path) -> list[tuple[float, Path]]:
    try:
        paths = list(folder.iterdir()) if _is_trusted(folder) else []
    except OSError:
        return []
    return [(_modified(path), path) for path in paths if _OUR_NAME.fullmatch(path.name)]


def _modified(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except OSError:
        return 0.0
