"""One setting of a gate, from a flag, a file or a marker, read or refused in one line."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import cast

from diagnose.analyzers.findings import FINDING_IDS
from diagnose.errors import DiagnoseError
from diagnose.gate.rules import ANY, Acceptance
from diagnose.recording.model import STATES, State

_SECONDS = {"": 1.0, "s": 1.0, "ms": 1e-3, "m": 60.0, "min": 60.0, "h": 3600.0}
_BYTES = {"b": 1.0} | {
    f"{prefix}{suffix}": float(base**power)
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1000), ("ib", 1024))
}
_QUANTITY = re.compile(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*([a-z%]*)\s*")
_SMALLEST_BARE_BYTES = 100_000


def one_of(where: str, what: str, word: object, known: Iterable[str]) -> str:
    choices = list(known)
    if word in choices:
        return str(word)
    spelt = str(word).lower()
    near = [choice for choice in choices if len(spelt) > 1 and choice.startswith(spelt)]
    near = near or get_close_matches(spelt, choices, n=1)
    hint = f"Did you mean {near[0]}?" if near else f"Choose from: {', '.join(choices)}."
    raise DiagnoseError(f"{where}: there is no {what} '{word}'. {hint}")


def finding_ids(where: str, value: object) -> tuple[str, ...]:
    words = _words(value)
    if words == ["none"] or value == []:
        return ()
    return tuple(_finding_id(where, word, ANY) for word in words or [""])


def _finding_id(where: str, word: str, *also: str) -> str:
    if word in (*FINDING_IDS, *also):
        return word
    from diagnose.analyzers.findings.catalogue import CATALOGUE  # Slow to import; only the hint needs its order.

    return one_of(where, "finding", word, (*CATALOGUE, *also))


def share(where: str, value: object, most: float = 1.0) -> float:
    number, unit = _quantity(where, value, ("", "%"), "a share, as in 0.8 or 80%")
    if unit == "%":
        number /= 100
    elif most < number <= 100:
        raise DiagnoseError(
            f"{where} is a share, so {number:g} would mean {number:.0%}. Did you mean {number / 100:g}?"
        )
    if number > most:
        raise DiagnoseError(f"{where} is a share from 0 to {most:g}, as in 0.8, not {value}.")
    return number


def duration(where: str, value: object) -> float:
    number, unit = _quantity(where, value, _SECONDS, "a time, as in 90, 90s or 5min")
    return number * _SECONDS[unit]


def size(where: str, value: object) -> float:
    number, unit = _quantity(where, value, ("", *_BYTES), "a size, as in 500MB or 2GiB")
    if not unit and 0 < number < _SMALLEST_BARE_BYTES:
        raise DiagnoseError(f"{where} needs a unit. Did you mean {number:g}MB?")
    return number * _BYTES.get(unit, 1.0)


def state_shares(where: str, value: object) -> dict[State, float]:
    """A table, or words like `serialize=0.1`."""
    if not isinstance(value, dict):
        pairs = [word.partition("=") for word in _words(value)]
        if not pairs or not all(equals for _, equals, _ in pairs):
            raise DiagnoseError(f"{where} needs a state and its share, as in serialize=0.1.")
        value = {state.strip(): limit for state, _, limit in pairs}
    return {
        cast(State, one_of(where, "state", str(state).replace("-", "_"), STATES)): share(f"{where} {state}", limit)
        for state, limit in value.items()
    }


def acceptances(where: str, value: object) -> tuple[Acceptance, ...]:
    entries = value if isinstance(value, list) else [value]
    return tuple(_acceptance(where, entry) for entry in entries)


def text(where: str, value: object) -> str:
    if not isinstance(value, str) or "\0" in value:
        raise DiagnoseError(f"{where} needs some text in quotes, not {value!r}.")
    if not value.strip():
        raise DiagnoseError(f"{where} is empty. Give it a value.")
    return value


def _acceptance(where: str, entry: object) -> Acceptance:
    if isinstance(entry, dict):
        known = ("finding", "reason", "file", "function")
        fields = {one_of(where, "key", key, known): text(f"{where} {key}", item) for key, item in entry.items()}
        if "finding" in fields and "reason" in fields:
            _finding_id(where, fields["finding"])
            if re.search(r":\d+$", fields.get("file", "")):
                raise DiagnoseError(f'{where}: line numbers move. Give the file alone, and add function = "NAME".')
            return Acceptance(**fields)
    raise DiagnoseError(f'{where} needs a finding and a reason, as in {{ finding = "io-bound", reason = "why" }}.')


def _words(value: object) -> list[str]:
    items = value if isinstance(value, list | tuple) else [value]
    return [word.strip() for item in items for word in str(item).split(",") if word.strip()]


def _quantity(where: str, value: object, units: Iterable[str], example: str) -> tuple[float, str]:
    found = _QUANTITY.fullmatch(str(value).lower()) if isinstance(value, str | int | float) else None
    try:
        if found and found[2] in units and 0 <= float(found[1]) < math.inf:
            return float(found[1]), found[2]
    except ValueError:
        pass
    raise DiagnoseError(f"{where} needs {example}, not '{value}'.")
