"""What the user's code does with a variable that holds much memory: does it need all of it at once?"""

import ast
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from diagnose.analyzers.source import Statement
from diagnose.analyzers.source.excerpt import Excerpt, parsed
from diagnose.recording.memory import Holder
from diagnose.recording.model import Run
from diagnose.recording.place import Place

Use = Literal["define", "add", "count", "stream", "look-up", "remove", "other"]

_ADDING = ("append", "appendleft", "extend", "add", "insert", "update")
_LOOKING_UP = ("get", "setdefault")
_REMOVING = ("pop", "popleft", "popitem", "remove", "discard", "clear", "cache_clear")
_PASSING_ON = ("as_completed", "enumerate", "zip", "tqdm", "iter", "list", "values", "items")
_REDUCING = ("sum", "max", "min", "any", "all", "Counter", "reduce")
_CACHES = ("cache", "lru_cache")
_USUAL_BOUND = 128  # Of `lru_cache`.
_UNKNOWN_BOUND = 1  # A bound that cannot be read is trusted.
_LIMITING = (ast.Gt, ast.GtE, ast.Lt, ast.LtE, ast.Mod)
_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Uses(Struct):
    """The statements in which a name is used, by what they do with it."""

    by_kind: dict[Use, list[Statement]] = {}

    def first(self, *kinds: Use) -> Statement | None:
        return next((each for kind in kinds for each in self.by_kind.get(kind, [])), None)

    @property
    def is_never_read(self) -> bool:
        return self.first("add") is not None and self.first("stream", "look-up", "remove", "other") is None

    @property
    def is_bounded(self) -> bool:
        """Items go once a limit is passed. Any other removal has had its chance if the variable still grew."""
        blocks = (block.node for removal in self.by_kind.get("remove", []) for block in removal.enclosing)
        tests = (block.test for block in blocks if isinstance(block, ast.If | ast.While))
        nodes = (node for test in tests for node in ast.walk(test))
        return any(isinstance(node, _LIMITING) or _name_of(node) == "len" for node in nodes)

    @property
    def is_read_in_one_pass(self) -> bool:
        """Then each item could be dropped as soon as it was seen. A dict of futures is also looked up in that pass."""
        passes = self.by_kind.get("stream", [])
        if len(passes) != 1 or self.first("remove", "other"):
            return False
        look_ups = self.by_kind.get("look-up", [])
        return all(passes[0].node in each.excerpt.ancestors(each.node) for each in look_ups)


def uses_of(run: Run, file: str, function: str, name: str) -> Uses:
    """`function` is empty for a global or an attribute."""
    uses, excerpt = Uses(), parsed(run.excerpts.get(file, ""))
    if excerpt is None:
        return uses
    scopes = [node for node in ast.walk(excerpt.tree) if isinstance(node, _Function) and node.name == function]
    for node in ast.walk(scopes[0] if scopes else excerpt.tree):
        match node:
            case ast.Name(id=found) | ast.Attribute(attr=found) | ast.FunctionDef(name=found) if found == name:
                around = (each for each in (node, *excerpt.ancestors(node)) if isinstance(each, ast.stmt))
                statement = next(around)
                anchor = Statement(excerpt, statement, Place(file, statement.lineno, function, user=True))
                uses.by_kind.setdefault(use_of(excerpt, node), []).append(anchor.at(statement))
    return uses


def uses_of_holder(run: Run, holder: Holder) -> Uses:
    """An attribute of an engine's worker, or a variable of code that was sent by value, may be in any file."""
    files = [holder.file] if holder.file in run.excerpts else run.excerpts
    found = (uses_of(run, file, holder.function, holder.name) for file in files)
    return next((uses for uses in found if uses.by_kind), Uses())


def follow(run: Run, holder: Holder) -> tuple[Holder, Uses]:
    """Of an object or a class of the user's, the one attribute that its code adds to. Else the holder itself."""
    for file, text in run.excerpts.items():
        excerpt = parsed(text)
        for node in ast.walk(excerpt.tree) if excerpt else ():
            if isinstance(node, ast.ClassDef) and node.name in (holder.kind, holder.name):
                attributes = {name: uses_of(run, file, "", name) for name in _assigned_in(node)}
                filled = [(name, uses) for name, uses in attributes.items() if _is_container(uses)]
                if len(filled) == 1:
                    return replace(holder, name=f"{holder.name}.{filled[0][0]}"), filled[0][1]
    return holder, uses_of_holder(run, holder)


def _assigned_in(definition: ast.ClassDef) -> list[str]:
    """The attributes that its body sets or its methods use. The recording may hold only the methods."""
    in_body = (node for each in definition.body if not isinstance(each, _Function) for node in ast.walk(each))
    own = [node for node in in_body if isinstance(node, ast.Name)]
    attributes = (node for node in ast.walk(definition) if isinstance(node, ast.Attribute))
    owners = ("self", "cls", definition.name)
    used = [node.attr for node in attributes if isinstance(node.ctx, ast.Store) or _name_of(node.value) in owners]
    return [*(node.id for node in own if isinstance(node.ctx, ast.Store)), *used]


def _is_container(uses: Uses) -> bool:
    """`+=` more often adds to a counter."""
    return any(not isinstance(each.node, ast.AugAssign) for each in uses.by_kind.get("add", []))


def use_of(excerpt: Excerpt, node: ast.AST) -> Use:
    """What is done with the value of `node`."""
    if isinstance(node, ast.FunctionDef) or isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
        return "add" if isinstance(next(excerpt.ancestors(node)), ast.AugAssign) else "define"
    parent, outer, *_ = *excerpt.ancestors(node), None
    match parent, outer:
        case ast.Attribute(attr=method), ast.Call() if method in _ADDING:
            return "add"
        case ast.Attribute(attr=method), ast.Call() if method in _LOOKING_UP:
            return "look-up"
        case ast.Attribute(attr=method), ast.Call() as call if method in _PASSING_ON:
            return use_of(excerpt, call)
        case ast.Attribute(attr=method), ast.Call() if method in _REMOVING:
            return "remove"
        case ast.Subscript(ctx=ast.Del()), _:
            return "remove"
        case ast.Subscript(ctx=ast.Store()), _:
            return "add"
        case ast.Subscript() | ast.Compare(ops=[ast.In() | ast.NotIn()]), _:
            return "look-up"
        case ast.Call() as call, _ if _name_of(call) in _PASSING_ON:
            return use_of(excerpt, call)
        case ast.Call() as call, _ if _name_of(call) == "len":
            return "count"
        case ast.Call() as call, _ if _name_of(call) in _REDUCING:
            return "stream"
        case ast.comprehension(), ast.GeneratorExp() as generator:
            return use_of(excerpt, generator)
        case ast.For() as loop, _:
            return "other" if _keeps_items(loop) or _lets_go(loop) else "stream"
    return "other"


def _name_of(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=function):
            return _name_of(function)
    return ""


def _lets_go(loop: ast.For) -> bool:
    return any(_name_of(node) in ("release", "cancel") for node in ast.walk(loop))


def _keeps_items(loop: ast.For) -> bool:
    """Whether its body puts a whole item, or a whole future's result, into a container."""
    whole = {node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)}

    def is_whole(value: ast.expr) -> bool:
        return _name_of(value) == "result" or (isinstance(value, ast.Name) and value.id in whole)

    for node in ast.walk(loop):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if is_whole(value):
                whole.add(name)
            case ast.Assign(targets=[ast.Subscript()], value=value) if is_whole(value):
                return True
            case ast.Call(func=ast.Attribute(attr="append" | "extend"), args=[value]) if is_whole(value):
                return True
    return False


def default_of(statement: Statement, name: str) -> ast.expr | None:
    """The container that a parameter of its function has by default. All calls share that one."""
    if statement.function is None:
        return None
    given = statement.function.args
    pairs = zip(reversed([*given.posonlyargs, *given.args]), reversed(given.defaults), strict=False)
    defaults = (
        value for each, value in (*pairs, *zip(given.kwonlyargs, given.kw_defaults, strict=True)) if each.arg == name
    )
    return next((value for value in defaults if isinstance(value, ast.List | ast.Dict | ast.Set | ast.Call)), None)


def bound_of(statement: Statement) -> int | None:
    """How many items the cache or the container that it defines can keep."""
    if cache := cache_of(statement):
        return cache[1]
    match statement.node:
        case ast.Assign(value=ast.Call(keywords=keywords)) | ast.AnnAssign(value=ast.Call(keywords=keywords)):
            for keyword in keywords:
                if keyword.arg in ("maxlen", "maxsize"):
                    value = statement.constant(keyword.value)
                    return value if isinstance(value, int) else _UNKNOWN_BOUND
    return None


def cache_of(statement: Statement) -> tuple[ast.expr, int | None] | None:
    """The decorator that makes a function a cache, and how many results it keeps: None for all."""
    for decorator in getattr(statement.node, "decorator_list", []):
        if _name_of(decorator) in _CACHES:
            match decorator:
                case ast.Call(args=[bound, *_]) | ast.Call(keywords=[ast.keyword(arg="maxsize", value=bound), *_]):
                    value = statement.constant(bound)
                    if isinstance(value, int):
                        return decorator, value
                    return decorator, None if isinstance(bound, ast.Constant) else _UNKNOWN_BOUND
            return decorator, _USUAL_BOUND if _name_of(decorator) == "lru_cache" else None
    return None
