"""Keeps a report from pulling its reader in two directions."""

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.remedy import Cost, Remedy

_LARGER_TASKS = {"larger-chunks", "batch"}
_FEWER_TASKS = _LARGER_TASKS | {"one-step"}
_SMALLER_TASKS = {"smaller-chunks", "split", "deal-out", "more-pieces"}
_LESS_MEMORY = {"more-memory", "free-memory"}
_MORE_WORKERS = {"more-threads", "more-tasks-and-threads"}
_FEWER_WORKERS = {"fewer-workers", "one-worker", "unnest-pools"}
_WORTH_READING = 0.25  # Of the alarm's saving. A smaller note only distracts from it.

# Memory and workers belong to the whole job. The size of tasks may differ from line to line.
_OPPOSED_ANYWHERE = [
    (_LESS_MEMORY, _LARGER_TASKS | _MORE_WORKERS | {"keep-results"}),
    (_MORE_WORKERS, _FEWER_WORKERS | {"use-processes", "add-processes", "use-cluster"}),
]
_OPPOSED_AT_ONE_LINE = [(_LARGER_TASKS, _SMALLER_TASKS | {"submit-together"})]
# These edits say nothing of their direction, but the cost that they remove does.
_PLAIN_EDITS = ("set-option", "append-call")
_DIRECTIONS: dict[Cost | None, str] = {
    "dispatch": "larger-chunks",
    "long-tasks": "more-pieces",
    "spill": "free-memory",
    "repeats": "keep-results",
}


def reconcile(ranked: list[Finding]) -> list[Finding]:
    """Of two opposed fixes, the one ranked lower gives way: a note is dropped, and an alarm keeps only its evidence."""
    kept: list[Finding] = []
    for finding in ranked:
        rival = next((earlier for earlier in kept if _are_opposed(earlier, finding)), None)
        if not finding.is_alarm and (rival or any(_is_dwarfed(finding, earlier) for earlier in kept)):
            continue
        if any(_is_wait_for_each(finding, earlier) for earlier in kept):
            continue
        if rival:
            finding.advice = f'Fix "{rival.title}" first, and measure again: the usual fix here would work against it.'
            finding.remedy = finding.saving_s = None
        kept.append(finding)
    return kept


def _is_wait_for_each(finding: Finding, other: Finding) -> bool:
    """Where the job waits for each result, a task's whole round trip looks like the cost of handing it out."""
    actions = [each.remedy and each.remedy.action for each in (finding, other)]
    return finding.place == other.place and actions[0] in _FEWER_TASKS and actions[1] == "submit-together"


def _is_dwarfed(note: Finding, other: Finding) -> bool:
    """What is left over beside a large fault in the same stage will have changed once that is fixed."""
    if not (other.is_alarm and note.saving_s is not None and set(note.stages) <= set(other.stages)):
        return False
    return note.saving_s < _WORTH_READING * (other.saving_s or other.lost_s)


def _direction(remedy: Remedy) -> str:
    if remedy.action in _PLAIN_EDITS:
        return _DIRECTIONS.get(remedy.removes, remedy.action)
    return remedy.action


def _are_opposed(one: Finding, other: Finding) -> bool:
    if not (one.remedy and other.remedy):
        return False
    actions = {_direction(one.remedy), _direction(other.remedy)}
    pairs = _OPPOSED_ANYWHERE + (_OPPOSED_AT_ONE_LINE if one.place == other.place else [])
    return any(actions & left and actions & right for left, right in pairs)
