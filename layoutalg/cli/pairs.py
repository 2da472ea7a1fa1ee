"""The two layouts that `diff` and `suggest` work on."""

from collections.abc import Callable, Sequence

from layoutalg.cli.inputs import Input
from layoutalg.errors import LayoutError

PAIR_HELP = "FILE or FILE::NAME, in Python or C++. One FILE alone must hold both, in order."


def load_pair(
    first: str, second: str | None, read: Callable[[str, str | None], list[Input]], kinds: tuple[type, ...]
) -> tuple[Input, Input]:
    """`read` takes a file and a name in it. Layouts that are none of `kinds` are passed over."""
    arguments = [first] if second is None else [first, second]
    if sum(argument.partition("::")[0] == "-" for argument in arguments) > 1:
        raise LayoutError(
            "standard input can be read only once; give - alone, with just the two layouts in it"
        )
    found: list[Input] = []
    for argument in arguments:
        file, _, name = argument.partition("::")
        usable = [each for each in read(file, name or None) if isinstance(each.layout, kinds)]
        _require_count(usable, 2 // len(arguments), argument, kinds)
        found += usable
    return found[0], found[1]


def _require_count(found: Sequence[Input], count: int, argument: str, kinds: tuple[type, ...]) -> None:
    if len(found) != count:
        names = f" ({', '.join(each.name for each in found)})" if found else ""
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise LayoutError(
            f"expected {count} of type {wanted} in {argument}, but found {len(found)}{names}; "
            "name each of the two as FILE::NAME"
        )
