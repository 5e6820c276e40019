"""Why an address gave no scheduler, in one line with the way out."""

import asyncio
import socket
import ssl
from urllib.parse import urlsplit

from diagnose.collectors.dask_cluster.target import TLS_FLAGS, Target

_LISTEN_S = 1.0


async def explain(target: Target, error: BaseException) -> str:
    address, parts = target.address, urlsplit(target.address)
    if target.gateway_cluster:
        return f"The gateway does not lead to {address}. Check that the cluster runs, and its `scheduler_address`."
    if parts.scheme not in ("tcp", "tls"):
        return f"Cannot reach {address}: {error or 'no answer'}. Most schedulers have an address like tcp://host:8786."
    if "encryption required" in str(error):
        return f"Dask's settings require encryption. Use tls://{parts.netloc}."
    try:
        speaker = await _speaker_at(str(parts.hostname), parts.port or 0)
    except socket.gaierror:
        return f"The host '{parts.hostname}' is unknown. Check its spelling, or give its IP address."
    except (OSError, asyncio.TimeoutError) as failure:
        if target.scheduler_file:
            return (
                f"No scheduler answers at {address}, which {target.scheduler_file} names. "
                "The file may be left from an earlier job: check that the scheduler still runs."
            )
        if isinstance(failure, ConnectionRefusedError):
            return f"Nothing listens at {address}. Check that the scheduler runs; it prints its address as it starts."
        return f"{address} cannot be reached. If a firewall is in between, run diagnose there, or tunnel with `ssh -L`."
    if speaker == "http":
        return (
            f"{address} is a web server, probably the dashboard. Give the scheduler's address, which the dashboard "
            f"shows under Info: most often tcp://{parts.hostname}:8786."
        )
    if speaker == "dask" and parts.scheme == "tls":
        return f"The scheduler at {parts.netloc} does not use TLS. Use tcp://{parts.netloc}, without TLS options."
    if speaker == "tls" and parts.scheme == "tcp":
        return f"{parts.netloc} seems to need TLS. Use tls://{parts.netloc} with {TLS_FLAGS}."
    if speaker == "tls":
        return f"TLS with {address} failed{_tls_reason(error)}. {TLS_FLAGS} must be from the cluster's own authority."
    return (
        f"{address} does not answer as a Dask scheduler. Check the port (most often 8786); "
        "if it is right, the scheduler is too busy: try again."
    )


async def _speaker_at(host: str, port: int) -> str:
    """Dask speaks first; a web server answers a request; TLS hangs up on one."""
    reader, writer = await asyncio.wait_for(asyncio.open_connection(host, port), 1.5 * _LISTEN_S)
    try:
        greeting = await _read(reader, _LISTEN_S / 2)
        if greeting is not None:
            return "dask" if b"pickle-protocol" in greeting else "other"
        writer.write(b"HEAD / HTTP/1.0\r\n\r\n")
        answer = await _read(reader, _LISTEN_S)
        if answer is None:
            return "other"
        return "http" if answer.startswith(b"HTTP/") else "tls" if answer[:1] in (b"", b"\x15") else "other"
    finally:
        writer.close()


async def _read(reader: asyncio.StreamReader, seconds: float) -> bytes | None:
    try:
        return await asyncio.wait_for(reader.read(1024), seconds)
    except asyncio.TimeoutError:
        return None
    except OSError:
        return b""


def _tls_reason(error: BaseException | None) -> str:
    while error is not None:
        if isinstance(error, ssl.SSLCertVerificationError):
            return " (its certificate is not signed by that authority)"
        error = error.__cause__ or error.__context__
    return ""
