"""pathos, and p_tqdm, which calls it."""

from diagnose.analyzers.engines.calls import Method
from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.engines.profiles import _stdlib
from diagnose.analyzers.engines.profiles.forks.multiprocess import DILL_PHRASES

_MAPS = dict.fromkeys(("map", "imap", "uimap", "amap"), Method(maps=True, batch="chunksize"))

PROFILE = Profile(
    name="pathos",
    runs_on=("multiprocess",),
    packages=("pathos", "p_tqdm"),
    apis={
        "ProcessPool.map": Api({"batch": "pool.map(f, items, chunksize={value})"}, methods=_MAPS),
        "ProcessPool.pipe": Api(),
    },
    code={
        "send-once": "global SHARED; SHARED = value   # before the pool is made; the tasks read SHARED",
        "inherit": "global {shared}; {shared} = {name}   # before the first pool is made",
        "submit-together": "results = pool.map(f, items)",
        "smaller-chunks": "pool.map(f, items, chunksize={value})",
        "reuse-workers": "pool = ProcessPool()   # and no pool.clear() or pool.restart() between rounds",
        "more-threads": "pathos.pools.ThreadPool({value})",
    },
    phrases={
        **DILL_PHRASES,
        "send-once": "Keep it in a global variable, which the workers inherit and dill leaves out.",
    },
    spell_layout=_stdlib.pool_layout("ThreadPool(nodes={})", "ProcessPool(nodes={})"),
)
