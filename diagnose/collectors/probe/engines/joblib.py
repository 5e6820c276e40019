"""joblib, and loky, its own copy of the standard library's process executor."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from ..context import Probe
from ._wrappers import Function, submitting
from .concurrent import hook_process_executor
from .multiprocessing.pickling import around_any_dumps
from .multiprocessing.processes import hook_popen, note_ending


def hook_parallel(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module.Parallel, "__call__", submitting(probe, "Parallel"))


def hook_queues(probe: Probe, module: ModuleType) -> None:
    probe.patches.wrap(module, "dumps", around_any_dumps(probe, 0))


def hook_tree_kill(probe: Probe, module: ModuleType) -> None:
    """loky ends its workers by their pids when a task raises or the caller wants no more results."""

    def around_kill(kill_tree: Function) -> Function:
        def noted_kill(process: Any, *args: Any, **kwargs: Any) -> Any:
            popen = getattr(process, "_popen", None)
            if popen is not None:
                probe.guard("process end", note_ending, probe, popen)
            return kill_tree(process, *args, **kwargs)

        return noted_kill

    probe.patches.wrap(module, "kill_process_tree", around_kill)


HOOKS = {
    "joblib.parallel": hook_parallel,
    "joblib.externals.loky.process_executor": hook_process_executor,
    "joblib.externals.loky.backend.queues": hook_queues,
    "joblib.externals.loky.backend.popen_loky_posix": hook_popen,
    "joblib.externals.loky.backend.utils": hook_tree_kill,
}
