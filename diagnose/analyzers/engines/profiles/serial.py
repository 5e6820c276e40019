"""A script that starts no workers."""

from diagnose.analyzers.engines.profile import Profile
from diagnose.analyzers.engines.profiles import _stdlib

PROFILE = Profile(name="", code=_stdlib.CODE, phrases=_stdlib.PHRASES)
