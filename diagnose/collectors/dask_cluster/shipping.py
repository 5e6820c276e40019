"""The probe as source text: bytecode would crash a cluster that runs another Python."""

import json
import pickle
import zlib
from pathlib import Path
from typing import Any

_PROBE = Path(__file__).parent.parent / "probe"
_LOADER = _PROBE / "loader.py"


def install_request(orders: dict[str, Any]) -> dict[str, bytes]:
    """Arguments for the scheduler's `run_function`. The pickles hold only `exec` by name, text and numbers."""
    files = [file for file in sorted(_PROBE.rglob("*.py")) if file != _LOADER]
    sources = {file.relative_to(_PROBE).as_posix(): file.read_text("utf-8") for file in files}
    parcel = zlib.compress(json.dumps(sources).encode())
    program = f"{_LOADER.read_text('utf-8')}\nstart_from_parcel(parcel, entry, orders)\n"
    scope = {"parcel": parcel, "entry": "relay", "orders": {**orders, "parcel": parcel, "program": program}}
    return {"function": pickle.dumps(exec, 4), "args": pickle.dumps((program, scope), 4), "kwargs": pickle.dumps({}, 4)}
