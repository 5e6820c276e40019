"""A table, array or list that is copied whole each time it grows."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.match import (
    Match,
    called_name,
    calls_in,
    free_name,
    is_repeated,
    operator_sites,
    operators_holding_loop,
    saving,
)
from diagnose.analyzers.lines.profile import Profile, Seen, Site
from diagnose.analyzers.source import Call, Statement

_JOINS = ("concat", "concatenate", "vstack", "hstack", "column_stack", "append", "_append")
_TITLE = "A result is copied whole each time it grows"
_SAVED = 0.95  # One join at the end is left.
_CHEAP = ("array", "asarray", "reshape", "ravel", "flatten", "atleast_1d", "atleast_2d")
_FEW = 10  # With fewer pieces, joining once is not even five times as fast.
_LONG = 5_000  # Moving fewer items up by one takes under a microsecond.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls(*_JOINS):
        yield from _joined(site.statement, call, site.own, is_repeated(profile, site, call.node))
    for site in profile.sites:
        yield from _enlarged(site.statement, site.own)
        yield from _more_bytes(profile, site)
    for statement, seen, is_certain in operator_sites(profile):
        yield from _added(statement, seen, is_certain)
    for site, call in profile.calls("sum", "pop", "insert"):
        yield from _shifted(profile, site.statement, call, site.own)


def _joined(statement: Statement, call: Call, seen: list[Seen], repeats: bool) -> Iterator[Match]:
    name = statement.target
    match call.node.args:
        case [ast.List(elts=[old, new]) | ast.Tuple(elts=[old, new]), *_] | [old, new, *_]:
            if call.text_of(old) != name:
                return
        case [new] if call.receiver == name:
            pass
        case _:
            return
    around = statement.loops[0].node if statement.loops else None
    if around is None and repeats and name.startswith("self."):
        around = statement.function  # A method that adds one piece in each call.
    if around is None or _has_few_passes(statement, around) or _is_used_meanwhile(statement, around, name):
        return
    options = "".join(f", {call.text_of(each)}" for each in call.node.keywords)
    parts = free_name(statement, "parts")
    join = f"{call.callee}({parts}{options})"
    if call.name.endswith("append"):
        by_numpy = f"{call.receiver}.concatenate({parts}{options or ', axis=None'})"
        join = f"pd.concat({parts}{options})" if call.receiver == name else by_numpy
    adding, joining = f"{parts}.append({call.text_of(new)})", f"{name} = {join}"
    fix = "Collect the pieces in a list, and join them once after the loop."
    if f"len({name})" in ast.unparse(around):
        fix += f" `len({name})` then stays as it was, so count the pieces instead."
    if isinstance(around, ast.For):
        code = [f"{parts} = [{name}]", statement.loops[0].text, f"    {adding}", joining]
    elif statement.loops:
        code = [f"{parts} = [{name}]  # before the loop", adding, f"{joining}  # after the loop"]
    else:
        joining = joining.replace(f"({parts}", f"(self.{parts}")
        code = [f"self.{parts} = []  # in __init__", f"self.{adding}", f"{joining}  # once, when all is there"]
    yield Match(
        action="concat-once",
        title=_TITLE,
        place=statement.at(statement.node).place,
        why=f"Each pass of the loop copies all of `{name}` so far, so twice the data takes four times as long.",
        fix=fix,
        code=code,
        setting=name,
        gains=saving(_SAVED, (each for each in seen if _is_joining(each, statement, new))),
    )


def _is_joining(seen: Seen, statement: Statement, piece: ast.expr) -> bool:
    """Making the new piece takes as long as before. Compiled code has no frame that would tell the two apart."""
    if seen.beneath:
        return seen.beneath[0].function in _JOINS
    return all(name in _CHEAP or function_named(statement, name) for name in map(called_name, calls_in(piece)))


def _has_few_passes(statement: Statement, loop: ast.AST) -> bool:
    match loop:
        case ast.For(iter=ast.Call(func=ast.Name(id="range"), args=[count])):
            passes = statement.constant(count)
            return isinstance(passes, int) and passes < _FEW and len(statement.loops) == 1
        case ast.For(iter=ast.List(elts=items) | ast.Tuple(elts=items)):
            return len(items) < _FEW and len(statement.loops) == 1
    return False


def _is_used_meanwhile(statement: Statement, around: ast.AST, name: str) -> bool:
    """Then the loop needs it whole, or cuts it back."""
    inside = set(ast.walk(statement.node))
    nodes = [node for node in ast.walk(around) if node not in inside]
    harmless = {arg for node in nodes if isinstance(node, ast.Call) and called_name(node) == "len" for arg in node.args}
    for branch in (each.node for each in statement.enclosing if isinstance(each.node, ast.If)):
        if name in ast.unparse(branch.test):  # `if table is None: table = part`
            harmless.update(node for node in ast.walk(branch) if isinstance(node, ast.expr))
    uses = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and node not in harmless)
    return any(statement.text_of(node) == name for node in uses)


def _enlarged(statement: Statement, seen: list[Seen]) -> Iterator[Match]:
    match statement.node:
        case ast.Assign(targets=[ast.Subscript(value=ast.Attribute(value=table, attr="loc"))], value=row):
            name = statement.text_of(table)
            copying = [each for each in seen if any("_missing" in place.function for place in each.beneath)]
            rows = free_name(statement, "rows")
            yield Match(
                action="collect-rows",
                title=_TITLE,
                place=statement.at(statement.node).place,
                why=f"Each new row makes pandas copy all of `{name}`.",
                fix=f"Collect the rows in a list, `{rows} = []`, and build the table once after the loop.",
                code=[
                    f"{rows}.append({statement.text_of(row)})",
                    f"{name} = pd.DataFrame({rows}, columns={name}.columns)",
                ],
                setting=name,
                gains=saving(_SAVED, copying),
            )


def _added(statement: Statement, seen: list[Seen], is_certain: bool) -> Iterator[Match]:
    name = statement.target
    match statement.node:
        case ast.Assign(value=ast.BinOp(left=old, op=ast.Add(), right=ast.List() | ast.ListComp() as new)):
            if statement.text_of(old) != name:
                return
        case _:
            return
    faster = f"{name}.extend({statement.text_of(new)})"
    if isinstance(new, ast.List) and len(new.elts) == 1:
        faster = f"{name}.append({statement.text_of(new.elts[0])})"
    # Freeing the old copy takes as long as making the new one, and is not the operator's time.
    shares = {each: min(2 * each.sample.operator_share, 1.0) if is_certain else 1.0 for each in seen}
    if is_certain or statement.loops:
        yield Match(
            action="append-in-place",
            title=_TITLE,
            place=statement.at(statement.node).place,
            why=f"`+` makes a new list and copies all of `{name}` into it, each time.",
            fix="Add to the list in place.",
            code=[faster],
            setting=name,
            gains={each: _SAVED * share for each, share in shares.items() if not (is_certain and each.beneath)},
            is_certain=is_certain,
        )


def _more_bytes(profile: Profile, site: Site) -> Iterator[Match]:
    statement, name = site.statement, site.statement.target
    if not isinstance(statement.node, ast.AugAssign) or not isinstance(statement.node.op, ast.Add):
        return
    for start in statement.definitions(name):
        if isinstance(start.node, ast.Assign) and isinstance(start.constant(start.node.value), bytes):
            yield Match(
                action="use-bytearray",
                title=_TITLE,
                place=statement.at(statement.node).place,
                why=f"Bytes cannot grow, so `+=` copies all of `{name}` each time.",
                fix=f"Start with a `bytearray`, which grows in place. `bytes({name})` gives plain bytes at the end.",
                code=[start.with_replaced(start.node.value, f"bytearray({start.text_of(start.node.value)})")],
                gains=saving(_SAVED, operators_holding_loop(profile, site)),
            )


def _deque_limits(statement: Statement, name: str) -> str:
    for node in ast.walk(statement.function or statement.excerpt.tree):
        match node:
            case ast.Subscript(value=owner, slice=ast.Slice()) | ast.Attribute(value=owner, attr="sort"):
                if ast.unparse(owner) == name:
                    where = f"line {node.lineno}"
                    return f" It has no slices and no `sort`, so use `itertools.islice` or `sorted` on {where}."
    return ""


def _shifted(profile: Profile, statement: Statement, call: Call, seen: list[Seen]) -> Iterator[Match]:
    gains = {each: _SAVED * (each.sample.call_share or 0.0) for each in seen if not each.beneath}
    place, name = statement.at(statement.node).place, call.receiver
    match call.name, call.node.args:
        case "sum", [lists, ast.List(elts=[])]:
            why, fix = "`sum` copies all that it has so far for each list that it adds.", "Chain the lists instead."
            code = [call.replaced_by(f"list(itertools.chain.from_iterable({call.text_of(lists)}))")]
            yield Match(action="chain-lists", title=_TITLE, place=place, why=why, fix=fix, code=code, gains=gains)
        case ("pop", [ast.Constant(value=0), *rest]) | ("insert", [ast.Constant(value=0), *rest]):
            found = profile.container(statement, name)
            if found and found.type == "list" and (found.length or 0) >= _LONG:
                faster = f"{name}.appendleft({call.text_of(rest[0])})" if rest else f"{name}.popleft()"
                yield Match(
                    action="use-deque",
                    title="A list is shifted for each item",
                    place=place,
                    why=f"`{call.name}` at the front of `{name}` moves all of its {found.length:,} items.",
                    fix="Use a deque, which is fast at both ends." + _deque_limits(statement, name),
                    code=[f"{name} = collections.deque({name})  # once", call.replaced_by(faster)],
                    setting=name,
                    gains=gains,
                )
