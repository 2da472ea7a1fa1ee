"""The hand-written reader gives the compiler's answer or refuses. It never gives another."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import layoutalg as la
from layoutalg import LayoutError, cpp
from layoutalg.cpp.errors import Rejected
from layoutalg.cpp.handwritten.reader import Reader
from tests.support.ck import ck_include
from tests.support.cpp import CASES, probe

STANDARD = ("algorithm", "array", "climits", "cstdio", "functional", "numeric", "tuple", "utility")
HEAD = "".join(f"#include <{name}>\n" for name in STANDARD) + '#include "ck_tile/core.hpp"\n'
PITFALLS = re.findall(
    r"^//: (\S+) = (-?\d+)(?:, refused: ([^\n]+))?\n(.*?)(?=^//: |\Z)",
    Path(__file__).with_name("pitfalls.txt").read_text(),
    re.MULTILINE | re.DOTALL,
)


def readings(text, function=None, defines=(), include_dirs=(), target="gfx942"):
    return Reader(text, "f.hpp", include_dirs, target, "develop").read(dict(defines), function)


@pytest.mark.parametrize(("name", "value", "refusal", "text"), PITFALLS, ids=[each[0] for each in PITFALLS])
def test_pitfall(name, value, refusal, text):
    source = f"{HEAD}namespace ck_tile::pitfall {{\n{text}auto result() {{ return {probe('value()')}; }} }}"
    (reading,) = readings(source, "result", include_dirs=[ck_include()])
    if refusal:
        assert reading.is_unreadable and refusal in str(reading.error)
    else:
        assert reading.require().base_offset == int(value)


@pytest.mark.skipif(not shutil.which("clang++-19"), reason="needs clang 19")
def test_the_compiler_gives_those_values(tmp_path):
    source = HEAD + "".join(
        f"namespace ck_tile::case{n} {{\n{each[3]}}}\n" for n, each in enumerate(PITFALLS)
    )
    calls = "".join(f'printf("%ld\\n", ck_tile::case{n}::value());' for n in range(len(PITFALLS)))
    (tmp_path / "all.cpp").write_text(f"{source}int main() {{ {calls} }}")
    stand_ins = Path(cpp.__file__).parent / "compiler" / "include"
    hip = ["-x", "hip", "--offload-arch=gfx942", "-nogpulib", "-nogpuinc", "--cuda-host-only"]
    headers = ["-I", stand_ins, "-include", "hip/hip_runtime.h", "-I", ck_include()]
    build = ["clang++-19", "-w", "-std=c++20", "-ffunction-sections", *hip, *headers, "-c", "all.cpp"]
    subprocess.run(build, cwd=tmp_path, check=True)
    subprocess.run(["clang++-19", "-Wl,--gc-sections", "all.o", "-o", "all"], cwd=tmp_path, check=True)
    values = subprocess.check_output(tmp_path / "all", text=True).split()
    assert dict(zip((each[0] for each in PITFALLS), values)) == {each[0]: each[1] for each in PITFALLS}


REFUSED = {"a1", "b1", "b2", "g1", "h1", "h4", "o1", "z1"}


@pytest.mark.parametrize("path", sorted(CASES.glob("[a-z][0-9]_*.hpp")), ids=lambda path: path.stem)
def test_a_header_that_is_not_injective_is_not_proved(path):
    found = readings(
        path.read_text(), "Tile::MakeRows" if path.stem.startswith("l3") else "MakeD", (), [ck_include()]
    )
    if path.stem[:2] in REFUSED:
        assert all(each.is_unreadable for each in found)
        return
    reports = [la.check(each.require(), require=["injective"]) for each in found]
    if path.stem.startswith("n1"):
        assert "extra >= 1" in reports[0].assumptions
    else:
        assert reports[-1].status.value == "refuted"


def offsets(parameters, expression, before=""):
    found = readings(f"{before}\nauto f({parameters}) {{ return {probe(expression)}; }}", "f")
    return {each.name.removeprefix("f").strip(" []"): str(each.require().base_offset) for each in found}


@pytest.mark.parametrize(
    ("parameters", "expression", "expected"),
    [
        ("int n", "n == 0 ? 3 : 8", {"": "8", "n = 0": "3"}),
        ("int n", "n > 0 ? n : 7", {"": "n", "n = 0": "7"}),
        ("int n", "n < 0 ? 3 : 8", {"": "8", "n = -1": "3"}),
        ("int n", "n + 5 > 0 ? 8 : 3", {"": "8", "n = -5": "3"}),
        ("int n", "max(n, 1)", {"": "n", "n = 0": "1"}),
        ("unsigned n", "n >= 0u ? 8 : 3", {"": "8"}),
        ("int a, int b", "a * b != 0 ? 8 : 3", {"": "8", "a = 0": "3", "b = 0": "3", "a = 0, b = 0": "3"}),
        ("int a, int b", "a == 0 ? (b == 0 ? 1 : 2) : 3", {"": "3", "a = 0": "2", "a = 0, b = 0": "1"}),
        ("", "blockIdx.x == 0 ? 3 : 8", {"": "8", "blockIdx.x = 0": "3"}),
    ],
)  # fmt: skip
def test_both_sides_of_a_branch_that_a_default_decides(parameters, expression, expected):
    assert offsets(parameters, expression) == expected


def test_a_case_in_which_a_length_is_zero_is_only_mentioned():
    text = "auto f(int n) { return make_naive_tensor_descriptor(make_tuple(n), make_tuple(n > 0 ? 1 : 0)); }"
    reader = Reader(text, "f.hpp", [], "gfx942")
    assert [each.name for each in reader.read({}, "f")] == ["f"]
    assert reader.remarks == ["f was not checked at n = 0: a length is 0"]


def test_one_layout_is_not_returned_for_a_function_that_gives_two():
    with pytest.raises(LayoutError, match=r"gives 2 layouts, not one: .*MakeD \[pad = 0\]"):
        cpp.read_function(CASES / "n2_branch_on_zero.hpp", "MakeD")


SHAPE = "struct S { int d[2]; unsigned u; template <int I> int at() const { return d[I]; } int next(); };"


@pytest.mark.parametrize(
    ("parameters", "expression", "expected"),
    [
        ("const S& s", "s.at<0>() - s.at<1>()", "s.d[0] - s.d[1]"),
        ("unsigned n", "n + -1", "n - 1"),
        ("size_t n", "n * 2 + -1L", "2*n - 1"),
        ("const auto& s", "s.rows() - s.rows()", "0"),
    ],
)
def test_run_time_values_stay_apart(parameters, expression, expected):
    assert offsets(parameters, expression, SHAPE) == {"": expected}


@pytest.mark.parametrize(
    ("parameters", "expression", "message"),
    [
        ("S& s", "s.next() - s.next()", "called twice"),
        ("auto s", "s.template dim<0>() - s.template dim<1>()", "different template arguments"),
        ("bool flag", "7 + flag", "-D flag=BOOL"),
        ("float x", "x / 2 * 2", "of type float"),
        ("unsigned n", "n > -1 ? 1 : 2", "-D n=INT"),
        ("const S& s", "s.u > -1 ? 1 : 2", "-D s.u=INT"),
        ("long n", "int(n + (1L << 32))", "wraps around"),
        ("", "7 + CK_TILE_SOME_OPTION", "-D CK_TILE_SOME_OPTION=INT"),
    ],
)
def test_what_symbols_cannot_stand_for(parameters, expression, message):
    with pytest.raises(LayoutError, match=message) as error:
        offsets(parameters, expression, SHAPE)
    assert not isinstance(error.value, Rejected)


def test_an_unsigned_difference_relies_on_its_sign():
    (reading,) = readings(f"auto f(unsigned a, unsigned b) {{ return {probe('(a - b) / 2')}; }}", "f")
    assert [str(fact) for fact in reading.require().assumptions] == ["a >= b"]


CHOICE = "#if {}\nconstexpr int k = 1;\n#else\nconstexpr int k = 2;\n#endif\nauto f() {{ return {}; }}"


@pytest.mark.parametrize(("target", "expected"), [("gfx942", 1), ("gfx90a", 1), ("gfx1100", 2)])
def test_the_compilers_name_for_a_family(target, expected):
    (reading,) = readings(CHOICE.format("defined(__GFX9__)", probe("k")), "f", target=target)
    assert reading.require().base_offset == expected


def test_a_macro_of_cks_configuration_needs_the_headers_or_a_binding():
    text = '#include "ck_tile/core.hpp"\n' + CHOICE.format("CK_TILE_USE_LAUNCH_BOUNDS", probe("k"))
    assert "CK's configuration" in str(readings(text, "f")[0].error)
    assert readings(text, "f", include_dirs=[ck_include()])[0].require().base_offset == 1
    assert readings(text, "f", {"CK_TILE_USE_LAUNCH_BOUNDS": 0})[0].require().base_offset == 2


def test_an_undecided_branch_stops_only_what_needs_it():
    guarded = "#ifndef __POLICY_H__\n#define __POLICY_H__\n{}\n#endif"
    (reading,) = readings(guarded.format(CHOICE.format("__clang_major__ > 18", probe(5))))
    assert reading.require().base_offset == 5


def test_hipified_copies_beside_the_originals(tmp_path):
    ops = tmp_path / "ck_tile" / "ops"
    ops.mkdir(parents=True)
    for name in ("pitch.hpp", "pitch_hip.hpp"):
        (ops / name).write_text(
            "#pragma once\nnamespace ck_tile {\nconstexpr int get_pitch() { return 4; }\n}"
        )
    use = f"namespace ck_tile {{ auto f() {{ return {probe('get_pitch()')}; }} }}"
    for names in ([], ["pitch_hip"], ["pitch", "pitch_hip"]):
        includes = "".join(f'#include "ck_tile/ops/{name}.hpp"\n' for name in names)
        assert readings(includes + use, "f", include_dirs=[tmp_path])[0].require().base_offset == 4
