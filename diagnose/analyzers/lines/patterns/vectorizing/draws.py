"""Random numbers that NumPy is asked for one at a time."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, free_name, place_of, saving
from diagnose.analyzers.lines.profile import Profile, Site
from diagnose.analyzers.lines.purity import LIGHT
from diagnose.analyzers.source import Call, Statement

_PARAMETERS = {"random": 0, "rand": 0, "randn": 0, "standard_normal": 0, "exponential": 1, "poisson": 1}
_PARAMETERS |= dict.fromkeys(("uniform", "normal", "lognormal", "randint", "integers", "binomial"), 2)
"""By function: how many arguments come before its size."""
GENERATOR_MAKERS = ("default_rng", "RandomState")
_SAVED = 0.85  # To take the next of a list is not free.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement = site.statement
        draws = [call for call in statement.calls if call.name in _PARAMETERS and statement.repeats(call.node)]
        if not draws:
            continue
        others = [call for call in statement.calls if call not in draws and call.name not in LIGHT | {"append"}]
        if len(others) == 1 and others[0].name in GENERATOR_MAKERS and not others[0].arguments:
            yield _new_generator(site, others[0])
        elif not others and all(_is_single(statement, call) for call in draws):
            yield _one_by_one(site, draws[0])


def _is_single(statement: Statement, call: Call) -> bool:
    """A draw of NumPy's, with no size, and with the same parameters each time."""
    made = statement.definition(call.receiver)
    is_numpys = call.receiver in ("np.random", "numpy.random") or bool(made and made.call(*GENERATOR_MAKERS))
    given = [*call.node.args, *(each.value for each in call.node.keywords)]
    is_fixed = all(isinstance(statement.constant(each), int | float) for each in given)
    return is_numpys and is_fixed and len(call.node.args) <= _PARAMETERS[call.name] and not call.argument("size")


def _one_by_one(site: Site, call: Call) -> Match:
    statement, draws = site.statement, free_name(site.statement, "draws")
    count = "count" if call.name in ("rand", "randn") else "size=count"
    same = [each.node for each in statement.calls if ast.dump(each.node) == ast.dump(call.node)]
    return Match(
        action="draw-together",
        title="Random numbers are drawn one at a time",
        place=place_of(statement, call.node),
        why=f"Each call of `{call.callee}` takes as long as some dozens of numbers would in one call.",
        fix="Draw them before the loop, where `count` is how many it needs. Better still, compute on that whole array. "
        "With a seed, the numbers may then come in another order.",
        code=[
            f"{draws} = iter({call.callee}({', '.join([*call.arguments, count])}).tolist())  # once",
            statement.with_all_replaced(dict.fromkeys(same, f"next({draws})")),
        ],
        gains={each: _SAVED * (each.sample.call_share or 0.0) for each in site.exact if not each.beneath},
    )


def _new_generator(site: Site, call: Call) -> Match:
    rng = free_name(site.statement, "rng")
    return Match(
        action="one-generator",
        title="A random generator is made for each number",
        place=place_of(site.statement, call.node),
        why=f"Each `{call.name}()` asks the system for a seed, which takes far longer than a draw.",
        fix="Make one for each task, and draw from that.",
        code=[f"{rng} = {call.text_of(call.node)}  # before the loop", call.replaced_by(rng)],
        gains=saving(_SAVED, site.own),
    )
