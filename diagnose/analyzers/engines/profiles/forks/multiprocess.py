"""`multiprocess`: the calls of `multiprocessing`, with dill for a pickler."""

from msgspec.structs import replace

from diagnose.analyzers.engines.profiles import multiprocessing

_BASE = multiprocessing.PROFILE
DILL_PHRASES = {
    "slow-pickler": "dill, which this library pickles with, is written in Python and visits every object by itself",
}

PROFILE = replace(
    _BASE,
    name="multiprocess",
    packages=("multiprocess", "dill"),
    code={
        **_BASE.code,
        "use-processes": "multiprocess.Pool({value})",
        "more-threads": "multiprocess.pool.ThreadPool({value})",
    },
    phrases={**_BASE.phrases, **DILL_PHRASES},
    heading="multiprocess, pathos",
    order=5,
    usual_fixes={
        "communication-overhead": "dill sends all that a lambda or an inner function uses, with every task, and is "
        "slow on many small objects. Keep large data in a global, or in a NumPy array.",
    },
)
