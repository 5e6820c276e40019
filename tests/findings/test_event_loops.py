"""Event loops, on made-up runs."""

import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording import model
from diagnose.recording.place import Place
from tests.support.made_up import series
from tests.support.source import record_source
from tests.support.timelines import timeline

WALL_S = 10


def diagnosis(body, pending, state="io", callee=""):
    """The loop stands at the line of `body` that is marked `# held`; with no such line, it idles."""
    run = timeline([[(0, WALL_S)]], driver=[(0, WALL_S, {state: 1.0})], cores=2, workers=[], groups=[], tasks=[])
    run.processes, run.submissions = run.processes[:1], []
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    places = record_source(run, f"async def main():\n{lines}asyncio.run(main())  # start\n")
    run.frames = [places["start"], Place("/lib/asyncio/base_events.py", 1, "_run_once")]
    if "held" not in places:
        run.frames.append(Place("/lib/selectors.py", 1, "select"))
    else:
        run.frames += [places["held"], *([Place("/lib/client.py", 1, callee)] if callee else [])]
    run.stacks = [list(range(len(run.frames)))]
    main = run.threads[0]
    main.samples = [model.Sample(0, state, WALL_S, main.ledger.buckets[state])]
    run.gauges = {"loop_pending": series([pending * run.bucket_s] * round(WALL_S / run.bucket_s))}
    return analyze(run)


@pytest.mark.parametrize(
    ("line", "callee", "after"),
    [
        (
            "pages.append(http.get(url, timeout=3))",
            "get",
            "pages.append(await asyncio.to_thread(http.get, url, timeout=3))",
        ),
        ("page = http.get(url).json()", "get", "page = (await asyncio.to_thread(http.get, url)).json()"),
        ("time.sleep(delay(n))", "", "await asyncio.sleep(delay(n))"),
        ("data = file.read()", "", "data = await asyncio.to_thread(file.read)"),
    ],
)
def test_the_call_that_blocks_is_the_one_to_await(line, callee, after):
    [finding] = diagnosis(f"{line}  # held", pending=20, callee=callee).alarms

    assert (finding.id, finding.place.line) == ("io-bound", 2)
    assert finding.advice.splitlines()[1] == after


def test_time_in_a_librarys_coroutine_is_no_blocking_call():
    assert diagnosis("page = await http.get(url)  # held", 20, "compute", "get").findings == []


@pytest.mark.parametrize(
    "body",
    [
        "for url in urls:\n    pages.append(await fetch(url))",
        "pages = [await fetch(url) for url in urls]",
    ],
)
@pytest.mark.parametrize("pending", [1, 3], ids=["alone", "beside a server"])
def test_awaits_in_a_loop_are_gathered(body, pending):
    [finding] = diagnosis(body, pending).alarms

    assert finding.place.line == len(body.splitlines()) + 1
    assert finding.advice.endswith("results = await asyncio.gather(*(fetch(url) for url in urls))")


def test_a_task_that_is_awaited_at_once_overlaps_with_nothing():
    [finding] = diagnosis("for url in urls:\n    task = asyncio.create_task(fetch(url))\n    await task", 1).alarms

    assert finding.advice.endswith("gather(*(fetch(url) for url in urls))")


@pytest.mark.parametrize(
    ("body", "pending", "verdict"),
    [
        ("for _ in range(9):\n    cursor = await fetch(cursor)", 1, "inconclusive"),
        ("for _ in range(9):\n    await asyncio.sleep(1)", 1, "inconclusive"),
        ("for batch in batches:\n    await asyncio.gather(*map(fetch, batch))", 3, "healthy"),
        ("await asyncio.gather(*map(fetch, urls))", 50, "healthy"),
    ],
)
def test_waits_that_overlap_or_cannot_get_no_advice(body, pending, verdict):
    result = diagnosis(body, pending)

    assert (result.verdict, result.findings) == (verdict, [])


def behind(lock, inside="await fetch(url)", after="pass", pending=1):
    body = (
        f"guard = asyncio.{lock}\nasync def one(url):\n    async with guard:\n        {inside}\n    {after}\n"
        "await asyncio.gather(*(one(url) for url in urls))"
    )
    return [each for each in diagnosis(body, pending).alarms if each.id == "lock-contention"]


@pytest.mark.parametrize(
    ("lock", "line", "advice"),
    [
        ("Semaphore()", 2, "guard = asyncio.Semaphore(value=10)"),
        ("BoundedSemaphore(1)", 2, "guard = asyncio.BoundedSemaphore(10)"),
        ("Lock()", 4, "hold `guard` only for the step that changes shared data."),
    ],
)
def test_coroutines_that_wait_only_inside_a_lock_of_one_queue_up(lock, line, advice):
    [finding] = behind(lock)

    assert finding.place.line == line
    assert finding.advice.endswith(advice)


@pytest.mark.parametrize(
    "job",
    [
        {"lock": "Semaphore(8)"},
        {"lock": "Lock()", "inside": "await asyncio.sleep(0.1)", "after": "await fetch(url)"},
        {"lock": "Lock()", "inside": "seen.append(url)"},
        {"lock": "Lock()", "pending": 20},
    ],
)
def test_a_lock_that_lets_the_waits_overlap_is_not_blamed(job):
    assert behind(**job) == []
