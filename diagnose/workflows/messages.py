"""What diagnose says beside its reports, and the one place where an error becomes a message and a status."""

import contextlib
import sys
import traceback

from diagnose.collectors.system.switches import is_debugging
from diagnose.errors import NOT_DELIVERED, DiagnoseError


def say(text: str) -> None:
    """One line on standard error. A closed terminal is no reason to fail."""
    from diagnose.reports.text import plain

    if sys.stderr is not None:
        with contextlib.suppress(OSError, ValueError):
            print(plain(text), file=sys.stderr, flush=True)


def report_error(error: Exception) -> int:
    """Say what went wrong, and return the exit status for it."""
    if isinstance(error, DiagnoseError):
        say(f"diagnose: {error}")
        return error.status
    if is_debugging():
        traceback.print_exception(error)
    say(f"diagnose: internal error ({type(error).__name__}: {error}). DIAGNOSE_DEBUG=1 shows where, for a bug report.")
    return NOT_DELIVERED
