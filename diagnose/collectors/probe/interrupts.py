"""A signal handler of the job's can raise in the middle of our code. That exception is the job's, not a fault."""

from __future__ import annotations

from types import FrameType

_VARARGS = 0x4


def raise_if_from_handler(error: BaseException) -> None:
    """A handler is known by its last argument: the frame that it interrupted."""
    step = error.__traceback__
    while step is not None and step.tb_next is not None:
        interrupted, step = step.tb_frame, step.tb_next
        if step.tb_frame.f_globals.get("__package__") != __package__ and _was_given(step.tb_frame, interrupted):
            raise error


def _was_given(callee: FrameType, frame: FrameType) -> bool:
    code, variables = callee.f_code, callee.f_locals
    arguments = [variables.get(name) for name in code.co_varnames[: code.co_argcount]]
    if code.co_flags & _VARARGS:
        rest = variables.get(code.co_varnames[code.co_argcount + code.co_kwonlyargcount])
        arguments += rest if type(rest) is tuple else ()
    return any(argument is frame for argument in arguments)
