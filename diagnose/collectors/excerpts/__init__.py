"""The parts of a user's file that advice is written from: still valid Python, at their true line numbers."""

import ast
import tokenize
import warnings
from collections.abc import Collection

from diagnose.collectors.excerpts.masking import mask_source
from diagnose.collectors.excerpts.selection import keep_context


def parse(text: str) -> ast.Module | None:
    """None for a file that this Python cannot read: the job's may be newer."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return None


def excerpt(text: str, tree: ast.Module, cited_lines: Collection[int]) -> str:
    """Empty if the result would not parse."""
    kept = keep_context(text, tree, cited_lines)
    kept_tree = parse(kept)
    try:
        masked = mask_source(kept, kept_tree) if kept_tree else ""
    except (tokenize.TokenError, SyntaxError, RecursionError):
        return ""
    return masked.rstrip() if parse(masked) else ""
