"""An event loop that hands work to executors, or runs coroutines side by side."""

from diagnose.analyzers.engines.calls import Layout
from diagnose.analyzers.engines.profile import Api, EventLoopCalls, Profile
from diagnose.analyzers.engines.profiles import _stdlib

_GATHER = "results = await asyncio.gather(*(loop.run_in_executor(executor, f, item) for item in items))"
_IN_EXECUTOR = "asyncio.get_running_loop().run_in_executor(executor, {call})"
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
    starters=_stdlib.STARTERS,
    starts_lanes_lazily=True,
    code={
        "submit-together": _GATHER,
        "more-threads": _THREADS,
        "use-processes": _PROCESSES,
        "offload-call": "await asyncio.to_thread({call})",
        "offload-computing": f"await {_IN_EXECUTOR}",
    },
    phrases={
        "process-executor": "one `ProcessPoolExecutor`",
        "sleep": "await asyncio.sleep({call})",
        "gather": "results = await asyncio.gather(*{calls})",
        "in-executor": _IN_EXECUTOR,
        "make-executor": "executor = concurrent.futures.ProcessPoolExecutor({value})",
    },
    spell_layout=_spell_layout,
    event_loop=EventLoopCalls(
        offloading=("to_thread", "run_in_executor"),
        from_other_thread=("run_coroutine_threadsafe",),
        spawning=("gather", "create_task", "ensure_future", "wait", "as_completed"),
    ),
    heading="asyncio",
    order=9,
    usual_fixes={
        "starvation": "Start all calls with `asyncio.gather`. Compute in `run_in_executor`, not in a coroutine.",
        "gil-contention": "Give `run_in_executor` a `ProcessPoolExecutor`, in place of `to_thread`.",
        "io-bound": "In a coroutine, replace a blocking call by `await asyncio.to_thread(...)`.",
    },
)
