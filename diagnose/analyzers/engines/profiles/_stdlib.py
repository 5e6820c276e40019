"""Advice in terms of the standard library's pools, for profiles that have nothing closer."""

from collections.abc import Callable

from diagnose.analyzers.engines.profile import Layout

KEEP_SHARED = "def keep(value): global SHARED; SHARED = value\n"
REUSE = " as pool:\n    for items in rounds: pool.map(f, items)"
CODE = {
    "use-processes": "concurrent.futures.ProcessPoolExecutor({value})",
    "more-threads": "concurrent.futures.ThreadPoolExecutor({value})",
    "smaller-chunks": "pool.map(f, items, chunksize={value})",
    "merge-results": "for part in pool.imap_unordered(task, items): merged.update(part)",
    "reuse-workers": f"with Pool(){REUSE}",
}
PHRASES = {
    "avoid-fork": 'use `get_context("spawn")`',
    "keep-workers": "Let workers live on: drop `maxtasksperchild` (or `max_tasks_per_child`), or raise it.",
    "hang-after-death": "Prevent the death. `ProcessPoolExecutor` would raise an error where `Pool` waits.",
}


def pool_layout(of_threads: str, of_processes: str) -> Callable[[Layout], list[str]]:
    def spell(layout: Layout) -> list[str]:
        call = of_threads if layout.threads else of_processes
        return [call.format(layout.lanes)]

    return spell


EXECUTORS = pool_layout("ThreadPoolExecutor({})", "ProcessPoolExecutor({})")
