import shutil
from pathlib import Path

import numpy as np
import pytest

from layoutalg import cpp

SOURCE = Path(__file__).with_name("kernels") / "library.cpp"


@pytest.mark.parametrize("compiler", ["ziglang", "clang-19"], ids=["libc++", "libstdc++"])
def test_streams_and_maps(compiler):
    if compiler != "ziglang" and not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    launch = cpp.read_launch(SOURCE, compiler=compiler)
    for n in (9, 10):
        out = np.zeros(2 * n + 1, np.int32)
        run = launch.subs({"n": n}).run(out)
        assert out.tolist() == [*(i * i for i in range(n)), *reversed(range(n)), 32]
        assert not run.faults and run.supported == (n == 10)
        assert ("string stream" in " ".join(run.assumptions)) == (n == 9)


def test_dynamic_cast():
    launch, out = cpp.read_launch(SOURCE, "casts", None, compiler="ziglang"), np.zeros(1, np.int32)
    for is_whole, wanted in ((0, 2), (1, 432)):
        assert not launch.subs({"is_whole": is_whole}).run(out).faults and out[0] == wanted
