"""Threads that the user starts by hand."""

from diagnose.analyzers.engines.profile import Profile
from diagnose.analyzers.engines.profiles import _stdlib

PROFILE = Profile(
    name="threading",
    has_tasks=False,
    starters=_stdlib.THREAD_STARTERS,
    code=_stdlib.CODE,
    phrases=_stdlib.PHRASES,
    spell_layout=_stdlib.EXECUTORS,
)
