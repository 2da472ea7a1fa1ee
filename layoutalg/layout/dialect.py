"""The versions of CK whose behaviour differs. A layout stores its arguments; a dialect reads them."""

from layoutalg.errors import LayoutError

DIALECTS = ("2024", "develop")


def require_dialect(dialect: object) -> None:
    if dialect not in DIALECTS:
        raise LayoutError(f'the dialect must be "2024" or "develop", not {dialect!r}')
