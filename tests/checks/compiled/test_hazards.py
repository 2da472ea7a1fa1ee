"""Kernels that equal their reference on paper, of which only some do on a GPU."""

from math import exp, sqrt

import pytest

from layoutalg.cpp.lifter.kernel.values import NotLifted
from tests.checks.compiled.support import KERNELS, is_proved_unaided
from tests.support.compiling import launch_of


def lower_softmax(x, y, out, M, N):
    assert len(x) >= M * N
    for m in range(M):
        total = sum(exp(x[m * N + j]) if j <= m else 0 for j in range(N))
        for n in range(N):
            out[m * N + n] = exp(x[m * N + n]) / total if n <= m else 0


def strictly_lower_softmax(x, y, out, M, N):
    assert len(x) >= M * N
    for m in range(M):
        total = sum(exp(x[m * N + j]) if j < m else 0 for j in range(N))
        for n in range(N):
            out[m * N + n] = exp(x[m * N + n]) / total if n < m else 0


def masked_times_root(x, y, out, M, N):
    assert len(x) >= M * N and len(y) >= N
    for m in range(M):
        total = sum(exp(x[m * N + j]) if j <= m else 0 for j in range(N))
        for n in range(N):
            out[m * N + n] = exp(x[m * N + n]) / total * sqrt(y[n]) if n <= m else 0


def divided_behind_mask(x, y, out, M, N):
    assert len(x) >= M * N and len(y) >= N
    for m in range(M):
        out[m] = sum(x[m * N + j] / y[j] / y[j] if j <= m else 0 for j in range(N))


def late_window(x, y, out, M, N):
    assert len(x) >= M * N and len(y) >= N
    for m in range(M):
        total = sum(exp(x[m * N + j]) if m - 3000 <= j else 0 for j in range(N))
        out[m] = sum(exp(x[m * N + j]) / total * y[j] if m - 3000 <= j else 0 for j in range(N))


def prefix_sums(x, y, out, M, N):
    assert len(x) >= M * N and M <= N
    for m in range(M):
        out[m] = sum(x[m * N + j] for j in range(m + 1))


def largest_by_choice(x, y, out, M, N):
    for m in range(M):
        out[m] = max(x[m * N + j] for j in range(N))


def largest_magnitude(x, y, out, M, N):
    for m in range(M):
        out[m] = max(abs(x[m * N + j]) for j in range(N))


def softmax_from_lowest(x, y, out, M, N):
    for m in range(M):
        total = sum(exp(x[m * N + j]) for j in range(N))
        for n in range(N):
            out[m * N + n] = exp(x[m * N + n]) / total


def copy(x, out):
    for i in range(64):
        out[i] = x[i]


def is_proved(function, reference):
    launch = launch_of(KERNELS.with_name("hazards.cpp"), function, reference=reference)
    try:
        return is_proved_unaided(launch.assuming(*(f"{size} <= 4096" for size in launch.size_symbols)))
    except NotLifted:
        return False


@pytest.mark.parametrize(
    "reference", [lower_softmax, prefix_sums, largest_by_choice, largest_magnitude, softmax_from_lowest]
)
def test_a_row_that_has_no_nan_is_proved(reference):
    assert is_proved(reference.__name__, reference)


@pytest.mark.parametrize(
    "reference", [strictly_lower_softmax, masked_times_root, divided_behind_mask, late_window]
)
def test_a_nan_behind_a_mask_is_not_proved(reference):
    assert not is_proved(reference.__name__, reference)


@pytest.mark.parametrize("function", ["waited", "waited_copy"])
def test_a_load_that_is_waited_for_is_proved(function):
    assert is_proved(function, copy)


@pytest.mark.parametrize(
    "function",
    [
        "not_waited",
        "one_left_pending",
        "barrier_as_wait",
        "barrier_as_wait_for_copy",
        "unused_load",
        "stored_in_the_same_text",
        "offset_overwritten",
    ],
)
def test_a_load_that_may_land_late_is_not_proved(function):
    assert not is_proved(function, copy)
