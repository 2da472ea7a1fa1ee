"""The C++ subset. Where g++ is installed, it confirms every expected value of plain C++."""
# ruff: noqa: E501 (a case reads best on one line)

import random
import shutil
import subprocess

import pytest

from layoutalg import LayoutError
from tests.support.cpp import value_of

PLAIN = [
    ("", "-7 / 2", -3),
    ("", "-7 % 2", -1),
    ("", "7 % -2", 1),
    ("", "(0u - 1) / 2", 2**31 - 1),
    ("", "-1 < 1u", 0),
    ("", "-1L < 1u", 1),
    ("", "(1 - sizeof(int)) > 0", 1),
    ("", "((true ? 1 : sizeof(int)) - 2) > 0", 1),
    ("", "010 + 0x10 + 0b10 + 1'000", 1026),
    ("", "256 >> 2 << 1", 128),
    ("", "static_cast<unsigned char>(300) + (short)70000 + int(true)", 44 + 4464 + 1),
    ("", "not (1 and 0) or 0", 1),
    ("", "1 ? 2 : 0 ? 3 : 4", 2),
    ("", "0 && 1 / 0", 0),
    ("constexpr int a = 3, b = a * 2;", "a < b ? b > a : 7", 1),
    ("constexpr long big = 1L << 40;", "big / 4", 2**38),
    ("constexpr int n{5};", "n", 5),
    ("typedef unsigned short half;", "sizeof(half)", 2),
    ("enum Plain { A, B = 5, C }; enum class Scoped { X, Y };", "C + (Scoped::Y == Scoped::X)", 6),
    ("template <int N> struct S { static constexpr int v = N; };", "S<S<(8 >> 1)>::v>::v", 4),
    ("template <bool B> struct S { static constexpr int v = B; }; constexpr int m = 2;", "S<m < 3>::v", 1),
    ("template <int N> constexpr int f() { if constexpr(N < 2) return 1; else return N * f<N - 1>(); }", "f<5>()", 120),
    ("constexpr int f(int n) { return n ? n + f(n - 1) : 0; }", "f(20)", 210),
    ("constexpr int f(int a, int b = 4) { return a * b; }", "f(2) + f(2, 1)", 10),
    ("constexpr short f() { return 65537; }", "f()", 1),
    ("template <class T> constexpr int size = sizeof(T); template <> constexpr int size<char> = 9;", "size<char> + size<long>", 17),
    (
        """template <class T, int N> struct S { static constexpr int v = 0; };
        template <class T> struct S<T, 1> { static constexpr int v = 1; };
        template <> struct S<char, 1> { static constexpr int v = 2; };""",
        "S<int, 0>::v + 10 * S<int, 1>::v + 100 * S<char, 1>::v",
        210,
    ),
    (
        """template <int... Ns> struct L {}; template <class> struct Head;
        template <int N, int... Ns> struct Head<L<N, Ns...>> { static constexpr int v = N * sizeof...(Ns); };""",
        "Head<L<7, 1, 1>>::v",
        14,
    ),
    ("template <int... Ns> constexpr int r = (Ns - ...);", "r<9, 4, 3>", 8),
    ("template <int... Ns> constexpr int l = (... - Ns);", "l<9, 4, 3>", 2),
    ("template <int... Ns> constexpr int l = (20 - ... - Ns);", "l<9, 4>", 7),
    ("template <int... Ns> constexpr int r = (Ns - ... - 20);", "r<9>", -11),
    ("template <int... Ns> constexpr int r = (Ns - ... - 20);", "r<9, 4>", 25),
    (
        """constexpr int k = 1; template <int> struct B { static constexpr int k = 2; };
        template <int N> struct D : B<N> { static constexpr int v = k; }; struct E : B<0> { static constexpr int v = k; };""",
        "D<0>::v * 10 + E::v",
        12,
    ),
    (
        """template <class T, class = void> struct Has : std::false_type {};
        template <class T> struct Has<T, std::void_t<decltype(T::k)>> : std::true_type {};
        struct Y { static constexpr int k = 1; }; struct N {};""",
        "Has<Y>::value * 10 + Has<N>{}",
        10,
    ),
    (
        """template <int N, std::enable_if_t<N == 1, bool> = false> constexpr int f() { return 10; }
        template <int N, typename std::enable_if<(N > 1), bool>::type = false> constexpr int f() { return 1; }""",
        "f<1>() + f<2>()",
        11,
    ),
    (
        """struct A {}; struct B {}; constexpr int f(A) { return 1; }
        template <class T> constexpr int f(T) { return 2; }""",
        "f(A{}) * 10 + f(B{})",
        12,
    ),
    ("template <int N> constexpr int f() { return 0; } template <> constexpr int f<3>() { return 5; }", "f<3>() + f<2>()", 5),
    ("using T = std::conditional_t<std::is_same_v<int, signed>, long, char>;", "sizeof(T)", 8),
    ("constexpr int c = 0;", "std::is_same_v<decltype(c), int> + 2 * std::is_same_v<std::decay_t<decltype(c)>, int>", 2),
    ("constexpr int v = [] { int s = 0; for(int i = 0; i < 9; ++i) { if(i == 2) continue; if(i > 4) break; s += i; } return s; }();", "v", 8),
    ("constexpr int v = [] { int n = 1; while(n < 100) n *= 3; return n++; }();", "v", 243),
    ("constexpr int v = [] { int n = 1; auto f = [=] { return n; }; auto g = [&] { return n; }; n = 5; return f() * 10 + g(); }();", "v", 15),
    ("constexpr void twice(int& n) { n *= 2; } constexpr int v = [] { int n = 4; twice(n); int& r = n; r++; return n; }();", "v", 9),
    ("constexpr int v = [] { int n = 1; { int n = 2; n++; } return n; }();", "v", 1),
    ("constexpr int v = [] { std::array<int, 3> a{1, 2, 3}; a[1] = 9; int s = 0; for(const auto x : a) s += x; return s; }();", "v", 13),
    ("constexpr int v = [] { const auto [a, b] = std::make_tuple(6, 7); return a * b; }();", "v", 42),
    ("struct P { int x; int y = 4; constexpr int area() const { return x * y; } };", "P{3}.area()", 12),
    ("constexpr int f(int n) { switch(n) { case 1: n += 10; case 2: n += 100; break; default: n = 0; } return n; }", "f(1) + f(2) + f(3)", 213),
    ("struct B { int x; constexpr int get() const { return x; } }; struct D : B { int y; constexpr int sum() const { return get() + y; } };", "(D{3, 4}.sum())", 7),
    ("template <int N, int M = N> constexpr int f() { return 0; } template <> constexpr int f<3>() { return 5; }", "(f<3, 3>())", 5),
    ("namespace a::b { constexpr int k = 3; } namespace c = a::b; using namespace a;", "c::k + b::k", 6),
    ("", "std::max(3, 9) + std::min({5, 2, 7})", 11),
]  # fmt: skip

WITH_CK = [
    ("", "sizeof(half_t) + sizeof(fp8_t) + sizeof(bf16_t) + sizeof(long_index_t)", 13),
    ("", "numeric_traits<pk_int4_t>::PackedSize * 10 + numeric_traits<half_t>::PackedSize", 21),
    ("", "integer_divide_ceil(9, 4) + integer_least_multiple(9, 4)", 15),
    ("", "math::integer_divide_ceil(Number<9>{}, 4) + math::lcm(4, 6)", 15),
    ("", "gcd(12, 18) + next_power_of_two(33) + integer_log2_floor(33)", 75),
    ("using S = sequence<3, 5, 7>;", "S::at(number<1>{}) * S::size() + S{}[2] + S::template at<0>()", 25),
    ("", "reduce_on_sequence(sequence<3, 5>{}, multiplies{}, number<2>{})", 30),
    ("", "typename sequence_merge<sequence<1>, typename arithmetic_sequence_gen<4, 8, 2>::type>::type::back()", 6),
    ("", "transform_sequences([](auto i) { return i * i; }, make_index_sequence<4>{}).reverse().front()", 9),
    ("", "generate_tuple([](auto i) { return i.value + 5; }, number<3>{}).template at<2>()", 7),
    ("constexpr int v = [] { int s = 0; static_for<1, 4, 1>{}([&](auto i) { s += i; }); return s; }();", "v", 6),
    ("", "sizeof(std::tuple_element_t<number<1>{}, tuple<float, half_t>>)", 2),
    ("template <int N> constexpr int f(number<N>) { return N + 1; }", "f(number<2>{} * number<3>{})", 7),
    ("auto d = make_naive_tensor_descriptor(make_tuple(4, 8), make_tuple(9, 1));", "d.get_element_space_size() + d.get_length(I1) + d.calculate_offset(make_multi_index(1, 2))", 54),
    ("template <class T> using K = decltype(T::k); struct Y { static constexpr int k = 1; };", "is_detected<K, Y>{} * 10 + is_detected<K, int>::value", 10),
    ("template <int N> struct W { static constexpr int v = N; }; struct S { using W = W<4>; };", "S::W::v", 4),
    ("constexpr int unread = [] { asm volatile(\"\"); return 1; }();", "2", 2),
    ("template <int N> constexpr int f() { if constexpr(N) return 3; else { goto out; } }", "f<1>()", 3),
]  # fmt: skip


@pytest.mark.parametrize(("before", "expression", "expected"), PLAIN + WITH_CK)
def test_value(before, expression, expected):
    assert value_of(expression, before) == expected


def compile_errors(cases):
    headers = "".join(f"#include <{name}>\n" for name in ("algorithm", "array", "tuple", "type_traits"))
    source = "".join(
        f"namespace case{number} {{ {before} static_assert(long({expression}) == {expected}L); }}\n"
        for number, (before, expression, expected) in enumerate(cases)
    )
    command = ["g++", "-std=c++17", "-w", "-fsyntax-only", "-x", "c++", "-"]
    return subprocess.run(command, input=headers + source, text=True, capture_output=True).stderr


def random_expression(rng, depth):
    if depth == 0:
        return rng.choice(["0", "1", "3", "(-5)", "64", "7u", "9L", "sizeof(short)", "true", "0xffffffff"])
    a, b, c = (random_expression(rng, rng.randrange(depth)) for _ in range(3))
    operator = rng.choice("+ - * / % < >= == & | ^ >> && ||".split())
    forms = [f"({a} {operator} {b})"] * 4 + [f"({a} ? {b} : {c})", f"(-{a})", f"(~{a})", f"int({a})"]
    return rng.choice([*forms, f"({a} + {b} {operator} {c})"])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_compiler_agrees():
    rng = random.Random(0)
    cases = list(PLAIN)
    for _ in range(150):
        expression = random_expression(rng, 4)
        try:
            cases.append(("", expression, value_of(f"long({expression})")))
        except LayoutError as error:
            assert "division by zero" in str(error) or "shifts by" in str(error) or "overflows" in str(error)
    assert len(cases) > len(PLAIN) + 100
    assert compile_errors(cases) == ""
    assert "static assertion failed" in compile_errors([("", "1", 2)])


@pytest.mark.parametrize(
    ("before", "expression", "message"),
    [
        ("", "2147483647 + 1", "2: 2147483647 \\+ 1 overflows int"),
        ("constexpr int k = 0;\nconstexpr int unread = 64 / k;", "1", "2: division by zero: 64 / 0 in 64 / k"),
        ("", "number<1L << 40>{}", "does not fit in int"),
        ("", "sequence<1, 2>::at(2)", "index 2 is outside"),
        ("constexpr int k = 3;\nstatic_assert(k % 2 == 0, \"odd\");", "1", r"2: static_assert\(k % 2 == 0\) fails: odd \(k = 3\)"),
        ("template <int N> struct S {\nstatic_assert(N > 1); static constexpr int v = 1; };", "S<1>::v", "2: static_assert"),
        ("constexpr int f() {\n goto end; }", "f()", "2: `goto` is not supported"),
        ("constexpr int f() { int n = 0;\n do { ++n; } while(n < 3); return n; }", "f()", "2: `do` is not supported"),
        ("", "reinterpret_cast<long>(p)", "`reinterpret_cast` is not supported"),
        ("", "int(2.5 * 4)", "2.5, which is not an integer"),
        ("", "mystery(3)", "the function mystery is not declared"),
        ("", "Mystery<3>::value", "the template Mystery is not declared"),
        ("int n = 1; n = 2; int f() { return n; }", "f()", "a global that is not const"),
        ("int f();", "f()", "its body was not found"),
        ("struct S { int n; S(int m) : n{m + 1} {} };", "S{1}.n", "constructor"),
        ("int n = 1; int m = change(n);", "n", "the function change is not declared"),
        ("int n = 1; auto f = [&] { mystery(); n = 2; return 0; }; int m = f();", "n", "mystery"),
        ("template <class A, class B> struct S; template <class A> struct S<A, int> {}; template <class B> struct S<int, B> {};", "S<int, int>::v", "choosing among 2"),
        ("template <int N> struct S { static constexpr int v = 0; }; template <> struct S<1> : @ {};", "S<1>::v", "cannot parse"),
    ],
)  # fmt: skip
def test_stops_with_the_place_and_the_construct(before, expression, message):
    with pytest.raises(LayoutError, match=f"(?s)<text>:.*{message}"):
        value_of(expression, before)


@pytest.mark.parametrize(
    ("expression", "is_static"),
    [
        ("number<8>{}", True),
        ("number<8>{} / number<2>{}", True),
        ("sequence<8>::at(number<0>{})", True),
        ("8", False),
        ("k", False),
        ("k * number<2>{}", False),
        ("number<8>::value", False),
        ("[]() -> index_t { return number<8>{}; }()", False),
    ],
)
def test_only_a_number_is_a_compile_time_value_to_ck(expression, is_static):
    assert (type(value_of(expression, "constexpr index_t k = 8;")) is int) == is_static
