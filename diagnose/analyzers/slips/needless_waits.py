"""A loop that makes itself wait: it commits in each pass, or a plain script sleeps in each."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.timeline.series import Array
from diagnose.analyzers.timeline.stacks import own_line, seconds_by_stack
from diagnose.analyzers.words import seconds
from diagnose.recording.place import Place

_SAVED = 0.95  # The last commit still has to reach the disk.


def needless_wait(view: View, place: Place | None, lost: Array) -> Slip | None:
    """`place` is the line that waits the most."""
    statement = statement_at(view.run, place)
    call = statement.call("commit", "fsync", "sleep") if statement and isinstance(statement.node, ast.Expr) else None
    if not (statement and call and statement.loops and isinstance(statement.loops[0].node, ast.For)):
        return None
    waits = seconds_by_stack(view.lane_owners, "io")
    stacks = [stack for stack in waits if own_line(view.stack(stack)) == place]
    waited = seconds(sum(waits[stack] for stack in stacks))
    remedy = Remedy("wait-less", "slow-line", place, stacks=tuple((stack, _SAVED) for stack in stacks))
    if call.name != "sleep":
        if names_in(call.node) & names_in(statement.loops[0].node, ast.Store):
            return None  # Each pass has a file or a connection of its own.
        evidence = f"Each `{call.callee}` waits until the data is stored safely. That took {waited} in all."
        advice = (
            "Move this line below the loop, so that it runs once. If a crash must not lose all of the work, run it "
            "in every thousandth pass too."
        )
        return Slip(lost, remedy, "The loop waits for the disk in every pass", [evidence], advice)
    if view.run.workers or view.pacing.loop:
        return None
    advice = (
        "Shorten or delete this pause, unless a server needs it. If it stands in for a download or a query, let "
        "several threads do the passes."
    )
    return Slip(lost, remedy, "The loop sleeps in every pass", [f"The job slept here for {waited} in all."], advice)
