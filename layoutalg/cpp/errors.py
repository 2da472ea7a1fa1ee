"""The ways in which reading C++ stops, and the limits on its input."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from shlex import quote

from layoutalg.errors import LayoutError
from layoutalg.place import Place
from layoutalg.text import printable

MAX_FILE_BYTES = 4 * 2**20
MAX_TOKENS = 2_000_000  # of a file with all that it includes
MAX_MACRO_TOKENS = 200_000  # made by macros
MAX_INCLUDE_DEPTH = 64
MAX_NESTING = 200  # of brackets, statements, declarations and macro calls
MAX_DEPTH = 2_000  # of expressions and calls under evaluation
MAX_STEPS = 200_000  # for one layout
MAX_PARTS = 10_000  # of one type, sequence, tuple or symbolic size
_MOST_NEEDS_SHOWN = 200
# How the compiler's refusals end for a function and a variable that are only declared.
NO_BODY, NO_VALUE = "whose body is not in this file", "which is defined elsewhere"


class CppError(LayoutError):
    """A fault in C++ text. The evaluator fills in `place` if the code that raised it knew none."""

    def __init__(self, reason: str, place: Place | None = None) -> None:
        super().__init__(reason)
        self.reason = "\n".join(map(printable, reason.split("\n")))
        self.place = place

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}" if self.place else self.reason


class Unsupported(CppError):
    """C++ outside the subset, or text that is not C++."""


class NoMatch(Unsupported):
    """A substitution failure, which in a template's signature only rules that template out.

    It is raised only where C++ certainly has no such member or overload, never for what the reader lacks.
    """


class LimitExceeded(CppError):
    """Input past one of the limits above."""


class Rejected(CppError):
    """The compiler would refuse these sizes: an assertion fails, or a constant cannot be computed."""

    def __init__(self, reason: str, place: Place | None = None, rule: str = "compiles") -> None:
        super().__init__(reason, place)
        self.rule = rule
        self.in_constant = False  # it arose in a constant, which is computed even where it is not used
        self.is_selector = False  # the assertion tests flags and types, and no size

    def doubted(self, where: str) -> Unsupported:
        """For a place where the compiler might let it pass."""
        return Unsupported(f"{where}: {self.reason}", self.place)


@dataclass(frozen=True)
class Need:
    """A binding that was not given. `kind` is the placeholder shown for its value."""

    name: str
    kind: str = "INT"
    certain: bool = True  # False if only a branch that may not be taken reads it
    example: str = ""  # a value of its type, where only the code tells one


class Missing(CppError):
    """Bindings without which evaluation cannot go on."""

    def __init__(self, needs: Iterable[Need], place: Place | None = None, advice: str = "") -> None:
        self.advice = advice
        self.needs: dict[str, Need] = {}
        for need in islice(needs, _MOST_NEEDS_SHOWN):
            if need.name not in self.needs or (need.certain and not self.needs[need.name].certain):
                self.needs[need.name] = need
        reason = f"missing bindings; add {self._flags(certain=True)}"
        if branch_flags := self._flags(certain=False):
            reason += f"\nDepending on those, also {branch_flags}"
        super().__init__(reason + advice, place)

    def _flags(self, certain: bool) -> str:
        needs = [need for need in self.needs.values() if need.certain == certain]
        return " ".join(f"-D {quote(need.name)}={need.kind}" for need in needs)

    def joined(self, other: "Missing | None") -> "Missing":
        if other is None or other is self or len(self.needs) == _MOST_NEEDS_SHOWN:
            return self
        return Missing([*self.needs.values(), *other.needs.values()], self.place, self.advice or other.advice)
