"""Requests to a scheduler, with no `Client`: the cluster lists no new one, and nothing that it sends is unpickled."""

import asyncio
import logging
import ssl
import time
from typing import Any
from urllib.parse import urlsplit

from diagnose.collectors.dask_cluster.refusals import explain
from diagnose.collectors.dask_cluster.target import TLS_FLAGS, Target
from diagnose.collectors.probe.remote.attachment import clock_offset
from diagnose.errors import DiagnoseError, NotDeliveredError

CONNECT_S = 4.0


class RefusedError(Exception):
    """The scheduler answered a request with an error."""


class Connection:
    def __init__(self, target: Target) -> None:
        from distributed import Security

        for name in ("distributed", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.target = target
        self.identity: dict[str, Any] = {}
        self._comm: Any = None
        try:
            security = Security(**target.security) if isinstance(target.security, dict) else target.security
            self._arguments = (security or Security()).get_connection_args("client")
        except (OSError, ValueError) as error:
            reason = error.reason if isinstance(error, ssl.SSLError) else error
            raise DiagnoseError(
                f"The TLS files cannot be used ({reason or 'not PEM'}). Check {TLS_FLAGS}, or Dask's own TLS settings."
            ) from None
        self._address = target.address
        if target.gateway_cluster:
            # A gateway's proxy picks the scheduler by the server name in the TLS greeting.
            self._address = f"tls://{urlsplit(target.address).netloc}"
            self._arguments["server_hostname"] = f"daskgateway-{target.gateway_cluster}"
        if self._address.startswith("tls://") and self._arguments.get("ssl_context") is None:
            raise DiagnoseError(f"{target.address} needs TLS credentials. Give {TLS_FLAGS}.")

    async def open(self) -> None:
        """Raises a `DiagnoseError` that says what is at the address, if no scheduler is."""
        try:
            self.identity = await asyncio.wait_for(self.describe(patience_s=2.5), CONNECT_S)
        except Exception as error:
            self.close()
            raise NotDeliveredError(await explain(self.target, error)) from None
        if "workers" not in self.identity:
            scheduler = self.identity.get("scheduler")
            way_out = f"Its scheduler is at {scheduler}." if scheduler else "Give the scheduler's address."
            raise NotDeliveredError(f"{self.target.address} is a Dask worker or nanny, not a scheduler. {way_out}")

    async def describe(self, patience_s: float = CONNECT_S) -> dict[str, Any]:
        if self._comm is None:
            await self._connect(patience_s)
        identity: dict[str, Any] = await self.ask("identity")
        if identity.get("n_workers", 0) > len(identity.get("workers", ())):  # Some releases list only five.
            identity = await self.ask("identity", n_workers=-1)
        return identity

    async def ask(self, op: str, **arguments: Any) -> Any:
        """OSError if the scheduler is gone."""
        if self._comm is None:
            await self._connect(CONNECT_S)
        try:
            await self._comm.write({"op": op, "reply": True, **arguments})
            reply = await self._comm.read()
        except BaseException:
            self.close()  # Or the next request would get this one's answer.
            raise
        if isinstance(reply, dict) and reply.get("status") in ("error", "uncaught-error"):
            raise RefusedError(str(reply.get("exception_text"))[:300])
        return reply

    async def offset_by(self, op: str, **arguments: Any) -> tuple[Any, float]:
        """The reply to a request that holds the scheduler's `time`, and what brings that clock to ours."""
        asked = time.time()
        reply = await self.ask(op, **arguments)
        return reply, clock_offset(asked, reply["time"], time.time()) if reply else 0.0

    def close(self) -> None:
        comm, self._comm = self._comm, None
        if comm is not None:
            comm.abort()

    async def _connect(self, patience_s: float) -> None:
        from distributed.comm import connect

        self._comm = await connect(self._address, timeout=patience_s, deserialize=False, **self._arguments)
