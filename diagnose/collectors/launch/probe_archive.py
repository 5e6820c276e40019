"""Packs the probe for the spool. One file is made and removed far sooner than two hundred."""

import contextlib
import marshal
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path

from diagnose.collectors.probe.loader import ARCHIVE, INDEX

_COLLECTORS = Path(__file__).parents[1]
_PORTABLE_MARSHAL = 2  # The job may run on another Python.
_OUR_BYTECODE = f".{sys.implementation.cache_tag}.pyc"


def pack(boot: Path) -> None:
    """Makes the folder `boot`, which starts the probe in any Python that has it on its path."""
    _copy_module(_COLLECTORS / "boot" / "sitecustomize.py", boot)
    _copy_module(_COLLECTORS / "probe" / "loader.py", boot / "probe")
    index = {}
    with (boot / "probe" / ARCHIVE).open("wb") as archive:
        for name, content, changed_at in _files(str(_COLLECTORS / "probe")):
            index[name] = archive.tell(), archive.write(content), changed_at
    (boot / "probe" / INDEX).write_bytes(marshal.dumps(index, _PORTABLE_MARSHAL))


def _copy_module(source: Path, folder: Path) -> None:
    """With its time, so that the bytecode stays valid."""
    (folder / "__pycache__").mkdir(parents=True)
    shutil.copy2(source, folder)
    with contextlib.suppress(OSError):
        shutil.copy2(_bytecode_of(str(source)), folder / "__pycache__")


def _files(folder: str, prefix: str = "") -> Iterator[tuple[str, bytes, float]]:
    """Each module and its bytecode: the path within the probe, the content, and when it was changed."""
    for entry in list(os.scandir(folder)):
        if entry.name.endswith(".py"):
            changed_at = entry.stat().st_mtime
            yield prefix + entry.name, _read(entry.path), changed_at
            with contextlib.suppress(OSError):
                yield f"{prefix}__pycache__/{entry.name[:-3]}{_OUR_BYTECODE}", _read(_bytecode_of(entry.path)), 0.0
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _files(entry.path, f"{prefix}{entry.name}/")


def _bytecode_of(source: str) -> str:
    """Some installers leave compiling to the first import, and `diagnose` itself imports little of the probe."""
    cached = cache_from_source(source, optimization="")
    if not (os.access(cached, os.F_OK) or sys.dont_write_bytecode) and os.access(Path(source).parent, os.W_OK):
        SourceFileLoader("probe", source).get_code("probe")
    return cached


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123  A `Path` for each would double the time.
        return file.read()
