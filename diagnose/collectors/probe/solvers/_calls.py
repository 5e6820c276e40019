"""Follows a solver's call from its start to its end. The modules beside this one read each library's signals."""

from __future__ import annotations

import _thread
import sys
import time
from collections.abc import Callable
from types import FrameType
from typing import Any

from ..context import Probe
from ..inspection.objects import scalar
from ..inspection.places import PACKAGE, PROBE

Function = Callable[..., Any]
Reader = Callable[["Call", "Arguments", Any], "Outcome | None"]

_PART = "solver watcher"
_Function = type(lambda: None)


class Outcome:
    """How a call ended, in plain numbers and text."""

    __slots__ = ("by_library", "capped", "iterations", "limit", "limit_name", "message", "name", "tolerance", "warned")

    def __init__(self, capped: bool, limit_name: str, limit: float | None, iterations: float | None = None) -> None:
        self.capped = capped
        self.limit_name = limit_name
        self.limit = limit
        self.iterations = iterations
        self.name = ""
        self.by_library = False
        self.warned = False
        self.tolerance: float | None = None
        self.message = ""  # Only ever quoted: its words change between releases.


class Call:
    """A solver at work. It holds nothing of the job's."""

    __slots__ = ("began", "inner", "is_over", "listens", "outer", "warning")

    def __init__(self, outer: Call | None, listens: bool) -> None:
        self.outer = outer
        self.listens = listens  # It leaves the work to another solver, and wants to know how that ended.
        self.inner: Outcome | None = None
        self.warning: str | None = None
        self.is_over = False
        self.began = time.perf_counter()


class Signature:
    def __init__(self, function: Any) -> None:
        while type(function.__dict__.get("__wrapped__")) is _Function:
            function = function.__wrapped__
        code = function.__code__
        positional = code.co_varnames[: code.co_argcount]
        self.names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        self.positions = {name: index for index, name in enumerate(positional)}
        self.defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
        self.defaults.update(function.__kwdefaults__ or {})


class Arguments:
    """A call's arguments by name, however they were passed."""

    __slots__ = ("_args", "_signature", "keywords")

    def __init__(self, signature: Signature, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self._signature = signature
        self._args = args
        self.keywords = keywords

    def get(self, name: str) -> Any:
        """None for an option that the function does not name: SciPy takes unknown ones, and ignores them."""
        signature = self._signature
        if name not in signature.names:
            return None
        position = signature.positions.get(name)
        if position is not None and position < len(self._args):
            return self._args[position]
        return self.keywords.get(name, signature.defaults.get(name))

    def number(self, *names: str) -> float | None:
        """The first of them that is one."""
        for name in names:
            value = scalar(self.get(name))
            if value is not None:
                return value
        return None


class Calls:
    """The solver that each thread is in. Only the outermost is counted: its inner solves are its own affair."""

    def __init__(self, probe: Probe, count: Callable[[Outcome, float, FrameType | None], None]) -> None:
        self.probe = probe
        self._count = count
        self._open: dict[int, Call] = {}

    def reset(self) -> None:
        self._open = {}

    def guard(self, function: Function, *args: Any) -> Any:
        return self.probe.guard(_PART, function, *args)

    def current(self) -> Call | None:
        call = self._open.get(_thread.get_ident())
        # Greenlets share a thread, and need not end their calls in order.
        return None if call is None or call.is_over else call

    def begin(self, call: Call) -> bool:
        if self.probe.active:
            self._open[_thread.get_ident()] = call
        return self.probe.active

    def end(self, call: Call) -> float:
        """The seconds that it took."""
        call.is_over = True
        if call.outer is None:
            self._open.pop(_thread.get_ident(), None)
        else:
            self._open[_thread.get_ident()] = call.outer
        return time.perf_counter() - call.began

    def count(self, outcome: Outcome, seconds: float) -> None:
        self._count(outcome, seconds, sys._getframe())

    def callers(self, package: str, most: int = 30) -> tuple[list[tuple[str, str]], bool]:
        """The functions of `package` that led here, innermost first, as module and name.

        And whether another library called them. An engine does not count as one: it passes on the user's arguments.
        """
        owner_of = self.probe.places.owner
        functions: list[tuple[str, str]] = []
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and len(functions) < most:
            owner = owner_of(frame.f_code)
            if owner != PROBE:
                module = dict.get(frame.f_globals, "__name__")
                if type(module) is not str or module.partition(".")[0] != package:
                    return functions, owner == PACKAGE
                functions.append((module, frame.f_code.co_name))
            frame = frame.f_back
        return functions, False

    def hook(self, module: str, path: str, read: Reader, listens: bool = False) -> None:
        """Have `read` judge each call of a function, or of a "Class.method", if this release has it."""

        def install(owner: Any) -> None:
            class_name, _, name = path.rpartition(".")
            if class_name:
                owner = vars(owner).get(class_name)
            function = owner and vars(owner).get(name)
            if type(function) is _Function:
                self.probe.patches.wrap(owner, name, self._watched(Signature(function), read, listens))

        self.probe.when_imported(module, install)

    def hook_warning(self, module: str, name: str) -> None:
        """A warning is built before any filter is asked, so this also sees those that are silenced."""

        def install(owner: Any) -> None:
            kind = getattr(owner, name)
            original = kind.__init__  # It is inherited from C, and has no code to swap.

            def __init__(warning: Warning, /, *args: Any, **kwargs: Any) -> None:
                original(warning, *args, **kwargs)
                call = self.current()
                if call is not None:
                    call.warning = args[0] if args and type(args[0]) is str else ""

            self.probe.patches.replace(kind, "__init__", __init__)

        self.probe.when_imported(module, install)

    def _watched(self, signature: Signature, read: Reader, listens: bool) -> Function:
        def solve(original: Function, /, *args: Any, **kwargs: Any) -> Any:
            outer = self.current()
            if outer is not None and not outer.listens:
                return original(*args, **kwargs)
            call = Call(outer, listens)
            if not self.begin(call):
                return original(*args, **kwargs)
            result = None
            try:
                result = original(*args, **kwargs)
                return result
            finally:
                seconds = self.end(call)
                # `curve_fit` raises at its limit, and jobs catch that: the inner solver has told why.
                if result is not None or call.inner is not None:
                    self.guard(self._judge, call, seconds, read, Arguments(signature, args, kwargs), result)

        return solve

    def _judge(self, call: Call, seconds: float, read: Reader, arguments: Arguments, result: Any) -> None:
        outcome = read(call, arguments, result)
        if outcome is None:
            return
        if call.outer is None:
            self.count(outcome, seconds)
        elif call.outer.inner is None or not call.outer.inner.capped:
            call.outer.inner = outcome
