"""A launch whose blocks take the tiles in some other order is proved on its grid of tiles."""

import itertools
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import layoutalg as la
from layoutalg.expr.budget import BRIEF, Budget
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Symbol, as_expr, entry, is_positive, minimum
from layoutalg.kernels import GridwisePermute, PipelinedGemm
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.verify.search.block_maps import regridded
from layoutalg.verify.search.block_maps.restating import are_equal, with_remainders
from layoutalg.verify.search.decide import decide
from layoutalg.verify.trusted.kernel import accesses
from layoutalg.verify.trusted.kernel.block_maps import blocks_take_tiles
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.replay import Rejected, replay
from tests.checks.compiled.references import gemm as product
from tests.checks.test_theorem import forged, record_of
from tests.support import block_maps as maps
from tests.support.block_maps import RIGHT, TILE, WRONG, M, N, by_threads, by_windows, transposing
from tests.support.judge import finding

X, Y, Z = (axis.expr for axis in ir.BLOCK)
ROWS, COLUMNS = (Symbol.size(name).expr for name in "MN")


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_map_is_proved_for_all_sizes(name):
    assert all(maps.takes_each_tile(RIGHT[name], *box) for box in itertools.product(range(1, 12), repeat=2))
    report = la.check(transposing(RIGHT[name], by_threads))
    assert report.status == "proved"
    assert finding(report, "block_map").status == "proved"


@pytest.mark.parametrize("name", ["snake", "spatially local <8, 4>"])
def test_replay_tells_the_grid_that_is_launched(name):
    text = replay(record_of(transposing(RIGHT[name], by_windows)), Budget()).claim
    assert re.search(
        r"a grid of \(\S+ \+ 7\) // 8\)\*.*, 1, 1\) blocks of 64 threads, which take the tiles", text
    )


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.campaign] * ("unad" in n)) for n in WRONG]
)
def test_a_wrong_map_is_refuted_with_few_blocks(name):
    boxes = itertools.product(range(1, 20), repeat=2)
    fewest = min(rows * n for rows, n in boxes if not maps.takes_each_tile(WRONG[name], rows, n))
    sizes = la.check(transposing(WRONG[name], by_threads)).counterexample.sizes
    box = [maps.ceil_div(sizes[name], TILE) for name in "MN"]
    assert not maps.takes_each_tile(WRONG[name], *box)
    assert box[0] * box[1] < 2 * fewest


def test_a_counterexample_names_the_block_that_is_launched():
    """The source is one element short, so the last tile's reader fails. Backwards, that is block 0."""
    launch = transposing(maps.backwards, by_threads, source=la.buffer("float32", M * N - 1))
    report = la.check(launch.assuming("M >= 17", "N >= 9"))
    assert finding(report, "block_map").status == "proved"
    assert report.counterexample.explanation.startswith("block 0, thread 0 loads src[152]")


def test_a_gemm_is_proved_through_the_partitioner():
    tile_of, ceil_div = maps.spatially_local(8, 4), maps.ceil_div

    class Partitioned:
        def __init__(self, gpu, rows, columns):
            self._gpu, self.block_id = gpu, self
            self.x, self.y = tile_of(gpu, gpu.block_id, rows, columns)

        def __getattr__(self, name):
            return getattr(self._gpu, name)

    gemm, k = PipelinedGemm(), la.symbols("K")
    rows, columns = (maps.ceil_div(length, tile) for length, tile in zip((M, N), gemm.block_tile))

    def body(gpu, a, b, c, M, N, K):
        counts = (ceil_div(length, tile) for length, tile in zip((M, N), gemm.block_tile))
        gemm.run(Partitioned(gpu, *counts), a, b, c, M, N, K, K, K, N)

    types = gemm.dtype, gemm.dtype, gemm.out_dtype
    launch = la.kernel(body).launch(*types, M, N, k, grid=rows * columns, block=256, specification=product)
    assert finding(report := la.check(launch), "block_map").status == "proved"
    assert report, str(report)


def test_three_tile_ids_come_out_of_one_block_id():
    batch, kernel = la.symbols("batch"), GridwisePermute()
    launch = kernel.launch(kernel.make_argument((batch, M, N), (M * N, N, 1), (batch, N, M), (M * N, M, 1)))
    assert list(map(str, regridded(launch.program(), Budget()).grid)) == [
        "(N + 31) // 32",
        "(M + 31) // 32",
        "batch",
    ]


def test_plain_block_ids_stay():
    program = PipelinedGemm().launch(M=M, N=N, K=64).program()
    assert regridded(program, Budget()) is program


def test_without_budget_the_program_stays():
    program = transposing(maps.snake).program()
    assert regridded(program, Budget(units=50)) is program


def test_a_map_of_known_sizes_is_found():
    report = la.check(transposing(RIGHT["spatially local <8, 4>"], by_threads, 8 * 701, 8 * 499))
    assert report.status == "proved"
    assert sorted(re.findall(r"\d+", finding(report, "block_map").summary)) == ["1", "499", "701"]


@pytest.mark.parametrize(("most", "status"), [(7, "proved"), (6, "refuted")])
def test_a_check_on_the_way_to_the_tile_ids_is_made_of_the_launched_blocks(most, status):
    program = transposing(RIGHT["chiplets"], by_threads).program()
    check = ir.Obligation(most >= X % 8, "the chiplet exists", X >= 0, Place("k.cpp", 1))
    on_tiles = regridded(replace(program, body=(check, *program.body)), Budget())
    assert [len(each.checks) for each in on_tiles.block_maps] == [1, 0]
    assert decide(accesses.obligations_met(Model(on_tiles, Budget())), Budget()).status == status


def with_first_map(**changes):
    def edit(program):
        first, *others = program.block_maps
        return replace(program, block_maps=(replace(first, **changes), *others))

    return edit


@pytest.mark.parametrize(
    "edit",
    [
        with_first_map(ids=(X, ZERO, ZERO)),
        with_first_map(ids=(ZERO, ZERO, ZERO)),
        with_first_map(grid=(1, 1, 1)),
        with_first_map(grid=(X, 1, 1)),
        with_first_map(ids=(ir.THREAD.expr, ZERO, ZERO)),
        with_first_map(ids=(entry("src", X), ZERO, ZERO)),
        with_first_map(checks=(ir.Obligation(X >= 1, "never", X >= 0, Place("k.cpp", 1)),)),
        lambda program: replace(program, block_maps=program.block_maps * 2),
    ],
)
def test_a_forged_map_is_rejected(edit, record=[]):  # noqa: B006
    record[:] = record or [record_of(transposing(maps.snake, by_threads))]
    assert replay(forged(record[0]), Budget())
    with pytest.raises(Rejected):
        replay(forged(record[0], edit), Budget())


def random_map(choose):
    """Steps that renumber the blocks, and one that makes a tile of the number. Some are spoilt."""
    slip = lambda: choose.choice([0] * 9 + [1, -1])  # noqa: E731
    count, a, b, c = choose.choice([2, 3, 4, 8]), slip(), slip(), slip()

    def dealt(gpu, block, total):
        chip = block % count
        return chip * (total // count) + gpu.min(chip, total % count + a) + block // count

    renumber = choose.choice(
        [
            dealt,
            lambda gpu, block, total: block + a,
            lambda gpu, block, total: total - 1 - block + a,
            lambda gpu, block, total: (block + count) % (total + abs(a)),
            lambda gpu, block, total: gpu.select(block < count + a, gpu.min(count, total) - 1 - block, block),
        ]
    )
    split = choose.choice([*RIGHT.values(), maps.grouped(count), maps.snake, *list(WRONG.values())[1::3]])

    def tile(gpu, block, rows, columns):
        row, column = split(gpu, renumber(gpu, block, rows * columns), rows, columns)
        return gpu.select(rows == count + 1, row + b, row), column * (1 + abs(c))

    return tile


def seeds(quick, long):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.campaign) for n in range(quick, long))]


def values_at(ids, grid, sizes):
    """In every block, by plain loops."""
    lengths = [Evaluator(sizes)(as_expr(length)) for length in grid]
    blocks = itertools.product(*map(range, lengths))
    return [tuple(map(Evaluator(sizes | dict(zip(ir.BLOCK, block))), ids)) for block in blocks]


@pytest.mark.parametrize("seed", seeds(12, 150))
def test_a_launch_that_is_regridded_makes_the_same_accesses(seed):
    tile_of = random_map(random.Random(seed))
    program = transposing(tile_of, by_threads).program()
    on_tiles = regridded(program, Budget())
    budget = Budget(units=BRIEF)
    is_proved = on_tiles is not program and decide(blocks_take_tiles(Model(on_tiles, budget)), budget)
    boxes = list(itertools.product(range(1, 11), (1, 2, 3, 7)))
    if not is_proved:
        return
    for rows, columns in boxes:
        sizes = {ROWS.atom: TILE * rows - 3, COLUMNS.atom: TILE * columns, ir.THREAD: 11}
        before, after = (
            sorted(values_at([access.pointer for access in each.accesses()], each.grid, sizes))
            for each in (program, on_tiles)
        )
        assert before == after


@pytest.mark.parametrize("seed", seeds(25, 400))
def test_the_claims_hold_only_of_a_bijection(seed):
    """The map is not the search's here, so wrong ones reach the claims."""
    choose = random.Random(seed)
    slip = lambda: choose.choice([0] * 6 + [1, -1])  # noqa: E731
    group = choose.choice([2, 3])
    first, height = X // group * group, minimum(ROWS - X // group * group + slip(), as_expr(group))
    place = X % group * COLUMNS + Y
    grid, ids, box = choose.choice(
        [
            (
                (ROWS * COLUMNS + slip(), 1, 1),
                (X // COLUMNS, X % (COLUMNS + slip()), ZERO),
                (ROWS, COLUMNS, 1),
            ),
            ((ROWS, COLUMNS, 1), (first + place % height, place // height, Z), (ROWS, COLUMNS + slip(), 1)),
            ((ROWS, 2, COLUMNS), (2 * X + Y * (1 + slip()), ZERO, Z + slip()), (2 * ROWS, 1, COLUMNS)),
            ((ROWS, COLUMNS, 1), (X, (Y + X * group) % (COLUMNS + slip()), ZERO), (ROWS, COLUMNS, 1)),
            ((ROWS - 2, COLUMNS - 2, 1), (X, Y, Z), (2 - ROWS, 2 - COLUMNS, 1)),
        ]
    )
    program = transposing(maps.row_major, by_threads).program()
    program = replace(program, grid=box, block_maps=(ir.BlockMap(grid, ids),), assumes_every_view=False)
    verdict = decide(blocks_take_tiles(Model(program, Budget())), Budget(units=3 * BRIEF))
    every = [{ROWS.atom: m, COLUMNS.atom: n} for m, n in itertools.product(range(1, 8), repeat=2)]
    is_right = all(sorted(values_at(ids, grid, at)) == values_at((X, Y, Z), box, at) for at in every)
    assert bool(verdict) == is_right


@pytest.mark.parametrize("seed", seeds(3, 60))
def test_a_verdict_on_a_random_map_agrees_with_running_it(seed):
    launch = transposing(random_map(random.Random(1000 + seed)), by_threads)
    report = la.check(launch, timeout=10)  # z3 can take minutes over a wrong map, and unknown is no failure

    def runs_right(m, n):
        src, dst = np.arange(1, m * n + 1, dtype=np.float32), np.zeros(m * n, np.float32)
        try:
            launch.subs({"M": m, "N": n}).run(src, dst)
        except la.LayoutError:
            return False
        return np.array_equal(dst, src.reshape(m, n).T.ravel())

    if report.status == "refuted":
        assert not runs_right(*(report.counterexample.sizes[name] for name in "MN"))
    elif report.status == "proved":
        assert all(runs_right(TILE * m - 1, TILE * n) for m in range(1, 11) for n in (1, 2, 5))


def test_forms_are_equal_only_if_their_values_are():
    choose, equal_pairs = random.Random(0), 0

    def expression(depth):
        if not depth:
            return choose.choice([X, ROWS, ROWS - 1, 1 - ROWS, 2 - ROWS, as_expr(2)])
        a, b = expression(depth - 1), expression(choose.randrange(depth))
        return choose.choice(
            [a + b, a * b, a // b, a % b, a - b * (a // b), is_positive(a), is_positive(a) * b]
        )

    points = [Evaluator({ROWS.atom: m, X.atom: x}) for m in range(-2, 5) for x in range(-2, 5)]
    forms = list(dict.fromkeys(expression(choose.choice([1, 2, 2, 3])) for _ in range(140)))
    forms += [with_remainders(form) for form in forms[:40]]
    assert all(at(form) == at(with_remainders(form)) for form in forms for at in points)
    for a, b in itertools.combinations(forms, 2):
        if are_equal(a, b, Budget()):
            equal_pairs += 1
            assert all(at(a) == at(b) for at in points), (a, b)
    assert equal_pairs >= 3


def test_a_map_that_stays_in_range_must_also_be_injective():
    grid, program = (ROWS, COLUMNS, 1), transposing(maps.row_major, by_threads).program()
    program = replace(program, grid=grid, block_maps=(ir.BlockMap(grid, (X, Y // 2, ZERO)),))
    assert decide(blocks_take_tiles(Model(program, Budget())), Budget()).status == "refuted"
