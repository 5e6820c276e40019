"""The plugin's name in 0.1.0, which `-p` options and the entry points of editable installs still use."""

from diagnose.api.pytest_plugin import *  # noqa: F403
