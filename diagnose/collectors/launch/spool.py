"""The spool: a private temporary folder that carries the probe into the job, and its records out."""

import contextlib
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from diagnose.collectors.launch.probe_archive import pack

_PREFIX = "diagnose-spool-"
_SETTLED_AFTER_S = 60


class Spool:
    def __init__(self) -> None:
        """Raises OSError if there is no room for it."""
        self.folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).absolute()
        self.boot = self.folder / "boot"
        self._lock: int | None = None
        try:
            if os.pathsep in str(self.folder):
                raise OSError(0, f"its path holds a '{os.pathsep}'")
            pack(self.boot)
            with contextlib.suppress(OSError):  # Not every file system has locks.
                self._lock = _lock(self.folder)
        except OSError:
            self.remove()
            raise

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """`inherited`, with our probe in place of that of any diagnose around us."""
        entries = inherited["PYTHONPATH"].split(os.pathsep) if inherited.get("PYTHONPATH") else []
        kept = [entry for entry in entries if not Path(entry).parent.name.startswith(_PREFIX)]
        return {**inherited, "PYTHONPATH": os.pathsep.join([str(self.boot), *kept])}

    def is_intact(self) -> bool:
        return (self.boot / "sitecustomize.py").exists()

    def remove(self) -> None:
        """This is also what tells the probes to stop."""
        # Renamed first, or a live probe could add a file between the last unlink and the rmdir.
        doomed = self.folder
        with contextlib.suppress(OSError):
            doomed = self.folder.rename(f"{self.folder}.old")
        shutil.rmtree(doomed, ignore_errors=True)
        if sys.pycache_prefix:
            shutil.rmtree(Path(sys.pycache_prefix, *self.folder.parts[1:]), ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def remove_abandoned(self) -> None:
        """Remove the spools of runs that were killed with their whole process group."""
        if self._lock is None:
            return
        for folder in self.folder.parent.glob(_PREFIX + "*"):
            with contextlib.suppress(OSError):
                status = folder.lstat()
                if status.st_uid == os.getuid() and time.time() - status.st_mtime > _SETTLED_AFTER_S:
                    # A lock says nothing about a run on another host that shares this folder.
                    if (folder / "boot" / _host_mark()).exists():
                        os.close(_lock(folder))
                        shutil.rmtree(folder, ignore_errors=True)


def _host_mark() -> str:
    return f"locked-on-{os.uname().nodename}"


def _lock(folder: Path) -> int:
    """A descriptor that says, for as long as it is open, that the spool is in use."""
    if sys.platform == "win32":
        raise OSError("no flock")
    import fcntl

    descriptor = os.open(folder / "boot" / _host_mark(), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
