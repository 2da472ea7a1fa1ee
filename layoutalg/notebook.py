"""How a notebook gets a picture of something that lies below `show`."""

from collections.abc import Callable
from typing import Any, ClassVar


class Pictured:
    """The package's `__init__`, which is above every floor, registers the renderer."""

    _render: ClassVar[Callable[[Any], str]]

    def _repr_html_(self) -> str:
        return Pictured._render(self)


def register_renderer(render: Callable[[Any], str]) -> None:
    Pictured._render = render
