"""The network link between two hosts that holds the workers up."""

from msgspec import Struct

from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.timeline.totals import Totals

_SLOW_BYTES_PER_S = 130e6  # Gigabit Ethernet, or less. Dask moves several times this over a cluster's fast network.
_LEAST_SHARE = 0.25  # Of the workers' wait for data. A link that took less is not the reason for it.
_PACKING_SHARE = 0.5  # Of a transfer's time. With more, it is slow to pack and unpack, on any network.


class Link(Struct, frozen=True):
    sender: str
    receiver: str
    bytes_per_s: float
    slow_links: int
    """How many are slow, this one included."""
    best_bytes_per_s: float
    """Of all links."""

    @property
    def stands_out(self) -> bool:
        return self.best_bytes_per_s > _SLOW_BYTES_PER_S


def slow_link(view: Timeline) -> Link | None:
    """Of the slow ones, the one that took the most time."""
    run = view.run
    if len(view.host_cores) < 2:
        return None
    hosts: dict[object, str] = {worker.address: run.processes[worker.process].host for worker in run.workers}
    sizes: Totals[tuple[str, str]] = Totals()
    times: Totals[tuple[str, str]] = Totals()
    for facts in (event.facts for event in run.events if event.kind == "transfer"):
        sender, receiver = hosts.get(facts.get("peer")), hosts.get(facts.get("address"))
        size, seconds = facts.get("bytes"), facts.get("seconds")
        if sender and receiver and sender != receiver and isinstance(size, int) and isinstance(seconds, float):
            sizes[sender, receiver] += size
            times[sender, receiver] += seconds
    rates = {pair: sizes[pair] / seconds for pair, seconds in times.items() if seconds > 0}
    slow = [pair for pair, rate in rates.items() if 0 < rate < _SLOW_BYTES_PER_S]
    # Events are a sample, so the ledgers tell how long the waits were.
    waits = Totals.of((run.processes[w.process].host, w.ledger.totals.get("transfer", 0.0)) for w in run.workers)
    waited_s = sum(waits[host] for host in {receiver for _, receiver in slow})
    packing_s = sum(worker.background_s.get("serialize", 0.0) for worker in run.workers)
    if not slow or waited_s < _LEAST_SHARE * view.total("transfer") or packing_s > _PACKING_SHARE * waited_s:
        return None
    worst = max(slow, key=lambda pair: times[pair])
    return Link(*worst, rates[worst], len(slow), max(rates.values()))
