"""CK's own policy functions, against what a compiler made of them. Needs CK_INCLUDE (commit 8e22e1ae)."""

import hashlib
import os
from pathlib import Path

import pytest

import layoutalg as la
from layoutalg import cpp
from tests.reference import each_case

CK_INCLUDE = os.environ.get("CK_INCLUDE", "")
pytestmark = pytest.mark.skipif(not CK_INCLUDE, reason="set CK_INCLUDE to CK's include folder")


@each_case("policies")
def test_matches_the_compiler(case):
    header = Path(CK_INCLUDE, case["header"])
    arguments = (header, case["function"], case["defines"], [CK_INCLUDE])
    if "error" in case:
        with pytest.raises(la.LayoutError, match=f"{header.name}:{case['error_line']}: static_assert"):
            cpp.read_function(*arguments)
        return
    layout = cpp.read_function(*arguments)
    if case["kind"] == "distribution":
        assert layout.encoding == la.TileDistributionEncoding(**case["encoding"])
    else:
        assert list(layout.get_lengths()) == case["lengths"]
        assert layout.get_element_space_size() == case["element_space_size"]
        offsets = layout.offsets().astype("<i8").tobytes()
        assert hashlib.sha256(offsets).hexdigest() == case["offsets_sha256"]
