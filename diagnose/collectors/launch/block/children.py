"""Gets the probe into the processes that a block starts. A forked child simply inherits it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from typing import Any

from diagnose.collectors.launch.spool import Spool
from diagnose.collectors.probe.context import Probe
from diagnose.collectors.probe.loader import FOLDER

_START_PROBE = """
try:
    with open(f"{folder}/boot/probe/loader.py", "rb") as file:
        exec(compile(file.read(), name, "exec"), globals())
    start_from_spool(folder)
except Exception:
    pass
"""


@contextlib.contextmanager
def reach_children(probe: Probe, spool: Spool) -> Iterator[None]:
    probe.when_imported("multiprocessing.spawn", lambda spawn: _hook_preparation(probe, spawn, spool))
    before = os.environ.get("PYTHONPATH")
    ours = os.environ["PYTHONPATH"] = spool.environment(os.environ)["PYTHONPATH"]
    try:
        yield
    finally:
        now = os.environ.pop("PYTHONPATH", None)
        if now is not None and now != ours:
            # The block changed it too, and that change stays.
            os.environ["PYTHONPATH"] = os.pathsep.join(e for e in now.split(os.pathsep) if e != str(spool.boot))
        elif now is not None and before is not None:
            os.environ["PYTHONPATH"] = before


def _hook_preparation(probe: Probe, spawn: Any, spool: Spool) -> None:
    """A fork server older than the block has the old environment, so the probe travels with each child's data."""

    def with_probe(prepare: Callable[[str], dict[str, Any]], name: str) -> dict[str, Any]:
        return {**prepare(name), "diagnose": _StartsProbe(spool)}

    probe.patches.wrap(spawn, "get_preparation_data", with_probe)


class _StartsProbe:
    def __init__(self, spool: Spool) -> None:
        self._names = {"name": f"{FOLDER}/loader.py", "folder": str(spool.folder)}

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (_START_PROBE, self._names)
