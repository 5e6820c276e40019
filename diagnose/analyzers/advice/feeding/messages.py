"""Advice for a loop that sends one item through a queue or a pipe, and then waits for its result."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import INDENT, Advice
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import seconds_by_line, short


def send_together(view: View, remedy: Remedy) -> Advice | None:
    waits = seconds_by_line(view, view.drivers, "queue_wait").most_common(1)
    sending = statement_at(view.run, remedy.place)
    taking = statement_at(view.run, waits[0][0]) if waits else None
    if not (sending and taking and sending.loops and sending.loops[:1] == taking.loops[:1]):
        return None
    send, take = sending.call("put", "put_nowait", "send"), taking.call("get", "recv", "join")
    if not (send and take):
        return None
    if carried := results_fed_back(taking, send.node):
        prose = (
            f"Each item needs the `{min(carried)}` of the one before, so they cannot run together. Cut each into "
            f"{view.peak_lanes} or more pieces, or run the loop without workers."
        )
        return Advice(prose, remedy=replace(remedy, action="break-chain"))
    if take.name == "join":
        prose = f"`{take.callee}()` waits until all that was put so far is done. Call it only once, below the loop."
        return Advice(prose, place=taking.place) if take.receiver == send.receiver else None
    if send.name == "send":
        return _to_every_pipe(sending, send, taking)
    return Advice(
        f"Put all items on `{send.receiver}` first. Move `{taking.text}` ({short(taking.place)}) to a second loop with "
        f"as many passes, and give `{take.receiver}` no size limit. Results then come in the order in which they end."
    )


def _to_every_pipe(sending: Statement, send: Call, taking: Statement) -> Advice | None:
    """A pipe holds little, so each still gets only one item at a time."""
    loop = sending.loops[0]
    if not (isinstance(loop.node, ast.For) and names_in(loop.node.target, ast.Store) & names_in(send.node.func)):
        return None
    code = [loop.text, INDENT + sending.text, f"{loop.text}   # the rest of the loop stays", INDENT + taking.text]
    return Advice("Send to every worker first, and take their answers in a second loop:", code)
