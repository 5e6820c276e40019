"""All findings, by id. Listing the ids imports none of them, since the command must start quickly."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from diagnose.analyzers.attribution.view import View
    from diagnose.analyzers.diagnosis import Finding
    from diagnose.analyzers.findings.entry import Entry

_MODULES = {
    path.stem.replace("_", "-"): f"{__package__}.{path.parent.name}.{path.stem}"
    for path in Path(__file__).parent.glob("*/[a-z]*.py")
}
# The manual, `explain` and messages list these first. A finding need not be here: the rest follow by name.
_LISTED_FIRST = """
    starvation communication-overhead single-worker-hotspot iteration-cap-hit straggler scheduler-overhead
    gil-contention lock-contention oversubscription memory-pressure worker-death repeated-work startup-overhead
    io-bound hang stalled-progress lossy-serialization subnormal-slowdown
""".split()
FINDING_IDS = tuple(name for name in dict.fromkeys([*_LISTED_FIRST, *sorted(_MODULES)]) if name in _MODULES)


class _Catalogue(Mapping[str, "Entry"]):
    def __getitem__(self, finding_id: str) -> Entry:
        entry: Entry = import_module(_MODULES[finding_id]).ENTRY
        return entry

    def __iter__(self) -> Iterator[str]:
        return iter(FINDING_IDS)

    def __len__(self) -> int:
        return len(FINDING_IDS)


CATALOGUE = _Catalogue()


def find_all(view: View) -> list[Finding]:
    return [finding for name in FINDING_IDS for finding in import_module(_MODULES[name]).find(view)]
