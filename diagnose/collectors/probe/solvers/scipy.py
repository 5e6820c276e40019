"""SciPy's solvers, by their status codes.

Each method numbers its endings in its own way and has its own options, so the hooks sit on the function of each
method. `minimize`, `root` and the `fmin_*` family all call those.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..inspection.objects import attribute, loaded_numpy, scalar
from ._calls import Arguments, Call, Calls, Outcome, Reader

Rule = Callable[[Arguments, Any], Outcome]

_TOLERANCES = ("tol", "rtol", "gtol", "xtol", "xatol", "ftol", "atol")
_EVALUATION_LIMITS = ("maxfev", "maxfun", "max_nfev")
_PUBLIC = frozenset(
    "minimize minimize_scalar root least_squares differential_evolution fsolve fminbound brent golden fmin "
    "fmin_powell fmin_cg fmin_bfgs fmin_ncg fmin_l_bfgs_b fmin_tnc fmin_cobyla fmin_slsqp".split()
)
# Where a public function has another name for the option of its method.
_RENAMED = {
    ("fmin", "maxfev"): "maxfun",
    ("fmin_powell", "maxfev"): "maxfun",
    ("fmin_cobyla", "maxiter"): "maxfun",
    ("fmin_slsqp", "maxiter"): "iter",
    ("fminbound", "maxiter"): "maxfun",
}
# These cut their inner solves short on purpose.
_OUTER_ALGORITHMS = ("scipy.optimize._dual_annealing", "scipy.optimize._shgo", "scipy.optimize._nonlin")


def _field(result: Any, name: str) -> float | None:
    return scalar(dict.get(result, name))


def _outcome(capped: bool, limit_name: str, arguments: Arguments, result: Any) -> Outcome:
    """From an `OptimizeResult`."""
    iterations = _field(result, "nit")
    reached = iterations
    if iterations is None or limit_name in _EVALUATION_LIMITS:
        reached = _field(result, "nfev")
    # None and 0 stand for a default that depends on the problem's size.
    outcome = Outcome(capped, limit_name, arguments.number(limit_name) or reached, iterations)
    message = dict.get(result, "message")
    if type(message) is str:
        outcome.message = " ".join(message.split())
    return outcome


def _by_status(**statuses: int) -> Rule:
    """Takes, for each limit, the status that says it was reached."""

    def rule(arguments: Arguments, result: Any) -> Outcome:
        for limit_name, status in statuses.items():
            if _field(result, "status") == status:
                return _outcome(True, limit_name, arguments, result)
        return _outcome(False, next(iter(statuses)), arguments, result)

    return rule


def _by_count(limit_name: str, count: str) -> Rule:
    """For a method with no status code, or with one whose meaning depends on the release (COBYLA)."""

    def rule(arguments: Arguments, result: Any) -> Outcome:
        capped = not _field(result, "success") and _reached(_field(result, count), arguments.number(limit_name))
        return _outcome(capped, limit_name, arguments, result)

    return rule


def _reached(count: float | None, limit: float | None) -> bool:
    return count is not None and limit is not None and count >= limit


def _lbfgsb(arguments: Arguments, result: Any) -> Outcome:
    capped = _field(result, "status") == 1  # For either limit.
    if _reached(_field(result, "nit"), arguments.number("maxiter")):
        return _outcome(capped, "maxiter", arguments, result)
    return _outcome(capped, "maxfun", arguments, result)


def _tnc(arguments: Arguments, result: Any) -> Outcome:
    outcome = _outcome(_field(result, "status") == 3, "maxfun", arguments, result)
    # `nfev` includes finite differences, which the limit does not count. Old releases also take `maxiter` for it.
    outcome.limit = arguments.number("maxfun", "maxiter")
    solution: Any = dict.get(result, "x")
    if outcome.limit is None and type(solution) is loaded_numpy().ndarray:
        outcome.limit = max(100, 10 * solution.size)
    return outcome


def _quasi_newton(arguments: Arguments, result: Any) -> Outcome:
    is_plain_count = arguments.get("nit") is not None
    return _outcome(_field(result, "status") == 2 and not is_plain_count, "maxiter", arguments, result)


def _evolution(arguments: Arguments, result: Any) -> Outcome:
    solver = arguments.get("self")
    limit, tolerance, absolute = (scalar(attribute(solver, name)) for name in ("maxiter", "tol", "atol"))
    can_stop_early = bool(tolerance or absolute)
    capped = can_stop_early and not _field(result, "success") and _reached(_field(result, "nit"), limit)
    outcome = _outcome(capped, "maxiter", arguments, result)
    outcome.tolerance = tolerance
    return outcome


def _leastsq(arguments: Arguments, result: Any) -> Outcome:
    limit = arguments.number("maxfev") or None
    has_full_output = len(result) > 2
    if limit is None and has_full_output:
        limit = _field(result[2], "nfev")
    return Outcome(scalar(result[-1]) == 5, "maxfev", limit)


def _krylov(arguments: Arguments, result: Any) -> Outcome:
    iterations = scalar(result[1]) or 0  # 0 is success, and less is a breakdown.
    return Outcome(iterations > 0, "maxiter", arguments.number("maxiter") or iterations, iterations)


def _sparse_least_squares(limit_name: str) -> Rule:
    def rule(arguments: Arguments, result: Any) -> Outcome:
        iterations = scalar(result[2])
        return Outcome(scalar(result[1]) == 7, limit_name, iterations, iterations)

    return rule


_OPTIMIZE: dict[str, Rule] = {
    "_optimize._minimize_neldermead": _by_status(maxfev=1, maxiter=2),
    "_optimize._minimize_powell": _by_status(maxfev=1, maxiter=2),
    "_optimize._minimize_cg": _by_status(maxiter=1),
    "_optimize._minimize_bfgs": _by_status(maxiter=1),
    "_optimize._minimize_newtoncg": _by_status(maxiter=1),
    "_optimize._minimize_scalar_bounded": _by_status(maxiter=1),
    "_optimize._minimize_scalar_brent": _by_count("maxiter", "nit"),
    "_optimize._minimize_scalar_golden": _by_count("maxiter", "nit"),
    "_lbfgsb_py._minimize_lbfgsb": _lbfgsb,
    "_tnc._minimize_tnc": _tnc,
    "_cobyla_py._minimize_cobyla": _by_count("maxiter", "nfev"),
    "_cobyqa_py._minimize_cobyqa": _by_status(maxfev=5, maxiter=6),
    "_slsqp_py._minimize_slsqp": _by_status(maxiter=9),
    "_trustregion._minimize_trust_region": _by_status(maxiter=1),
    "_trustregion_constr.minimize_trustregion_constr._minimize_trustregion_constr": _by_status(maxiter=0),
    "_minpack_py._root_hybr": _by_status(maxfev=2),
    "_minpack_py.leastsq": _leastsq,
    "_root._root_leastsq": _by_status(maxiter=5),
    "_root._root_nonlin_solve": _quasi_newton,
    "_spectral._root_df_sane": _by_count("maxfev", "nfev"),
    "_lsq.trf.trf": _by_status(max_nfev=0),
    "_lsq.dogbox.dogbox": _by_status(max_nfev=0),
    "_lsq.least_squares.call_minpack": _by_status(max_nfev=0),
}
_SPARSE: dict[str, Rule] = {
    "iterative.bicg": _krylov,
    "iterative.bicgstab": _krylov,
    "iterative.cg": _krylov,
    "iterative.cgs": _krylov,
    "iterative.gmres": _krylov,
    "iterative.qmr": _krylov,
    "lgmres.lgmres": _krylov,
    "minres.minres": _krylov,
    "_gcrotmk.gcrotmk": _krylov,
    "tfqmr.tfqmr": _krylov,
    "lsqr.lsqr": _sparse_least_squares("iter_lim"),
    "lsmr.lsmr": _sparse_least_squares("maxiter"),
}


def install(calls: Calls) -> None:
    for path, rule in _OPTIMIZE.items():
        module, _, function = path.rpartition(".")
        calls.hook(f"scipy.optimize.{module}", function, _reader(calls, rule, "scipy.optimize", function))
    for path, rule in _SPARSE.items():
        module, _, function = path.rpartition(".")
        read = _reader(calls, rule, "scipy.sparse.linalg", function)
        calls.hook(f"scipy.sparse.linalg._isolve.{module}", function, read)
    read = _reader(calls, _evolution, "scipy.optimize", "differential_evolution")
    calls.hook("scipy.optimize._differentialevolution", "DifferentialEvolutionSolver.solve", read)
    calls.hook("scipy.optimize._minpack_py", "curve_fit", _curve_fit_reader(calls), listens=True)


def _reader(calls: Calls, rule: Rule, package: str, function: str) -> Reader:
    def read(call: Call, arguments: Arguments, result: Any) -> Outcome | None:
        outcome = rule(arguments, result)
        if outcome.tolerance is None:
            outcome.tolerance = arguments.number(*_TOLERANCES)
        return _as_called(calls, outcome, package, function)

    return read


def _curve_fit_reader(calls: Calls) -> Reader:
    def read(call: Call, arguments: Arguments, result: Any) -> Outcome | None:
        outcome = call.inner
        if outcome is None:
            return None
        # With bounds it takes either name, but not both.
        if "max_nfev" not in arguments.keywords:
            outcome.limit_name = "maxfev"
        return _as_called(calls, outcome, "scipy.optimize", "curve_fit")

    return read


def _as_called(calls: Calls, outcome: Outcome, package: str, function: str) -> Outcome | None:
    """Name the solver and its limit as the public function does that the job called."""
    callers, by_library = calls.callers("scipy")
    for module, name in callers:
        if module.startswith(_OUTER_ALGORITHMS):
            return None
        if module.startswith(package) and name in _PUBLIC and function not in _PUBLIC:
            function = name
        elif _is_another_algorithm(module, name, function):
            by_library = True
    outcome.name = f"{package}.{function}"
    outcome.limit_name = _RENAMED.get((function, outcome.limit_name), outcome.limit_name)
    outcome.by_library = by_library
    return outcome


def _is_another_algorithm(module: str, name: str, function: str) -> bool:
    """Such as `basinhopping` or `scipy.stats.fit`; not a decorator, nor a step of `function` itself."""
    if not module.startswith(("scipy.optimize", "scipy._lib")):
        return True
    return name not in (function, "wrapper", "inner") and not name.startswith("_")
