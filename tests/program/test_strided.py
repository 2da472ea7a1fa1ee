"""The copy in one pass, against reading, reordering and writing."""

import random

import numpy as np

import layoutalg as la
from layoutalg.program.interpreter import execute, memory, strided
from tests.support.windows import distribution

SIZE = 1500
PATCHES = [distribution((), ((2, 2), (2, 4)), (p,), ((0, 0),), (1, 2), (1, 1)) for p in ((1, 2), (2, 1))]


def random_copy(rng):
    """Tiles of 4 x 8, directly or through LDS. Strides may be negative or 0, and blocks may overlap."""
    strides = [rng.choice([(8, 1), (11, 1), (1, 4), (1, 30), (-9, 1), (20, 2), (0, 1), (3, 1)]) for _ in "ab"]
    steps = [(rng.choice([0, 4, 8, 32, 90, -50]), rng.choice([0, 3, 240, 300])) for _ in "ab"]
    through_lds, overwrites, exchanges = (rng.random() < chance for chance in (0.5, 0.2, 0.5))

    def body(gpu, src, dst):
        def window(data, side, patch=0):
            at = data + 300 + steps[side][0] * gpu.block_id.x + steps[side][1] * gpu.block_id.y
            view = la.make_naive_tensor_view(at, (4, 8), strides[side])
            return la.make_tile_window(view, (4, 8), (0, 0), PATCHES[patch])

        tile, last = la.load_tile(window(src, 0)), int(through_lds and exchanges)
        if overwrites:  # so the load cannot wait
            la.store_tile(window(src, 0), la.tile_elementwise(lambda v: v + 1, tile))
        if through_lds:
            relay = la.make_naive_tensor_view(gpu.lds(40, "int32"), (4, 8), (9, 1), address_space="lds")
            la.store_tile(la.make_tile_window(relay, (4, 8), (0, 0), PATCHES[0]), tile)
            gpu.block_sync_lds()
            tile = la.load_tile(la.make_tile_window(relay, (4, 8), (0, 0), PATCHES[last]))
        la.store_tile(window(dst, 1, last), tile)

    return la.kernel(body).launch("int32", "int32", grid=(rng.randint(1, 5), rng.randint(1, 3)), block=4)


def memory_after(program, is_in_place):
    src = np.arange(SIZE, dtype=np.int32)
    dst = src[7:] if is_in_place else np.full(SIZE, -1, np.int32)
    execute.run(program, {"src": src, "dst": dst})
    return src.tolist(), dst.tolist()


def test_one_pass_leaves_what_three_do(monkeypatch):
    taken, copy = [], strided.copy
    monkeypatch.setattr(strided, "_LEAST_ELEMENTS", 0)
    monkeypatch.setattr(strided, "copy", lambda *arguments: taken.append(copy(*arguments)) or taken[-1])
    for seed in range(70):
        program, is_in_place = random_copy(random.Random(seed)).program(), seed % 8 == 0
        fast = memory_after(program, is_in_place)
        with monkeypatch.context() as patch:
            patch.setattr(execute, "ConstantMemory", memory.Memory)
            assert fast == memory_after(program, is_in_place), seed
    assert sum(taken) >= 10
