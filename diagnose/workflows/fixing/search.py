"""Diagnose, try the edits, keep one that is proved, and again while that pays."""

import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from diagnose.analyzers import words
from diagnose.fixes.actions import remedies_to_try
from diagnose.fixes.outcome import Attempt, Edit, Outcome
from diagnose.fixes.proof import speed
from diagnose.fixes.proof.sameness import Reference, Result
from diagnose.fixes.proposals import parse_all, proposals
from diagnose.recording.model import Run
from diagnose.workflows.fixing.bench import Bench, Stopped, Version
from diagnose.workflows.fixing.judge import Judge, require_sound_original
from diagnose.workflows.messages import say
from diagnose.workflows.outputs import diagnose

USUAL_RUNS = 10  # Two to learn, three to choose, four to prove, and one to diagnose again.
_RUNS_TO_PROVE = 3
_TRIAL_LIMIT = 1.25  # Times the time to beat. A run that is this slow has lost, and may hang.
_KNOWN_LIMIT, _SLACK_S = 5, 30  # For a version that has run before, which only a hang should end.


class Search:
    """Making one runs the original job twice. All that is learned goes into `outcome` at once."""

    def __init__(self, bench: Bench, outcome: Outcome, script: Path, check: str | None, tolerance: float) -> None:
        self._bench, self._outcome, self._script = bench, outcome, script
        self._tried: set[tuple[Path, str]] = set()
        first = bench.run({}, "the job as it is")
        assert first is not None  # It has no limit of its own.
        outcome.exit_code, self._best_s = first.status, first.wall_s
        require_sound_original(bench, first, check)
        second, self._run = self._diagnose("the job as it is, to diagnose it")
        outcome.original = outcome.diagnosis
        code = "\n".join(bench.workspace.sources[path].decode(errors="replace") for path in self._files().values())
        self._judge = Judge(bench, Reference(first, second, code, tolerance), check)

    def improve(self) -> None:
        while any(self._try(finding, edits) for finding, edits in self._proposals()):
            self._outcome.diagnosis = None
            _, self._run = self._diagnose("the job with the edit, to diagnose it again")

    @property
    def _known_limit_s(self) -> float:
        return _KNOWN_LIMIT * self._best_s + _SLACK_S

    def _diagnose(self, what: str) -> tuple[Result, Run]:
        recorded = self._bench.record(self._outcome.edited, what, self._known_limit_s)
        if recorded is None:
            raise Stopped("not-comparable", "The job hung or could not be recorded. `diagnose run` may say why.")
        self._outcome.diagnosis = diagnose(recorded[1])
        return recorded

    def _files(self) -> dict[str, Path]:
        """The user's files that took part in the run, by the recording's names for them; the script first."""
        run, workspace = self._run, self._bench.workspace
        places = [*run.frames, *(entry.place for entry in run.submissions), *(group.place for group in run.groups)]
        names = [str(workspace.relocation.to_copy(self._script)), *run.sources]
        names += [place.file for place in places if place and place.user]
        found = {name: workspace.relocation.to_original((workspace.here / name).resolve()) for name in names}
        return {name: path for name, path in found.items() if path and path in workspace.sources}

    def _proposals(self) -> Iterator[tuple[str, list[Edit]]]:
        assert self._outcome.diagnosis is not None
        remedies = remedies_to_try(self._outcome.diagnosis)
        files = self._files() if remedies else {}
        current = {**self._bench.workspace.sources, **self._outcome.edited}
        parsed = {source.path: source for source in parse_all({path: current[path] for path in files.values()})}
        sources = {name: parsed[path] for name, path in files.items() if path in parsed}
        for finding, remedy in remedies:
            for edits in proposals(remedy, self._run, sources):
                if new := [edit for edit in edits if self._key(edit) not in self._tried]:
                    yield finding, new

    def _key(self, edit: Edit) -> tuple[Path, str]:
        """The same for the same idea, though other edits have moved its line since."""
        before = self._outcome.edited.get(edit.file, self._bench.workspace.sources[edit.file])
        return edit.file, f"{edit.summary} {before.splitlines()[edit.line - 1].strip()!r}"

    def _try(self, finding: str, variants: list[Edit]) -> bool:
        """Whether one of them was kept."""
        self._judge.require_proof()
        if not self._outcome.attempts:
            self._outcome.compared = self._judge.compared
            in_all = words.seconds(USUAL_RUNS * self._best_s)
            say(f"  One run takes {words.seconds(self._best_s)}, so expect about {in_all} in all.")
        self._tried.update(map(self._key, variants))
        self._bench.need(2 * _RUNS_TO_PROVE - 1, self._best_s / 2)
        place = len(self._outcome.attempts)
        self._outcome.attempts.append(Attempt(finding, variants[0]))
        self._outcome.attempts[place] = best = self._choose(finding, variants)
        if best.verdict == "unfinished":
            self._prove(best)
        return best.verdict == "kept"

    def _choose(self, finding: str, variants: list[Edit]) -> Attempt:
        """One run each. Returns the fastest that is still in the race, or else the first that ran."""
        attempts: list[Attempt] = []
        best: Attempt | None = None
        for edit in variants:
            attempts.append(attempt := Attempt(finding, edit))
            to_beat_s = best.after_s[0] if best else self._best_s
            if not self._run_edited(attempt, "try", to_beat_s if best else _TRIAL_LIMIT * to_beat_s + 1):
                if attempt.verdict == "changed-result":
                    break  # Its variants would too, or be right by luck.
            elif speed.gains(to_beat_s, attempt.after_s[0]):
                best = attempt
            else:
                _reject_as_no_gain(attempt, [self._best_s])
        if attempts[-1].verdict == "changed-result":
            return attempts[-1]
        return best or min(attempts, key=lambda attempt: attempt.verdict == "failed")

    def _prove(self, attempt: Attempt) -> None:
        """The two versions take turns, so that a machine which drifts favours neither."""
        attempt.before_s = [self._best_s]
        is_faster = None
        while is_faster is None:
            before = self._bench.run(self._outcome.edited, "compare: without it", self._known_limit_s)
            if before is None or self._judge.objection(before):
                attempt.verdict, attempt.reason = "changed-result", "the job's result varies even without it"
                return
            attempt.before_s.append(before.wall_s)
            if not self._run_edited(attempt, "compare", 2 * max(attempt.before_s) + 1):
                return
            if len(attempt.after_s) >= _RUNS_TO_PROVE:
                is_faster = speed.is_faster(attempt.before_s, attempt.after_s)
        if is_faster:
            attempt.verdict, attempt.reason = "kept", ""
            self._best_s = median(attempt.after_s)
        else:
            _reject_as_no_gain(attempt, attempt.before_s)
            self._best_s = median(attempt.before_s)

    def _run_edited(self, attempt: Attempt, step: str, limit_s: float) -> bool:
        """Whether it ended in time with the same result. If not, the attempt says why."""
        edit = attempt.edit
        version: Version = {**self._outcome.edited, edit.file: edit.content}
        what = f"{os.path.relpath(edit.file)}:{edit.line}  {edit.summary}" if step == "try" else "with it"
        result = self._bench.run(version, f"{step}: {what}", limit_s)
        if result is None:
            attempt.verdict, attempt.reason = "too-slow", f"it was ended after {words.seconds(limit_s)}"
        elif objection := self._judge.objection(result):
            attempt.verdict, attempt.reason = objection
        else:
            attempt.after_s.append(result.wall_s)
        return attempt.verdict == "unfinished"


def _reject_as_no_gain(attempt: Attempt, before_s: list[float]) -> None:
    times = " → ".join(words.seconds(median(each)) for each in (before_s, attempt.after_s))
    attempt.verdict, attempt.reason, attempt.before_s = (
        "no-gain",
        f"it gained nothing beyond the noise ({times})",
        before_s,
    )
