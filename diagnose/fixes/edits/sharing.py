"""Send a constant argument to each worker once, and not with every task."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import effects, nodes, pools
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source


@dataclass
class _Task:
    """A call that hands out tasks, taken apart."""

    function: cst.BaseExpression
    fixed: list[cst.Arg] = field(default_factory=list)
    """What a `partial` adds."""
    slots: list[cst.CSTNode] = field(default_factory=list)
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
        if source.function_of(maker) is source.function_of(call) and (edit := _initialized(request, call, maker)):
            yield edit


def _initialized(request: Request, call: cst.Call, maker: cst.Call) -> Edit | None:
    source, task = request.source, _take_apart(request.source, call)
    if _changes_its_arguments(request, task.function):
        return None
    shared: dict[str, str] = {}

    def in_worker(value: cst.BaseExpression | None) -> str | None:
        if value is None or not _is_constant(source, value) or not _is_ready_for(source, value, maker, call):
            return None
        return shared.setdefault(nodes.code(value), source.fresh(f"worker_{nodes.last_name(value)}"))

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
    if isinstance(call.args[0].value, cst.Call):
        rewrite.drop_import_of(call.args[0].value.func)
    initargs = f"({', '.join(shared)}{',' * (len(shared) == 1)})"
    rewrite.swap(maker, nodes.with_arguments(maker, initializer=keep, initargs=initargs))
    return rewrite.edit(f"send {_listed(list(shared))} once per worker, not with every task", call)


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


def _is_constant(source: Source, value: cst.BaseExpression) -> bool:
    """Data with a name, which the innermost loop around it leaves alone."""
    if not nodes.is_dotted_name(value) or isinstance(nodes.literal(source.value_of(value)), int | float | str):
        return False
    name = nodes.find(value, cst.Name)[0]
    if not source.bindings(name) or any(isinstance(each, cst.FunctionDef) for each in source.bindings(name)):
        return False
    return not any(_touches(source, loop, name.value) for loop in source.loops_around(value)[:1])


def _touches(source: Source, piece: cst.CSTNode, name: str) -> bool:
    bound = effects.binds(source, *nodes.find(piece, cst.CompFor))
    return name in effects.may_change(source, piece) or name in bound


def _is_ready_for(source: Source, value: cst.BaseExpression, maker: cst.Call, call: cst.Call) -> bool:
    """Whether it has its last value when the workers start."""
    name, opening = nodes.root_name(value), source.statement_of(maker)
    block = source.siblings(opening)
    last = next((each for each in block if source.is_within(call, each)), None)
    if last is None or any(
        name in effects.binds(source, each.for_in)
        for each in source.loops_around(value)
        if isinstance(each, nodes.Comprehension)
    ):
        return False
    between = block[block.index(opening) : block.index(last) + 1]
    called = {nodes.last_name(inner) for each in between for inner in nodes.find(each, cst.Call)}
    functions = effects.reached_from([source], called)
    by_calls = effects.changed_globals(functions) | effects.changed_arguments(functions, called)
    methods = {nodes.root_name(inner) for each in between for inner in nodes.calls(each, *called)}
    is_changed_by_method = "self" in by_calls and name in methods
    return name not in effects.may_change(source, *between) | by_calls and not is_changed_by_method


def _changes_its_arguments(request: Request, function: cst.BaseExpression) -> bool:
    """Then each task needs a copy of its own."""
    names = {nodes.last_name(function), "__call__"}
    return bool(effects.changed_arguments(effects.reached_from(request.sources, names), names))


def share_in_dask(request: Request) -> Iterator[Edit]:
    """Through `scatter` for a client's tasks, and through `delayed` for delayed calls."""
    source = request.source
    delayed = [call for call in source.find(cst.Call) if _delayed_by(source, call) and source.loops_around(call)]
    for call in [*source.at(request.line, cst.Call), *delayed]:
        is_client = pools.kind(source, pools.maker_of(source, call)) == "Client"
        if not (is_client or call in delayed) or _changes_its_arguments(
            request, call.args[0].value if is_client else call.func
        ):
            continue
        args = [arg for arg in call.args[is_client:] if not arg.star and not _is_dask_option(arg)]
        if nodes.last_name(call) == "map":
            args = [arg for arg in args if arg.keyword]
        values = [arg.value for arg in args if _is_constant(source, arg.value)]
        values = [value for value in values if nodes.code(value) == request.remedy.subject] or values
        values = [value for value in values if nodes.last_name(source.value_of(value)) not in ("scatter", "delayed")]
        if not values:
            continue
        rewrite = Rewrite(source)
        for value in values:
            name, text = source.fresh(f"shared_{nodes.last_name(value)}"), nodes.code(value)
            if is_client:  # In a list, since `scatter` would take a list or a dict apart.
                line = f"[{name}] = {nodes.code(nodes.receiver(call) or call)}.scatter([{text}], broadcast=True)"
            else:
                line = f"{name} = {rewrite.module('dask')}.delayed({text}, traverse=False)"
            rewrite.before(_first_chance(source, call, value), line)
            rewrite.swap(value, name)
        yield rewrite.edit(f"send {_listed(list(map(nodes.code, values)))} once, not with every task", call)
        return


def _is_dask_option(arg: cst.Arg) -> bool:
    return bool(arg.keyword and arg.keyword.value in ("key", "workers", "resources", "priority", "retries", "pure"))


def _delayed_by(source: Source, call: cst.Call) -> bool:
    function = source.value_of(call.func)
    wrappers = [function] if isinstance(function, cst.Call) else []
    defined = source.bindings(function) if isinstance(function, cst.Name) else []
    decorators = [d.decorator for each in defined if isinstance(each, cst.FunctionDef) for d in each.decorators]
    named = [each.func if isinstance(each, cst.Call) else each for each in [*wrappers, *decorators]]
    return any(source.imported_name(each) in ("dask.delayed", "dask.delayed.delayed") for each in named)


def _first_chance(source: Source, call: cst.Call, value: cst.BaseExpression) -> Statement:
    """The outermost loop that changes neither the value nor the client; else the call's own statement."""
    found = source.statement_of(call)
    for loop in source.loops_around(call):
        if _touches(source, loop, nodes.root_name(value)) or nodes.root_name(call) in effects.binds(source, loop):
            break
        found = source.statement_of(loop)
    return found


def _listed(names: list[str]) -> str:
    return " and ".join(f"`{name}`" for name in names)
