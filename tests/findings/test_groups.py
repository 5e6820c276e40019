"""Work that is done group by group. The advised form runs on real data, and must give what the slow one gives."""

import dask.bag
import numpy as np
import pandas as pd
import pytest

from diagnose.analyzers.analyze import analyze
from diagnose.recording.operations import Operation, Part
from tests.support.hot_code import Hot, hot_run

SUMMARY = """
def summary(group):
    top = group.v.max()
    return pd.Series({"total": group["v"].sum(), "n": len(group), "top": top})
"""


def per_group(line):
    method = "transform" if ".transform(" in line else "apply"
    run, _ = hot_run(Hot(f"{SUMMARY}\ndef work(df):\n    {line}  # hot\n", f"hot pandas/core/groupby.py:{method}"))
    return analyze(run).findings


def result_of(line, **names):
    exec(SUMMARY + line, names)
    return names["out"]


@pytest.mark.parametrize(
    "line",
    [
        "out = df.groupby('k').apply(lambda g: g.v.max() - g['v'].min())",
        "out = df.groupby('k').apply(lambda g: g.v.sum() / len(g))",
        "out = df.groupby('k').apply(lambda g: (g.v * g.w).sum() / g.w.sum())",
        "out = df.groupby(['k', 'w']).apply(lambda g: np.mean(g.v))",
        "out = df.groupby('k')['v'].apply(lambda s: (s**2).mean())",
        "out = df.groupby('k')['w'].apply(lambda s: s.nunique())",
        "out = df.groupby('k').apply(summary)",
        "out = df.groupby('k')['v'].transform(lambda s: (s - s.mean()) / s.std())",
        "out = df.v.rolling(3).apply(lambda window: window.max())",
    ],
)
def test_the_form_for_all_groups_gives_the_same(line):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"k": random.integers(0, 5, 60), "v": random.random(60), "w": random.integers(1, 4, 60)})

    [finding] = per_group(line)

    faster = finding.advice.splitlines()[-1]
    assert "lambda" not in faster and "summary" not in faster
    np.testing.assert_allclose(*(result_of(each, df=table, pd=pd, np=np) for each in (faster, line)))


@pytest.mark.parametrize(
    "function",
    [
        "lambda g: np.std(g.v)",
        "lambda g: np.ptp(g.v)",
        "lambda g: g.v.iloc[0]",
        "lambda g: g * 2",
        "lambda g: (g * 2).sum()",
        "lambda g: 1",
        "lambda g: g[g.w > 1].v.sum()",
        "lambda g: (g.v - g.v.mean()).sum()",
        "lambda g: fit(g.v).sum()",
        "lambda g: pd.Series({'spread': g.v.max() - g.v.min()})",
    ],
)
def test_a_function_that_pandas_has_no_form_for_is_left_alone(function):
    assert per_group(f"out = df.groupby('k').apply({function})") == []


def grouped_bag(line):
    code = f"def work(bag):\n    {line}  # hot\n"
    run, places = hot_run(Hot(code, "dask/bag/core.py:partition partd/file.py:append hot"))
    run.stacks[1].pop()
    call = "starmap" if "starmap" in line else "map"
    run.operations = [Operation(places["hot"], "groupby"), Operation(places["hot"], call, inputs=[0])]
    for task in run.tasks:
        task.parts = [Part(0, "groupby-collect", task.end - task.start)]
    return analyze(run).findings


@pytest.mark.parametrize(
    "summing",
    [
        "map(lambda pair: (pair[0], len(pair[1])))",
        "map(lambda pair: (pair[0], sum(pair[1])))",
        "starmap(lambda key, group: (key, sum(n % 5 + 1 for n in group)))",
    ],
)
def test_a_bag_that_is_grouped_only_for_totals_is_folded(summing):
    line = f"out = bag.groupby(lambda n: n % 3).{summing}.compute(scheduler='sync')"

    [finding] = grouped_bag(line)

    faster = finding.advice.splitlines()[-1]
    assert (finding.id, "groupby" in faster) == ("shuffle-overhead", False)
    bag = dask.bag.range(40, npartitions=4)
    assert sorted(result_of(faster, bag=bag)) == sorted(result_of(line, bag=bag))


@pytest.mark.parametrize(
    "result", ["(kv[0], sorted(kv[1]))", "(kv[0], len(set(kv[1])))", "(kv[0], sum(n / len(kv[1]) for n in kv[1]))"]
)
def test_a_bag_whose_groups_are_needed_whole_is_left_alone(result):
    assert grouped_bag(f"out = bag.groupby(key).map(lambda kv: {result})") == []
