"""Starts a job with the probe on its path. It imports little, so that the rest can load while the job starts."""

from pathlib import Path

import psutil

from diagnose.collectors.launch.job_process import JobProcess, inherited_environment
from diagnose.collectors.launch.spool import Spool
from diagnose.collectors.system.local_host import LocalHost
from diagnose.recording.model import Gap


class Launch:
    """Making one starts the job. A `Session` takes it over."""

    def __init__(self, command: list[str], timeout_s: float | None) -> None:
        self.command = command
        self.directory = _working_directory()
        self.host = LocalHost()
        self.older_pids = psutil.pids()
        self.spool, self.gap = _make_spool()
        inherited = inherited_environment()
        environment = self.spool.environment(inherited) if self.spool else inherited
        try:
            self.job = JobProcess(command, environment, timeout_s, self.spool.folder if self.spool else None)
        except BaseException:
            if self.spool:
                self.spool.remove()
            raise


def _make_spool() -> tuple[Spool | None, Gap | None]:
    try:
        return Spool(), None
    except OSError as error:
        reason = error.strerror or "its files could not be written"
        return None, Gap(
            "no-spool",
            f"the inside of the job, since diagnose could not use a temporary folder ({reason}). "
            "Set TMPDIR to a folder with free space.",
        )


def _working_directory() -> str:
    try:
        return str(Path.cwd())
    except OSError:
        return ""
