"""Tasks raise errors, and the job goes on."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.engines import advise
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.lines.match import called_name, names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.source.excerpt import is_left_out
from diagnose.analyzers.timeline.totals import Totals
from diagnose.analyzers.words import counted, percent, seconds
from diagnose.recording.model import TaskGroup

ENTRY = Entry(
    id="task-errors",
    order=22,
    gist="tasks raise errors, and the job goes on",
    meaning="A pool or a cluster keeps a task's error until the script asks for the result. If it never does, the job "
    "ends without a word, and with its work undone.",
    recognised="The errors of tasks are counted by class and line. It is critical if nearly all of the job's tasks "
    "raise, the code that hands them out does not deal with errors, and the job ends with status 0. Otherwise it is a "
    "note. A job that ends with an error of its own gets neither.",
    fix="Ask for the result of every task, even if it returns nothing.",
    kind="failure",
    precedence=2,
    needs=("probe",),
    since_revision=3,
)

_NEARLY_ALL = 0.9
_FEWEST_TASKS = 2  # A single one may only try whether something works.
_WORTH_TELLING = 0.1  # Of all task time.
_HANDLING = "exception successful status error_callback add_done_callback errors return_exceptions suppress".split()
"""Attributes and keywords by which a script takes an error without raising it."""
_NOT_TAKING = ("append", "wait", "as_completed", "len")


def find(view: View) -> Iterator[Finding]:
    groups = {group.name: group for group in view.groups}
    errors = [each for each in view.run.task_errors if each.task in groups and each.count]
    job = view.run.job
    if not errors or (job.exit_code and job.ended_by == "exit"):  # Its traceback says more than we could.
        return
    group = groups[Totals.of((each.task, each.count) for each in errors).most_common(1)[0][0]]
    own = sorted((each for each in errors if each.task == group.name), key=lambda each: -each.count)
    commonest, failed = own[0], min(sum(each.count for each in own), group.count)
    which = f"`{commonest.error}`" if len(own) == 1 else f"an error, most often `{commonest.error}`"
    where = " at this line" if commonest.place else ", outside your own code. Check the arguments of this call"
    evidence = [f"{failed:,} of {counted(group.count, f'`{group.name}` task')} raised {which}{where}."]
    lost_s = sum(each.seconds for each in own)
    if lost_s > _WORTH_TELLING * view.task_s:
        evidence.append(f"They took {seconds(lost_s)}, {percent(min(lost_s / view.task_s, 1))} of all task time.")
    remedy = Remedy("read-results", None, commonest.place or group.place)
    seems_to_succeed = job.exit_code == 0 and not _may_be_handled(view, group)
    is_ruined = seems_to_succeed and failed >= max(_NEARLY_ALL * view.task_count, _FEWEST_TASKS)
    if is_ruined:
        title, prose = "The tasks fail, and the job goes on", "An error shows only when you ask for its task's result."
    else:
        title, prose = "Tasks raise errors", "If your code expects them, nothing is wrong."
    advice = advise(view.engine, f"{prose} To see the first in full, keep what each call returns, and add:", remedy)
    yield Finding(ENTRY.id, title, evidence, advice, "critical" if is_ruined else "note", remedy.place, remedy=remedy)


def _may_be_handled(view: View, group: TaskGroup) -> bool:
    """By the code around the call that hands the tasks out. Where that was not recorded, they may be."""
    statement = statement_at(view.run, group.place)
    if statement is None or not statement.has_context:
        return True
    tree = statement.excerpt.tree
    later = (each for each in tree.body if each.lineno > statement.node.lineno)
    goes_on_unseen = not statement.function and any(map(is_left_out, later))
    return goes_on_unseen or _is_passed_on(statement) or any(map(_takes_an_error, ast.walk(tree)))


def _is_passed_on(handing_out: Statement) -> bool:
    """Whether what the call returns goes to other code, which may not have been recorded."""
    adding = handing_out.call("append")
    kept = adding.receiver if adding else handing_out.target
    if isinstance(handing_out.node, ast.Return) or (kept and not kept.isidentifier()):
        return True
    for node in ast.walk(handing_out.function or handing_out.excerpt.tree):
        is_taker = isinstance(node, ast.Call) and called_name(node) not in _NOT_TAKING
        if (is_taker or isinstance(node, ast.Return | ast.Yield)) and kept in names_in(node):
            return True
    return False


def _takes_an_error(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.keyword(arg=name):
            return name in _HANDLING
    return isinstance(node, ast.ExceptHandler)
