"""The role of each process, from what it said of itself and from its place in the tree."""

from diagnose.collectors.assembly.stream import Stream
from diagnose.collectors.assembly.totals.process import ProcessTotals
from diagnose.recording.model import ProcessRole


def process_roles(
    processes: list[ProcessTotals], streams: list[Stream], submitters: set[int], root_pid: int | None
) -> list[ProcessRole]:
    schedulers = {stream.process.index for stream in streams if stream.has_scheduler}
    dask_workers = [stream.process for stream in streams if stream.dask_workers]
    nannies = {(process.host, process.parent_pid) for process in dask_workers if process.role}
    probed = {(process.host, process.pid) for process in processes if process.python}

    def role_of(process: ProcessTotals) -> ProcessRole:
        if process.role:
            return process.role
        if process.index in submitters or (process.pid == root_pid and process.python and process.host is None):
            return "driver"
        if process.index in schedulers:
            return "scheduler"
        if process in dask_workers:
            return "worker"
        if (process.host, process.pid) in nannies:
            return "nanny"
        return "driver" if process.python and (process.host, process.parent_pid) not in probed else "other"

    return [role_of(process) for process in processes]
