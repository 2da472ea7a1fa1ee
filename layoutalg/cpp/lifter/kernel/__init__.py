"""Lifts a compiled launch to kernel programs, from optimised IR and at the level of one thread.

- `launches` runs the `host` and then the `device`, once for each of the `cases` that branches on sizes make.
- `machine` and `scalars` give instructions their meaning: on `integers`, with `threads`, `ranges` and
  `magic`, and on `data` and `floats`. `claims` writes down what they rely on.
- `control` turns branches into `guards`, `loops` and `carried` count rounds, and `accesses` and
  `assembly` move vectors.
"""

from layoutalg.cpp.lifter.kernel.api import accepted, lift, overflowing
from layoutalg.cpp.lifter.kernel.values import NotLifted

__all__ = ["NotLifted", "accepted", "lift", "overflowing"]
