"""The slow lines that have a mechanical faster form, and the garbage collector."""

from collections.abc import Iterator

import libcst as cst

from diagnose.fixes.outcome import Edit
from diagnose.fixes.request import Request
from diagnose.fixes.syntax import effects, imports, nodes
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.rewrite import Rewrite, statements
from diagnose.fixes.syntax.source import Source

_TEXT_ARGUMENTS = {"search": 1, "match": 1, "fullmatch": 1, "findall": 1, "finditer": 1, "split": 1, "sub": 2}
"""Of each function of `re`: how many arguments follow the pattern, before the optional ones."""
_FROZEN_NOTE = "# What is loaded by now stays, so the collector need not look at it again."


def use_set(request: Request) -> Iterator[Edit]:
    source = request.source
    for test in source.at(request.line, cst.ComparisonTarget):
        listed = test.comparator
        if not isinstance(test.operator, cst.In | cst.NotIn) or not isinstance(listed, cst.Name):
            continue
        bindings = source.bindings(listed)
        made = source.statement_of(bindings[0]) if len(bindings) == 1 else None
        scope = source.module if source.is_global(listed) else source.function_of(listed)
        if made is None or isinstance(nodes.literal(source.value_of(listed)), str | bytes):
            continue
        rewrite, name = Rewrite(source), source.fresh(listed.value + ("_SET" if listed.value.isupper() else "_set"))
        line, loops = f"{name} = set({listed.value})", source.loops_around(test)
        steady = [loop for loop in loops if listed.value not in effects.may_change(source, loop)]
        is_steady = listed.value not in effects.may_mutate(source, scope)
        if nodes.assignment(made) and scope is source.function_of(made) and is_steady:
            rewrite.after(made, line)
        elif steady:
            rewrite.before(source.statement_of(steady[-1]), line)
        elif not _mirror_appends(source, rewrite, listed, name):
            continue
        rewrite.swap(listed, name)
        yield rewrite.edit(f"look up in a set, not in the list `{listed.value}`", test)


def _rest(source: Source, statement: nodes.Statement) -> list[nodes.Statement]:
    return [each for each in source.siblings(statement) if each is not statement]


def _mirror_appends(source: Source, rewrite: Rewrite, listed: cst.Name, name: str) -> bool:
    """For a list that starts empty and only grows by `append`: a set grows beside it."""
    made = source.statement_of(source.bindings(listed)[0])
    if nodes.literal(source.value_of(listed)) != [] or source.function_of(made) is not source.function_of(listed):
        return False
    for statement in nodes.find(source.function_of(listed), cst.SimpleStatementLine):
        match nodes.only_statement(statement):
            case cst.Expr(value=cst.Call(args=[_]) as call) if nodes.code(call.func) == f"{listed.value}.append":
                rewrite.after(statement, f"{name}.add({listed.value}[-1])")
            case _ if statement is not made and listed.value in effects.may_change(source, statement):
                return False
    rewrite.after(made, f"{name} = set()")
    return True


def append_in_place(request: Request) -> Iterator[Edit]:
    """Only for a list that this function made and gives to nobody meanwhile, who would see it grow."""
    source, statement = request.source, request.source.statement_at(request.line)
    match statement and nodes.assignment(statement):
        case str(name), cst.BinaryOperation(left=cst.Name() as old, operator=cst.Add(), right=more) if statement:
            starts = [nodes.assignment(source.statement_of(each)) for each in source.bindings(old)]
            is_own = all(s and isinstance(s[1], cst.List | cst.ListComp | cst.BinaryOperation) for s in starts)
            if old.value != name or not is_own or _is_passed_on(source, old):
                return
            rewrite = Rewrite(source)
            if isinstance(more, cst.List) and [type(each) for each in more.elements] == [cst.Element]:
                rewrite.replace(statement, f"{name}.append({nodes.code(more.elements[0].value)})")
            else:
                rewrite.replace(statement, f"{name}.extend({nodes.code(more)})")
            yield rewrite.edit(f"add to `{name}` in place, without copying it", statement)


def _is_passed_on(source: Source, name: cst.Name) -> bool:
    loops = source.loops_around(name)
    inside = [use for use in source.uses(name) if loops and source.is_within(use, loops[-1]) and use is not name]
    is_looked_at = cst.Subscript | cst.ComparisonTarget
    return any(
        not isinstance(source.parent(use), is_looked_at) and nodes.last_name(source.parent(source.parent(use))) != "len"
        for use in inside
    )


def concat_once(request: Request) -> Iterator[Edit]:
    source, statement = request.source, request.source.statement_at(request.line)
    assigned = statement and nodes.assignment(statement)
    if not (statement and assigned and isinstance(assigned[1], cst.Call)):
        return
    name, call, parts = assigned[0], assigned[1], source.fresh(f"{assigned[0]}_parts")
    loop = next(iter(source.loops_around(statement)), None)
    match nodes.last_name(call), nodes.positional(call):
        case "concat" | "concatenate" | "vstack" | "hstack", [
            cst.List(elements=[old, new]) | cst.Tuple(elements=[old, new]) as both
        ]:
            first, more = old.value, new.value
            joined = nodes.code(call, {both: parts})
        case "append", [first, more] if len(call.args) == 2 and source.imported_name(call.func) == "numpy.append":
            numpy = nodes.code(nodes.receiver(call) or call)
            joined = f"{numpy}.concatenate({parts}, axis=None)"
        case _:
            return
    if not isinstance(loop, cst.For | cst.While) or not isinstance(first, cst.Name) or first.value != name:
        return
    if [use for use in source.uses(first) if source.is_within(use, loop)] != [first] or nodes.find(loop, cst.Return):
        return
    if nodes.is_dotted_name(more) and nodes.root_name(more) not in effects.binds(source, loop):
        return  # One buffer, filled again in each round.
    rewrite = Rewrite(source)
    rewrite.before(loop, f"{parts} = [{name}]")
    rewrite.replace(statement, f"{parts}.append({nodes.code(more)})")
    rewrite.after(loop, f"{name} = {joined}")
    yield rewrite.edit(f"collect the parts of `{name}`, and join them once", statement)


def compile_once(request: Request) -> Iterator[Edit]:
    source = request.source
    for call in source.at(request.line, cst.Call):
        module, _, function = source.imported_name(call.func).partition(".")
        given = nodes.positional(call)
        if module != "re" or len(given) != 1 + _TEXT_ARGUMENTS.get(function, 0) or nodes.has_stars(call):
            continue
        rewrite, name = Rewrite(source), source.fresh("compiled")
        rewrite.define(f"{name} = {rewrite.module('functools')}.cache({rewrite.module('re')}.compile)", call)
        pattern = ", ".join(map(nodes.code, filter(None, [given[0], nodes.argument(call, "flags")])))
        rest = ", ".join(map(nodes.argument_code, nodes.with_arguments(call, flags=None).args[1:]))
        rewrite.swap(call, f"{name}({pattern})" + (f".{function}({rest})" if function != "compile" else ""))
        yield rewrite.edit("compile each pattern once", call)
        return


def load_once(request: Request) -> Iterator[Edit]:
    """Caches the call in each process. All tasks then share its result, so none may change it."""
    source, statement = request.source, request.source.statement_at(request.line)
    assigned = statement and nodes.assignment(statement)
    if not (statement and assigned and isinstance(assigned[1], cst.Call)):
        return
    function, opening = source.function_of(statement), source.parent(source.parent(statement))
    is_opened = isinstance(opening, cst.With) and len(source.siblings(statement)) == 1
    whole = opening if isinstance(opening, cst.With) and is_opened else statement
    if isinstance(function, cst.Module) or assigned[0] in effects.may_change(source, *_rest(source, whole)):
        return
    own = set(effects.binds(source, whole))
    local = [name.value for name in nodes.find(whole, cst.Name) if source.context(name) and not source.is_global(name)]
    parameters = ", ".join(dict.fromkeys(name for name in local if name not in own))
    body = f"return {nodes.code(assigned[1])}"
    if isinstance(whole, cst.With):
        body = f"with {''.join(map(nodes.code, whole.items))}:\n        {body}"
    rewrite, name = Rewrite(source), source.fresh(f"cached_{assigned[0]}")
    rewrite.define(f"@{rewrite.module('functools')}.lru_cache(maxsize=1)\ndef {name}({parameters}):\n    {body}", whole)
    rewrite.replace(whole, f"{assigned[0]} = {name}({parameters})")
    yield rewrite.edit(f"load `{assigned[0]}` once per process, not in every task", statement)


def whole_column(request: Request) -> Iterator[Edit]:
    calls = [call for call in request.source.at(request.line, cst.Call) if nodes.last_name(call) in ("apply", "map")]
    if len(calls) == 1 and request.remedy.setting:
        rewrite, faster = Rewrite(request.source), cst.parse_expression(request.remedy.setting)
        stands_alone = isinstance(request.source.parent(calls[0]), cst.Assign | cst.Return | cst.Arg)
        rewrite.swap(calls[0], nodes.code(faster) if stands_alone else nodes.operand(faster))
        yield rewrite.edit("work on the whole column at once", calls[0])


def faster_statement(request: Request) -> Iterator[Edit]:
    """Where the advice's code is imports and one statement, which gives its value to the same target as the old one."""
    source, old = request.source, request.source.statement_at(request.line)
    if old is None or not (code := statements(request.remedy.text)):
        return
    *needed, new = code
    if _target(old) is None or _target(old) != _target(new):
        return
    if all(isinstance(nodes.only_statement(each), cst.Import | cst.ImportFrom) for each in needed):
        rewrite = Rewrite(source)
        rewrite.replace(old, [new])
        if needed:
            rewrite.before(imports.first_code(source.module)[0], needed)
        yield rewrite.edit("write the line in its faster form", old)


def _target(statement: Statement) -> str | None:
    match nodes.only_statement(statement):
        case cst.Return():
            return "return"
        case cst.Assign(targets=[assigned]):
            return nodes.code(assigned.target).replace("'", '"')
        case cst.AugAssign(target=target, operator=operator):
            return f"{nodes.code(target)} {type(operator).__name__}"
        case cst.Expr(value=cst.Call(func=taker)):
            return f"{nodes.code(taker)}()"
    return None


def drop_collect(request: Request) -> Iterator[Edit]:
    source = request.source
    for call in source.at(request.line, cst.Call):
        statement = source.statement_of(call)
        if source.imported_name(call.func) == "gc.collect" and isinstance(nodes.only_statement(statement), cst.Expr):
            rewrite = Rewrite(source)
            rewrite.replace(statement, [])
            rewrite.drop_import_of(call.func)
            yield rewrite.edit("leave out `gc.collect()`", call)


def freeze_heap(request: Request) -> Iterator[Edit]:
    """Once in each process, when the function first runs."""
    source, statement = request.source, request.source.statement_at(request.line)
    if statement is None:
        return
    rewrite, start = Rewrite(source), _start_of_function(source, statement)
    gc = rewrite.module("gc")
    if isinstance(source.function_of(statement), cst.Module):
        rewrite.before(start, f"{gc}.freeze()  {_FROZEN_NOTE}")
    else:
        name = source.fresh("freeze_once")
        rewrite.define(f"{name} = {rewrite.module('functools')}.cache({gc}.freeze)", start)
        rewrite.before(start, f"{name}()  {_FROZEN_NOTE}")
    yield rewrite.edit("take the long-lived objects from the collector with `gc.freeze()`", statement)


def raise_threshold(request: Request) -> Iterator[Edit]:
    source, statement = request.source, request.source.statement_at(request.line)
    if statement and request.remedy.setting != "scheduler":
        rewrite, threshold = Rewrite(source), nodes.number(request.value)
        rewrite.before(_start_of_function(source, statement), f"{rewrite.module('gc')}.set_threshold({threshold})")
        yield rewrite.edit(f"collect garbage less often, with `gc.set_threshold({threshold})`", statement)


def _start_of_function(source: Source, statement: nodes.Statement) -> nodes.Statement:
    function = source.function_of(statement)
    if isinstance(function, cst.Module) or not isinstance(function.body, cst.IndentedBlock):
        return source.top_level(statement)
    return source.statement_of(function.body.body[function.get_docstring() is not None])
