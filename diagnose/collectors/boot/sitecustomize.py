"""Starts the probe in each Python process of a job, then steps aside for the user's own `sitecustomize`.

Any interpreter that the job starts reads this file, however old: hence no newer syntax.
"""

import os
import sys

_this_module = sys.modules.pop(__name__)  # Python 2 would clear the globals of a module that nobody holds.
_boot = os.path.dirname(os.path.abspath(__file__))
_hide = [entry for entry in sys.path if os.path.abspath(entry) == _boot]
sys.path[:] = [entry for entry in sys.path if entry not in _hide]

# With diagnose inside diagnose, the innermost comes first on the path.
_is_main = getattr(sys.modules.get("_thread"), "_is_main_interpreter", lambda: True)()
if sys.version_info[:2] >= (3, 10) and not hasattr(sys, "_diagnose_probe") and _is_main:
    try:
        _file = os.path.join(_boot, "probe", "loader.py")
        _code = sys.modules["_frozen_importlib_external"].SourceFileLoader("loader", _file).get_code("loader")
        sys.modules["_imp"]._fix_co_filename(_code, "<diagnose, like importlib._bootstrap>/loader.py")
        _loader = type(sys)("loader")
        exec(_code, vars(_loader))
        _loader.start_from_spool(os.path.dirname(_boot))
    except BaseException:
        if os.environ.get("DIAGNOSE_DEBUG"):
            sys.excepthook(*sys.exc_info())

for _entry in [_boot] + _hide:  # noqa: RUF005
    sys.path_importer_cache.pop(_entry, None)

# If the user has none, `site` takes the ImportError in silence, as it does without us.
__import__("sitecustomize")
