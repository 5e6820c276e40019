"""A function that Numba compiles anew in each call, or in each process."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.lines.match import Match, called_name, is_repeated, names_in, saving
from diagnose.analyzers.lines.profile import Profile, Seen, Site
from diagnose.analyzers.source import Statement, parameters
from diagnose.analyzers.source.excerpt import Node
from diagnose.analyzers.words import counted, quoted_names

_COMPILERS = ("jit", "njit", "vectorize", "guvectorize")
_TITLE = "Numba compiles the same function again and again"
_SAVED = 0.85  # Each worker still compiles or loads it once.
_GENERATIONS = 2


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        compiling = [each for each in site.own if each.is_in("numba/", "llvmlite/")]
        made = _compiled_function(site) if compiling else None
        if not (made and isinstance(made.node, ast.FunctionDef)):
            continue
        if not made.function:
            yield from _in_each_process(profile, made, made.node, compiling)
        elif is_repeated(profile, Site(site.statement, compiling), site.statement.node):
            yield _in_each_call(made, made.node, compiling)


def _in_each_call(made: Statement, function: ast.FunctionDef, compiling: list[Seen]) -> Match:
    name, outer = function.name, made.place.function
    outside = names_in(function) - names_in(function, ast.Store) - {name, *parameters(function)}
    local = quoted_names(each for each in sorted(outside) if _is_local(made, each))
    return Match(
        action="compile-at-top",
        title=_TITLE,
        place=replace(made.place, line=function.decorator_list[0].lineno),
        why=f"Each call of `{outer}` defines a new `{name}`, which is then compiled from the start.",
        fix=f"Move `{name}` out of `{outer}`, to the top level of the file.{local and f' Pass {local} to it.'}",
        gains=saving(_SAVED, compiling),
    )


def _in_each_process(
    profile: Profile, made: Statement, function: ast.FunctionDef, compiling: list[Seen]
) -> Iterator[Match]:
    """Once in each worker is the price of Numba, so it is only a note until workers are replaced."""
    decorator = next(filter(is_compiler, function.decorator_list))
    processes = len({each.owner.process for each in compiling})
    if cached := with_option(made, decorator, "cache"):
        yield Match(
            action="cache-compiled",
            title=_TITLE if processes > 1 else "Numba compiles a function in every run",
            place=replace(made.place, line=decorator.lineno),
            why=f"`{function.name}` was compiled from the start in {counted(processes, 'process', 'processes')}.",
            fix="Keep the compiled code on disk. The first run fills the cache, which does not notice a change to a "
            "global or to another file.",
            code=[f"@{cached}"],
            gains=saving(_SAVED, compiling),
            is_trade_off=processes <= _GENERATIONS * profile.view.peak_lanes,
        )


def _compiled_function(site: Site) -> Statement | None:
    """A function with a signature is compiled where it is defined, and any other at its first call."""
    statement = site.statement
    for each in filter(None, (statement, *(statement.definition(call.name) for call in statement.calls))):
        if isinstance(each.node, ast.FunctionDef) and any(map(is_compiler, each.node.decorator_list)):
            return each
    return None


def is_compiler(decorator: ast.expr) -> bool:
    return called_name(decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])) in _COMPILERS


def with_option(statement: Statement, decorator: ast.expr, option: str) -> str:
    """The decorator's code with that turned on. Empty if it is on."""
    if not isinstance(decorator, ast.Call):
        return f"{statement.text_of(decorator)}({option}=True)"
    if any(each.arg == option and statement.constant(each.value) for each in decorator.keywords):
        return ""
    kept: list[Node] = [*decorator.args, *(each for each in decorator.keywords if each.arg != option)]
    return f"{statement.text_of(decorator.func)}({', '.join([*map(statement.text_of, kept), f'{option}=True'])})"


def _is_local(inner: Statement, name: str) -> bool:
    is_parameter = inner.function is not None and name in parameters(inner.function)
    return is_parameter or any(each.function for each in inner.definitions(name))
