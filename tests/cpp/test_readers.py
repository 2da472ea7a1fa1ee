"""Which reader answers, and how often the compiler runs."""
# ruff: noqa: E501 (a case reads best on one line)

import re
import time

import pytest

import layoutalg as la
from layoutalg import cpp
from layoutalg.cpp import readers as module
from layoutalg.cpp.compiler import driver
from layoutalg.cpp.compiler.toolchain import NoCompiler
from layoutalg.cpp.lifter.outline import declarations, tokens_of
from layoutalg.cpp.lifter.probes import as_cpp
from layoutalg.cpp.lifter.unit import NotCompiled
from layoutalg.cpp.readers import Readers
from tests.support.ck import ck_include
from tests.support.cpp import PROBLEM, TILE_POLICY

# As little as the lifter needs of CK, so that a compile takes a fraction of a second.
CORE = """#pragma once
namespace ck_tile {
template <auto v> struct constant {};
template <int v> using number = constant<v>;
template <int... Is> struct sequence {};
template <class... T> struct tuple {};
template <class... T> constexpr tuple<T...> make_tuple(T...) { return {}; }
template <class Lengths, bool> struct unmerge { Lengths up_lengths_; };
template <class T, class Lower, class Upper, class Top, class Size, class Lengths, class Strides>
struct tensor_descriptor { T transforms_; Size element_space_size_; };
template <int M, int N> constexpr auto make_naive_tensor_descriptor_packed(tuple<number<M>, number<N>> lengths) {
    return tensor_descriptor<tuple<unmerge<decltype(lengths), false>>, tuple<sequence<0>>, tuple<sequence<1, 2>>,
                             sequence<1, 2>, number<M * N>, sequence<-1, -1, CLAIM>, sequence<-1, -1, 1>>{};
}
template <int M, int N> constexpr auto packed() {
    return make_naive_tensor_descriptor_packed(make_tuple(number<M>{}, number<N>{}));
} }"""
PACKED = "make_naive_tensor_descriptor_packed(make_tuple(number<{}>{{}}, number<{}>{{}}))".format


@pytest.fixture
def small_ck(tmp_path, monkeypatch):
    monkeypatch.setenv("LAYOUTALG_CACHE", str(tmp_path / "cache"))
    (tmp_path / "ck" / "ck_tile").mkdir(parents=True)
    (tmp_path / "ck" / "ck_tile" / "core.hpp").write_text(CORE.replace("CLAIM", "-1"))
    return tmp_path / "ck"


@pytest.fixture
def runs(monkeypatch):
    """The first flag of what clang was asked to do, for each time that it ran."""
    actions, run = [], driver._run

    def counted(build, commands, *action, **options):
        actions.append(action[0])
        return run(build, commands, *action, **options)

    monkeypatch.setattr(driver, "_run", counted)
    return actions


def readers(ck, body, **options):
    text = f'#include "ck_tile/core.hpp"\nnamespace ck_tile {{\n{body}\n}}'
    return Readers(text, "<text>", [ck], "gfx942", **options)


def test_partial_bindings_are_compiled_and_keep_their_notes(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("LAYOUTALG_CACHE", str(tmp_path))
    policy = Readers(TILE_POLICY.read_text(), str(TILE_POLICY), [ck_include()], "gfx942")
    short = {"DataType": "half_t", "kBlockSize": 256, "kK": 32}
    rows = [PROBLEM, *(short | {"kM": rows} for rows in (64, 96, 256))]
    policy.prepare((row, None) for row in rows)
    results = [policy.read(row) for row in rows]
    assert runs == ["-E", "-S"]
    assert all(each.compiler for result in results for each in result.readings)
    assert [result.readings[1].layout.get_lengths()[0] for result in results] == [128, 64, 96, 256]
    assert "drops a remainder of 32" in results[2].readings[0].trail[0].text and results[2].unused == []
    by_hand = cpp.read_function(TILE_POLICY, "MakeLdsDescriptor", PROBLEM, [ck_include()], compiler="none")
    assert results[0].readings[1].layout == by_hand


def test_a_row_that_is_rejected_leaves_the_others_alone(small_ck):
    policy = readers(
        small_ck,
        f"template <int N> constexpr auto MakeDesc() {{ static_assert(N != 3); constexpr int M = 8 / N;"
        f"constexpr int K = 1 / (N - 3); return {PACKED('M', '4')}; }}",
    )
    policy.prepare(({"N": n}, "MakeDesc") for n in range(5))
    found = [policy.read({"N": n}, "MakeDesc").readings[0] for n in range(5)]
    assert all(each.compiler for each in found)
    outcomes = [each.error.rule if each.error else each.layout.lengths[0] for each in found]
    assert outcomes == ["compiles", 8, 4, "static_assert", 2]


def test_an_assertion_that_only_the_compiler_can_evaluate_refutes(small_ck):
    body = f'constexpr auto MakeDesc() {{ return {PACKED(2, 4)}; }} static_assert(0.5 > 1, "never");'
    reading = readers(small_ck, body).read({}).readings[0]
    assert reading.compiler and not reading.is_unreadable and "never" in reading.error.reason


@pytest.mark.parametrize(
    ("body", "defines", "lengths", "why"),
    [
        (f"template <class P> auto F() {{ using S = typename P::S; return {PACKED('S::m', 'sizeof(typename P::T)')}; }}", {"m": 3, "T": "double"}, (3, 8), ""),
        (f"template <class P> auto F() {{ constexpr int m = P::m; return {PACKED('m', 'int(m * 0.5)')}; }}", {"m": 6}, (6, 3), ""),
        (f"template <int A, int B = A + 1, int C = 1> struct S {{ static auto F() {{ return {PACKED('B', 'C')}; }} }};", {"A": 2, "C": 5}, (3, 5), ""),
        (f"struct B {{ static auto F() {{ return {PACKED(2, 3)}; }} }};\n#if WIDE\n#endif", {"WIDE": 1}, (2, 3), ""),
        (f"#ifndef ROWS\n#define ROWS 2\n#endif\nusing F = decltype({PACKED('ROWS', 3)});", {"ROWS": 7}, (7, 3), ""),
        (f"__device__ constexpr auto MakeX() {{ return {PACKED(2, 3)}; }} inline auto F = MakeX();", {}, (2, 3), ""),
        (f"auto F() {{ constexpr int m = 2; return {PACKED('m', 3)}; }}", {"m": 5}, (5, 3), "sets a local"),
        (f"template <class P> auto F() {{ constexpr int m = P::m * 2; return {PACKED('m', 3)}; }}", {"m": 5}, (5, 3), "sets a local"),
        (f"auto F() {{ return {PACKED('m', 3)}; }}", {"m": 5}, (5, 3), "does not compile by itself.*undeclared"),
        (f"template <class P> auto F() {{ using U = typename P::U; return {PACKED('P::m', 3)}; }}", {"m": 5}, (5, 3), "no type named 'U'"),
    ],
)  # fmt: skip
def test_what_bindings_stand_for(small_ck, body, defines, lengths, why):
    result = readers(small_ck, body).read(defines, "F")
    (reading,) = result.readings
    assert reading.require().lengths == lengths and result.unused == []
    assert bool(reading.compiler) != bool(why) and re.search(why, reading.unconfirmed)


def test_odd_declarations_are_compiled(small_ck):
    body = """struct S { auto F(int a) const { return packed<1, 2>(); } auto F(int a, int b) { return packed<3, 4>(); }
        auto Outside() const; };
        inline auto S::Outside() const { return packed<5, 6>(); }
        namespace { auto Hidden() noexcept { return packed<7, 8>(); } }
        auto of_host = Hidden();"""
    found = {
        each.name: each.compiler and each.layout.lengths for each in readers(small_ck, body).read({}).readings
    }
    assert found == {
        "S::F": (1, 2),
        "S::F#2": (3, 4),
        "S::Outside": (5, 6),
        "Hidden": (7, 8),
        "of_host": (7, 8),
    }


def test_a_class_that_fails_costs_one_compile(small_ck, runs):
    members = "".join(f"static auto MakeDesc{n}() {{ return {PACKED(n, 'N')}; }}" for n in range(1, 7))
    found = readers(small_ck, f"template <int N> struct S {{ static_assert(N > 4); {members} }};").read(
        {"N": 2}
    )
    assert [(each.error.rule, bool(each.compiler)) for each in found.readings] == [
        ("static_assert", True)
    ] * 6
    assert runs == ["-E", "-S"]


def test_each_reason_for_not_compiling_is_given(small_ck, monkeypatch):
    def why(text, folders, **options):
        return Readers(text, "<text>", folders, "gfx942", **options).read({}).readings[0].unconfirmed

    def find_none(given, target):
        raise NoCompiler("no clang here")

    pasted = f"auto d = {PACKED(2, 4)};"
    program = f'#include "ck_tile/core.hpp"\n{pasted}'
    assert "pasted text" in why(pasted, [small_ck])
    assert "not found" in why(program, [])
    assert "set to none" in why(program, [small_ck], compiler="none")
    assert "absent.h" in why(f"#include <absent.h>\n{program}", [small_ck])
    monkeypatch.setattr(module, "find_compiler", find_none)
    assert why(program, [small_ck]) == "no clang here"


@pytest.mark.parametrize("compiler", ["/no/such/clang", 3])
def test_a_compiler_that_is_named_must_be_one(compiler):
    with pytest.raises(la.LayoutError, match="compiler"):
        cpp.read(f"auto d = {PACKED(2, 4)};", compiler=compiler)


@pytest.mark.parametrize(("claim", "dialect"), [("-1", "2024"), ("N", "develop")])
def test_the_dialect_is_what_the_headers_do(small_ck, claim, dialect):
    (small_ck / "ck_tile" / "core.hpp").write_text(CORE.replace("CLAIM", claim))
    (reading,) = readers(small_ck, "auto F() { return packed<2, 8>(); }").read({}).readings
    assert reading.compiler and reading.layout.dialect == dialect


def test_nothing_runs_again_until_a_file_changes_or_is_hidden(small_ck, tmp_path, runs):
    def rows():
        time.sleep(0.05)  # a file that has only just changed is not trusted to stay so
        return cpp.read_function(header, "F", include_dirs=[first, small_ck]).lengths[0]

    (first := tmp_path / "first").mkdir()
    (small_ck / "rows.hpp").write_text("constexpr int kRows = 2;")
    (header := tmp_path / "it's a policy.hpp").write_text(
        '#include "ck_tile/core.hpp"\n#include <rows.hpp>\nauto F() { return ck_tile::packed<kRows, 8>(); }'
    )
    assert (rows(), rows(), runs) == (2, 2, ["-E", "-S"])
    (small_ck / "rows.hpp").write_text("constexpr int kRows = 3;")
    assert rows() == 3
    (first / "rows.hpp").write_text("constexpr int kRows = 4;")
    assert rows() == 4


@pytest.mark.parametrize(
    "text", ["1; int x", "1) + (2", "1 // c", '_Pragma("once")', "1\n#define A", "<% 1", "1 \\", "{1"]
)
def test_a_binding_is_never_more_than_an_expression(text):
    with pytest.raises(NotCompiled):
        as_cpp("-D N", text)
    assert as_cpp("-D N", "sequence<(1 << 2), -3>{}") == "sequence<(1 << 2), -3>{}"


OUTLINED = """namespace a::b { extern "C" { int plain(void); }
template <class T, int N = (1 > 2), template <class> class C = V, class... Ts> struct [[nodiscard]] S final : B<T>, D {
    S(int x) : m{x}, n(2) {}
    bool operator<(const S&) const { return true; }
  private:
    enum class E { one };
    template <class U, enable_if_t<is<U, int>::value, bool> = true>
    __attribute__((device)) static auto f(const int (&sizes)[2], pair<int, U> p = {1, 2}, unsigned int) -> R<1> {}
    static constexpr auto v = g<1, 2>([] { return 1; });
    typedef int I;
};
template <> struct S<int> { using J = long; };
template <class T> int S<T>::g() { return 1; } }"""


def test_the_outline():
    found = declarations(tokens_of(OUTLINED, 0, len(OUTLINED), 1), "f.hpp")
    assert [(each.kind, each.title, each.place.line) for each in found] == [
        ("function", "plain", 1),
        ("class", "S", 2),
        ("function", "S::S", 3),
        ("function", "S::f", 8),
        ("variable", "S::v", 9),
        ("alias", "S::I", 10),
        ("class", "S", 12),
        ("alias", "S::J", 12),
    ]
    assert [each[:3] for each in found[1].template] == [
        ("T", True, False),
        ("N", False, False),
        ("C", True, False),
        ("Ts", True, True),
    ]
    assert found[3].parameters == ("sizes", "p", "argument2") and found[3].path == ("a", "b", "S", "f")


def test_the_outline_of_broken_text_holds_only_its_words():
    tokens = tokens_of(OUTLINED, 0, len(OUTLINED), 1)
    for cut in range(len(tokens)):
        for broken in (tokens[:cut], tokens[cut:], tokens[:cut] + tokens[cut + 1 :]):
            assert {each.name for each in declarations(broken, "f.hpp")} <= {each.text for each in broken}


def returning(rows, columns):
    return f"{{ return {PACKED(rows, columns)}; }}\n"


def test_no_twin_is_dropped(small_ck):
    body = f"""__host__ auto MakeDesc() {returning(1, 2)} __device__ auto MakeDesc() {returning(2, 2)}
        struct S {{ auto F() {returning(3, 2)} auto F() const {returning(4, 2)} }};
        namespace {{ auto G() {returning(5, 2)} }} auto G() {returning(6, 2)}
        template <class T> auto H() {returning(7, 2)} template <> auto H<float>() {returning(8, 2)}
        constexpr auto a = packed<9, 2>(), b = packed<9, 2>();
        auto K(int a) {returning(11, 2)} auto K(long a) {returning(12, 2)} auto K() {returning(13, 2)}
        auto lambda = [] {returning(10, 2)};
        #ifndef __HIP_DEVICE_COMPILE__
        #endif"""
    result = readers(small_ck, body).read({})
    found = {each.name: each.layout.lengths[0] for each in result.readings}
    assert found == {"MakeDesc": 1, "MakeDesc#2": 2, "S::F": 3, "S::F#2": 4, "G": 5, "G#2": 6, "H": 7, "H<float>": 8, "a": 9, "b": 9, "K": 11, "K#2": 12, "K#3": 13}  # fmt: skip
    assert re.search("lambdas: lambda.*__HIP_DEVICE_COMPILE__ is taken", " ".join(result.remarks))


WRITTEN_OUT = f"""constexpr int kPad = 1;
template <class T> constexpr int pad() {{ if constexpr (requires {{ T::kWide; }}) return T::kWide; else return 1; }}
template <class Derived> struct Base {{ static auto Inherited() {returning("pad<Derived>()", 2)} }};
template <class Derived> struct Other {{ static auto Asked() {returning("Derived::kWide", 2)} }};
struct S : Base<S>, Other<S> {{ static constexpr int kPad = 7, kWide = 9;
    template <int A, int B = A * 2, int C = 1> static auto Doubled() {returning("B", "C")}
    template <int B = kPad, int C = 1> static auto Scoped() {returning("B", "C")}
}};
struct T {{ template <class P> static auto Probing() {returning("pad<P>()", "P::n")}
    template <class U, int N = 2> static auto Typed() {returning("sizeof(U)", "N")} }};"""


def test_a_probe_means_what_its_bindings_do(small_ck):
    calls = [
        ({"C": 5}, "Doubled<1 + 2>", (6, 5)),
        ({"C": 5}, "Scoped", (7, 5)),
        ({}, "Inherited", (9, 2)),
        ({}, "Asked", (9, 2)),
        ({"P::kWide": 9, "n": 3}, "Probing", (9, 3)),
        ({"kWide": 9, "n": 3}, "Probing", None),
        ({"U": "int, 7"}, "Typed", None),
    ]
    policy = readers(small_ck, WRITTEN_OUT)
    policy.prepare(call[:2] for call in calls)
    for defines, function, lengths in calls:
        (reading,) = policy.read(defines, function).readings
        assert (reading.layout and reading.layout.lengths) == lengths
        assert reading.compiler or function == "Scoped" or lengths is None


def test_what_has_no_effect_or_is_not_read_is_said(small_ck):
    body = f"#define ROWS 2\n#if ROWS\n#endif\nauto F() {returning('ROWS', 2)}"
    assert readers(small_ck, body).read({"ROWS": 4}).unused == ["ROWS"]
    body = f"#if L'a'\n#endif\nauto F() {returning(1, 2)} void kernel() {{ auto desc = {PACKED(3, 4)}; }}"
    assert "any local layouts" in readers(small_ck, body).read({}).remarks[0]


def test_a_path_through_a_link_names_the_file_that_is_opened(small_ck, tmp_path):
    (tmp_path / "real" / "inner").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "real" / "inner")
    for rows, folder in enumerate((tmp_path, tmp_path / "real"), 1):
        text = f'\ufeff#include "ck_tile/core.hpp"\r\nauto F() {{ return ck_tile::packed<{rows}, 8>(); }} // \xe9\r\n'
        (folder / "\xe9.hpp").write_bytes(text.encode())
    path = tmp_path / "link" / ".." / "\xe9.hpp"
    assert cpp.read_function(path, "F", include_dirs=[small_ck]).lengths == (2, 8)


def test_what_is_only_declared_is_read_by_hand():
    body = """struct Shape { index_t rows() const; void grow(); index_t N; }; extern const index_t kPitch;
        #define ROWS(a, b) make_naive_tensor_descriptor(make_tuple(4, a), make_tuple(b, 1))
        auto MakeGetter(const Shape& s) { return ROWS(s.rows(), 8); }
        auto MakeExtern() { return ROWS(kPitch, 8); }
        auto MakeGrown(Shape& s) { index_t pitch = s.N; s.grow(); return ROWS(s.N, pitch); }
        struct Args { index_t K; };
        template <index_t K> auto MakeTwice(Args a) { return ROWS(a.K, K); }"""
    getter, extern, grown, twice = readers(ck_include(), body).read({"K": 8}).readings
    assert [str(each.layout.lengths[1]) for each in (getter, extern)] == ["s.rows", "kPitch"]
    assert "body is not in this file" in getter.unconfirmed and "defined elsewhere" in extern.unconfirmed
    assert grown.is_unreadable and twice.notes[0].text == "-D K was also taken for a.K"
