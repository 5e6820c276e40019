"""Dask's local schedulers, and what they share with a cluster."""

from diagnose.analyzers.engines.profile import Api, Bundling, Profile
from diagnose.analyzers.engines.profiles import _dask_calls, _stdlib

PROFILE = Profile(
    name="dask",
    packages=("dask", "cloudpickle", "toolz"),
    apis={"compute": Api(computes_graph=True)},
    inline_runners=("iterrows", "itertuples"),
    starters=_dask_calls.LOCAL_STARTERS,
    has_graph=True,
    hook_s=70e-6,
    starts_lanes_lazily=True,
    bundling=Bundling(keyword="chunksize", default=6),
    spills_at=_dask_calls.SPILLS_AT,
    code={
        **_stdlib.CODE,
        "send-once": 'dask.compute(..., scheduler="threads")',
        "submit-together": "results = dask.compute(*items)",
        "wrap-once": "value = dask.delayed(value, traverse=False)",
        "send-singly": "dask.config.set(chunksize=1)",
        "start-pool": "import concurrent.futures, dask.multiprocessing\n"
        "pool = concurrent.futures.ProcessPoolExecutor({value}, dask.multiprocessing.get_context())",
        "use-processes": 'dask.config.set(scheduler="processes", num_workers={value})',
        "use-cluster": "from distributed import Client\nclient = Client(n_workers={value}, threads_per_worker=1)",
        "more-threads": 'dask.config.set(scheduler="threads", num_workers={value})',
        "keep-results": "data = data.persist()   # or: a, b = dask.compute(a, b)",
        "compute-together": "a, b = dask.compute(a, b)",
        "load-lazily": "{library}.from_delayed(dask.delayed({function}){arguments}",
        "delay-value": "{name} = dask.delayed({name})",
        "compute-all": "dask.compute(*{lazy})",
        "more-memory": 'LocalCluster(memory_limit="{size}")',
        "use-pickle": 'Client(..., serializers=["pickle"], deserializers=["pickle"])',
    },
    phrases={
        **_stdlib.PHRASES,
        "name": "Dask",
        "send-once": "Use threads, which share memory, or load the data in the tasks.",
        "chunk-settings": " (`chunks=`, `repartition`)",
        "results-forgotten": "Dask forgets results after each `compute()` (or conversion to NumPy) and starts from "
        "the beginning.",
    },
    spell_layout=_dask_calls.spell_scheduler,
    heading="Dask",
    order=3,
    usual_fixes={
        "starvation": "Collect delayed values and call `dask.compute(*values)` once. Use more chunks than workers. "
        "With a few long tasks in processes, add `chunksize=1`.",
        "communication-overhead": "`client.scatter(data, broadcast=True)` once, or load the data inside the tasks.",
        "single-worker-hotspot": "`client.replicate(data)`; drop `workers=`; give every worker the resource; leave "
        "work stealing on.",
        "straggler": 'Even out the pieces: `repartition(partition_size="100MB")`, or `rechunk`.',
        "scheduler-overhead": "Use larger chunks or partitions, or map over batches of items.",
        "gil-contention": '`LocalCluster(threads_per_worker=1)`, or `scheduler="processes"`.',
        "lock-contention": "Write one file for each chunk, so that no lock is needed.",
        "memory-pressure": "Raise `memory_limit`, persist less, or use smaller chunks.",
        "repeated-work": "`persist()` the shared part, or ask for all results in one `dask.compute(a, b)`. "
        "Dask before 2024.12 hides repeats where it fuses the repeated steps with new ones.",
        "shuffle-overhead": "`small.repartition(npartitions=1)` before a merge. Leave out a `set_index` or "
        "`rechunk` that no later step needs.",
        "startup-overhead": 'Keep one `Client`. `scheduler="processes"` starts a pool for each `compute()`.',
        "io-bound": "Raise `threads_per_worker`.",
        "hang": "Inside a task, wait for other tasks only within `worker_client()`.",
        "lossy-serialization": '`Client(serializers=["pickle"], deserializers=["pickle"])`.',
    },
)
