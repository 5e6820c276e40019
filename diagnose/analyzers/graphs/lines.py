"""What the tasks of each line that built work cost."""

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import BuildingLine
from diagnose.analyzers.timeline.totals import Totals
from diagnose.recording.place import Place


def building_lines(view: View) -> list[BuildingLine]:
    """Most time first. Sizes are those of the line's operation that took the most time."""
    graph = view.graph
    by_place: dict[Place, list[int]] = {}
    for index, _ in graph.seconds.most_common(len(graph.seconds)):
        by_place.setdefault(graph[index].place, []).append(index)
    counts = Totals.of(
        (place, task.weight)
        for task in view.run.tasks
        for place in {graph[part.operation].place for part in task.parts}
    )
    lines = [
        BuildingLine(place, sum(graph.seconds[i] for i in indexes), round(counts[place]), graph[indexes[0]].output)
        for place, indexes in by_place.items()
    ]
    return sorted(lines, key=lambda line: -line.seconds)
