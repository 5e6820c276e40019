"""Reads a run in which a newer release has used a role, kind or state that this one does not know."""

import struct
from typing import Any

import msgspec
from msgspec import inspect

from diagnose.recording.model import MAX_BUCKETS, Run, Series

_NEUTRAL_NAMES = ("other", "message")
_UNKNOWN = object()


def with_known_names(run: object) -> object:
    """Each unknown name becomes a neutral one, or its field's default. Failing both, its entry goes."""
    return _known(run, inspect.type_info(Run))


def _known(value: object, kind: inspect.Type) -> Any:
    match kind, value:
        case inspect.LiteralType(values=names), str() if value not in names:
            return next((name for name in _NEUTRAL_NAMES if name in names), _UNKNOWN)
        case inspect.UnionType(types=members), _:
            for member in members:
                value = _known(value, member)
        case inspect.ListType(item_type=item_kind), list(items):
            known = (_known(item, item_kind) for item in items)
            return [item for item in known if item is not _UNKNOWN]
        case inspect.DictType() as dict_kind, dict(entries):
            return _known_entries(entries, dict_kind)
        case inspect.StructType(fields=fields), dict(record):
            return _known_fields(record, fields)
    return value


def _known_fields(record: dict[str, object], fields: tuple[inspect.Field, ...]) -> object:
    known = {}
    for field in fields:
        if field.name in record:
            value = _known(record[field.name], field.type)
            if value is not _UNKNOWN:
                known[field.name] = value
            elif field.required:
                return _UNKNOWN
    return known


def _known_entries(entries: dict[str, object], kind: inspect.DictType) -> dict[str, object]:
    """An unknown state's time joins `other`, so that a ledger still sums to its lifetime."""
    known: dict[str, object] = {}
    for name, value in entries.items():
        name = _known(name, kind.key_type)
        if name in known:
            known[name] = _sum(known[name], value)
        elif name is not _UNKNOWN:
            known[name] = value
    return known


def _sum(one: Any, other: Any) -> object:
    if not isinstance(one, dict):
        return one + other
    sums = [0.0] * MAX_BUCKETS
    for series in msgspec.convert([one, other], list[Series]):
        for index, (value,) in enumerate(struct.iter_unpack("<f", series.data), series.first):
            sums[index] += value
    return msgspec.to_builtins(Series(0, struct.pack(f"<{MAX_BUCKETS}f", *sums)))
