"""Learns the original job's result, and says whether a trial has the same."""

from diagnose.analyzers import words
from diagnose.fixes.outcome import Verdict
from diagnose.fixes.proof.sameness import Reference, Result
from diagnose.workflows.fixing.bench import Bench, Stopped

_CHECK_LIMIT_S = 600.0  # A check that hangs must not hold up the search for ever.


class Judge:
    def __init__(self, bench: Bench, reference: Reference, check: str | None) -> None:
        self._bench, self._reference, self._check = bench, reference, check
        self._first = reference.first

    @property
    def compared(self) -> str:
        if self._check:
            return "the exit status, and your check"
        parts = ["the exit status"]
        if lines := len(self._first.stdout.splitlines()):
            parts.append(f"{words.counted(lines, 'line')} of output")
        if self._first.files:
            parts.append(f"{words.counted(len(self._first.files), 'file')} that it wrote")
        return f"{', '.join(parts[:-1])} and {parts[-1]}"

    def require_proof(self) -> None:
        if self._check:
            return
        way_out = "or give --check a command that judges a run."
        if variation := self._reference.variation:
            raise Stopped(
                "not-comparable",
                f"The job's result cannot be compared, so no edit is kept: two runs of it differed in {variation}. "
                f"Seed its random numbers, allow for rounding with --tolerance, {way_out}",
            )
        if self._reference.proves_nothing:
            raise Stopped(
                "no-output",
                "The job has no output: it prints no result and writes no file in its folder. So a trial proves "
                f"nothing, and no edit is kept. Print the result, {way_out}",
            )

    def objection(self, result: Result) -> tuple[Verdict, str] | None:
        """For the run that has just ended."""
        if result.status and result.status != self._first.status:
            error = "".join(self._bench.last_errors()[-1:]).replace("`", "'")[:200]
            return "failed", f"it failed with `{error}`" if error else f"it failed with status {result.status}"
        if self._check and result.status == self._first.status:
            passes = self._bench.passes(self._check, _CHECK_LIMIT_S)
            return None if passes else ("changed-result", "it did not pass your check")
        difference = self._reference.difference(result)
        return ("changed-result", f"it changed {difference}") if difference else None


def require_sound_original(bench: Bench, first: Result, check: str | None) -> None:
    """For the run that has just ended. A job may end with a status other than 0 on purpose."""
    errors = bench.last_errors()
    has_crashed = first.status > 128 or any(line.startswith(("Traceback ", '  File "')) for line in errors)
    if first.status and (has_crashed or not (first.stdout or first.files)):
        reason = (
            f"The unchanged job failed in the copy, with exit status {first.status}. "
            "If it needs files above its folder, name the folder that holds them all with --project."
        )
        raise Stopped("job-failed", "\n".join([reason, *errors]))
    if check and not bench.passes(check, _CHECK_LIMIT_S):
        reason = "Your check fails for the unchanged job, so it cannot judge an edit. It must exit with 0."
        raise Stopped("check-failed", "\n".join([reason, *bench.last_errors()]))
