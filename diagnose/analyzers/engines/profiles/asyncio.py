"""An event loop that hands work to executors, or runs coroutines side by side."""

from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.engines.profile import Api, Profile

_GATHER = "results = await asyncio.gather(*(loop.run_in_executor(executor, f, item) for item in items))"
_THREADS = "asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor({value}))"
_PROCESSES = "executor = ProcessPoolExecutor({value})\nresult = await loop.run_in_executor(executor, f, item)"


def _spell_layout(layout: Layout) -> list[str]:
    executor = "ThreadPoolExecutor" if layout.threads else "ProcessPoolExecutor"
    return [f"loop.run_in_executor({executor}({layout.lanes}), ...)"]


PROFILE = Profile(
    name="asyncio",
    runs_on=("futures",),
    stdlib_folders=("asyncio",),
    apis={"run_in_executor": Api()},
    starts_lanes_lazily=True,
    code={
        "submit-together": _GATHER,
        "more-threads": _THREADS,
        "use-processes": _PROCESSES,
        "offload-call": "await asyncio.to_thread({call})",
        "offload-computing": "await asyncio.get_running_loop().run_in_executor(executor, {call})",
        "await-together": "results = await asyncio.gather(*(fetch(item) for item in items))",
    },
    phrases={"process-executor": "one `ProcessPoolExecutor`", "sleep": "await asyncio.sleep({call})"},
    spell_layout=_spell_layout,
    has_event_loop=True,
    heading="asyncio",
    order=9,
    usual_fixes={
        "starvation": "Start all calls with `asyncio.gather`. Compute in `run_in_executor`, not in a coroutine.",
        "gil-contention": "Give `run_in_executor` a `ProcessPoolExecutor`, in place of `to_thread`.",
        "io-bound": "In a coroutine, replace a blocking call by `await asyncio.to_thread(...)`.",
    },
)
