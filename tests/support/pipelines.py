"""Made-up jobs of several stages, on two workers."""

from diagnose.collectors.assembly.totals.buckets import Buckets
from diagnose.recording import model
from diagnose.recording.place import Place
from tests.support.timelines import back_to_back, timeline


def line(number):
    return Place("/job/job.py", number, "main", user=True)


class Pipeline:
    """Each method adds a step after those before it. `moved` shifts all lines, as an edit further up does."""

    def __init__(self, moved=0):
        self.moved, self.now, self.waits = moved, 0.0, []
        self.lanes, self.names, self.calls, self.serial_steps, self.code = [[], []], {}, {}, [], {}

    def call(self, number, lanes, name="work", code=None, at=None, via=None):
        """`lanes` holds each worker's tasks, timed from the step's start. The call is made then, or `at`.

        `via` is the line that calls the helper function in which line `number` is.
        """
        number, began = number + self.moved, self.now
        self.code[number] = code or f"pool.map({name}, items_{number - self.moved})"
        self.calls.setdefault((number, name), []).append(self.now if at is None else at)
        for index, lane in enumerate(lanes):
            for start, end in lane:
                self.lanes[index].append((self.now + start, self.now + end))
                self.names[index, self.now + start] = name, number
        self.now += max(end for lane in lanes for _, end in lane)
        if via:
            self.waits.append(([line(via), Place("/job/job.py", number, "helper", user=True)], began, self.now))
        return self

    def even(self, number, seconds, **fields):
        return self.call(number, [back_to_back(20, seconds / 20)] * 2, **fields)

    def straggling(self, number, seconds, **fields):
        """It loses three eighths of its time."""
        return self.call(number, [[(0, seconds)], back_to_back(10, seconds / 40)], **fields)

    def serial(self, number, seconds):
        self.serial_steps.append((number + self.moved, self.now, self.now + seconds))
        self.code[number + self.moved] = f"step_{number}()"
        self.now += seconds
        return self

    def run(self):
        driver = [(start, end, {"compute": 1.0}) for _, start, end in self.serial_steps]
        run = timeline(self.lanes, driver=driver, wall_s=self.now)
        run.submissions = [
            model.Submission(line(number), "Pool.map", len(times), names=[name], times=times)
            for (number, name), times in self.calls.items()
        ]
        run.job.directory = "/job"
        run.sources = {"/job/job.py": {number: model.SourceLine(text) for number, text in self.code.items()}}
        self._group_tasks(run)
        run.threads[0].samples = [
            *(self._sample(run, [line(number)], start, end, "compute") for number, start, end in self.serial_steps),
            *(self._sample(run, *wait, "queue_wait") for wait in self.waits),
        ]
        return run

    def _group_tasks(self, run):
        """As in a real recording, tasks of one name are one group, with the last line that handed them out."""
        groups, finished = {}, {}
        for task in run.tasks:
            name, number = self.names[task.worker, task.start]
            group = groups.setdefault(name, model.TaskGroup(name, 0, 0.0))
            group.count, group.items, group.place = group.count + 1, group.items + 1, line(number)
            group.total_s += task.end - task.start
            finished.setdefault(name, Buckets()).add(task.end - 1e-6, task.end - 1e-6, 1)
            task.group = list(groups).index(name)
        for name, group in groups.items():
            group.finished = finished[name].series(run.bucket_s)
        run.groups = list(groups.values())

    def _sample(self, run, stack, start, end, state):
        when = Buckets()
        when.level(start, end, 1.0)
        run.stacks.append(list(range(len(run.frames), len(run.frames) + len(stack))))
        run.frames += stack
        return model.Sample(len(run.stacks) - 1, state, end - start, when.series(run.bucket_s))
