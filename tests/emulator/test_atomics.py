"""Atomics with many threads at one address, against a loop over the threads."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.support.ieee import decode, encode
from tests.support.instructions import BLOCK, THREADS, attempt, words
from tests.support.llvm_evaluation import signed


def as_int(word):
    return signed(word, 32)


def on_floats(function):
    return lambda old, b: encode(
        function(decode(old, "float"), decode(encode(as_int(b), "float"), "float")), "float"
    )


# In the order of the fixture's rows.
UPDATES = [
    lambda old, b: old + b,
    lambda old, b: old - b,
    lambda old, b: min(old, b, key=as_int),
    lambda old, b: max(old, b, key=as_int),
    min,
    max,
    lambda old, b: old & b,
    lambda old, b: old | b,
    lambda old, b: old ^ b,
    lambda old, b: b,
    lambda old, b: 0 if old >= b % 8 else old + 1,
    lambda old, b: b % 8 if old == 0 or old > b % 8 else old - 1,
    lambda old, b: b >> 1 & 1 if old == b & 1 else old,
    on_floats(lambda old, b: old + b),
    on_floats(max),
    lambda old, b: ~(old & b),
]


@pytest.mark.parametrize("space", ["global", "lds"])
@pytest.mark.parametrize("addresses", [1, 3, 64])
def test_threads_take_turns(space, addresses):
    places, operands = words(0)[0] % addresses, words(0)[1]
    start = words(1, 1, 64)[0]
    start[12], start[13:15] = start[12] % 2, (start[13:15] % 1000).astype(np.float32).view(np.uint32)
    run, found, after = attempt(f"{space}_atomics", "gfx942", places, operands, start)
    assert not run.faults
    for row, update in enumerate(UPDATES):
        cells = start[row].tolist()
        for thread, (place, operand) in enumerate(zip(places.tolist(), operands.tolist())):
            if space == "lds" and thread % BLOCK == 0:
                cells = start[row].tolist()
            assert found[thread, row] == cells[place], (row, thread)
            cells[place] = update(cells[place], operand) % 2**32
        assert after[row].tolist() == (cells if space == "global" else start[row].tolist())


@pytest.mark.parametrize("addresses", [1, 32])
def test_other_types_round_at_every_turn(addresses):
    operands = words(0, 1, 2)[0].view(np.uint64)
    run, _, after = attempt(
        "other_atomics", "gfx942", np.arange(THREADS, dtype=np.uint32) % addresses, operands
    )
    assert not run.faults
    np.testing.assert_array_equal(
        after[0].view(np.uint64)[:addresses], operands.reshape(-1, addresses).sum(axis=0)
    )
    addends = [
        np.float64([0.1]),
        np.float16([9]),
        np.array([3], bfloat16),
        np.float16([9, 1]),
        np.array([3, 1], bfloat16),
    ]
    for row, addend in enumerate(addends, 1):
        total = np.zeros_like(addend)
        for _ in range(THREADS // addresses):
            total += addend
        assert after[row].view(addend.dtype)[: addresses * len(addend)].tolist() == total.tolist() * addresses
