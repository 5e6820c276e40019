"""The block's own side: hooks in, hooks out."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from diagnose.collectors.launch.block.children import reach_children
from diagnose.collectors.launch.block.request import RESULT, Cell, Request, RunningCluster
from diagnose.collectors.launch.spool import Spool
from diagnose.collectors.probe import core as probe
from diagnose.collectors.probe.engines.distributed.notices import credentials
from diagnose.collectors.probe.loader import start_from_spool
from diagnose.errors import DiagnoseError
from diagnose.recording.model import Run
from diagnose.recording.storage import file

_START_HELPER = (
    "import sys; sys.path[:] = sys.argv[1:]; from diagnose.collectors.launch.block.helper import main; main()"
)
_LONGEST_FINISH_S = 120


class BlockSession:
    """Making one starts watching; `finish` ends it."""

    def __init__(self, name: str, client: Any, cells: dict[str, Cell]) -> None:
        if probe.current() is not None:
            raise DiagnoseError("an outer `diagnose.watch()` or `diagnose run` watches this process already")
        with contextlib.ExitStack() as cleanup, contextlib.ExitStack() as hooks:
            self._spool = Spool()
            cleanup.callback(self._spool.remove)
            self._helper = cleanup.enter_context(_helper())
            self._tell(Request(name, os.getpid(), self._spool.folder, _cluster_of(client), cells))
            if not cast(IO[bytes], self._helper.stdout).readline():
                raise DiagnoseError("the process that was to watch it did not start (DIAGNOSE_DEBUG=1 shows why)")
            hooks.callback(probe.stop)
            started = start_from_spool(str(self._spool.folder), late=True)
            if started:
                hooks.enter_context(reach_children(started, self._spool))
            self._hooks, self._cleanup = hooks.pop_all(), cleanup.pop_all()

    def finish(self) -> Run:
        with self._cleanup:
            ended_at = time.time()
            self._hooks.close()
            with contextlib.suppress(BrokenPipeError):
                self._tell(ended_at)
            self._helper.wait(_LONGEST_FINISH_S)
            result = Path(self._spool.folder, RESULT)
            if not result.exists():
                raise DiagnoseError("the process that watched it ended early (DIAGNOSE_DEBUG=1 shows why)")
            return file.load(result).runs[-1]

    def _tell(self, message: object) -> None:
        cast(IO[bytes], self._helper.stdin).write(pickle.dumps(message))


@contextlib.contextmanager
def _helper() -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        [sys.executable, "-c", _START_HELPER, *map(str, sys.path)],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if os.environ.get("DIAGNOSE_DEBUG") else subprocess.DEVNULL,
        start_new_session=True,  # Ctrl-C is for the block, which still gets its report.
    ) as process:
        try:
            yield process
        finally:
            process.terminate()


def _cluster_of(client: Any) -> RunningCluster | None:
    """None also for a cluster inside this process, which the probe sees anyway."""
    if client is None and "distributed" in sys.modules:
        with contextlib.suppress(ValueError):
            client = sys.modules["distributed"].Client.current()
    if client is None or client.scheduler is None or client.scheduler.address.startswith("inproc://"):
        return None
    if client.asynchronous and client.cluster is not None:
        raise DiagnoseError("the cluster shares its event loop, and could not answer while watching begins")
    address, clients = client.scheduler.address, [each.id for each in list(client._instances)]
    return RunningCluster(client._scheduler_identity["id"], address, credentials(address, client.security), clients)
