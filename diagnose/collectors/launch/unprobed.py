"""Why a Python process of the job has no probe, and how to give it one."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePath

import psutil

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.assembly.unprobed import UNKNOWN_REASON
from diagnose.collectors.system.process_readers import program_of
from diagnose.collectors.system.readings import ProcessReading

_PYTHON = re.compile(r"(python|pypy)[\d.]*t?", re.IGNORECASE)
_TOO_OLD = re.compile(r"(python|pypy)(2|3\.\d(?!\d))", re.IGNORECASE)
# The first look at a new process may come before its exec, and show the command line of its parent.
_LOOKS = 3

_FLAGS = {
    "I": "-I makes Python ignore PYTHONPATH, which carries the probe. Leave it out, or use -s (and -P, from 3.11).",
    "E": "-E makes Python ignore PYTHONPATH, which carries the probe. Leave it out.",
    "S": "-S keeps Python from importing `sitecustomize`, which starts the probe. Leave it out.",
}
_CLEARED = (
    "PYTHONPATH, which carries the probe, was removed from the environment. "
    "Pass it on, or put `env -i` before `diagnose run`."
)
_REPLACED = (
    "PYTHONPATH, which carries the probe, was replaced. Set it before `diagnose run`, "
    "or add to it in a shell: PYTHONPATH=FOLDER:$PYTHONPATH"
)
_SHADOWED = (
    "Another `sitecustomize` comes before the probe's on PYTHONPATH. Put its folder last: PYTHONPATH=$PYTHONPATH:FOLDER"
)
_NESTED = "Another diagnose inside the job has its probe there. See that one's report."
_OLD = "The probe needs Python 3.10 or later. Run the job with a newer one."
_OTHER_USER = "Another user cannot read the probe's private folder. Run diagnose as the job's user."


class UnprobedWatcher:
    """Passes the sampler's readings on, and notes how each Python process was started while that can be read."""

    def __init__(self, assembler: Assembler, command: Sequence[str], root_pid: int, boot: Path) -> None:
        self._assembler, self._boot = assembler, boot
        self._looks: Counter[int] = Counter()
        self._reasons = assembler.unprobed_reasons
        # The command may be over before the first look.
        if reason := _reason_in_command(command):
            self._reasons[root_pid] = reason

    def observe(self, reading: ProcessReading) -> None:
        self._assembler.observe(reading)
        if reading.is_python and self._looks[reading.pid] < _LOOKS:
            self._looks[reading.pid] += 1
            with contextlib.suppress(psutil.Error, OSError):
                self._look(psutil.Process(reading.pid))

    def process_gone(self, pid: int, time: float) -> None:
        self._assembler.process_gone(pid, time)
        del self._looks[pid]

    def _look(self, process: psutil.Process) -> None:
        if hasattr(os, "geteuid") and process.uids().effective not in (0, os.geteuid()):
            self._reasons[process.pid] = _OTHER_USER
            return
        program, environment, command = str(program_of(process)), process.environ(), process.cmdline()
        # Both are empty once it has ended, and the command line is read last.
        if command:
            reason = _reason_in_python([program, *command[1:]]) or _reason_in_path(
                environment.get("PYTHONPATH"), self._boot
            )
            self._reasons[process.pid] = reason or UNKNOWN_REASON


def _reason_in_command(command: Sequence[str]) -> str | None:
    """None unless it is Python, or `env` before Python."""
    at = next((at for at, word in enumerate(command) if _PYTHON.fullmatch(PurePath(word).name)), None)
    if at is None or (at > 0 and PurePath(command[0]).name != "env"):
        return None
    before = command[1:at]
    if reason := _reason_in_python(command[at:]):
        return reason
    if any(word.startswith("PYTHONPATH=") for word in before):
        return _REPLACED
    if any(word in ("-", "-i", "--ignore-environment") or word.endswith("PYTHONPATH") for word in before):
        return _CLEARED
    return UNKNOWN_REASON


def _reason_in_python(command: Sequence[str]) -> str | None:
    if _TOO_OLD.match(PurePath(command[0]).name):
        return _OLD
    given = _flags(command[1:])
    return " ".join(reason for flag, reason in _FLAGS.items() if flag in given) or None


def _flags(arguments: Sequence[str]) -> set[str]:
    """The interpreter's own one-letter options, however they are joined. What follows the script is the script's."""
    flags: set[str] = set()
    words = iter(arguments)
    for word in words:
        if word in ("-", "--") or not word.startswith("-"):
            break
        if word == "--check-hash-based-pycs":
            next(words, None)
        if word.startswith("--"):
            continue
        # These four take the rest of the word as their value, or else the next word.
        letters, option, value = [*re.split("([cmWX])", word[1:], maxsplit=1), "", ""][:3]
        flags.update(letters)
        if option in ("c", "m"):
            break
        if option and not value:
            next(words, None)
    return flags


def _reason_in_path(python_path: str | None, boot: Path) -> str | None:
    if not python_path:
        return _CLEARED
    entries = python_path.split(os.pathsep)
    if any(Path(entry).match("diagnose-spool-*/boot") and Path(entry) != boot for entry in entries):
        return _NESTED
    if str(boot) not in entries:
        return _REPLACED
    for entry in entries[: entries.index(str(boot))]:
        if Path(entry, "sitecustomize.py").exists() or Path(entry, "sitecustomize").is_dir():
            return _SHADOWED
    return None
