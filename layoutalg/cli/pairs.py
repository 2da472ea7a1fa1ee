"""The two layouts that `diff` and `suggest` work on."""

from collections.abc import Sequence
from dataclasses import replace

from layoutalg.cli.inputs import Input, Source
from layoutalg.errors import LayoutError

PAIR_HELP = "FILE or FILE::NAME, in Python or C++. One FILE alone must hold both, in order."


def load_pair(
    first: Source,
    second: str | None,
    kinds: tuple[type, ...],
    defines: list[str] | None,
    assume: list[str] | None = None,
) -> tuple[Input, Input]:
    """The second is read as the first is. Layouts that are none of `kinds` are passed over."""
    arguments = [first.file] if second is None else [first.file, second]
    if sum(argument.partition("::")[0] == "-" for argument in arguments) > 1:
        raise LayoutError(
            "standard input can be read only once; give - alone, with just the two layouts in it"
        )
    found: list[Input] = []
    for argument in arguments:
        file, _, name = argument.partition("::")
        layouts = replace(first, file=file, functions=[name] if name else []).layouts(defines, assume)
        usable = [each for each in layouts if isinstance(each.layout, kinds)]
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
