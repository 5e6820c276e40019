"""Advice on the size and order of tasks."""

import ast
import math

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice, Writer
from diagnose.analyzers.advice.expressions import origin
from diagnose.analyzers.advice.feeding.batches import in_batches, results_of, sending_in_words
from diagnose.analyzers.advice.handout import Handout, handout_at, is_run_by_library, start_of
from diagnose.analyzers.advice.sharing.delayed import delayed_calls
from diagnose.analyzers.advice.workers import with_one_worker
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import api_of
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.lines.passes import results_fed_back
from diagnose.analyzers.lines.patterns.vectorizing.one_row import all_rows_at_once, one_row_call
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.source import statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import counted, quoted_names, seconds

_AS_MANY = 0.5  # Of the tasks of the commonest kind.
_LARGEST_FIRST = (
    "The slow one of {handout.items_in_words} started late. Hand `{handout.task}` the largest first, where `cost` is "
    "your measure of {measure}. The results come in the new order:"
)


def _batch(view: View, remedy: Remedy) -> Advice | None:
    handout, size = handout_at(view, remedy.place), int(remedy.value or 1)
    if not handout:
        found = _batch_delayed(view, remedy) or _batch_messages(view, remedy, size)
        return found or _batch_rows(view, remedy) or _without_workers(view, remedy)
    if not handout.method.maps and (carried := results_fed_back(handout.statement, handout.call.node)):
        prose = (
            f"Each call of `{handout.task}` needs the `{min(carried)}` of the one before. Let one task run {size:,} "
            "steps in a loop of its own, or run the loop without workers."
        )
        return Advice(prose, remedy=replace(remedy, action="longer-steps", subject=handout.task))
    if joined := _join_steps(view, size):
        return joined
    if alone := _too_brief_for_workers(view, remedy):
        return alone
    takes_many = handout.method.maps or (handout.method.wraps and not view.engine.has_graph)
    if takes_many and (per_call := _items_per_call(view, remedy)) < size * view.peak_lanes:
        size = math.ceil(per_call / view.peak_lanes)
        if size <= _items_per_task(view, remedy):
            return Advice(
                f"Each call hands `{handout.task}` only {counted(round(per_call), 'item')}, too little work to share "
                "out. Hand over the items of many calls at once, or run them in a plain loop.",
                remedy=replace(remedy, action="larger-rounds", value=None, subject=handout.task),
            )
    remedy = replace(remedy, value=size, subject=handout.task)
    prose = sending_in_words(handout, size)
    # The finding leaves `api` empty where the call would ignore the setting.
    if remedy.api and (line := _with_batch(view, handout, size)):
        return Advice(f"{prose}:", [line], remedy)
    if _catches_each_error(handout):
        prose += ". One error would spoil a whole batch, so catch it inside, and return it as that item's result"
    if not results_of(handout):
        prose += ". Each result is then a list"
    return Advice(f"{prose}:", in_batches(handout, size), remedy)


def _too_brief_for_workers(view: View, remedy: Remedy) -> Advice | None:
    """One process would be through with a call's items before the engine first looks for their results."""
    calls = view.calls_at(remedy.place)
    work_s = sum(group.total_s for group in view.groups if group.place == remedy.place) / max(calls, 1)
    if not (calls > 1 and 0 < work_s < view.engine.call_s):
        return None
    why = (
        f"Each of the {calls:,} calls holds only {seconds(work_s)} of work. With workers it takes at least "
        f"{seconds(view.engine.call_s)}, whatever the size of its tasks."
    )
    return with_one_worker(view, remedy, why)


def _batch_delayed(view: View, remedy: Remedy) -> Advice | None:
    size, small = int(remedy.value or 1), _small_steps(view)
    for handout, wrapper in delayed_calls(view):
        if handout.task not in small or not handout.iteration:
            continue
        if results_fed_back(handout.statement, handout.call.node):
            return None
        if joined := _join_steps(view, size):
            return joined
        prose = f"{sending_in_words(handout, size)} ({short(handout.statement.place)})"
        if handout.function is handout.call.node.func:
            prose += f", and take `@{wrapper}` off `{handout.task}`"
        return Advice(f"{prose}. Each result is then a list:", in_batches(handout, size, wrapper))
    return None


def _small_steps(view: View) -> dict[str, list[str]]:
    """The commonest kinds of task, with their inputs. A reduction is left out: its tasks feed each other."""
    most = max((group.count for group in view.groups), default=0)
    common = (group for group in view.groups if group.count >= _AS_MANY * most)
    return {group.name: group.depends_on for group in common if group.name not in group.depends_on}


def _join_steps(view: View, size: int) -> Advice | None:
    """Where an item goes through several small tasks, batches of one of them would leave the others."""
    needs = _small_steps(view)
    links = [(earlier, name) for name, inputs in needs.items() for earlier in inputs if earlier in needs]
    if not links:
        return None
    later = {name for _, name in links}
    names = sorted({name for link in links for name in link}, key=lambda name: (name in later, name))
    steps = quoted_names(names)
    return Advice(
        f"Each item goes through {steps}, in a task for each. Write one function that takes a list of items and "
        f"calls these directly for each, and hand it {size:,} items at a time."
    )


def _catches_each_error(handout: Handout) -> bool:
    scope = handout.statement.function or handout.statement.excerpt.tree
    guarded = (step for node in ast.walk(scope) if isinstance(node, ast.Try) and node.handlers for step in node.body)
    asks = any(called_name(call) == handout.method.result for step in guarded for call in calls_in(step))
    return asks or handout.call.argument("error_callback") is not None


def _items_per_call(view: View, remedy: Remedy) -> float:
    calls = view.calls_at(remedy.place)
    if calls <= 1:
        return math.inf
    return sum(group.items for group in view.groups if group.place == remedy.place) / calls or math.inf


def _items_per_task(view: View, remedy: Remedy) -> float:
    return max((group.items / group.count for group in view.groups if group.place == remedy.place), default=1)


def _with_batch(view: View, handout: Handout, size: int) -> str | None:
    method = handout.method
    if method.batch:
        return handout.call.with_keyword(method.batch, size, method.batch_position)
    start = start_of(view, handout.statement.place)
    return start.call.with_keyword(start.starter.batch, size) if start and start.starter.batch else None


def _batch_messages(view: View, remedy: Remedy, size: int) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    call = statement.call("put", "put_nowait", "send") if statement else None
    if not (call and call.node.args and api_of(remedy.api).sends_messages and view.groups):
        return None
    return Advice(
        f"Send lists of {size:,} items through `{call.receiver}`, and let `{view.commonest_group.name}` loop over "
        "each list. Start with `batch = []`, and send what is left at the end:",
        [
            f"batch.append({call.text_of(call.node.args[0])})",
            f"if len(batch) == {size}: {call.callee}(batch); batch = []",
        ],
    )


def _batch_rows(view: View, remedy: Remedy) -> Advice | None:
    """A model makes the tasks, anew for each row."""
    statement = statement_at(view.run, remedy.place)
    call = one_row_call(statement) if statement else None
    return Advice(*all_rows_at_once(call), replace(remedy, action="all-rows", value=None)) if call else None


def _without_workers(view: View, remedy: Remedy) -> Advice | None:
    """A library makes the tasks, so their size is not the user's to set."""
    why = "A library makes these tasks, and they are too small to share out."
    return with_one_worker(view, remedy, why) if is_run_by_library(view) else None


def _smaller_chunks(view: View, remedy: Remedy) -> Advice | None:
    handout, size = handout_at(view, remedy.place), int(remedy.value or 1)
    if not (handout and (line := _with_batch(view, handout, size))):
        return None
    prose = (
        f"`{handout.task}` gets {handout.items_in_words} in chunks of about {_items_per_task(view, remedy):,.0f}, and "
        f"one worker must finish each chunk alone. Send {size:,} at a time:"
    )
    return Advice(prose, [line], replace(remedy, subject=handout.task))


def _longest_first(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not (handout and handout.items):
        return None
    match origin(handout.statement, handout.items)[1]:
        case ast.Call(func=func, keywords=keywords) if last_name(func) == "sorted":
            if any(each.arg == "reverse" for each in keywords):
                return _split(view, replace(remedy, action="split", removes="long-tasks"))
    if len(handout.iterables) > 1:
        call, together = handout.call, ", ".join(map(handout.call.text_of, handout.iterables))
        arguments = [call.text_of(handout.function), "*zip(*rows)", *map(call.text_of, call.node.keywords)]
        code = [f"rows = sorted(zip({together}), key=cost, reverse=True)", call.with_arguments(arguments)]
        return Advice(_LARGEST_FIRST.format(handout=handout, measure="a row of arguments"), code)
    ordered = f"sorted({handout.call.text_of(handout.items)}, key=cost, reverse=True)"
    if handout.method.maps or (handout.iteration and not isinstance(handout.iteration.node, ast.For)):
        line = handout.statement.with_replaced(handout.items, ordered)
    else:
        line = handout.statement.loops[0].with_replaced(handout.items, ordered)
    prose = _LARGEST_FIRST.format(handout=handout, measure="an item, such as `len` or `os.path.getsize`")
    return Advice(prose, [line], replace(remedy, subject=handout.call.text_of(handout.items)))


def _split(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    longest_s = max((task.end - task.start for task in view.shape.stragglers), default=0.0)
    if not (handout and handout.items and longest_s):
        return None
    built = origin(handout.statement, handout.items)[0]
    where = ""
    if built is not handout.statement and len(built.definitions(built.target)) == 1:
        where = f" where it is built ({short(built.place)})"
    items = handout.items_in_words
    named = f"the items in {items}" if items.startswith("`") else items
    # Pieces smaller than the usual task would gain nothing more.
    pieces = max(min(round(longest_s / max(view.shape.peer_s, 1e-9)), PIECES_PER_LANE * view.peak_lanes), 2)
    prose = (
        f"One of {named} is too much work for one worker. Cut it into {pieces} or more items"
        f"{where}, so that no call of `{handout.task}` takes over {seconds(longest_s / pieces)}, and combine their "
        "results."
    )
    return Advice(prose, remedy=replace(remedy, subject=handout.call.text_of(handout.items)))


def _more_pieces(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not handout:
        return _more_delayed_calls(view, remedy)
    if _items_per_task(view, remedy) >= 2 and (line := _with_batch(view, handout, 1)):
        prose = f"`{handout.task}` gets {handout.items_in_words} in too few chunks. Send them one by one:"
        return Advice(prose, [line], replace(remedy, action="smaller-chunks", value=1))
    pieces = counted(remedy.value or 1, "piece")
    return Advice(f"Cut the input of `{handout.task}` into at least {pieces}, and hand them over together.")


def _more_delayed_calls(view: View, remedy: Remedy) -> Advice | None:
    """A delayed call has no chunks or partitions to set."""
    names = [group.name for group in view.groups[:1] if group.count < (remedy.value or 1)]
    for handout, wrapper in delayed_calls(view, least=1):
        if handout.task in names:
            prose = (
                f"Each call of `{handout.task}` is one task, however much it holds: `{wrapper}` does not split it. Cut "
                f"its input into at least {counted(remedy.value or 1, 'piece')}, make a call for each, and compute "
                "them together."
            )
            return Advice(prose, place=handout.statement.place)
    return None


def _spread(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not (handout and handout.method.pin and (pinned := handout.call.argument(handout.method.pin))):
        return None
    keyword = handout.method.pin
    prose = f"Drop `{keyword}={handout.call.text_of(pinned)}`, so that any worker may run `{handout.task}`:"
    return Advice(prose, [handout.call.without_keyword(keyword)], replace(remedy, setting=keyword))


WRITERS: dict[str, Writer] = {
    "batch": _batch,
    "larger-chunks": _batch_delayed,
    "smaller-chunks": _smaller_chunks,
    "longest-first": _longest_first,
    "split": _split,
    "more-pieces": _more_pieces,
    "spread": _spread,
}
