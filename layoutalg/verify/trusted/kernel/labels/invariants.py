"""The labels of a loop in any round. They are guessed from two rounds, and only the check is relied on."""

from __future__ import annotations

import numpy as np

from layoutalg.expr.terms import Expr, Substitution
from layoutalg.verify.trusted.kernel.labels.algebra import UNKNOWN, Kind, Labels, copy_of, groups
from layoutalg.verify.trusted.kernel.labels.sums import operator_of
from layoutalg.verify.trusted.kernel.labels.supports import Support
from layoutalg.verify.trusted.kernel.reals import Array, infinity_of


def substituted(labels: Labels, tile: Array, replace: Substitution) -> Array:
    def change(kind: Kind) -> Kind:
        origins = tuple(None if origin is None else replace(origin) for origin in kind.origins)
        return Kind(
            labels.terms.with_supports(kind.term, lambda _, s: s.substituted(replace)), origins, kind.padded
        )

    return labels.mapped(tile, change)


def pinned_like(labels: Labels, tile: Array, model: Array) -> Array:
    """A sum of one term is still just that term. It becomes a sum where the model is one."""
    for axis in labels.bases:
        for (own, other), where in groups(tile["kind"], model["kind"]):
            term, origins, _ = labels.kinds[other]
            if (
                labels.kinds[own].origins[axis] is not None
                and origins[axis] is None
                and axis in labels.supports[other]
            ):
                operator = operator_of(labels.terms, term)
                also = frozenset(labels.terms.counted_in(term, axis))
                tile = np.where(
                    where,
                    labels.pinned(np.where(where, tile, labels.unknown(())), axis, operator, also),
                    tile,
                )
    return tile


def follows(labels: Labels, found: Array, wanted: Array) -> Array:
    """Where the first labels say all that the second do."""
    result, rest = found == wanted, (found != wanted) & (wanted["kind"] != UNKNOWN)
    found = pinned_like(labels, np.where(rest, found, labels.unknown(())), wanted)
    for (one, two), where in groups(found["kind"], wanted["kind"] * rest):
        a, b, as_polynomial = labels.kinds[one], labels.kinds[two], labels.terms.as_polynomial
        is_same = as_polynomial(a.term) == as_polynomial(b.term) is not None and a.padded <= b.padded
        is_same &= bool(infinity_of(b.term)) or copy_of(b.term) in (False, copy_of(a.term))
        if is_same and all(x is None or x == y for x, y in zip(a.origins, b.origins)):
            columns = [n for n, origin in enumerate(a.origins) if origin is not None] + list(
                labels.bases.values()
            )
            result |= where & (found["at"][..., columns] == wanted["at"][..., columns]).all(-1)
    return np.asarray(result)


def extrapolated(labels: Labels, first: Array, second: Array, steps: Expr) -> Array:
    """The labels that many steps after `first`, if `second` is one step after it."""
    result, first = labels.unknown(first.shape), pinned_like(labels, first, second)
    moves = np.moveaxis(second["at"] - first["at"], -1, 0)
    for (one, two, *move), where in groups(first["kind"], second["kind"], *moves):
        labels.budget.spend(20 + first.size / 200)
        a, b = labels.kinds[one], labels.kinds[two]
        origins = tuple(
            None if y is None else y + by if x is None else x + (y - x + by) * steps
            for x, y, by in zip(a.origins, b.origins, move)
        )
        images: dict[tuple[int, Support], Support] = {}
        for axis, supports in labels.supports[two].items():
            before, after = (
                labels.supports[one].get(axis, []),
                {s.shifted(move[labels.bases[axis]]): s for s in supports},
            )
            if (
                not before and len(after) == 1 and (ks := next(iter(after)).indices)
            ):  # squares around one term are 0
                before = [Support.of(ks[: len(ks) // 2])] * (len(ks) > 1)
            images |= {(axis, own): moved for moved, own in after.items()}
            for old, new in zip([s for s in before if s not in after], [s for s in after if s not in before]):
                images[axis, after[new]] = _continued(old, new, steps)
        term = labels.terms.replaced(b.term, images)
        result[where] = labels.made(Kind(term, origins, b.padded), first["at"][where])
    return result


def _continued(first: Support, second: Support, steps: Expr) -> Support:
    """Either the ends move evenly, or each round adds the same indices a step further on."""
    if first.period == second.period and [w for _, w in first.in_order] == [w for _, w in second.in_order]:
        pairs = zip(first.in_order, second.in_order)
        return Support.with_indices([(x + (y - x) * steps, w) for (x, w), (y, _) in pairs], first.period)
    step = second.offsets[-1] - first.offsets[-1] or second.offsets[0] - first.offsets[0]
    return first + (second - first).repeated(step, steps) if step else second
