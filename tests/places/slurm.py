"""A SLURM of one node, with its own key, settings and state."""

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from tests.support.cluster import end
from tests.support.command import wait_until

_SETTINGS = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket=/run/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def ask(*command: object) -> str:
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60).stdout.strip()


def sbatch(folder: Path, script: str, *options: str) -> str:
    """Gives the job's id. Its output goes to slurm.out."""
    return ask("sbatch", "--parsable", "--chdir", folder, "--output", "slurm.out", *options, "--wrap", script)


def await_empty_queue(timeout: float = 60) -> None:
    wait_until(lambda: not ask("squeue", "--noheader"), timeout)


@contextlib.contextmanager
def slurm_in(folder: Path) -> Iterator[None]:
    settings, key = folder / "slurm.conf", folder / "munge.key"
    settings.write_text(_SETTINGS.format(folder=folder, host=socket.gethostname().partition(".")[0]))
    key.write_bytes(os.urandom(64))
    key.chmod(0o600)
    files = [f"--key-file={key}", "--socket=/run/munge.socket", "--pid-file=/run/munge.pid", "--seed-file=/run/seed"]
    with contextlib.ExitStack() as stack, (folder / "slurm.log").open("w") as log:

        def start(*command: str) -> None:
            stack.callback(end, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log))

        # SLURM resolves no name, not even its own, on a host whose only address is 127.0.0.1.
        subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
        stack.callback(subprocess.run, ["ip", "address", "delete", "127.0.0.2/8", "dev", "lo"])
        stack.enter_context(mock.patch.dict(os.environ, SLURM_CONF=str(settings)))
        start("munged", "--foreground", "--force", *files)
        wait_until(Path("/run/munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%T") == "idle", 30)
        yield
