"""A script that starts no workers."""

from diagnose.analyzers.engines.profile import Profile
from diagnose.analyzers.engines.profiles import _stdlib

_IN_THREADS = {
    "thread-local": "import threading; kept = threading.local()  # at the top of the file",
    "make-threads": "from concurrent.futures import ThreadPoolExecutor\nthreads = ThreadPoolExecutor({value})",
    "map-in-threads": "the `map` of a `ThreadPoolExecutor({value})`",
}

PROFILE = Profile(name="", code=_stdlib.CODE, phrases=_stdlib.PHRASES | _IN_THREADS)
