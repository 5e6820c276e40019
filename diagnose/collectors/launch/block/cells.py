"""A notebook's cells are no files, and a function that Dask sends does not say which cell it came from."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.assembly.loops import LoopCollector, Span
from diagnose.collectors.assembly.sources import Sources
from diagnose.collectors.launch.block.request import Cell
from diagnose.collectors.probe.loop_records import Function, Record
from diagnose.recording.model import Host, Job, Run
from diagnose.recording.place import NAMELESS_FILE, Place

_PACKAGE = Path(__file__).parents[3]
_OUR_MAGIC = "get_ipython().run_cell_magic('diagnose'"


class BlockAssembler(Assembler):
    def __init__(self, started_at: float, cells: dict[str, Cell]) -> None:
        """`cells` come newest first, so that a function's last definition counts."""
        super().__init__(started_at)
        self._cells = cells
        self._sources = _CellSources(cells)
        self._loops = _CellLoops(self._sources.locate, cells)

    def build(self, job: Job, host: Host, root_pid: int | None) -> Run:
        run: Run = _map_places(super().build(job, host, root_pid), self._as_the_user_knows_it)
        sources = {self._name_of(file): lines for file, lines in run.sources.items() if not self._is_ours(file)}
        excerpts = {self._name_of(file): text for file, text in run.excerpts.items() if not self._is_ours(file)}
        return replace(run, sources=sources, excerpts=excerpts)

    def _as_the_user_knows_it(self, place: Place) -> Place:
        if not place.user or self._is_ours(place.file):
            return replace(place, user=False)
        return replace(place, file=self._name_of(place.file))

    def _name_of(self, file: str) -> str:
        return self._cells[file].name if file in self._cells else file

    def _is_ours(self, file: str) -> bool:
        """Our frames lie between the user's, and in a checkout nothing else tells them apart."""
        cell = self._cells.get(file)
        return cell.text.startswith(_OUR_MAGIC) if cell else Path(file).is_relative_to(_PACKAGE)


class _CellSources(Sources):
    def __init__(self, cells: dict[str, Cell]) -> None:
        super().__init__()
        self._in_notebook = bool(cells)
        self._files.update({file: cell.text.splitlines(keepends=True) for file, cell in cells.items()})

    def locate(self, place: Place) -> Place:
        """A lambda or comprehension has only its line number to go by, which many cells share."""
        return place if self._in_notebook and place.function.startswith("<") else super().locate(place)


class _CellLoops(LoopCollector):
    def __init__(self, locate: Callable[[Place], Place], cells: dict[str, Cell]) -> None:
        super().__init__(locate)
        self._cells = cells

    def feed(self, process: int, record: Record, origin: float, span: Span = (0.0, 0.0)) -> None:
        if isinstance(record, Function) and record.file == NAMELESS_FILE:
            definition = re.compile(rf"^\s*def {re.escape(record.name)}\b", re.MULTILINE)
            file = next((file for file, cell in self._cells.items() if definition.search(cell.text)), None)
            if file:
                record = replace(record, file=file, source=self._cells[file].text)
        super().feed(process, record, origin, span)


def _map_places(value: Any, change: Callable[[Place], Place]) -> Any:
    if isinstance(value, Place):
        return change(value)
    if isinstance(value, Struct):
        return replace(value, **{name: _map_places(item, change) for name, item in asdict(value).items()})
    if isinstance(value, list) and value and isinstance(value[0], Struct):
        return [_map_places(item, change) for item in value]
    return value
