"""The code that hands out a call's tasks in batches, where the engine has no setting for that."""

import ast

from diagnose.analyzers.advice.handout import Handout
from diagnose.analyzers.lines.iteration import Iteration
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.source.statement import Comprehension

_OF_ONE_TASK = ("func", "args", "kwds", "key", "batch_size")
_UNEVEN = (ast.If, ast.Match, ast.Continue, ast.Break, ast.For, ast.While)  # A pass may not make just one task.
_IMPORT = "from itertools import chain"


def in_batches(handout: Handout, size: int, wrapper: str = "") -> list[str]:
    """`wrapper` is how the user spells the function that makes a call lazy, if that is how tasks are made."""
    cut = f"batches = [todo[i:i + {size}] for i in range(0, len(todo), {size})]"
    if not handout.method.maps:
        row, collecting = _rows(handout)
        definition, sending = _submitted(handout, row, wrapper)
        return [definition, *collecting, cut, sending]
    items = ", ".join(map(handout.call.text_of, handout.iterables)) or "items"
    todo = f"todo = list(zip({items}))" if len(handout.iterables) > 1 else f"todo = list({items})"
    definition, sending = _mapped(handout)
    return [*([_IMPORT] if results_of(handout) else []), definition, todo, cut, sending]


def sending_in_words(handout: Handout, size: int) -> str:
    items = handout.items_in_words if _whole_nest(handout) == handout.iteration else "the items"
    return f"Send {items} to `{handout.task}` {size:,} at a time"


def results_of(handout: Handout) -> ast.Call | None:
    """The call in the same statement that gives all results, so that the batches can be joined there."""
    if handout.method.yields_results:
        return handout.call.node
    fetches = (each.node for each in handout.statement.calls if each.name == handout.method.gather)
    return next((node for node in fetches if node.args == [handout.call.node]), None)


def _mapped(handout: Handout) -> tuple[str, str]:
    call, method, name = handout.call, handout.method, f"{handout.task}_batch"
    keywords = [each for each in call.node.keywords if each.arg not in (*_OF_ONE_TASK, method.batch)]
    rest = ", **options" if method.options and any(each.arg not in method.options for each in keywords) else ""
    item = "*item" if method.packs_arguments or len(handout.iterables) > 1 else "item"
    definition = f"def {name}(batch{rest}): return [{_function(handout)}({item}{rest}) for item in batch]"
    code = f"{call.callee}({', '.join([name, 'batches', *map(call.text_of, keywords)])})"
    results = results_of(handout)
    if results is None:
        return definition, call.replaced_by(code)
    if results is call.node:
        return definition, call.replaced_by(f"chain.from_iterable({code})")
    fetching = f"{call.text_of(results.func)}({', '.join([code, *map(call.text_of, results.keywords)])})"
    return definition, handout.statement.with_replaced(results, f"list(chain.from_iterable({fetching}))")


def _rows(handout: Handout) -> tuple[str, list[str]]:
    """The variables that differ from task to task, and the code that collects their values in `todo`."""
    call, iteration = handout.call, _whole_nest(handout)
    if not iteration:
        return "item", ["todo = list(items)"]
    used = sorted(names_in(call.node) & iteration.changing_names)
    is_for = isinstance(iteration.node, ast.For)
    steps = (node for node in ast.walk(iteration.node) if node is not iteration.node)
    is_plain = not any(isinstance(node, _UNEVEN) for node in steps) if is_for else iteration.is_plain
    if is_plain and set(used) <= names_in(iteration.variable, ast.Store):
        return call.text_of(iteration.variable), [f"todo = list({call.text_of(iteration.items)})"]
    row = ", ".join(used) or "_"
    value = f"({row})" if len(used) > 1 else "".join(used) or "None"
    if isinstance(iteration.node, Comprehension):
        loops = " ".join(ast.unparse(each).strip() for each in iteration.node.generators)
        return row, [f"todo = [{value} {loops}]"]
    return row, ["todo = []  # above the loop", f"todo.append({value})  # in it, in place of the call; and below it:"]


def _whole_nest(handout: Handout) -> Iteration | None:
    """Loops that hold nothing but the next one count as one, since the innermost alone may be short."""
    iteration = handout.iteration
    for loop in handout.statement.loops:
        if iteration and isinstance(loop.node, ast.For) and loop.node.body == [iteration.node]:
            iteration = Iteration(loop.node.target, loop.node.iter, loop.node)
    return iteration


def _submitted(handout: Handout, row: str, wrapper: str) -> tuple[str, str]:
    call, method, name = handout.call, handout.method, f"{handout.task}_batch"
    arguments = _arguments(handout) or ("" if handout.iteration else row)
    parameters = ", ".join(["batch", *_shared_names(handout)])
    if wrapper:
        sending = f"{wrapper}({name})({parameters})"
    else:
        given = [name, f"[{parameters}]" if method.packs_arguments else parameters, *_options(handout)]
        sending = f"{call.receiver}.{method.without_waiting or call.name}({', '.join(given)})"
    return (
        f"def {name}({parameters}): return [{_function(handout)}({arguments}) for {row} in batch]",
        f"pending = [{sending} for batch in batches]",
    )


def _function(handout: Handout) -> str:
    function = handout.task if handout.is_passed_in else handout.call.text_of(handout.function)
    return f"({function})" if isinstance(handout.function, ast.Lambda) else function


def _arguments(handout: Handout) -> str:
    """Of one task, as they would stand in a plain call of its function."""
    call = handout.call
    texts = list(map(call.text_of, handout.arguments))
    if not handout.method.packs_arguments:
        return ", ".join([*texts, *map(call.text_of, handout.keywords)])
    packed, named = call.argument("args", 1), handout.packed_keywords
    if packed and not isinstance(packed, ast.Tuple | ast.List):
        texts = [f"*{call.text_of(packed)}"]
    return ", ".join([*texts, *([f"**{call.text_of(named)}"] if named else [])])


def _shared_names(handout: Handout) -> list[str]:
    """Variables that every task is given. They stay arguments, since one may be local, or stand for a result."""
    iteration = _whole_nest(handout)
    if not iteration:
        return []
    values = [*handout.arguments, *(each.value for each in handout.keywords)]
    names = dict.fromkeys(each.id for each in values if isinstance(each, ast.Name))
    return [name for name in names if name not in {*iteration.changing_names, "batch"}]


def _options(handout: Handout) -> list[str]:
    """The call's own keywords that are the same for every item. A callback is still given one result at a time."""
    changing = iteration.changing_names if (iteration := _whole_nest(handout)) else set()
    options = []
    for keyword in handout.call.node.keywords:
        is_own = keyword.arg in handout.method.options and keyword.arg not in _OF_ONE_TASK
        if keyword.arg == "callback" and is_own:
            options.append(f"callback=lambda results: list(map({handout.call.text_of(keyword.value)}, results))")
        elif is_own and not changing & names_in(keyword):
            options.append(handout.call.text_of(keyword))
    return options
