"""`multiprocess`: a copy of `multiprocessing` that pickles with dill."""

from .multiprocessing import hooks_for

HOOKS = hooks_for("multiprocess")
