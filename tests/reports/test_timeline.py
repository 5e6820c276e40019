from diagnose.recording.model import Event
from diagnose.reports.marks import marks
from diagnose.reports.tracks import tracks
from tests.support import made_up


def test_threads_of_a_role_share_a_track_and_a_worker_s_own_come_last():
    threads = [
        made_up.thread("event-loop", process=1),
        made_up.thread("feeder"),
        made_up.thread("feeder"),
        made_up.thread(),
    ]
    found = tracks(made_up.run(1, threads=threads))
    assert [track.name for track in found] == ["driver", "feeder", "Worker-1", "Worker-1 network"]
    assert round(found[1].seconds(made_up.BUCKETS).sum()) == 2 * made_up.WALL_S


def test_spills_are_marked_and_only_those_departures_that_the_analysis_calls_deaths():
    events = [
        Event(25, "worker-lost", 3),
        Event(30, "worker-lost", 1, {"assigned_tasks": 1}),
        Event(35, "worker-lost", 0, {"assigned_tasks": 1, "expected": True}),
    ]
    run = made_up.run(4, events=events)
    run.workers[0].gauges = {"spilled_bytes": made_up.series([1, 1, 0, 1], first=4)}
    run.processes[3].exit_code, run.workers[2].end = -9, 38
    spills = [(2, "Worker-1 began to spill to disk", 0), (3.5, "Worker-1 began to spill to disk", 0)]
    deaths = [(30, "Worker-2 died", 1), (38, "Worker-3 died", 2)]
    assert marks(made_up.diagnosis(made_up.finding("worker-death"), of=run)) == spills + deaths
