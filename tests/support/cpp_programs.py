"""Random C++ layout functions, in the parts of the language that a reader is most likely to get wrong.

Each is `Make<seed>(a, b, s, flag)`, in a namespace of its own. The same seed gives the same text.
"""
# ruff: noqa: E501 (a fragment reads best on one line)

import random
import re
from dataclasses import dataclass

HEAD = """#include <algorithm>
#include <array>
#include <tuple>
#include "ck_tile/core.hpp"
namespace ck_tile {
struct Shape { index_t n; index_t d[2]; template <index_t I> index_t Dim() const { return d[I]; } };
}
"""
INPUTS = ("a", "b", "s.n", "s.d[0]", "s.d[1]", "flag")
_NARROW = ("int8_t", "uint8_t", "int16_t", "uint16_t", "char", "bool")
_UNSIGNED = ("uint32_t", "std::size_t")
_TYPES = (*_NARROW, *_UNSIGNED, "index_t", "long_index_t")
_OPERATORS = "+ + + - - * * & | ^ < <= == != > && ||".split()

# Declarations, then statements that define V. @ makes a name unique, X and Y are integers, K and L constants.
_FRAGMENTS = (
    *[("", "const T V = X;")] * 8,
    ("", "T V = X; V += Y; V *= 2;"),
    ("", "auto V = X; if(Y > K) V = V + 1; else if(X == L) V = 3;"),
    ("", "index_t V = 0; for(index_t i = 0; i < 3; ++i) { if(i == K) continue; V += X + i; }"),
    ("", "index_t V = 1; for(T x : std::array<index_t, 2>{260, K}) V += x;"),
    ("", "index_t V = X; index_t n@ = 0; do { V += 2; } while(++n@ < K);"),
    ("", "index_t V = 1; switch(index_t(X)) { case 0: V = 5; case 2: V += K; break; default: V = Y; }"),
    ("", "array<index_t, 2> e@{K, 1}; const auto& V = e@[0]; e@(0) = X;"),
    ("", "index_t V = K; index_t& r@ = V; r@ += X;"),
    ("", "index_t V = K; index_t* p@ = &V; *p@ = X;"),
    ("", "index_t V = K, w@ = L; std::tie(V, w@) = std::make_tuple(index_t(X), V); V += w@;"),
    ("", "const auto [V, w@] = std::make_tuple(X, Y);"),
    ("", "index_t c@ = X; const auto f@ = [c@](index_t x) { return c@ + x; }; c@ = 0; const index_t V = f@(K);"),
    ("", "index_t V = X; const auto f@ = [&](index_t x) { V += x; }; f@(K); f@(L);"),
    ("", "index_t V = 0; static_for<0, 3, 1>{}([&](auto i) { V = V * 2 + i + X; });"),
    ("", "const index_t V = std::min<T>(X, Y);"),
    ("", "const index_t V = max(index_t(X), index_t(Y));"),
    ("", "const index_t V = integer_divide_ceil(index_t(X), K) + integer_least_multiple(index_t(Y), L);"),
    ("", "const index_t V = reduce_on_sequence(sequence<K, L>{}, minus<>{}, number<2>{});"),
    ("", "const index_t V = index_t(K * 0.5f) + X;"),
    ("", "const index_t V = sizeof(true ? T{} : T{}) + sizeof(T{} + T{});"),
    ("", "const index_t t@[3] = {K, L, 7}; const index_t V = t@[K % 3] + X;"),
    ("", "index_t i@ = K; const index_t V = (i@++ > 2 || ++i@ > 3) + i@;"),
    ("enum struct E@ : uint8_t { one = K, two };", "const index_t V = sizeof(E@) + index_t(E@::two);"),
    ("struct C@ { index_t x = K; index_t y = x + L; };", "C@ c@; c@.x = X; const index_t V = c@.x + c@.y;"),
    ("struct C@ { T x; C@(index_t v) : x(v + K) {} };", "const index_t V = C@(X).x;"),
    ("struct C@ { index_t x; }; inline C@ operator+(C@ p, C@ q) { return {p.x * q.x}; }", "const index_t V = (C@{K} + C@{index_t(X)}).x;"),
    ("struct P@ { int16_t x; index_t y; }; inline P@ f@(index_t v) { return {K, v}; }", "const index_t V = f@(X).y + f@(0).x;"),
    ("template <class U> struct R@ { static constexpr index_t f() { return K; } }; template <> constexpr index_t R@<int8_t>::f() { return 11; }", "const index_t V = R@<T>::f();"),
    ("template <class U, class = void> struct R@ { static constexpr index_t v = K; }; template <class U> struct R@<U, std::enable_if_t<std::is_signed_v<U>>> { static constexpr index_t v = 12; };", "const index_t V = R@<T>::v;"),
    ("namespace n@ { struct Tag {}; constexpr index_t f@(Tag) { return K; } } template <class U> constexpr index_t f@(U) { return 13; }", "const index_t V = f@(n@::Tag{});"),
    ("inline index_t f@(int) { return K; } inline index_t f@(long) { return 14; } inline index_t f@(unsigned) { return 15; } inline index_t f@(unsigned long) { return 16; }", "const index_t V = f@(X);"),
    ("constexpr index_t k@ = K; namespace n@ { constexpr index_t f() { return k@; } constexpr index_t k@ = 17; }", "const index_t V = n@::f();"),
    ("inline index_t f@(T x, index_t y = K) { return x / 2 + y; }", "const index_t V = f@(X);"),
    ("inline index_t f@() { static index_t n = K; return ++n; }", "f@(); const index_t V = f@();"),
    ("inline bool f@(index_t& x, index_t y) { x += y; return true; }", "index_t V = K; const bool ok@ = f@(V, X);"),
    ("struct B@ { virtual index_t f() const { return K; } index_t g() const { return f(); } }; struct D@ : B@ { index_t f() const override { return 18; } };", "const index_t V = D@{}.g();"),
    ("template <index_t... Ns> index_t f@(index_t n) { index_t r = 1; ((n % Ns == 0 ? (r = Ns, true) : false) || ...); return r; }", "const index_t V = f@<K, L>(X);"),
    ("", "const index_t V = is_detected<is_tuple, tuple<T>>::value ? K : 19;"),
)  # fmt: skip

# N and M are lengths, S a stride, P and Q pads. Few forms, as each costs the compiler a new set of types.
_BASE = "const auto d = make_naive_tensor_descriptor(make_tuple(N, M), make_tuple(S, 1));"
_KEEP = "make_pass_through_transform(N)"
_EACH = "make_tuple(sequence<0>{}, sequence<1>{})"
_LAYOUTS = (
    *[f"{_BASE} return d;"] * 4,
    "return make_naive_tensor_descriptor_packed(make_tuple(N, M));",
    "return make_naive_tensor_descriptor_with_offset(make_tuple(N, M), make_tuple(S, 1), P);",
    f"{_BASE} return transform_tensor_descriptor(d, make_tuple({_KEEP}, make_pad_transform(M, P, Q)), {_EACH}, {_EACH});",
    f"{_BASE} return transform_tensor_descriptor(d, make_tuple(make_right_pad_transform(N, P), make_right_pad_transform(M, Q)), {_EACH}, {_EACH});",
    f"{_BASE} return transform_tensor_descriptor(d, make_tuple({_KEEP}, make_slice_transform(M, P, M)), {_EACH}, {_EACH});",
    f"{_BASE} return transform_tensor_descriptor(d, make_tuple(make_merge_transform(make_tuple(N, M))), make_tuple(sequence<0, 1>{{}}), make_tuple(sequence<0>{{}}));",
    f"{_BASE} return transform_tensor_descriptor(d, make_tuple(make_xor_transform(make_tuple(N, M))), make_tuple(sequence<0, 1>{{}}), make_tuple(sequence<0, 1>{{}}));",
    f"{_BASE} return transform_tensor_descriptor(d, make_tuple(make_freeze_transform(P), make_unmerge_transform(make_tuple(M, 2))), {_EACH}, make_tuple(sequence<>{{}}, sequence<0, 1>{{}}));",
    "return make_naive_tensor_descriptor(make_tuple(number<I>{}, M), make_tuple(S, number<1>{}));",
    "return tile_distribution_encoding<sequence<>, tuple<sequence<I, J>>, tuple<sequence<1>>, tuple<sequence<0>>, sequence<1>, sequence<1>>{};",
)  # fmt: skip


@dataclass(frozen=True)
class Program:
    seed: int
    text: str
    samples: tuple[tuple[int, ...], ...]  # values of INPUTS

    @property
    def name(self):
        return f"Make{self.seed}"


class _Writer:
    def __init__(self, seed):
        self.choose = random.Random(seed)
        self.names = self.choose.sample(
            ["a", "a", "b", "s.n", "s.Dim<0>()", "s.d[1]", "flag"], self.choose.randrange(4)
        )

    def expression(self, depth, is_constant=False):
        """A constant one stays small while it is signed, so that it always compiles."""
        choose = self.choose
        kind = choose.random()
        if depth == 0 or kind < 0.2:
            if self.names and not is_constant and choose.random() < 0.6:
                return choose.choice(self.names)
            large = [] if is_constant else ["200", "0xFFFFFFFFu", "0x40000000u"]
            return choose.choice([*"1 1 2 2 3 4 5 8 8 (-1) (-3) 2u 3L sizeof(half_t)".split(), *large])
        x, y = (self.expression(depth - 1, is_constant) for _ in range(2))
        if kind < 0.35:
            return f"static_cast<{choose.choice((*_NARROW, *_UNSIGNED) if is_constant else _TYPES)}>({x})"
        if kind < 0.5:
            return f"({x} {choose.choice(['/', '%', '<<', '>>'])} {choose.randint(1, 4)})"
        if kind < 0.54 and not is_constant:
            return f"({x} {choose.choice('/%')} {y})"
        if kind < 0.6:
            return f"({self.expression(depth - 1, is_constant)} ? {x} : {y})"
        if kind < 0.64:
            return f"({choose.choice('-~!')}{x})"
        return f"({x} {choose.choice(_OPERATORS)} {y})"

    def filled(self, text, values):
        return re.sub(r"\b[A-Z]\b(?![:@])", lambda match: values.get(match[0], match[0]), text)

    def program(self, seed):
        choose, declarations, body, made = self.choose, [], [], []
        for number in range(choose.randint(1, 3)):
            values = {"V": f"v{number}", "T": choose.choice((*_TYPES, *["index_t"] * 6))}
            values |= {letter: self.expression(choose.randint(0, 2)) for letter in "XY"}
            values |= {letter: str(choose.randint(1, 6)) for letter in "KL"}
            before, statements = (
                self.filled(each, values).replace("@", str(number)) for each in choose.choice(_FRAGMENTS)
            )
            declarations.append(before)
            body.append(statements)
            made.append(values["V"])
            self.names.append(values["V"])
        plain = ["2", "3", "8", "a", "s.n"]
        sizes = dict(zip("NMSPQ", (choose.choice(plain) for _ in range(5))))
        sizes[choose.choice("SSSNMP")] = made[-1]
        sizes[choose.choice("NMSPQ")] = choose.choice(made)
        body.append(
            f"const index_t {', '.join(f'{name.lower()}_ = {value}' for name, value in sizes.items())};".replace(
                ",", "; const index_t"
            )
        )
        values = {name: f"{name.lower()}_" for name in sizes}
        values |= {letter: f"index_t(uint8_t({self.expression(2, True)}) % 3 + 1)" for letter in "IJ"}
        body.append(self.filled(choose.choice(_LAYOUTS), values))
        parameters = f"index_t a, {choose.choice(('index_t', 'long_index_t', 'int16_t', *_UNSIGNED))} b, const Shape& s, bool flag"
        lines = [
            f"namespace ck_tile::p{seed} {{",
            *filter(None, declarations),
            f"inline auto Make{seed}({parameters}) {{",
            *body,
            "} }",
            "",
        ]
        return Program(seed, "\n".join(lines), tuple(self.sample(number) for number in range(10)))

    def sample(self, number):
        pool = (
            (1, 2, 3, 4)
            if number < 2
            else (1, 2, 3, 5, 8, 13, 130, 300)
            if number < 7
            else (-3, -1, 0, 0, 1, 2, 6)
        )
        a, b, *fields = (self.choose.choice(pool) for _ in range(5))
        return a, abs(b), *fields, self.choose.randrange(2)


def program(seed):
    return _Writer(seed).program(seed)
