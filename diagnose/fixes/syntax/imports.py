"""What a file imports, and where a further import belongs."""

import sys
from itertools import takewhile

import libcst as cst

from diagnose.fixes.syntax import nodes
from diagnose.fixes.syntax.nodes import Statement
from diagnose.fixes.syntax.source import Source

TWO_BLANK_LINES = [cst.EmptyLine(indent=False)] * 2


def is_import(statement: Statement) -> bool:
    return isinstance(nodes.only_statement(statement), cst.Import | cst.ImportFrom)


def first_code(module: cst.Module) -> list[Statement]:
    """All below the docstring and the imports from `__future__`, above which nothing may be put."""
    body = module.body[module.get_docstring() is not None :]
    return [each for each in body if not (is_import(each) and "from __future__ " in nodes.code(each))]


def name_for(source: Source, module: str, member: str = "") -> tuple[str, str]:
    """How the file can name a module or a member of one, and the import that this needs, if any."""
    for statement in takewhile(is_import, first_code(source.module)):
        small = nodes.only_statement(statement)
        is_from = isinstance(small, cst.ImportFrom) and small.module and nodes.code(small.module) == module
        for alias in (
            nodes.find(statement, cst.ImportAlias) if (is_from if member else isinstance(small, cst.Import)) else ()
        ):
            if alias.evaluated_name == (member or module):
                return alias.evaluated_alias or alias.evaluated_name, ""
    wanted = member or module
    same = [each for each in source.find(cst.Name) if each.value == wanted]
    is_taken = any(member or not isinstance(node, cst.Import) for each in same for node in source.bindings(each))
    name = source.fresh(f"{wanted}_") if is_taken else wanted
    line = f"from {module} import {member}" if member else f"import {module}"
    return name, f"{line} as {name}" if is_taken else line


def neighbour_for(module: cst.Module, line: str) -> Statement:
    """The statement to put this import above: one from the same package if there is one, else the first."""
    package = line.split()[1].partition(".")[0]
    body = first_code(module)
    leading = list(takewhile(is_import, body))
    packages = [nodes.find(each, cst.Name)[0].value for each in leading]
    if package in packages:
        return leading[packages.index(package)]
    is_standard = package in sys.stdlib_module_names
    alike = (
        each for each, name in zip(leading, packages, strict=True) if (name in sys.stdlib_module_names) == is_standard
    )
    return next(alike, body[0])
