"""Tells the same place in two commits, though line numbers and the checkout's path have moved."""

from pathlib import PurePosixPath

from diagnose.analyzers.diagnosis import Finding
from diagnose.gate.result import Check
from diagnose.gate.rules import Acceptance, Rules
from diagnose.gate.runs import Measured
from diagnose.recording.place import Place


def _path(file: str) -> PurePosixPath:
    return PurePosixPath(file.replace("\\", "/"))


def function_key(place: Place) -> tuple[str, str]:
    return _path(place.file).name, place.function


def is_same_place(one: Place | None, in_one: Measured, other: Place | None, in_other: Measured) -> bool:
    """The same function, or the same text: either may have been edited, or moved to another file."""
    if one is None or other is None:
        return True
    text = in_one.view.source(one).split()
    return function_key(one) == function_key(other) or (bool(text) and text == in_other.view.source(other).split())


def at(place: Place | None) -> str:
    return f" at {_path(place.file).name}:{place.line}" if place else ""


def accepted(finding: Finding, rules: Rules) -> Check | None:
    """The check to report in place of a failure, if `finding` is a known one."""
    for entry in rules.accept:
        if _covers(entry, finding):
            text = f"Accepted: {finding.id}{at(finding.place)}. {entry.reason}"
            return Check(f"accepted {finding.id}", "passed", text, finding.place, notable=True)
    return None


def _covers(entry: Acceptance, finding: Finding) -> bool:
    place = finding.place
    if entry.finding != finding.id:
        return False
    if place is None:
        return entry.file is None and entry.function is None
    tail = _path(entry.file or "").parts
    is_in_file = not tail or _path(place.file).parts[-len(tail) :] == tail
    return is_in_file and entry.function in (None, place.function, place.function.rpartition(".")[2])
