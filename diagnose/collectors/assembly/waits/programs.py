"""External programs, summed by command."""

from collections import defaultdict

from diagnose.collectors.assembly.totals.buckets import NamedBuckets, is_plausible
from diagnose.collectors.probe import wire
from diagnose.collectors.system.numpy_import import import_numpy
from diagnose.recording.model import Program, Run
from diagnose.recording.place import Place

MAX_COMMANDS = 200
MAX_THREADS = 2_000
_LEAST_CPU_S = 0.02  # Less changes no ledger. Importing Dask alone runs `uname`.


class ProgramTotals:
    def __init__(self) -> None:
        self._commands: defaultdict[tuple[str, wire.Line | None], NamedBuckets[str]] = defaultdict(NamedBuckets)
        self._threads: defaultdict[tuple[int, str], NamedBuckets[str]] = defaultdict(NamedBuckets)

    def add(self, process: int, ran: wire.ProgramRun, offset: float) -> bool:
        start, end = ran.start + offset, ran.end + offset
        if not is_plausible(start, end):
            return False
        command, thread = (ran.command, ran.place), (process, ran.thread)
        if command not in self._commands and len(self._commands) >= MAX_COMMANDS:
            command = "(other programs)", None
        amounts = {"runs": 1, "seconds": end - start, "cpu_s": ran.cpu_s}
        self._commands[command].add(start, end, amounts)
        if thread in self._threads or len(self._threads) < MAX_THREADS:
            self._threads[thread].add(start, end, amounts)
        return True

    def add_to(self, run: Run) -> None:
        for (command, line), totals in self._commands.items():
            amounts = round(totals.total("runs")), totals.total("seconds"), totals.total("cpu_s")
            run.programs.append(Program(command, line and Place(*line), *amounts, totals.series(run.bucket_s)))
        if self._threads and sum(program.cpu_s for program in run.programs) >= _LEAST_CPU_S:
            import_numpy()  # Only now, since that is slow and this module is loaded as the job starts.
            from diagnose.collectors.assembly.waits.program_time import credit_threads

            credit_threads(run, self._threads)
