"""The hosts of a cluster, from what each worker there may use."""

from collections import defaultdict

from diagnose.collectors.probe.wire import Allowance
from diagnose.recording.model import Host


class RemoteHosts:
    def __init__(self) -> None:
        self._allowances: defaultdict[str, dict[str, Allowance]] = defaultdict(dict)

    def note(self, host: str, allowance: Allowance) -> None:
        self._allowances[host][allowance.shared_by] = allowance

    def beside(self, local: Host, is_used: bool) -> list[Host]:
        """`is_used`: processes of the job run on the local host."""
        hosts = {name: _host(name, list(allowances.values())) for name, allowances in self._allowances.items()}
        if not hosts or (is_used and local.name not in hosts):
            hosts[local.name] = local
        return list(hosts.values())


def _host(name: str, allowances: list[Allowance]) -> Host:
    """Batch jobs on one machine each have cores and memory of their own, so those add up."""
    machine = allowances[0].machine_cores
    cores = min(sum(each.cores for each in allowances), machine or 1e6)
    limited_by = allowances[0].limited_by if cores != machine else None
    memory = sum(each.memory_limit or 0 for each in allowances)
    return Host(name, cores, limited_by, machine, memory_limit_bytes=memory or None)
