"""What must hold of a traced program, as claims. Importing this registers every such property."""

from layoutalg.verify.trusted.kernel import accesses, block_maps, races, results
from layoutalg.verify.trusted.kernel.registry import PROGRAM_PROPERTIES

__all__ = ["PROGRAM_PROPERTIES", "accesses", "block_maps", "races", "results"]
