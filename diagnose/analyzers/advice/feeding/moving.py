"""Advice for a step that the main process does, and that the tasks could."""

import ast

from msgspec.structs import replace

from diagnose.analyzers.advice.advice import Advice
from diagnose.analyzers.advice.crossing import steps_before_moving
from diagnose.analyzers.advice.expressions import quoted
from diagnose.analyzers.advice.feeding.writing import write_in_tasks
from diagnose.analyzers.advice.handout import handout_at, start_of
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.engines import graph_calls
from diagnose.analyzers.lines.iteration import iteration_around
from diagnose.analyzers.lines.match import names_in
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Call, Statement, statement_at
from diagnose.analyzers.source.excerpt import last_name
from diagnose.analyzers.timeline.stacks import callee_at, short


def move_into_tasks(view: View, remedy: Remedy) -> Advice | None:
    statement = statement_at(view.run, remedy.place)
    if not statement:
        return None
    if writing := write_in_tasks(view, statement):
        return writing
    step = callee_at(view, view.threads_in("driver"), statement.place)
    call = statement.call(step) if step else None
    writers = (_into_handout, _into_message, _into_graph)
    advice = next(filter(None, (write(view, statement, call) for write in writers)), None) if call else None
    advice = (
        advice
        or _in_constructor(view, statement, step)
        or _stay_lazy(view, statement)
        or _after_task(view, statement, step)
        or _in_parallel(view, statement, step)
    )
    if not advice and step and any(step in names_in(each.node) for each in statement.calls):
        advice = Advice(
            f"Only the main process runs `{step}`. Cut its input into pieces, and let the workers run it on each."
        )
    advice = advice or _outside_the_tasks(view, statement)
    if advice is None:
        return None
    return Advice(steps_before_moving(view, statement, step) + advice.prose, advice.code, replace(remedy, subject=step))


def _in_constructor(view: View, statement: Statement, step: str) -> Advice | None:
    """A subclass of a process or thread, whose tasks are named `Class.run`."""
    made = (call.name for call in statement.calls if any(group.name == f"{call.name}.run" for group in view.groups))
    if step != "__init__" or not (name := next(made, "")):
        return None
    return Advice(
        f"`{name}.__init__` runs in the main process, and only `run` in the worker. Let `__init__` just store its "
        "arguments, and move the slow step to the top of `run`."
    )


def _outside_the_tasks(view: View, statement: Statement) -> Advice | None:
    """A step of the script that comes before it hands out any work, or after it has handed out all."""
    lines = [entry.place for entry in view.run.submissions if entry.place and not entry.starts_workers]
    if not lines or any(place.file != statement.place.file for place in lines):
        return None
    is_global = statement.function is None and not statement.loops
    if not (is_global or all(place.function == statement.place.function for place in lines)):
        return None
    block = statement.loops[-1].node if statement.loops else statement.node
    made = f"`{statement.target}`" if statement.target.isidentifier() else "its result"
    if (block.end_lineno or 0) < min(place.line for place in lines):
        return Advice(
            f"This runs before the first task. If {made} is the same in every run, keep it in a file and skip "
            "this step. If each task needs only a part, let the task make its own part."
        )
    if block.lineno > max(place.line for place in lines):
        return Advice(
            "This runs after the last task. Let each task do it on its own part of the data, and leave the main "
            "process only to combine what they return."
        )
    return None


def _into_handout(view: View, statement: Statement, step: Call) -> Advice | None:
    """`submit(check, parse(record))`, or `map(check, [parse(record) for record in records])`."""
    handout = handout_at(view, statement.place)
    if not handout or len(step.node.args) != 1 or step.node.keywords:
        return None
    raw = step.text_of(step.node.args[0])
    items, iteration = handout.items, iteration_around(statement, step.node)
    if handout.arguments == [step.node]:
        inputs = raw
    elif iteration and iteration.node is items and getattr(items, "elt", None) is step.node:
        is_variable = iteration.is_plain and raw == step.text_of(iteration.variable)
        inputs = step.text_of(iteration.items) if is_variable else step.text_of(items)
        inputs = inputs.replace(step.text_of(step.node), raw, 1)
    else:
        return None
    both, star = f"{step.name}_and_{handout.task}", "*" * (handout.method.maps and handout.method.packs_arguments)
    rest = ", **options" if handout.has_keywords else ""
    return Advice(
        f"Let the workers run `{step.name}` too: hand them {quoted(raw, 'its input')} as it is. Define the new "
        "function at the top level of the file:",
        [
            f"def {both}(raw{rest}): return {step.text_of(handout.function)}({star}{step.callee}(raw){rest})",
            handout.with_task(both, [inputs]),
        ],
    )


def _into_message(view: View, statement: Statement, step: Call) -> Advice | None:
    """`inbox.put(decode(blob))`."""
    sending = statement.call("put", "put_nowait", "send")
    if not (sending and sending.node.args[:1] == [step.node] and len(step.node.args) == 1 and view.groups):
        return None
    raw = step.text_of(step.node.args[0])
    consumer = view.commonest_group.name
    prose = f"Send {quoted(raw, 'the input')} as it is, and call `{step.callee}` on each item in `{consumer}`:"
    return Advice(prose, [step.replaced_by(raw)])


def _into_graph(view: View, statement: Statement, step: Call) -> Advice | None:
    """`from_array(load(path))`, for each of many pieces."""
    wrapping = statement.call(*graph_calls.WRAP_DATA)
    template = view.engine.code.get("load-lazily")
    if not (template and wrapping and wrapping.node.args[:1] == [step.node] and statement.repeats(step.node)):
        return None
    arguments = step.text_of(step.node)[len(step.callee) :]
    lazy = template.format(library=wrapping.receiver, function=step.callee, arguments=arguments)
    lazy += ", shape=..., dtype=...)" if wrapping.name == graph_calls.WRAP_ARRAY else ")"
    return Advice(f"Let the workers run `{step.name}`, when its result is needed:", [wrapping.replaced_by(lazy)])


def _stay_lazy(view: View, statement: Statement) -> Advice | None:
    """`np.percentile(lazy, 90)`: another library's function has the whole collection computed, and goes on alone."""
    built = {each.place.line for each in view.run.operations if each.shape and each.place.file == statement.place.file}
    is_computed_here = any(entry.place and entry.place.line == statement.place.line for entry in view.submissions)
    fetch = statement.call(*graph_calls.FETCH)
    if is_computed_here and fetch and any(getattr(node, "value", None) is fetch.node for node in statement.expressions):
        return Advice(
            f"What follows `{fetch.name}()` on this line runs in the main process, on one core. Put it in a function "
            f"for one piece, apply that with `{'map_blocks' if built else 'map_partitions'}`, and compute only the "
            "result."
        )
    if not is_computed_here or fetch:
        return None
    for name in (node.id for call in statement.calls for node in call.node.args if isinstance(node, ast.Name)):
        if (made := statement.definition(name)) and made.node.lineno in built:
            return Advice(
                f"This line turns all of `{name}` into one plain array, and works on that with one core. Use the lazy "
                f"array's own functions on `{name}`, or `{name}.map_blocks`, and compute only their result."
            )
    return None


def _after_task(view: View, statement: Statement, step: str) -> Advice | None:
    """The main process works on each result as it comes."""
    for loop in statement.loops[-1:]:
        if (handout := handout_at(view, loop.place)) and handout.method.maps:
            what = f"`{step}`" if step else "this line"
            return Advice(
                f"The main process runs {what} on each result of `{handout.task}`, one after another. Do that at the "
                f"end of `{handout.task}`, and return only what is left to combine."
            )
    return None


def _in_parallel(view: View, statement: Statement, step: str) -> Advice | None:
    """A plain `map`, comprehension or loop, which the job's own workers could run."""
    start = start_of(view, view.main_place)
    found = _serial_calls(statement, step)
    if not (start and start.starter.map and found):
        return None
    node, function, items = found
    text_of = statement.text_of
    pool = start.statement.target or text_of(start.call.node)
    mapped = start.starter.map.format(pool=pool, function=text_of(function), items=text_of(items))
    prose = f"Let the workers run `{step}` on {quoted(text_of(items), 'the items')}"
    is_open = start.statement.node in statement.excerpt.ancestors(statement.node)
    if statement.has_context and isinstance(start.statement.node, ast.With) and not is_open:
        prose += f", inside the `with` block at {short(start.statement.place)}"
    if not isinstance(node, ast.For):
        mapped = f"list({mapped})" if isinstance(node, ast.ListComp) else mapped
        return Advice(f"{prose}:", [statement.with_replaced(node, mapped)])
    call = statement.call(step)
    header = f"for {text_of(node.target)}, result in zip({text_of(items)}, {mapped}):"
    return Advice(f"{prose}:", [header, f"    {call.replaced_by('result')}"]) if call else None


def _serial_calls(statement: Statement, step: str) -> tuple[ast.expr | ast.For, ast.expr, ast.expr] | None:
    """What calls `step` on each item and with nothing else; the function; and the items."""
    for call in statement.calls:
        match call.node.args:
            case [function, items] if step and last_name(function) == step and "map" in names_in(call.node.func):
                return call.node, function, items
            case [argument] if call.name == step and not call.node.keywords:
                loop = iteration_around(statement, call.node)
                if not loop or call.text_of(argument) != call.text_of(loop.variable):
                    continue
                if isinstance(loop.node, ast.For):
                    return (loop.node, call.node.func, loop.items) if loop.always_reaches(statement) else None
                if isinstance(loop.node, ast.ListComp | ast.GeneratorExp) and loop.is_plain:
                    return (loop.node, call.node.func, loop.items) if loop.node.elt is call.node else None
    return None
