"""Whatever the text, reading ends in layouts or a LayoutError."""

import contextlib
import gc
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from layoutalg import LayoutError, cpp
from tests.cpp.test_language import PLAIN, WITH_CK
from tests.cpp.test_pasted import DESCRIPTOR_TYPE, ENCODING, PRINTED, PRINTED_DESCRIPTOR, message
from tests.support.cpp import EXAMPLES, INCLUDE, PROBLEM, TILE_POLICY, probe, value_of

DEEP = 5000


@pytest.mark.parametrize(
    ("before", "expression"),
    [
        ("", "(" * DEEP + "1" + ")" * DEEP),
        ("", "- " * DEEP + "1"),
        ("", "1" + " + 1" * DEEP),
        ("", "tuple<" * DEEP + ">" * DEEP),
        ("", "a < " * DEEP + "1"),
        ("", "[] { return " * 1200 + "1" + "; }()" * 1200),
        ("{" * DEEP + "}" * DEEP, "1"),
        ("namespace n {" * DEEP + "}" * DEEP, "1"),
        ("constexpr int f(int n) { return f(n + 1); }", "f(0)"),
        ("constexpr int f(int n) { return n ? f(n - 1) + f(n - 1) : 1; }", "f(30)"),
        ("template <int N> struct S { static constexpr int v = S<N + 1>::v; };", "S<0>::v"),
        ("template <int N> struct S : S<N + 1> {};", "S<0>::v"),
        ("constexpr int f() { for(;;) {} }", "f()"),
        ("template <class T, int N> constexpr int v = v<tuple<T, T>, N + 1>;", "v<int, 0>"),
        ("int x = a + b; for(int i = 0; i < 40; ++i) x = x * x;", "x"),
        ("", "make_index_sequence<2000000000>::size()"),
        ("#define A0 1 +\n" + "".join(f"#define A{i + 1} A{i} A{i}\n" for i in range(40)), "A40 1"),
        ("#define F(x) x", "F(" * DEEP + "1" + ")" * DEEP),
        (" " * 5_000_000, "1"),
    ],
    ids=lambda text: text[:30].strip(),
)
def test_past_a_limit(before, expression):
    with pytest.raises(LayoutError, match="the limit of"):
        value_of(expression, before)


def test_within_the_limits():
    assert (
        value_of("(" * 80 + "f(200)" + ")" * 80, "constexpr int f(int n) { return n ? 1 + f(n - 1) : 0; }")
        == 200
    )


def test_a_definition_in_terms_of_itself():
    with pytest.raises(LayoutError, match="in terms of itself"):
        value_of("n::a", "namespace n { constexpr int a = b; constexpr int b = a; }")


def test_an_include_cycle(tmp_path):
    (tmp_path / "a.hpp").write_text('#include "b.hpp"\n#include "b.hpp"\n')
    (tmp_path / "b.hpp").write_text('#include "a.hpp"\n')
    with pytest.raises(LayoutError, match=r"limit of 64 .*a.hpp -> b.hpp.*cycle"):
        value_of("1", '#include "a.hpp"', include_dirs=[tmp_path])
    (tmp_path / "b.hpp").write_text('#pragma once\n#include "a.hpp"\n#define V 3\n')
    assert value_of("V", '#include "a.hpp"', include_dirs=[tmp_path]) == 3


SEEDS = [f"{before}\nauto d = {probe(expression)};" for before, expression, _ in PLAIN + WITH_CK]
SEEDS += [
    path.read_text() for path in (TILE_POLICY, EXAMPLES / "padded_rows.cpp", *sorted(INCLUDE.rglob("*.hpp")))
] * 4
SEEDS += [ENCODING, message(DESCRIPTOR_TYPE), PRINTED, PRINTED_DESCRIPTOR] * 5
PIECE = re.compile(r"\w+\s*|::|\.\.\.|\S\s*")
PIECES = sorted(
    {piece for seed in SEEDS for piece in PIECE.findall(seed)} | {"\n#", "\\", "\0", "²", "9" * 5000}
)


def mutant(rng):
    """A valid text with a few words dropped, repeated, swapped or replaced."""
    pieces = PIECE.findall(rng.choice(SEEDS))
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, word = rng.randrange(len(pieces)), rng.choice(rng.choice([pieces, PIECES]))
        if rng.random() < 0.5:  # a name for a name keeps the text parsing, and so reaches the evaluator
            at = rng.choice([place for place, piece in enumerate(pieces) if piece[0].isalnum()] or [at])
            pieces[at] = rng.choice(
                [piece for piece in (word, *rng.sample(PIECES, 20)) if piece[0].isalnum()] or ["x"]
            )
        else:
            pieces[at : at + rng.choice([0, 1, 1, 3])] = [word] * rng.choice([0, 1, 1, 2])
        pieces = pieces or [";"]
    return "".join(pieces)


@given(st.randoms(use_true_random=True))
def test_mutants_raise_only_layout_errors(rng):
    for _ in range(4):
        with contextlib.suppress(LayoutError):
            assert cpp.read(mutant(rng), PROBLEM, [INCLUDE])


@given(st.text() | st.lists(st.sampled_from(PIECES)).map(" ".join))
def test_noise_raises_only_layout_errors(text):
    with contextlib.suppress(LayoutError):
        assert cpp.read(text)


@pytest.mark.parametrize(
    ("before", "expression"),
    [
        ("constexpr int f(int n) { return n ? 1 + f(n - 1) : 0; }", "f(300)"),
        (
            "template <int N> struct S : S<N - 1> {};"
            "template <> struct S<0> { static constexpr int v = 300; };",
            "S<300>::v",
        ),
        ("", "(" * 190 + "300" + ")" * 190),
        ("#define F(x) x", "F(" * 190 + "300" + ")" * 190),
        ("constexpr int f() {" + "if (1) {" * 190 + "return 300;" + "}" * 190 + "}", "f()"),
        ("constexpr int f() { if (" + "(" * 190 + "1" + ")" * 190 + ") return 300; }", "f()"),
    ],
    ids=["calls", "bases", "brackets", "macros", "blocks", "condition"],
)
def test_threads_read_deep_text_and_leave_the_process_alone(before, expression, monkeypatch):
    monkeypatch.delattr(sys, "setrecursionlimit")
    monkeypatch.delattr(gc, "disable")

    def read(frames):
        return read(frames - 1) if frames else value_of(expression, before)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [0, 100, 400, 800])) == [300] * 4
