"""Conditions as an SMT-LIB problem over the integers.

Each integer solution of the conditions solves the problem, so "unsat" is a proof. The converse fails
only for an xor of wide operands, which is left partly free, and in the linear encoding; callers replay every
solution.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from layoutalg.expr.conditions import POWERS_OF_TWO, Condition, Junction, Literal
from layoutalg.expr.polynomials import is_choice
from layoutalg.expr.terms import Atom, Expr, Monomial, Operation, Symbol, by_key


@dataclass(frozen=True)
class Encoding:
    """How operations are written. Solvers win different cases with each."""

    fresh_digits: bool = False  # a quotient and remainder are unknowns, instead of `div` and `mod`
    xor_bits: int = 8  # an xor is exact for operands in [-2**bits, 2**bits)
    is_linear: bool = False  # each product is an unknown of its own, so only "unsat" means anything


class Problem:
    def __init__(self, conditions: Sequence[Condition], encoding: Encoding) -> None:
        atoms = set().union(*(condition.atoms for condition in conditions))
        for atom in tuple(atoms):
            if isinstance(atom, Operation) and atom.operator in ("//", "%"):
                atoms.update(Operation(operator, atom.left, atom.right) for operator in ("//", "%"))
        # Numbered names cannot collide with each other, whatever users call their symbols.
        self.names: dict[Atom, str] = {a: f"v{n}" for n, a in enumerate(sorted(atoms, key=by_key))}
        self.symbols = [atom for atom in self.names if isinstance(atom, Symbol)]
        self._encoding = encoding
        self._products: dict[str, None] = {}
        self._lines = [f"(declare-const {name} Int)" for name in self.names.values()]
        if any(isinstance(atom, Operation) and atom.operator == "^" for atom in atoms):
            self._lines.append("(declare-fun bitxor (Int Int) Int)")
        for atom in self.names:
            if isinstance(atom, Operation):
                self._define(atom)
        self._lines += sorted({f"(assert {self._formula(condition)})" for condition in conditions})
        products = [f"(declare-const {name} Int)" for name in sorted(self._products)]
        self.text = "\n".join(["(set-logic ALL)", *products, *self._lines, "(check-sat)"])

    def _term(self, expr: Expr) -> str:
        terms = []
        for monomial, coefficient in expr.sorted_terms():
            factors = [self.names[atom] for atom in monomial]
            if self._encoding.is_linear and len(monomial) > 1:
                factors = [self._product(monomial)]
            terms.append(_apply("*", factors if coefficient == 1 else [_number(coefficient), *factors], "1"))
        return _apply("+", terms, "0")

    def _product(self, monomial: Monomial) -> str:
        """A factor that is 1 or 0 keeps its meaning."""
        choices = [f"(= {self.names[atom]} 1)" for atom in monomial if is_choice(atom)]
        others = [self.names[atom] for atom in monomial if not is_choice(atom)]
        name = "_".join(others) or "1"
        self._products |= {name: None} if len(others) > 1 else {}
        return f"(ite {_apply('and', choices, 'true')} {name} 0)" if choices else name

    def _formula(self, condition: Condition) -> str:
        if isinstance(condition, Junction):
            parts = sorted(map(self._formula, condition.parts))
            return _apply("and", parts, "true") if condition.needs_all else _apply("or", parts, "false")
        assert isinstance(condition, Literal)
        if condition.relation.startswith("!"):
            return f"(not {self._formula(~condition)})"
        term = self._term(condition.expr)
        if condition.relation == "pow2":
            return f"(let ((x {term})) (or {' '.join(f'(= x {power})' for power in POWERS_OF_TWO)}))"
        return f"({'>=' if condition.relation == '>=' else '='} {term} 0)"

    def _define(self, atom: Operation) -> None:
        name, left, right = self.names[atom], self._term(atom.left), self._term(atom.right)
        if atom.operator == "//":
            self._define_division(atom, left, right)
        elif atom.operator == "^":
            self._define_xor(name, left, right)
        elif atom.operator == "[]":
            last = len(atom.table) - 1
            for place, value in enumerate(atom.table):
                tests = [f"(>= {left} {place})"] * (place > 0) + [f"(<= {left} {place})"] * (place < last)
                self._lines.append(
                    f"(assert (=> {_apply('and', tests, 'true')} (= {name} {_number(value)})))"
                )

    def _define_division(self, atom: Operation, x: str, d: str) -> None:
        q, r = self.names[atom], self.names[Operation("%", atom.left, atom.right)]
        whole = self._term(atom.right * atom.expr) if self._encoding.is_linear else f"(* {d} {q})"
        if self._encoding.fresh_digits:  # the quotient stays unbounded, as CK's leading digit is
            positive = f"(and (= {x} (+ {whole} {r})) (<= 0 {r}) (< {r} {d}))"
        else:
            positive = f"(and (= {q} (div {x} {d})) (= {r} (mod {x} {d})))"
        if (atom.right.constant or 0) > 0:
            self._lines.append(f"(assert {positive})")
            return
        negative = f"(and (= {x} (+ {whole} {r})) (>= 0 {r}) (> {r} {d}))"
        self._lines.append(f"(assert (=> (> {d} 0) {positive}))")
        self._lines.append(f"(assert (=> (< {d} 0) {negative}))")
        self._lines.append(f"(assert (=> (= {d} 0) (and (= {q} 0) (= {r} {x}))))")

    def _define_xor(self, name: str, left: str, right: str) -> None:
        bits = self._encoding.xor_bits
        weights = [2**bit for bit in range(bits)] + [-(2**bits)]  # two's complement
        sums = []
        for side in ("a", "b"):
            self._lines += [f"(declare-const {name}{side}{bit} Bool)" for bit in range(bits + 1)]
        for flag in ("{0}a{1}", "{0}b{1}", "(xor {0}a{1} {0}b{1})"):
            terms = [f"(ite {flag.format(name, bit)} {_number(w)} 0)" for bit, w in enumerate(weights)]
            sums.append(_apply("+", terms, "0"))
        narrow = " ".join(f"(<= {_number(-(2**bits))} {side} {2**bits - 1})" for side in (left, right))
        exact = " ".join(f"(= {value} {total})" for value, total in zip((left, right, name), sums))
        self._lines.append(f"(assert (= {name} (bitxor {left} {right})))")
        self._lines.append(f"(assert (=> (and {narrow}) (and {exact})))")


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


def _apply(operator: str, operands: Sequence[str], empty: str) -> str:
    if len(operands) > 1:
        return f"({operator} {' '.join(operands)})"
    return operands[0] if operands else empty
