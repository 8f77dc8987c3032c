"""Halogen, a compiler for image and array pipelines: import halogen_build as hl.

The public names are listed in api.py. They load on first use, so that a process that needs only
one layer of the compiler does not pay for the front end.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from halogen_build.api import *  # noqa: F403
else:

    def _load_api():
        from halogen_build.support.collector import collector_paused

        with collector_paused():
            import halogen_build.api as api

        globals().update({name: getattr(api, name) for name in api.__all__}, __all__=api.__all__)

    def __getattr__(name):
        if name == "__all__" or not name.startswith("__"):
            _load_api()
        if name in globals():
            return globals()[name]
        raise AttributeError(f"module 'halogen_build' has no attribute '{name}'")

    def __dir__():
        _load_api()
        return list(globals())
