"""One run in the copy, away from the terminal, of which no process is left afterwards."""

import contextlib
import os
import subprocess
import threading
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import psutil

from diagnose.collectors.launch import cleanup
from diagnose.errors import DiagnoseError

_MARK = "DIAGNOSE_TRIAL"


class Streams(NamedTuple):
    stdin: Path
    stdout: Path
    stderr: Path


class Ending(NamedTuple):
    status: int | None
    """As a shell gives it; None if the time ran out."""
    wall_s: float


def run_trial(
    command: list[str], folder: Path, environment: Mapping[str, str], streams: Streams, limit_s: float | None
) -> Ending:
    mark = uuid.uuid4().hex
    older = set(psutil.pids())
    began = time.perf_counter()
    process = _start(command, folder, {**environment, _MARK: mark}, streams)
    try:
        # `wait` with a timeout polls, which would blur the time.
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        waiter.join(limit_s)
        wall_s, code = time.perf_counter() - began, process.returncode
    finally:
        cleanup.end(cleanup.with_descendants(_processes_of(process.pid, mark, older)))
    if code is None:
        return Ending(None, wall_s)
    return Ending(code if code >= 0 else 128 - code, wall_s)


def _start(
    command: list[str], folder: Path, environment: Mapping[str, str], streams: Streams
) -> "subprocess.Popen[bytes]":
    with streams.stdin.open("rb") as stdin, streams.stdout.open("wb") as stdout, streams.stderr.open("wb") as stderr:
        try:
            return subprocess.Popen(
                command, cwd=folder, env=environment, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
            )
        except OSError as error:
            raise DiagnoseError(f"Cannot start {command[0]}: {error.strerror}. Check --python.") from None


def _processes_of(leader: int, mark: str, older: set[int]) -> list[psutil.Process]:
    """Those in its session, and those that left it but still carry its mark."""
    found = []
    for pid in sorted(set(psutil.pids()) - older):
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            session = os.getsid(pid) if hasattr(os, "getsid") else pid
            if session == leader or process.environ().get(_MARK) == mark:
                found.append(process)
    return found
