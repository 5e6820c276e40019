"""On the scheduler: puts an agent on each worker as it joins, and gathers their records for `diagnose` to fetch.

Each worker is asked by a coroutine of its own, so one that hangs delays no other.
"""

from __future__ import annotations

import asyncio
import pickle
import time
from typing import Any

from ..clock import unix_time
from .attachment import Attachment, Lease, Resender, clock_offset
from .owners import Owners

LEASE_S = 15.0
STEP_S = 0.1
CALLS_A_STEP = 20
CALLS_A_SECOND = 60
"""Between first and last words. Each call costs the scheduler about a third of a millisecond."""
LAST_WORDS_S = 2.0
MAX_FAILURES = 3


class _Link:
    """The way to one worker process."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.stream: str | None = None
        self.is_installed = False
        self.received = self.failures = 0
        self.offset = self.due = 0.0
        self.asked_at: float | None = None
        self.task: asyncio.Task[Any] | None = None
        self.error: str | None = None


class Relay:
    def __init__(self, scheduler: Any, orders: dict[str, Any]) -> None:
        self._scheduler, self._orders = scheduler, orders
        self._links: dict[str, _Link] = {}
        """By worker; those of one process share a link."""
        self._news: list[tuple[Any, ...]] = []
        """Stream, clock offset, number and data of each chunk."""
        self._resender = Resender()
        self._wanted = "news"
        self._attachment = Attachment(orders)
        self._lease = Lease(LEASE_S, self._expire)
        self._timer = asyncio.get_running_loop().call_soon(self._step)
        self._owners = Owners(scheduler, orders["op"])
        scheduler.handlers[orders["op"]] = self.answer

    async def answer(self, received: int = 0, clients: Any = (), wanted: str = "news") -> dict[str, Any]:
        self._lease.renew()
        self._owners.follow(clients)
        if wanted == "last":
            await self._leave()
        elif wanted == "all":
            await self._call_all("all")
            self._attachment.flush()
        news, self._news = self._news, []
        news += [(self._attachment.stream, 0.0, *chunk) for chunk in self._attachment.take()]
        return {**self._resender.reply(received, news), "unheard": self._unheard(), "own": self._owners.take()}

    def _expire(self) -> None:
        if not self._spawn(self._leave):
            self._remove()

    def _unheard(self) -> list[Any]:
        """Workers that owe an answer: address, name, host, threads, for how long, and any error."""
        now, unheard = unix_time(), []
        for address, worker in self._scheduler.workers.items():
            link = self._links.get(address) or _Link(address)
            silent_s = 0.0 if link.asked_at is None else now - link.asked_at
            if link.stream is None or link.error or silent_s >= LAST_WORDS_S:
                unheard.append([address, str(worker.name), worker.host, worker.nthreads, silent_s, link.error])
        return unheard

    def _step(self) -> None:
        if self._scheduler.status.name != "running":
            self._remove()
            return
        self._timer = asyncio.get_running_loop().call_later(STEP_S, self._step)
        workers, now = self._scheduler.workers, time.monotonic()
        if workers.keys() != self._links.keys():
            kept = {address: link for address, link in self._links.items() if link.address in workers}
            self._links = {address: kept.get(address) or _Link(address) for address in workers}
        links = self._processes()
        due = [link for link in links if link.due <= now and link.asked_at is None and link.failures < MAX_FAILURES]
        due.sort(key=lambda link: link.due)
        installed = [link for link in due if link.is_installed]
        for link in installed[:CALLS_A_STEP] + self._newcomers(due, links)[:CALLS_A_STEP]:
            link.due = now + min(max(len(links) / CALLS_A_SECOND, self._orders["every_s"]), 8.0)
            link.asked_at = unix_time()
            self._spawn(self._call, link)

    def _newcomers(self, due: list[_Link], links: list[_Link]) -> list[_Link]:
        """One at a time of those that seem to share a process: its agent's answer may cover the others."""
        if all(link.is_installed for link in due):
            return []
        workers = self._scheduler.workers
        process = {link: (workers[link.address].host, workers[link.address].pid) for link in links}
        asked = {process[link] for link in links if link.asked_at and link.stream is None}
        return list(
            {process[link]: link for link in due if not link.is_installed and process[link] not in asked}.values()
        )

    def _processes(self) -> list[_Link]:
        return [link for address, link in self._links.items() if link.address == address]

    def _spawn(self, function: Any, *args: Any) -> bool:
        """Among the scheduler's own background tasks, which it cancels when it closes."""
        try:
            self._scheduler._ongoing_background_tasks.call_soon(function, *args)
        except RuntimeError:
            return False
        return True

    async def _call(self, link: _Link) -> None:
        link.task = asyncio.current_task()
        try:
            if not link.is_installed and self._wanted == "news":
                await self._install(link)
            wanted = None
            while link.is_installed and wanted != self._wanted:  # More may be wanted by the time it answers.
                wanted = self._wanted
                await self._fetch(link)
        except Exception as error:
            link.failures += not isinstance(error, OSError)
            link.error, link.due = f"{type(error).__name__}: {error}"[:200], time.monotonic() + 2
        link.asked_at = link.task = None

    async def _install(self, link: _Link) -> None:
        orders = {key: self._orders[key] for key in ("op", "spool", "driver")}
        scope = {"parcel": self._orders["parcel"], "entry": "agent", "orders": {**orders, "worker": link.address}}
        arguments = pickle.dumps((self._orders["program"], scope), 4)
        worker = self._scheduler.rpc(link.address)
        reply = await worker.run(function=pickle.dumps(exec, 4), args=arguments, kwargs=pickle.dumps({}, 4))
        if reply["status"] != "OK":
            raise RuntimeError(reply.get("exception_text"))
        link.is_installed = True

    async def _fetch(self, link: _Link) -> None:
        asked, worker = unix_time(), self._scheduler.rpc(link.address)
        reply = await getattr(worker, self._orders["op"])(received=link.received, wanted=self._wanted)
        if reply is None:  # Its lease ran out.
            link.is_installed = False
            return
        if reply["stream"] != link.stream:
            link.stream, link.offset = reply["stream"], clock_offset(asked, reply["time"], unix_time())
        link.received, link.error, link.is_installed = reply["number"], None, not reply["left"]
        self._news += [(reply["stream"], link.offset, *chunk) for chunk in reply["news"]]
        owner = self._links.get(link.address, link)
        self._links.update({address: owner for address in reply["workers"] if address in self._links})

    async def _call_all(self, wanted: str) -> None:
        self._wanted, links = wanted, self._processes()
        for link in links:
            if link.is_installed and link.asked_at is None:
                link.asked_at = unix_time()
                self._spawn(self._call, link)
        deadline = time.monotonic() + LAST_WORDS_S + len(links) / 500
        while any(link.asked_at for link in links) and time.monotonic() < deadline:
            await asyncio.sleep(0.01)
        if self._wanted == "all":
            self._wanted = "news"

    async def _leave(self) -> None:
        self._timer.cancel()
        try:
            await self._call_all("last")
        finally:
            self._remove()

    def _remove(self) -> None:
        self._wanted = "last"
        self._timer.cancel()
        self._lease.cancel()
        for link in self._processes():
            if link.task is not None:
                link.task.cancel()  # Its agent, if it has one, leaves when its own lease ends.
        self._scheduler.handlers.pop(self._orders["op"], None)
        self._owners.close()
        self._attachment.end()
