import itertools
import re

import layoutalg as la
from tests.reference import load


def test_a_distribution_in_words():
    tile = {"m": {"m0": 2, "m1": 2, "m2": 16}, "k": {"k0": 4, "k1": 8}}
    t = la.make_named_tile_distribution(tile, warp="m1 r", lane="m2 k0", replicas={"r": 2})
    assert t.explain().splitlines() == [
        "Tile (m, k) of 64 x 32, held by 4 warps of 64 lanes, 16 elements to a thread.",
        "Each element is held by 2 threads that differ in warp.",
        "A thread's elements lie in runs of 8 along k (y1).",
        "",
        "factor  major, minor  length  part of  step  held by",
        "m0      1, 0          2       m        32    register (y0)",
        "m1      1, 1          2       m        16    warp",
        "m2      1, 2          16      m        1     lane",
        "k0      2, 0          4       k        8     lane",
        "k1      2, 1          8       k        1     register (y1)",
        "r       0, 0          2       replica        warp",
        "",
        "m        = 32*m0 + 16*m1 + m2",
        "k        = 8*k0 + k1",
        "warp     = 2*m1 + r",
        "lane     = 4*m2 + k0",
        "register = 8*m0 + k1",
    ]


def test_a_factor_named_twice_or_never_is_pointed_out():
    text = la.TileDistributionEncoding((), ((4, 2, 1),), ((1,),), ((0,),), (1,), (0,)).explain()
    assert "H0[0] is named by lane and register (y0)" in text
    assert "Nothing runs over H0[1], so only elements with H0[1] = 0 have an owner." in text
    assert "over H0[2]" not in text
    assert "one owner" not in text


def test_symbolic_lengths_and_encodings_without_registers():
    n = la.symbols("N")
    text = la.TileDistributionEncoding((), ((4, n + 1),), ((1, 1),), ((0, 1),), (), ()).explain()
    assert "held by (4*N + 4) lanes, 1 element to a thread" in text
    assert "x0       = (N + 1)*H0[0] + H0[1]" in text


def test_the_equations_agree_with_the_model():
    for case in load("distributions")[::5]:
        e = la.TileDistributionEncoding(**case["encoding"])
        t = la.make_static_tile_distribution(e)
        summary, _, equations = e.explain().split("\n\n")
        assert "named by" not in summary
        code = re.sub(r"\[(\d+)\]", r"_\1", equations)
        choices = [{0, e.length_of(c) - 1} if e.users_of(c) else {0} for c in e.components]
        for digits in itertools.islice(itertools.product(*choices), 0, None, 7):
            digit = dict(zip(e.components, digits))
            values = {re.sub(r"\[(\d+)\]", r"_\1", str(c)): value for c, value in digit.items()}
            exec(code, values)
            ys = [digit[c] for c in e.ys]
            top = [*(values[name] for name in t.p_names), *ys]
            assert t.adaptor.calculate_bottom_index(top) == tuple(values[name] for name in t.x_names)
            assert t.get_ys_to_d_descriptor().calculate_offset(ys) == values["register"]
