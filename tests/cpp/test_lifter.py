"""Layouts as the compiler builds them. Each fixture is one or two compiles."""

import re

import pytest

import layoutalg as la
from layoutalg import cpp
from layoutalg.cpp.compiler.toolchain import find_compiler
from layoutalg.cpp.readers import Readers
from tests.cpp.test_pitfalls import HEAD, PITFALLS
from tests.reference import load
from tests.support.ck import ck_include
from tests.support.cpp import CASES, probe
from tests.tools.differential import compare_policies, compare_programs

LIFTED = CASES.parent / "lifted.hpp"
HEADERS = sorted(CASES.glob("[a-z][0-9]_*.hpp"))


def readers(text, file="<text>", **options):
    return Readers(text, str(file), [ck_include()], "gfx942", **options)


def by_name(result):
    return {reading.name: reading for reading in result.readings}


@pytest.fixture(scope="module")
def lifted():
    found = by_name(readers(LIFTED.read_text(), LIFTED).read({}))
    assert all(reading.compiler for reading in found.values())
    return found


@pytest.mark.parametrize(
    ("name", "columns", "stride", "assumptions"),
    [
        ("Fields", "kargs.C + kargs.pads[1]", "kargs.lengths[2]*kargs.more.C", ""),
        ("Narrowed", "8", "n % 256", ""),
        ("WrapsEarly", "1", "4*(n % 4)", ""),
        ("Narrow", "8", "n", "n <= 255"),
        ("Larger [n >= 9]", "n", "n", "n >= 9"),
        ("Larger [n <= 8]", "n", "8", "n <= 8"),
        ("Needless", "n", "n", ""),
        ("Flag [is_packed >= 1]", "n", "n", "is_packed >= 1"),
        ("Flag [is_packed <= 0]", "n", "n - 1", "is_packed <= 0"),
        ("Asserted", "n", "8*(n // 8)", "n % 8 == 0"),
        ("Thrown", "8", "n", "n >= 8"),
        ("Counted", "8", "4", ""),
        ("Library", "10", "2*n", ""),
        ("Pair[2]", "4", "n", ""),
        ("OnTarget", "8", "942", ""),
    ],
)
def test_run_time_sizes(lifted, name, columns, stride, assumptions):
    d = lifted[name].layout
    assert (str(d.lengths[1]), str(d.base.coefficients[0])) == (columns, stride)
    assert ", ".join(map(str, d.assumptions)) == assumptions


def test_what_is_taken_for_granted_is_said(lifted):
    assert lifted["Fields"].provisos == ("no integer overflows",)
    assert "kargs.lengths[2]*kargs.more.C" in lifted["Fields"].notes[0].text
    assert lifted["Narrowed"].provisos == ()
    assert lifted["Counted"].provisos == ("globals are as the program starts",)
    assert "n % 8 != 0, an assertion fails" in lifted["Asserted"].notes[-1].text
    assert [str(note.condition) for note in lifted["Halved"].trail] == ["h >= 3"]
    assert {name: each.minimum for name, each in lifted["Padded"].layout.size_symbols.items()} == {
        "n": 1,
        "left": 0,
    }


def test_distributions_and_windows(lifted):
    assert lifted["Rows"].layout == lifted["Tile"].layout == lifted["Window"].layout.distribution
    assert lifted["Rows"].layout.encoding.hs == ((4, 16), (4, 8))
    window, plain = lifted["Window"].layout, lifted["PlainWindow"].layout
    assert (str(window.origin), window.window_lengths) == ("(64*blockIdx.x, runtime(32))", (64, 32))
    assert (window.view.dtype, window.view.address_space, window.scalar_per_vector) == (
        "float16",
        "global",
        8,
    )
    assert (plain.view.dtype, plain.view.address_space, plain.distribution) == (
        "float8_e4m3fnuz",
        "lds",
        None,
    )
    assert not la.check(window) and la.check(
        window.assuming("K % 32 == 0", "K >= 64", "M >= 64 * blockIdx.x + 64")
    )


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("RefusedFloat", "floating point on a run-time value"),
        ("RefusedCall", "defined_elsewhere.*whose body is not in this file"),
        ("RefusedLoop", "limit of 64 cases; give a value to n"),
        ("RefusedTable", "an index that is a run-time value"),
        ("RefusedUnset", "read before it is set"),
        ("RefusedOutside", "outside a local variable"),
        ("RefusedOverflow", "overflow of a signed 32-bit integer"),
        ("RefusedAlias", "a write to a, which another argument may refer to"),
        ("RefusedThrow", "gives no result"),
        ("RefusedLane", "the lanes of a wave"),
    ],
)
def test_refusals_have_a_name_and_a_line(lifted, name, reason):
    error = lifted[name].error
    assert lifted[name].is_unreadable and re.search(reason, error.reason)
    assert error.place.file == str(LIFTED) and name in LIFTED.read_text().splitlines()[error.place.line - 1]


def test_a_run_time_value_can_be_bound():
    found = by_name(readers(LIFTED.read_text(), LIFTED).read({"n": 20, "pads[1]": 0}))
    assert found["RefusedLoop"].layout.base.coefficients[0] == 22
    assert str(found["Fields"].layout.lengths[1]) == "kargs.C"


def _function_of(path):
    namespace = re.search(r"namespace ck_tile { namespace (\w+)", path.read_text())[1]
    return f"{namespace}::{'Tile::MakeRows' if path.stem.startswith('l3') else 'MakeD'}"


@pytest.fixture(scope="module")
def headers():
    together = readers("".join(f'#include "{path}"\n' for path in HEADERS))
    together.prepare(({}, _function_of(path)) for path in HEADERS)
    return together


@pytest.mark.parametrize("path", HEADERS, ids=lambda path: path.stem)
def test_headers_get_the_compilers_answer(headers, path):
    readings = headers.read({}, _function_of(path)).readings
    assert all(reading.compiler for reading in readings)
    reports = [la.check(reading.require(), require=["injective"]) for reading in readings]
    if path.stem.startswith("n1"):
        assert "extra >= 1" in reports[0].assumptions
    elif path.stem.startswith("z1") or (
        path.stem.startswith("b1") and find_compiler(None, "gfx942").major >= 22
    ):
        assert all(reports)
    else:
        assert "refuted" in [report.status.value for report in reports]


def test_the_pitfalls_of_the_hand_written_reader_are_read_rightly():
    text = HEAD + "".join(
        f"namespace ck_tile::case{n} {{\n{each[3]}auto result{n}() {{ return {probe('value()')}; }} }}\n"
        for n, each in enumerate(PITFALLS)
    )
    found = by_name(readers(text).read({}))
    values = {each[0]: found[f"result{n}"] for n, each in enumerate(PITFALLS)}
    assert {name: each.compiler and each.require().base_offset for name, each in values.items()} == {
        each[0]: int(each[1]) for each in PITFALLS
    }


def test_random_programs_are_read_as_they_run():
    counts, misreads = compare_programs(range(120))
    assert misreads == []
    assert counts["compiler"]["samples compared"] > 700 and counts["hand-written"]["samples compared"] > 300


def test_a_sample_of_cks_policies():
    wanted = ("gemm_universal.", "pattern.")
    cases = [
        each for each in load("policies_2025") if each["id"].startswith(wanted) and each["target"] == "gfx942"
    ]
    assert len(cases) > 10 and compare_policies(cases) == []


OLD = """#include "ck/utility/common_header.hpp"
#include "ck/tensor_description/tensor_descriptor_helper.hpp"
namespace ck {
__host__ __device__ auto Merged(index_t M, index_t K, index_t right) {
    return transform_tensor_descriptor(make_naive_tensor_descriptor_packed(make_tuple(M, K, Number<4>{})),
        make_tuple(make_merge_transform(make_tuple(M, K)),
                   make_pad_transform(Number<4>{}, Number<2>{}, right)),
        make_tuple(Sequence<0, 1>{}, Sequence<2>{}), make_tuple(Sequence<0>{}, Sequence<1>{}));
}
constexpr auto Swizzled() {
    constexpr auto lengths = make_tuple(Number<4>{}, Number<WarpSize>{});
    return transform_tensor_descriptor(make_naive_tensor_descriptor_packed(lengths),
        make_tuple(make_xor_transform(lengths)), make_tuple(Sequence<0, 1>{}), make_tuple(Sequence<0, 1>{}));
} }"""


def test_old_ck_with_the_wheels_compiler():
    found = by_name(readers(OLD, compiler="ziglang").read({}))
    assert all("ziglang" in reading.compiler for reading in found.values())
    assert (
        found["Merged"].layout
        == cpp.read(OLD.partition("constexpr auto")[0] + "}", compiler="none")["Merged"]
    )
    swizzled = found["Swizzled"].layout
    assert swizzled.steps[1].transform == la.make_xor_transform((4, 64), False) and swizzled.dialect == "2024"
