"""Each identity of real numbers is proved twice, says something, and needs each of its premises."""

import dataclasses

import pytest

from proofs.checker import SOLVERS, RealLemma, unproved
from proofs.real_lemmas import REAL_LEMMAS

EACH = pytest.mark.parametrize("lemma", REAL_LEMMAS, ids=lambda lemma: lemma.name)


@EACH
@pytest.mark.parametrize("solver", SOLVERS)
def test_each_solver_proves_each_lemma(lemma, solver):
    assert unproved(lemma, (), solver) == []


@EACH
def test_its_premises_can_be_met_and_are_needed(lemma):
    assert unproved(dataclasses.replace(lemma, then=["0 == 1"], steps=()), (), "z3")
    assert not lemma.given or unproved(dataclasses.replace(lemma, given=[]), (), "z3")


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("false", ["x * inverse(x) == 1", "x <= 0 or x >= 1", "max(x, 0) == x"])
def test_the_checker_refuses_what_is_false_of_some_real_number(false, solver):
    assert unproved(RealLemma("false", "x", [], [false]), (), solver)
