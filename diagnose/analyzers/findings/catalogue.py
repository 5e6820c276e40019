"""What each finding means, for `diagnose explain` and the manual's page on findings."""

from dataclasses import dataclass

POOLS, JOBLIB, DASK, ANY = "multiprocessing, concurrent.futures", "joblib, scikit-learn", "Dask", "Any job"


@dataclass(frozen=True)
class Entry:
    id: str
    gist: str
    meaning: str
    recognised: str
    fixes: dict[str, str]

    @property
    def example(self) -> str:
        return f"examples/{self.id.replace('-', '_')}.py"


_ENTRIES = (
    Entry(
        "starvation",
        "workers idle because they are given too little to run",
        "The workers are ready, but nothing reaches them. Either the main process does a slow step itself before it "
        "hands out each task, or the job waits for one result before it sends the next task.",
        "Cores stand idle while the main process is in your own code, or while fewer tasks are ready than there are "
        "workers.",
        {
            POOLS: "Move reading and parsing into the task. Use `map` or `imap`, not `apply` or `result()` in a loop.",
            JOBLIB: "Pass file names or indexes to `delayed`, and load inside the function.",
            DASK: "Collect delayed values and call `dask.compute(*values)` once. Use more chunks than workers.",
        },
    ),
    Entry(
        "communication-overhead",
        "time goes to packing and moving data between processes",
        "Processes share no memory. Whatever a task takes or returns is pickled (turned into bytes), copied and "
        "rebuilt. A method brings its whole object along, and each use of a Manager's dict is a round trip.",
        "Workers pickle and move data, or idle while the main process does, and the messages are large, slow to "
        "pickle, or round trips to a Manager.",
        {
            POOLS: "Send shared data once with `initializer=`. Return results; do not write to a Manager.",
            JOBLIB: 'Keep large data in NumPy arrays, which joblib shares, or use `prefer="threads"`.',
            DASK: "`client.scatter(data, broadcast=True)` once, or load the data inside the tasks.",
        },
    ),
    Entry(
        "single-worker-hotspot",
        "there was work for all, but it piled up on one worker",
        "Tasks wait in line at one worker while the others have none: they are pinned to it, need a resource or data "
        "that only it has, or were sent as a single chunk.",
        "One worker has tasks that are ready to run at the same moment as another has a free thread.",
        {
            POOLS: "Use a smaller `chunksize`, or one queue that all workers share.",
            DASK: "`client.replicate(data)`; drop `workers=`; give every worker the resource; leave work stealing on.",
        },
    ),
    Entry(
        "iteration-cap-hit",
        "a loop that can stop early ran to its limit",
        "A solver repeats until its error is small enough, or until a limit such as `max_iter`. If it reaches the "
        "limit, it has used the most time that it can, and its answer may be poor too.",
        "A loop that holds much of the time has a test to leave early, and ended by its count instead. Compiled "
        "solvers say so themselves, in a warning or in their result.",
        {
            ANY: "Still converging: raise the limit. On a plateau: loosen the tolerance. Else change the step.",
            JOBLIB: "Scale the features (`StandardScaler`), or choose another solver.",
        },
    ),
    Entry(
        "straggler",
        "one task far longer than its peers holds up the rest",
        "A batch is done only when its last task is. If one input is much larger than the others, one core works on "
        "it while the rest wait.",
        "Cores idle while a task runs that is at least three times as long as the typical one of its kind.",
        {
            POOLS: "Split large inputs, send the largest first, and use `chunksize=1`.",
            JOBLIB: "Sort the inputs by falling cost, and set `batch_size=1`.",
            DASK: 'Even out the pieces: `repartition(partition_size="100MB")`, or `rechunk`.',
        },
    ),
    Entry(
        "scheduler-overhead",
        "tasks are too small for what each costs to hand out",
        "Handing out a task and collecting its result takes some tens of microseconds in a pool, and about a "
        "millisecond in Dask. A task that is shorter than that is slower in parallel than in a plain loop.",
        "There are many small tasks, and cores idle while the engine's own code is busy with them.",
        {
            POOLS: "Pass `chunksize=` to `map` or `imap`, or put lists of items on the queue.",
            JOBLIB: "Set `batch_size=`.",
            DASK: "Use larger chunks or partitions, or map over batches of items.",
        },
    ),
    Entry(
        "gil-contention",
        "threads take turns instead of running together",
        "Within one process only one thread at a time runs Python code; the rule is called the GIL. Threads help "
        "while they wait, or inside NumPy and the like, but not in plain Python.",
        "Threads in a task are off their core, at Python code, while another thread of the process runs.",
        {
            POOLS: "Use `ProcessPoolExecutor` or `Pool` in place of `ThreadPoolExecutor` or `ThreadPool`.",
            JOBLIB: 'Drop `prefer="threads"` or `backend="threading"`.',
            DASK: '`LocalCluster(threads_per_worker=1)`, or `scheduler="processes"`.',
        },
    ),
    Entry(
        "lock-contention",
        "workers queue up for one of the job's locks",
        "Only one worker at a time can be inside a lock. If the slow part of a task is in there, the job runs as if "
        "it had one worker.",
        "Workers are blocked where they acquire a lock, semaphore or event. Samples inside the guarded block show "
        "what the holder does.",
        {
            ANY: "Compute first, and hold the lock only for the shared step; or return results and combine them once.",
            DASK: "Write one file for each chunk, so that no lock is needed.",
        },
    ),
    Entry(
        "oversubscription",
        "more threads want to run than there are cores",
        "NumPy's math libraries start a thread for each core, in every worker. With a worker on each core too, they "
        "fight for the cores, and spin while they wait for each other. A container may allow few cores.",
        "Workers wait for a core while threads that Python does not know use much CPU time, or there are more "
        "workers than usable cores. Load from other programs is only a note.",
        {
            ANY: "Set `OMP_NUM_THREADS=1` and `OPENBLAS_NUM_THREADS=1` before NumPy is imported. Do not nest pools.",
            JOBLIB: "Set `n_jobs` at the outer level only.",
        },
    ),
    Entry(
        "memory-pressure",
        "workers spill to disk, pause or swap",
        "When its memory fills, a Dask worker writes results to disk and later reads them back, and near its limit "
        "it stops taking tasks. A machine that is full swaps, which is slower still.",
        "Threads idle while their worker spills or is paused; or the machine swaps while the job holds most of it.",
        {
            DASK: "Raise `memory_limit`, persist less, or use smaller chunks.",
            POOLS: "Use fewer workers, and `imap` so that results do not pile up.",
        },
    ),
    Entry(
        "worker-death",
        "a worker was killed or crashed, and work was lost",
        "Dask, the system or a batch scheduler kills a worker that uses too much memory, and compiled code can crash. "
        "Dask then does the lost work again; a `Pool` waits for the missing result forever.",
        "A worker ended by a signal or an error status that its own pool did not ask for, or Dask logged that it "
        "killed or lost one.",
        {
            ANY: "Free what tasks keep, use smaller inputs, or ask for more memory. Crashes: `PYTHONFAULTHANDLER=1`.",
            POOLS: "`ProcessPoolExecutor` raises an error where `Pool` hangs.",
        },
    ),
    Entry(
        "repeated-work",
        "the same results are computed again",
        "A Dask collection is a recipe, not data. Each `compute()`, `len()` or conversion to NumPy runs the recipe "
        "from the start.",
        "A task with the same Dask key runs more than once. Tasks with random keys, and those of pools, hide repeats. "
        "So does Dask before 2024.12 where it fuses the repeated steps with new ones.",
        {DASK: "`persist()` the shared part, or ask for all results in one `dask.compute(a, b)`."},
    ),
    Entry(
        "startup-overhead",
        "time goes to starting workers",
        "A new process must start Python and, unless it is forked, run the top of your script again. Once is the "
        "price of parallel work, and no finding. In a loop it can cost more than the work.",
        "Many more workers are started than run at once, or new processes spend long on top-level code or on "
        "imports that their tasks do not use.",
        {
            POOLS: 'Make one pool, outside the loop. Put set-up code below `if __name__ == "__main__":`.',
            JOBLIB: "Reuse one `with Parallel(...) as parallel:`.",
            DASK: 'Keep one `Client`. `scheduler="processes"` starts a pool for each `compute()`.',
        },
    ),
    Entry(
        "io-bound",
        "tasks mostly wait on disk, network or sleep",
        "A waiting task needs no core, so one worker for each core is too few: many more could wait at once.",
        "Tasks are blocked in reads, writes or sleeps for most of their time. With more than two threads for each "
        "core already, it is a note.",
        {
            POOLS: "Use a `ThreadPoolExecutor` with many threads, or asyncio.",
            JOBLIB: '`Parallel(n_jobs=32, prefer="threads")`.',
            DASK: "Raise `threads_per_worker`.",
        },
    ),
    Entry(
        "hang",
        "nothing moves",
        "Everyone waits for someone else: for a lock that is never released, a stop signal that is never sent, or a "
        "process that cannot end because its results are unread.",
        "For seconds no task has finished and nothing has computed, and every thread is blocked on a lock, a queue "
        "or a peer. A sleep is no hang. It is reported while the job still runs.",
        {
            ANY: "Take locks in one order. Give waits a timeout.",
            POOLS: "Empty result queues before `join`. Send one stop signal for each worker.",
            DASK: "Inside a task, wait for other tasks only within `worker_client()`.",
        },
    ),
    Entry(
        "stalled-progress",
        "a loop's loss and parameters never change",
        "The optimizer runs, but its updates have no effect, so the result is the starting point. This is a wrong "
        "result, not a slow one.",
        "The values that a hot loop carries from one round to the next are the same in every reading.",
        {ANY: "Check that the parameters are floats, that the gradient is not zero, and that the update is assigned."},
    ),
    Entry(
        "lossy-serialization",
        "an object arrives as another class, or without its attributes",
        "A subclass of an array can lose its class or attributes on the way to another process. Code that relies on "
        "them then computes something else, without an error.",
        "The class and the attributes of what is sent are compared with what its serializer keeps.",
        {
            POOLS: "Give the class `__reduce__` and `__setstate__` that carry its attributes.",
            DASK: '`Client(serializers=["pickle"], deserializers=["pickle"])`.',
        },
    ),
    Entry(
        "subnormal-slowdown",
        "the same work turns slower because floats have become tiny",
        "Floats very close to zero (below about 1e-308, or 1e-38 in float32) are called subnormal. Many Intel CPUs "
        "compute with them many times slower. Weights that decay drift there.",
        "Rounds of a loop become slower, and an array in that loop now holds subnormal values. On a CPU that does "
        "not slow down, it is a note.",
        {ANY: "Set tiny values to zero or to a floor, `np.maximum(x, 1e-100)`, and stop once the loop has converged."},
    ),
)
CATALOGUE = {entry.id: entry for entry in _ENTRIES}
