"""Which scheduler to reach, and with what credentials."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from diagnose.errors import DiagnoseError, NotDeliveredError

_EXAMPLE = "as in `diagnose attach tcp://host:8786`"
TLS_FLAGS = "--tls-ca-file, --tls-cert and --tls-key"


@dataclass(frozen=True)
class Target:
    address: str
    security: Any = field(default_factory=dict, repr=False)
    """A `distributed.Security`, or arguments for one."""
    scheduler_file: Path | None = None

    @property
    def gateway_cluster(self) -> str | None:
        """Its name, if it is behind a Dask Gateway."""
        parts = urlsplit(self.address)
        return parts.path.strip("/") if parts.scheme == "gateway" else None


def find_target(address: str | None, scheduler_file: Path | None, tls: dict[str, Path | None]) -> Target:
    """From what the user typed, or else from Dask's configuration."""
    for path in filter(None, tls.values()):
        if not path.is_file():
            raise DiagnoseError(f"There is no file {path}. Check the paths given to {TLS_FLAGS}.")
    security = {name: str(path) for name, path in tls.items() if path}
    if address is None and scheduler_file is None:
        address, scheduler_file = _configured()
    if scheduler_file is not None:
        address = _address_in(scheduler_file)
    target = Target(_checked(str(address), wants_tls=bool(security)), security, scheduler_file)
    if target.gateway_cluster and not security:
        return Target(target.address, _gateway_credentials(target.gateway_cluster))
    return target


def _gateway_credentials(name: str) -> dict[str, str]:
    """Asked for as the user's own scripts do, by Dask's `gateway` settings."""
    try:
        from dask_gateway import Gateway  # type: ignore[import-not-found, import-untyped, unused-ignore]
    except ImportError:
        raise DiagnoseError(
            "A gateway:// address needs dask-gateway. Install it beside diagnose: pip install dask-gateway"
        ) from None
    try:
        # Without `with`: a `Gateway` closes itself when it is dropped, and a second closing prints an error.
        cluster = Gateway().get_cluster(name)
    except Exception as error:
        raise NotDeliveredError(
            f"The gateway gave no credentials for the cluster {name} ({error}). Check the name, and that "
            "DASK_GATEWAY__ADDRESS or Dask's `gateway` settings say where the gateway is and how to log in."
        ) from None
    if cluster.security is None:
        raise NotDeliveredError(f"The cluster {name} is {cluster.status.name.lower()}. Attach while it is running.")
    certificate, key = cluster.security.tls_cert, cluster.security.tls_key
    return {"tls_ca_file": certificate, "tls_client_cert": certificate, "tls_client_key": key}


def _configured() -> tuple[str | None, Path | None]:
    import dask.config

    address, file = dask.config.get("scheduler-address", None), dask.config.get("scheduler-file", None)
    if not address and not file:
        raise DiagnoseError(f"Say what to attach to: a scheduler, {_EXAMPLE}, or --scheduler-file FILE, or --pid PID.")
    return (address, None) if address else (None, Path(file))


def _address_in(file: Path) -> str:
    try:
        with file.open("rb") as opened:
            return str(json.loads(opened.read(1 << 24))["address"])
    except FileNotFoundError:
        raise DiagnoseError(
            f"There is no scheduler file {file}. A scheduler writes it when it starts and deletes it when it ends: "
            "check the path, and that the batch job has started."
        ) from None
    except OSError as error:
        raise DiagnoseError(f"Cannot read {file}: {error.strerror}. Give the scheduler's address instead.") from None
    except (ValueError, KeyError, TypeError):
        raise DiagnoseError(
            f"{file} is not a scheduler file. Give the one named in `dask scheduler --scheduler-file`."
        ) from None


def _checked(address: str, wants_tls: bool) -> str:
    if address.isdecimal():
        raise DiagnoseError(
            f"'{address}' is no address. For a process, use --pid {address}; for a port, host:{address}."
        )
    if address.endswith(".json") and "://" not in address:
        raise DiagnoseError(f"For a scheduler file, use --scheduler-file {address}.")
    scheme, _, place = address.rpartition("://")
    if scheme == "inproc":
        raise DiagnoseError("An inproc:// cluster cannot be reached from outside its process. Use --pid PID.")
    try:
        parts = urlsplit(f"//{place}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or re.search(r"\s", address):
        raise DiagnoseError(f"'{address}' is not a scheduler's address. Give host and port, {_EXAMPLE}.")
    host = f"[{host}]" if ":" in host else host
    if scheme in ("http", "https"):
        raise DiagnoseError(
            f"{address} looks like the dashboard. Give the scheduler's address, which the dashboard shows under Info: "
            f"most often tcp://{host}:8786."
        )
    if scheme == "gateway" and not parts.path.strip("/"):
        raise DiagnoseError(f"{address} names no cluster. Give all of `cluster.scheduler_address`: gateway://host/NAME")
    place = (place if port is not None else f"{host}:8786{parts.path}").rstrip("/")
    return f"{scheme or ('tls' if wants_tls else _default_scheme())}://{place}"


def _default_scheme() -> str:
    import dask.config

    if dask.config.get("distributed.comm.require-encryption", None):
        return "tls"
    return str(dask.config.get("distributed.comm.default-scheme", "tcp"))
