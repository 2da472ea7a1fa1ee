"""How a caller watches the accesses of a run."""

from typing import NamedTuple

from layoutalg.emulator.batch import Batch, Mask, Site
from layoutalg.emulator.history import Operation
from layoutalg.emulator.regions import Region
from layoutalg.llvm.values import Array


class Access(NamedTuple):
    """One instruction's accesses to one region, as an observer and the race finder are told of them."""

    site: Site
    region: Region
    operation: Operation
    length: int
    offsets: Array
    mask: Mask
    batch: Batch
    is_piece: bool = False  # of a vector that is only partly in range
    is_transposing: bool = False


class Observer:
    def begin(self, launch: int) -> None:
        """The launch with this number starts, or starts again."""

    def see(self, access: Access) -> None:
        raise NotImplementedError
