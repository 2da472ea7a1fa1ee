"""Every rule is a lemma, every lemma is proved twice, and no premise can go."""

import ast
import dataclasses
import inspect
import itertools
import operator
import re
from pathlib import Path

import pytest

import layoutalg
from layoutalg.expr.conditions import COMPARISONS, POWERS_OF_TWO, all_of, any_of, power_of_two
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Symbol, as_expr, is_positive
from layoutalg.verify.trusted.rules import RULES
from proofs import checker
from proofs.checker import SOLVERS, Lemma, read, unproved
from proofs.lemmas import CORE_LEMMAS, LEMMAS, RULE_LEMMAS
from proofs.real_lemmas import REAL_LEMMAS

BY_NAME = {lemma.name: lemma for lemma in LEMMAS}
RELATIONS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
ARITHMETIC = {
    "Add": operator.add,
    "Sub": operator.sub,
    "USub": operator.neg,
    "Mult": operator.mul,
    "BitXor": operator.xor,
}
AS_CONDITIONS = {
    **ARITHMETIC,
    **{name: COMPARISONS[sign] for name, sign in RELATIONS.items()},
    "number": as_expr,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    "And": lambda *parts: all_of(parts),
    "Or": lambda *parts: any_of(parts),
    "is_power_of_two": power_of_two,
    "is_positive": is_positive,
}
IN_PYTHON = {
    **ARITHMETIC,
    **dict(zip(RELATIONS, (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge))),
    "number": int,
    "FloorDiv": lambda x, d: x // d if d else 0,
    "Mod": lambda x, d: x % d if d else x,
    "And": lambda *parts: all(parts),
    "Or": lambda *parts: any(parts),
    "Not": operator.not_,
    "iff": operator.eq,
    "is_positive": lambda value: int(value > 0),
    "is_power_of_two": lambda value: value in checker.POWERS_OF_TWO,
}
SMALL = (0, 1, -1, 2, -2, 3, 4)
PREMISES = [(lemma.name, place) for lemma in RULE_LEMMAS for place in range(len(lemma.given))]
# These have no countermodel in integers. They are the bound under which a lemma over vectors applies.
WIDTH_BOUNDS = [*(("xor_twice", n) for n in range(5)), *(("xor_injective", n) for n in range(1, 8))]


def earlier_than(lemma):
    return LEMMAS[: LEMMAS.index(lemma)]


def instance_of(rule):
    symbols = [Symbol.size(name, None) for name in inspect.signature(rule).parameters]
    return symbols, *rule(*(symbol.expr for symbol in symbols))


def says_the_same(rule, lemma):
    symbols, premises, conclusions = instance_of(rule)
    if [symbol.name for symbol in symbols] != lemma.variables.split():
        return False
    values = {symbol.name: symbol.expr for symbol in symbols}
    given, then = ([read(text, values, AS_CONDITIONS) for text in side] for side in (lemma.given, lemma.then))
    return (given, then) == (premises, conclusions)


def points(names, values):
    return (dict(zip(names, point)) for point in itertools.product(values, repeat=len(names)))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("lemma", LEMMAS, ids=BY_NAME)
def test_each_solver_proves_each_lemma(lemma, solver):
    assert unproved(lemma, earlier_than(lemma), solver) == []


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    "false",
    [
        Lemma("false_conclusion", "x d", [], ["x % d >= 0"]),
        Lemma("false_step", "x", [], ["x >= 0"], steps=["x >= 1"]),
        Lemma("unmet_instance", "a b", [], ["a * b >= 0"], steps=["product(a, b)"]),
        Lemma("false_xor", "a b", ["0 <= a < 3", "0 <= b < 3"], ["a ^ b < 3"]),
        Lemma("unbounded_xor", "a", ["a >= 0"], ["a ^ a ^ a == a"]),
    ],
    ids=lambda lemma: lemma.name,
)
def test_the_checker_refuses_what_it_cannot_vouch_for(false, solver):
    assert unproved(false, LEMMAS, solver)


def test_a_lemma_cannot_use_itself():
    circular = Lemma("circular", "x", [], ["x == 0"], steps=["circular(x)"])
    with pytest.raises(KeyError):
        unproved(circular, LEMMAS, "z3")


@pytest.mark.parametrize("lemma", LEMMAS, ids=BY_NAME)
def test_each_lemma_applies_somewhere_and_holds_in_python_integers(lemma):
    names = lemma.variables.split()
    given, then = (
        ast.parse(" and ".join(f"({text})" for text in ("0 == 0", *side)), mode="eval").body
        for side in (lemma.given, lemma.then)
    )
    met = [at for at in points(names, SMALL[: 3 if len(names) > 4 else 5]) if read(given, at, IN_PYTHON)]
    assert met
    assert all(read(then, at, IN_PYTHON) for at in met)


def test_rules_and_lemmas_have_the_same_names():
    assert sorted(RULES) == sorted(lemma.name for lemma in RULE_LEMMAS)
    assert len(BY_NAME) == len(LEMMAS)
    assert list(POWERS_OF_TWO) == checker.POWERS_OF_TWO


@pytest.mark.parametrize("name", RULES)
def test_each_rule_says_what_its_lemma_says(name):
    lemma = BY_NAME[name]
    assert says_the_same(RULES[name], lemma)
    assert not says_the_same(RULES[name], dataclasses.replace(lemma, given=lemma.given[1:] or ["0 >= 1"]))
    assert not says_the_same(RULES[name], dataclasses.replace(lemma, then=lemma.then[1:]))


def test_the_lemmas_that_the_source_names_exist():
    source = "".join(path.read_text("utf-8") for path in Path(layoutalg.__file__).parent.rglob("*.py"))
    mentions = re.findall(r"[Ll]emmas? ((?:`\w+`(?:, | and )?)+)", source)
    named = {name for mention in mentions for name in re.findall(r"`(\w+)`", mention)}
    assert named >= {"product", "scaled_sum", "rounding", "whole_multiples"}
    assert named <= {lemma.name for lemma in (*CORE_LEMMAS, *REAL_LEMMAS)}


@pytest.mark.parametrize(("name", "place"), [premise for premise in PREMISES if premise not in WIDTH_BOUNDS])
def test_without_any_one_premise_a_rule_has_a_countermodel(name, place):
    symbols, premises, conclusions = instance_of(RULES[name])
    wrong = all_of(premises[:place] + premises[place + 1 :]) & ~all_of(conclusions)
    tried = points(symbols, SMALL[:4] if len(symbols) > 4 else SMALL)
    countermodel = next((point for point in tried if Evaluator(point).holds(wrong)), None)
    assert countermodel is not None, f"{name} does not need {premises[place]}"
    lemma, named = BY_NAME[name], {symbol.name: value for symbol, value in countermodel.items()}
    assert [n for n, text in enumerate(lemma.given) if not read(text, named, IN_PYTHON)] == [place]
    assert not all(read(text, named, IN_PYTHON) for text in lemma.then)


@pytest.mark.parametrize(("name", "place"), WIDTH_BOUNDS)
def test_without_any_one_bound_an_xor_lemma_leaves_64_bits(name, place):
    lemma = BY_NAME[name]
    weaker = dataclasses.replace(lemma, given=[*lemma.given[:place], *lemma.given[place + 1 :]])
    assert any("2**63" in statement for statement in unproved(weaker, (), "z3"))
