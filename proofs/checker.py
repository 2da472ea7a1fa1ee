"""Turns a lemma into SMT-LIB problems, and has z3 and cvc5 each refute every one.

Nothing here comes from layoutalg, so a fault in its arithmetic cannot vouch for itself.
"""

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import cvc5
import z3  # type: ignore[import-untyped]

BITS = 64
POWERS_OF_TWO = [2**exponent for exponent in range(BITS - 1)]
_MILLISECONDS = 60_000

Meanings = Mapping[str, Callable[..., Any]]  # by the name of an `ast` operator or of a function


@dataclass(frozen=True)
class Lemma:
    """For all integers `variables`: if all of `given` hold, so do all of `then`.

    `steps` lead there. One that calls an earlier lemma, as `quotient(x, d, 0)`, brings in that instance
    of it. Any other is a statement, which is proved before it is used.
    """

    name: str
    variables: str
    given: Sequence[str]
    then: Sequence[str]
    steps: Sequence[str] = ()

    @property
    def uses_xor(self) -> bool:
        return any("^" in statement for statement in (*self.given, *self.then))


class RealLemma(Lemma):
    """The same, for all real numbers."""


def read(statement: str | ast.expr, values: Mapping[str, Any], meanings: Meanings) -> Any:
    """A statement in Python's syntax, with the given meaning for each name and operator."""
    node = ast.parse(statement, mode="eval").body if isinstance(statement, str) else statement

    def apply(operator: object, *operands: ast.expr) -> Any:
        name = operator if isinstance(operator, str) else type(operator).__name__
        return meanings[name](*(read(operand, values, meanings) for operand in operands))

    match node:
        case ast.Name(name):
            return values[name]
        case ast.Constant(int(number)) | ast.BinOp(ast.Constant(2), ast.Pow(), ast.Constant(int(number))):
            return meanings["number"](number if isinstance(node, ast.Constant) else 2**number)
        case ast.BinOp(left, operator, right):
            return apply(operator, left, right)
        case ast.UnaryOp(operator, operand):
            return apply(operator, operand)
        case ast.BoolOp(operator, operands):
            return apply(operator, *operands)
        case ast.Compare(first, relations, rest):
            tests = [apply(relation, *pair) for relation, pair in zip(relations, pairwise([first, *rest]))]
            return reduce(meanings["And"], tests)
        case ast.Call(ast.Name(function), arguments, []):
            return apply(function, *arguments)
    raise ValueError(f"a lemma cannot say {ast.unparse(node)}")


def _prefix(**operators: str) -> dict[str, Callable[..., str]]:
    def written(operator: str) -> Callable[..., str]:
        return lambda *operands: f"({operator} {' '.join(operands)})"

    return {name: written(operator) for name, operator in operators.items()}


def _logic(number: Callable[[int], str]) -> dict[str, Callable[..., str]]:
    def is_power_of_two(value: str) -> str:
        return f"(or {' '.join(f'(= {value} {number(power)})' for power in POWERS_OF_TWO)})"

    connectives = _prefix(And="and", Or="or", Not="not", Eq="=", NotEq="distinct", iff="=")
    return {**connectives, "number": number, "is_power_of_two": is_power_of_two}


def _vector(number: int) -> str:
    if number >= 2 ** (BITS - 1):
        raise ValueError(f"{number} does not fit {BITS} signed bits")
    return f"(_ bv{number} {BITS})"


# Signed, and without arithmetic, so that on values that fit each operator agrees with the integers' own.
_VECTORS = _logic(_vector) | _prefix(BitXor="bvxor", Lt="bvslt", LtE="bvsle", Gt="bvsgt", GtE="bvsge")
_ARITHMETIC = _prefix(Add="+", Sub="-", USub="-", Mult="*", Lt="<", LtE="<=", Gt=">", GtE=">=")
_INTEGERS = _logic(str) | _ARITHMETIC | _prefix(BitXor="bitxor")
_FUNCTIONS = "".join(f"(declare-fun {name} (Int Int) Int)" for name in ("quo", "rest", "bitxor"))


class _Integers:
    """Reads statements over the integers, and defines each quotient and remainder that it meets."""

    def __init__(self, names: Sequence[str]) -> None:
        self.values = {name: name for name in names}
        self.definitions: dict[str, None] = {}
        self.meanings: dict[str, Callable[..., str]] = _INTEGERS | {
            "is_positive": lambda p: f"(ite (> {p} 0) 1 0)",
            "FloorDiv": lambda x, d: self._divided(x, d)[0],
            "Mod": lambda x, d: self._divided(x, d)[1],
        }

    def __call__(self, statement: str | ast.expr, values: Mapping[str, str] | None = None) -> str:
        return str(read(statement, values or self.values, self.meanings))

    def _divided(self, x: str, d: str) -> tuple[str, str]:
        """Division rounds down, and a quotient by 0 is 0."""
        q, r = f"(quo {x} {d})", f"(rest {x} {d})"
        above, below = f"(and (<= 0 {r}) (< {r} {d}))", f"(and (< {d} {r}) (<= {r} 0))"
        by_sign = f"(ite (> {d} 0) {above} (ite (< {d} 0) {below} (= {q} 0)))"
        self.definitions[f"(and (= {x} (+ (* {d} {q}) {r})) {by_sign})"] = None
        return q, r

    def instance(self, lemma: Lemma, arguments: Sequence[ast.expr]) -> str:
        values = dict(zip(lemma.variables.split(), map(self, arguments), strict=True))
        given, then = (" ".join(self(part, values) for part in side) for side in (lemma.given, lemma.then))
        return f"(=> (and true true {given}) (and true {then}))"

    def problem(self, known: Sequence[str], goal: str) -> str:
        declared = _declarations("QF_UFNIA", list(self.values), "Int") + _FUNCTIONS
        return declared + _denial([*self.definitions, *known], goal)


class _Reals(_Integers):
    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self.meanings = _logic(lambda number: f"{number}.0") | _ARITHMETIC | _prefix(choice="ite")
        self.meanings |= {
            "max": lambda a, b: f"(ite (< {a} {b}) {b} {a})",
            "min": lambda a, b: f"(ite (< {a} {b}) {a} {b})",
            "inverse": self._inverse,
        }
        self._inverses: dict[str, str] = {}

    def _inverse(self, x: str) -> str:
        name = self._inverses.setdefault(x, f"inverse{len(self._inverses)}")
        self.definitions[f"(ite (= {x} 0.0) (= {name} 0.0) (= (* {name} {x}) 1.0))"] = None
        return name

    def problem(self, known: Sequence[str], goal: str) -> str:
        declared = _declarations("QF_NRA", [*self.values, *self._inverses.values()], "Real")
        return declared + _denial([*self.definitions, *known], goal)


def _declarations(logic: str, names: Sequence[str], sort: str) -> str:
    return f"(set-logic {logic})" + "".join(f"(declare-const {name} {sort})" for name in names)


def _denial(known: Sequence[str], goal: str) -> str:
    return "".join(f"(assert {fact})" for fact in (*known, f"(not {goal})"))


def problems(lemma: Lemma, earlier: Sequence[Lemma]) -> Iterator[tuple[str, str]]:
    """(statement, SMT-LIB that denies it). The lemma holds if none of them has a solution."""
    names = lemma.variables.split()
    integers = (_Reals if isinstance(lemma, RealLemma) else _Integers)(names)
    known = [integers(premise) for premise in lemma.given]
    if lemma.uses_xor:
        yield from _vector_problems(lemma, integers, known)
        return
    usable = {other.name: other for other in earlier}
    for statement in (*lemma.steps, *lemma.then):
        match ast.parse(statement, mode="eval").body:
            case ast.Call(ast.Name(name), arguments) if name in usable:
                known.append(integers.instance(usable[name], arguments))
            case node:
                goal = integers(node)
                yield statement, integers.problem(known, goal)
                known.append(goal)


def _vector_problems(lemma: Lemma, integers: _Integers, known: Sequence[str]) -> Iterator[tuple[str, str]]:
    """First, over the integers, that the premises keep every variable within the vectors."""
    for name in integers.values:
        fits = f"-2**{BITS - 1} <= {name} < 2**{BITS - 1}"
        yield fits, integers.problem(known, integers(fits))
    declared = _declarations("QF_BV", list(integers.values), f"(_ BitVec {BITS})")
    given = [read(premise, integers.values, _VECTORS) for premise in lemma.given]
    for statement in lemma.then:
        yield statement, declared + _denial(given, read(statement, integers.values, _VECTORS))


def ask_z3(problem: str) -> str:
    solver = z3.Solver()
    solver.set(timeout=_MILLISECONDS)
    solver.from_string(problem)
    return str(solver.check())


def ask_cvc5(problem: str) -> str:
    solver = cvc5.Solver(cvc5.TermManager())
    solver.setOption("tlimit-per", str(_MILLISECONDS))
    solver.setOption("nl-ext-tplanes", "true")
    parser = cvc5.InputParser(solver)
    parser.setStringInput(cvc5.InputLanguage.SMT_LIB_2_6, problem, "lemma")
    while not (command := parser.nextCommand()).isNull():
        if complaint := command.invoke(solver, parser.getSymbolManager()):
            raise ValueError(complaint)
    return str(solver.checkSat())


SOLVERS = {"z3": ask_z3, "cvc5": ask_cvc5}


def unproved(lemma: Lemma, earlier: Sequence[Lemma], solver: str) -> list[str]:
    """The statements of the lemma that this solver does not prove."""
    return [
        statement for statement, problem in problems(lemma, earlier) if SOLVERS[solver](problem) != "unsat"
    ]
