"""One task far longer than its peers holds up the rest."""

from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.timeline.stacks import own_line, short
from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.words import counted, seconds


def find(view: View) -> list[Finding]:
    shape = view.shape
    if not shape.stragglers or view.peak_lanes < 2:
        return []
    task = max(shape.stragglers[:20], key=lambda each: float(view.between(shape.straggling, each.start, each.end)))
    group = view.run.groups[task.group]
    took = f"{'took' if task.finished else 'has been running for'} {seconds(task.end - task.start)}"
    evidence = [
        f"One `{group.name}` task {took}, where a typical one takes {seconds(shape.peer_s)}. "
        "The other workers ran out of work and waited for it."
    ]
    if not task.finished and (line := own_line(view.stack(view.run.workers[task.worker].last_stack))):
        evidence.append(f"It was last seen at {short(line)}.")
    if len(shape.stragglers) > 1:
        evidence.append(f"{counted(len(shape.stragglers), 'task')} in all were several times longer than their peers.")
    if group.items > group.count > 0:
        advice = (
            f"Each task is a chunk of about {group.items // group.count:,} items, and the slow items share a chunk. "
            "Send smaller chunks, the slowest items first.\npool.map(f, items, chunksize=1)"
        )
    elif task.start - min(each.start for each in view.run.tasks if each.group == task.group) > 0.3 * (
        task.end - task.start
    ):
        advice = (
            "It started late. Submit the largest inputs first, or cut them into pieces of the usual size.\n"
            "items = sorted(items, key=len, reverse=True)"
        )
    else:
        advice = "Cut the largest inputs into pieces of the usual size, so that several workers can share them."
    return [
        Finding(
            "straggler",
            "One long task holds up the rest",
            evidence,
            advice,
            place=group.place,
            lost_s=float(shape.straggling.sum()),
            spans=view.spans(shape.straggling),
            workers=[task.worker],
            remedy="split",
        )
    ]
