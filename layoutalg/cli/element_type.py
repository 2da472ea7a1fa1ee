"""--dtype, for the commands that also take -D."""

from collections.abc import Mapping
from typing import Annotated

from layoutalg.cli.options import flag
from layoutalg.program.dtypes import bits_of, find_dtype

Dtype = Annotated[str, flag("TYPE", "The element type, such as fp16, or the name of a -D that gives it.")]


def element_type(text: str, bindings: Mapping[str, str]) -> str:
    """A name given to -D lets the type follow a sweep.

    >>> element_type("ADataType", {"Problem::ADataType": "ck_tile::bf16_t"})
    'bf16_t'
    """
    values = [value for name, value in bindings.items() if f"::{name}".endswith(f"::{text}")]
    spelling = _bare(values[0] if len(values) == 1 else text)
    bits_of(spelling)  # refuses what is no type, before anything is compiled
    return spelling


def type_notes(dtype: str, bindings: Mapping[str, str]) -> list[str]:
    """A layout does not hold its element type, so nothing else would show that the two disagree."""
    types = {name: _bare(value) for name, value in bindings.items() if find_dtype(_bare(value))}
    if not types or bits_of(dtype) in map(bits_of, types.values()):
        return []
    name, value = next(iter(types.items()))
    return [f"--dtype {dtype} is not the size of -D {name}={value}; to follow that, write --dtype {name}"]


def _bare(spelling: str) -> str:
    return spelling.removeprefix("ck_tile::").removeprefix("ck::")
