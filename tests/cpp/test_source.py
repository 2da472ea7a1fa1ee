"""Lexing, macros, conditionals and includes."""
# ruff: noqa: E501 (a case reads best on one line)

import pytest

from layoutalg import LayoutError, cpp
from tests.support.cpp import INCLUDE, PROBLEM, TILE_POLICY, probe, value_of


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("#define V 2 + 3", 5),
        ("#define TWICE(x) ((x) * 2)\n#define V TWICE(TWICE(1 + 2))", 12),
        ("#define JOIN(a, b) a##b\n#define V JOIN(1, 2) + JOIN(, 3)", 15),
        ("#define ALL(...) max(__VA_ARGS__)\n#define V ALL(1, 9, \\\n 4)", 9),
        ("constexpr int V = 4;\n#define V V + 1", 5),
        ("#if 0\nit's not C++ $\n#if 1/0\n#endif\n#elif defined(X) || X\n#define V 1\n#else\n#define V 2\n#endif", 2),
        ("#define A\n#ifdef A\n#undef A\n#endif\n#ifndef A\n#define V 7\n#endif", 7),
        ("#if (1 << 40) > 0 && !__has_include(<nothing.h>)\n#define V 1\n#endif", 1),
        ("// a comment that goes on \\\n#define V 1\n/* #define V 2 */ constexpr int V = 3;", 3),
        ('const char* s = "// \\" /*"; constexpr int V = 6;', 6),
    ],
)  # fmt: skip
def test_preprocessing(before, expected):
    assert value_of("V", before) == expected


def test_the_target_sets_its_macros_and_wave_size():
    before = "#if defined(__gfx11__)\n#define V 1\n#elif defined(__gfx94__)\n#define V 2\n#endif"
    assert value_of("V * 100 + get_warp_size()", before) == 264
    assert value_of("V * 100 + get_warp_size()", before, target="gfx1100") == 132


def test_a_binding_is_a_macro_to_conditions():
    before = "#ifndef FAST\n#define FAST 0\n#endif\n#if FAST > 1\n#define V 10\n#else\n#define V 20\n#endif"
    assert value_of("V + FAST", before) == 20
    assert value_of("V + FAST", before, defines={"FAST": 2}) == 12


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n#if 1\n", "2: this #if has no #endif"),
        ("#endif", "1: this #endif has no #if"),
        ("#if 1 +\n#endif", "1: cannot evaluate this #if"),
        ("/* a\n b */\n#error wrong GPU", "3: #error wrong GPU"),
        ("int a;\n/* open", "2: this comment is never closed"),
        ("struct S {\n", "1: this `{` is never closed"),
        ('#include "lost.hpp"\nauto d = ' + probe("Lost<1>::v"), '2: .*"lost.hpp"; give its folder with -I'),
    ],
)
def test_faults_name_their_line(text, message):
    with pytest.raises(LayoutError, match=f"(?s)<text>:{message}"):
        cpp.read(text)


def test_a_file_as_windows_saves_it(tmp_path):
    text = "// Größe\n" + TILE_POLICY.read_text().replace("    ", "\t").replace(
        "#pragma", "#define A \\\n 1\n#pragma"
    )
    expected = cpp.read_function(TILE_POLICY, "MakeLdsDescriptor", PROBLEM)
    for encoding in ("utf-8-sig", "latin-1"):
        (tmp_path / "p.hpp").write_text(text, encoding, newline="\r\n")
        assert cpp.read_function(tmp_path / "p.hpp", "MakeLdsDescriptor", PROBLEM) == expected
    (tmp_path / "p.hpp").write_text(text, "utf-16")
    with pytest.raises(LayoutError, match="save it as UTF-8"):
        cpp.read_function(tmp_path / "p.hpp", "MakeLdsDescriptor", PROBLEM)


OPERAND = {"Problem::DataType": "half_t", "Problem::kWaves": 4, "Problem::WaveTile": "sequence<32, 32>"}


@pytest.mark.parametrize(
    "header", [INCLUDE / "ck_tile/ops/policy.hpp", "ck_tile/ops/policy.hpp", "policy.hpp"]
)
def test_a_warp_type_is_looked_up_in_included_headers(header):
    folders = [INCLUDE] * isinstance(header, str)  # a header inside a checkout needs no -I
    wide = cpp.read_function(header, "MakeOperandDistribution", OPERAND, folders)
    assert wide.encoding.hs == ((4, 32), (2, 2, 4))
    changes = {"Problem::WaveTile": [16, 16], "Problem::DataType": "fp8_t", "FIXTURE_DEPTH": 3}
    narrow = cpp.read_function(header, "Policy::MakeOperandDistribution", OPERAND | changes, folders)
    assert narrow.encoding.hs == ((4, 16), (3, 4, 8))


def test_a_tile_that_the_dispatcher_lacks():
    with pytest.raises(LayoutError, match=r"PickUnit<half_t, 8, false> is declared, but has no definition"):
        cpp.read_function(
            "policy.hpp", "MakeOperandDistribution", OPERAND | {"Problem::WaveTile": [8]}, [INCLUDE]
        )


def test_names_that_a_header_does_not_include_are_found_in_the_checkout():
    d = cpp.read_function(
        "policy.hpp", "MakeBankDescriptor", {"Problem::kOrder": "FixtureOrder::Rows"}, [INCLUDE]
    )
    assert d.get_lengths() == (2, 48)


def test_a_function_inherited_from_a_header_that_is_not_included(tmp_path):
    (tmp_path / "heir.hpp").write_text("namespace ck_tile { using Heir = Policy; }")
    expected = cpp.read_function("policy.hpp", "MakeOperandDistribution", OPERAND, [INCLUDE])
    assert cpp.read_function(tmp_path / "heir.hpp", "MakeOperandDistribution", OPERAND, [INCLUDE]) == expected


def test_an_alias_through_an_alias():
    operand = cpp.read_function("units.hpp", "WideUnit::Operand", include_dirs=[INCLUDE])
    assert operand.encoding.hs == ((32,), (2, 4))
    assert cpp.read_function("units.hpp", "Unit<32, 8>::Operand", include_dirs=[INCLUDE]) == operand
    assert cpp.read_function("units.hpp", "Unit::Operand", {"Side": 32, "Depth": 8}, [INCLUDE]) == operand
