"""Reads the files that probes append to, and deletes each once it is done with it."""

import contextlib
import os
import re
from pathlib import Path

from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.system.files import new_lines

_SEGMENT = re.compile(r"(\d+-([0-9a-f]+))\.(\d+)\.jsonl")


class SpoolReader:
    def __init__(self, folder: Path, assembler: Assembler) -> None:
        self._folder = folder
        self._assembler = assembler
        self._offsets: dict[str, int] = {}

    def poll(self) -> None:
        self._read(last=False)

    def finish(self) -> None:
        self._read(last=True)

    def _read(self, last: bool) -> None:
        try:
            names = set(os.listdir(self._folder))  # noqa: PTH208  There may be thousands, and a `Path` is slow to make.
        except OSError:
            return
        found = [match for name in names if (match := _SEGMENT.fullmatch(name))]
        # By start time, so that a parent is known before its children.
        found.sort(key=lambda match: (int(match[2], 16), int(match[3])))
        newest = {match[1]: match[0] for match in found}
        for match in found:
            name, stream = match[0], match[1]
            done = self._assembler.has_ended(stream)
            lines, self._offsets[name] = new_lines(self._folder / name, self._offsets.get(name, 0))
            self._assembler.feed(stream, lines)
            if name == newest[stream] and (done or last) and f"{stream}.tally" in names:
                with contextlib.suppress(OSError):
                    self._assembler.feed_tally(stream, (self._folder / f"{stream}.tally").read_bytes())
                self._delete(f"{stream}.tally")
            if done or name != newest[stream]:
                self._delete(name)

    def _delete(self, name: str) -> None:
        self._offsets.pop(name, None)
        with contextlib.suppress(OSError):
            (self._folder / name).unlink()
