"""What fixes would save, each replayed in the parts of the run where its fault was found."""

from collections import defaultdict

from msgspec import Struct

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.parts import Part
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.replay.model import Replay
from diagnose.analyzers.timeline.totals import Totals

_NO_GAIN = 0.25  # Of the time that is lost.

Fix = dict[Part, Remedy]
"""The part that loses the most comes first."""


class Saving(Struct, frozen=True):
    seconds: float
    follows_another: bool
    """An earlier fix has taken time out of the same stages."""


class Savings:
    def __init__(self, whole: Part, can_play: bool = True) -> None:
        """Unless `can_play`, only the savings that the findings state themselves are known."""
        self._whole, self._can_play = whole, can_play
        self._replays: dict[Part, Replay] = {}
        self._applied: defaultdict[Part, list[Remedy]] = defaultdict(list)
        self._saved: Totals[Part] = Totals()
        """By the replay of each part, as if no other part had been replayed."""

    def replay(self, part: Part) -> Replay:
        if part not in self._replays:
            self._replays[part] = Replay(part.view, self._can_play)
        return self._replays[part]

    def is_in_vain(self, part: Part, finding: Finding) -> bool:
        gain = self.replay(part).gain([finding.remedy]) if finding.remedy else None
        return gain is not None and gain < _NO_GAIN * finding.lost_s

    def alone(self, fix: Fix, share: float = 1.0) -> float | None:
        """None if the replay cannot be trusted where it matters most.

        `share` is this fix's part of a cost that the replay can only take out whole.
        """
        gains = [self.replay(part).gain([remedy]) for part, remedy in fix.items()]
        return None if gains[0] is None else share * sum(filter(None, gains))

    def apply(self, fix: Fix, share: float = 1.0) -> Saving:
        """What `fix` adds to those applied so far, so that no second is promised twice."""
        seconds, follows_another = 0.0, False
        for part, remedy in fix.items():
            overlapping = [other for other in self._applied if other is not part and self._whole in (part, other)]
            follows_another |= bool(overlapping or self._applied[part])
            self._applied[part].append(remedy)
            added = max(self._gain(part, self._applied[part]) - self._saved[part], 0.0)
            if share < 1:
                added = min(added, share * self._gain(part, [remedy]))
            self._saved[part] += added
            # The whole run and a part are replayed apart, so each shrinks by the share that the other has saved.
            seconds += added * (1 - sum(self._saved[other] for other in overlapping) / self._whole.view.wall_s)
        return Saving(seconds, follows_another)

    def _gain(self, part: Part, remedies: list[Remedy]) -> float:
        return self.replay(part).gain(remedies) or 0.0
