"""The code that hands out a call's tasks in batches, where the engine has no setting for that."""

import ast

from diagnose.analyzers.advice.handout import Handout
from diagnose.analyzers.lines.match import names_in

_OF_ONE_TASK = ("func", "args", "kwds", "key", "batch_size")
_IMPORT = "from itertools import chain"


def in_batches(handout: Handout, size: int) -> list[str]:
    items = ", ".join(map(handout.call.text_of, handout.iterables)) or "items"
    cut = [
        f"todo = list(zip({items}))" if len(handout.iterables) > 1 else f"todo = list({items})",
        f"batches = [todo[i:i + {size}] for i in range(0, len(todo), {size})]",
    ]
    definition, sending = _mapped(handout) if handout.method.maps else _submitted(handout)
    return [*([_IMPORT] if results_of(handout) else []), definition, *cut, sending]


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


def _submitted(handout: Handout) -> tuple[str, str]:
    call, method, name = handout.call, handout.method, f"{handout.task}_batch"
    variable = call.text_of(handout.iteration.variable) if handout.iteration else "item"
    arguments = _arguments(handout)
    parameters = ", ".join(["batch", *_shared_names(handout)])
    given = [name, f"[{parameters}]" if method.packs_arguments else parameters, *_options(handout)]
    return (
        f"def {name}({parameters}): return [{_function(handout)}({arguments or variable}) for {variable} in batch]",
        f"pending = [{call.receiver}.{method.without_waiting or call.name}({', '.join(given)}) for batch in batches]",
    )


def _function(handout: Handout) -> str:
    function = handout.task if handout.is_passed_in else handout.call.text_of(handout.function)
    return f"({function})" if isinstance(handout.function, ast.Lambda) else function


def _passed_on(handout: Handout) -> list[ast.keyword]:
    return [each for each in handout.call.node.keywords if each.arg not in (*handout.method.options, "func")]


def _arguments(handout: Handout) -> str:
    """Of one task, as they would stand in a plain call of its function."""
    call = handout.call
    texts = list(map(call.text_of, handout.arguments))
    if not handout.method.packs_arguments:
        return ", ".join([*texts, *map(call.text_of, _passed_on(handout))])
    packed, named = call.argument("args", 1), call.argument("kwds", 2)
    if packed and not isinstance(packed, ast.Tuple | ast.List):
        texts = [f"*{call.text_of(packed)}"]
    return ", ".join([*texts, *([f"**{call.text_of(named)}"] if named else [])])


def _shared_names(handout: Handout) -> list[str]:
    """Variables that every task is given. They stay arguments, since one may be local, or stand for a result."""
    if not handout.iteration:
        return []
    values = [*handout.arguments, *(each.value for each in _passed_on(handout))]
    names = dict.fromkeys(each.id for each in values if isinstance(each, ast.Name))
    return [name for name in names if name not in {*handout.iteration.changing_names, "batch"}]


def _options(handout: Handout) -> list[str]:
    """The call's own keywords that are the same for every item. A callback is still given one result at a time."""
    changing = handout.iteration.changing_names if handout.iteration else set()
    options = []
    for keyword in handout.call.node.keywords:
        is_own = keyword.arg in handout.method.options and keyword.arg not in _OF_ONE_TASK
        if keyword.arg == "callback" and is_own:
            options.append(f"callback=lambda results: list(map({handout.call.text_of(keyword.value)}, results))")
        elif is_own and not changing & names_in(keyword):
            options.append(handout.call.text_of(keyword))
    return options
