"""Loads a private copy of the probe, which nothing that the job replaces can reach.

Its modules are not in `sys.modules`, where freezegun and pyfakefs look for functions to swap. They get builtins of
their own, and each import from the standard library gives them a copy of that module as it was at the start.

This file runs by itself, from the spool or as text sent to a cluster, so it imports nothing of ours.
"""

import _imp
import builtins
import marshal
import os
import sys
from _frozen_importlib_external import SourceFileLoader  # importlib.machinery would import more.
from _io import FileIO

_BUILTINS = globals()["__builtins__"] = dict(vars(builtins))

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import CodeType
    from typing import Any

PACKAGE = "_diagnose_probe"
SHIPPED = "_diagnose_shipped_"
FOLDER = "<diagnose, like importlib._bootstrap>"
"""What the probe's frames give as their folder. `warnings` and `logging` step over frames that are named like
importlib's, and coverage.py leaves out names in angle brackets."""
ARCHIVE, INDEX = "archive", "index"
"""In the spool: the probe's files end to end, and for each its offset, size and time of change."""

_TRACKER = "resource_tracker import main"
_Module = type(sys)
_access = os.access


class PrivateImporter:
    def __init__(self, files: "set[str]", code_of: "Callable[[str], CodeType]") -> None:
        """`files` are paths within the package, such as "loops/__init__.py"."""
        self._files = files
        self._code_of = code_of
        self._builtins = {**_BUILTINS, "__import__": self._import}
        self._ours: dict[str, Any] = {}
        self._copies = _first_copies()

    def load(self, name: str) -> "Any":
        if name in self._ours:
            return self._ours[name]
        parent, _, own_name = name.rpartition(".")
        package = self.load(parent) if parent else None
        file = self._file_of(name)
        module = _Module(name)
        vars(module).update(__builtins__=self._builtins, __package__=parent)
        if file.endswith("__init__.py"):
            vars(module).update(__package__=name, __submodules__=self._modules_in(file.removesuffix("__init__.py")))
            self._ours[name] = module  # Its own modules will ask for it.
        exec(self._code_of(file), vars(module))
        # Two threads may load a module at once. That is harmless, unlike a lock that a fork leaves held.
        module = self._ours.setdefault(name, module)
        if package is not None:
            setattr(package, own_name, module)
        return module

    def _modules_in(self, folder: str) -> "list[str]":
        paths = (file.removeprefix(folder) for file in self._files if file.startswith(folder))
        return sorted({path.partition("/")[0].removesuffix(".py") for path in paths})

    def _file_of(self, name: str) -> str:
        parts = name.split(".")[1:]
        file = "/".join(parts) + ".py"
        return file if file in self._files else "/".join([*parts, "__init__.py"])

    def _import(self, name: str, scope: "Any" = None, _: object = None, fromlist: "Any" = (), level: int = 0) -> "Any":
        if type(fromlist) is list:  # No statement of ours: C code that we called imports for the job, as pickle does.
            return builtins.__import__(name, scope, scope, fromlist, level)
        if not level:
            if name not in self._copies:
                self._copies[name] = _copy_of(__import__(name))
            return self._copies[name]
        package = scope["__package__"].rsplit(".", level - 1)[0]
        module = self.load(f"{package}.{name}" if name else package)
        for wanted in fromlist:
            if not hasattr(module, wanted):
                self.load(f"{module.__name__}.{wanted}")
        return module


def _copy_of(module: "Any") -> "Any":
    copy = _Module(module.__name__)
    vars(copy).update(vars(module))
    return copy


def _first_copies() -> "dict[str, Any]":
    """Of the modules that jobs mock most. A probe that comes late may find mocks in place, so it looks beneath."""
    copies = {name: _copy_of(__import__(name)) for name in ("sys", "os", "gc", "_thread", "time")}
    vars(copies["os"]).update(vars(sys.modules[os.name]), environ=os.environ, __name__="os")
    del copies["os"].path  # It calls whatever the job's `os` holds.
    copies["time"] = _imp.create_builtin(copies["time"].__spec__)
    _imp.exec_builtin(copies["time"])
    # These serve only annotations, and would cost each process 5 ms. Anything that takes a subscript will do instead.
    for name in ("typing", "types", "collections.abc"):
        copies[name] = _Module(name)
        vars(copies[name])["__getattr__"] = lambda _: tuple
    return copies


class _ArchiveLoader(SourceFileLoader):  # type: ignore[misc, unused-ignore]
    """Reads the probe's files from the archive. Bytecode that it lacks, as for another Python, is cached beside it."""

    def __init__(self, folder: str, index: "dict[str, tuple[int, int, float]]", file: str) -> None:
        super().__init__(PACKAGE, f"{folder}/{file}")
        self._folder, self._index, self._file = folder, index, file

    def path_stats(self, path: str) -> "dict[str, Any]":
        _, size, changed_at = self._index[self._file]
        return {"mtime": changed_at, "size": size}

    def get_data(self, path: str) -> bytes:
        entry = self._index.get(path[len(self._folder) + 1 :].replace("\\", "/"))
        # Bytecode on the disk was made because the archive's is outdated.
        if entry is None or (path != self.path and _access(path, os.F_OK)):
            return super().get_data(path)
        with FileIO(f"{self._folder}/{ARCHIVE}") as archive:
            archive.seek(entry[0])
            return archive.read(entry[1])

    def code(self) -> "CodeType":
        """Cached also for a job that writes no bytecode: else each of its processes would compile the probe."""
        choice = sys.dont_write_bytecode
        sys.dont_write_bytecode = choice and bool(sys.pycache_prefix)
        try:
            code: Any = self.get_code(PACKAGE)
        finally:
            sys.dont_write_bytecode = choice
        _imp._fix_co_filename(code, f"{FOLDER}/{self._file}")  # type: ignore[attr-defined, unused-ignore]
        return code  # type: ignore[no-any-return]


def start_from_spool(spool: str, late: bool = False) -> "Any":
    """Watch this process; returns the probe, or None if it has one already or needs none."""
    folder = os.path.join(spool, "boot", "probe")
    with FileIO(f"{folder}/{INDEX}") as file:
        index = marshal.loads(file.read())
    modules = {name for name in index if name.endswith(".py")}
    importer = PrivateImporter(modules, lambda file: _ArchiveLoader(folder, index, file).code())
    if sys.orig_argv[-2:-1] == ["-c"] and _TRACKER in sys.orig_argv[-1]:
        return importer.load(f"{PACKAGE}.output.tracker").announce(spool)
    return importer.load(f"{PACKAGE}.core").start(spool, late)


def start_from_parcel(parcel: bytes, entry: str, orders: "dict[str, Any]") -> None:
    """`parcel` holds the probe's source. Workers that share a process share one copy, until the last watcher leaves."""
    import json
    import zlib

    key = f"{SHIPPED}{zlib.crc32(parcel):x}"

    def withdraw() -> None:
        if not hasattr(sys, PACKAGE):
            sys.modules.pop(key, None)

    try:
        if key not in sys.modules:
            sources = json.loads(zlib.decompress(parcel))

            def code_of(file: str) -> "CodeType":
                return compile(sources[file], f"{FOLDER}/{file}", "exec", dont_inherit=True)

            holder = sys.modules[key] = _Module(key)
            vars(holder)["load"] = PrivateImporter(set(sources), code_of).load
        load = sys.modules[key].load
        if entry == "agent":
            load(f"{PACKAGE}.remote.agent").arrive(orders)
        else:
            load(f"{PACKAGE}.remote.arrival").arrive(orders, lambda name: load(f"{PACKAGE}.{name}"), withdraw)
    except BaseException:
        withdraw()
        raise
