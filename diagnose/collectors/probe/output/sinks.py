"""Where records go: a file of this process's own, or memory that `diagnose` empties over the network."""

from __future__ import annotations

import _json
import mmap
import os
import time
from typing import Any

from ..interrupts import raise_if_from_handler
from ..structs import to_builtins
from ..wire import Record

SEGMENT_BYTES = 1 << 20
TALLY_BYTES = 256

# The C encoder alone: importing `json` would bring `re` and `enum`, 10 ms for each process.
_encode: Any = _json.make_encoder(None, to_builtins, _json.encode_basestring_ascii, None, ":", ",", False, True, True)


def to_line(record: Record | dict[str, Any]) -> bytes:
    return "".join([*_encode(record, 0), "\n"]).encode()


class Sink:
    head_start_s = 0.0
    """The probe samples as thinly as if it had been running for this long."""

    def write(self, line: bytes) -> bool:
        """False once nobody listens, which ends the probe."""
        raise NotImplementedError

    def for_child(self) -> Sink | None:
        """The sink of a forked child; None leaves the child unwatched."""
        return None

    def open_tally(self) -> Any:
        return None


class FileSink(Sink):
    """Appends to numbered segments, which the reader deletes as it goes."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.stem = f"{folder}/{os.getpid()}-{time.perf_counter_ns():x}"
        self.segment = 0
        self.written = 0

    def exists(self) -> bool:
        return os.access(self.folder, os.F_OK)

    def for_child(self) -> Sink:
        return FileSink(self.folder)

    def write(self, line: bytes) -> bool:
        if self.written > SEGMENT_BYTES:
            if os.access(f"{self.stem}.{self.segment - 16}.jsonl", os.F_OK):
                return False
            self.segment += 1
            self.written = 0
        self.written += len(line)
        try:
            # Opened anew each time: a job that closes all descriptors could get a kept one for a file of its own.
            flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT
            descriptor = os.open(f"{self.stem}.{self.segment}.jsonl", flags, 0o600)
            try:
                return os.write(descriptor, line) == len(line)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise_if_from_handler(error)
            return error.errno in (23, 24)  # Out of descriptors, which passes.

    def open_tally(self) -> Any:
        """Shared memory for totals that outlive a kill: a pool ends its workers right after their last result."""
        descriptor = os.open(f"{self.stem}.tally", os.O_RDWR | os.O_CREAT, 0o600)
        try:
            # Real bytes, not a hole: on a full disk a hole would turn a store into SIGBUS.
            written = os.write(descriptor, bytes(TALLY_BYTES))
            return mmap.mmap(descriptor, TALLY_BYTES) if written == TALLY_BYTES else None
        finally:
            os.close(descriptor)
