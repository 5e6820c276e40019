"""The executors of `concurrent.futures`. `diagnose explain` lists their fixes with those of multiprocessing."""

from msgspec.structs import replace

from diagnose.analyzers.engines.calls import Method
from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.engines.profiles import _stdlib

_MAP = Method(maps=True, zips=True, batch="chunksize")
"""Also of the two functions in which tqdm wraps it."""

PROFILE = Profile(
    name="futures",
    stdlib_folders=("concurrent/futures",),
    apis={
        "Executor": Api({"reuse-workers": f"with ProcessPoolExecutor(){_stdlib.REUSE}"}),
        "Executor.map": Api(
            {"batch": "executor.map(f, items, chunksize={value})"},
            threads_ignore_batches=True,
            methods={"map": replace(_MAP, yields_results=True), "process_map": _MAP, "thread_map": _MAP},
        ),
        "Executor.submit": Api(methods={"submit": Method(result="result")}),
    },
    starters=_stdlib.STARTERS,
    starts_lanes_lazily=True,
    brief_hook_s=10e-6,
    code={
        **_stdlib.CODE,
        "send-once": _stdlib.KEEP_SHARED + "ProcessPoolExecutor(initializer=keep, initargs=(value,))",
        # With a higher number the executor can hang for good.
        "renew-workers": "ProcessPoolExecutor(max_tasks_per_child=1)   # Python 3.11 or later",
        "read-results": "for future in futures: future.result()",
        "submit-together": "results = list(executor.map(f, items))",
    },
    phrases=_stdlib.PHRASES,
    spell_layout=_stdlib.EXECUTORS,
)
