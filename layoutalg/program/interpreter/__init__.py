"""Runs any traced program on NumPy arrays, many blocks at a time.

Arrays are shaped (blocks, slots), a slot being one vector of one thread.

- `split` evaluates an index expression as a part for the block plus a part for the slot.
- `plan` holds what an access does in every block; `memory` moves the data.
- `gather` and `values` keep tiles as reorderings of what was loaded, composed once and applied once.
- `strided` copies such a tile straight from one argument to another, where both sides are boxes.
- `schedule` cuts the launch into chunks of blocks and phases between barriers; `execute` runs those.
"""

from layoutalg.program.interpreter.execute import run, run_access

__all__ = ["run", "run_access"]
