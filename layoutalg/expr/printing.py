"""A sum of products as text, for assumption strings and for C++."""

from collections.abc import Iterable, Sequence


def format_sum(terms: Iterable[tuple[int, Sequence[str]]], times: str) -> str:
    """Each term is a coefficient and the text of its factors.

    >>> format_sum([(1, ["M", "N"]), (-2, ["K"]), (1, [])], "*")
    'M*N - 2*K + 1'
    """
    text = ""
    for coefficient, factors in terms:
        sign = "-" if coefficient < 0 else "+"
        text += f" {sign} " if text else sign.strip("+")
        text += times.join(
            factors if abs(coefficient) == 1 and factors else [str(abs(coefficient)), *factors]
        )
    return text or "0"
