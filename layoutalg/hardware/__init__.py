"""What a layout costs on AMD hardware: bank conflicts, cache lines, matrix instructions, LDS search."""

from layoutalg.hardware.banks import lds_instruction
from layoutalg.hardware.coalescing import global_traffic
from layoutalg.hardware.conflicts import bank_conflicts
from layoutalg.hardware.matrix import matrix_instruction, matrix_instructions
from layoutalg.hardware.matrix_fit import fits_instruction
from layoutalg.hardware.search import suggest_lds_layout

__all__ = [
    "bank_conflicts",
    "fits_instruction",
    "global_traffic",
    "lds_instruction",
    "matrix_instruction",
    "matrix_instructions",
    "suggest_lds_layout",
]
