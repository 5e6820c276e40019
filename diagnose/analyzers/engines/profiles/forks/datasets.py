"""`map` and `filter` of Hugging Face's `datasets`. Each worker gets one shard, as one task."""

from diagnose.analyzers.engines.profile import Api, Profile
from diagnose.analyzers.engines.profiles.forks.multiprocess import DILL_PHRASES

PROFILE = Profile(
    name="huggingface",
    runs_on=("multiprocess",),
    packages=("datasets",),
    apis={"Dataset.map": Api()},
    code={
        "send-once": "@functools.cache\ndef shared(): return load_it()   # call shared() inside the mapped function",
        "more-threads": "dataset.map(f, num_proc={value})",
        "smaller-chunks": "dataset.shuffle(seed=0).map(f, num_proc=...)",
        "reuse-workers": "dataset.map(lambda row: second(first(row)), num_proc=...)",
    },
    phrases={
        **DILL_PHRASES,
        "send-once": "`map` pickles the function and all that it uses, globals too: once to fingerprint it, and once "
        "for each worker. Let the function load the data itself.",
    },
    spell_layout=lambda layout: [f"dataset.map(f, num_proc={layout.lanes})"],
    heading="Hugging Face datasets",
    order=6,
    usual_fixes={
        "communication-overhead": "Load large data inside the mapped function, behind `functools.cache`.",
        "straggler": "Shuffle first, so that each shard gets its share of the costly rows.",
        "startup-overhead": "Join several `map` calls into one: each starts workers of its own.",
    },
)
