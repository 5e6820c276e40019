"""Calls back once the job has imported a module, and never imports one itself."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

_live_sys: Any = sys.modules["sys"]


class ImportWatcher:
    def __init__(self, on_error: Callable[[str, BaseException], None]) -> None:
        self._waiting: dict[str, list[Callable[[Any], object]]] = {}
        self._on_error = on_error

    def install(self) -> None:
        _live_sys.meta_path.insert(0, self)

    def remove(self) -> None:
        self._waiting.clear()
        # A new list: an import that is going through the old one in another thread would skip a finder.
        _live_sys.meta_path = [finder for finder in _live_sys.meta_path if finder is not self]

    def when_imported(self, name: str, callback: Callable[[Any], object]) -> None:
        self._waiting.setdefault(name, []).append(callback)
        if sys.modules.get(name) is not None:
            self.notify(name)

    def notify(self, name: str) -> None:
        for callback in self._waiting.pop(name, ()):
            try:
                callback(sys.modules[name])
            except Exception as error:
                self._on_error(f"hooks for {name}", error)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        finders = _live_sys.meta_path
        if name not in self._waiting or self not in finders:
            return None
        for finder in finders[finders.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    spec.loader = _NotifyingLoader(spec.loader, self, name)
                return spec
        return None


class _NotifyingLoader:
    def __init__(self, loader: Any, watcher: ImportWatcher, name: str) -> None:
        self._loader, self._watcher, self._name = loader, watcher, name

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._loader, attribute)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._watcher.notify(self._name)
