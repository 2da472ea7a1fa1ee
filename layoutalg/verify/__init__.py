"""Prove or refute properties of layouts, for known sizes or for all.

>>> import layoutalg as la
>>> rows = la.make_naive_tensor_descriptor((64, 32), (33, 1))
>>> injective(rows)
proved: injective (by rules)
>>> print(bijective(rows).counterexample)
No valid index reaches offset 32.
"""

from layoutalg.verify.api import (
    aligned,
    bijective,
    equivalent,
    fits_index_type,
    injective,
    padding_valid,
    vector_safe,
    widest_safe_vector,
)
from layoutalg.verify.trusted.certificate import Certificate
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

__all__ = [
    "Certificate",
    "Counterexample",
    "Status",
    "Verdict",
    "aligned",
    "bijective",
    "equivalent",
    "fits_index_type",
    "injective",
    "padding_valid",
    "vector_safe",
    "widest_safe_vector",
]
