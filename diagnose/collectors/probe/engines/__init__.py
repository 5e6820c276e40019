"""One module or folder for each engine, named as the engine's own top-level package.

Its `HOOKS` map the names of the engine's modules to functions `hook(probe, module)`, each called once the job has
imported that module.
"""

from __future__ import annotations

from _functools import partial  # type: ignore[import-not-found, unused-ignore]
from typing import Any

from ..context import Probe
from ..hooking.libraries import when_libraries_load


def install(probe: Probe) -> None:
    def install_hooks(engine: Any) -> None:
        for module_name, hook in engine.HOOKS.items():
            probe.when_imported(module_name, partial(hook, probe))

    when_libraries_load(probe.imports, globals(), install_hooks)
