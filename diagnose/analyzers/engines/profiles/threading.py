"""Threads that the user starts by hand."""

from diagnose.analyzers.engines.profile import Profile
from diagnose.analyzers.engines.profiles import _stdlib

PROFILE = Profile(
    name="threading",
    thread_wait_files=("threading.py", "queue.py"),
    has_tasks=False,
    starters=_stdlib.THREAD_STARTERS,
    code=_stdlib.CODE,
    phrases=_stdlib.PHRASES,
    spell_layout=_stdlib.EXECUTORS,
)
