"""NetworkX is asked for the way from one source to many targets, and searches anew for each."""

from collections.abc import Iterator

from diagnose.analyzers.lines.invariance import changed_in_place
from diagnose.analyzers.lines.iteration import iteration_around
from diagnose.analyzers.lines.match import Match, free_name, names_in, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_FOR_ALL_TARGETS = {
    "dijkstra_path_length": "single_source_dijkstra_path_length",
    "dijkstra_path": "single_source_dijkstra_path",
    "shortest_path_length": "shortest_path_length",
    "shortest_path": "shortest_path",
}
_SAVED = 0.8  # One search to all targets takes as long as a few to single ones.


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls(*_FOR_ALL_TARGETS):
        statement, loop = site.statement, iteration_around(site.statement, call.node)
        graph, source, target = call.argument("G", 0), call.argument("source", 1), call.argument("target", 2)
        if not (loop and graph and source and target and call.receiver and len(call.node.args) <= 3):
            continue
        changing = loop.changing_names | changed_in_place(statement.loops[:1])
        others = [each for each in call.node.keywords if each.value not in (graph, source, target)]
        if any(names_in(each) & changing for each in (graph, source, *others)) or not names_in(target) & changing:
            continue
        name = free_name(statement, "from_source")
        arguments = ", ".join([call.text_of(graph), call.text_of(source), *map(call.text_of, others)])
        yield Match(
            action="search-once",
            title="A graph is searched anew for each target",
            place=place_of(statement, call.node),
            why=f"Each `{call.callee}` starts again from `{call.text_of(source)}`. One search can find all targets.",
            fix="Search once, above the loop. A target that cannot be reached then raises `KeyError`.",
            code=[
                f"{name} = {call.receiver}.{_FOR_ALL_TARGETS[call.name]}({arguments})",
                call.replaced_by(f"{name}[{call.text_of(target)}]"),
            ],
            gains=saving(_SAVED, (each for each in site.own if each.is_in("networkx/"))),
        )
