"""Results that are all kept, though the job uses them one at a time. Those that it needs together are no fault."""

import ast

from diagnose.analyzers.engines import api_of
from diagnose.analyzers.memory import holders
from diagnose.analyzers.memory.growth import FEWEST_TASKS, Growth, own_levels, steady_growth
from diagnose.analyzers.memory.leak_advice import Explanation, explain_holder
from diagnose.analyzers.memory.story import Story, curve, items, per_call, until_the_limit
from diagnose.analyzers.memory.uses import Uses, cache_of, use_of, uses_of, uses_of_holder
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.source import Statement, statement_at
from diagnose.analyzers.timeline.timeline import Timeline
from diagnose.analyzers.words import counted, size

WARNING_BYTES = 200e6  # Gathering is the simplest way to write a job, so it takes more than a leak to be a fault.
_LAST_REPORT_S = 0.5  # A worker's report is a mean over this long, so its last includes letting go of all.
_CHUNK_S = 0.01  # A task of this length dwarfs what it costs to hand out.
_BUSY = 0.7  # Of its time. A main process that waits less is what the results are waiting for.


def find_gathering(view: Timeline) -> Story | None:
    if not view.drivers or not (driver := view.run.processes[view.drivers[0].process]).memory:
        return None
    growth = steady_growth(view, driver, own_levels(view, view.drivers[0].process), view.own_tasks)
    if growth and (explanation := _in_the_driver(view, growth)):
        return _story(view, growth, "The main process", explanation, until_the_limit(view, [growth]))
    last_end = max((task.end for task in view.own_tasks), default=0.0)
    managed = view.levels(view.gauge("managed_bytes")) * (view.edges[1:] < last_end - _LAST_REPORT_S)
    growth = steady_growth(view, driver, managed, view.own_tasks)
    if growth and (explanation := _by_futures(view, growth)):
        return _story(view, growth, "The workers' memory", explanation, [])
    return None


def _story(view: Timeline, growth: Growth, who: str, explanation: Explanation, outlook: list[str]) -> Story:
    why, advice, remedy = explanation
    grew = (
        f"{who} grows by {size(per_call([growth]))} for each `{growth.group.name}` task that ends: "
        f"{size(growth.size)} after {counted(round(growth.calls), 'task')}."
    )
    return Story(
        "Results pile up in memory",
        [grew, why, *outlook],
        advice,
        remedy,
        growth.size,
        is_waste=growth.size >= WARNING_BYTES,
        curves=[curve(view, growth, "memory")],
        spans=[(growth.start, growth.end)],
    )


def _in_the_driver(view: Timeline, growth: Growth) -> Explanation | None:
    holder = holders.growing(growth)
    if holder is None:
        return None if holders.is_being_filled(view, growth) else _inside_the_call(view, growth)
    uses = uses_of_holder(view.run, holder)
    definition = uses.first("define")
    cache = definition and cache_of(definition)
    if uses.is_never_read or (cache and cache[1] is None):
        return explain_holder(view, growth, holder, uses, per_call([growth]))
    if not uses.is_read_in_one_pass:
        return None
    if holder.item_kind == "Future":
        return _drop_futures(holder.name, uses)
    if adding := uses.first("add"):
        why = f"`{holder.name}` keeps all its {items(holder)}, but is gone through only once."
        return why, _use_at_once(uses), Remedy("stream-results", None, adding.place, subject=holder.name)
    return _inside_the_call(view, growth)


def _inside_the_call(view: Timeline, growth: Growth) -> Explanation | None:
    """The results have no name yet: the call that gathers them has not returned, or its iterator holds them."""
    statement = statement_at(view.run, growth.group.place)
    entry = next((entry for entry in view.submissions if entry.place == growth.group.place), None)
    if statement is None or entry is None:
        return None
    uses = _uses_of_result(view, statement)
    if not uses.is_read_in_one_pass:
        return None
    remedy = Remedy("stream-results", None, statement.place, api=entry.api)
    if code := api_of(entry.api).code.get(remedy.action):
        if entry.calls >= FEWEST_TASKS:  # What one call gathers is gone before the next.
            return None
        owner, arguments = "pool", "f, items"
        if call := statement.call("map"):
            owner, arguments = call.receiver, ", ".join(map(call.text_of, call.node.args[:2]))
        if (chunk := _chunk_size(growth)) > 1:  # One by one, tiny tasks would take far longer.
            arguments += f", chunksize={chunk}"
        code = code.format(owner=owner, arguments=arguments)
        why = "This call returns only when it has all results, though they are then gone through just once."
        return why, f"Take each result as it arrives, in one loop:\n{code}", remedy
    if statement.call("submit"):
        return _drop_futures(_container(statement), uses)
    waiting = view.between(view.state_of(view.drivers, "queue_wait"), growth.start, growth.end)
    if waiting > (1 - _BUSY) * (growth.end - growth.start):
        return None
    why = "The workers make results faster than this loop uses them, and nothing makes them wait."
    advice = "Move the loop's work into the task and return less, or hand out the items in batches of a few dozen."
    return why, advice, remedy


def _chunk_size(growth: Growth) -> int:
    calls = max(growth.group.items, growth.group.count, 1)
    wanted = min(_CHUNK_S * calls / max(growth.group.total_s, 1e-9), calls / max(growth.group.count, 1))
    return int(float(f"{wanted:.1g}"))


def _by_futures(view: Timeline, growth: Growth) -> Explanation | None:
    statement = statement_at(view.run, growth.group.place)
    if statement is None or not statement.call("submit", "map") or not _container(statement):
        return None
    uses = _uses_of_result(view, statement)
    return _drop_futures(_container(statement), uses) if uses.is_read_in_one_pass else None


def _container(statement: Statement) -> str:
    """The variable in which a statement puts what it has submitted."""
    appending = statement.call("append")
    return appending.receiver if appending else statement.target.partition("[")[0]


def _uses_of_result(view: Timeline, statement: Statement) -> Uses:
    if name := _container(statement):
        function = statement.function
        return uses_of(view.run, statement.place.file, function.name if function else "", name)
    handing_out = [call for call in statement.calls if call.name.endswith(("map", "map_unordered"))]
    return Uses({use_of(statement.excerpt, call.node): [statement] for call in handing_out[:1]})


def _use_at_once(uses: Uses) -> str:
    reading = uses.by_kind["stream"][0]
    return f"Do not collect the results. Do the work of line {reading.place.line} on each one here, as it arrives."


def _drop_futures(name: str, uses: Uses) -> Explanation:
    reading, making = uses.by_kind["stream"][0], uses.first("add", "define")
    why = f"A future keeps its result alive, and `{name}` keeps every future, also after its result was used."
    removal = "pop" if making and _makes_dict(making) else "remove"
    advice = (
        f"In the loop on line {reading.place.line}, let go of each future as it is done:\n"
        f"for future in as_completed({name}):\n    {name}.{removal}(future)"
    )
    return why, advice, Remedy("release-results", None, (making or reading).place, subject=name)


def _makes_dict(statement: Statement) -> bool:
    match statement.node:
        case ast.Assign(value=ast.DictComp()) | ast.Assign(targets=[ast.Subscript()]):
            return True
    return False
