"""Forked workers that draw from NumPy's global generator, of which each has got the same copy."""

import ast

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.lines.match import called_name, calls_in
from diagnose.analyzers.lines.profile import Profile
from diagnose.analyzers.source import Call, Statement
from diagnose.recording.model import Worker

_GLOBAL_GENERATORS = ("np.random", "numpy.random")
_SEEDING = ("seed", "set_state")
_OTHER_NAMES = {"rand": "random", "randn": "standard_normal", "randint": "integers", "random_sample": "random"}


def same_draws(view: View, finding_id: str) -> Finding | None:
    """A note: the job is no slower for it, and a library may have seeded the workers unseen."""
    if not _inherit_a_generator(view):
        return None
    for site in Profile(view).sites:
        statement = site.statement
        draws = [call for call in statement.calls if _is_global_draw(call)]
        if draws and any(isinstance(each.owner, Worker) for each in site.own) and not _is_seeded_anew(statement):
            evidence = (
                "Each worker was forked with a copy of NumPy's global generator, and no task seeds it. So the workers "
                f"get the same numbers from `{draws[0].callee}`, and results that should differ come out alike."
            )
            advice = (
                "Give each task a generator of its own. For a run that can be repeated, pass it a seed that differs "
                f"from task to task:\nrng = {draws[0].receiver}.default_rng()\n{_with_own_generator(draws[0])}"
            )
            title = "The workers draw the same random numbers"
            return Finding(finding_id, title, [evidence], advice, place=statement.place, severity="note")
    return None


def _inherit_a_generator(view: View) -> bool:
    """NumPy makes it when `numpy.random` is first used. A data loader seeds its workers itself."""
    processes = view.run.processes
    forked = [index for index in view.workers_by_process if processes[index].start_method == "fork"]
    has_one = any("numpy.random" in each.libraries for each in processes if each.role == "driver")
    return len(forked) > 1 and has_one and not view.run.consumers


def _is_global_draw(call: Call) -> bool:
    is_class = call.name[:1].isupper()
    return call.receiver in _GLOBAL_GENERATORS and call.name not in ("default_rng", *_SEEDING) and not is_class


def _is_seeded_anew(statement: Statement) -> bool:
    """In any function but `main`, or by an initializer, which may not have been recorded."""
    tree = statement.excerpt.tree
    functions = (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name != "main")
    has_initializer = any(each.arg == "initializer" for call in calls_in(tree) for each in call.keywords)
    return has_initializer or any("seed" in called_name(call) for each in functions for call in calls_in(each))


def _with_own_generator(draw: Call) -> str:
    """The two oldest functions take each length as an argument of its own."""
    arguments = ", ".join(draw.arguments)
    if draw.name in ("rand", "randn") and len(draw.arguments) > 1:
        arguments = f"({arguments})"
    return draw.replaced_by(f"rng.{_OTHER_NAMES.get(draw.name, draw.name)}({arguments})")
