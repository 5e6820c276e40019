"""Child processes that work through a library for which the probe has no hooks."""

from diagnose.analyzers.engines.profile import Profile

PROFILE = Profile(name="unrecognized", has_tasks=False, is_recognized=False)
