import io
import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from rich.console import Console

import layoutalg as la
from layoutalg import hardware
from layoutalg.show import picture
from tests.reference import build_descriptor, load
from tests.support.pictures import (
    GEMM,
    ODD_NAMES,
    OPERAND_READ,
    REPLICATED,
    SVG,
    cells,
    hovers,
    im2col,
    oddly_named,
    owners_in,
    packed,
    window_on,
)


def test_descriptor_cells_agree_with_the_model():
    drawn = 0
    for case in load("descriptors")[::3]:
        d = build_descriptor(case)
        for index, text in cells(hovers(d)).items():
            coordinate = la.make_tensor_coordinate(d, index)
            is_real = la.coordinate_has_valid_offset(d, coordinate)
            assert text.split(",")[0] == (f"offset {coordinate.get_offset()}" if is_real else "padding")
            drawn += 1
    assert drawn > 5000


def test_a_box_holds_consecutive_offsets_from_its_number():
    d = packed((4, 32)).named("m", "k").unmerge(k={"k0": 4, "k1": 8}).xor("m", "k0").merge(k="k0 k1")
    rows = [line.split()[1:] for line in str(picture(d)).splitlines()[-4:]]
    assert np.array(rows, dtype=int).tolist() == d.offsets()[:, ::8].tolist()


def test_an_offset_outside_the_element_space_is_flagged():
    found = cells(hovers(packed((6,)).named("k").unmerge(k={"a": 2, "b": 4})))
    assert [index for index, text in found.items() if "outside the element space" in text] == [(1, 2), (1, 3)]


def test_owners_agree_with_ck():
    for case in load("distributions")[::4]:
        if len(case["p_lengths"]) not in (1, 2) or not case["x_lengths"]:
            continue
        registers = math.prod(case["y_lengths"])
        expected = {}
        for place, flat in enumerate(case["xs"]):
            index = tuple(map(int, np.unravel_index(flat, case["x_lengths"])))
            expected.setdefault(index, []).append(divmod(place, registers))
        found = cells(hovers(la.TileDistributionEncoding(**case["encoding"])))
        assert len(found) == math.prod(case["x_lengths"]) or math.prod(case["x_lengths"]) > 4096
        for index, text in found.items():
            assert owners_in(text) == expected.get(index, [])[:5], case["id"]


def test_a_broken_encoding_shows_its_orphans_and_copies():
    twice_and_never = la.TileDistributionEncoding((), ((2, 2),), ((1,),), ((0,),), (1,), (0,))
    assert cells(hovers(twice_and_never)) == {
        (0,): "lane 0, register 0; also t0 r1",
        (1,): "no owner",
        (2,): "lane 1, register 0; also t1 r1",
        (3,): "no owner",
    }


def test_who_holds_an_element_and_what_a_thread_holds():
    text = str(picture(GEMM, thread=81, element=(70, 13)))
    assert "m=70, k=13: thread 25 (warp 0, lane 25), register 13" in text
    assert (
        "Thread 81 (warp 1, lane 17) holds:\n  r0, r1, …, r7: m=20, k=8..15\n  r8, r9, …, r15: m=84" in text
    )
    assert re.findall(r"[>*]t\d+ r\d+", text) == [">t81 r0", "*t25 r8", ">t81 r8"]


def test_a_picked_replica_is_the_one_named_in_its_cells():
    assert re.findall(r">t\d+\+ r\d", str(picture(REPLICATED, thread=13))) == [">t13+ r0", ">t13+ r2"]


def moved_by(text):
    """What a load leaves in the register, going by the hover text, if element i of memory holds i + 1."""
    offsets = re.findall(r"offset (-?\d+)", text)
    return 0 if "dropped" in text or not offsets else int(offsets[-1]) + 1


def test_window_cells_tell_what_ck_loaded():
    wrong = 0
    for case in load("windows"):
        d = build_descriptor(case["descriptor"])
        t = la.make_static_tile_distribution(la.TileDistributionEncoding(**case["encoding"]))
        steps_twice = any(transform.kind == "modulo" for transform in d.get_transforms())  # a fault of CK's
        if steps_twice or len(case["p_lengths"]) not in (1, 2):
            continue
        for text in cells(hovers(window_on(d, t, case["origins"][0]))).values():
            if 0 <= (value := moved_by(text)) <= d.element_space_size and "offset -1" not in text:
                for thread, register in owners_in(text):
                    assert case["loads"][0][thread][register] == value, (case["id"], text)
            wrong += "vector" in text
    assert wrong > 20


def test_overhang_is_a_fault_only_where_no_pad_masks_it():
    view = la.make_tensor_view("float16", packed((6, 10)).named("m", "k").right_pad(k=2))
    window = la.make_tile_window(view, (4, 8), (4, 6))
    found = cells(hovers(window))
    assert found[0, 0] == "outside the window; offset 0"
    assert found[5, 9] == "in the window; offset 59"
    assert found[6, 9] == "in the window; offset 69; overhang; outside the element space"
    assert (6, 0) not in found
    text = str(picture(window))
    assert "overhangs m by 2 and overhangs k by 2" in text
    assert "69!" in text
    assert text.count("!") == 2 * 4 + 1  # and once in the legend


def test_the_range_check_of_a_global_view_makes_only_the_last_overhang_harmless():
    view = la.make_naive_tensor_view_packed("float16", (2, 3), address_space="global")
    window = la.make_tile_window(view, (3, 4), (0, 0))
    assert cells(hovers(window))[2, 0].endswith("overhang; dropped by the range check")
    rows = [line.split()[1:] for line in str(picture(window)).splitlines()[-4:-1]]
    assert rows == [["0", "1", "2", "3!"], ["3", "4", "5", "6/"], ["6/", "7/", "8/", "9/"]]


def test_a_distribution_that_does_not_match_its_window():
    view = la.make_naive_tensor_view_packed("float16", (8, 16))
    window = la.make_tile_window(view, (5, 6), (0, 0), REPLICATED)
    found = cells(hovers(window))
    assert found[4, 0].startswith("no owner")
    assert found[0, 7].endswith("offset 7; past the window's end")
    assert found[0, 8].startswith("outside the window")
    assert "Its distribution covers (4, 8)" in str(picture(window))


def test_a_large_window_shows_both_its_origin_and_its_overhang():
    view = la.make_naive_tensor_view_packed("float16", (10**6, 10**6))
    found = cells(hovers(la.make_tile_window(view, (512, 512), (10**6 - 400, 10**6 - 300))))
    assert "overhang" in found[10**6, 10**6]
    assert "overhang" not in found[10**6 - 400, 10**6 - 300]


def test_a_picture_keeps_the_place_where_the_window_was():
    window = window_on(packed((64, 64)), REPLICATED)
    before = picture(window)
    text = before.svg()
    window.move((4, 0))
    assert before.svg() == text != picture(window).svg()


@pytest.mark.parametrize(("op", "target"), [("load", "gfx942"), ("store", "gfx942"), ("load", "gfx950")])
def test_bank_cells_agree_with_the_conflict_model(op, target):
    window = window_on(packed((64, 32), vector_length=8), OPERAND_READ, space="lds")
    worst = hardware.bank_conflicts(window, op, target).worst
    pattern = r"phase (\d+), bank (\d+): lane (\d+) at byte (\d+)(; conflicts)?"
    found = [match for text in hovers(window, op=op, target=target) if (match := re.match(pattern, text))]
    assert len(found) == 64 * 4
    for match in found:
        phase, bank, lane, byte = map(int, match.groups()[:4])
        assert lane in worst.phases[phase]
        assert 0 <= byte - worst.addresses[lane] < 16
        assert bank == byte // 4 % worst.bank_count
    conflicts = {(int(match[1]), int(match[2])) for match in found if match[5]}
    assert conflicts == {(collision.phase, collision.bank) for collision in worst.collisions} != set()


def test_a_broadcast_is_no_conflict_but_an_update_of_one_address_is():
    assert "phase 0, bank 0: lanes 0-2 at byte 0" in hovers(hardware.lds_instruction([0, 0, 0], 32))
    updates = hovers(hardware.lds_instruction([0, 0, 0], 32, "update"))
    assert "phase 0, bank 0: lane 1 at byte 0; conflicts with 0, 2" in updates


def test_symbolic_sizes_get_labelled_samples_that_keep_the_assumptions():
    d = im2col(*la.symbols("N H W C")).assuming("C % 8 == 0")
    assert "at the sample sizes C=8, H=2, N=3, W=3" in str(picture(d, sizes={"H": 2}))
    sizes = {"C": 8, "H": 1, "N": 1, "W": 2}
    assert cells(hovers(d, sizes=sizes)) == cells(hovers(d.subs(sizes)))
    assert "sample" not in str(picture(d, sizes=sizes))


def test_a_huge_layout_shows_a_labelled_part_in_exact_integers():
    d = packed((2**40, 2**40))
    assert f"part of {2**40} x {2**40}" in str(picture(d))
    far = (2**40 - 1, 2**39)
    assert cells(hovers(d, element=far))[far] == f"offset {far[0] * 2**40 + far[1]}"


def long_chain():
    d = packed((4, 4)).named("a", "b")
    for _ in range(160):
        d = d.xor("a", "b").pad(a=(1, 0))
    return d


AWKWARD = {
    "long names": lambda: la.make_named_tile_distribution({"m" * 900: {"a": 64}, "k": {"b": 64}}, lane="a"),
    "rank 32": lambda: packed((3,) * 32),
    "rank 0": lambda: packed((4,)).freeze(i0=1),
    "one long row": lambda: packed((10**30,)),
    "one long column": lambda: packed((10**30, 1)),
    "empty": lambda: packed((0, 4)),
    "never buildable": lambda: packed((la.symbols("N"),)).assuming("N < 3").slice(i0=(5, None)),
    "long chain": long_chain,
    "no tile": lambda: la.TileDistributionEncoding((4,), (), ((0,),), ((0,),), (), ()),
    "empty tile": lambda: la.TileDistributionEncoding((), ((0, 2),), ((1,),), ((0,),), (1,), (1,)),
    "many copies": lambda: la.TileDistributionEncoding((2**30,), ((2,),), ((0,),), ((0,),), (1,), (0,)),
    "huge tile": lambda: la.make_named_tile_distribution({"m": {"a": 2**40}, "k": {"b": 2**40}}, lane="b"),
    "symbolic tile": lambda: la.make_named_tile_distribution({"m": {"a": 8, "b": la.symbols("B")}}, lane="a"),
    "symbolic window": lambda: window_on(packed(la.symbols("M K")), GEMM, la.symbols("I J", minimum=0)),
    "window far outside": lambda: window_on(packed((8, 8)), REPLICATED, (-(10**9), 10**9), "lds"),
    "adaptor": lambda: GEMM.get_ps_ys_to_xs_adaptor(),
    "empty adaptor": lambda: la.make_single_stage_tensor_adaptor([], [], []),
    "idle wave": lambda: hardware.lds_instruction([], 32),
    "three block tiles": lambda: dict.fromkeys("abc", GEMM),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_subjects_are_drawn_within_the_size_limit(name):
    drawn = picture(AWKWARD[name]())
    text = drawn.svg()
    assert ElementTree.fromstring(text).tag == f"{SVG}svg"
    assert max(len(output.encode()) for output in (text, drawn._repr_html_(), str(drawn))) <= 10**6
    assert "left out" not in text


@pytest.mark.parametrize("count", [1, 20])
def test_what_cannot_shrink_enough_is_left_out_with_a_notice(monkeypatch, count):
    monkeypatch.setattr("layoutalg.show.pictures.MAX_BYTES", 5000)
    text = picture({f"tile {n}": packed((8, 8)) for n in range(count)}).svg()
    assert len(text.encode()) <= 5000
    assert "tile 0: " in text
    assert "The rest is left out" in text


def test_names_stay_text_in_svg_and_in_the_terminal():
    drawn = picture(oddly_named())
    root = ElementTree.fromstring(drawn.svg())
    assert {node.tag.removeprefix(SVG) for node in root.iter()} == {
        "svg",
        "style",
        "g",
        "rect",
        "path",
        "text",
        "title",
    }
    console = Console(file=io.StringIO(), width=400)
    console.print(drawn)
    for text in ("".join(root.itertext()), console.file.getvalue()):
        assert ODD_NAMES[0] in text
        assert "[bold red]$k$[/]\\x1b[31m é行" in text
        assert "[red]t: " in text
        assert "\x1b" not in text


def test_the_terminal_grid_is_coloured_and_fits_its_width():
    console = Console(
        file=io.StringIO(), width=60, force_terminal=True, color_system="truecolor", no_color=False
    )
    console.print(picture(hardware.matrix_instruction("gfx942", "v_mfma_f32_32x32x8_f16").d))
    output = console.file.getvalue()
    assert (
        len(set(re.findall(r"48;2;\d+;\d+;\d+", output))) == 4
    )  # two halves of the wave, odd and even lanes
    assert len(re.findall(r"t\d+ r\d+", output)) == 32 * 32


def test_save_writes_by_suffix(tmp_path):
    drawn = picture(REPLICATED)
    drawn.save(tmp_path / "a.SVG")
    drawn.save(tmp_path / "a.html")
    assert (tmp_path / "a.SVG").read_text(encoding="utf-8") == drawn.svg()
    assert (tmp_path / "a.html").read_text(encoding="utf-8") == drawn.html()
    with pytest.raises(la.LayoutError, match=r"saved as \.svg or \.html"):
        drawn.save(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        (3, {}, "cannot draw a"),
        (GEMM, {"thread": 256}, "the threads are 0 to 255"),
        (GEMM, {"thread": "all"}, "thread must be an integer"),
        (GEMM, {"element": (128, 0)}, r"outside the lengths \(128, 32\)"),
        (GEMM, {"element": (1,)}, r"one index for each of \(m, k\)"),
        (GEMM, {"sizes": {"N": 1}}, "no size named N"),
        (GEMM, {"target": "gfx1"}, "the target must be one of"),
        (GEMM, {"op": "read"}, "op must be"),
        (packed((2, 2)), {"thread": 0}, "no threads"),
        (packed((la.symbols("N"),)).assuming("N > 4"), {"sizes": {"N": 2}}, "breaks the assumption"),
    ],
)
def test_bad_options_are_named(subject, options, message):
    with pytest.raises(la.LayoutError, match=message):
        picture(subject, **options)
