"""scikit-learn's estimators, by `n_iter_` and by the class of their warnings."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ..inspection.objects import attribute, class_name, class_order, loaded_numpy, scalar
from ._calls import Call, Calls, Outcome

# These test for convergence, but reach their limit without a warning.
_SILENT = frozenset(
    "ARDRegression BayesianRidge DictionaryLearning FastICA KMeans NeighborhoodComponentsAnalysis SparsePCA".split()
)
# Their `max_iter` is a number of trees, passes or features, which a fit is meant to reach.
_PLAIN_COUNTS = frozenset(
    "BaseHistGradientBoosting Lars LatentDirichletAllocation MiniBatchDictionaryLearning MiniBatchKMeans "
    "MiniBatchSparsePCA OrthogonalMatchingPursuitCV SelfTrainingClassifier TSNE".split()
)
# A warm start with so low a limit is one step of a training loop: the caller decides when to stop.
_FEW_ITERATIONS = 20
_MAX_COUNTS = 1000
_Function = type(lambda: None)


def install(calls: Calls) -> None:
    # Every `fit` runs inside `config_context`, so this hook adds no frame to the stack of a fit.
    def config_context(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        context = original(*args, **kwargs)
        if calls.guard(_is_for_a_fit, calls):
            return _FitContext(calls, context)
        return context

    def hook_fits(base: Any) -> None:
        if "_fit_context" in vars(base):
            calls.probe.patches.wrap(base, "config_context", config_context)

    calls.probe.when_imported("sklearn.base", hook_fits)
    calls.hook_warning("sklearn.exceptions", "ConvergenceWarning")


def _is_for_a_fit(calls: Calls) -> bool:
    callers, _ = calls.callers("sklearn", most=1)
    return callers == [("sklearn.base", "wrapper")]


class _Fit(Call):
    __slots__ = ("estimator_id", "is_plain_count", "is_silent", "wraps_another")

    def __init__(self, outer: Call | None, estimator: Any, classes: set[str]) -> None:
        super().__init__(outer, listens=True)
        self.estimator_id = id(estimator)
        self.is_silent = bool(classes & _SILENT)
        self.is_plain_count = bool(classes & _PLAIN_COUNTS) or _is_set_to_count(estimator)
        self.wraps_another = attribute(estimator, "estimator") is not None


class _FitContext:
    """Stands in for the context that an estimator's `fit` runs in."""

    def __init__(self, calls: Calls, context: Any) -> None:
        self._calls = calls
        self._context = context
        self._fit: _Fit | None = None
        self._estimator: Any = None

    def __enter__(self) -> Any:
        entered = self._context.__enter__()
        # That frame holds only the arguments of `fit`, never lets go of one, and ends with this context.
        self._calls.guard(self._begin, sys._getframe(1).f_locals)
        return entered

    def __exit__(self, *error: Any) -> Any:
        self._calls.guard(self._end, error[0] is None)
        return self._context.__exit__(*error)

    def _begin(self, local: dict[str, Any]) -> None:
        estimator, method = local.get("estimator"), local.get("fit_method")
        if type(method) is not _Function or method.__name__ == "partial_fit":
            return
        outer = self._calls.current()
        if outer is not None and not _is_given_to(outer, estimator):
            return
        classes = {class_name(base) for base in class_order(type(estimator))}
        # Ridge's limit is None unless it is given: each of its solvers has a default.
        if scalar(attribute(estimator, "max_iter")) is None and "_BaseRidge" not in classes:
            return
        fit = _Fit(outer, estimator, classes)
        if self._calls.begin(fit):
            self._fit, self._estimator = fit, estimator

    def _end(self, succeeded: bool) -> None:
        fit, estimator = self._fit, self._estimator
        self._fit = self._estimator = None
        if fit is not None:
            seconds = self._calls.end(fit)
            if succeeded:
                self._calls.count(_outcome(fit, estimator), seconds)


def _is_given_to(outer: Call, estimator: Any) -> bool:
    """The estimator that the user gives to an imputer has a limit of its own, which the user sets."""
    return isinstance(outer, _Fit) and outer.wraps_another and outer.estimator_id != id(estimator)


def _is_set_to_count(estimator: Any) -> bool:
    if scalar(attribute(estimator, "sample_posterior")):
        return True
    is_continued = scalar(attribute(estimator, "warm_start")) and attribute(estimator, "n_iter_") is not None
    limit = scalar(attribute(estimator, "max_iter"))
    return bool(is_continued) and limit is not None and limit <= _FEW_ITERATIONS


def _outcome(fit: _Fit, estimator: Any) -> Outcome:
    limit = scalar(attribute(estimator, "max_iter"))
    outcome = Outcome(False, "max_iter", limit, _largest(attribute(estimator, "n_iter_")))
    outcome.name = class_name(type(estimator))
    outcome.tolerance = scalar(attribute(estimator, "tol"))
    if fit.is_plain_count:
        return outcome
    if fit.is_silent:
        # Any warning is about something else, such as duplicate points.
        outcome.capped = bool(outcome.tolerance) and _is_at_limit(outcome)
        return outcome
    outcome.warned = fit.warning is not None
    outcome.message = fit.warning or ""
    if fit.inner is not None and fit.inner.capped:
        _take_inner_limit(outcome, fit.inner, estimator)
    elif outcome.warned and limit is None:
        # Ridge's stochastic solvers warn for no other reason, and only they and `lsqr` count iterations.
        outcome.capped = outcome.iterations is not None
        outcome.limit = outcome.iterations
    elif outcome.warned:
        outcome.capped = outcome.iterations is None or _is_at_limit(outcome)
    return outcome


def _take_inner_limit(outcome: Outcome, inner: Outcome, estimator: Any) -> None:
    """The estimator left the work to one of SciPy's solvers, whose status says which limit it reached."""
    if inner.limit_name != "maxfun":
        outcome.capped = True
        outcome.limit = outcome.limit or inner.limit
    elif attribute(estimator, "max_fun") is not None:  # Most estimators have no option for that limit.
        outcome.capped = True
        outcome.limit_name, outcome.limit = "max_fun", inner.limit


def _is_at_limit(outcome: Outcome) -> bool:
    if outcome.iterations is None or outcome.limit is None:
        return False
    return 0 < outcome.limit <= outcome.iterations


def _largest(value: Any) -> float | None:
    """`n_iter_` can hold a count for each class or target."""
    numpy = loaded_numpy()
    if numpy is not None and type(value) is numpy.ndarray and value.dtype.kind in "iuf":
        value = value.flat[:_MAX_COUNTS].tolist()
    if type(value) is list:
        return max((count for count in map(scalar, value[:_MAX_COUNTS]) if count is not None), default=None)
    return scalar(value)
