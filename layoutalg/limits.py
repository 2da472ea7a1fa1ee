"""Limits on what is built or materialised, set well above real use. docs/limits.md lists them."""

from layoutalg.errors import LayoutError

MAX_RANK = 32
MAX_TRANSFORMS = 512
MAX_ELEMENTS = 2**27
MAX_INTEGER_BITS = 256
MAX_POLYNOMIAL_TERMS = 20_000
MAX_TABLE_LENGTH = 2**20


def require_at_most(count: int, limit: int, what: str, advice: str = "") -> None:
    if count > limit:
        raise LayoutError(f"{what}: {count} is over the limit of {limit}" + (f"; {advice}" if advice else ""))
