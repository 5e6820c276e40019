"""Tells the same place in two commits, though line numbers and the checkout's path have moved."""

from difflib import SequenceMatcher
from pathlib import PurePosixPath

from diagnose.analyzers.diagnosis import Finding, Stage
from diagnose.gate.result import Check
from diagnose.gate.rules import Acceptance, Rules
from diagnose.gate.runs import Measured
from diagnose.recording.place import Place

_EDITED = 0.6  # Two lines that share less of their text are different calls.
_MOST_EDITED = 20  # Each is compared with each.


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


def steps(run: Measured) -> list[Stage]:
    """The stages that can be known again in another run."""
    return [stage for stage in run.diagnosis.stages if stage.place or stage.name]


def same_stages(one: Measured, other: Measured) -> dict[int, Stage]:
    """By the index of each of `one`'s steps, that of `other`: the same text, else the most like it of those left."""
    mine, theirs = ([_signature(run, stage) for stage in steps(run)] for run in (one, other))
    blocks = SequenceMatcher(None, mine, theirs, autojunk=False).get_opcodes()
    pairs: dict[int, int] = {}
    for tag, start, end, their_start, their_end in blocks:
        if tag == "equal":
            pairs.update(zip(range(start, end), range(their_start, their_end), strict=True))
    left, their_left = _longest(one, set(pairs)), _longest(other, set(pairs.values()))
    likeness = {(a, b): _likeness(mine[a], theirs[b]) for a in left for b in their_left}
    for a, b in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[a, b] >= _EDITED and a not in pairs and b not in pairs.values():
            pairs[a] = b
    their_steps = steps(other)
    return {a: their_steps[b] for a, b in pairs.items()}


def _signature(run: Measured, stage: Stage) -> tuple[str, str]:
    text = " ".join(run.view.source(stage.place).split())
    return stage.kind, text or stage.name or at(stage.place)


def _longest(run: Measured, but: set[int]) -> list[int]:
    walls = {index: stage.wall_s for index, stage in enumerate(steps(run)) if index not in but}
    return sorted(walls, key=lambda index: -walls[index])[:_MOST_EDITED]


def _likeness(one: tuple[str, str], other: tuple[str, str]) -> float:
    return SequenceMatcher(None, one[1], other[1]).ratio() * (one[0] == other[0])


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
