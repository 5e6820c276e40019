"""joblib, and loky, its own copy of the standard library's process executor."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..context import Probe
from ._wrappers import preceded_by, submitting
from .concurrent.executors import hook_process_executor
from .multiprocessing.pickling import dumps_hook
from .multiprocessing.processes import hook_popen, note_ending


def hook_parallel(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.Parallel, "__call__", submitting(probe, "Parallel"))


def hook_queues(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module, "dumps", dumps_hook(probe, 0))


def hook_tree_kill(probe: Probe, module: ModuleType) -> None:
    """loky ends its workers by their pids when a task raises or the caller wants no more results."""
    probe.patches.wrap(module, "kill_process_tree", preceded_by(probe, "process end", _note_kill))


def _note_kill(probe: Probe, process: Any) -> None:
    if getattr(process, "_popen", None) is not None:
        note_ending(probe, process._popen)


HOOKS = {
    "joblib.parallel": hook_parallel,
    "joblib.externals.loky.process_executor": hook_process_executor,
    "joblib.externals.loky.backend.queues": hook_queues,
    "joblib.externals.loky.backend.popen_loky_posix": hook_popen,
    "joblib.externals.loky.backend.utils": hook_tree_kill,
}
