"""A value that is worked out again from the same input, and look-alikes in which the input or the value changes."""

import pytest

from diagnose.analyzers.analyze import analyze
from tests.support.edits import edited, output_of
from tests.support.hot_code import WALL_S, Hot, hot_run

INV = "hot numpy/linalg/_linalg.py:inv"
MEAN = "hot pandas/core/series.py:mean"
LONG = {"xs": ("list", 9_000)}
TABLE = "def table(n):\n    return [k * k for k in range(n)]  # inner\n"


def work(*lines, above="", below=""):
    body = "\n".join(f"    {line}" for line in lines).replace("!", "  # hot")
    return f"{above}\ndef work(xs, cov):\n{body}\n{below}"


def inverting(*more, above=""):
    return Hot(work("for x in xs:", "    out.append(x @ np.linalg.inv(cov))!", *more, above=above), INV)


def handed_out(line):
    return Hot(work("return xs @ np.linalg.inv(cov)!", below=f"{line}  # submit"), INV)


FAULTS = {
    "in a loop": (inverting(), "out.append(x @ cov_inv)"),
    "beside a function that only reads": (
        inverting("    show(cov)", above="def show(a):\n    print(a[0])"),
        "cov_inv = np.linalg.inv(cov)",
    ),
    "in a comprehension": (
        Hot(work("return [x / max(xs) for x in xs]!"), instruction="call", variables=LONG),
        "return [x / xs_max for x in xs]",
    ),
    "in a lambda": (
        Hot(work("return xs.v.apply(lambda v: v - xs.v.mean())!"), MEAN),
        "return xs.v.apply(lambda v: v - v_mean)",
    ),
    "in a test": (Hot(work("for x in xs:", "    if x > xs.mean():!", "        n += 1"), MEAN), "if x > xs_mean:"),
    "a whole statement": (
        Hot(work("for _ in range(500):", "    gram = cov.T @ cov!", "    xs = xs - gram @ xs"), instruction="operator"),
        "gram = cov.T @ cov",
    ),
    "beside the value that the loop carries": (
        Hot(work("for _ in range(500):", "    xs = np.linalg.inv(cov) @ xs!"), INV),
        "xs = cov_inv @ xs",
    ),
    "a product of matrices inside a line": (
        Hot(
            work("for _ in range(500):", "    xs = xs - cov.T @ cov @ xs!"),
            instruction="operator",
            variables={"cov": ("2-d array", None), "xs": ("1-d array", None)},
        ),
        "xs = xs - cov_t_cov @ xs",
    ),
    "a table in each task": (
        Hot(work("squares = table(90_000)!", "return squares[xs]", above=TABLE), "hot inner"),
        "squares = computed_once()",
    ),
    "a tree that is only asked": (
        Hot(work("tree = cKDTree(POINTS)!", "return tree.query(xs)", above="POINTS = load()"), instruction="call"),
        "tree = computed_once()",
    ),
    "of a global": (
        Hot(work("return xs @ np.linalg.inv(COV)!", above="COV = load()"), INV),
        "return xs @ computed_once()",
    ),
    "of a bound argument": (handed_out("pool.map(partial(work, cov=c), rows)"), "return xs @ cov_inv"),
    "of a delayed argument": (handed_out("[delayed(work)(row, c) for row in rows]"), "return xs @ cov_inv"),
}

SOUND = {
    "set anew": inverting("    cov = cov + x"),
    "changed in place": inverting("    cov += x"),
    "an item is set": inverting("    cov[0] = x"),
    "through another name": inverting("    row = cov[0]", "    row[1] = x"),
    "through a loop's variable": inverting("    for row in cov:", "        row *= x"),
    "by a method": inverting("    loss = cov.step(x)"),
    "by a library": inverting("    rng.shuffle(cov)"),
    "as the output of a call": inverting("    np.add(cov, x, out=cov)"),
    "by a function": inverting("    n = bump(cov)", above="def bump(a):\n    a[0] += 1"),
    "a global that a function changes": Hot(
        work(
            "for x in xs:",
            "    out.append(x @ np.linalg.inv(C))!",
            "    bump()",
            above="C = load()\ndef bump():\n C[0] += 1",
        ),
        INV,
    ),
    "a global that the script's loop sets": Hot(
        work("return xs @ np.linalg.inv(C)!", below="for C in many:\n    pool.map(work, rows)  # submit"), INV
    ),
    "each task's own argument": handed_out("[delayed(work)(row, c) for row, c in pairs]"),
    "an argument that is only named alike": handed_out("cov.groupby('k').apply(work)"),
    "an argument from two places": handed_out("[work(r, a) for r in rows], [work(r, b) for r in rows for b in bs]"),
    "random numbers": Hot(work("for x in xs:", "    out.append(x @ np.linalg.inv(np.random.permutation(cov)))!"), INV),
    "a function that draws": Hot(
        work(
            "t = draw(9)!",
            "return t[xs]",
            above="def draw(n):\n    return [random.random() for _ in range(n)]  # inner",
        ),
        "hot inner",
    ),
    "a table that each task changes": Hot(
        work("squares = table(90_000)!", "squares[xs] = 0", "return squares", above=TABLE), "hot inner"
    ),
    "a table that is given to be changed": Hot(
        work("return mark(table(90_000), xs)!", above=f"{TABLE}def mark(t, k):\n    t[k] = 0"), "hot inner"
    ),
    "only in the first pass": Hot(
        work("for x in xs:", "    if inv is None:", "        inv = np.linalg.inv(cov)!", "    use(x @ inv)"), INV
    ),
    "the items of a comprehension": Hot(
        work("return [x * cov for x in sorted(xs)]!"), instruction="call", variables=LONG
    ),
    "a lambda that is kept": Hot(work("scale = lambda v: v - xs.mean()!"), MEAN),
    "a benchmark": Hot(work("for _ in range(xs):", "    total += np.linalg.inv(cov).sum()!"), INV),
    "a function that burns time": Hot(
        work("return burn(9_000) + xs!", above="def burn(n):\n    return sum(k * k for k in range(n))  # inner"),
        "hot inner",
    ),
    "a short list": Hot(work("return [x / max(xs) for x in cov]!"), instruction="call", variables={"xs": ("list", 3)}),
    "beside a slow compiled call": Hot(
        work("return [solve(x, max(xs)) for x in xs]!"), instruction="call", variables=LONG
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_advice_works_it_out_once(name):
    hot, line = FAULTS[name]
    run, places = hot_run(hot)

    [finding] = analyze(run).findings

    assert (finding.title, finding.place.line) == ("The same value is worked out again and again", places["hot"].line)
    assert line in finding.advice.splitlines()
    assert 0.8 * WALL_S < finding.saving_s < WALL_S


@pytest.mark.parametrize("name", SOUND)
def test_a_look_alike_is_healthy(name):
    assert analyze(hot_run(SOUND[name])[0]).findings == []


def test_a_loop_of_two_passes_saves_half():
    hot = Hot(work("for x in (xs, -xs):", "    out.append(x @ np.linalg.inv(cov))!"), INV)

    [finding] = analyze(hot_run(hot)[0]).findings

    assert finding.saving_s == pytest.approx(WALL_S / 2, rel=0.1)


@pytest.mark.parametrize(
    ("code", "advice", "after"),
    [
        (
            "for x in xs:\n    top = max(xs)  # here\n    print(x / top)",
            "top = max(xs)",
            "top = max(xs)  # here\nfor x in xs:\n    print(x / top)",
        ),
        (
            "for x in xs:\n    if x > min( xs ):  # here\n        print(x)",
            "xs_min = min(xs)\nif x > xs_min:",
            "xs_min = min( xs )\nfor x in xs:\n    if x > xs_min:  # here\n        print(x)",
        ),
        (
            "for k in (1, 2):\n    xs.append(k)\n    print([x / sum(xs) for x in xs])  # here",
            "xs_sum = sum(xs)\nprint([x / xs_sum for x in xs])",
            "for k in (1, 2):\n    xs.append(k)\n    xs_sum = sum(xs)\n    print([x / xs_sum for x in xs])  # here",
        ),
    ],
)
def test_the_edit_keeps_the_output(code, advice, after):
    before = f"xs = [1, 4]\n{code}"

    [new] = edited(before, "hoist", text=advice)

    assert new == f"xs = [1, 4]\n{after}"
    assert output_of(new) == output_of(before)


def test_a_name_that_the_loop_uses_before_it_sets_it_is_not_moved():
    assert (
        edited("top = 0\nfor x in xs:\n    print(top)\n    top = max(xs)  # here", "hoist", text="top = max(xs)") == []
    )
