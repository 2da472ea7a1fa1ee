"""`design_distribution` against every distribution there is, on tiles that are small enough to list them."""

import itertools
import math
import random
import re

import numpy as np
import pytest
import sympy

import layoutalg as la
from layoutalg import cpp
from layoutalg.cli.main import main
from layoutalg.program.dtypes import bits_of, implements
from tests.support import oracle

MACHINES = {"gfx942": (64, 128), "gfx90a": (64, 64), "gfx1100": (32, 128)}  # lanes, and bytes in a line


def splits(length):
    """Each order of its prime factors, with each choice of the twos that go to the lanes."""
    for primes in set(itertools.permutations(sympy.factorint(length, multiple=True))):
        for is_lane in itertools.product(*([False, True] if prime == 2 else [False] for prime in primes)):
            yield list(zip(primes, is_lane))


def wave_loads(digits, vector):
    """The row-major position of each vector's start, as [load, lane]. Waves and repeats only number loads."""
    starts = np.arange(math.prod(length for length, _ in digits)).reshape([length for length, _ in digits])
    order = sorted(range(len(digits)), key=lambda place: digits[place][1])
    return vector * starts.transpose(order).reshape(-1, math.prod(n for n, is_lane in digits if is_lane))


def lines_touched(starts, columns, pitch, bits, line):
    lines = np.sort((starts // columns * pitch + starts % columns) * bits // 8 // line, axis=1)
    return int((lines[:, 1:] != lines[:, :-1]).sum()) + len(lines)


def rivals(tile, bits, block, lanes):
    """The widest vector that any distribution has, and the loads of each that has it."""
    for vector in (32, 16, 8, 4, 2, 1):
        if not 8 <= vector * bits <= 128 or tile[-1] % vector:
            continue
        found = set()
        for parts in itertools.product(*(splits(n) for n in (*tile[:-1], tile[-1] // vector))):
            digits = tuple(digit for part in parts for digit in part)
            rest = math.prod(length for length, is_lane in digits if not is_lane)
            if 2 ** sum(is_lane for _, is_lane in digits) == lanes and rest % (block // lanes) == 0:
                found.add(digits)
        if found:
            return vector, [wave_loads(digits, vector) for digits in found]
    return None, []


def vector_of(t, dtype):
    tile = t.get_lengths()
    view = la.make_naive_tensor_view_packed(dtype, tile, tile[-1], "global")
    return la.make_tile_window(view, tile, [0] * len(tile), t).scalar_per_vector


def own_loads(t, vector):
    e = t.encoding
    digits = [(e.length_of(c), c in e.ps[1]) for c in e.components]
    assert digits.pop() == (vector, False)
    return wave_loads(digits, vector)


def small_cases(seed, count):
    rng = random.Random(seed)
    while count:
        tile = tuple(
            rng.choices([1, 2, 3, 4, 5, 6, 8, 12, 14, 16, 20, 24, 32, 48], k=rng.choice([1, 2, 2, 3, 3]))
        )
        tile = (tile[0] * 32,) if len(tile) == 1 else tile
        if math.prod(tile) <= 4096 and (math.prod(tile) % 64 == 0 or rng.random() < 0.05):
            target = rng.choice(list(MACHINES))
            dtype = rng.choice(["pk_int4", "fp8", "fp16", "fp32", "fp64"])
            yield tile, dtype, MACHINES[target][0] * rng.choice([1, 1, 2, 3]), target
            count -= 1


@pytest.mark.parametrize("count", [30, pytest.param(500, marks=pytest.mark.campaign)])
def test_no_distribution_is_wider_or_touches_fewer_lines(count):
    designed = had_worse_rivals = 0
    for tile, dtype, block, target in small_cases(count, count):
        (lanes, line), bits = MACHINES[target], bits_of(dtype)
        vector, others = rivals(tile, bits, block, lanes)
        if vector is None:
            with pytest.raises(la.LayoutError, match="no distribution spreads") as refusal:
                la.design_distribution(tile, dtype, block, target)
            assert_the_advice_works(str(refusal.value), tile, dtype, block, target)
            continue
        t = la.design_distribution(tile, dtype, block, target)
        assert oracle.distribution_is_bijective(t.encoding) and not t.encoding.rs
        assert (t.get_lengths(), t.encoding.p_lengths) == (tile, (block // lanes, lanes))
        assert vector_of(t, dtype) == vector
        designed += 1
        for pitch in (tile[-1], 4096 * tile[-1]):  # a tile by itself, and one in a large tensor
            counts = [lines_touched(each, tile[-1], pitch, bits, line) for each in others]
            assert lines_touched(own_loads(t, vector), tile[-1], pitch, bits, line) == min(counts), (t, dtype)
            had_worse_rivals += max(counts) > min(counts)
    assert count / 3 < designed < count and had_worse_rivals > count / 6


def assert_the_advice_works(message, tile, dtype, block, target):
    advice = re.findall(r"([\dx]+) \(vectors of (\d+)\)", message.splitlines()[-1])
    choices = [(tuple(map(int, lengths.split("x"))), block, vector) for lengths, vector in advice]
    assert choices and all(new >= old for lengths, *_ in choices for new, old in zip(lengths, tile))
    for line in message.splitlines()[1:-1]:
        choices += [
            (tile, int(size), vector) for size, vector in re.findall(r"(\d+) \(vectors of (\d+)\)", line)
        ]
    for lengths, threads, vector in choices:
        assert la.design_distribution(lengths, dtype, threads, target).encoding.hs[-1][-1] == int(vector)


@pytest.mark.parametrize(
    ("tile", "dtype", "block", "target", "vector"),
    [
        ((128, 96), "fp16", 256, "gfx942", 8),
        ((128, 96), "bf16", 256, "gfx1201", 8),
        ((96, 80), "fp16", 192, "gfx950", 8),
        ((96, 80), "fp16", 256, "gfx942", 2),
        ((256, 7), "fp32", 256, "gfx942", 1),
        ((64, 160), "pk_fp4", 64, "gfx950", 32),
        ((3072,), "int8", 64, "gfx90a", 16),
        ((3, 1, 40, 64), "fp64", 320, "gfx942", 2),
    ],
)
def test_awkward_tiles_pass_check_and_read_back(tile, dtype, block, target, vector):
    t = la.design_distribution(tile, dtype, block, target)
    view = la.make_naive_tensor_view_packed(dtype, tile, tile[-1], "global")
    assert t.target == target and la.check(t, tile=tile)
    assert la.make_tile_window(view, tile, [0] * len(tile), t).scalar_per_vector == vector
    assert all(
        implements(la.make_tensor_view(dtype, view.descriptor).dtype, "load", vector, dialect=d)
        for d in ("2024", "develop")
    )
    assert cpp.read(f"auto t = {cpp.emit(t)};")["t"] == t


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (((8, 16), "fp16", 256), r"(?s)only 128 elements.*block sizes that work: 128 \(vectors of 1\)"),
        (((100, 30), "fp16", 256), "3000 elements are no multiple of 256"),
        (((256, 3), "int4", 64), "in pairs, and a row has 3"),
        (((96, 2), "int4", 64), "in pairs, and each thread would have 3"),
        (((128, 96), "fp16", 96), "whole waves of 64 lanes.*try 64 or 128"),
        (((128, 96), "fp16", 2048), "try 1024"),
        (((128, 96), "fp16", 0), "try 64"),
        (((128, 0), "fp16", 64), "at least 1"),
        (((), "fp16", 64), "1 to 7 lengths"),
        (((2,) * 8, "fp16", 64), "1 to 7 lengths"),
        (((2**40, 2**40), "fp16", 64), "over the limit"),
        (((la.symbols("M"), 64), "fp16", 64), "known integer"),
        ((128, "fp16", 64), "must be a sequence"),
        (((64, 64), "fp12", 64), "not an element type"),
        (((64, 64), "fp16", 64, "sm90"), "target"),
    ],
)
def test_bad_input(arguments, reason):
    with pytest.raises(la.LayoutError, match=reason):
        la.design_distribution(*arguments)


def test_the_command_prints_cpp_and_draws(tmp_path, capsys):
    picture = tmp_path / "tile.svg"
    assert main(["design", "--tile=128x96", "--dtype=fp16", "--block-size=256", "-o", str(picture)]) == 0
    report, *_, code = capsys.readouterr().out.split("\n\n")
    assert (
        "vectors of 8 (128 bits), 6 loads" in report and "up to 16 cache lines of 128 B, 50% used" in report
    )
    assert cpp.read(code)["distribution"] == la.design_distribution((128, 96), "fp16", 256)
    assert picture.read_text().startswith("<svg")


@pytest.mark.parametrize(
    ("tile", "said"),
    [
        ("256x6", "a row has 6, which is no multiple of 4"),
        ("16x64", "a thread holds 4"),
        ("512x512", "registers"),
    ],
)
def test_the_command_says_what_limits_it(tile, said, capsys):
    assert main(["design", "--tile", tile, "--dtype=fp16", "--block-size=256"]) == 0
    assert said in capsys.readouterr().out
