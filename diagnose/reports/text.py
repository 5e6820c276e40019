"""Text from the job made harmless, and the wording that all reports share."""

import os
import re
import shlex
from itertools import accumulate
from pathlib import PurePath

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis, Finding, Sizing
from diagnose.gate.result import Change
from diagnose.recording.model import Run, State
from diagnose.recording.place import Place

_BLURRED_SHARE = 0.05  # Of a worker's life.

STATE_WORDS: dict[State, str] = {
    "compute": "computing",
    "serialize": "packing data (pickling)",
    "transfer": "moving data",
    "queue_wait": "waiting for work or results",
    "lock_wait": "waiting for a lock",
    "gil_wait": "waiting its turn to run Python (GIL)",
    "cpu_wait": "waiting for a free core",
    "io": "disk, network or sleep",
    "startup": "starting up",
    "other": "other",
}

GATE_WORDS = {"passed": "Gate passed", "failed": "Gate failed", "undecided": "Gate could not judge"}
ROLE_WORDS = {
    "driver": "your script",
    "feeder": "sends data",
    "collector": "receives",
    "helper": "your thread",
    "event-loop": "network",
    "manager": "shared data",
}

# Control characters, line separators, bidi overrides, surrogates, and the two characters that XML forbids.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_CODE = re.compile(r"`([^`]+)`")
_MANY_TIMES = 10  # From here on a factor reads better than a percentage.
_ONE_PERCENT = 0.01  # Less would read as no error at all.
_ONE_PER_MILLE = 0.001  # Less would read as no cost at all.


def plain(text: str) -> str:
    """One line that shows as it is: what a terminal would act on is spelled out, as in a Python string."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\t", "    "))


def code_spans(text: str) -> list[tuple[str, bool]]:
    """The pieces of a sentence, each with whether backticks marked it as code."""
    return [(piece, index % 2 == 1) for index, piece in enumerate(_CODE.split(text)) if piece]


def advice_parts(finding: Finding) -> tuple[str, list[str]]:
    """The prose of a fix, and its lines of code."""
    prose, *code = finding.advice.rstrip().split("\n")
    return prose, code


def file_name(run: Run, file: str) -> str:
    """A file as its owner would name it: from the job's directory, or from the folder of installed packages."""
    path = PurePath(file)
    if "site-packages" in path.parts:
        return str(PurePath(*path.parts[path.parts.index("site-packages") + 1 :]))
    if run.job.directory and path.is_relative_to(run.job.directory):
        return str(path.relative_to(run.job.directory))
    return file


def short_file_name(run: Run, file: str) -> str:
    """For people: also from the script's folder, if the job was started elsewhere."""
    name = PurePath(file_name(run, file))
    scripts = (PurePath(run.job.directory, word) for word in run.job.command if word.endswith(".py"))
    folder = PurePath(os.path.normpath(next(scripts, ""))).parent
    return str(name.relative_to(folder) if name.is_absolute() and name.is_relative_to(folder) else name)


def place_name(run: Run, place: Place) -> str:
    """ "train.py:58 in fit"."""
    name = f"{short_file_name(run, place.file)}:{place.line}"
    return name if place.function in ("", "<module>") else f"{name} in {place.function}"


def cited_line(run: Run, place: Place) -> str | None:
    return run.text_at(place).strip() or None


def job_name(run: Run) -> str:
    """The command, without the interpreter and the script's folder."""
    command = list(run.job.command)
    if run.job.mode == "block":
        return " ".join(command)
    if len(command) > 1 and PurePath(command[0]).name.startswith("python"):
        # An option such as -I or -c says nothing without the interpreter before it.
        if command[1] == "-m" or not command[1].startswith("-"):
            del command[0]
    if command and "://" not in command[0]:
        command[0] = PurePath(command[0]).name
    return shlex.join(command) or "job"


def job_facts(diagnosis: Diagnosis) -> list[str]:
    """What follows the job's name in a header."""
    cores = words.counted(diagnosis.cores, "core")
    facts = [words.seconds(diagnosis.run.job.wall_s)]
    if diagnosis.workers:
        at_once, in_all = most_workers_at_once(diagnosis.run), len(diagnosis.workers)
        in_turn = f" ({at_once} at a time)" if 0 < at_once < in_all else ""
        facts.append(f"{words.counted(in_all, 'worker')}{in_turn} on {cores}")
    else:
        facts.append(f"no workers, {cores}")
    if diagnosis.efficiency is not None:
        facts.append(f"{words.percent(diagnosis.efficiency)} efficient")
    return facts


def most_workers_at_once(run: Run) -> int:
    # A worker's end is known only roughly, and may seem to come after the start of the next.
    ends = [(worker.end - _BLURRED_SHARE * (worker.end - worker.start), -1) for worker in run.workers]
    changes = sorted([(worker.start, 1) for worker in run.workers] + ends)
    return max([0, *accumulate(change for _, change in changes)])


def ending(run: Run) -> str | None:
    """How the job ended, unless that was as usual."""
    job = run.job
    if job.ended_by == "timeout":
        return "The job was ended by --timeout. This is what was seen until then."
    limit_s = next((event.facts.get("seconds") for event in run.events if event.kind == "time-limit"), None)
    if isinstance(limit_s, int | float) and job.exit_code != 0:
        return (
            f"The job reached its time limit of {words.seconds(limit_s)} in SLURM, which then ends it. "
            "Ask for more with --time. This is what was seen until then."
        )
    if job.ended_by == "signal":
        return "The job was ended by a signal. This is what was seen until then."
    if job.exit_code:
        return f"The job failed with exit status {job.exit_code}. This is what was seen until then."
    if job.ended_by is None and job.mode == "run":
        return "The job was still running. This is what was seen so far."
    return None


def saving(diagnosis: Diagnosis, finding: Finding) -> str | None:
    if finding.saving_bytes and not finding.saving_s:
        return f"about {words.size(finding.saving_bytes)} could be saved"
    if not finding.saving_s:
        return None
    return f"about {words.seconds(finding.saving_s)} of {words.seconds(diagnosis.run.job.wall_s)} could be saved"


def sizing_advice(sizing: Sizing) -> str:
    enough = f"{words.counted(sizing.enough_workers, 'worker')} {'is' if sizing.enough_workers == 1 else 'are'} enough"
    return f"{enough}; beyond that the limit is {sizing.limit}. {sizing.layout}"


def what_if_points(diagnosis: Diagnosis) -> list[str]:
    return [f"{words.counted(point.workers, 'worker')} {words.seconds(point.wall_s)}" for point in diagnosis.what_if]


def change_table(changes: list[Change]) -> list[tuple[str, str, str, str]]:
    return [("", "baseline", "now", "change"), *map(_change_row, changes)]


def _change_row(change: Change) -> tuple[str, str, str, str]:
    before, after = change.spell(change.before), change.spell(change.after)
    if before in (after, change.spell(0)):
        return change.name, before, after, ""
    ratio = change.after / change.before
    return change.name, before, after, f"×{ratio:,.0f}" if ratio >= _MANY_TIMES else f"{ratio - 1:+.0%}"


def replay_error(share: float) -> str:
    return f"the model is {'under 1%' if abs(share) < _ONE_PERCENT else words.percent(abs(share))} off on this run"


def own_cost(share: float) -> str:
    amount = "under 0.1%" if share < _ONE_PER_MILLE else f"about {share:.1%}"
    return f"The probe inside the job took {amount} of its CPU time, hooks included."
