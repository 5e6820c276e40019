"""Advice on locks that are held too long, or for ever."""

import ast
import threading
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import INDENT, Advice, Writer
from diagnose.analyzers.attribution.locks import under_lock
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.paths import changed_among
from diagnose.analyzers.lines.patterns.vectorizing.draws import GENERATOR_MAKERS
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.timeline.stacks import callee_at, own_line, short

_DRAWS = frozenset("binomial choice exponential gamma integers normal poisson random standard_normal uniform".split())


def lock_name(statement: Statement) -> str:
    if isinstance(statement.node, ast.With | ast.AsyncWith):
        return statement.text_of(statement.node.items[0].context_expr)
    call = statement.call("acquire")
    return call.receiver if call else ""


def lock_makers(taking: Statement, *kinds: str) -> Iterator[tuple[Statement, Call]]:
    """Where the lock that a statement takes is made. It may be an attribute or an argument, so any scope will do."""
    assignments = (taking.at(node) for node in ast.walk(taking.excerpt.tree) if isinstance(node, ast.Assign))
    for made in (each for each in assignments if each.target == lock_name(taking)):
        if call := made.call(*kinds):
            yield made, call


def _shorten_lock(view: View, remedy: Remedy) -> Advice | None:
    taking = statement_at(view.run, remedy.place)
    held = under_lock(view, remedy.place).most_common(1) if remedy.place else []
    if not (taking and held and (lock := lock_name(taking))):
        return None
    (place, state), _ = held[0]
    slow, remedy = statement_at(view.run, place), replace(remedy, subject=lock)
    if slow and slow.node is taking.node and taking.loops:
        prose = (
            f"Let `{place.function}` collect what it adds in a variable of its own. Take `{lock}` only once, below the "
            f"loop at {short(taking.loops[-1].place)}, to add that to what is shared."
        )
        return Advice(prose, remedy=replace(remedy, action="lock-once"))
    if not slow or slow.node is taking.node:
        return None
    if state == "io" and isinstance(slow.node, ast.Expr) and slow.call("sleep"):
        prose = (
            f"Every worker waits while one sleeps with `{lock}` held, so only one call gets through in each pause. If "
            "a server sets that pace, the job is as fast as it may be. Else shorten the pause, or move it below the "
            "lines that hold the lock."
        )
        return Advice(prose, remedy=remedy)
    step = slow.call(callee_at(view, view.run.workers, place)) or (_stored_call(slow) if state == "compute" else None)
    if step and (counter := _set_before(step, taking, slow)):
        prose = (
            f"`{step.callee}` reads `{counter}`, which changes under `{lock}`. Copy that into a variable of "
            f"`{place.function}` while you hold the lock. If the call needs no more than that, make it below the block."
        )
        return Advice(prose, remedy=remedy)
    if not step or _reads_guarded(step, taking, slow):
        doing = "use a file or a connection of its own" if state == "io" else "work on data of its own"
        prose = f"Let each call of `{place.function}` {doing}, and combine them at the end. Then it needs no `{lock}`."
        return Advice(prose, remedy=remedy)
    branches = [each for each in slow.enclosing if isinstance(each.node, ast.If | ast.For | ast.While)]
    if branches and branches[0].node.lineno > taking.node.lineno:
        # Above the lock it would run always, or only once.
        prose = (
            f"Hold `{lock}` only to decide what to do ({short(branches[0].place)}). Release it while "
            f"`{step.callee}` runs, and take it again to store the result. Two workers may then do the same step."
        )
        return Advice(prose, remedy=remedy)
    is_whole_block = getattr(taking.node, "body", []) == [slow.node]
    if is_whole_block and slow.text == slow.text_of(step.node):
        prose = f"If `{step.callee}` does not need the lock, drop `{taking.text}`, which holds nothing else."
        return Advice(prose, remedy=remedy)
    prose = f"If `{step.callee}` does not need the lock, call it before you take `{lock}`:"
    if isinstance(slow.node, ast.Assign | ast.Expr) and slow.node.value is step.node and "[" not in slow.target:
        return Advice(prose, [slow.text, taking.text], remedy)
    indent = INDENT * isinstance(taking.node, ast.With)
    code = [f"prepared = {slow.text_of(step.node)}", taking.text, indent + step.replaced_by("prepared")]
    return Advice(prose, code, remedy)


def _stored_call(slow: Statement) -> Call | None:
    """`sum`, in `total.value += sum(...)`. Compiled code has no frame by which to find it."""
    value = slow.node.value if isinstance(slow.node, ast.Assign | ast.AugAssign) else None
    return next((call for call in slow.calls if call.node is value), None)


def _set_before(call: Call, taking: Statement, slow: Statement) -> str:
    """An attribute that the call is given, and that the block sets above it and nowhere else."""
    given = [ast.unparse(each) for each in call.node.args if isinstance(each, ast.Attribute)]
    steps = getattr(taking.node, "body", [])
    above, rest = (
        {path for step in steps if (step.lineno < slow.node.lineno) == is_above for path in changed_among(given, step)}
        for is_above in (True, False)
    )
    return "" if rest else min(above, default="")


def _reads_guarded(call: Call, taking: Statement, slow: Statement) -> bool:
    """Whether it reads what is made or changed under the lock."""
    guarded = {slow.target.partition("[")[0].partition(".")[0], *filled_by(taking.node) - {"self"}}
    for node in ast.walk(taking.node):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) and node.lineno <= slow.node.lineno:
            guarded.add(node.id)
    attributes = (ast.unparse(each) for each in call.node.args if isinstance(each, ast.Attribute))
    read = names_in(call.node) - names_in(call.node, ast.Store)
    return bool(read & guarded or changed_among(attributes, taking.node))


def _unshare_object(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    if not statement:
        return None
    task = f"`{statement.function.name}`" if statement.function else "the task"
    calls = [(call, statement.definition(call.receiver)) for call in reversed(statement.calls) if call.receiver]
    for call, made in calls:
        if code := _own_generator(call, made):
            # Processes would be worse: forked ones all draw the same numbers.
            prose = (
                f"All threads draw from one random generator. Make one at the top of {task}, and draw from that. "
                "Give each task a seed of its own, such as its number; the numbers will differ from today's:"
            )
            return Advice(prose, code)
    for call, made in calls:
        if made and not made.function and made.calls:
            shared = f"All threads use one `{call.receiver}`."
            return Advice(f"{shared} If they need not share it, make one at the top of {task}:", [made.text])
    return None


def _own_generator(call: Call, made: Statement | None) -> list[str]:
    """Empty unless the call draws random numbers."""
    if made and not made.function and (maker := made.call(*GENERATOR_MAKERS)):
        return [f"{call.receiver} = {maker.callee}(seed)"]
    drawing = f"generator.{call.name}(...)"
    if call.receiver.rpartition(".")[2] == "random":
        return [f"generator = {call.receiver}.RandomState(seed)", drawing]  # It has all the functions of the module.
    return ["generator = numpy.random.default_rng(seed)", drawing] if call.name in _DRAWS else []


def _order_locks(view: View, remedy: Remedy) -> Advice | None:
    waiting = statement_at(view.run, remedy.place)
    if not (waiting and waiting.has_context and (wanted := lock_name(waiting))):
        return None
    function = waiting.place.function
    blocks = _blocks_around(view, waiting)
    if same := next((each for each in blocks if lock_name(each) == wanted), None):
        holder = same.place.function
        calling = f", and calls `{function}`" if holder != function else ""
        return Advice(
            f"`{holder}` holds `{wanted}` already ({short(same.place)}){calling}. Take it once, or use an `RLock`."
        )
    if outer := next((each for each in blocks if "(" not in lock_name(each)), None):
        held = lock_name(outer)
        return Advice(
            f"`{outer.place.function}` holds `{held}` ({short(outer.place)}) while it waits for `{wanted}`. "
            "If another takes the same two in the opposite order, both wait forever: take them in one order everywhere."
        )
    remedy_for_fork = view.engine.say("avoid-fork", "do not fork")
    made = waiting.definition(wanted)
    is_forked = any(view.run.processes[worker.process].start_method == "fork" for worker in view.run.workers)
    if is_forked and made and not made.function and _is_for_threads(made):
        return Advice(
            f"A thread of the main process held `{wanted}` when the workers were forked. Their copies stay locked, "
            f"since that thread is not in them. Start the workers before the thread, or {remedy_for_fork}."
        )
    prose = f"`{wanted}` is held elsewhere and never released. Take it with `with`, in the same order as other locks."
    if is_forked:
        prose += f" A lock that is held while the process forks stays locked in the child: there, {remedy_for_fork}."
    return Advice(prose)


def _is_for_threads(made: Statement) -> bool:
    """A lock that is made for processes is shared with them, and not copied."""
    call = made.call("Lock", "RLock")
    return call is not None and call.receiver == threading.__name__


def _blocks_around(view: View, waiting: Statement) -> list[Statement]:
    """The `with` statements that it is in, also through its callers; innermost first."""
    stacks = (view.stack(owner.last_stack) for owner in view.lane_owners)
    stack = next((stack for stack in stacks if own_line(stack) == waiting.place), [])
    callers = [statement_at(view.run, place) for place in reversed(stack) if place.user][1:]
    statements = (each for each in (waiting, *callers) if each)
    return [block for each in statements for block in each.enclosing if isinstance(block.node, ast.With)]


WRITERS: dict[str, Writer] = {
    "shorten-lock": _shorten_lock,
    "unshare-object": _unshare_object,
    "order-locks": _order_locks,
}
