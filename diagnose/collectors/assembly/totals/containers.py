"""The containers that the user's functions were seen to name, each at its longest."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from diagnose.collectors.probe import loop_records
from diagnose.recording.model import Container
from diagnose.recording.place import Place

MAX_CONTAINERS = 2_000


class ContainerTotals:
    def __init__(self) -> None:
        self._longest: dict[tuple[str, str, str], Container] = {}

    def add(self, seen: Iterable[loop_records.Container]) -> None:
        for each in seen:
            place = Place(*each.place)
            key = place.file, "" if each.is_global else place.function, each.name
            known = self._longest.get(key)
            if known is None and len(self._longest) >= MAX_CONTAINERS:
                continue
            if known is None or each.type != known.type or (each.length or 0) > (known.length or 0):
                self._longest[key] = Container(place, each.name, each.type, each.length, each.is_global)

    def build(self, locate: Callable[[Place], Place]) -> list[Container]:
        return [replace(each, place=locate(each.place)) for each in self._longest.values()]
