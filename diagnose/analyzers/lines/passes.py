"""How many passes a loop makes, and what one takes from the pass before, as far as the source tells."""

import ast

from diagnose.analyzers.lines.invariance import changed_by
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.lines.purity import filled_by
from diagnose.analyzers.source import Statement
from diagnose.analyzers.source.statement import Comprehension

_SIMPLE_STATEMENTS = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr)


def carried_names(loop: Statement, statement: Statement) -> set[str]:
    """Those that the pass uses up to `statement`, and changes from there on."""
    first, last = statement.node.lineno, statement.node.end_lineno or 0
    taken: set[str] = set()
    fresh: set[str] = set()
    changed: set[str] = set()
    for node in ast.walk(loop.node):
        match node:
            case ast.Name(id=name, ctx=ast.Load()) if node.lineno <= last:
                taken.add(name)
            case ast.Name(id=name, ctx=ast.Store()) if node.lineno >= first:
                changed.add(name)
            case ast.Assign(targets=targets, value=value) if node.lineno < first:
                fresh |= {name for target in targets for name in names_in(target, ast.Store)} - names_in(value)
                changed |= {name for target in targets for name in names_in(target, ast.Store)}
            case ast.For(target=target) if node.lineno < first:
                fresh |= names_in(target, ast.Store)
            case ast.comprehension(target=target):
                fresh |= names_in(target, ast.Store)
            case ast.expr() | ast.Expr() if node.lineno > last:
                changed |= changed_by(node)
    return taken & changed - fresh


def results_fed_back(statement: Statement, call: ast.Call) -> set[str]:
    """The names in `call` that are made of what it gave in the pass before."""
    # The calls of one comprehension do not need each other, whatever the rounds around it do.
    if not statement.loops or any(isinstance(each, Comprehension) for each in statement.excerpt.ancestors(call)):
        return set()
    loop = statement.loops[0].node
    steps = [node for node in ast.walk(loop) if isinstance(node, _SIMPLE_STATEMENTS)]
    # From this statement on, and round the loop.
    steps.sort(key=lambda node: (node.lineno < statement.node.lineno, node.lineno))
    made: set[str] = set()
    for step in steps:
        if step is statement.node or names_in(step) & made:
            made |= names_in(step, ast.Store) | filled_by(step)
        elif isinstance(step, ast.Assign):
            made -= names_in(step, ast.Store)
    fresh = names_in(loop.target, ast.Store) if isinstance(loop, ast.For) else set()
    return (names_in(call) - names_in(call, ast.Store)) & made - fresh - filled_by(call) - {"self"}


def differs_in_each_pass(statement: Statement) -> bool:
    """Whether it uses the variable of its loop, something carried, or what was made of those."""
    loop = statement.loops[0]
    varying = carried_names(loop, statement)
    if isinstance(loop.node, ast.For):
        varying |= names_in(loop.node.target, ast.Store)
    above = (node for node in ast.walk(loop.node) if isinstance(node, ast.Assign))
    for node in sorted(above, key=lambda node: node.lineno):
        if node.lineno < statement.node.lineno and names_in(node) & varying:
            varying |= names_in(node, ast.Store)
    return bool(names_in(statement.node) & varying)


def most_passes(profile: Profile, statement: Statement, node: ast.AST) -> int:
    """Of the longest loop or comprehension around `node` whose length is known; else 0."""
    inner = (each for each in statement.excerpt.ancestors(node) if isinstance(each, Comprehension))
    loops = [each.node for each in statement.loops if isinstance(each.node, ast.For)]
    sources = [*(each.iter for each in loops), *(each.iter for around in inner for each in around.generators)]
    return max((length_of(profile, statement, items) for items in sources), default=0)


def length_of(profile: Profile, statement: Statement, items: ast.expr) -> int:
    """0 if it is not known."""
    match items:
        case ast.Call(func=ast.Name(id="range"), args=[ast.Call(func=ast.Name(id="len"), args=[inner])]):
            return length_of(profile, statement, inner)
        case ast.Call(func=ast.Name(id="range"), args=[end] | [ast.Constant(value=0 | 1), end]):
            count = statement.constant(end)
            return count if isinstance(count, int) else 0
    found = profile.container(statement, statement.text_of(items))
    return (found and found.length) or 0
