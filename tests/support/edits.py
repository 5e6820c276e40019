"""Source and a remedy in, edited sources out. The remedy's line is the one marked `# here`."""

import contextlib
import io
import textwrap
from pathlib import Path
from unittest import mock

from diagnose.analyzers.remedy import Remedy
from diagnose.fixes.actions import EDITORS
from diagnose.fixes.proposals import edits_by, parse_all
from diagnose.fixes.request import Request


def edit_bytes(content: bytes, action: str, **remedy) -> list[bytes]:
    line = next(number for number, text in enumerate(content.splitlines(), 1) if b"# here" in text)
    [source] = parse_all({Path("job.py"): content})
    request = Request(Remedy(action, None, **remedy), source, line, [source], cores=2, items=16)
    return [edit.content for name in EDITORS[action] for edit in edits_by(name, request)]


def edited(source: str, action: str, **remedy) -> list[str]:
    return [each.decode() for each in edit_bytes(textwrap.dedent(source).lstrip("\n").encode(), action, **remedy)]


def output_of(source: str) -> str:
    """Runs it in this process, with threads in place of processes."""
    from concurrent.futures import ThreadPoolExecutor
    from multiprocessing.pool import ThreadPool

    with (
        contextlib.redirect_stdout(io.StringIO()) as printed,
        mock.patch("multiprocessing.Pool", ThreadPool),
        mock.patch("concurrent.futures.ProcessPoolExecutor", ThreadPoolExecutor, create=True),
    ):
        exec(textwrap.dedent(source), {"__name__": "__main__"})
    return printed.getvalue()
