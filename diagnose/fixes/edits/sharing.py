"""Send a constant argument to each worker once, and not with every task."""

import math
from collections.abc import Iterator

import libcst as cst
from msgspec import Struct

from diagnose.analyzers.words import quoted_names
from diagnose.fixes.edits.batching import resize_batches
from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import constants, effects, nodes, pools
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

_BATCHES_PER_CORE = (4, 1)  # Several even out uneven tasks; one sends the least.


class _Task(Struct):
    """A call that hands out tasks, taken apart."""

    function: cst.BaseExpression
    fixed: list[cst.Arg] = []
    """What a `partial` adds."""
    slots: list[cst.CSTNode] = []
    """For each further argument, the `Arg` or `Element` that gives it."""
    is_packed: bool = False
    """The function takes these as one tuple."""


def use_initializer(request: Request) -> Iterator[Edit]:
    source = request.source
    for call in source.at(request.line, cst.Call):
        maker = pools.maker_of(source, call)
        if maker is None or pools.kind(source, maker) not in ("Pool", "ProcessPoolExecutor") or not call.args:
            continue
        if nodes.argument(maker, "initializer", 1) or nodes.has_stars(maker) or nodes.has_stars(call):
            continue
        if edit := _initialized(request, call, maker):
            yield edit


def _initialized(request: Request, call: cst.Call, maker: cst.Call) -> Edit | None:
    source, task = request.source, _take_apart(request.source, call)
    if _changes_its_arguments(request, task.function):
        return None
    shared: dict[str, str] = {}

    def in_worker(value: cst.BaseExpression | None) -> str | None:
        if value is None or not (code := constants.at_start_of(source, maker, value, call)):
            return None
        return shared.setdefault(code, source.fresh(f"worker_{nodes.last_name(value)}"))

    holder = task.function.value if isinstance(task.function, cst.Attribute) else None
    if _is_definition(source, task.function):
        function: str | None = nodes.code(task.function)
    elif holder:
        function = (name := in_worker(holder)) and f"{name}.{nodes.last_name(task.function)}"
    else:
        function = in_worker(task.function)
    fixed = [nodes.code(a.value) if nodes.literal(a.value) is not None else in_worker(a.value) for a in task.fixed]
    slots = [in_worker(_repeated(slot, call)) for slot in task.slots]
    if function is None or None in fixed or not shared or (slots and all(slots)):
        return None
    rewrite = Rewrite(source)
    parameters = _drop_shared(rewrite, task, slots)
    passed = [f"({', '.join(parameters[1])})"] if task.is_packed and any(slots) else parameters[1]
    given = [nodes.argument_code(arg, code) for arg, code in zip(task.fixed, fixed, strict=True)]
    arguments = [code for arg, code in zip(task.fixed, given, strict=True) if not arg.keyword] + passed
    arguments += [code for arg, code in zip(task.fixed, given, strict=True) if arg.keyword]
    keep, run = source.fresh("init_worker"), source.fresh(f"{nodes.last_name(task.function)}_in_worker")
    names = [name.removeprefix("worker_") for name in shared.values()]
    stores = "".join(f"    {kept} = {name}\n" for kept, name in zip(shared.values(), names, strict=True))
    rewrite.define(f"def {keep}({', '.join(names)}):\n    global {', '.join(shared.values())}\n{stores}", maker)
    rewrite.define(f"def {run}({parameters[0]}):\n    return {function}({', '.join(arguments)})", maker)
    rewrite.swap(call.args[0].value, run)
    _drop_partial(source, rewrite, call.args[0].value)
    initargs = f"({', '.join(shared)}{',' * (len(shared) == 1)})"
    rewrite.swap(maker, nodes.with_arguments(maker, initializer=keep, initargs=initargs))
    return rewrite.edit(f"send {quoted_names(shared)} once per worker, not with every task", call)


def _drop_partial(source: Source, rewrite: Rewrite, given: cst.BaseExpression) -> None:
    """What is left of it once the tasks no longer use it."""
    made = source.value_of(given)
    if not isinstance(made, cst.Call) or nodes.last_name(made) != "partial" or nodes.has_stars(made):
        return
    if made is not given:
        statement = source.statement_of(made)
        if not isinstance(given, cst.Name) or source.uses(given) != [given] or not nodes.assignment(statement):
            return
        rewrite.replace(statement, [])
    rewrite.drop_import_of(made.func)


def _drop_shared(rewrite: Rewrite, task: _Task, slots: list[str | None]) -> tuple[str, list[str]]:
    """Takes the shared arguments out of the tasks. Returns the wrapper's parameters, and what it passes on."""
    if not any(slots):
        has_keywords = any(isinstance(slot, cst.Arg) and slot.keyword for slot in task.slots)
        rest = ["*args", "**kwargs"] if has_keywords else ["*args"]
        return ", ".join(rest), rest
    own: list[str] = []
    passed = []
    left = slots.count(None)
    for slot, name in zip(task.slots, slots, strict=True):
        keyword = slot.keyword.value if isinstance(slot, cst.Arg) and slot.keyword else ""
        if name is None:
            name = keyword or (
                f"item[{len(own)}]" if task.is_packed else f"item_{len(own) + 1}" if left > 1 else "item"
            )
            own.append(name)
        else:
            rewrite.remove_item(slot)
        passed.append(f"{keyword}={name}" if keyword else name)
    return "item" if task.is_packed else ", ".join(own), passed


def _take_apart(source: Source, call: cst.Call) -> _Task:
    task = _Task(call.args[0].value)
    made = source.value_of(task.function)
    if isinstance(made, cst.Call) and nodes.last_name(made) == "partial" and not nodes.has_stars(made):
        task = _Task(made.args[0].value, list(made.args[1:]))
    name, given = nodes.last_name(call), nodes.positional(call)
    is_executor = pools.kind(source, pools.maker_of(source, call)) in pools.EXECUTORS
    if name == "submit":
        task.slots = list(call.args[1:])
    elif is_executor and len(given) > 2:
        task.slots = list(call.args[1 : len(given)])
    elif rows := nodes.argument(call, "args" if name.startswith("apply") else "iterable", 1):
        if isinstance(rows, cst.Name) and len(source.uses(rows)) == 1:
            rows = source.value_of(rows)
        task.is_packed = not name.startswith(("apply", "starmap"))
        row = rows.elt if isinstance(rows, cst.ListComp | cst.GeneratorExp) else rows
        if isinstance(row, cst.Tuple | cst.List) and (row is not rows or name.startswith("apply")):
            has_star = any(isinstance(each, cst.StarredElement) for each in row.elements)
            task.slots = [] if has_star else list(row.elements)
        elif isinstance(rows, cst.Call) and nodes.last_name(rows) == "zip" and not nodes.has_stars(rows):
            task.slots = [arg for arg in rows.args if not arg.keyword]
    return task


def _repeated(slot: cst.CSTNode, call: cst.Call) -> cst.BaseExpression | None:
    """The value that the slot gives to every task, if it is the same."""
    assert isinstance(slot, cst.Arg | cst.Element)
    if isinstance(slot, cst.Element) or nodes.last_name(call) == "submit":
        return slot.value
    match slot.value:
        case cst.Call(args=[arg, *_]) as made if nodes.last_name(made) == "repeat":
            return arg.value
        case cst.BinaryOperation(left=cst.List(elements=[element]), operator=cst.Multiply()):
            return element.value
    return None


def _is_definition(source: Source, value: cst.BaseExpression) -> bool:
    """A function, class or module that each worker has too."""
    name = next(iter(nodes.find(value, cst.Name)), None)
    if name is None or not nodes.is_dotted_name(value) or not source.is_global(name):
        return False
    kinds = cst.FunctionDef | cst.ClassDef | cst.Import | cst.ImportFrom
    return all(isinstance(binding, kinds) for binding in source.bindings(name))


def _changes_its_arguments(request: Request, function: cst.BaseExpression) -> bool:
    """Then each task needs a copy of its own."""
    names = {nodes.last_name(function), "__call__"}
    return bool(effects.changed_arguments(effects.reached_from(request.sources, names), names))


def share_in_batches(request: Request) -> Iterator[Edit]:
    """A batch is pickled as a whole, so what its items have in common is sent once with it."""
    source = request.source
    names = {task for maker in pools.makers_at(source, request.line) for task in pools.task_names(source, maker)}
    if names and not effects.changed_arguments(effects.reached_from(request.sources, names), names):
        sizes = [math.ceil(request.items / (count * request.cores)) for count in _BATCHES_PER_CORE]
        yield from resize_batches(request, [size for size in sizes if size > 1])


def share_in_dask(request: Request) -> Iterator[Edit]:
    """Through `scatter` for a client's tasks, and through `delayed` for delayed calls."""
    source = request.source
    delayed = [call for call in source.find(cst.Call) if pools.is_delayed(source, call) and source.loops_around(call)]
    for call in [*source.at(request.line, cst.Call), *delayed]:
        is_client = pools.kind(source, pools.maker_of(source, call)) == "Client"
        if not (is_client or call in delayed) or _changes_its_arguments(
            request, call.args[0].value if is_client else call.func
        ):
            continue
        args = [arg for arg in call.args[is_client:] if not arg.star and not _is_dask_option(arg)]
        if nodes.last_name(call) == "map":
            args = [arg for arg in args if arg.keyword]
        values = [arg.value for arg in args if constants.is_constant(source, arg.value)]
        values = [value for value in values if nodes.code(value) == request.remedy.subject] or values
        values = [value for value in values if nodes.last_name(source.value_of(value)) not in ("scatter", "delayed")]
        if not values:
            continue
        rewrite = Rewrite(source)
        for value in values:
            name, text = source.fresh(f"shared_{nodes.last_name(value)}"), nodes.code(value)
            if (base := request.remedy.setting) and text == request.remedy.subject:
                whole = source.fresh("Whole")
                rewrite.define(
                    f'class {whole}({base}):\n    """Dask would send a plain {base} item by item."""\n', call
                )
                text = f"{whole}({text})"
            if is_client:  # In a list, since `scatter` would take a list or a dict apart.
                line = f"[{name}] = {nodes.code(nodes.receiver(call) or call)}.scatter([{text}], broadcast=True)"
            else:
                line = f"{name} = {rewrite.module('dask')}.delayed({text}, traverse=False)"
            rewrite.before(_first_chance(source, call, value), line)
            rewrite.swap(value, name)
        yield rewrite.edit(f"send {quoted_names(map(nodes.code, values))} once, not with every task", call)
        return


def _is_dask_option(arg: cst.Arg) -> bool:
    return bool(arg.keyword and arg.keyword.value in ("key", "workers", "resources", "priority", "retries", "pure"))


def _first_chance(source: Source, call: cst.Call, value: cst.BaseExpression) -> Statement:
    """The outermost loop that changes neither the value nor the client; else the call's own statement."""
    found = source.statement_of(call)
    for loop in source.loops_around(call):
        if constants.touches(source, loop, nodes.root_name(value)) or nodes.root_name(call) in effects.binds(
            source, loop
        ):
            break
        found = source.statement_of(loop)
    return found
