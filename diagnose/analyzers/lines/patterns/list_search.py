"""Look-ups that walk a long list: `in`, `index`, `count`."""

import ast
from collections.abc import Iterator

from msgspec.structs import replace

from diagnose.analyzers.lines.invariance import changed_in_place, is_invariant, varying
from diagnose.analyzers.lines.match import (
    Match,
    called_name,
    free_name,
    names_in,
    operator_sites,
    place_of,
    saving,
)
from diagnose.analyzers.lines.profile import Profile, Seen
from diagnose.analyzers.source import Statement
from diagnose.analyzers.source.statement import Comprehension
from diagnose.analyzers.words import counted

LONG = 50  # A search of fewer items costs about as much as the loop around it.
_SURELY_LONG = 500  # Asked where the time was only seen nearby.
_LIST_MAKERS = ("list", "sorted", "tolist", "to_list", "unique", "split", "splitlines", "words")
_REORDERING = ("pop", "remove", "insert", "sort", "reverse", "clear")
SAVED = 0.98
TITLE = "A look-up walks through a whole list"


def find(profile: Profile) -> Iterator[Match]:
    for statement, seen, is_certain in operator_sites(profile):
        least = LONG if is_certain else _SURELY_LONG
        for node in statement.expressions:
            match node:
                case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items]) if table := _listed_keys(items):
                    yield _keys(statement, items, table, seen, is_certain)
                case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[items]):
                    what = _long_sequence(profile, statement, items, least)
                    if what := what or (_array(profile, statement, items) if is_certain else ""):
                        yield from _in_list(statement, items, what, seen, is_certain)
                case ast.Call(func=ast.Attribute(value=items, attr="index" | "count" | "remove"), args=[_]):
                    what = _long_sequence(profile, statement, items, least)
                    if what and _keeps_its_order(statement, node, items):
                        yield _method(statement, node, items, what, seen)


def _listed_keys(items: ast.expr) -> ast.expr | None:
    """`table`, in `list(table.keys())`."""
    match items:
        case ast.Call(func=ast.Name(id="list"), args=[ast.Call(func=ast.Attribute(value=table, attr="keys"))]):
            return table
    return None


def _keys(statement: Statement, items: ast.expr, table: ast.expr, seen: list[Seen], is_certain: bool) -> Match:
    name = statement.text_of(table)
    return Match(
        action="ask-dict",
        title=TITLE,
        place=place_of(statement, items),
        why=f"Each look-up copies all keys of `{name}` into a list, and compares them one by one.",
        fix=f"Ask `{name}` itself, which finds a key in one step.",
        code=[statement.with_replaced(items, name)],
        gains=saving(SAVED, (each for each in seen if not each.beneath)),
        is_certain=is_certain,
    )


def _long_sequence(profile: Profile, statement: Statement, items: ast.expr, least: int) -> str:
    """Its description; empty if it is none."""
    match items:
        case ast.Call() if called_name(items) in _LIST_MAKERS:
            return "a list that is built anew for each look-up" if _stays_the_same(statement, items) else ""
        case ast.Call(func=ast.Attribute(value=table, attr="values")):
            found = profile.container(statement, statement.text_of(table))
            length = (found and found.length) or 0
            return f"a view of {counted(length, 'value')}" if length >= least else ""
    found = profile.container(statement, statement.text_of(items))
    if found and found.type in ("list", "tuple") and found.length and found.length >= least:
        return f"a {found.type} of {counted(found.length, 'item')}"
    return ""


def _array(profile: Profile, statement: Statement, items: ast.expr) -> str:
    is_column = (
        isinstance(items, ast.Attribute) and items.attr == "values" and profile.is_column(statement, items.value)
    )
    is_array = is_column or profile.dimensions(statement, statement.text_of(items)) == 1
    return "an array of values" if is_array and _stays_the_same(statement, items) else ""


def _stays_the_same(statement: Statement, items: ast.expr) -> bool:
    """A set that serves one look-up saves nothing."""
    if statement.repeats(items):
        return not names_in(items) & (varying(statement, items) | changed_in_place(statement.loops))
    return is_invariant(statement, items)


def _in_list(statement: Statement, items: ast.expr, what: str, seen: list[Seen], is_certain: bool) -> Iterator[Match]:
    """A list that is another one for each look-up gains only if it is one of many that are all asked again."""
    match = _membership(statement, items, what, seen, is_certain)
    loop, name = _innermost_loop(statement, items), statement.text_of(items)
    if loop is None or isinstance(loop, ast.While) or name not in names_in(loop.target, ast.Store):
        yield match
    elif isinstance(loop.target, ast.Name) and is_invariant(statement, loop.iter):
        lists = statement.text_of(loop.iter)
        code = [f"as_sets = [set({name}) for {name} in {lists}]  # once, where `{lists}` is made"]
        fix = f"Make a set of each list in `{lists}` once, and go through `as_sets` here."
        yield replace(match, action="use-sets", fix=fix, code=code)


def _innermost_loop(statement: Statement, node: ast.expr) -> ast.For | ast.While | ast.comprehension | None:
    for around in statement.excerpt.ancestors(node):
        if isinstance(around, Comprehension):
            return around.generators[-1]
    return next((each.node for each in statement.loops if isinstance(each.node, ast.For | ast.While)), None)


def _keeps_its_order(statement: Statement, call: ast.Call, items: ast.expr) -> bool:
    """A table of positions or counts can follow an `append`, but no other change."""
    loop = _innermost_loop(statement, call)
    if loop is None or called_name(call) == "remove":
        return True
    name = statement.text_of(items)
    for node in ast.walk(loop):
        match node:
            case ast.Subscript(value=owner, ctx=ast.Store() | ast.Del()) if ast.unparse(owner) == name:
                return False
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if ast.unparse(owner) == name:
                if method in _REORDERING:
                    return False
    return name not in names_in(loop, ast.Store)


def _membership(statement: Statement, items: ast.expr, what: str, seen: list[Seen], is_certain: bool) -> Match:
    name = statement.text_of(items)
    as_set = f"{_last_name(items)}_set"
    code = [f"{as_set} = set({name})  # once, not for each look-up", statement.with_replaced(items, as_set)]
    fix, action = f"Make a set of `{name}` once, and ask that.", "use-set"
    test = next(statement.excerpt.ancestors(items))
    if isinstance(test, ast.Compare) and isinstance(test.left, ast.List):
        fix, action = f"{fix} A set cannot hold lists, so use tuples.", "use-set-of-tuples"
        wanted = f"tuple({statement.text_of(test.left)})"
        code[0] = code[0].replace(f"set({name})", f"set(map(tuple, {name}))")
        code[1] = statement.with_all_replaced({items: as_set, test.left: wanted})
    if _calls_on(statement, name, "append", "extend"):
        fix = f"Keep a set beside `{name}`, and ask that. Add to it wherever you append to the list."
        code.append(f"{as_set}.add(...)  # next to {name}.append(...)")
    if _calls_on(statement, name, "pop", "remove"):
        fix += f" Where an item leaves `{name}`, take it out of the set too."
    is_built_here = isinstance(items, ast.Call)
    shares = {each: each.sample.operator_share if is_certain and not is_built_here else 1.0 for each in seen}
    maker = called_name(items) if isinstance(items, ast.Call) else None
    elsewhere = {each for each in seen if each.beneath and each.beneath[0].function != maker}
    return Match(
        action=action,
        title=TITLE,
        place=place_of(statement, items),
        why=f"`{name}` is {what}, and `in` compares them one by one. A set finds an item in one step.",
        fix=fix,
        code=code,
        setting=name,
        gains={each: SAVED * share for each, share in shares.items() if each not in elsewhere},
        is_certain=is_certain,
    )


def _method(statement: Statement, call: ast.Call, items: ast.expr, what: str, seen: list[Seen]) -> Match:
    name, wanted, method = statement.text_of(items), statement.text_of(call.args[0]), called_name(call)
    table, built = free_name(statement, "counts"), f"collections.Counter({name})"
    if method == "index":
        table = free_name(statement, "position")
        built = f"{{item: at for at, item in reversed(list(enumerate({name})))}}"
    faster, fix = f"{table}[{wanted}]", "Build a table once, and look each item up in it."
    if method == "remove":
        table, built, faster = name, f"dict.fromkeys({name})", f"del {name}[{wanted}]"
        fix = (
            "If no item comes twice, keep them as the keys of a dict. It holds their order, and drops one in one step."
        )
    elif _calls_on(statement, name, "append", "extend"):
        fix += f" Keep it up to date wherever you add to `{name}`."
    in_call = (each for each in seen if not each.beneath)
    return Match(
        action="use-dict",
        title=TITLE,
        place=place_of(statement, call),
        why=f"`{name}` is {what}, and each `{method}` goes through them one by one.",
        fix=fix,
        code=[f"{table} = {built}  # once", statement.with_replaced(call, faster)],
        setting=name,
        gains={each: share * (each.sample.call_share or 0.0) for each, share in saving(SAVED, in_call).items()},
    )


def _calls_on(statement: Statement, name: str, *methods: str) -> bool:
    calls = (node for node in ast.walk(statement.function or statement.excerpt.tree) if isinstance(node, ast.Call))
    return any(ast.unparse(call.func) == f"{name}.{method}" for call in calls for method in methods)


def _last_name(items: ast.expr) -> str:
    match items:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return "known"
