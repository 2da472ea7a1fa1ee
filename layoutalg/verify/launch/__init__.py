"""What must hold of a traced program, as claims. Importing this registers every such property."""

from layoutalg.verify.launch import accesses, results, sharing
from layoutalg.verify.launch.registry import PROGRAM_PROPERTIES

__all__ = ["PROGRAM_PROPERTIES", "accesses", "results", "sharing"]
