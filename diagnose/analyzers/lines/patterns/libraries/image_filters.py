"""SciPy's `generic_filter`, with a function for which it has a compiled filter."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_COMPILED = {"mean": "uniform_filter", "median": "median_filter", "min": "minimum_filter", "max": "maximum_filter"}
_SAVED = 0.95


def find(profile: Profile) -> Iterator[Match]:
    for site, call in profile.calls("generic_filter"):
        match call.node.args:
            case [image, ast.Attribute(value=ast.Name(id="np" | "numpy"), attr=function)] if function in _COMPILED:
                name = _COMPILED[function]
            case _:
                continue
        if function == "mean" and call.argument("footprint"):  # That filter takes only a box.
            continue
        arguments = ", ".join([call.text_of(image), *map(call.text_of, call.node.keywords)])
        faster = call.replaced_by(f"{call.callee.removesuffix(call.name)}{name}({arguments})")
        yield Match(
            action="use-faster-call",
            title="A filter calls Python for each pixel",
            place=place_of(site.statement, call.node),
            why=f"`{call.callee}` calls `{call.arguments[1]}` once for each element of `{call.text_of(image)}`.",
            fix="Take the compiled filter. It can differ where the array holds NaN or integers.",
            code=[*([] if call.receiver else [f"from scipy.ndimage import {name}"]), faster],
            gains=saving(_SAVED, (each for each in site.own if each.is_in("scipy/ndimage/"))),
        )
