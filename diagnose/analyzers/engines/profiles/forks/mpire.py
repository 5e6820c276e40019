"""mpire's `WorkerPool`."""

from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.engines.profiles import _stdlib

_THREADS = 'WorkerPool(n_jobs={}, start_method="threading")'
_PROCESSES = "WorkerPool(n_jobs={})"
_CHUNKS = "pool.map(f, items, chunk_size={value})"

PROFILE = Profile(
    name="mpire",
    packages=("mpire",),
    apis={"WorkerPool.map": Api({"batch": _CHUNKS})},
    code={
        "send-once": "WorkerPool(shared_objects=value)   # each task gets it as its first argument",
        "submit-together": "results = pool.map(f, items)",
        "smaller-chunks": _CHUNKS,
        "reuse-workers": f"with WorkerPool(keep_alive=True){_stdlib.REUSE}",
        "use-processes": _PROCESSES.format("{value}"),
        "more-threads": _THREADS.format("{value}"),
    },
    phrases={"keep-workers": "Let workers live on: drop `worker_lifespan`, or raise it."},
    spell_layout=_stdlib.pool_layout(_THREADS, _PROCESSES),
    heading="mpire",
    order=7,
    usual_fixes={
        "communication-overhead": "Pass large data as `shared_objects=`.",
        "scheduler-overhead": "Raise `chunk_size=`, or leave it to mpire.",
        "startup-overhead": "`WorkerPool(keep_alive=True)`: without it, every `map` starts new workers.",
    },
)
