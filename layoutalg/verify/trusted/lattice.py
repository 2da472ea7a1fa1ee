"""Whether strides that do not nest ever meet, by lattice reduction and exact enumeration."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from layoutalg.expr.budget import Budget

Vector = list[int]


def short_solution(strides: Sequence[int], reaches: Sequence[int], budget: Budget) -> Vector | None:
    """A nonzero integer vector x with `sum(stride * x) == 0` and each `|x| <= reach`, or None if none is."""
    moving = [place for place, reach in enumerate(reaches) if reach > 0]
    # In these units the box is a cube of side 2, inside the ball whose squared radius is its dimension.
    weights = [Fraction(1, reaches[place] ** 2) for place in moving]
    basis = _kernel_basis([strides[place] for place in moving])
    mu, norms = _reduce(basis, weights, budget)
    for factors in _within_ball(mu, norms, [], Fraction(len(moving)), budget):
        x = [sum(f * row[column] for f, row in zip(factors, basis)) for column in range(len(moving))]
        if any(x) and all(abs(value) <= reaches[place] for value, place in zip(x, moving)):
            found = dict(zip(moving, x))
            return [found.get(place, 0) for place in range(len(strides))]
    return None


def _subtract(a: Vector, times: int, b: Vector) -> Vector:
    return [x - times * y for x, y in zip(a, b)]


def _kernel_basis(strides: Sequence[int]) -> list[Vector]:
    """Euclid's algorithm on the rows (stride, unit vector). Its steps are invertible, so nothing is lost."""
    rows = [[stride, *(int(i == j) for j in range(len(strides)))] for i, stride in enumerate(strides)]
    for other in range(1, len(rows)):
        while rows[other][0]:
            rows[0], rows[other] = rows[other], _subtract(rows[0], rows[0][0] // rows[other][0], rows[other])
    return [row[1:] for row in rows if row[0] == 0]


def _orthogonalise(
    basis: list[Vector], weights: list[Fraction]
) -> tuple[list[list[Fraction]], list[Fraction]]:
    mu: list[list[Fraction]] = []
    norms: list[Fraction] = []
    for i, row in enumerate(basis):
        mu.append([])
        for j in range(i + 1):
            product = sum((w * a * b for w, a, b in zip(weights, row, basis[j])), Fraction())
            product -= sum(mu[i][k] * mu[j][k] * norms[k] for k in range(j))
            if j < i:
                mu[i].append(product / norms[j])
            else:
                norms.append(product)
    return mu, norms


def _reduce(
    basis: list[Vector], weights: list[Fraction], budget: Budget
) -> tuple[list[list[Fraction]], list[Fraction]]:
    """LLL, in place. It only makes the enumeration short; any basis would give the same answer."""
    k = 1
    while k < len(basis):
        budget.spend(k * k * (k + 3 * len(weights)) // 4 + 1)
        mu, norms = _orthogonalise(basis[: k + 1], weights)
        for j in reversed(range(k)):
            times = round(mu[k][j])
            basis[k] = _subtract(basis[k], times, basis[j])
            mu[k][: j + 1] = [a - times * b for a, b in zip(mu[k], [*mu[j], Fraction(1)])]
        if norms[k] >= (Fraction(3, 4) - mu[k][k - 1] ** 2) * norms[k - 1]:
            k += 1
        else:
            basis[k - 1], basis[k] = basis[k], basis[k - 1]
            k = max(k - 1, 1)
    return _orthogonalise(basis, weights)


def _within_ball(
    mu: list[list[Fraction]], norms: list[Fraction], later: list[int], room: Fraction, budget: Budget
) -> Iterator[list[int]]:
    """Every integer combination of the basis within the ball, given the factors of its last vectors."""
    level = len(norms) - len(later) - 1
    if level < 0:
        yield later
        return
    centre = -sum((factor * mu[level + 1 + n][level] for n, factor in enumerate(later)), Fraction())
    radius = math.isqrt(math.floor(room / norms[level])) + 2
    for distance in range(radius + 1):
        for factor in dict.fromkeys((round(centre) + distance, round(centre) - distance)):
            budget.spend(2 + len(later) // 4)
            if (left := room - (factor - centre) ** 2 * norms[level]) >= 0:
                yield from _within_ball(mu, norms, [factor, *later], left, budget)
