"""Which scheduler to reach, and with what credentials."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from diagnose.errors import DiagnoseError

_EXAMPLE = "as in `diagnose attach tcp://host:8786`"
TLS_FLAGS = "--tls-ca-file, --tls-cert and --tls-key"


@dataclass(frozen=True)
class Target:
    address: str
    security: Any = field(default_factory=dict, repr=False)
    """A `distributed.Security`, or arguments for one."""
    scheduler_file: Path | None = None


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
    return Target(_checked(str(address), wants_tls=bool(security)), security, scheduler_file)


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
    place = place.rstrip("/") if port is not None else f"{host}:8786"
    return f"{scheme or ('tls' if wants_tls else _default_scheme())}://{place}"


def _default_scheme() -> str:
    import dask.config

    if dask.config.get("distributed.comm.require-encryption", None):
        return "tls"
    return str(dask.config.get("distributed.comm.default-scheme", "tcp"))
