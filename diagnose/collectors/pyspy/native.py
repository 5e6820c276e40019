"""`run --native`: py-spy samples the frames of compiled code, and they are hung beneath the probe's Python stacks."""

import struct
from collections import Counter, defaultdict

from msgspec.structs import replace

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.pyspy import py_spy
from diagnose.recording.model import Gap, Run, Sample, Thread, Worker
from diagnose.recording.place import Place

_SECONDS, _RATE = 10, 25
_AGAIN = "run --native ..."
_MOST_FAILURES = 5
_POLLS_BEFORE_CHECK = 3
_MOST_TAILS, _DEEPEST = 12, 32
_Tail = tuple[py_spy.Frame, ...]


def _is_python(frame: py_spy.Frame) -> bool:
    return frame[0].endswith((".py", ">"))


class NativeSampler:
    def __init__(self, pid: int, assembler: Assembler) -> None:
        self._pid, self._assembler = pid, assembler
        self._tails: defaultdict[tuple[str, int], Counter[_Tail]] = defaultdict(Counter)
        """By the innermost Python line."""
        self._recorder: py_spy.Recorder | None = None
        self._failures = 0
        self._polls = 0
        self._was_denied = False
        self._error = "py-spy took no samples: the job was too short, or it needs ptrace rights (`diagnose doctor`)."
        assembler.amendments.append(self._amend)

    def poll(self) -> None:
        if self._recorder and self._recorder.has_ended():
            self.close()
        self._polls += 1
        try:
            # A recorder that loses its rights goes on in silence, and once the job has ended nobody can tell why.
            if self._recorder and self._polls == _POLLS_BEFORE_CHECK:
                py_spy.check_rights(self._pid, _AGAIN)
            if self._recorder is None and self._failures < _MOST_FAILURES:
                self._recorder = py_spy.Recorder(self._pid, _SECONDS, _RATE, _AGAIN, native=True)
        except (py_spy.SpyError, OSError) as error:
            self._note_failure(error)

    def close(self) -> None:
        recorder, self._recorder = self._recorder, None
        try:
            for thread in recorder.finish() if recorder else ():
                for stack, count in Counter(thread.stacks).items():
                    self._count(stack, count)
        except py_spy.SpyError as error:
            self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        self._failures += 1
        # What follows a denial is only its symptom.
        if not self._was_denied:
            self._error = str(error)
        self._was_denied |= isinstance(error, py_spy.DeniedError)

    def _count(self, stack: py_spy.Stack, count: int) -> None:
        depth = max((at for at, frame in enumerate(stack) if _is_python(frame)), default=None)
        if depth is not None and not stack[depth][0].startswith("<diagnose"):
            # One frame for a function, however deep it recurses and whichever of its lines runs.
            tail = tuple(dict.fromkeys((file, 0, name) for file, _, name in stack[depth + 1 :]))
            self._tails[stack[depth][:2]][tail[:_DEEPEST]] += count

    def _amend(self, run: Run) -> None:
        if not self._tails:
            if self._recorder is None:
                run.gaps.append(Gap("no-native", f"the frames of compiled code. {self._error}"))
            return
        frames = {place: index for index, place in enumerate(run.frames)}
        stacks = {tuple(stack): index for index, stack in enumerate(run.stacks)}
        owners: list[Worker | Thread] = [*run.workers, *run.threads]
        for owner in owners:
            owner.samples = [part for sample in owner.samples for part in self._split(run, sample, frames, stacks)]
        run.frames, run.stacks = list(frames), [list(stack) for stack in stacks]

    def _split(
        self, run: Run, sample: Sample, frames: dict[Place, int], stacks: dict[tuple[int, ...], int]
    ) -> list[Sample]:
        path = run.stacks[sample.stack]
        innermost = run.frames[path[-1]] if path else None
        tails = self._tails.get((innermost.file, innermost.line)) if innermost else None
        if not tails or sample.state != "compute":
            return [sample]
        parts, left = [], 1.0
        for tail, count in tails.most_common(_MOST_TAILS):
            if tail:
                added = [frames.setdefault(Place(file, line, name, False), len(frames)) for file, line, name in tail]
                stack = stacks.setdefault((*path, *added), len(stacks))
                parts.append(_part_of(sample, stack, count / tails.total()))
                left -= count / tails.total()
        return [*parts, _part_of(sample, sample.stack, max(left, 0.0))]


def _part_of(sample: Sample, stack: int, share: float) -> Sample:
    part = replace(sample, stack=stack, seconds=sample.seconds * share)
    if sample.when:
        values = [value * share for (value,) in struct.iter_unpack("<f", sample.when.data)]
        part.when = replace(sample.when, data=struct.pack(f"<{len(values)}f", *values))
    return part
