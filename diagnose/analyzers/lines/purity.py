"""Which calls only compute a value, and what other code may change, as far as the source tells."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.match import called_name, calls_in, names_in
from diagnose.analyzers.source import Call, Statement, parameters

WHOLE_DATA = frozenset(
    "min max sum sorted set frozenset Counter mean average std stdev var variance median percentile quantile nanmean "
    "nanstd nanmin nanmax argmin argmax argsort cumsum unique nunique value_counts histogram bincount norm dot matmul "
    "inv pinv det slogdet cholesky lu_factor cho_factor splu eig eigh eigvals svd qr expm cov corr corrcoef fft rfft "
    "fft2 cdist pdist meshgrid KDTree cKDTree BallTree Delaunay interp1d CubicSpline RegularGridInterpolator "
    "sort_values set_index drop_duplicates to_dict tolist toarray tocsr tocsc".split()
)
"""Functions and methods that go through all of their data, and leave it as it is."""
LIGHT = frozenset(
    "len abs int float round str bool range zip enumerate isinstance divmod keys values items reshape sqrt".split()
)
_ALSO_PURE = frozenset(
    "list tuple dict any all reversed pow ord chr map filter bytearray defaultdict array asarray astype groupby dropna "
    "lower upper strip split join startswith endswith count index exp log".split()
)
_PURE = WHOLE_DATA | LIGHT | _ALSO_PURE
_CHANGE_THEIR_OWNER = frozenset("append appendleft extend insert add update setdefault write put fit".split())
_ONLY_READ = frozenset(
    "print debug info warning submit delayed partial apply map transform "
    "get copy predict query query_ball_point solve spsolve".split()
)
_MATH_MODULES = ("np", "numpy", "math", "itertools")
_NOT_MATH = ("random", "load", "save", "fromfile", "genfromtxt", "memmap", "put", "copyto", "fill_diagonal", ".at")
_HAS_EFFECTS = (ast.Global, ast.Nonlocal, ast.Yield, ast.YieldFrom, ast.Await, ast.With)
_DEEPEST_CALL = 2  # A function that lies deeper counts as changing what it is given.

Entered = tuple[ast.FunctionDef, ...]
"""The functions whose calls are being followed."""


def is_pure(statement: Statement, node: ast.AST) -> bool:
    """Whether it gives the same value for the same names, and changes nothing."""
    functions = functions_reached(statement, node)
    calls_are_pure = all(_is_pure_call(statement, call) for call in calls_in(node))
    return calls_are_pure and all(_is_pure_function(statement, function) for function in functions)


def is_only_costly_call(statement: Statement, call: Call) -> bool:
    """Compiled code has no frame, so only then is a line's time in calls known to be that of `call`."""
    return all(each.node is call.node or each.name in LIGHT | {"append"} for each in statement.calls)


def inputs_of(statement: Statement, node: ast.AST) -> set[str]:
    """The names that it reads, and the globals that its functions read."""
    outer = (names_in(function) - _own_names(function) for function in functions_reached(statement, node))
    return (names_in(node) - names_in(node, ast.Store)).union(*outer)


def changed_in(statement: Statement, scope: ast.AST) -> set[str]:
    """The names that `scope` may set or whose objects it may change, also through the functions that it calls."""
    changed = names_in(scope, ast.Store) | names_in(scope, ast.Del) | mutated_in(statement, scope)
    return changed.union(*(globals_changed_by(statement, each) for each in functions_reached(statement, scope)))


def mutated_in(statement: Statement, scope: ast.AST, entered: Entered = ()) -> set[str]:
    """The names whose objects it may change, also under another name: `row = grid[i]`, `for row in grid`."""
    mutated = {name for node in ast.walk(scope) for name in _mutated_by(statement, node, entered)}
    aliases = list(_aliases(scope if isinstance(scope, ast.FunctionDef) else statement.function or scope))
    while more := {name for names, sources in aliases if names & mutated for name in sources} - mutated:
        mutated |= more
    return mutated


def globals_changed_by(statement: Statement, function: ast.FunctionDef) -> set[str]:
    declared = {
        name for node in ast.walk(function) if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names
    }
    return declared | (mutated_in(statement, function) - _own_names(function))


def globals_filled_by(function: ast.FunctionDef) -> set[str]:
    """Those that it surely changes."""
    nodes = list(ast.walk(function))
    declared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    return declared | (filled_by(function) - _own_names(function))


def filled_by(scope: ast.AST) -> set[str]:
    """The names whose objects it surely changes."""
    return {name for node in ast.walk(scope) for name in _surely_mutated_by(node)} - set(_MATH_MODULES)


def functions_reached(statement: Statement, node: ast.AST) -> list[ast.FunctionDef]:
    """The user's functions that it names, and those that they name."""
    found: list[ast.FunctionDef] = []
    wanted = sorted(names_in(node))
    for name in wanted:
        if (function := function_named(statement, name)) and function not in found:
            found.append(function)
            wanted += sorted(names_in(function) - set(wanted))
    return found


def _own_names(function: ast.FunctionDef) -> set[str]:
    return names_in(function, ast.Store) | {each.arg for each in ast.walk(function) if isinstance(each, ast.arg)}


def _is_pure_call(statement: Statement, call: ast.Call) -> bool:
    """A function of the user's is judged apart."""
    callee = ast.unparse(call.func)
    if any(each.arg in ("out", "inplace") for each in call.keywords) or any(word in callee for word in _NOT_MATH):
        return False
    return (
        called_name(call) in _PURE or callee.split(".")[0] in _MATH_MODULES or bool(function_named(statement, callee))
    )


def _is_pure_function(statement: Statement, function: ast.FunctionDef) -> bool:
    if function.decorator_list or any(isinstance(node, _HAS_EFFECTS) for node in ast.walk(function)):
        return False
    calls = (call for call in calls_in(function) if called_name(call) not in _CHANGE_THEIR_OWNER)
    is_own = mutated_in(statement, function) <= names_in(function, ast.Store) - set(parameters(function))
    return is_own and all(_is_pure_call(statement, call) for call in calls)


def _surely_mutated_by(node: ast.AST) -> set[str]:
    match node:
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
            return _root(node)
        case ast.AugAssign(target=target):
            return _root(target)
        case ast.Call() if called_name(node) in _CHANGE_THEIR_OWNER:
            return _root(node.func)
    return set()


def _mutated_by(statement: Statement, node: ast.AST, entered: Entered) -> set[str]:
    if not isinstance(node, ast.Call) or called_name(node) in _CHANGE_THEIR_OWNER:
        return _surely_mutated_by(node)
    if called_name(node) in _ONLY_READ or not _may_change_arguments(statement, node, entered):
        return set()
    owner = _root(node.func) if isinstance(node.func, ast.Attribute) else set()
    given = [*node.args, *(each.value for each in node.keywords)]
    return owner.union(*map(_root, given)) - set(_MATH_MODULES)


def _may_change_arguments(statement: Statement, call: ast.Call, entered: Entered) -> bool:
    if isinstance(call.func, ast.Call):
        return called_name(call.func) not in _ONLY_READ
    function = function_named(statement, ast.unparse(call.func))
    if function is None:
        return not _is_pure_call(statement, call)
    if function in entered or len(entered) >= _DEEPEST_CALL:
        return function not in entered
    return not mutated_in(statement, function, (*entered, function)).isdisjoint(parameters(function))


def _aliases(scope: ast.AST) -> Iterator[tuple[set[str], set[str]]]:
    """New names, with the names of the objects that they may be a part of."""
    for node in ast.walk(scope):
        match node:
            case ast.Assign(targets=[ast.Name() | ast.Tuple() as target], value=value):
                parts = value.elts if isinstance(value, ast.Tuple) else [value]
                yield names_in(target, ast.Store), set().union(*map(_root, parts))
            case ast.For(target=target, iter=items) | ast.comprehension(target=target, iter=items):
                if not (isinstance(items, ast.Call) and called_name(items) == "range"):
                    yield names_in(target, ast.Store), names_in(items)


def _root(node: ast.expr) -> set[str]:
    """`table`, for `table.rows[0]`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Starred):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
