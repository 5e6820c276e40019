"""A function that is defined anew in each call, so that Numba compiles it each time."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.lines.match import Match, called_name, is_repeated, names_in, saving
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.source import Statement, parameters

_COMPILERS = ("jit", "njit", "vectorize", "guvectorize")
_SAVED = 0.85  # Each worker still compiles it once.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        compiling = [each for each in site.own if each.is_in("numba/", "llvmlite/")]
        made = _compiled_locally(site) if compiling else None
        if not (made and made.function and isinstance(made.node, ast.FunctionDef)):
            continue
        if not is_repeated(profile, Site(site.statement, compiling), site.statement.node):
            continue
        name, outer = made.node.name, made.function
        own = names_in(made.node, ast.Store) | set(parameters(made.node))
        local = {each for each in names_in(made.node) - own - {name} if _is_local(made, each)}
        passing = f" Pass {' and '.join(f'`{each}`' for each in sorted(local))} to it." if local else ""
        yield Match(
            action="compile-at-top",
            title="Numba compiles the same function again and again",
            place=replace(made.place, line=made.node.decorator_list[0].lineno),
            why=f"Each call of `{outer.name}` defines a new `{name}`, which is then compiled from the start.",
            fix=f"Move `{name}` out of `{outer.name}`, to the top level of the file.{passing}",
            gains=saving(_SAVED, compiling),
        )


def _compiled_locally(site: Site) -> Statement | None:
    """A function with a signature is compiled where it is defined, and any other at its first call."""
    statement = site.statement
    called = (statement.definition(call.name) for call in statement.calls)
    return next((each for each in (statement, *called) if each and each.function and _is_compiled(each.node)), None)


def _is_compiled(node: ast.stmt) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
    calls = (each if isinstance(each, ast.Call) else ast.Call(each, [], []) for each in decorators)
    return any(called_name(call) in _COMPILERS for call in calls)


def _is_local(inner: Statement, name: str) -> bool:
    is_parameter = inner.function is not None and name in parameters(inner.function)
    return is_parameter or any(each.function for each in inner.definitions(name))
