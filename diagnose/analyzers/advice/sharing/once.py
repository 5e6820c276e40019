"""Advice for a value that is sent again with every task."""

import ast
import re

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.crossing import changes_its_argument, data_used_by
from diagnose.analyzers.advice.handout import Handout, Start, handout_at, start_of
from diagnose.analyzers.advice.sharing.changing import changed_in_rounds, rounds_around, send_changes
from diagnose.analyzers.advice.sharing.delayed import delay_once
from diagnose.analyzers.advice.sharing.given import is_set_in_branch, largest, plain_names, unchanging_names
from diagnose.analyzers.advice.sharing.mapped import share_among_partitions
from diagnose.analyzers.advice.sharing.payloads import payload_at
from diagnose.analyzers.advice.sharing.threads import share_in_threads
from diagnose.analyzers.advice.sharing.whole import scattering, with_base_class
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, parameters, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.stacks import short
from diagnose.analyzers.words import quoted_names


def send_once(view: View, remedy: Remedy) -> Advice | None:
    handout = handout_at(view, remedy.place)
    if not handout:
        writers = (share_in_threads, _given_to_graph, share_among_partitions, delay_once)
        return next(filter(None, (write(view, remedy) for write in writers)), None)
    names = plain_names(handout)
    if not names and (in_function := _sent_with_function(view, remedy, handout)):
        return in_function
    # Nothing else can be the payload, so a branch that would have made one of them lazy did not run.
    names = names or [name for name in unchanging_names(handout) if is_set_in_branch(handout.statement, name)]
    if not names:
        return None
    advice = _send_names_once(view, remedy, handout, names)
    if changed := next((name for name in names if changes_its_argument(handout, name)), None):
        first = (
            f"`{handout.task}` changes its `{changed}`, of which each call now gets a fresh copy. So first let it copy "
            "the parts that it changes."
        )
        return advice._replace(prose=f"{first} {advice.prose}")
    return advice


def _sent_with_function(view: View, remedy: Remedy, handout: Handout) -> Advice | None:
    used = data_used_by(handout) if handout.method.wraps or view.engine.has_graph else []
    if not used:
        return None
    payload = payload_at(view, remedy)
    name, *others = largest(handout.statement, used, payload)
    why = f"`{handout.task}` is sent with the variables that it reads, such as `{name}`."
    if "share" in view.engine.code:
        prose = f"{why} Make that a parameter of `{handout.task}`, send it once, and pass it to each call:"
        return Advice(prose, scattering(view, None if others else payload, name, handout.call.receiver))
    return Advice(
        f"{why} Move both to a module of their own, and import `{handout.task}` from there. Then only its name is "
        f"sent, and each worker builds `{name}` once. Or pass each call just the part of `{name}` that it needs."
    )


def _given_to_graph(view: View, remedy: Remedy) -> Advice | None:
    """`table.map_partitions(score, model)`: the argument that was made by the class which fills the messages."""
    payload = payload_at(view, remedy)
    if not (payload and payload.type_name and "share" in view.engine.code):
        return None
    for statement in filter(None, (statement_at(view.run, each.place) for each in view.run.operations)):
        given = (each for call in statement.calls for each in (*call.node.args, *(k.value for k in call.node.keywords)))
        for name in (each.id for each in given if isinstance(each, ast.Name)):
            if (made := statement.definition(name)) and made.call(payload.type_name):
                prose = f"`{name}` is sent again and again. Send it once, ahead of {short(statement.place)}:"
                return Advice(prose, scattering(view, payload, name, "client"), replace(remedy, subject=name))
    return None


def _send_names_once(view: View, remedy: Remedy, handout: Handout, names: list[str]) -> Advice:
    payload, start = payload_at(view, remedy), start_of(view, remedy.place)
    rounds = rounds_around(handout, start)
    changed, large = changed_in_rounds(rounds, names), largest(handout.statement, names, payload)
    if rounds and set(large) <= set(changed):
        return send_changes(handout, rounds, large[0], payload, remedy)
    names, large = ([name for name in some if name not in changed] for some in (names, large))
    listed = quoted_names(large)
    remedy = replace(remedy, subject=large[0] if len(large) == 1 else "")
    if start and start.starter.initializer_position is not None:
        advice = _made_too_late(handout, start, large) or _through_initializer(handout, start, names, listed)
        return advice._replace(remedy=remedy)
    if "share" in view.engine.code:
        known = payload if len(large) == 1 else None
        code = [line for name in large for line in scattering(view, known, name, handout.call.receiver)]
        remedy = with_base_class(view, known, remedy)
        before = "the loop" if handout.iteration else "this line"
        before = f"the loop at {short(rounds.place)}" if rounds else before
        prose = f"Send {listed} to the workers once, before {before}"
        given = (*handout.arguments, *(each.value for each in handout.call.node.keywords))
        function = handout.function
        if isinstance(function, ast.Attribute) and [ast.unparse(function.value)] == large and not handout.method.maps:
            prose += ". That gives a handle, which has no methods, so call the method inside the task"
            calling = f"lambda {large[0]}, *rest: {ast.unparse(function)}(*rest)"
            code.append(handout.with_task(calling, [*large, *map(handout.call.text_of, handout.arguments)]))
        elif not set(large) <= set(map(handout.call.text_of, given)):
            prose += f", and pass the handle to `{handout.task}` as an argument of its own"
        return Advice(f"{prose}:", code, remedy)
    if (template := view.engine.code.get("inherit")) and (code := _inherited(handout, large, template)):
        prose = f"Keep {listed} in a global variable: the workers inherit that, and it is not pickled with each task."
        return Advice(prose, code, remedy)
    how = view.engine.say("send-once", "Send it to each worker once, and let the tasks use that copy.")
    if payload and payload.type_name == "ndarray":
        how = view.engine.say("send-array-once", how)
    return Advice(f"Every call of `{handout.task}` is sent {listed} again. {how}", remedy=remedy)


def _made_too_late(handout: Handout, start: Start, names: list[str]) -> Advice | None:
    """An initializer can be given only what exists when the workers start."""
    statement, started = handout.statement, start.statement
    for name in names:
        root = name.partition(".")[0]
        if statement.function is started.function:
            made = statement.definitions(root)
            is_late = bool(made) and all(
                each.function is started.function and each.node.lineno > started.node.lineno for each in made
            )
        else:
            is_known = started.definitions(root) or (started.function and root in parameters(started.function))
            is_late = statement.has_context and statement.function is not None and not is_known
        if is_late:
            return Advice(
                f"Send `{name}` to each worker once, when it starts. It does not exist yet at {short(started.place)}, "
                f"so start the workers later, just before this line, and let `{handout.task}` read `SHARED`:",
                given_at_start(start, name),
            )
    return None


def _inherited(handout: Handout, names: list[str], template: str) -> list[str]:
    """A lambda that names a global is sent without it."""
    shared = {name: "SHARED" if name == "self" else name.rpartition(".")[2].upper() for name in names}
    if any(name == global_ for name, global_ in shared.items()):
        return []
    lines = [template.format(name=name, shared=global_) for name, global_ in shared.items()]
    if isinstance(handout.function, ast.Lambda):
        function = handout.call.text_of(handout.function)
        for name, global_ in shared.items():
            function = re.sub(rf"(?<![\w.]){re.escape(name)}\b(?!=)", global_, function)
        return [*lines, handout.statement.with_replaced(handout.function, function)]
    task = _task_with_globals(handout, shared)
    return [f"{task[0]}   # at the top level of the file", *lines, task[1]] if task else []


def _through_initializer(handout: Handout, start: Start, names: list[str], listed: str) -> Advice:
    shared = {name: "SHARED" if name == "self" else name.rpartition(".")[2].upper() for name in names}
    globals_ = ", ".join(shared.values())
    given = start.call.argument("initializer", start.starter.initializer_position)
    if given:
        return Advice(
            f"Send {listed} to each worker once: add it to `initargs` at {short(start.statement.place)}, let "
            f"`{start.call.text_of(given)}` keep it in a global, and have `{handout.task}` read it from there."
        )
    keep = f"def keep(*values): global {globals_}; [{globals_}] = values"
    if len(names) == 1:
        keep = f"def keep(value): global {globals_}; {globals_} = value"
    started = start.call.with_keywords({"initializer": "keep", "initargs": f"[{', '.join(names)}]"})
    prose = f"Send {listed} to each worker once, when it starts"
    if task := _task_with_globals(handout, shared):
        prose += ". Define the two functions at the top level of the file:"
        return Advice(prose, [keep, task[0], started, task[1]])
    return Advice(f"{prose}. Take it out of the items, and let `{handout.task}` read `{globals_}`:", [keep, started])


def _task_with_globals(handout: Handout, shared: dict[str, str]) -> tuple[str, str] | None:
    """A function that finds the data in globals, and the statement that hands it out."""
    text_of, name = handout.call.text_of, f"{handout.task}_one"
    function = handout.callable
    fixed: list[ast.expr] = []
    keywords: list[ast.keyword] = []
    if isinstance(function, ast.Call) and last_name(function.func) == "partial" and function.args:
        fixed, keywords = function.args[1:], function.keywords
        function = function.args[0]
    if handout.method.maps:
        kept, taken = [text_of(handout.items)], ["*item" if handout.method.packs_arguments else "item"]
        own = taken
    else:
        kept = [text_of(each) for each in handout.arguments if text_of(each) not in shared]
        numbered = {text: text if text.isidentifier() else f"value{index}" for index, text in enumerate(kept, 1)}
        taken, own = [*numbered.values()], [numbered.get(text, text) for text in map(text_of, handout.arguments)]
    rest = ["**options"] if handout.has_keywords else []
    given = (*fixed, *(each.value for each in keywords))
    if any(text_of(each) not in shared and _is_local(handout.statement, each) for each in given):
        return None  # A function at the top level would not see it, or would see it as it was at the fork.
    body = f"{text_of(function)}({', '.join([*map(text_of, fixed), *own, *map(text_of, keywords), *rest])})"
    for local, global_ in shared.items():
        body, count = re.subn(rf"(?<![\w.]){re.escape(local)}\b(?!=)", global_, body)
        if not count or isinstance(function, ast.Lambda):
            return None
    return f"def {name}({', '.join([*taken, *rest])}): return {body}", handout.with_task(name, kept)


def _is_local(statement: Statement, node: ast.expr) -> bool:
    """Whether it names a variable of the function, or one that a loop sets."""
    own = parameters(statement.function) if statement.function else []
    made = (each for name in names_in(node) for each in statement.definitions(name))
    return not names_in(node).isdisjoint(own) or any(each.function or each.loops for each in made)


def given_at_start(start: Start, name: str) -> list[str]:
    """Code that gives each worker `name` as `SHARED`."""
    keep = "def keep(value): global SHARED; SHARED = value"
    return [keep, start.call.with_keywords({"initializer": "keep", "initargs": f"[{name}]"})]
