"""Advice for tasks and results that hold more data than they need."""

import ast
import re
from collections import Counter

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.expressions import origin
from diagnose.analyzers.advice.handout import Handout, handout_at, start_of
from diagnose.analyzers.advice.sharing.changing import changed_in_rounds, rounds_around
from diagnose.analyzers.advice.sharing.delayed import delay_once
from diagnose.analyzers.advice.sharing.once import given_at_start
from diagnose.analyzers.advice.sharing.payloads import payload_at
from diagnose.analyzers.advice.sharing.round_trip import in_one_task
from diagnose.analyzers.advice.sharing.threads import share_in_threads
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import called_name, calls_in, names_in
from diagnose.analyzers.lines.purity import changed_in, filled_by
from diagnose.analyzers.remedy import PIECES_PER_LANE, Remedy
from diagnose.analyzers.source import Statement, parameters, statement_at
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import quoted_names

_MANY_GROUPS = 1_000
_ABOUT_AS_MUCH = 0.5
_CUTS = ("array_split", "split", "vsplit")
_LARGER_BATCH = 4  # Enough for a clear gain, and seldom too much for memory.
_SMALL_ITEM_BYTES = 1_000  # A row of a table. To open a file for each would cost more.


def _in_blocks(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """Where the messages are large only because they hold very many small items."""
    payload = payload_at(view, remedy)
    calls = sum(group.items for group in view.groups if group.place == remedy.place)
    if not payload or payload.total_bytes >= _SMALL_ITEM_BYTES * calls:
        return None
    return Advice(
        f"A call of `{handout.task}` takes less time than sending its one item and result, even in batches. Run the "
        f"calls in a plain loop. Or give each task a whole block of {handout.items_in_words} as one object (a slice of "
        "the array, table or range), and let it return one result for the block.",
        remedy=replace(remedy, subject=handout.task),
    )


def _as_arrays(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """Where each task's array is turned into a list before it is sent."""
    payload = payload_at(view, remedy)
    if not (handout.items and payload and payload.type_name == "list"):
        return None
    built, items = origin(handout.statement, handout.items)
    pieces = [*handout.arguments, getattr(items, "elt", None)]
    for statement in (handout.statement, built):
        for call in (call for call in statement.calls if call.name == "tolist" and call.node in pieces):
            prose = (
                "A list is pickled number by number, and an array in one piece. "
                f"Send `{call.receiver}` as it is, and call `tolist()` in `{handout.task}` if that needs a list:"
            )
            return Advice(prose, [call.replaced_by(call.receiver)], replace(remedy, subject=handout.task))
    return None


def _numbers_as_array(view: View, remedy: Remedy, handout: Handout, how: str) -> Advice | None:
    """Where a plain container holds NumPy's single numbers."""
    payload = payload_at(view, remedy)
    if not (payload and payload.part_type and not payload.part and payload.type_name in ("list", "tuple")):
        return None
    prose = (
        f"The `{payload.type_name}` holds NumPy's `{payload.part_type}` numbers. Each is pickled by itself, which "
        f"takes far longer than in an array. {how}"
    )
    return Advice(prose, remedy=replace(remedy, action="send-arrays", subject=handout.task))


def _only_return(handout: Handout) -> Statement | None:
    """Of several, any one may be the `return` with the large value."""
    definition = handout.statement.definition(handout.task)
    if definition is None or not isinstance(definition.node, ast.FunctionDef):
        return None
    endings = [node for node in ast.walk(definition.node) if isinstance(node, ast.Return)]
    return definition.at(endings[0]) if len(endings) == 1 else None


def _same_in_each_round(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """A loop hands out the same pieces of data again and again."""
    statement, template = handout.statement, view.engine.code.get("share-pieces")
    rounds = [loop for loop in statement.loops if not (handout.iteration and loop.node is handout.iteration.node)]
    if not (template and rounds and isinstance(handout.items, ast.Name)):
        return None
    name = handout.items.id
    if name in changed_in(statement, rounds[0].node):
        return None
    prose = f"Each pass of the loop at {short(rounds[0].place)} sends all of `{name}` again. Send it once, above that:"
    code = [template.format(name=name, owner=handout.call.receiver)]
    return Advice(prose, code, replace(remedy, subject=name))


def _as_bounds(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """A loop cuts the same array into pieces, and hands them out again in each round."""
    start = start_of(view, remedy.place)
    rounds = rounds_around(handout, start)
    if not (start and start.starter.initializer_position is not None and rounds and handout.items):
        return None
    names = sorted(names_in(handout.items))
    sources = [handout.statement, *filter(None, map(handout.statement.definition, names))]
    cuts = (call.node.args[0] for each in sources for call in each.calls if call.name in _CUTS and call.node.args)
    for name in (node.id for node in cuts if isinstance(node, ast.Name)):
        if not changed_in_rounds(rounds, [name]):
            prose = (
                f"Each pass of the loop at {short(rounds.place)} sends all of `{name}` again. Give it to each worker "
                f"once, when it starts. Then pass `{handout.task}` only the first and last row of its piece, and let "
                "it take `SHARED[first:last]`:"
            )
            return Advice(prose, given_at_start(start, name), replace(remedy, subject=name))
    return None


def _as_positions(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """`[(rows[i], rows[j]) for i, j in pairs]`, where each row travels many times."""
    start = start_of(view, remedy.place)
    if not (start and start.starter.initializer_position is not None and handout.items):
        return None
    match origin(handout.statement, handout.items)[1]:
        case ast.ListComp(elt=ast.Tuple(elts=parts)) | ast.GeneratorExp(elt=ast.Tuple(elts=parts)):
            tables = Counter(ast.unparse(part.value) for part in parts if isinstance(part, ast.Subscript))
        case _:
            return None
    for name, count in tables.most_common(1):
        if count > 1 and not changed_in_rounds(rounds_around(handout, start), [name]):
            prose = (
                f"Each part of `{name}` is sent many times. Give `{name}` to each worker once, when it starts. Then "
                f"pass `{handout.task}` only the positions, and let it look them up in `SHARED`:"
            )
            return Advice(prose, given_at_start(start, name), replace(remedy, subject=name))
    return None


def _is_given_back(ending: Statement, name: str) -> bool:
    """Whether it is an argument of the task's, with something added."""
    function = ending.function
    if function is None or name in names_in(function, ast.Store):
        return False
    return name in parameters(function) and name in filled_by(function)


def return_less(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not handout:
        return share_in_threads(view, remedy)
    if advice := _in_blocks(view, remedy, handout) or in_one_task(view, remedy, handout):
        return advice
    ending = _only_return(handout)
    returned = getattr(ending.node, "value", None) if ending else None
    if advice := _numbers_as_array(view, remedy, handout, f"Let `{handout.task}` return an array."):
        if ending and isinstance(returned, ast.Name | ast.ListComp):
            return advice._replace(code=[ending.with_replaced(returned, f"np.array({ending.text_of(returned)})")])
        return advice
    if ending and isinstance(returned, ast.Name) and _is_given_back(ending, returned.id):
        prose = (
            f"`{handout.task}` sends back all of `{returned.id}`, which the main process has already. Return only what "
            "it adds, such as the new columns, and put that in place there."
        )
        return Advice(prose, remedy=replace(remedy, subject=handout.task))
    if advice := _only_what_is_read(remedy, handout) or _neither_way(view, remedy, handout):
        return advice
    value = f"`{returned.id}` ({short(ending.place)})" if ending and isinstance(returned, ast.Name) else "its result"
    prose = (
        f"Let `{handout.task}` reduce {value} to what the main process needs, or write it to a file and return only "
        "the file's name."
    )
    return Advice(prose, remedy=replace(remedy, subject=handout.task))


def _only_what_is_read(remedy: Remedy, handout: Handout) -> Advice | None:
    """The loop over the results reads only a few attributes of each, as of a fitted model."""
    excerpt = handout.statement.excerpt
    loop = next(excerpt.ancestors(handout.call.node))
    if not (handout.method.maps and isinstance(loop, ast.For | ast.comprehension)):
        return None
    name, scope = ast.unparse(loop.target), loop if isinstance(loop, ast.For) else next(excerpt.ancestors(loop))
    reads = (node for node in ast.walk(scope) if isinstance(node, ast.Name) and node is not loop.target)
    uses = [next(excerpt.ancestors(node)) for node in reads if node.id == name]
    attributes = [use.attr for use in uses if isinstance(use, ast.Attribute)]
    if not uses or len(attributes) < len(uses) or any(call.func in uses for call in calls_in(scope)):
        return None
    listed = quoted_names(sorted(set(attributes)))
    prose = f"The main process reads only {listed} of each result. Let `{handout.task}` return just that."
    return Advice(prose, remedy=replace(remedy, subject=handout.task))


def _groups_together(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """Each group of a table becomes a table of its own, which is slow to make and to pickle however small it is."""
    items = origin(handout.statement, handout.items)[1] if handout.items else None
    groups = sum(group.items for group in view.groups if group.place == remedy.place)
    if not (items and groups >= _MANY_GROUPS and any(called_name(call) == "groupby" for call in calls_in(items))):
        return None
    prose = (
        f"Each of the {groups:,} groups travels as a table of its own. If `groupby(...).agg` can do the work of "
        f"`{handout.task}`, use that, with no workers. Else cut the table by its key into "
        f"{PIECES_PER_LANE * view.peak_lanes} pieces, and let each task go through the groups of one."
    )
    return Advice(prose, remedy=replace(remedy, subject=handout.task))


def _neither_way(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    """Where as much goes out as comes back, fixing one way would save only half."""
    moved = Totals.of((each.kind, each.total_bytes) for each in view.run.payloads if each.place == remedy.place)
    less, more = sorted((moved["task"], moved["result"]))
    if less <= _ABOUT_AS_MUCH * more:
        return None
    prose = (
        f"About as much goes to `{handout.task}` as comes back. Pass it a file name or an index, and let it load "
        "its own input. Let it write its result to a file, or reduce it to what the main process needs."
    )
    return Advice(prose, remedy=replace(remedy, subject=handout.task))


def send_less(view: View, remedy: Remedy) -> Advice | None:
    if (payload := payload_at(view, remedy)) and payload.kind == "scatter":
        statement = statement_at(view.run, remedy.place)
        call = statement.call(payload.kind) if statement else None
        name = f"`{call.text_of(call.argument('data', 0))}`" if call else "the data"
        if payload.repeats:
            return Advice(f"Send {name} once, before the loop, and keep the handle for every pass.")
        return Advice(f"Let the workers load or build {name} themselves, in a task. Then it need not be sent at all.")
    handout = handout_at(view, remedy.place)
    if not handout:
        return share_in_threads(view, remedy) or delay_once(view, remedy)
    if advice := _same_in_each_round(view, remedy, handout):
        return advice
    if advice := _in_blocks(view, remedy, handout) or _as_arrays(view, remedy, handout):
        return advice
    if advice := in_one_task(view, remedy, handout) or _groups_together(view, remedy, handout):
        return advice
    if advice := _as_bounds(view, remedy, handout) or _as_positions(view, remedy, handout):
        return advice
    if advice := _numbers_as_array(view, remedy, handout, f"Pass `{handout.task}` an array, or a slice of one."):
        return advice
    return _neither_way(view, remedy, handout) or Advice(
        f"Do not send the data in {handout.items_in_words}: pass `{handout.task}` a file name, a range or a seed, and "
        "let it load its own part.",
        remedy=replace(remedy, subject=handout.task),
    )


def tune_library(view: View, remedy: Remedy) -> Advice | None:
    statement, payload = statement_at(view.run, remedy.place), payload_at(view, remedy)
    for call in statement.calls if statement else []:
        for keyword in call.node.keywords:
            size = statement and statement.constant(keyword.value)
            if keyword.arg and re.search("chunk|batch", keyword.arg) and type(size) is int:
                what = f"`{payload.part}` ({payload.part_shape})" if payload and payload.part_shape else "it"
                prose = (
                    f"`{call.name}` sends this for you. Make {what} smaller, or send it less often with a larger "
                    f"`{keyword.arg}`, which may change the result a little:"
                )
                remedy = replace(remedy, setting=keyword.arg, value=_LARGER_BATCH * size)
                return Advice(prose, [call.with_keyword(keyword.arg, remedy.value)], remedy)
    return None
