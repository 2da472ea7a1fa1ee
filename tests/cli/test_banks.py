import itertools
import math
import random

import pytest

import layoutalg as la
from layoutalg.cli import inputs
from layoutalg.cli.main import main
from layoutalg.cpp.lifter import session
from layoutalg.hardware.tables import lds_rule
from layoutalg.hardware.tile_access import Side, lds_cost
from tests.support import chains, layouts, oracle
from tests.support.ck import ck_include, ck_root
from tests.support.cpp import CASES, EXAMPLES

POLICY = str(EXAMPLES / "lds_policy.hpp")
BOTH = [f"{POLICY}::MakeLds", "--write=MakeWrite", "--read=MakeRead", "-DkM=64", "--compiler=none"]
HALF = [*BOTH, "--dtype=fp16", "-DDataType=half_t"]
TILE = f"""{(EXAMPLES / "lds_tile.py").read_text()}
scalar = la.make_naive_tensor_descriptor((64, 32), (32, 1))
pitch = la.symbols("pitch")
rows = la.make_naive_tensor_descriptor((64, 32), (pitch, 1), 8, 1)
one_row = la.make_naive_tensor_descriptor((64, 32), (0, 1), 8, 1)
narrow = la.make_naive_tensor_descriptor((64, 32), (32, 1), 2, 1)
wide = la.make_naive_tensor_descriptor_packed((64, 32), 8)
unknown_rows = la.make_naive_tensor_descriptor_packed((la.symbols("M"), 32), 8)
flat = la.make_naive_tensor_descriptor_packed((2048,), 8)
turned = la.make_naive_tensor_descriptor_packed((32, 64), 8)
huge = la.make_naive_tensor_descriptor_packed((2**40, 32), 8)
false_promise = la.make_naive_tensor_descriptor((64, 32), (64, 2), 8, 1)
shifted = la.make_naive_tensor_descriptor((64, 32), (32 + 128 * pitch, 1), 8, 1)
"""


@pytest.fixture
def banks(capsys):
    def run(*arguments):
        status = main(["banks", *map(str, arguments)])
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def tile(tmp_path):
    (tmp_path / "tile.py").write_text(TILE)
    return tmp_path / "tile.py"


def test_a_conflict_is_named_and_drawn(banks, tmp_path):
    status, out = banks(*HALF, "-DkK=64", "-DkPad=0", "-o", tmp_path / "banks.svg")
    assert status == 1 and "REFUTED  read by MakeRead" in out and "proved   write by MakeWrite" in out
    assert "degree 4" in out and "8 steps of 16x32" in out and "lanes 0-3 meet in bank 0" in out
    assert "read by MakeRead" in (tmp_path / "banks.svg").read_text()


def test_no_conflict(banks):
    status, out = banks(*HALF, "-DkK=64", "-DkPad=16", "-DkN=1")
    assert status == 0 and out.endswith("note: -D kN was not used\nconflict-free on gfx942\n")


def test_a_sweep_has_a_row_for_each_target_and_value(banks, tmp_path):
    status, out = banks(
        *HALF, "-DkK=64,48", "-DkPad=0,16", "--target=gfx942", "--target=gfx1100", "-o", tmp_path / "a.html"
    )
    rows = {tuple(line.split()[:3]): line for line in out.splitlines() if line.startswith("gfx")}
    assert status == 1 and len(rows) == 8
    for (_, k, pad), row in rows.items():
        assert ("not checked" if k == "48" else "CONFLICTS" if pad == "0" else "conflict-free") in row
    assert "read by MakeRead kK=64 kPad=16 on gfx1100" in (tmp_path / "a.html").read_text()


def test_a_row_that_was_not_checked_is_no_pass(banks):
    assert banks(*HALF, "-DkK=64,48", "-DkPad=16")[0] == 3
    assert banks(*HALF, "-DkK=40,48", "-DkPad=16")[0] == 2


def test_the_type_can_follow_a_sweep(banks):
    sizes = ["-DkK=64", "-DkPad=0", "-DDataType=half_t,float"]
    followed, fixed = (banks(*BOTH, *sizes, f"--dtype={name}")[1] for name in ("DataType", "fp16"))
    assert "16384" in followed and "is not the size of" not in followed
    assert "--dtype fp16 is not the size of -D DataType=float" in fixed


@pytest.mark.parametrize(("name", "vector"), [("narrow", 2), ("wide", 8)])
def test_the_vector_is_the_one_that_ck_chooses(name, vector, banks, tile):
    assert f"vectors of {vector};" in banks(f"{tile}::{name}", "--write=write", "--dtype=fp16")[1]


def test_the_vector_follows_the_dialect(banks, tile):
    tile.write_text(TILE + "bare = la.make_naive_tensor_descriptor_packed((64, 32))")
    for dialect, vector in [("2024", 1), ("develop", 8)]:
        assert (
            f"vectors of {vector};"
            in banks(f"{tile}::bare", "--read=read", "--dtype=fp16", "--ck", dialect)[1]
        )


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["one_row", "--write=write"], 1, "REFUTED  injective"),
        (["one_row", "--read=write"], 0, "conflict-free"),
        (["false_promise", "--read=read"], 1, "REFUTED  vector safe"),
        (["rows", "--write=write", "-Dpitch=33"], 1, "CONFLICTS"),
        (["rows", "--read=read"], 1, "CONFLICTS"),
        (["shifted", "--write=write"], 3, "may differ from the sample"),
    ],
)
def test_what_is_not_simply_a_conflict(arguments, status, said, banks, tile):
    found, out = banks(f"{tile}::{arguments[0]}", *arguments[1:], "--dtype=fp16")
    assert found == status and said in out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["wide"], "give --write, --read or both"),
        (["write", "--read=read"], "write is a TileDistribution"),
        (["wide", "--read=narrow"], "narrow is a TensorDescriptor"),
        (["wide", "--read=absent"], "no layout named absent"),
        (["unknown_rows", "--read=read"], "add -D M=INT"),
        (["flat", "--read=read"], "same rank"),
        (["turned", "--read=read"], "transposed"),
        (["huge", "--read=read"], "bytes of LDS"),
        (["wide", "--read=read", "--target=gfx1100"], "must be (32,)"),
        (["wide", "--read=read", "--target=gfx942", "--target=sm90"], "sm90"),
        (["wide", "--read=read", "--dtype=fp12"], "not an element type"),
        (["wide", "--read=read", "--ck=2023"], "dialect"),
        (["scalar", "--read=read", "--dtype=int4"], "move in pairs"),
        (["wide", "--read=read", "-o", "banks.png"], ".svg or .html"),
        (["wide", "--read=read", *(f"-D{name}=1,2,3,4,5,6,7,8" for name in "abcdefgh")], "over the limit"),
    ],
)
def test_bad_input(arguments, reason, banks, tile):
    status, out = banks(f"{tile}::{arguments[0]}", "--dtype=fp16", *arguments[1:])
    assert status == 2 and reason in out


def test_a_file_is_run_once(banks, tile, monkeypatch):
    runs = []
    monkeypatch.setattr(inputs, "run_file", lambda file, run=inputs.run_file: runs.append(file) or run(file))
    banks(f"{tile}::rows", f"--write={tile}::write", "--read=read", "--dtype=fp16", "-Dpitch=32,40")
    assert len(runs) == 1


@pytest.mark.campaign
def test_one_compile_serves_every_name_and_row(banks, monkeypatch):
    compiles, real = [], session.compile_probes

    def counted(unit, wanted, **options):
        compiles.append(len(wanted))
        return real(unit, wanted, **options)

    monkeypatch.setattr(session, "compile_probes", counted)
    status, out = banks(*HALF, "-DkK=64", "-DkPad=0,16", "--compiler=ziglang", "-I", ck_include())
    assert status == 1 and "as compiled by" in out and "1 conflict-free, 1 with conflicts" in out
    assert len(list(filter(None, compiles))) == 1


@pytest.mark.campaign
def test_cks_own_gemm_has_no_conflict(banks):
    gemm = CASES / "my_gemm.hpp"
    folders = ["-I", ck_include(), "-I", ck_root() / "example" / "ck_tile" / "03_gemm"]
    status, out = banks(f"{gemm}::a_lds", "--write=a_write", "--read=a_read", "--dtype=fp16", *folders)
    assert status == 0 and out.count("vectors of 8;") == 2 and "as compiled by" in out


def listed_degrees(d, e, op, size, vector, target):
    """The degree of every phase of every instruction, from the offsets and the encoding's lists alone."""
    offsets, rule = oracle.Table(d).offsets, lds_rule(target, op, 8 * size * vector)
    lengths = [math.prod(h) for h in e.hs]
    lanes, others = e.ps[-1], [*itertools.chain(*e.ps[:-1]), *e.ys]

    def positions(components):
        for digits in itertools.product(*(range(e.length_of(c)) for c in components)):
            x = [0, 0]
            for (major, minor), digit in zip(components, digits):
                x[major - 1] += digit * math.prod(e.hs[major - 1][minor + 1 :])
            yield x

    by_lane = list(positions(lanes))
    for origin in itertools.product(*(range(0, whole, own) for whole, own in zip(d.lengths, lengths))):
        for start in (each for each in positions(others) if each[1] % vector == 0):
            addresses = [size * offsets[tuple(map(sum, zip(origin, start, lane)))] for lane in by_lane]
            for phase in rule.phases:
                dwords = {(addresses[lane] + byte) // 4 for lane in phase for byte in range(size * vector)}
                in_banks = [dword % rule.banks for dword in dwords]
                yield max(map(in_banks.count, in_banks))


def test_random_accesses_against_a_listing():
    rng, verdicts = random.Random(5), set()
    for _ in range(40):
        target, lanes = rng.choice([("gfx942", 64), ("gfx950", 64), ("gfx1100", 32)])
        dtype, size = rng.choice([("fp16", 2), ("fp32", 4)])
        promise, held, op = rng.choice([1, 2, 4]), rng.choice([1, 2, 4]), rng.choice(["load", "store"])
        part = chains.random_encoding(rng, (16, 8), lanes, rng.choice([1, 2]))
        e = la.make_embed_tile_distribution_encoding(
            part, la.TileDistributionEncoding((), ((1,), (held,)), (), (), (2,), (0,))
        )
        rows, columns = 16 * rng.choice([1, 3]), 32 * rng.choice([1, 2])
        d = rng.choice(
            [
                la.make_naive_tensor_descriptor(
                    (rows, columns), (columns + 4 * rng.randrange(4), 1), promise, 1
                ),
                layouts.swizzled(rows, columns // promise, promise),
            ]
        )
        cost = lds_cost(
            d,
            [
                Side(
                    op, la.make_static_tile_distribution(e).built_for(target=target, dialect="develop"), dtype
                )
            ],
        )
        (found,), vector = cost.sides, min(promise, held)
        degrees = list(listed_degrees(d, e, op, size, vector, target))
        assert (found.vector, found.conflicts.degree, found.cycles) == (vector, max(degrees), sum(degrees))
        assert cost.status.value == ("proved" if max(degrees) == 1 else "refuted")
        verdicts.add(cost.status)
    assert len(verdicts) == 2


def test_a_transposing_read_is_judged_by_its_own_instruction(banks, tmp_path):
    (file := tmp_path / "tile.py").write_text(
        "import layoutalg as la\n"
        "lanes = la.TileDistributionEncoding((), ((16,), (4, 4)), ((1, 2),), ((0, 0),), (2,), (1,))\n"
        "lds = la.make_naive_tensor_descriptor((16, 16), (64, 1), 4, 1)\n"
    )
    arguments = f"{file}::lds", "--read-transposed=lanes", "--dtype=fp16", "--target"
    status, out = banks(*arguments, "gfx950")
    assert status == 1 and "transposing LDS loads have bank conflicts of degree 4" in out
    assert banks(*arguments, "gfx942")[0] == 2


def test_a_distribution_that_is_not_bijective_is_refused(banks, tmp_path):
    (file := tmp_path / "tile.py").write_text(
        "import layoutalg as la\n"
        "part = la.TileDistributionEncoding((), ((64,), (4, 8)), ((1,),), ((0,),), (2,), (1,))\n"
        "lds = la.make_naive_tensor_descriptor((64, 32), (40, 1), 8, 1)\n"
    )
    status, out = banks(f"{file}::lds", "--write=part", "--dtype=fp16")
    assert status == 2 and "the write distribution is not bijective" in out
