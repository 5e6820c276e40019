"""For each kind of holder of a leak: why the memory stays, what to do, and the remedy."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.engines import package_of
from diagnose.analyzers.memory.growth import Growth
from diagnose.analyzers.memory.story import items
from diagnose.analyzers.memory.uses import Uses, bound_of, cache_of, default_of, uses_of
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, parameters, statement_at
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.recording.memory import STORED_RESULTS, Holder

_CACHE_BYTES = 32e6  # What a bounded cache may hold: small beside the interpreter and its libraries.
_MOST_CACHED = 1024

Explanation = tuple[str, str, Remedy]


def explain_holder(view: Timeline, growth: Growth, holder: Holder, uses: Uses, each_bytes: float) -> Explanation:
    name, definition = holder.name, uses.first("define")
    if definition and (cache := cache_of(definition)):
        return _bound_cache(definition, cache[0], holder, each_bytes)
    site = uses.first("add", "look-up", "other", "define")
    if 2 * holder.behind_views > holder.size:
        return _copy_view(view, growth, holder, site)
    place = site.place if site else growth.group.place
    why = f"It is held by `{name}`, which keeps {items(holder)}."
    if holder.size < each_bytes:
        why = f"It is probably held by `{name}`, which keeps more and more {items(holder)}."
    if definition and (bound := bound_of(definition)):
        advice = f"It may keep {bound:,} of them. Lower that bound to about {_bound(each_bytes)}."
        place = definition.place
    elif site and (default := default_of(site, name)):
        empty = site.text_of(default)
        advice = (
            f"The default `{name}={empty}` is made once, and all calls share it. Make the default `None`, and begin "
            f"`{site.place.function}` with:\n{name} = {empty} if {name} is None else {name}"
        )
    elif uses.is_never_read:
        advice = f"Do not keep it: this file adds to `{name}` but never reads it. Remove this line, or keep a summary."
    elif site and (last := _last_items_read(site, name)):
        advice = f"Nothing before `{name}[-{last}]` is read, so keep no more:\n"
        advice += f"import collections; {name} = collections.deque(maxlen={last})"
    elif uses.first("look-up"):
        advice = (
            f"`{name}` is a cache with no bound. Empty it with `{name}.clear()` when a task no longer needs it, or "
            f"replace it with `@functools.lru_cache(maxsize={_bound(each_bytes)})` on the function that fills it."
        )
    else:
        advice = f"Take each entry out of `{name}` when its task is done, or make a new `{name}` in each task."
    return why, advice, Remedy("drop-holder", None, place, subject=name)


def _last_items_read(site: Statement, name: str) -> int:
    """2, if a list is only ever read as `history[-1]` or `history[-2]`. Else 0."""
    depths = []
    for node in (node for node in ast.walk(site.excerpt.tree) if isinstance(node, ast.Name) and node.id == name):
        match next(site.excerpt.ancestors(node)):
            case ast.Subscript(slice=ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(depth)))):
                depths.append(depth)
            case ast.Attribute(attr="append") | ast.Call(func=ast.Name(id="len")):
                pass
            case _ if isinstance(node.ctx, ast.Load):
                return 0
    return max(depths, default=0)


def explain_unknown(view: Timeline, growth: Growth) -> Explanation:
    if method := _cached_method(view):
        name = getattr(method.node, "name", "")
        why = f"It is probably held by the cache on `{name}`, which keeps every object that the method is called on."
        advice = (
            "Keep the result in the object, so that it goes when that does: use `functools.cached_property`, or an "
            f"attribute. Or call `{name}.cache_clear()` on the class at the end of each task."
        )
        return why, advice, Remedy("drop-holder", None, method.place, subject=name)
    function = _task_function(view, growth)
    place = function.place if function else growth.group.place
    why = view.engine.say(
        "unheld-memory", "None of your variables was seen to hold it, so a library or its C code probably does."
    )
    if any(package_of(frame) == "matplotlib" for frame in view.run.frames):
        advice = "Matplotlib keeps every figure until it is closed. End each task with:\nplt.close(fig)"
        return why, advice, Remedy("drop-holder", None, place)
    advice = f"Close or free what `{growth.group.name}` opens or allocates."
    if renewal := view.engine.code.get("renew-workers"):
        advice += " If the leak is not yours to fix, replace the workers now and then"
        if growth.group.items > growth.group.count:
            advice += ". A whole chunk counts as one task there, so also pass `chunksize=1`"
        advice += f":\n{renewal}"
    return why, advice, Remedy("renew-workers", None, place)


def _cached_method(view: Timeline) -> Statement | None:
    """One that the tasks ran, with no bound. The probe looks at variables, and not into classes."""
    stacks = {sample.stack for worker in view.run.workers for sample in worker.samples}
    for place in sorted({place for stack in stacks for place in view.stack(stack) if place.user}, key=short):
        statement = statement_at(view.run, place)
        function = statement.function if statement else None
        if statement and function and parameters(function)[:1] == ["self"]:
            method = statement.at(function)
            if cache_of(method) and bound_of(method) is None:
                return method
    return None


def _bound(each_bytes: float) -> int:
    """A power of two. One entry alone would not serve a task that uses two in turn."""
    fitting = min(max(int(_CACHE_BYTES / each_bytes), 2), _MOST_CACHED)
    return 1 << (fitting.bit_length() - 1)


def _bound_cache(definition: Statement, decorator: ast.expr, holder: Holder, each_bytes: float) -> Explanation:
    bound = _bound(each_bytes)
    written = definition.text_of(decorator)
    module = written.partition("(")[0].rpartition(".")[0]
    code = f"@{module}.lru_cache(maxsize={bound})" if module else f"@lru_cache(maxsize={bound})"
    if not module and "lru_cache" not in written:
        code += "   # from functools import lru_cache"
    why = f"The cache on `{holder.name}` keeps each result of that function."
    advice = f"Keep only the latest results, or call `{holder.name}.cache_clear()` at the end of each task:\n{code}"
    place = replace(definition.place, line=decorator.lineno, function=holder.name)
    return why, advice, Remedy("bound-cache", None, place, bound, setting=holder.name, subject=holder.name)


def _copy_view(view: Timeline, growth: Growth, holder: Holder, site: Statement | None) -> Explanation:
    kept = "The tasks' results" if holder.name == STORED_RESULTS else f"The arrays in `{holder.name}`"
    why = f"{kept} are small slices of large arrays. A slice is a view, and keeps the whole array alive."
    advice = "Keep a copy of the slice, made with `.copy()`, so that the large array can be freed."
    if site is None and (function := _task_function(view, growth)):
        returns = [node for node in ast.walk(function.node) if isinstance(node, ast.Return)]
        site = function.at(returns[-1]) if returns else None
    if site and (found := _slice_behind(site)):
        site, node = found
        advice += f"\n{site.with_replaced(node, site.text_of(node) + '.copy()')}"
    return why, advice, Remedy("copy-view", None, site.place if site else growth.group.place, subject=holder.name)


def _slice_behind(statement: Statement) -> tuple[Statement, ast.Subscript] | None:
    """The slice that a statement takes, or else the one that was assigned to a name in it."""
    names = [node.id for node in ast.walk(statement.node) if isinstance(node, ast.Name)]
    for each in (statement, *filter(None, map(statement.definition, names))):
        for node in ast.walk(each.node) if not isinstance(each.node, ast.FunctionDef) else ():
            match node:
                case ast.Subscript(ctx=ast.Load(), slice=index) if ":" in each.text_of(index):
                    return each, node
    return None


def _task_function(view: Timeline, growth: Growth) -> Statement | None:
    definitions = (uses_of(view.run, file, "", growth.group.name).first("define") for file in view.run.excerpts)
    return next((each for each in definitions if each and isinstance(each.node, ast.FunctionDef)), None)
