"""What a residual's course means, and what to do about it."""

from statistics import median

from diagnose.analyzers.loops.caps import CapHits
from diagnose.analyzers.remedy import Remedy
from diagnose.analyzers.words import counted
from diagnose.recording.loops import Solver
from diagnose.recording.place import Place

NOT_FINITE = (
    "The result is not usable. Look for NaN in the input, take smaller steps or scale the data, "
    "and stop the loop as soon as a value is not finite."
)
_FINEST = 1e-11
"""A residual that ends below this is mostly rounding."""
_HOPELESS = 100
"""More than this many times the limit is no longer a matter of patience."""
_MORE = 10
"""The factor by which to raise a solver's limit. It stops once it converges, so a generous one costs nothing."""
_CLOSE_ENOUGH = "1e-9"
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
    if test.exact:
        gap = median(gap for _, gap in residual.series)
        return f"It stops when {name} holds, but rounding keeps the two sides about {gap:.1g} apart."
    if not test.tolerance:
        goal = f"It stops when {name} holds"
    else:
        is_literal = test.tolerance[0].isdigit()
        value = "" if residual.tolerance is None or is_literal else f" ({residual.tolerance:.2g})"
        goal = f"It stops when {name} is below `{test.tolerance}`{value}"
    if not residual.series:
        can_be_shown = hits.loop.place.user and test.tolerance
        return f"{goal}." + (" Keep that value in a variable, and its course is shown here." if can_be_shown else "")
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


def loop_fix(hits: CapHits, place: Place) -> tuple[Remedy, str]:
    limit = f"`{hits.loop.limit_name}`" if hits.loop.limit_name else "the limit"
    test = hits.residual.test
    tolerance = f"`{test.tolerance}`" if test.tolerance.isidentifier() and not test.relative else "the tolerance"
    settings = "step size, penalty or the scale of the data"
    if test.exact:
        one, _, other = test.residual.partition(" == ")
        gap = one if other in ("0", "0.0") else f"{one} - {other if other.isidentifier() else f'({other})'}"
        advice = f"Floats are seldom exactly equal. Stop when they are close enough:\nabs({gap}) < {_CLOSE_ENOUGH}"
        return Remedy("loosen-tolerance", None, place), advice
    one, is_identity, other = test.residual.partition(" is ")
    if is_identity and one.isidentifier() and other.isidentifier():
        advice = (
            f"`is` asks whether `{one}` and `{other}` are one object, and not whether their values agree. Compare the "
            f"values: with `==`, or for floats with\nnumpy.allclose({one}, {other})"
        )
        return Remedy("compare-values", None, place), advice
    series = hits.residual.series
    if series and not hits.residual.is_stand_in and 0 < series[-1][1] < _FINEST and not _more_iterations(hits):
        advice = (
            f"Floats have about 16 digits, so `{test.residual}` can hardly get smaller. Raising {limit} will not help. "
            f"Loosen {tolerance} to about {_CLOSE_ENOUGH}."
        )
        return Remedy("loosen-tolerance", None, place, setting=test.tolerance), advice
    smaller_steps = Remedy("smaller-steps", None, place)
    match hits.residual.trend.kind:
        case "nan":
            return smaller_steps, NOT_FINITE
        case "diverging":
            return smaller_steps, (
                f"The result is not usable, and raising {limit} makes it worse. Take smaller steps or scale the data."
            )
        case "oscillating":
            advice = f"Raising {limit} will not help. Take smaller steps (or damp them), or loosen {tolerance}."
            return smaller_steps, advice
        case "plateau":
            return Remedy("loosen-tolerance", None, place, setting=test.tolerance), (
                f"Raising {limit} will not help. Change the solver's settings ({settings}) until it converges; "
                f"or, if the result is good enough, loosen {tolerance} so that the loop stops there."
            )
    more = _more_iterations(hits)
    needed = _rounded(hits.limit + more) if more and more < _HOPELESS * hits.limit else None
    enough = f" to about {needed:,}" if needed else ""
    return Remedy("raise-limit", None, place, needed, setting=hits.loop.limit_name), (
        f"The result has not converged. Change the solver's settings ({settings}) so that it converges sooner. "
        f"Otherwise raise {limit}{enough}, or loosen {tolerance} if the result is good enough."
    )


def solver_limit(solver: Solver) -> str:
    if solver.limit is None:
        return f"its limit (`{solver.limit_name}`)"
    unit = "function evaluation" if solver.limit_name in _EVALUATION_LIMITS else "iteration"
    return f"its limit of {counted(solver.limit, unit)} (`{solver.limit_name}`)"


def solver_fix(solver: Solver, place: Place | None, hits: CapHits | None = None) -> tuple[Remedy, str]:
    """`hits` is the solver's own loop, if it was sampled. Its variables are not the options that the user passes."""
    faster = _faster_convergence(solver)
    match hits and hits.residual.trend.kind:
        case "nan":
            advice = "The result is not usable. Look for NaN or infinity in the input, and scale the data."
            return Remedy("clean-input", None, place), advice
        case "diverging" | "plateau":
            advice = f"The result has not converged, and raising `{solver.limit_name}` is unlikely to help. {faster}."
            return Remedy("converge-faster", None, place), advice
    higher = _rounded(_MORE * solver.limit) if solver.limit else None
    remedy = Remedy("raise-limit", None, place, higher, solver.name, solver.limit_name)
    more = f"Otherwise raise the limit with `{_argument(remedy)}`, or loosen the tolerance if the result is good enough"
    if solver.by_library:
        more = f"A library makes this call for you: see whether it lets you raise `{solver.limit_name}`"
    subject = "result" if solver.library == "scipy" else "model"
    return remedy, f"The {subject} has not converged. {faster}. {more}."


def warning_fix(solver: Solver, place: Place | None) -> tuple[Remedy, str]:
    return Remedy(
        "converge-faster", None, place
    ), f"{_faster_convergence(solver)}. If the warning stays, do as it says."


def _faster_convergence(solver: Solver) -> str:
    if solver.library == "sklearn":
        return (
            "Scale the features first, which often cuts the iterations many times over (`StandardScaler` in a pipeline)"
        )
    if solver.library == "statsmodels":
        return "Scale the data, drop terms that are nearly redundant, or pass `start_params`"
    if solver.name.startswith("scipy.sparse"):
        return "Precondition or rescale the system, or use a direct solver such as `spsolve`"
    if solver.name.endswith(("minimize_scalar", "fminbound", "brent", "golden")):
        return "Search a narrower interval"
    if solver.name.endswith("differential_evolution"):
        return "Narrow the bounds"
    return "Rescale the variables so that they are of similar size, or start nearer to the solution"


def _argument(remedy: Remedy) -> str:
    """As the user writes it in the call."""
    value = remedy.value or "..."
    if container := _PASSED_IN.get(remedy.api):
        return f'{container}={{"{remedy.setting}": {value}}}'
    return f"{remedy.setting}={value}"


def _more_iterations(hits: CapHits) -> float | None:
    residual = hits.residual
    if residual.is_stand_in or not residual.series or residual.tolerance is None:
        return None
    iteration, value = residual.series[-1]
    more = residual.trend.iterations_to(abs(value), residual.tolerance)
    return None if more is None or more > 1e12 else max(more - max(hits.limit - iteration, 0), 1)


def _rounded(count: float) -> int:
    return int(float(f"{count:.2g}"))
