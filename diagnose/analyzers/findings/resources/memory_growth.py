"""Memory that grows with the work done, or is copied into every worker."""

from collections.abc import Iterator

from diagnose.analyzers.attribution.view import View
from diagnose.analyzers.diagnosis import Finding
from diagnose.analyzers.findings.entry import Entry
from diagnose.analyzers.memory.copies import find_copied_pages, find_loaded_again
from diagnose.analyzers.memory.gathering import find_gathering
from diagnose.analyzers.memory.leaks import find_leak

ENTRY = Entry(
    id="memory-growth",
    order=20,
    gist="memory grows with the work done, or is copied into every worker",
    meaning="Each task leaves something behind, so a job that fits today is killed on a larger input. Or every "
    "worker holds its own copy of data that they could share.",
    recognised="The lowest memory of a process rises steadily with the tasks done, after the warm-up and up to the "
    "last task. The variable that grows with it is the holder. Results that your code needs all at once are no "
    "fault. Copies are counted from the pages that belong to one process alone.",
    fix="Bound caches, use results as they arrive, and copy a slice that you keep. Share large data as NumPy "
    "arrays in a mapped file.",
    kind="memory",
    needs=("probe",),
    since_revision=2,
    on_any_machine=True,
)

_NOTE_BYTES = 50e6  # About what one more worker would take.


def find(view: View) -> Iterator[Finding]:
    stories = (look(view) for look in (find_leak, find_gathering, find_copied_pages, find_loaded_again))
    worth_telling = [story for story in stories if story and story.saving_bytes >= _NOTE_BYTES]
    # One holder can show in two ways, as a cache that grows and as data in every worker.
    told: set[object] = set()
    for story in sorted(worth_telling, key=lambda story: (not story.is_waste, -story.saving_bytes)):
        if (subject := story.remedy.subject or story.remedy.place) not in told:
            told.add(subject)
            yield Finding(
                ENTRY.id,
                story.title,
                story.evidence,
                story.advice,
                "warning" if story.is_waste else "note",
                story.remedy.place,
                saving_bytes=round(story.saving_bytes),
                curves=story.curves,
                spans=story.spans,
                remedy=story.remedy,
            )
