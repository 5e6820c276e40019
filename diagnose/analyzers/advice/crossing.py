"""What a worker process does not share with the main one. A job that overlooks it goes on, with wrong results."""

import ast

from diagnose.analyzers.advice.handout import Handout, handout_at
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.elementwise import function_named
from diagnose.analyzers.lines.invariance import passed_for
from diagnose.analyzers.lines.match import called_name, calls_in, names_in
from diagnose.analyzers.lines.purity import filled_by, functions_reached, globals_filled_by, inputs_of
from diagnose.analyzers.source import Statement, parameters
from diagnose.analyzers.source.excerpt import last_name, parsed
from diagnose.analyzers.words import quoted_names
from diagnose.recording.place import Place

_GENERATORS = ("Random", "RandomState", "default_rng")


def steps_before_processes(view: View, statement: Statement) -> str:
    """Sentences on what must change before tasks that ran in threads can run in processes."""
    task = _task_function(view, statement)
    steps = [_lost_changes(task, statement) if task else "", _unsendable(view, task, statement)]
    return "".join(f"{step} " for step in steps if step)


def steps_before_moving(view: View, statement: Statement, step: str) -> str:
    """Sentences on what must change before `step`, which the main process runs, can run in its worker processes."""
    function = function_named(statement, step)
    if function is None or view.uses_threads:
        return ""
    made = ((name, statement.at(function).definition(name)) for name in sorted(names_in(function)))
    generators = [name for name, each in made if each and not each.function and each.call(*_GENERATORS)]
    steps = [_lost_changes(function, statement)]
    steps += [f"All workers would draw the same from `{name}`, so seed one for each item." for name in generators]
    return "".join(f"{step} " for step in steps if step)


def results_to_send(statement: Statement, target: str) -> str:
    """A sentence on what a thread's target stores for others, apart from what it puts on queues. Mostly empty."""
    function = function_named(statement, target)
    if function is None:
        return ""
    queues = {ast.unparse(call.func).rpartition(".")[0] for call in calls_in(function) if called_name(call) == "put"}
    names = quoted_names([name for name in _stored_by(function, statement) if name not in queues])
    return names and f" What `{target}` stores in {names} would be lost, so let it put that on another such queue."


def stale_globals(view: View, loop: Statement | None) -> list[str]:
    """Those that the tasks read and `loop` sets; without one, any loop. Only a new fork sees that."""
    task = _global_task(view)
    if task is None or view.uses_threads:
        return []
    loops = [loop] if loop and loop.excerpt is task.excerpt else [task.at(node) for node in _loops_in(task)]
    own = {node for function in [task.node, *functions_reached(task, task.node)] for node in ast.walk(function)}
    changed = {name for each in loops if each.node not in own for name in _globals_set_in(each)}
    return sorted(changed & inputs_of(task, ast.Name(view.groups[0].name, ast.Load())))


def changes_its_argument(handout: Handout, name: str) -> bool:
    """Whether the task changes what it is given for `name`. So far each call has got a fresh copy."""
    task = function_named(handout.statement, handout.task)
    uses = (node for node in handout.statement.expressions if isinstance(node, ast.Name) and node.id == handout.task)
    use = next(uses, None)
    if task is None or use is None:
        return False
    changed = filled_by(task) & set(parameters(task))
    given = (node for each in changed for node in passed_for(handout.statement, task, use, each))
    return any(ast.unparse(node) == name for node in given)


def data_used_by(handout: Handout) -> list[str]:
    """The variables around the task's function that it reads. They go along where a function is sent by value."""
    task = function_named(handout.statement, handout.task)
    if task is None:
        return []
    statement = handout.statement.at(task)
    names = sorted(inputs_of(statement, ast.Name(task.name, ast.Load())))
    made = ((name, statement.definition(name)) for name in names)
    assigned = (name for name, each in made if each and isinstance(each.node, ast.Assign | ast.AnnAssign))
    return [name for name in assigned if statement.constant(ast.Name(name)) is None]


def _global_task(view: View) -> Statement | None:
    """Its `def`, in whichever file that stands."""
    for file, text in view.run.excerpts.items() if view.groups else ():
        excerpt = parsed(text)
        for node in excerpt.tree.body if excerpt else ():
            if excerpt and isinstance(node, ast.FunctionDef) and node.name == view.groups[0].name:
                return Statement(excerpt, node, Place(file, node.lineno, "<module>", user=True))
    return None


def _loops_in(statement: Statement) -> list[ast.stmt]:
    return [node for node in ast.walk(statement.excerpt.tree) if isinstance(node, ast.For | ast.While)]


def _globals_set_in(loop: Statement) -> set[str]:
    stored = names_in(loop.node, ast.Store)
    if loop.function is None:
        return stored | filled_by(loop.node)
    declared = {name for node in ast.walk(loop.function) if isinstance(node, ast.Global) for name in node.names}
    local = (names_in(loop.function, ast.Store) | set(parameters(loop.function))) - declared
    return (stored | filled_by(loop.node)) - local


def _task_function(view: View, statement: Statement) -> ast.FunctionDef | None:
    """Also a method, or a function that a lambda calls."""
    handout = handout_at(view, view.main_place)
    names = [handout.task] if handout else []
    names += [*(group.name for group in view.groups[:1]), statement.place.function]
    functions = {node.name: node for node in ast.walk(statement.excerpt.tree) if isinstance(node, ast.FunctionDef)}
    return next((functions[name] for name in names if name in functions and name != "main"), None)


def _stored_by(task: ast.FunctionDef, statement: Statement) -> list[str]:
    """The globals and arguments that it fills."""
    filled = (globals_filled_by(each) for each in [task, *functions_reached(statement, task)])
    given = filled_by(task) & set(parameters(task)) - names_in(task, ast.Store)
    return sorted(given.union(*filled))


def _lost_changes(task: ast.FunctionDef, statement: Statement) -> str:
    names = quoted_names(_stored_by(task, statement))
    return f"First let `{task.name}` return what it now stores in {names}, or that would be lost." if names else ""


def _unsendable(view: View, task: ast.FunctionDef | None, statement: Statement) -> str:
    """What pickle refuses. The standard library's pools send a function by its name."""
    if any(ast.unparse(call.func) == "h5py.File" for call in calls_in(statement.excerpt.tree)):
        return "An open HDF5 file cannot be sent to a process, so let each task open the file itself."
    handout = handout_at(view, view.main_place)
    if not handout or handout.method.wraps or view.engine.has_graph:
        return ""
    if isinstance(handout.callable, ast.Lambda):
        return "A lambda cannot be sent to a process, so use a function at the top level of the file, or a `partial`."
    if task and last_name(handout.function) == task.name and statement.at(task).function:
        return (
            f"A function inside another cannot be sent to a process, so move `{task.name}` to the top level of the "
            "file, and pass it what it needs."
        )
    return ""
