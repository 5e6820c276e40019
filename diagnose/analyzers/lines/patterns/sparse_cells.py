"""A compressed sparse matrix that is filled cell by cell. Each new cell moves all the others."""

import ast
from collections.abc import Iterator

from diagnose.analyzers.lines.match import Match, is_repeated, place_of, saving
from diagnose.analyzers.lines.profile import Profile

_SAVED = 0.9  # A cell of a `lil_matrix` still costs a call of Python code.


def find(profile: Profile) -> Iterator[Match]:
    for site in profile.sites:
        statement = site.statement
        stores = (node for node in statement.expressions if isinstance(node, ast.Subscript))
        cell = next((node for node in stores if isinstance(node.ctx, ast.Store)), None)
        in_sparse = [each for each in site.own if each.is_in("scipy/sparse/")]
        inserts = any(place.function == "_insert_many" for each in in_sparse for place in each.beneath)
        if cell and inserts and is_repeated(profile, site, cell):
            name = statement.text_of(cell.value)
            yield Match(
                action="fill-lil",
                title="A sparse matrix is rebuilt for each new cell",
                place=place_of(statement, cell),
                why=f"`{name}` is in a compressed format, in which each new cell moves all the others.",
                fix="Fill it in the format that is made for that, and convert it afterwards.",
                code=[f"{name} = {name}.tolil()  # before the loop", f"{name} = {name}.tocsr()  # after it"],
                gains=saving(_SAVED, in_sparse),
            )
