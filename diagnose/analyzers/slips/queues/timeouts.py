"""Workers that learn that the work is over only when their `get` times out."""

import ast

import numpy as np

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.slips.slip import Slip
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line
from diagnose.analyzers.words import seconds

_WAITED_SHARE = 0.7  # Of the timeout. The ledger's buckets blur its edges.


def timed_out(view: View) -> Slip | None:
    waits = seconds_by_line(view, view.run.workers, "queue_wait").most_common(1)
    statement = statement_at(view.run, waits[0][0]) if waits else None
    call = statement.call("get") if statement else None
    if not (statement and call and _ends_on_error(statement)):
        return None
    timeout_s = statement.constant(call.argument("timeout", 1))
    if not isinstance(timeout_s, int | float):
        return None
    end = max(worker.end for worker in view.run.workers)
    both_idle = np.minimum(view.state_of(view.drivers, "queue_wait"), (view.widths - view.busy_lanes).clip(0))
    lost = np.minimum(both_idle, view.alive(max(end - timeout_s, 0.0), end))
    if lost.sum() <= _WAITED_SHARE * timeout_s:
        return None
    evidence = (
        f"When `{call.receiver}` has run empty, each worker waits {seconds(timeout_s)} here before it ends, and the "
        "main process waits for that."
    )
    advice = (
        "Tell the workers that the work is over. After the last item, put one `None` on the queue for each worker, "
        "and let a worker end when it gets that."
    )
    remedy = Remedy("send-stop-signal", "rounds", statement.place, saves_s=float(lost.sum()))
    return Slip(lost, remedy, "Workers wait for a timeout before they end", [evidence], advice)


def _ends_on_error(statement: Statement) -> bool:
    blocks = (each.node for each in statement.enclosing)
    handlers = (handler for block in blocks if isinstance(block, ast.Try) for handler in block.handlers)
    return any(isinstance(handler.body[-1], ast.Break | ast.Return) for handler in handlers)
