"""Every solver that we know is driven into its limit, and our advice is followed to the letter."""

import ast
import json
import re

import pytest

from diagnose.analyzers.loops.cap_words import solver_fix
from diagnose.recording.loops import Solver
from tests.support.command import run_script

# Each of `evaluations`, `iterations` and `likelihood` prints a figure that grows as a solver runs further.
PRELUDE = """\
import contextlib, io, warnings
import numpy as np
import statsmodels.api as sm
from scipy.optimize import *
from scipy.sparse.linalg import *
from sklearn.experimental import enable_iterative_imputer
from sklearn import cluster, ensemble, impute, linear_model as linear, mixture, neural_network as neural

warnings.simplefilter("ignore")
random = np.random.default_rng(0)
X = random.normal(size=(120, 5)) + random.normal(size=(120, 1))
y = X @ np.arange(5) + random.standard_t(3, size=120)
labels, counts = (y + 9 * random.normal(size=120) > 0) * 1, random.poisson(np.exp(0.3 * X[:, 0]))
groups = np.arange(120) // 4
holes = np.where(random.random(X.shape) < 0.1, np.nan, X)
x0, weights, times, calls = np.array([3.0, -2.0, 2.5]), np.array([1.0, 4.0, 9.0]), np.linspace(0, 3, 30), []

def counted(function):
    return lambda *args: calls.append(1) or function(*args)

bowl = counted(lambda x: weights @ (np.cosh(x - 1) - 1))
slope = lambda x: weights * np.sinh(x - 1)
curve = lambda x: np.diag(weights * np.cosh(x - 1))
valley = counted(lambda x: np.cosh(x - 1.234))
misfit = counted(lambda x: np.sinh(x - 1))
drift = counted(lambda x: np.cos(x) / 2 - x)
decay = counted(lambda t, size, rate: size * np.exp(-rate * t))
diagonal, b = np.linspace(1, 300, 200), np.ones(200)
product = counted(lambda v: diagonal * v.ravel())
A = LinearOperator((200, 200), product, product, dtype=float)

def evaluations(solve):
    calls.clear()
    with contextlib.suppress(RuntimeError), contextlib.redirect_stdout(io.StringIO()):
        solve()
    print(len(calls))

def iterations(model):
    print(np.max(model.n_iter_))

def likelihood(results):
    print(results.llf)
"""
NEED_DERIVATIVES = {"Newton-CG", "dogleg", "trust-ncg", "trust-krylov", "trust-exact", "trust-constr"}
MIXING = "broyden1", "broyden2", "anderson", "linearmixing", "diagbroyden", "excitingmixing", "krylov"
KRYLOV = "cg", "cgs", "bicg", "bicgstab", "gmres", "lgmres", "minres", "qmr", "gcrotmk", "tfqmr", "lsmr"


def minimize(method: str, option: str, limit: int = 2) -> str:
    derivatives = ", jac=slope, hess=curve" if method in NEED_DERIVATIVES else ""
    return f"minimize(bowl, x0, method={method!r}{derivatives}, options={{{option!r}: {limit}}})"


SCIPY = [
    *(
        minimize(method, "maxiter")
        for method in ("Nelder-Mead", "CG", "BFGS", "L-BFGS-B", "SLSQP", *sorted(NEED_DERIVATIVES))
    ),
    *(minimize(method, "maxfev", 10) for method in ("Nelder-Mead", "Powell", "COBYQA")),
    *(minimize(method, "maxfun", 5) for method in ("L-BFGS-B", "TNC")),
    minimize("Powell", "maxiter", 1),
    minimize("COBYLA", "maxiter", 10),
    minimize("COBYQA", "maxiter"),
    "minimize_scalar(valley, method='brent', options={'maxiter': 2})",
    "minimize_scalar(valley, method='golden', options={'maxiter': 2})",
    "minimize_scalar(valley, method='bounded', bounds=(-9, 9), options={'maxiter': 3})",
    "root(misfit, x0, method='hybr', options={'maxfev': 5})",
    "root(misfit, x0, method='lm', options={'maxiter': 5})",
    "root(misfit, x0, method='df-sane', options={'maxfev': 3})",
    *(f"root(drift, x0, method={method!r}, options={{'maxiter': 2}})" for method in MIXING),
    *(f"least_squares(misfit, x0, method={method!r}, max_nfev=2)" for method in ("trf", "dogbox", "lm")),
    "differential_evolution(bowl, [(-5, 5)] * 3, maxiter=2, polish=False, atol=1e-3, seed=0)",
    *(f"{name}(bowl, x0, maxiter=1)" for name in ("fmin_powell", "fmin_cg", "fmin_bfgs")),
    *(f"{name}(bowl, x0, maxfun=10)" for name in ("fmin", "fmin_powell")),
    "fmin(bowl, x0, maxiter=2)",
    "fmin_ncg(bowl, x0, slope, maxiter=2)",
    "fmin_l_bfgs_b(bowl, x0, slope, maxiter=2)",
    "fmin_l_bfgs_b(bowl, x0, slope, maxfun=2)",
    "fmin_tnc(bowl, x0, slope, maxfun=3, messages=0)",
    "fmin_cobyla(bowl, x0, [], maxfun=10)",
    "fmin_slsqp(bowl, x0, iter=2)",
    "fminbound(valley, -9, 9, maxfun=3)",
    "brent(valley, maxiter=2)",
    "golden(valley, maxiter=2)",
    "fsolve(misfit, x0, maxfev=5)",
    "leastsq(misfit, x0, maxfev=5)",
    "curve_fit(decay, times, 5 * np.exp(-3 * times), [1, 1], maxfev=4)",
    "curve_fit(decay, times, 5 * np.exp(-3 * times), [1, 1], bounds=(0, 9), maxfev=2)",
    "curve_fit(decay, times, 5 * np.exp(-3 * times), [1, 1], bounds=(0, 9), max_nfev=2)",
    *(f"{name}(A, b, maxiter=1)" for name in KRYLOV),
    "lsqr(A, b, iter_lim=2)",
]
SKLEARN = [
    "linear.LogisticRegression(max_iter=2).fit(X, labels)",
    "linear.LogisticRegression(solver='saga', max_iter=2, warm_start=True, random_state=0).fit(X, labels)",
    "linear.Lasso(0.01, max_iter=30, tol=1e-12, warm_start=True).fit(X, -y).fit(X, y)",
    "linear.Ridge(solver='lsqr', max_iter=1).fit(X, y)",
    "neural.MLPRegressor(hidden_layer_sizes=2, solver='lbfgs', max_fun=3, max_iter=9999, random_state=0).fit(X, y)",
    "cluster.KMeans(9, max_iter=2, n_init=1, random_state=0).fit(X)",
    "mixture.GaussianMixture(3, max_iter=2, random_state=0).fit(X)",
]
STATSMODELS = [
    "likelihood(sm.GLM(counts, X, sm.families.Poisson()).fit(maxiter=1))",
    "likelihood(sm.GLM(counts, X, sm.families.Poisson()).fit(method='lbfgs', maxiter=1, max_start_irls=1))",
    "likelihood(sm.Logit(labels, X).fit(disp=0, maxiter=1))",
    "likelihood(sm.Logit(labels, X).fit(disp=0, method='lbfgs', maxfun=2))",
    "likelihood(sm.Poisson(counts, X).fit(disp=0, method='bfgs', maxiter=1))",
    "likelihood(sm.tsa.ARIMA(y, order=(1, 0, 1)).fit(method_kwargs={'maxiter': 1}))",
    "print(sm.RLM(y, X).fit(maxiter=2).fit_history['iteration'])",
    "print(sm.QuantReg(y, X).fit(max_iter=2).iterations)",
    "print(len(sm.GEE(y, X, groups, cov_struct=sm.cov_struct.Exchangeable()).fit(maxiter=2).fit_history['params']))",
]
CASES = [
    *(f"evaluations(lambda: {call})" for call in SCIPY),
    *(f"iterations({fit})" for fit in SKLEARN),
    *STATSMODELS,
]
# No limit is given, so the advice has to add one.
AT_THEIR_DEFAULT_LIMIT = [
    "iterations(linear.Ridge(1e-9, solver='sag', tol=1e-12, random_state=0).fit(X * [1, 1, 1, 1, 1e3], y))",
    "evaluations(lambda: minimize(counted(rosen), np.zeros(12), method='Nelder-Mead'))",
    "evaluations(lambda: minimize(counted(rosen), np.linspace(-90, 70, 10), jac=rosen_der, method='TNC'))",
]
NO_LIMIT_TO_BLAME = [
    "impute.IterativeImputer(sample_posterior=True, max_iter=2).fit(holes)",
    "ensemble.HistGradientBoostingRegressor(max_iter=2).fit(X, y)",
    "cluster.MiniBatchKMeans(3, max_iter=2).fit(X)",
    "linear.SGDRegressor(max_iter=2, tol=None).fit(X, y)",
    "linear.LassoLars(0.01, max_iter=2).fit(X, y)",
    "root(drift, x0, method='broyden1', options={'nit': 2})",
    "minimize(bowl, x0, jac=lambda x: -slope(x), method='L-BFGS-B')",
]


def run(folder, lines: list[str]) -> tuple[dict[str, Solver], list[float]]:
    """What was recorded for each line, and the figures that the lines printed."""
    result = run_script(folder, PRELUDE + "\n".join(lines))
    assert result.status == 0, result.stderr
    first = PRELUDE.count("\n") + 1
    solvers = {lines[each.caller.line - first]: each for each in result.run.loops.solvers}
    assert len(solvers) == len(result.run.loops.solvers), "a line was counted under two names"
    return solvers, [json.loads(figure) for figure in result.stdout.split()]


def follow(line: str, solver: Solver) -> str:
    """`line`, with the argument that the advice spells out put in the call that the report names."""
    [argument] = re.findall(r"`(\w+=[^`]+)`", solver_fix(solver, None)[1])
    [keyword] = ast.parse(f"f({argument})").body[0].value.keywords
    tree = ast.parse(line)
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    [call] = [each for each in calls if ast.unparse(each.func).rpartition(".")[2] == solver.name.rpartition(".")[2]]
    call.keywords = [each for each in call.keywords if each.arg != keyword.arg] + [keyword]
    return ast.unparse(tree)


@pytest.fixture(scope="module")
def capped(tmp_path_factory) -> tuple[dict[str, Solver], list[float]]:
    return run(tmp_path_factory.mktemp("capped"), CASES + AT_THEIR_DEFAULT_LIMIT)


def test_each_solver_is_caught_at_its_limit(capped):
    solvers, _ = capped
    assert [line for line in CASES + AT_THEIR_DEFAULT_LIMIT if line not in solvers] == []
    assert [line for line, each in solvers.items() if each.capped != each.calls or each.by_library] == []
    given = {line: rf"\b{solvers[line].limit_name}('?: |=){solvers[line].limit}\b" for line in CASES}
    assert [line for line, limit in given.items() if not re.search(limit, line)] == []
    assert [solvers[line].limit for line in AT_THEIR_DEFAULT_LIMIT] == [1000, 2400, 100]


def test_each_solver_runs_further_on_our_advice(capped, tmp_path):
    solvers, before = capped
    lines = [follow(line, solvers[line]) for line in CASES + AT_THEIR_DEFAULT_LIMIT]
    _, after = run(tmp_path, lines)
    assert [line for line, old, new in zip(lines, before, after, strict=True) if new <= old] == []


def test_no_alarm_for_a_solver_that_converges_or_only_counts(tmp_path):
    generous = [
        re.sub(r"\b((?:max_?(?:iter|n?fev|fun)|iter|iter_lim)(?:': |=))\d+", r"\g<1>9999", each) for each in CASES
    ]
    lines = list(dict.fromkeys(generous)) + NO_LIMIT_TO_BLAME
    solvers, _ = run(tmp_path, lines)
    assert [line for line in lines if line not in solvers] == []
    assert [line for line, each in solvers.items() if each.capped or each.warned] == []


def test_solves_that_are_cut_short_on_purpose(tmp_path):
    epochs = "for _ in range(9): model.fit(X, y)"
    lines = [
        "model = linear.SGDRegressor(max_iter=1, warm_start=True).fit(X, y)",
        epochs,
        "newton_krylov(drift, x0)",
        "dual_annealing(bowl, [(-5, 5)] * 3, maxiter=3, minimizer_kwargs={'options': {'maxiter': 1}})",
    ]
    solvers, _ = run(tmp_path, lines)
    assert {line: (each.calls, each.capped) for line, each in solvers.items()} == {lines[0]: (1, 1), epochs: (9, 0)}
