"""Runs py-spy, and reads what it prints."""

import contextlib
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from diagnose.collectors.system.switches import is_disabled

Frame = tuple[str, int, str]
"""File, line and function."""
Stack = tuple[Frame, ...]
"""Outermost first."""

_DUMP_S = 5.0
_PROFILE_NAME = re.compile(r'(?:Process (\d+) )?Thread (\w+)(?: "(.*)")?', re.DOTALL)
_DENIED = re.compile("permission denied|not permitted|requires root|access is denied", re.IGNORECASE)
_NONE_FOUND = re.compile("no python processes found", re.IGNORECASE)
_UNKNOWN_PYTHON = re.compile("version|find a python interpreter", re.IGNORECASE)
_MOST_TRIED = 4


class SpyError(Exception):
    """The message says why py-spy cannot look, and how to change that."""


class DeniedError(SpyError):
    """The system does not let py-spy read the process."""


class ThreadStacks(NamedTuple):
    pid: int
    id: int
    """The system's, where py-spy can tell; otherwise Python's."""
    name: str
    stacks: list[Stack]
    """In order of time."""
    holds_gil: bool = False


def program() -> str:
    if is_disabled("py-spy"):
        raise SpyError("py-spy is switched off by DIAGNOSE_DISABLE.")
    found = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")
    if found is None:
        raise SpyError(f"py-spy is missing. Install it: {shlex.quote(sys.executable)} -m pip install py-spy")
    return found


def ptrace_scope() -> int | None:
    try:
        return int(Path("/proc/sys/kernel/yama/ptrace_scope").read_text())
    except (OSError, ValueError):
        return None


def how_to_get_rights(command: str) -> str:
    """`command` is what to run again, without the word diagnose."""
    if sys.platform == "win32":
        return f"Run `diagnose {command}` in a terminal that was opened with 'Run as administrator'."
    again = f"sudo {shlex.quote(sys.executable)} -m diagnose {command}"
    scope = ptrace_scope()
    if scope == 3:
        return (
            "This kernel forbids it until it restarts (ptrace_scope is 3). Use `diagnose run`, which needs no rights."
        )
    if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        return f"Start the container with `--cap-add SYS_PTRACE`, and run `{again}`."
    if scope:
        return f"Allow it with `sudo sysctl kernel.yama.ptrace_scope=0`, or run `{again}`."
    return f"Run `{again}`."


def dump(pid: int, again: str) -> list[ThreadStacks]:
    """One look, which does not pause the process. `again` is as for `how_to_get_rights`."""
    command = [program(), "dump", "--pid", str(pid), "--json", "--full-filenames", "--nonblocking"]
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_DUMP_S, check=False)
        if done.returncode == 0:
            return [
                ThreadStacks(
                    pid,
                    thread["os_thread_id"] or thread["thread_id"],
                    thread["thread_name"] or "",
                    [tuple((each["filename"], each["line"], each["name"]) for each in reversed(thread["frames"]))],
                    thread["owns_gil"],
                )
                for thread in json.loads(done.stdout)
            ]
    except (OSError, ValueError, KeyError, subprocess.TimeoutExpired) as error:
        raise SpyError(f"py-spy failed ({type(error).__name__}).") from None
    raise _failure(done.stderr, again)


def check_rights(pid: int, again: str) -> None:
    """Raises DeniedError if the process, or one of its first children, may not be read."""
    processes = []
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        processes = [root, *root.children(recursive=True)]
    for process in processes[:_MOST_TRIED]:
        try:
            dump(process.pid, again)
        except DeniedError:
            if _is_alive(process):  # No right lets anyone read one that has ended.
                raise
        except SpyError:
            continue
        else:
            return


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _failure(stderr: bytes, again: str) -> SpyError:
    text = stderr.decode(errors="replace").strip()
    if _DENIED.search(text):
        return DeniedError(f"Reading another process needs ptrace rights. {how_to_get_rights(again)}")
    reason = text.partition("\n")[0].removeprefix("Error: ")[:200]
    if _NONE_FOUND.search(reason):
        return SpyError(
            "py-spy found no Python process that it could read. `diagnose doctor` tests it on this machine."
        )
    if _UNKNOWN_PYTHON.search(reason):
        return SpyError(f"py-spy failed ({reason}). A newer one may know this Python: pip install -U py-spy")
    return SpyError(f"py-spy failed ({reason or 'no message'}). `diagnose doctor` tests it on this machine.")


def _start_apart(command: list[str], output: IO[bytes], errors: IO[bytes]) -> "subprocess.Popen[bytes]":
    """Out of the reach of the user's Ctrl-C."""
    null = subprocess.DEVNULL
    if sys.platform == "win32":
        command, flags = [*command, "--output", output.name], subprocess.CREATE_NEW_PROCESS_GROUP
        return subprocess.Popen(command, stdin=null, stdout=null, stderr=errors, creationflags=flags)
    command, kept = [*command, "--output", f"/dev/fd/{output.fileno()}"], [output.fileno()]
    return subprocess.Popen(command, stdin=null, stdout=null, stderr=errors, pass_fds=kept, start_new_session=True)


class Recorder:
    """Samples a process and its children for a few seconds. So short a life leaves nothing if diagnose is killed."""

    def __init__(self, pid: int, seconds: int, rate: int, again: str, native: bool = False) -> None:
        self._pid, self._again = pid, again
        command = [program(), "record", "--pid", str(pid), "--duration", str(seconds), "--rate", str(rate)]
        command += ["--full-filenames", "--format", "speedscope"]
        command += ["--native"] if native else ["--nonblocking", "--idle"]
        if not (native and sys.platform == "win32"):  # There py-spy refuses the two together.
            command.append("--subprocesses")
        self._profile, self._errors = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        self.began = time.time()
        self._process = _start_apart(command, self._profile, self._errors)

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def finish(self) -> list[ThreadStacks]:
        """Ends it early if need be."""
        was_running = not self.has_ended()
        with contextlib.suppress(OSError):  # Windows can send it only within a console.
            self._process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGINT))
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()
        self._process.wait()
        with self._profile, self._errors:
            self._profile.seek(0)
            self._errors.seek(0)
            try:
                return self._threads(self._profile.read())
            except (ValueError, KeyError):
                if was_running or self._process.returncode == 0:
                    return []
                # With --subprocesses, py-spy takes a process that it may not read for one that is not Python.
                check_rights(self._pid, self._again)
                raise _failure(self._errors.read(), self._again) from None

    def _threads(self, text: bytes) -> list[ThreadStacks]:
        profile, threads = json.loads(text), []
        frames = [(each["file"] or "", each["line"] or 0, each["name"]) for each in profile["shared"]["frames"]]
        for thread in profile["profiles"]:
            if named := _PROFILE_NAME.fullmatch(thread["name"]):
                paths = [tuple(path) for path in thread["samples"]]
                stacks = {path: tuple(frames[at] for at in path if frames[at][0]) for path in set(paths)}
                pid = int(named[1] or self._pid)
                threads.append(ThreadStacks(pid, int(named[2], 0), named[3] or "", [stacks[path] for path in paths]))
        return threads
