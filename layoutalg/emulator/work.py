"""Work is counted, not timed, so that a run ends alike on every computer. A unit is about a microsecond."""

import numpy as np

from layoutalg.emulator.unset import Unset, Value

BASE_WORK = 9_000_000  # for one run of a loop, or one recursion; each byte of memory adds a unit
ADDRESS_WORK, ACCESS_WORK, LAUNCH_WORK = 40, 150, 500
BYTES_FOR_A_UNIT = 2000


def step_work(result: Value) -> int:
    if isinstance(result, Unset):
        return 3 * step_work(result.bits)
    return 4 + result.nbytes // BYTES_FOR_A_UNIT if isinstance(result, np.ndarray) else 1
