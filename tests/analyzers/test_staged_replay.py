"""A stage of very many tasks must not blur the replay of the stages beside it."""

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.command import run_script
from tests.support.pipelines import Pipeline
from tests.support.timelines import back_to_back

MANY = [back_to_back(4_000, 0.0025)] * 2
FEW = [back_to_back(2, 5.0)] * 2


def what_if(run):
    return {point.workers: point.wall_s for point in analyze(run).what_if}


@pytest.mark.quick
def test_a_stage_of_four_tasks_gains_nothing_from_more_than_four_workers():
    curve = what_if(Pipeline().call(10, FEW, name="fit").call(11, MANY, name="score").run())

    assert [curve[workers] for workers in (1, 2, 4, 8)] == pytest.approx([40, 20, 10, 7.5], rel=0.05)


@pytest.mark.quick
def test_a_stage_too_small_to_replay_keeps_its_time():
    steps = Pipeline().call(10, FEW, name="fit").call(11, MANY, name="score").call(12, [[(0, 1)]] * 2, name="save")

    curve = what_if(steps.run())

    assert [curve[2], curve[8]] == pytest.approx([21, 8.5], rel=0.05)


@pytest.mark.timing
def test_the_hot_line_of_a_stage_after_tiny_tasks_holds_the_job_up(tmp_path):
    source = """
        from multiprocessing import Pool

        def work(n):
            return sum(i * i for i in range(2_000_000))

        if __name__ == "__main__":
            with Pool(2) as pool:
                sum(pool.imap(abs, range(120_000)))
                pool.map(work, range(24), 1)
    """
    diagnosis = analyze(run_script(tmp_path, source).run)

    stage = next(stage for stage in diagnosis.stages if stage.place and stage.place.line == 9)
    line = stage.hot_lines[0]
    assert (line.place.line, line.holds_job_up) == (4, True)
    assert 0.5 * stage.wall_s < line.gain_if_free_s < 1.3 * stage.wall_s
