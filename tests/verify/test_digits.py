"""A thread id that is cut into digits in two ways, as in the accumulator of a matrix instruction."""

import pytest

from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import equal
from layoutalg.expr.terms import Symbol
from layoutalg.verify.search.prover import Prover
from layoutalg.verify.trusted.claims import Claim, values_of, variables
from layoutalg.verify.trusted.properties import all_equal

B, S = Symbol.size("B"), Symbol.size("S")


@pytest.mark.parametrize("names", ["ab", "cd", "ef", "gh", "ij", "kl"])
def test_its_stores_are_apart_whichever_division_is_met_first(names):
    """The names decide the order."""
    groups = [variables(name, (B.expr, (S.expr + 127) // 128, 256, 4)) for name in names]

    def store(batch, tile, thread, element):
        row = 128 * tile + 32 * (thread // 64) + thread % 32
        return row < S.expr, 32 * (S.expr * batch + row) + 4 * (thread // 32 % 2) + element

    (first, here), (second, there) = (store(*values_of(group)) for group in groups)
    claim = Claim("", tuple(groups), first & second & equal(here, there), all_equal(*map(values_of, groups)))
    assert Prover(claim, [B.expr >= 1, S.expr >= 1], {B: 1, S: 1}, budget := Budget()).by_rules(budget)
