"""What every transform shares: argument checks and CK's members, derived from `lower` and `unmasked`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from layoutalg.errors import LayoutError
from layoutalg.expr import sizes as size
from layoutalg.expr.conditions import Condition, at_least
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import Substitution

UNKNOWN = -1  # CK's mark for a vector length or stride that it knows nothing about
Index = tuple[Any, ...]
VectorClaim = tuple[tuple[int, ...], tuple[int, ...]]
TRANSFORM_KINDS: dict[str, type[Transform]] = {}


@dataclass(frozen=True, eq=False, repr=False)
class Transform:
    """Fields are the arguments of CK's factory, in order; `__post_init__` checks them by their types."""

    kind: ClassVar[str]
    lower_count: ClassVar[int] = 1
    keeps_vector_claim: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            TRANSFORM_KINDS[cls.kind] = cls

    def __post_init__(self) -> None:
        for field in fields(self):
            convert = _ARGUMENT_TYPES[str(field.type)]
            value = convert(getattr(self, field.name), f"{self.kind}'s {field.name}")
            object.__setattr__(self, field.name, value)
        self._check_arguments()
        for length in (*self.upper_lengths, *(self.lower_lengths or ())):
            if isinstance(length, int) and length < 0:
                raise LayoutError(f"{self!r} has a length of {length}; a length cannot be negative")

    def _check_arguments(self) -> None:
        """Refuse what is meaningless, beyond wrong types and negative lengths."""

    @property
    def arguments(self) -> tuple[Any, ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    @property
    def upper_lengths(self) -> tuple[Size, ...]:
        raise NotImplementedError

    @property
    def lower_lengths(self) -> tuple[Size, ...] | None:
        """The lengths that the transform was told its lower dimensions have. CK never checks them."""
        return None

    def lower(self, upper: Index) -> Index:
        raise NotImplementedError

    def unmasked(self, upper: Index) -> Any:
        return True

    @property
    def masked_sides(self) -> tuple[bool, bool]:
        """Whether `unmasked` refuses lower indices below 0, and those at or past the low length."""
        return False, False

    def inverse(self) -> Transform | None:
        """A transform that takes `lower(upper)` back to `upper`, for each index within the upper lengths.

        None if that depends on the arguments, as it does for strides, a modulus or a table.
        """
        return None

    def nonnegative_operands(self, upper: Index) -> Index:
        """What enters a division or xor. Below zero, CK's arithmetic parts from exact arithmetic."""
        return ()

    def intermediates(self, upper: Index) -> Index:
        """The products and partial sums that CK forms on its way to the lower index."""
        return ()

    def derived_sizes(self) -> tuple[Size, ...]:
        """The products of sizes that CK stores beside the arguments."""
        return ()

    def existence(self) -> list[Condition]:
        """What must hold of symbolic sizes for the transform to be buildable."""
        return [at_least(length, 0) for length in (*self.upper_lengths, *(self.lower_lengths or ()))]

    def substituted(self, replace: Substitution) -> Self:
        return type(self)(*size.substitute_sizes(self.arguments, replace))

    def get_num_of_upper_dimension(self) -> int:
        return len(self.upper_lengths)

    def get_num_of_lower_dimension(self) -> int:
        return self.lower_count

    def get_upper_lengths(self) -> tuple[Any, ...]:
        return size.public_sizes(self.upper_lengths)

    def calculate_lower_index(self, idx_up: Sequence[Any]) -> Index:
        return public_index(self.lower(self._upper_index(idx_up, "idx_up")))

    def update_lower_index(
        self, idx_diff_up: Sequence[Any], idx_low: Sequence[Any], idx_up: Sequence[Any]
    ) -> tuple[Index, Index]:
        """Move `idx_low` along with a step that took the upper index to `idx_up`: (its step, its value)."""
        old = as_index(idx_low, "idx_low", self.get_num_of_lower_dimension())
        step = self.lower_step(
            self._upper_index(idx_diff_up, "idx_diff_up"), old, self._upper_index(idx_up, "idx_up")
        )
        return public_index(step), public_index([value + change for value, change in zip(old, step)])

    def lower_step(self, upper_step: Index, old_lower: Index, upper: Index) -> Index:
        return tuple(new - old for new, old in zip(self.lower(upper), old_lower))

    def is_valid_upper_index_mapped_to_valid_lower_index(self, idx_up: Sequence[Any]) -> Any:
        unmasked = self.unmasked(self._upper_index(idx_up, "idx_up"))
        return size.public_condition(unmasked) if isinstance(unmasked, Condition) else unmasked

    def is_valid_upper_index_always_mapped_to_valid_lower_index(self) -> bool:
        return not any(self.masked_sides)

    def is_known_at_compile_time(self) -> bool:
        return size.is_static(*self.sizes())

    def sizes(self) -> list[Size]:
        groups = [value if isinstance(value, tuple) else (value,) for value in self.arguments]
        return [value for group in groups for value in group if not isinstance(value, bool)]

    def calculate_upper_dimension_safe_vector_length_strides(
        self, lengths: Sequence[int], strides: Sequence[int]
    ) -> VectorClaim:
        """CK's vector claim above this transform, given the one below. It is not always safe."""
        count = self.get_num_of_lower_dimension()
        return self.upper_claim(
            size.as_integers(lengths, "vector lengths", count), size.as_integers(strides, "strides", count)
        )

    def upper_claim(self, lengths: tuple[int, ...], strides: tuple[int, ...]) -> VectorClaim:
        if self.keeps_vector_claim:
            return lengths, strides
        unknown = (UNKNOWN,) * len(self.upper_lengths)
        return unknown, unknown

    def _upper_index(self, index: Sequence[Any], what: str) -> Index:
        return as_index(index, f"{self.kind}'s {what}", len(self.upper_lengths))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Transform):
            return NotImplemented
        return (self.kind, size.size_key(self.arguments)) == (other.kind, size.size_key(other.arguments))

    def __hash__(self) -> int:
        return hash((self.kind, self.arguments))

    def __repr__(self) -> str:
        shown = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(self)
            if field.type != "bool" or getattr(self, field.name) != field.default
        ]
        return f"{self.kind}({', '.join(shown)})"


def as_index(index: Any, what: str, count: int) -> Index:
    """Each entry is an integer, a symbolic expression or a NumPy array of integers."""
    entries = size.as_sequence(index, what, count)
    return tuple(
        entry if getattr(entry, "ndim", 0) else size.as_size(entry, f"{what}[{place}]")
        for place, entry in enumerate(entries)
    )


def public_index(index: Sequence[Any]) -> Index:
    return tuple(int(entry) if isinstance(entry, int) else size.public(entry) for entry in index)


def _as_flag(value: Any, what: str) -> bool:
    if not isinstance(value, int) or value not in (0, 1):
        raise LayoutError(f"{what} must be True or False, not {value!r}")
    return bool(value)


def _as_table(values: Any, what: str) -> tuple[int, ...]:
    entries = size.as_sequence(values, what)
    return tuple(size.as_integer(entry, f"each of {what}") for entry in entries)


_ARGUMENT_TYPES: dict[str, Any] = {
    "Size": size.as_size,
    "tuple[Size, ...]": size.as_sizes,
    "bool": _as_flag,
    "tuple[int, ...]": _as_table,
}
