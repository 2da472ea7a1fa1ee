"""The commands, where a compiler reads the C++."""
# ruff: noqa: E501 (a case reads best on one line)

import pytest

from tests.cli.test_check import check  # noqa: F401 (a fixture)
from tests.cli.test_check_coverage import report  # noqa: F401 (a fixture)
from tests.cpp.test_readers import runs  # noqa: F401 (a fixture)
from tests.support.ck import ck_include, ck_root
from tests.support.cpp import CASES, TILE_POLICY

# ruff: noqa: F811


def finding_names(document):
    return [{each["name"] for each in one["findings"]} for one in document["reports"]]


@pytest.mark.parametrize(
    ("file", "options", "statuses"),
    [
        ("is_tuple_proof.cpp", "--require injective", ["refuted"]),
        ("dialect.hpp", "", ["refuted"]),
        ("dialect.hpp", "--ck 2024", ["proved"]),
        ("two.hpp", "--function MakeBadDescriptor --function MakeGoodDescriptor --require injective", ["refuted", "proved"]),
        ("silent_skip_user.hpp", "", ["proved", "refuted"]),
        ("n2_branch_on_zero.hpp", "--require injective", ["proved", "refuted"]),
        ("n2_branch_on_zero.hpp", "--require injective --assume pad>=1", ["proved"]),
        ("n2_branch_on_zero.hpp", "--require injective --assume pad==0", ["refuted"]),
    ],
)  # fmt: skip
def test_verdicts(report, file, options, statuses):
    _, found, document = report(CASES / file, "-I", ck_include(), *options.split())
    assert [status for _, status in found] == statuses
    assert all("compiled" in names and "unconfirmed" not in names for names in finding_names(document))


def test_the_report_names_the_compiler_and_what_it_assumes(check):
    status, out, _ = check(CASES / "n1_added_zero.hpp", "-I", ck_include(), "--require", "injective")
    assert status == 0 and "columns >= 1 and extra >= 1 and no integer overflows" in out
    assert "as compiled by" in out and "clang" in out


def test_a_window_of_a_gemm_is_checked(report):
    folders = ["-I", ck_include(), "-I", ck_root() / "example" / "ck_tile" / "03_gemm"]
    status, _, document = report(CASES / "win.hpp", "--function", "win", *folders)
    assert (status, document["reports"][0]["kind"]) == (0, "window")


def test_a_sweep_compiles_once(report, runs, tmp_path, monkeypatch):
    monkeypatch.setenv("LAYOUTALG_CACHE", str(tmp_path))
    bindings = ["-DDataType=half_t", "-DkBlockSize=256", "-DkM=64,96,128", "-DkK=32,64", "--tile", "kM,kK"]
    _, found, document = report(
        TILE_POLICY, "-I", ck_include(), "--function", "MakeLoadDistribution", *bindings
    )
    assert [status for _, status in found].count("refuted") == 1
    assert all("compiled" in names for names in finding_names(document))
    assert runs == ["-E", "-S"]
    assert len(list(tmp_path.iterdir())) <= 3  # the text, the hints and the code: the workers added none


def test_a_compiler_that_is_not_there(check):
    status, _, err = check(TILE_POLICY, "--compiler", "/no/such/clang")
    assert status == 2 and "/no/such/clang" in err


def test_layouts_in_a_struct_are_checked_and_a_friend_is_named(report, check, tmp_path):
    (source := tmp_path / "held.hpp").write_text("""#include "ck_tile/core.hpp"
using namespace ck_tile;
CK_TILE_HOST_DEVICE constexpr auto Rows(index_t stride) { return make_naive_tensor_descriptor(make_tuple(4, 8), make_tuple(stride, 1)); }
using Descriptor = decltype(Rows(0));
struct Base { Descriptor wide; };
struct Both : Base { int count; Descriptor others[2]; };
CK_TILE_HOST_DEVICE constexpr Both Plan() { return {{Rows(8)}, 3, {Rows(9), Rows(7)}}; }
struct Sizes { int rows, columns; };
CK_TILE_HOST_DEVICE constexpr Sizes Measure() { return {4, 8}; }
struct Tag { friend constexpr auto Hidden(Tag) { return Rows(1); } };
""")
    arguments = source, "-I", ck_include(), "--require", "injective"
    found = {name: status for name, status in report(*arguments)[1] if name.startswith(("Plan", "Measure"))}
    assert found == {"Plan.wide": "proved", "Plan.others[0]": "proved", "Plan.others[1]": "refuted"}
    assert "neither reader can evaluate them: Tag::Hidden" in "".join(check(*arguments)[1:])
