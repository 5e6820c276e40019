"""The user's hot lines in words, by stage."""

from msgspec import Struct

from diagnose.analyzers import words
from diagnose.analyzers.diagnosis import Diagnosis, HotLine
from diagnose.reports import text

HEADING = "Your lines that took the most time"
_LONGEST_REMARK = 32  # A longer one would crowd the stage's own code out of 80 columns.
_TELLING_ELSEWHERE = 0.25  # Of its time in the stage. Less may have spilled over from this stage to the next.
_INEXACT = (
    "Lines marked ~ are not exact: they were seen only from inside the job, where time shows up a few lines late, or "
    "in the caller of the function that spent it."
)
_HOW_TO_GET_EXACT = " Exact lines need `diagnose run` on Linux, with ptrace rights, and code that computes for a while."


class LineRow(Struct, frozen=True):
    stage: str
    """Empty in a job of one step."""
    seconds: str
    where: str
    code: list[str]
    """The line; of a span, each of its lines that is known."""
    facts: str
    gain: str
    is_exact: bool


def line_rows(diagnosis: Diagnosis, most_stages: int, most_lines: int) -> list[LineRow]:
    """`most_lines` of each of the longest stages; in a job of one step, the run's."""
    stages = [stage for stage in diagnosis.stages if stage.hot_lines]
    if len(stages) < 2:
        return _rows(diagnosis, "", diagnosis.hot_lines)
    longest = sorted(stages, key=lambda stage: -stage.wall_s)[:most_stages]
    rows = []
    for stage in sorted(longest, key=lambda stage: stage.start_s):
        name = stage.name or "between tasks"
        if stage.place:
            name = f"{text.short_file_name(diagnosis.run, stage.place.file)}:{stage.place.line}"
        rows += _rows(diagnosis, name, stage.hot_lines[:most_lines])
    return rows


def caveat(diagnosis: Diagnosis, rows: list[LineRow]) -> str:
    exact = [row.is_exact for row in rows]
    if all(exact):
        return ""
    samples = [sample for worker in diagnosis.run.workers for sample in worker.samples]
    samples += [sample for thread in diagnosis.run.threads for sample in thread.samples]
    was_read_from_outside = any(exact) or any(sample.outside_share for sample in samples)
    return _INEXACT if was_read_from_outside else _INEXACT + _HOW_TO_GET_EXACT


def remark(diagnosis: Diagnosis, line: HotLine) -> str:
    """For the stage table: "71% of it in `tip`, etl.py:7"."""
    name = line.place.function
    share, where = words.percent(line.share or 0.0), _lines(diagnosis, line)
    named = f"{share} of it in `{name}`, {where}"
    return f"{share} of it at {where}" if name.startswith("<") or len(named) > _LONGEST_REMARK else named


def _lines(diagnosis: Diagnosis, line: HotLine) -> str:
    numbers = "{}-{}".format(*line.span) if line.span else str(line.place.line)
    return f"{'' if line.is_exact else '~'}{text.short_file_name(diagnosis.run, line.place.file)}:{numbers}"


def _rows(diagnosis: Diagnosis, stage: str, lines: list[HotLine]) -> list[LineRow]:
    """A gain is that of the whole line. One that is listed in two states has it once."""
    places = [line.place for line in lines]
    gains = ("" if line.place in places[:rank] else _gain(line) for rank, line in enumerate(lines))
    return [_row(diagnosis, stage, line, gain) for line, gain in zip(lines, gains, strict=True)]


def _row(diagnosis: Diagnosis, stage: str, line: HotLine, gain: str) -> LineRow:
    where = _lines(diagnosis, line)
    if line.place.function not in ("", "<module>"):
        where += f" in {line.place.function}"
    code = line.span_code or list(filter(None, [text.cited_line(diagnosis.run, line.place)]))
    return LineRow(stage, words.seconds(line.seconds), where, code, _facts(line), gain, line.is_exact)


def _facts(line: HotLine) -> str:
    facts = [] if line.state == "compute" else [text.STATE_WORDS[line.state]]
    if line.call:
        facts.append(f"mostly in `{line.call}`")
    if line.native_share is not None:
        facts.append(f"{words.percent(1 - line.native_share)} Python, {words.percent(line.native_share)} native")
    return ", ".join(facts)


def _gain(line: HotLine) -> str:
    if line.gain_if_halved_s is None or line.gain_if_free_s is None:
        return ""
    if not line.holds_job_up:
        return "The job does not wait for it: making it faster gains nothing."
    halved, free = words.seconds(line.gain_if_halved_s), words.seconds(line.gain_if_free_s)
    gains = f"gains {halved} if it is twice as fast, {free} if it is free."
    if line.elsewhere_s > _TELLING_ELSEWHERE * line.seconds:
        return f"It takes {words.seconds(line.elsewhere_s)} more in other stages. The job {gains}"
    return f"The job {gains}"
