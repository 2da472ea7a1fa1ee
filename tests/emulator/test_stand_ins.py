from pathlib import Path

import numpy as np

from layoutalg import cpp


def test_the_less_common_functions():
    launch = cpp.read_launch(Path(__file__).with_name("kernels") / "stand_ins.cpp", compiler="ziglang")
    word = int(np.float32(2.75).view(np.uint32))
    of_floats = [1, np.nan, 0.6875, 2, 0.75, 2, 22]
    of_words = [int(f"{word:032b}"[::-1], 2), 15, 16 + (word >> 28), 2**24 + (word >> 8), 3, np.float32(word)]
    of_halves = [1, 1, -2.75, np.float16(np.exp(-1)), 1, 3, 2.75 + 2**-9]
    wanted = [*of_floats, *of_words, *of_halves, -5.5, -2]
    out = np.zeros(len(wanted))
    assert not launch.run(np.array([2.75, np.nan, np.inf], np.float32), out).faults
    np.testing.assert_array_equal(out, np.array(wanted, float))
