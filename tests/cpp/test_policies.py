"""CK's own policy functions, against what a compiler made of them."""

import hashlib
import os
from pathlib import Path

import pytest

import layoutalg as la
from layoutalg import cpp
from layoutalg.cpp.handwritten.reader import Reader
from tests.reference import each_case
from tests.support.ck import ck_include

CK_INCLUDE = os.environ.get("CK_INCLUDE", "")


@pytest.mark.skipif(not CK_INCLUDE, reason="set CK_INCLUDE to the include folder of CK 8e22e1ae")
@each_case("policies")
def test_matches_the_compiler(case):
    header = Path(CK_INCLUDE, case["header"])
    arguments = (header, case["function"], case["defines"], [CK_INCLUDE])
    if "error" in case:
        with pytest.raises(la.LayoutError, match=f"{header.name}:{case['error_line']}: static_assert"):
            cpp.read_function(*arguments, compiler="none")
        return
    layout = cpp.read_function(*arguments, compiler="none")
    assert layout.dialect == "2024"
    assert_same(layout, case)


@each_case("policies_2025")
def test_matches_the_compiler_on_newer_ck(case):
    header = ck_include() / case["header"]
    reader = Reader(header.read_text(), str(header), [], case["target"])
    (layout,) = [each.require() for each in reader.read(case["defines"], case["function"])]
    assert_same(layout, case)
    if case["kind"] == "descriptor":
        claims = layout.get_top_dimension_safe_vector_length_strides()
        assert list(map(list, claims)) == [case["vector_lengths"], case["vector_strides"]]


def assert_same(layout, case):
    if case["kind"] == "distribution":
        assert layout.encoding == la.TileDistributionEncoding(**case["encoding"])
    else:
        assert list(layout.get_lengths()) == case["lengths"]
        assert layout.get_element_space_size() == case["element_space_size"]
        offsets = layout.offsets().astype("<i8").tobytes()
        assert hashlib.sha256(offsets).hexdigest() == case["offsets_sha256"]
