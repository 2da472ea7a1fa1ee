import itertools
import re

import pytest
from hypothesis import given

import layoutalg as la
from layoutalg import LayoutError, cpp, strategies
from layoutalg.cpp.handwritten.reader import Reader
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.parse import parse_condition
from layoutalg.expr.terms import Symbol
from tests.reference import build_descriptor, load
from tests.support.cpp import only, probe


def assert_same(read, d):
    assert read.get_lengths() == d.get_lengths() and read.element_space_size == d.element_space_size
    assert (read.offsets() == d.offsets()).all() and (read.valid_mask() == d.valid_mask()).all()
    for dialect in ("2024", "develop"):
        claims = (each.get_top_dimension_safe_vector_length_strides(dialect) for each in (read, d))
        assert next(claims) == next(claims)


@given(strategies.descriptors())
def test_a_descriptor_reads_back(d):
    assert_same(only(cpp.emit(d)), d)


@given(strategies.descriptors(symbolic=True))
def test_a_symbolic_descriptor_reads_back(d):
    text = cpp.emit(d)
    for value in (1, 2, 4):
        sizes = dict.fromkeys(d.size_symbols, value)
        try:
            expected = d.subs(sizes)
        except LayoutError:
            continue
        assert_same(only(text, defines=sizes), expected)


@given(strategies.encodings())
def test_an_encoding_reads_back(e):
    t = la.make_static_tile_distribution(e)
    assert only(cpp.emit(e)) == only(cpp.emit(t)) == t


def test_cks_own_descriptors_read_back():
    for case in load("descriptors")[::4]:
        d = build_descriptor(case)
        assert_same(only(cpp.emit(d)), d)


@pytest.mark.parametrize(
    "text",
    ["C % 8 == 0", "(C - 3) // 2 >= K", "(C - K) // 3 == 1 or not C < 4",
     "(K - C) % 4 == 1 and (C > 2 or K > 2)",
     "is_power_of_two(C + K)", "not is_power_of_two(C)", "(K - C) % 2 != 0", "C // (K - 7) <= -2"],
)  # fmt: skip
def test_a_condition_means_the_same_in_cpp(text):
    condition = parse_condition(text, Symbol.size)
    reader = Reader(f"auto d = {probe(cpp.emit(condition))};", "f", [], "gfx942")
    for values in itertools.product(range(1, 7), repeat=2):
        sizes = dict(zip("CK", values))
        holds = Evaluator({Symbol.size(name): value for name, value in sizes.items()}).holds(condition)
        assert reader.read(sizes)[0].require().base_offset == holds, sizes


def test_a_sympy_condition_keeps_the_names_of_the_cpp():
    C = la.symbols("kargs.C")
    d = la.make_naive_tensor_descriptor_packed((C,)).assuming("kargs.C % 8 == 0")
    assert cpp.emit(C >= 3) == "kargs.C >= 3"
    assert cpp.emit(d).startswith("// Assumes kargs.C % 8 == 0\n")


@pytest.mark.parametrize("name", ["a;evil()", "int", "x*/y"])
def test_a_name_that_is_not_cpp_is_refused(name):
    with pytest.raises(LayoutError, match=re.escape(name)):
        cpp.emit(la.make_naive_tensor_descriptor_packed((la.symbols(name),)))
