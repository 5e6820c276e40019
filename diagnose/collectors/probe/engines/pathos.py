"""pathos, and so p_tqdm. Its pools are `multiprocess`'s, so only its own calls need hooks."""

from __future__ import annotations

from types import ModuleType

from ..context import Probe
from ._wrappers import many_calls, one_call, submitting


def hook_pool(probe: Probe, module: ModuleType) -> None:
    for name in ("map", "imap", "uimap", "amap"):
        probe.patches.wrap(module.ProcessPool, name, submitting(probe, "ProcessPool.map", many_calls))
    for name in ("pipe", "apipe"):
        probe.patches.wrap(module.ProcessPool, name, submitting(probe, "ProcessPool.pipe", one_call))


HOOKS = {"pathos.multiprocessing": hook_pool}
