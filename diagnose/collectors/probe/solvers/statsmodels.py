"""statsmodels' models, by the flags of their results and by the class of their warnings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..inspection.objects import attribute, class_name, scalar
from ._calls import Arguments, Call, Calls, Outcome, Reader

Rule = Callable[[Call, Arguments, Any], Outcome | None]


def install(calls: Calls) -> None:
    def hook(module: str, method: str, rule: Rule, listens: bool = False) -> None:
        calls.hook(f"statsmodels.{module}", method, _reader(calls, rule), listens)

    hook("base.model", "LikelihoodModel.fit", _likelihood, listens=True)
    hook("genmod.generalized_linear_model", "GLM._fit_irls", _reweighted)
    hook("robust.robust_linear_model", "RLM.fit", _robust)
    hook("genmod.generalized_estimating_equations", "GEE.fit", _by_warning("maxiter"))
    hook("regression.quantile_regression", "QuantReg.fit", _by_warning("max_iter"))
    calls.hook("statsmodels.base.optimizer", "_fit_newton", _newton)
    calls.hook_warning("statsmodels.tools.sm_exceptions", "IterationLimitWarning")


def _reader(calls: Calls, rule: Rule) -> Reader:
    def read(call: Call, arguments: Arguments, result: Any) -> Outcome | None:
        outcome = rule(call, arguments, attribute(result, "_results"))
        # A limit of 0 asks for the results at given parameters.
        if outcome is None or outcome.limit == 0:
            return None
        callers, by_library = calls.callers("statsmodels")
        names = [name for _, name in callers]
        if rule is _reweighted and "_fit_gradient" in names:
            return None  # A few steps, to find where the real optimizer starts.
        outcome.name = f"statsmodels.{class_name(type(arguments.get('self')))}.fit"
        outcome.by_library = by_library or any(name not in ("fit", "_fit_gradient", "wrapper") for name in names)
        return outcome

    return read


def _likelihood(call: Call, arguments: Arguments, results: Any) -> Outcome | None:
    """Its own `converged` is also false after a failed line search, so the optimizer's status decides."""
    if arguments.number("maxiter") == 0:
        return None
    return call.inner


def _newton(call: Call, arguments: Arguments, result: Any) -> Outcome | None:
    report = result[1]
    if call.outer is None or type(report) is not dict:
        return None
    capped = scalar(report.get("warnflag")) == 1
    return Outcome(capped, "maxiter", arguments.number("maxiter"), scalar(report.get("iterations")))


def _reweighted(call: Call, arguments: Arguments, results: Any) -> Outcome:
    return _iterated(scalar(attribute(results, "converged")) == 0, arguments, results)


def _robust(call: Call, arguments: Arguments, results: Any) -> Outcome:
    outcome = _iterated(False, arguments, results)
    if outcome.iterations is not None and outcome.limit is not None:
        outcome.capped = outcome.iterations >= outcome.limit  # It has neither a flag nor a warning.
    return outcome


def _iterated(capped: bool, arguments: Arguments, results: Any) -> Outcome:
    iterations = scalar(attribute(attribute(results, "fit_history"), "iteration"))
    outcome = Outcome(capped, "maxiter", arguments.number("maxiter"), iterations)
    outcome.tolerance = arguments.number("tol")
    return outcome


def _by_warning(limit_name: str) -> Rule:
    def rule(call: Call, arguments: Arguments, results: Any) -> Outcome:
        limit = arguments.number(limit_name)
        outcome = Outcome(call.warning is not None, limit_name, limit, limit)
        outcome.message = call.warning or ""
        return outcome

    return rule
