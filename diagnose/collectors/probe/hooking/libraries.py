"""Finds the probe's module for a library by its name, and loads it only when the job imports that library."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .imports import ImportWatcher


def when_libraries_load(imports: ImportWatcher, package: dict[str, Any], install: Callable[[Any], None]) -> None:
    """Each public module of `package`, given by its globals, goes to `install` after the library of the same name."""

    def on_import_of(library: str) -> Callable[[Any], None]:
        return lambda _: install(__import__(library, package, fromlist=(), level=1))

    for library in package["__submodules__"]:
        if not library.startswith("_"):
            imports.when_imported(library, on_import_of(library))
