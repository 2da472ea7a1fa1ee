"""A symbolic layout algebra and verifier for AMD's Composable Kernel.

The names in `api.py` are loaded on first use. This file runs before the command line can handle Ctrl-C, so it
must take no time.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from layoutalg.notebook import register_renderer

if TYPE_CHECKING:
    from layoutalg.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name.isidentifier() and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        from layoutalg import api

        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(api, name))

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), *(name for name in globals() if name.startswith("__"))]


def _to_html(subject: object) -> str:
    from layoutalg.show import to_html

    return to_html(subject)


register_renderer(_to_html)
