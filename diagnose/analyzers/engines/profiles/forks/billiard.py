"""billiard, Celery's fork. It has the calls of `multiprocessing`."""

from msgspec.structs import replace

from diagnose.analyzers.engines.profiles import multiprocessing

_BASE = multiprocessing.PROFILE

PROFILE = replace(
    _BASE,
    name="billiard",
    packages=("billiard",),
    code={**_BASE.code, "use-processes": "billiard.Pool({value})"},
    heading="",
    order=5,
    usual_fixes={},
)
