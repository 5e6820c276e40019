"""Advice on waits for a peer, a result or a queue that never end."""

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import INDENT, Advice, Writer
from diagnose.analyzers.advice.handout import handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, call_at, statement_at
from diagnose.analyzers.words import counted
from diagnose.recording.model import Submission

_EARLY = 0.8  # Of the run. A hang fills more than the rest of it.
_TAKES_TIMEOUT = ("urlopen", "create_connection", "get", "post", "run", "check_output", "result", "wait", "acquire")


def _time_out_call(view: View, remedy: Remedy) -> Advice | None:
    call = call_at(view.run, remedy.place, *_TAKES_TIMEOUT)
    if not call:
        return None
    if given := call.argument("timeout"):
        return Advice(f"`timeout={call.text_of(given)}` has not run out yet. Check that the peer is up, or lower it.")
    prose = f"Give `{call.callee}` a timeout, so that a peer that never answers becomes an error:"
    return Advice(prose, [call.with_keyword("timeout", remedy.value)])


def _run_inline(view: View, remedy: Remedy) -> Advice | None:
    """A task hands work to the workers that it runs on, and waits for it."""
    inner = handout_at(view, remedy.place)
    if not (inner and remedy.place and remedy.place.function in {group.name for group in view.run.groups}):
        return None
    others = (handout_at(view, entry.place) for entry in view.submissions)
    pool = inner.call.receiver
    if not any(each and each.task == remedy.place.function and each.call.receiver == pool for each in others):
        return None
    prose = (
        f"Every worker of `{pool}` runs `{remedy.place.function}` and waits for `{inner.task}`, which needs a free "
        f"worker of `{pool}`. Call `{inner.task}` directly, or give it workers of its own"
    )
    remedy = replace(remedy, action="run-inline", value=None, subject=inner.task)
    call, waiting = inner.call, inner.statement.call(inner.method.result) if inner.method.result else None
    if not waiting or waiting.receiver != call.text_of(call.node) or call.node.keywords:
        return Advice(f"{prose}.", remedy=remedy)
    direct = f"{call.text_of(inner.function)}({', '.join(map(call.text_of, inner.arguments))})"
    return Advice(f"{prose}:", [waiting.replaced_by(direct)], remedy)


def _step_aside(view: View, remedy: Remedy) -> Advice | None:
    """A task of a cluster waits for other tasks, and keeps its thread meanwhile."""
    template, statement = view.engine.code.get("step-aside"), statement_at(view.run, remedy.place)
    call = statement.call("gather", "result", "compute") if statement else None
    if not (template and statement and call and statement.place.function in {each.name for each in view.run.groups}):
        return None
    prose = (
        f"Every thread of the cluster runs `{statement.place.function}`, and waits here for tasks that need a free "
        "thread. Let it give up its thread while it waits, and hand out its tasks through this `client`:"
    )
    code = [*template.splitlines(), f"{INDENT}{statement.text}"]
    return Advice(prose, code, replace(remedy, action="step-aside", value=None))


def _drain_before_join(view: View, remedy: Remedy) -> Advice | None:
    joining = call_at(view.run, remedy.place, "join")
    if joining and (advice := _finish_items(view, remedy, joining)):
        return advice
    sending = (call_at(view.run, entry.place, "put") for entry in view.run.submissions if _is_workers(view, entry))
    if not (joining and (put := next(filter(None, sending), None))):
        return None
    return Advice(
        f"A process cannot end while what it put on `{put.receiver}` is unread. Take all results from that queue "
        f"first, and call `{joining.callee}()` after that."
    )


def _finish_items(view: View, remedy: Remedy, joining: Call) -> Advice | None:
    """`join` on a queue, and not on a process."""
    statement = statement_at(view.run, remedy.place)
    made = statement.definition(joining.receiver) if statement else None
    if not (made and made.call("JoinableQueue", "Queue")):
        return None
    last_end = max((worker.end for worker in view.run.workers), default=0.0)
    gone = sum(worker.end < _EARLY * last_end for worker in view.run.workers)
    why = f" {counted(gone, 'worker')} ended early: look for its error in the job's output." if gone else ""
    return Advice(
        f"`{joining.callee}()` waits for one `task_done()` for each item, a stop signal included.{why} Count an item "
        "even where the work on it fails:",
        ["try: ...   # the work on one item", f"finally: {joining.receiver}.task_done()"],
    )


def _is_workers(view: View, entry: Submission) -> bool:
    return view.run.processes[entry.process].role == "worker"


def _time_out_wait(view: View, remedy: Remedy) -> Advice | None:
    if advice := _step_aside(view, remedy) or _run_inline(view, remedy):
        return advice
    call = call_at(view.run, remedy.place, "get", "result", "wait")
    if not call or call.node.args or call.argument("timeout"):
        return None
    if call.name == "get" and view.run.workers and all(each.end < _EARLY * view.wall_s for each in view.run.workers):
        check = (
            f"Every worker has ended, so nothing more will reach `{call.receiver}`. Check that they put as many items "
            "as this line takes. An item that cannot be pickled is dropped, with only an error in the job's output"
        )
    elif call.name == "get":
        check = f"Nothing more will reach `{call.receiver}`. Check that each reader gets a stop signal of its own"
    else:
        check = "This result never comes. Check that no task waits for another task of the same workers"
    return Advice(f"{check}. A timeout turns the wait into an error:", [call.with_keyword("timeout", remedy.value)])


WRITERS: dict[str, Writer] = {
    "time-out-call": _time_out_call,
    "drain-before-join": _drain_before_join,
    "time-out-wait": _time_out_wait,
}
