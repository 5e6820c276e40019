"""A spool's files, kept so that they can be spoiled and read again."""

import io
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from diagnose.analyzers.analyze import analyze
from diagnose.collectors.assembly.assembler import Assembler
from diagnose.collectors.launch.spool_reader import SpoolReader
from diagnose.recording.model import Host, Job, Recording, Run
from diagnose.recording.storage.file import load, save
from diagnose.reports.terminal.report import print_report
from diagnose.workflows.formats import RENDERERS


@dataclass
class Spooled:
    files: dict[str, bytes] = field(repr=False)
    started_at: float
    wall_s: float
    folder: Path

    def assemble(self, changed: dict[str, bytes]) -> Run:
        assembler = Assembler(self.started_at)
        with tempfile.TemporaryDirectory() as folder:
            for name, data in {**self.files, **changed}.items():
                Path(folder, name).write_bytes(data)
            SpoolReader(Path(folder), assembler).finish()
        job = Job(["job.py"], self.wall_s, self.started_at, exit_code=0, ended_by="exit")
        return assembler.build(job, Host("here", 2), None)

    def saved_and_loaded(self, run: Run) -> Run:
        save(Recording([run]), self.folder / "run.diagnose")
        return load(self.folder / "run.diagnose").runs[0]


def report_in_every_format(run: Run) -> None:
    diagnosis = analyze(run)
    print_report(diagnosis, io.StringIO())
    reports = {name: render(diagnosis, None) for name, render in RENDERERS.items()}
    assert json.loads(reports["json"], parse_constant=_refuse)["verdict"] == diagnosis.verdict


def _refuse(constant: str) -> None:
    raise AssertionError(f"{constant} is not JSON")
