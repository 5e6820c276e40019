"""All that is known of one process, from outside and from its probe."""

from diagnose.collectors.assembly.totals.buckets import Buckets, NamedBuckets
from diagnose.collectors.assembly.totals.memory import GcTotals, MemoryTotals
from diagnose.collectors.probe.wire import ProcessFacts, Window
from diagnose.collectors.system.readings import ProcessReading
from diagnose.recording.model import Process, ProcessRole


class ProcessTotals:
    def __init__(self, index: int, host: str | None, pid: int, start: float) -> None:
        self.index = index
        self.host = host
        """None for the machine that `diagnose` runs on."""
        self.pid = pid
        self.parent_pid: int | None = None
        self.name = "python"
        self.role: ProcessRole | None = None
        self.start = self.last_seen = max(start, 0.0)
        self.ended: float | None = None
        self.asked_to_end: float | None = None
        """When its parent last signalled it."""
        self.is_managed = False
        """A worker of a pool or a nanny: when it is told to stop, its probe gets to report its exit."""
        self.probe_failed = False
        self.reported_exit = False
        self.exit_code: int | None = None
        self.python: str | None = None
        """Set once a probe has reported."""
        self.late = False
        self.start_method: str | None = None
        self.facts = ProcessFacts()
        self.cpu_inside = Buckets()
        self.cpu_outside = Buckets()
        self.python_cpu_s = 0.0
        self.probe_cpu_s = 0.0
        self.clocked_threads = False
        self.rss = Buckets()
        self.peak_rss = 0
        self.memory = MemoryTotals()
        self.gc = GcTotals()
        self.peak_threads: int | None = None
        self.saw_run_queue = False
        self.over_time: NamedBuckets[str] = NamedBuckets()
        self._reading: tuple[float, ProcessReading] | None = None

    def observe(self, reading: ProcessReading, now: float, began_earlier: bool) -> None:
        """`began_earlier`: its counters include time from before the run."""
        if self._reading is None and not began_earlier:
            then, cpu, queued, rss = self.start, 0.0, 0.0, reading.rss_bytes
        else:
            then, before = self._reading or (now, reading)
            cpu, queued, rss = before.cpu_s, before.run_queue_s or 0.0, before.rss_bytes
        self.cpu_outside.add(then, now, reading.cpu_s - cpu)
        self.rss.level(then, now, (rss + (reading.rss_bytes or rss)) / 2)
        if reading.run_queue_s is not None:
            self.saw_run_queue = True
            self.over_time.add(then, now, {"run_queue_s": reading.run_queue_s - queued})
        self.peak_rss = max(self.peak_rss, reading.rss_bytes, reading.peak_rss_bytes or 0)
        self.peak_threads = max(self.peak_threads or 0, reading.threads)
        self.parent_pid = self.parent_pid or reading.parent_pid
        if self.python is None:
            self.name = reading.name
        self.last_seen = max(self.last_seen, now)
        self._reading = (now, reading)

    def add_window(self, window: Window, start: float, end: float) -> None:
        python_cpu_s = sum(sum(thread.cpu) for thread in window.threads)
        probe_cpu_s, native_cpu_s = self._probes_part(window), self.native_part(window)
        self.over_time.add(start, end, {"probe_cpu_s": probe_cpu_s, "native_cpu_s": native_cpu_s})
        self.cpu_inside.add(start, end, window.cpu)
        self.python_cpu_s += python_cpu_s
        self.probe_cpu_s += probe_cpu_s
        self.clocked_threads |= any(thread.run_queue is not None for thread in window.threads)
        self.facts = window.process or self.facts
        self.last_seen = max(self.last_seen, end)
        rss = window.memory.resident if window.memory else window.rss
        self.peak_rss = max(self.peak_rss, window.rss or 0, rss or 0)
        if rss and self._reading is None:
            self.rss.level(start, end, rss)
        if window.memory:
            self.memory.add(window.memory, start, end)
        if window.gc:
            self.gc.add(window.gc, start, end)

    def end_at(self, time: float) -> None:
        self.ended = time if self.ended is None else min(self.ended, time)

    def end(self, wall_s: float) -> float:
        end = self.last_seen if self.ended is None else self.ended
        if self.asked_to_end is not None and not self.reported_exit:
            # Its parent may collect it much later, and it may also have outlived the signal.
            last_sign = max(self.asked_to_end, self.last_seen)
            end = last_sign if self.ended is None else min(self.ended, last_sign)
        return max(min(end, wall_s), min(self.start, wall_s))

    def native_part(self, window: Window) -> float:
        """The CPU time of threads that Python does not know. Ask before the window is added."""
        return window.cpu - sum(sum(thread.cpu) for thread in window.threads) - self._probes_part(window)

    def _probes_part(self, window: Window) -> float:
        return max(window.own_cpu - self.probe_cpu_s, 0.0)

    def build(self, role: ProcessRole, local_host: str, wall_s: float, width: float, ended_on_purpose: bool) -> Process:
        exit_code = None if ended_on_purpose else self.exit_code
        exit_unreported = self.is_managed and not self.reported_exit and not self.probe_failed
        cpu = self.cpu_inside if self.cpu_inside.total >= 0.9 * self.cpu_outside.total else self.cpu_outside
        native = self.cpu_inside.total - self.python_cpu_s - self.probe_cpu_s
        return Process(
            pid=self.pid,
            host=self.host or local_host,
            role=role,
            name=self.name,
            start=min(self.start, wall_s),
            end=self.end(wall_s),
            parent_pid=self.parent_pid,
            probed=self.python is not None,
            python=self.python,
            start_method=self.start_method,
            exit_code=exit_code,
            exited_abruptly=exit_code == 0 and exit_unreported,
            cpu_s=max(cpu.total, self.cpu_outside.total) if cpu.total or self._reading else None,
            peak_rss_bytes=self.peak_rss or None,
            cpu=cpu.series(width),
            rss=self.rss.series(width),
            run_queue_s=self.over_time.total("run_queue_s") if self.saw_run_queue else None,
            native_cpu_s=max(native, 0.0) if self.clocked_threads else None,
            peak_threads=self.peak_threads,
            affinity=self._reading[1].affinity if self._reading else None,
            thread_settings=self.facts.thread_settings,
            executor_size=self.facts.executor_size or None,
            libraries=self.facts.libraries,
            probe_cpu_s=self.probe_cpu_s if self.python else None,
            asked_to_end_at=self.asked_to_end,
            raw_exit_code=self.exit_code,
            memory=self.memory.build(self.end(wall_s), width),
            gc=self.gc.build(width),
            over_time=self.over_time.series(width),
        )
