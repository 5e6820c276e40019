"""What a residual's course means, and what to do about it."""

from diagnose.analyzers.loops.caps import CapHits
from diagnose.analyzers.words import counted
from diagnose.recording.loops import Solver

_HOPELESS = 100
"""More than this many times the limit is no longer a matter of patience."""
_SCALE_FIRST = "Scale the features first, which often cuts the iterations many times over"
_MORE = 10
"""The factor by which to raise a solver's limit. It stops once it converges, so a generous one costs nothing."""
_EVALUATION_LIMITS = ("maxfev", "maxfun", "max_nfev", "max_fun")
_PASSED_IN = {
    "scipy.optimize.minimize": "options",
    "scipy.optimize.minimize_scalar": "options",
    "scipy.optimize.root": "options",
    "statsmodels.ARIMA.fit": "method_kwargs",
}
"""Solvers that take their limit in a dict, and not as a keyword."""


def course(hits: CapHits) -> str:
    residual, trend = hits.residual, hits.residual.trend
    test, name = residual.test, f"`{residual.test.residual}`"
    if not test.tolerance:
        goal = f"It stops when {name} holds"
    else:
        is_literal = test.tolerance[0].isdigit()
        value = "" if residual.tolerance is None or is_literal else f" ({residual.tolerance:.2g})"
        goal = f"It stops when {name} is below `{test.tolerance}`{value}"
    if not residual.series:
        return f"{goal}." + (
            " Keep that value in a variable, and its course is shown here." if hits.loop.place.user else ""
        )
    if residual.is_stand_in:
        subject = f"the {'change' if test.compares_steps else 'size'} of `{test.subject}`"
        at = ""
    else:
        subject, at = "it", f" at {residual.series[-1][1]:.2g}"
    match trend.kind:
        case "nan":
            return f"{goal}, but {subject} has been NaN or infinite since about iteration {trend.since:,}."
        case "plateau":
            flat = f"has stood{at or ' still'} since about iteration {trend.since:,}"
            return f"{goal}, but {subject} {flat}: the rest was wasted."
        case "oscillating":
            return f"{goal}, but {subject} goes up and down and gets no nearer{at and ', ending' + at}."
        case "diverging":
            return f"{goal}, but {subject} grows{at and ', ending' + at}: the loop diverges."
        case "converging":
            more = _more_iterations(hits)
            needs = f": at that rate it needs about {_rounded(more):,} more iterations" if more else ""
            return f"{goal}; {subject} was still falling{at}{needs}."
    return f"{goal}; it was last seen{at}." if at else f"{goal}."


def loop_advice(hits: CapHits) -> str:
    limit = f"`{hits.loop.limit_name}`" if hits.loop.limit_name else "the limit"
    test = hits.residual.test
    tolerance = f"`{test.tolerance}`" if test.tolerance.isidentifier() and not test.relative else "the tolerance"
    settings = "step size, penalty or the scale of the data"
    match hits.residual.trend.kind:
        case "nan":
            return (
                "The result is not usable. Look for NaN in the input, take smaller steps or scale the data, "
                "and stop the loop as soon as a value is not finite."
            )
        case "diverging":
            return (
                f"The result is not usable, and raising {limit} makes it worse. Take smaller steps or scale the data."
            )
        case "oscillating":
            return f"Raising {limit} will not help. Take smaller steps (or damp them), or loosen {tolerance}."
        case "plateau":
            return (
                f"Raising {limit} will not help. Change the solver's settings ({settings}) until it converges; "
                f"or, if the result is good enough, loosen {tolerance} so that the loop stops there."
            )
    more = _more_iterations(hits)
    enough = f" to about {_rounded(hits.limit + more):,}" if more and more < _HOPELESS * hits.limit else ""
    return (
        f"The result has not converged. Change the solver's settings ({settings}) so that it converges sooner. "
        f"Otherwise raise {limit}{enough}, or loosen {tolerance} if the result is good enough."
    )


def solver_limit(solver: Solver) -> str:
    if solver.limit is None:
        return f"its limit (`{solver.limit_name}`)"
    unit = "function evaluation" if solver.limit_name in _EVALUATION_LIMITS else "iteration"
    return f"its limit of {counted(solver.limit, unit)} (`{solver.limit_name}`)"


def solver_advice(solver: Solver, hits: CapHits | None = None) -> str:
    """`hits` is the solver's own loop, if it was sampled. Its variables are not the options that the user passes."""
    remedy = _faster_convergence(solver)
    loosen = "loosen the tolerance if the result is good enough"
    match hits and hits.residual.trend.kind:
        case "nan":
            return "The result is not usable. Look for NaN or infinity in the input, and scale the data."
        case "diverging" | "plateau":
            return f"The result has not converged, and raising `{solver.limit_name}` is unlikely to help. {remedy}."
    if solver.by_library:
        more = f"A library makes this call for you: see whether it lets you raise `{solver.limit_name}`"
    else:
        more = f"Otherwise raise the limit with `{_higher_limit(solver)}`, or {loosen}"
    subject = "result" if solver.library == "scipy" else "model"
    return f"The {subject} has not converged. {remedy}. {more}."


def warned_advice(solver: Solver) -> str:
    return f"{_faster_convergence(solver)}. If the warning stays, do as it says."


def _faster_convergence(solver: Solver) -> str:
    if solver.library == "sklearn":
        return f"{_SCALE_FIRST} (`StandardScaler` in a pipeline)"
    if solver.library == "statsmodels":
        return "Scale the data, drop terms that are nearly redundant, or pass `start_params`"
    if solver.name.startswith("scipy.sparse"):
        return "Precondition or rescale the system, or use a direct solver such as `spsolve`"
    if solver.name.endswith(("minimize_scalar", "fminbound", "brent", "golden")):
        return "Search a narrower interval"
    if solver.name.endswith("differential_evolution"):
        return "Narrow the bounds"
    return "Rescale the variables so that they are of similar size, or start nearer to the solution"


def _higher_limit(solver: Solver) -> str:
    """As the user writes it in the call."""
    value = str(_rounded(_MORE * solver.limit)) if solver.limit else "..."
    container = _PASSED_IN.get(solver.name)
    if container:
        return f'{container}={{"{solver.limit_name}": {value}}}'
    return f"{solver.limit_name}={value}"


def _more_iterations(hits: CapHits) -> float | None:
    residual = hits.residual
    if residual.is_stand_in or not residual.series or residual.tolerance is None:
        return None
    iteration, value = residual.series[-1]
    more = residual.trend.iterations_to(abs(value), residual.tolerance)
    return None if more is None or more > 1e12 else max(more - max(hits.limit - iteration, 0), 1)


def _rounded(count: float) -> int:
    return int(float(f"{count:.2g}"))
