"""What a report says of a loop and its loader, whatever the fault."""

from pathlib import PurePath

from diagnose.analyzers.attribution.pipelines.loading import Loading
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.source import call_at
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.place import Place

_TELLING_SHARE = 0.25  # A part that holds less does not explain the wait.
_USUAL_ARGUMENTS = 3  # The data, the size of an item, and whether to shuffle.


class LoaderWords:
    def __init__(self, view: View, loading: Loading) -> None:
        self.view, self.loading, self.consumer = view, loading, loading.consumer
        self.loader = api_of(self.consumer.api).loader
        self.loop = f"The loop at {short(self.consumer.place)}" if self.consumer.place else "The loop"

    def items(self) -> str:
        return counted(self.consumer.items, self.loader.item, self.loader.items)

    def each(self, total_s: float) -> str:
        return seconds(total_s / max(self.consumer.items, 1))

    def waiting(self) -> str:
        consumer = self.consumer
        return (
            f"{self.loop} waits {seconds(consumer.wait_s)} for its {self.items()}, and works for only "
            f"{percent(consumer.work_s / self.loading.loop_s)} of its time."
        )

    def making(self) -> str:
        """Who makes an item, how long that takes, and where the time goes."""
        loading, producers = self.loading, self.consumer.producers
        who = f"one of {counted(producers, 'worker')}" if producers > 1 else "the worker"
        if not producers:
            who = "the main process itself"
        text = f"A {self.loader.item} takes {who} {self.each(loading.making_s)} to make"
        if loading.making_blocked_s > loading.making_cpu_s:
            text += ", mostly waiting on disk, network or sleep"
        line, line_share = self.hot_line()
        if line and line_share >= _TELLING_SHARE:
            doing = ", which collates it" if line.function == self.consumer.collate else ""
            text += f"; {percent(line_share)} of that is at {short(line)} in `{line.function}`{doing}"
        elif self.collating_share() >= _TELLING_SHARE:
            text += f"; {percent(self.collating_share())} of that is collating"
        return f"{text}."

    def hot_line(self) -> tuple[Place | None, float]:
        """The user's line that holds most of the making, and its share."""
        lines: Totals[Place | None] = Totals()
        for stack, spent_s in self._stacks_in_loader():
            lines[own_line(stack)] += spent_s
        total_s = max(sum(lines.values()), 1e-9)
        lines.pop(None, None)
        return next(((line, spent_s / total_s) for line, spent_s in lines.most_common(1)), (None, 0.0))

    def collating_share(self) -> float:
        def is_collating(place: Place) -> bool:
            return PurePath(place.file).name == self.loader.collating_file or place.function == self.consumer.collate

        collating = Totals.of((any(map(is_collating, stack)), spent_s) for stack, spent_s in self._stacks_in_loader())
        return collating[True] / max(sum(collating.values()), 1e-9)

    def with_options(self, values: dict[str, object]) -> str:
        """The line that makes the loader, as it would read with these values, by action. None drops an option."""
        options = {self.loader.options.get(action, action): value for action, value in values.items()}
        call = call_at(self.view.run, self.consumer.made_at, self.consumer.api)
        # `**options`, or a long row of arguments without names, may set the same option.
        if call is None or len(call.node.args) > _USUAL_ARGUMENTS or any(not each.arg for each in call.node.keywords):
            given = ", ".join(f"{option}={value}" for option, value in options.items() if value is not None)
            return f"{self.consumer.api}(..., {given})"
        return call.with_keywords(options)

    def _stacks_in_loader(self) -> list[tuple[list[Place], float]]:
        """Without the loop's own frames, which lie above the loader's where it has no workers."""
        found = []
        for (index, state), spent_s in self.loading.stacks.items():
            stack = self.view.stack(index)
            if not self.consumer.producers:
                stack = stack[[place.function for place in stack].index("__next__") :]
            if state in ("compute", "io", "lock_wait"):
                found.append((stack, spent_s))
        return found
