"""All patching goes through here, so that all of it can be undone.

A hooked function stays the same object with other code inside. So it compares, pickles, copies and hashes as before,
and every name that the job already has for it is hooked too.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..cpython import builtin_like
from .trampolines import must_be_hidden, trampoline

Function = Callable[..., Any]

_Function: Any = type(lambda: None)
_INHERITED = object()


class Patches:
    def __init__(self) -> None:
        self.hooked: list[tuple[Any, Any, Any]] = []
        """Each function, a copy of it as it was, and the code that it has now."""
        self.replaced: list[tuple[Any, str, Any, Any]] = []
        """Owner, name, what was stored there, and what is now."""

    def wrap(self, owner: Any, name: str, hook: Function) -> None:
        """Turn each call of `owner.name` into `hook(original, ...)`. AttributeError if the engine has no such thing.

        The hook gets by position all that can be passed by position, with the defaults filled in.
        """
        function = getattr(owner, name)
        function = getattr(function, "__func__", function)
        if type(function) is not _Function:
            raise TypeError(f"{name} is not a Python function")
        original, is_hidden = _copy_of(function), must_be_hidden(function)
        function.__code__ = trampoline(original, hook.__get__(original), is_hidden)
        if is_hidden:
            vars(function).setdefault("__wrapped__", original)  # It leads `inspect.getsource` to the source.
        self.hooked.append((function, original, function.__code__))

    def wrap_builtin(self, modules: list[Any], name: str, make_hook: Callable[[Any], Function]) -> None:
        """Send its calls to `make_hook(original)`, in each of `modules` that holds the builtin."""
        original = getattr(modules[0], name)
        if type(original) is type(len):
            builtin = builtin_like(original, make_hook(original))
            for module in modules:
                if getattr(module, name) is original:
                    self.replace(module, name, builtin)

    def replace(self, owner: Any, name: str, value: Any) -> None:
        self.replaced.append((owner, name, vars(owner).get(name, _INHERITED), value))
        setattr(owner, name, value)

    def unhooked(self, method: Any) -> Any:
        """A bound method as it was before its hooks."""
        originals = (original for function, original, _ in self.hooked if function is method.__func__)
        return next(originals, method.__func__).__get__(method.__self__)

    def undo(self) -> None:
        """What the job has changed again in the meantime is left as it is."""
        while self.hooked:
            function, original, code = self.hooked.pop()
            if function.__code__ is code:
                function.__code__ = original.__code__
            if vars(function).get("__wrapped__") is original:
                del function.__wrapped__
        while self.replaced:
            owner, name, stored, value = self.replaced.pop()
            if vars(owner).get(name) is not value:
                continue
            if stored is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, stored)


def _copy_of(function: Any) -> Any:
    copy = _Function(function.__code__, function.__globals__, None, function.__defaults__, function.__closure__)
    for name in ("__kwdefaults__", "__name__", "__qualname__", "__module__", "__doc__"):
        setattr(copy, name, getattr(function, name))
    vars(copy).update(vars(function))
    return copy
