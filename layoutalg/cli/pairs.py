"""The two layouts that `diff` and `suggest` work on."""

from layoutalg.cli.inputs import Input, Source
from layoutalg.cli.options import single_values
from layoutalg.cli.picks import Pick, Picks
from layoutalg.errors import LayoutError

PAIR_HELP = "FILE or FILE::NAME, in Python or C++. One FILE alone must hold both, in order."


def pair_of(first: str, second: str | None, kinds: tuple[type, ...]) -> list[Pick]:
    if second is None:
        return [Pick.of(first, kinds, wanted=2)]
    pair = [one := Pick.of(first, kinds), Pick.of(second, kinds, beside=one if one.name else None)]
    if all(pick.file == "-" for pick in pair) and not all(pick.name for pick in pair):
        raise LayoutError(
            "standard input can be read only once; give - alone, with just the two layouts in it"
        )
    return pair


def load_pair(
    first: Source,
    second: str | None,
    kinds: tuple[type, ...],
    defines: list[str] | None,
    assume: list[str] | None = None,
) -> tuple[Input, Input]:
    """The second is read as the first is. Layouts that are none of `kinds` are passed over."""
    a, b = Picks(first, pair_of(first.file, second, kinds)).load(single_values(defines), assume or ()).inputs
    return a, b
