"""A made-up run that has recorded some source code."""

import ast
from textwrap import dedent

from diagnose.collectors.excerpts import excerpt
from diagnose.recording.model import Run, SourceLine
from diagnose.recording.place import Place

FILE = "/job/train.py"


def record_source(run: Run, code: str, lines_only: bool = False) -> dict[str, Place]:
    """Cites each line that ends in `# name`, and gives their places by name. The first recordings had `lines_only`."""
    code = dedent(code)
    tree = ast.parse(code)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    places = {}
    run.sources[FILE] = {}
    for number, line in enumerate(code.splitlines(), 1):
        text, marked, name = line.rpartition("  # ")
        if marked:
            around = [each.name for each in functions if each.lineno <= number <= each.end_lineno]
            places[name] = Place(FILE, number, (around or ["<module>"])[-1], user=True)
            run.sources[FILE][number] = SourceLine(text.strip())
    run.excerpts = {} if lines_only else {FILE: excerpt(code, tree, run.sources[FILE])}
    return places
