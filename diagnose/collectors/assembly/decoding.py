"""Reads one line that a probe wrote."""

import msgspec

from diagnose.collectors.probe import wire

_decoder: msgspec.json.Decoder[wire.AnyRecord] = msgspec.json.Decoder(wire.AnyRecord)


def decode(line: bytes) -> wire.AnyRecord | None:
    """None for a line that is cut or corrupt."""
    # File names that are not UTF-8 arrive as lone surrogates, which JSON readers refuse.
    if b"\\udc" in line and b"\\ud8" not in line:
        line = line.replace(b"\\udc", b"\\u00")
    try:
        return _decoder.decode(line)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
