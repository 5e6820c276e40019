"""A list of futures: how it is filled, and how it is waited for."""

from collections.abc import Sequence

import libcst as cst
from msgspec import Struct

from diagnose.fixes.syntax import effects, nodes
from diagnose.fixes.syntax.rewrite import Rewrite
from diagnose.fixes.syntax.source import Source

_LISTS = ("range", "list", "sorted", "tuple", "items", "keys", "values", "split", "splitlines", "readlines")


class Collected(Struct):
    """A list comprehension, or a loop that only appends to a new list."""

    source: Source
    node: cst.CSTNode
    name: cst.Name | None
    uses: list[cst.CSTNode]
    """Where the finished list is read."""
    clause: str = ""
    """`for x in items`."""
    target: cst.CSTNode | None = None
    loop: cst.For | None = None

    def each(self, element: str) -> str:
        """Code for these elements, one for each item."""
        start = f"for {element} in "
        is_plain = self.clause.startswith(start) and " if " not in self.clause and self.clause.count("for ") == 1
        return self.clause.removeprefix(start) if is_plain else f"[{element} {self.clause}]"

    def depends_on_item(self, *pieces: cst.CSTNode) -> bool:
        varying = effects.binds(self.source, self.target) if self.target else []
        return not effects.reads(self.source, *pieces).isdisjoint(varying)

    def replace(self, rewrite: Rewrite, value: str, better_name: str = "") -> None:
        name = self.name.value if self.name else ""
        if self.name and better_name:
            name = self.source.fresh(better_name)
            for node in [self.name, *self.uses]:
                rewrite.swap(node, name)
        if self.loop:
            rewrite.replace(self.source.statement_of(self.node), f"{name} = {value}")
            rewrite.replace(self.loop, [])
        else:
            rewrite.swap(self.node, value)


class Waits(Struct):
    """`future.result()` for each future of a list, and nothing else with them."""

    calls: list[cst.Call]
    variables: list[cst.Name]
    wrapper: cst.Call | None
    result: str

    def take_results(self, rewrite: Rewrite) -> None:
        for node in [*self.calls, *self.variables]:
            rewrite.swap(node, self.result)
        if self.wrapper:  # The order of submission is one of those that `as_completed` may give.
            rewrite.unwrap(self.wrapper)


def list_of(source: Source, call: cst.Call) -> Collected | None:
    """The list whose elements this call makes."""
    parent = source.parent(call)
    if isinstance(parent, cst.ListComp) and not parent.for_in.asynchronous:
        found = as_list(source, parent)
        if found:
            found.clause, found.target = nodes.code(parent.for_in).strip(), parent.for_in
        return found
    statement = source.statement_of(call)
    loop = source.parent(source.parent(statement)) if source.parent(statement) is not source.module else None
    match nodes.only_statement(statement), loop:
        case cst.Expr(
            value=cst.Call(func=cst.Attribute(value=cst.Name() as name, attr=cst.Name("append")), args=[arg])
        ), cst.For(body=cst.IndentedBlock(body=[_]), orelse=None, asynchronous=None) as appending if arg.value is call:
            return _appended(source, appending, name)
    return None


def table_of(source: Source, table: cst.DictComp) -> Collected | None:
    """A dict from futures to plain keys, over items that can be gone through again."""
    items = source.value_of(table.for_in.iter)
    is_repeatable = (
        isinstance(items, cst.Name | cst.List | cst.ListComp | cst.Tuple) or nodes.last_name(items) in _LISTS
    )
    found = as_list(source, table)
    calls = nodes.find(table.value, cst.Call)
    if not (found and is_repeatable) or table.for_in.inner_for_in or table.for_in.ifs or calls:
        return None
    found.clause, found.target = nodes.code(table.for_in).strip(), table.for_in
    return found


def as_list(source: Source, value: cst.BaseExpression) -> Collected | None:
    """For an expression that gives the whole list."""
    statement = source.statement_of(value)
    assigned = nodes.assignment(statement)
    if not assigned or assigned[1] is not value:
        return Collected(source, value, None, [value])
    name = nodes.find(statement, cst.Name)[0]
    return Collected(source, value, name, list(source.uses(name))) if len(source.bindings(name)) == 1 else None


def _appended(source: Source, loop: cst.For, name: cst.Name) -> Collected | None:
    siblings = source.siblings(loop)
    assigned = nodes.assignment(siblings[siblings.index(loop) - 1])
    if not assigned or assigned[0] != name.value or nodes.literal(assigned[1]) != []:
        return None
    found = as_list(source, assigned[1])
    if found is None or any(_outlives(source, each, loop) for each in nodes.find(loop.target, cst.Name)):
        return None
    found.uses.remove(name)
    found.clause, found.target = f"for {nodes.code(loop.target)} in {nodes.operand(loop.iter)}", loop.target
    found.loop = loop
    return found


def _outlives(source: Source, variable: cst.Name, loop: cst.For) -> bool:
    is_bound_once = len(source.bindings(variable)) == 1
    return is_bound_once and not all(source.is_within(use, loop) for use in source.uses(variable))


def waits_for(source: Source, found: Collected, lookups: Sequence[cst.Subscript] = ()) -> Waits | None:
    """`lookups` are the `futures[future]` of a dict, which the caller replaces."""
    uses = [use for use in found.uses if source.parent(use) not in lookups]
    if len(uses) != 1:
        return None
    iterable, wrapper = uses[0], None
    if isinstance(source.parent(iterable), cst.Arg):
        wrapper = cst.ensure_type(source.parent(source.parent(iterable)), cst.Call)
        if nodes.last_name(wrapper) != "as_completed" or len(wrapper.args) != 1:
            return None
    loop = source.parent(wrapper or iterable)
    if not isinstance(loop, cst.For | cst.CompFor) or not isinstance(loop.target, cst.Name):
        return None
    if any(nodes.code(lookup.slice[0]) != loop.target.value for lookup in lookups):
        return None
    calls = []
    for use in source.uses(loop.target):
        if any(source.is_within(use, lookup) for lookup in lookups):
            continue
        call = source.parent(source.parent(use))
        if not isinstance(call, cst.Call) or call.args or nodes.last_name(call) not in ("result", "get"):
            return None
        if any(isinstance(each, cst.Try) and source.is_within(each, loop) for each in source.ancestors(call)):
            return None  # `map` would end at the first error.
        calls.append(call)
    return Waits(calls, [loop.target], wrapper, source.fresh("result")) if calls else None


def joint_wait(source: Source, found: Collected) -> cst.Call | None:
    """`client.gather(futures)` or `dask.compute(*tasks)`, if that is the list's only use."""
    arg = source.parent(found.uses[0]) if len(found.uses) == 1 else None
    if not isinstance(arg, cst.Arg):
        return None
    call = cst.ensure_type(source.parent(arg), cst.Call)
    is_alone = all(other is arg or other.keyword for other in call.args) and not nodes.argument(call, "errors")
    return call if is_alone and (nodes.last_name(call), arg.star) in (("gather", ""), ("compute", "*")) else None
