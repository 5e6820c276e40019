"""What this process may use of its machine."""

from __future__ import annotations

import os
import sys
import time
from typing import Literal

CoreLimit = Literal["affinity", "quota", "allocation"] | None

_JOB_IDS = ("SLURM_JOB_ID", "LSB_JOBID", "LSB_JOBINDEX", "JOB_ID", "SGE_TASK_ID", "PBS_JOBID")
_THREAD_SETTINGS = ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMEXPR", "NUMBA")
_NO_MEMORY_LIMIT = 10**15  # cgroup v1 writes a huge number for none.


def variable(name: str) -> str:
    """Of the environment, or "". The methods of `os.environ` are Python code, which calls the job's builtins."""
    stored = getattr(os.environ, "_data", {})
    if os.name == "nt":
        return str(stored.get(name, ""))
    return str(stored.get(name.encode(), b""), "utf-8", "replace")


def disabled(source: str) -> bool:
    """`DIAGNOSE_DISABLE=proc,py-spy` leaves only what macOS and strict containers allow."""
    return source in variable("DIAGNOSE_DISABLE").lower().replace(",", " ").split()


def has_proc() -> bool:
    return sys.platform == "linux" and not disabled("proc")


def read_small(path: str) -> str:
    """A file of the kernel's, or "" if it is not there."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            return os.read(descriptor, 8192).decode("ascii", "replace")
        finally:
            os.close(descriptor)
    except OSError:
        return ""


def thread_cpu_s(native_id: int) -> float | None:
    """Of a thread of this process, on Linux. None once it has ended, where pthread_getcpuclockid would crash."""
    try:
        return time.clock_gettime(~native_id << 3 | 6)
    except OSError:
        return None


def run_queue_s(native_id: int | None) -> float | None:
    """How long a thread of this process has waited for a core so far."""
    words = read_small(f"/proc/self/task/{native_id}/schedstat").split()
    return int(words[1]) / 1e9 if len(words) > 1 else None


def host_name() -> str:
    return os.uname().nodename if hasattr(os, "uname") else variable("COMPUTERNAME") or "localhost"


def thread_settings() -> dict[str, str]:
    names = (f"{prefix}_NUM_THREADS" for prefix in _THREAD_SETTINGS)
    return {name: variable(name)[:16] for name in names if variable(name)}


def peak_rss_bytes() -> int | None:
    # Not getrusage: its peak is inherited through exec.
    _, found, rest = read_small("/proc/self/status").partition("VmHWM:") if has_proc() else ("", "", "")
    return int(rest.split()[0]) * 1024 if found else None


def usable_cores() -> tuple[float, CoreLimit]:
    """How many cores, and what holds that below the machine's count."""
    limits: list[tuple[float, CoreLimit]] = [(os.cpu_count() or 1, None)]
    if hasattr(os, "sched_getaffinity"):
        limits.append((len(os.sched_getaffinity(0)), "affinity"))
    limits += [(quota, "quota") for quota in _cgroup_quotas()]
    granted = (_number(variable("SLURM_CPUS_ON_NODE")), _lsf_cores(), _grid_engine_cores(), _pbs_cores())
    limits += [(cores, "allocation") for cores in granted if cores]
    return min(limits, key=lambda limit: limit[0])


def memory_limit(root: str = "") -> int | None:
    """In bytes, of a container or a batch job. `root` is where /proc and /sys are."""
    limits = []
    for folder, is_v1 in _cgroups("memory", root):
        names = ("memory.limit_in_bytes",) if is_v1 else ("memory.max", "memory.high")
        limits += [_number(read_small(f"{folder}/{name}").strip()) for name in names]
    return min((limit for limit in limits if 0 < limit < _NO_MEMORY_LIMIT), default=None)


def batch_job() -> list[str]:
    """The same for all processes of one batch job."""
    return [variable(name) for name in _JOB_IDS]


def _lsf_cores() -> int:
    words = variable("LSB_MCPU_HOSTS").split()
    # LSB_DJOB_NUMPROC counts the slots on all hosts.
    return _slots_here(list(zip(words[::2], words[1::2], strict=False))) or _number(variable("LSB_DJOB_NUMPROC"))


def _grid_engine_cores() -> int:
    rows = [line.split() for line in read_small(variable("PE_HOSTFILE")).splitlines()]
    # NSLOTS counts the slots on all hosts.
    return _slots_here([(row[0], row[1]) for row in rows if len(row) > 1]) or _number(variable("NSLOTS"))


def _pbs_cores() -> int:
    """Torque sets PBS_NUM_PPN. PBS Pro and OpenPBS set NCPUS, which may be the threads of only one MPI rank."""
    threads = _number(variable("NCPUS")) if variable("PBS_JOBID") else 0
    ranks = _slots_here([(host, "1") for host in read_small(variable("PBS_NODEFILE")).split()])
    return _number(variable("PBS_NUM_PPN")) or (threads and max(threads, ranks))


def _slots_here(slots: list[tuple[str, str]]) -> int:
    here = host_name().partition(".")[0]
    return sum(_number(count) for host, count in slots if host.partition(".")[0] == here)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _cgroup_quotas() -> list[float]:
    quotas = []
    for folder, is_v1 in _cgroups("cpu"):
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if is_v1 else ("cpu.max",)
        words = " ".join(read_small(f"{folder}/{name}") for name in names).split()
        if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
            quotas.append(int(words[0]) / int(words[1]))
    return quotas


def _cgroups(controller: str, root: str = "") -> list[tuple[str, bool]]:
    """The folders of this process's cgroup and of those around it, and whether each is of cgroup v1."""
    folders = []
    for line in read_small(f"{root}/proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        parts = [part for part in path.split("/") if part]
        for depth in range(len(parts) + 1):
            folders.append(("/".join([f"{root}/sys/fs/cgroup", controllers, *parts[:depth]]), bool(controllers)))
    return folders
