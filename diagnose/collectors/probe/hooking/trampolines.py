"""Code that takes the place of a function's own, and passes each call on to a hook.

It has the function's parameters, kind, name and place in the source, so `inspect` answers as it did before.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

_VARARGS, _VARKEYWORDS, _GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x4, 0x8, 0x20, 0x80, 0x200
_HOOK = "_diagnose_hook"
# An exception that the function keeps also keeps the frames of its callers, so the variables are dropped.
# The last line never runs. It gives the code the closure of the function that it goes into.
_TEMPLATE = """
def outer({closure}):
    {prefix}def inner({parameters}):
        {hook} = "{hook}"
        try:
            return ({wait}{hook}.call({arguments}))
        except:
            {hook}.clean_up()
            raise
        finally:
            del {variables}
        [{closure}]
"""


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(_OWN_FOLDER) or _HOOK in code.co_varnames


_OWN_FOLDER = is_ours.__code__.co_filename.removesuffix("trampolines.py")[: -len("hooking/")]


class _Hook:
    """A constant of the trampoline."""

    __slots__ = ("call", "clean_up", "original")

    def __init__(self, call: Callable[..., Any], original: FunctionType) -> None:
        self.call, self.clean_up, self.original = call, drop_own_frames, original

    def __reduce__(self) -> tuple[Any, ...]:
        """Where cloudpickle sends the function by value, the copy calls the original."""
        return type(sys.implementation), (), {"call": self.original, "clean_up": tuple}


def trampoline(original: FunctionType, hook: Callable[..., Any], is_hidden: bool) -> CodeType:
    """The hook gets by position all that can be passed by position. `is_hidden`: from `warnings`, by its file name."""
    code = original.__code__
    if code.co_flags & (_GENERATOR | _ASYNC_GENERATOR):
        raise TypeError("a generator function cannot be hooked")
    is_async = code.co_flags & _COROUTINE
    parameters, arguments = _signature(code)
    source = _TEMPLATE.format(
        closure=", ".join(code.co_freevars),
        prefix="async " if is_async else "",
        wait="await " if is_async else "",
        parameters=", ".join(parameters),
        arguments=", ".join(arguments),
        variables=", ".join([_HOOK, *code.co_varnames[: _parameter_count(code)]]),
        hook=_HOOK,
    )
    made = _inner_code(_inner_code(compile(source, "", "exec", dont_inherit=True)))
    names: dict[str, Any] = {name: getattr(code, name) for name in ("co_name", "co_qualname") if hasattr(code, name)}
    return made.replace(
        co_consts=tuple(_Hook(hook, original) if constant == _HOOK else constant for constant in made.co_consts),
        co_filename=f"{_OWN_FOLDER}hooking/trampolines.py" if is_hidden else code.co_filename,
        co_firstlineno=code.co_firstlineno,
        co_linetable=_one_line(len(made.co_code)),
        **names,
    )


def must_be_hidden(function: FunctionType) -> bool:
    """A frame can keep the function's file name or be skipped by `warnings`, but not both.

    Nobody asks for the file of a private function, and few public ones warn.
    """
    name = function.__code__.co_name
    if name.startswith("_") and not name.endswith("__"):
        return True
    named = map(function.__globals__.get, function.__code__.co_names)
    helpers = [each for each in named if type(each) is type(function)]
    return any("warn" in each.__code__.co_names for each in (function, *helpers))


def _signature(code: CodeType) -> tuple[list[str], list[str]]:
    """The parameters as a `def` lists them, and as a call passes them on."""
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    keywords = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & _VARARGS else []
    other_keywords = [f"**{next(names)}"] if code.co_flags & _VARKEYWORDS else []
    arguments = [*positional, *rest, *(f"{name}={name}" for name in keywords), *other_keywords]
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    if keywords and not rest:
        rest = ["*"]
    return [*positional, *rest, *keywords, *other_keywords], arguments


def _parameter_count(code: CodeType) -> int:
    return code.co_argcount + code.co_kwonlyargcount + (code.co_flags & (_VARARGS | _VARKEYWORDS)).bit_count()


def _inner_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if type(constant) is type(code))


def _one_line(size: int) -> bytes:
    """A line table that puts every instruction on the first line, so that coverage credits no other."""
    no_move = b"\x02\x00" if sys.version_info < (3, 11) else b"\xe8\x00"
    return no_move * (size // 2)


def drop_own_frames() -> None:
    """Takes the trampoline and its hook out of the traceback of the exception that is passing through."""
    _, error, step = sys.exc_info()
    while step is not None and is_ours(step.tb_frame.f_code):
        step = step.tb_next
    if error is not None and step is not None:
        BaseException.with_traceback(error, step)  # An exception's own `__setattr__` may refuse.
