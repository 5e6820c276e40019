"""Pools, processes, queues and pipes of `multiprocessing`."""

from msgspec.structs import replace

from diagnose.analyzers.engines.calls import Method
from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.engines.profiles import _stdlib

_AS_THEY_COME = "for result in {owner}.imap({arguments}): ..."
_SEND_FIRST = "for worker in workers: worker.send(item)\nresults = [worker.recv() for worker in workers]"
_MAP = Method(maps=True, batch="chunksize", batch_position=2)
_STARMAP = replace(_MAP, packs_arguments=True)
_MAPS = {"map": _MAP, "map_async": _MAP, "starmap": _STARMAP, "starmap_async": _STARMAP}
_IMAPS = dict.fromkeys(("imap", "imap_unordered"), replace(_MAP, yields_results=True))
_APPLY = Method(
    packs_arguments=True, options=("args", "callback", "error_callback"), without_waiting="apply_async", result="get"
)

PROFILE = Profile(
    name="multiprocessing",
    brief_hook_s=4e-6,
    stdlib_folders=("multiprocessing",),
    apis={
        "Pool.map": Api(
            {"stream-results": _AS_THEY_COME, "batch": "pool.map(f, items, chunksize={value})"}, methods=_MAPS
        ),
        "Pool.imap": Api({"batch": "pool.imap(f, items, chunksize={value})"}, methods=_IMAPS),
        "Pool.apply": Api(methods={"apply": _APPLY}),
        "Pool.apply_async": Api(methods={"apply_async": _APPLY}),
        "Queue.put": Api({"submit-together": ""}, sends_messages=True),
        "send": Api({"submit-together": _SEND_FIRST}, sends_messages=True),
    },
    starters=_stdlib.STARTERS,
    thread_starters=_stdlib.THREAD_STARTERS,
    code={
        **_stdlib.CODE,
        "send-once": _stdlib.KEEP_SHARED + "Pool(initializer=keep, initargs=(value,))",
        "replace-processes": (
            "pool = concurrent.futures.ProcessPoolExecutor()   # before the loop\n"
            "future = pool.submit({call})   # in place of each process\n"
            "future.result()   # in place of each join"
        ),
        "read-results": "for result in results: result.get()",
        "renew-workers": "Pool(maxtasksperchild=10)",
        "submit-together": "results = pool.map(f, items)",
        "use-processes": "multiprocessing.Pool({value})",
        "more-threads": "multiprocessing.pool.ThreadPool({value})",
    },
    phrases=_stdlib.PHRASES,
    spell_layout=_stdlib.pool_layout("ThreadPool({})", "Pool({})"),
    heading="multiprocessing, concurrent.futures",
    order=1,
    usual_fixes={
        "starvation": "Move reading and parsing into the task. Use `map` or `imap`, not `apply` or `result()` in a "
        "loop.",
        "communication-overhead": "Send shared data once with `initializer=`. Return results; do not write to a "
        "Manager.",
        "single-worker-hotspot": "Use a smaller `chunksize`, or one queue that all workers share.",
        "straggler": "Split large inputs, send the largest first, and use `chunksize=1`.",
        "scheduler-overhead": "Pass `chunksize=` to `map` or `imap`, or put lists of items on the queue.",
        "gil-contention": "Use `ProcessPoolExecutor` or `Pool` in place of `ThreadPoolExecutor` or `ThreadPool`.",
        "memory-pressure": "Use fewer workers, and `imap` so that results do not pile up.",
        "worker-death": "`ProcessPoolExecutor` raises an error where `Pool` hangs.",
        "startup-overhead": 'Make one pool, outside the loop. Put set-up code below `if __name__ == "__main__":`.',
        "io-bound": "Use a `ThreadPoolExecutor` with many threads, or asyncio.",
        "hang": "Empty result queues before `join`. Send one stop signal for each worker.",
        "lossy-serialization": "Give the class `__reduce__` and `__setstate__` that carry its attributes.",
    },
)
