"""The findings about loops, on made-up facts."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from diagnose.analyzers.blind_spots import unread_loops
from diagnose.analyzers.remedy import Remedy
from diagnose.recording.loops import Call, ExitTest, Loop, LoopFacts, Loss, Solver, Trace, Variable
from diagnose.recording.place import Place
from tests.loops.harness import findings_in
from tests.support import made_up

OWN = Place("/job/train.py", 10, "fit", user=True)
CALLER = Place("/job/train.py", 40, "main", user=True)
LIBRARY = Place("/env/site-packages/topics/model.py", 700, "infer")
ITERATIONS = list(range(0, 1000, 20))


def call(costs: list[float] | None = None, **fields) -> Call:
    """`costs` has the seconds between readings."""
    costs = costs or [0.1] * len(ITERATIONS)
    times = [sum(costs[:index]) for index in range(len(ITERATIONS))]
    return replace(Call(0, sum(costs), times, times, ITERATIONS, limit=1000, stride=20), **fields)


def capped_loop(place: Place = OWN, calls: int = 1, **fields) -> Loop:
    capped = call(residuals=[[1 / (1 + k) for k in ITERATIONS]], tolerances=[1e-6])
    loop = Loop(place, place.line + 5, 5.0 * calls, caller=CALLER, limit_name="max_iter", leaves_early=True)
    tests = [ExitTest("error", "tol", fed_back=True)]
    return replace(loop, **{"tests": tests, "calls": [capped] * calls, "calls_read": calls, **fields})


def subnormal_loop(factor: float) -> Loop:
    shares = [0.0] * 10 + [0.4] * 40
    slowed = call([0.1] * 9 + [0.1 * factor] * 41, traces={"mu": Trace([0.1] * 50, 49, subnormal=shares)})
    weights = Variable("mu", 12, "array", "state", "float64", "(300,)")
    return Loop(OWN, 13, slowed.seconds, variables=[weights], calls=[slowed], calls_read=1)


@pytest.mark.parametrize(("wall_s", "severity"), [(6, "critical"), (20, "warning"), (100, "note")])
def test_a_cap_hit_is_as_severe_as_its_share_of_the_job(wall_s, severity):
    [finding] = findings_in(LoopFacts([capped_loop()]), wall_s)
    assert (finding.severity, finding.lost_s, finding.place) == (severity, pytest.approx(5), OWN)


@pytest.mark.parametrize(("unread_s", "is_capped"), [(None, False), (0.1, False), (0.5, True)])
def test_a_call_whose_end_went_unread_is_capped_if_it_lasted_long_enough(unread_s, is_capped):
    loop = capped_loop()
    last_read_s = loop.calls[0].times[-1]
    loop.calls = [replace(loop.calls[0], limit=1080, ended_by=unread_s and last_read_s + unread_s)]
    assert bool(findings_in(LoopFacts([loop]))) == is_capped


def test_time_in_workers_is_spread_over_them():
    [finding] = findings_in(LoopFacts([capped_loop(calls=4, lanes=2)]), 40, workers=2)
    assert finding.lost_s == pytest.approx(10)
    assert "in 4 of the 4 calls seen" in finding.evidence[0]


def test_a_loop_in_a_library_points_at_the_line_that_called_it():
    [finding] = findings_in(LoopFacts([capped_loop(LIBRARY)]))
    assert (finding.severity, finding.place) == ("critical", CALLER)
    assert "`infer` (topics/model.py:700)" in finding.evidence[0]


def test_a_library_may_cap_the_solve_that_it_repeats_for_each_item():
    over_items = Loop(replace(LIBRARY, line=690), 710, 100.0, caller=CALLER)
    [finding] = findings_in(LoopFacts([over_items, capped_loop(LIBRARY, calls=20, depth=1)]))
    assert finding.severity == "note"


def test_an_inner_solve_may_be_cut_short_if_the_outer_loop_converges():
    outer = Loop(replace(CALLER, line=38), 45, 5.0, tests=[ExitTest("gap", "tol", fed_back=True)])
    [finding] = findings_in(LoopFacts([outer, capped_loop(depth=1)]))
    assert finding.severity == "note"


@pytest.mark.parametrize(("capped", "capped_s", "severity"), [(3, 8.0, "note"), (58, 30.0, "critical")])
def test_a_few_capped_fits_in_a_search_are_a_note(capped, capped_s, severity):
    solver = Solver("Lasso", "max_iter", 60, 35.0, capped, capped_s, 1000 * capped, capped, 1000, caller=CALLER)
    [finding] = findings_in(LoopFacts(solvers=[solver]), 40)
    assert finding.severity == severity
    assert f"in {capped} of 60 fits" in finding.evidence[0]
    assert finding.remedy == Remedy("raise-limit", None, CALLER, 10_000, "Lasso", "max_iter")


def test_a_search_and_its_refit_are_one_finding():
    search = Solver("Lasso", "max_iter", 6, 24.0, 6, 24.0, 6000, 6, 1000, caller=CALLER)
    refit = replace(search, calls=1, seconds=6.0, capped=1, capped_s=6.0, capped_iterations=1000)
    [finding] = findings_in(LoopFacts(solvers=[refit, search]), 40)
    assert "in 7 of 7 fits" in finding.evidence[0]
    assert finding.lost_s == 30


def test_subnormals_that_slow_a_loop_are_a_verdict_with_a_saving():
    [finding] = findings_in(LoopFacts([subnormal_loop(5)], subnormal_penalty=14.0))
    assert (finding.id, finding.severity, finding.place.line) == ("subnormal-slowdown", "critical", 12)
    assert finding.saving_s == pytest.approx(40 * 0.4)
    assert "up to 40% of `mu` (float64) is subnormal from about iteration 200 on" in finding.evidence[0]
    assert "5.0 times as long" in finding.evidence[1]


@pytest.mark.parametrize(("factor", "penalty"), [(1, 14.0), (5, 1.0)])
def test_subnormals_are_blamed_only_if_the_loop_slowed_and_the_cpu_pays_for_them(factor, penalty):
    [finding] = findings_in(LoopFacts([subnormal_loop(factor)], subnormal_penalty=penalty))
    assert (finding.severity, finding.saving_s) == ("note", None)


def test_subnormals_are_not_blamed_for_a_wait_for_the_cpu():
    loop = subnormal_loop(5)
    loop.calls[0].cpu_s = call().cpu_s
    assert [each.severity for each in findings_in(LoopFacts([loop], subnormal_penalty=14.0))] == ["note"]


def test_a_stall_and_the_loss_behind_it_are_one_story():
    still = call(iterations=[100 + k for k in ITERATIONS], traces={"params": Trace([0.5] * 50)})
    loop = Loop(OWN, 13, 5.0, variables=[Variable("params", 11, "array", "state", "float64", "(2, 2)")], calls=[still])
    loss = Loss("tensor", "numpy.ndarray", "dask", ["requires_grad"], "numpy.ndarray", shape="(2, 2)", place=CALLER)
    stalled, lossy = findings_in(LoopFacts([loop], losses=[loss]))
    assert stalled.chain[0] == lossy.evidence[0]
    assert "as a plain `numpy.ndarray`, without its attribute `requires_grad`" in lossy.evidence[0]
    assert stalled.advice == lossy.advice
    assert stalled.remedy == lossy.remedy == Remedy("use-pickle", None, CALLER)
    assert [each.id for each in findings_in(LoopFacts([loop], losses=[replace(loss, shape="(9,)")]))] == [
        "lossy-serialization",
        "iteration-cap-hit",
    ]


def test_loops_that_could_not_be_read_are_a_blind_spot():
    assert unread_loops(made_up.run(loops=LoopFacts(unread_s={"variables": 0.1}))) == []
    [spot] = unread_loops(made_up.run(loops=LoopFacts(unread_s={"variables": 30.0})))
    assert "Python 3.13" in spot


NUMBERS = st.one_of(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["nan", "inf", None]))
SERIES = st.lists(NUMBERS, max_size=14)
COUNTS = st.one_of(st.integers(0, 30), st.integers(0, 2**62))
TIMES = st.lists(st.floats(0, 1e12), max_size=14)
TRACES = st.builds(Trace, SERIES, COUNTS, st.booleans(), st.lists(st.floats(0, 1), max_size=14))
CALLS = st.builds(
    Call,
    COUNTS,
    st.floats(0, 100),
    TIMES | TIMES.map(sorted),
    TIMES,
    st.lists(COUNTS, max_size=14) | st.just(list(range(14))),
    COUNTS | st.none() | st.just(14),
    COUNTS,
    COUNTS,
    st.lists(SERIES, max_size=2),
    SERIES,
    st.dictionaries(st.sampled_from(["w", "loss"]), TRACES),
)


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(st.lists(CALLS, max_size=3), st.booleans())
def test_a_recording_that_contradicts_itself_breaks_no_finding(calls, leaves_early):
    variables = [Variable("w", 11, "array", "stepped"), Variable("loss", 12, "number", "derived", "float")]
    loop = replace(capped_loop(), calls=calls, variables=variables, leaves_early=leaves_early)
    loop.tests = [ExitTest("", "tol", fed_back=True, compares_steps=True, subject="w")]
    facts = msgspec.json.decode(msgspec.json.encode(LoopFacts([loop])), type=LoopFacts)
    assert all(finding.evidence and 0 <= finding.lost_s <= 5 for finding in findings_in(facts))
