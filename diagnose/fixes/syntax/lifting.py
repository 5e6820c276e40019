"""Moves a lambda or an inner function to the top level, from where it can be sent to a process."""

import libcst as cst

from diagnose.fixes.syntax import effects, nodes
from diagnose.fixes.syntax.rewrite import Rewrite, statements
from diagnose.fixes.syntax.source import Source

Closure = cst.Lambda | cst.FunctionDef


def closure_of(source: Source, task: cst.BaseExpression) -> Closure | None:
    if isinstance(task, cst.Lambda):
        return task
    match source.bindings(task) if isinstance(task, cst.Name) else []:
        case [cst.FunctionDef() as function] if not isinstance(source.function_of(function), cst.Module):
            return function
    return None


def lift(source: Source, rewrite: Rewrite, task: cst.BaseExpression, closure: Closure) -> str | None:
    """The code that takes the task's place. None if it changes what it closes over, or has another use."""
    captured = _captured(source, closure)
    own = effects.binds(source, closure.params, closure.body)
    if effects.mutates(source, closure.body) - set(own) or nodes.find(closure, cst.Nonlocal):
        return None
    if isinstance(closure, cst.Lambda):
        number = source.find(cst.Lambda).index(closure) + 1
        name = source.fresh(f"{nodes.last_name(closure.body) or 'run'}_task_{number}".removesuffix("_1"))
        [made] = statements(f"def {name}():\n    return {nodes.code(closure.body)}")
        function = cst.ensure_type(made, cst.FunctionDef)
    elif isinstance(task, cst.Name) and source.uses(task) == [task] and not closure.decorators:
        name, function = task.value, closure
        if any(each.value == name and source.bindings(each) != [closure] for each in _variables(source)):
            return None
        rewrite.replace(closure, [])
    else:
        return None
    if closure.params.posonly_params or any(_is_captured(source, n, closure) for n in _names(closure.params)):
        return None
    first = [cst.Param(cst.Name(each)) for each in captured]
    parameters = closure.params.with_changes(params=[*first, *closure.params.params])
    rewrite.define([function.with_changes(params=parameters)], task)
    return f"{rewrite.module('functools')}.partial({name}, {', '.join(captured)})" if captured else name


def _captured(source: Source, closure: Closure) -> list[str]:
    return list(dict.fromkeys(name.value for name in _names(closure.body) if _is_captured(source, name, closure)))


def _is_captured(source: Source, name: cst.Name, closure: Closure) -> bool:
    if not source.context(name) or source.is_global(name):
        return False
    return not any(source.is_within(binding, closure) for binding in source.bindings(name))


def _names(piece: cst.CSTNode) -> list[cst.Name]:
    return nodes.find(piece, cst.Name)


def _variables(source: Source) -> list[cst.Name]:
    return [name for name in source.find(cst.Name) if source.context(name) and source.bindings(name)]
