"""What this machine allows, found out by trying."""

import importlib.metadata
import os
import platform
import subprocess
import sys
import tempfile
from typing import NamedTuple

from diagnose.collectors.pyspy import py_spy
from diagnose.collectors.system.local_host import LocalHost
from diagnose.collectors.system.thread_clocks import thread_clocks

_LIMITS = {
    "affinity": "CPU affinity (`taskset`, or a batch system's binding)",
    "quota": "a CPU quota (a container's `--cpus`, or a cgroup)",
    "allocation": "the batch job's allocation",
}


class Check(NamedTuple):
    name: str
    is_fine: bool
    text: str


def run_checks() -> list[Check]:
    return [_python(), _engines(), _cores(), _temporary_folder(), _proc(), *_spying()]


def _python() -> Check:
    return Check("Python", True, f"{platform.python_version()} at {sys.executable}. A job may use 3.10 to 3.14.")


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _engines() -> Check:
    versions = {name: _version(name) for name in ("dask", "distributed", "joblib", "dask-jobqueue")}
    found = ", ".join(["multiprocessing", *(f"{name} {version}" for name, version in versions.items() if version)])
    if not versions["distributed"]:
        return Check("engines", False, f"{found}. To reach a Dask cluster: pip install distributed")
    return Check("engines", True, f"{found}.")


def _cores() -> Check:
    host = LocalHost().describe()
    if host.limited_by is None:
        return Check("cores", True, f"{host.cores:g}, with no CPU quota or affinity limit.")
    text = f"{host.cores:g} of {host.machine_cores}, held there by {_LIMITS[host.limited_by]}."
    return Check("cores", False, f"{text} `os.cpu_count()` does not know: size pools for {max(int(host.cores), 1)}.")


def _temporary_folder() -> Check:
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(1 << 20))
    except OSError as error:
        return Check("temporary files", False, f"{error.strerror}. Set TMPDIR to a folder with free space.")
    return Check("temporary files", True, f"{tempfile.gettempdir()} can be written.")


def _proc() -> Check:
    if thread_clocks(os.getpid()):
        return Check("/proc", True, "gives each thread's CPU time, and its wait for a core.")
    return Check("/proc", False, "cannot be used, so waiting for a core counts as other. Only Linux has it.")


def _spying() -> list[Check]:
    needed = "It serves `attach --pid`, `run --native`, and the stack of a stuck process; nothing else needs it."
    try:
        found = Check("py-spy", True, f"{_version('py-spy') or 'found'} at {py_spy.program()}.")
    except py_spy.SpyError as error:
        return [Check("py-spy", False, f"{error} {needed}"), Check("ptrace", False, "cannot be tried without py-spy.")]
    command = [sys.executable, "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        try:
            assert child.stdout is not None
            child.stdout.readline()
            py_spy.dump(child.pid, "attach --pid PID")
        except py_spy.SpyError as error:
            return [found, Check("ptrace", False, f"{error} {needed}")]
        finally:
            child.kill()
    return [found, Check("ptrace", True, "allowed: py-spy can read your other processes.")]
