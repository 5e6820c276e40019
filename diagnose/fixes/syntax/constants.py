"""Whether a task's argument is the same for all tasks, and how to name it where the pool is made."""

import libcst as cst

from diagnose.fixes.syntax import effects, nodes
from diagnose.fixes.syntax.source import Source


def is_constant(source: Source, value: cst.BaseExpression) -> bool:
    """Data with a name, which the innermost loop around it leaves alone."""
    if not nodes.is_dotted_name(value) or isinstance(nodes.literal(source.value_of(value)), int | float | str):
        return False
    name = nodes.find(value, cst.Name)[0]
    if not source.bindings(name) or any(isinstance(each, cst.FunctionDef) for each in source.bindings(name)):
        return False
    return not any(touches(source, loop, name.value) for loop in source.loops_around(value)[:1])


def touches(source: Source, piece: cst.CSTNode, name: str) -> bool:
    bound = effects.binds(source, *nodes.find(piece, cst.CompFor))
    return name in effects.may_change(source, piece) or name in bound


def at_start_of(source: Source, maker: cst.Call, value: cst.BaseExpression, call: cst.Call) -> str | None:
    """Code that gives the value where the workers are started. None unless it is final by then."""
    if not is_constant(source, value):
        return None
    function = source.function_of(call)
    if function is source.function_of(maker):
        return nodes.code(value) if _is_ready_for(source, value, maker, call) else None
    if isinstance(value, cst.Attribute):
        return nodes.code(value) if _is_final_field(source, value, maker) else None
    if isinstance(function, cst.Module) or touches(source, function.body, nodes.code(value)):
        return None
    match source.calls(function.name.value):
        case [caller] if source.function_of(caller) is source.function_of(maker):
            given = _argument_for(function, nodes.code(value), caller)
            return at_start_of(source, maker, given, caller) if given else None
    return None


def _argument_for(function: cst.FunctionDef, parameter: str, caller: cst.Call) -> cst.BaseExpression | None:
    names = [each.name.value for each in (*function.params.posonly_params, *function.params.params)]
    if names[:1] == ["self"]:
        del names[0]
    position = names.index(parameter) if parameter in names else None
    return None if nodes.has_stars(caller) else nodes.argument(caller, parameter, position)


def _is_final_field(source: Source, field: cst.Attribute, maker: cst.Call) -> bool:
    """For `self.table`: set once, just above the pool, and never changed."""
    name = field.attr.value
    writes = [
        each for each in source.find(cst.Attribute) if each.attr.value == name and effects.is_changed(source, each)
    ]
    match writes:
        case [write] if nodes.root_name(field) == "self" and write.deep_equals(field):
            return source.function_of(write) is source.function_of(maker) and source.line(write) < source.line(maker)
    return False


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
