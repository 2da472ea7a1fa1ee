"""The meaning of a reference's expressions: a number, a condition, a buffer, a range or a list."""

from __future__ import annotations

import ast
import builtins
import functools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from layoutalg import limits
from layoutalg.errors import LayoutError
from layoutalg.expr import terms
from layoutalg.expr.budget import LONG, Budget
from layoutalg.expr.conditions import COMPARISONS, FALSE, TRUE, Condition, as_condition, equal, within
from layoutalg.expr.sizes import Runtime
from layoutalg.expr.terms import ONE, ZERO, Expr, Symbol, entries_in, entry
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of
from layoutalg.program.reference_reader.formulas import (
    MAX_DEGREE,
    NOUGHT,
    Formulas,
    Number,
    Series,
    chosen,
    computed,
    constant,
    inputs_of,
    whole,
)
from layoutalg.program.reference_reader.reach import Touch
from layoutalg.program.reference_reader.signs import as_when, is_certain, solved
from layoutalg.program.reference_reader.source import at, quoted

_FUNCTIONS = {f.__name__: f for f in (range, len, sum, max, min, all, abs, int, float, math.exp, math.sqrt)}
_REDUCTIONS = {"sum": "add", "max": "maximum", "min": "minimum"}
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide"}
_RULE_OUT = "rule that out by a condition, or by an assertion before the loops"
_RELATIONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_ON_INTEGERS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": terms.maximum,
    "minimum": terms.minimum,
}


class Unusable(NamedTuple):
    """What a name holds when reading it is an error."""

    reason: str


class Outside(NamedTuple):
    """A module or a function from outside the reference."""

    thing: Any


def from_python(thing: Any) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(thing, numpy.generic):
        thing = thing.item()
    if isinstance(thing, bool):
        return as_condition(thing)
    return constant(thing) if type(thing) in (int, float, Runtime) else Outside(thing)


def arithmetic(name: str, a: Number, b: Number) -> Number:
    value = computed(name, a.value, b.value)
    if name not in _ON_INTEGERS or a.expr is None or b.expr is None:
        return Number(value)
    exact = whole(_ON_INTEGERS[name](a.expr, b.expr))
    return Number(value, exact.expr) if entries_in(a.expr.atoms | b.expr.atoms) else exact


def negative(x: Number) -> Number:
    if isinstance(x.value, ir.Constant) and x.expr is None:
        return constant(-float(x.value.value))
    if x.expr is not None and not entries_in(x.expr.atoms):
        return whole(-x.expr)
    return Number(computed("negative", x.value), None if x.expr is None else -x.expr)


def as_extreme(test: ast.expr, then: ast.expr, otherwise: ast.expr) -> str | None:
    """`a if a > b else b` is a maximum, and is the one way in which real numbers may be compared."""
    match test:
        case ast.Compare(left, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE() as sign], [right]):
            for order in ((left, right), (right, left)):
                if all(map(_is_same, order, (then, otherwise))):
                    return (
                        "maximum" if (order[0] is left) == isinstance(sign, ast.Gt | ast.GtE) else "minimum"
                    )
    return None


def _is_same(a: ast.expr, b: ast.expr) -> bool:
    return ast.unparse(a) == ast.unparse(b)


class Expressions:
    def __init__(self, function: FunctionType, arguments: dict[str, Any]) -> None:
        self.function, self.formulas = function, Formulas()
        own = (*function.__code__.co_varnames, *function.__code__.co_cellvars)
        self.names: dict[str, Any] = dict.fromkeys(own, Unusable("has no value yet")) | arguments
        self.loops: dict[Symbol, Expr] = {}
        self.where = self.assumed = TRUE
        self.cell: tuple[ir.Buffer, Expr] | None = None  # that the present statement writes
        self.reads: list[Touch] = []  # of any other cell
        self.entry_ranges: list[ir.EntryRange] = []
        self.unsigned = {b.name for b in arguments.values() if isinstance(b, ir.Buffer) and b.dtype[0] == "u"}
        self.budget = Budget(units=LONG)

    def is_certain(self, claim: Condition) -> bool:
        return is_certain(claim, self.assumed & self.where)

    def require(self, claim: Condition, fault: str, advice: str) -> None:
        """Where the claim fails, Python would raise, or would mean something else."""
        given = self.assumed & self.where
        if is_certain(claim, given):
            return
        for atom, name in entries_in(claim.atoms | given.atoms).items():
            given &= atom.expr >= 0 if name in self.unsigned else TRUE
            for each in (each for each in self.entry_ranges if each.buffer == name):
                given &= ~within(atom.left, each.count) | ((atom.expr >= each.low) & (atom.expr < each.high))
        if (answer := solved(given & ~claim, self.budget)) != "unsat":
            raise LayoutError(f"{fault}{as_when(answer)}; {advice}")

    @contextmanager
    def scope(self, condition: Condition = TRUE) -> Iterator[None]:
        """The names, loops and conditions that are added inside end with it."""
        saved = self.names, self.loops, self.where
        self.names, self.where = dict(self.names), self.where & condition
        yield
        self.names, self.loops, self.where = saved

    def enter(self, target: ast.expr, series: Series) -> Symbol:
        """Opens a loop in the present scope."""
        if not isinstance(target, ast.Name):
            raise LayoutError(f"a loop takes one name, not {quoted(target)}")
        index = self.formulas.new_index()
        self.loops = {**self.loops, index: series.length}
        limits.require_at_most(len(self.loops), limits.MAX_RANK, "nested loops")
        self.where &= (series.length > 0) & within(index.expr, series.length)
        self.names[target.id] = self.formulas.element(series, index.expr)
        return index

    def number(self, node: ast.expr) -> Number:
        return self._as_number(self.evaluate(node), node)

    def _as_number(self, thing: Any, node: ast.expr) -> Number:
        if isinstance(thing, Condition):
            return chosen(thing, constant(1), constant(0)) if thing.atoms else constant(int(thing is TRUE))
        return self._expect(thing, Number, node, "a number")  # type: ignore[no-any-return]

    def _expect(self, thing: Any, kind: type, node: ast.expr, what: str) -> Any:
        with at(node.lineno):
            if not isinstance(thing, kind):
                raise LayoutError(f"{quoted(node)} must be {what}")
        return thing

    def integer(self, node: ast.expr, known: Any = None) -> Expr:
        number = self.number(node) if known is None else self._as_number(known, node)
        if number.expr is not None:
            return number.expr
        with at(node.lineno):
            for carried in (buffer for buffer in inputs_of(number.value) if buffer.is_lds):
                raise LayoutError(f"`{carried.name}` is read in the loop that changes it")
            raise LayoutError(
                f"{quoted(node)} must be an integer made of sizes, indices and elements of integer buffers "
                "that are not written; to compare other numbers, use max or min"
            )

    def series(self, node: ast.expr) -> Series:
        return self._expect(self.evaluate(node), Series, node, "a range or a list")  # type: ignore[no-any-return]

    def test(self, node: ast.expr) -> Condition:
        if isinstance(node, ast.BoolOp):
            return self._joined(node, self.test)
        thing = self.evaluate(node)
        return thing if isinstance(thing, Condition) else ~equal(self.integer(node, thing), 0)

    def _joined(self, node: ast.BoolOp, test: Callable[[ast.expr], Condition]) -> Condition:
        is_and, undecided = isinstance(node.op, ast.And), TRUE
        for part in node.values:
            if undecided is not FALSE:
                with self.scope(undecided):
                    undecided &= test(part) if is_and else ~test(part)
        return undecided if is_and else ~undecided

    def evaluate(self, node: ast.expr) -> Any:
        with at(node.lineno):
            return self._evaluate(node)

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return from_python(number)
            case ast.Name(name):
                return self._named(name)
            case ast.Attribute(owner, name):
                module = self.evaluate(owner)
                if isinstance(module, Outside) and isinstance(module.thing, ModuleType):
                    return from_python(vars(module.thing).get(name))
            case ast.UnaryOp(ast.Not(), operand):
                return ~self.test(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.number(operand)
            case ast.UnaryOp(ast.USub(), operand):
                return negative(self.number(operand))
            case ast.BinOp(left, ast.FloorDiv() | ast.Mod() as sign, right):
                a, b = self.integer(left), self.integer(right)
                self.require(~equal(b, 0), f"{quoted(node)} may divide by zero", _RULE_OUT)
                return whole(a % b if isinstance(sign, ast.Mod) else a // b)
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(self.number(left), self.number(right).value)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return arithmetic(_OPERATORS[type(sign)], self.number(left), self.number(right))
            case ast.BoolOp():
                return self._joined(
                    node, lambda n: self._expect(self.evaluate(n), Condition, n, "a comparison")
                )
            case ast.Compare(left, signs, rights) if all(type(sign) in _RELATIONS for sign in signs):
                holds, a = TRUE, self.integer(left)
                for relation, right in zip(signs, rights):
                    if holds is not FALSE:
                        with self.scope(holds):
                            b = self.integer(right)
                        holds, a = holds & COMPARISONS[_RELATIONS[type(relation)]](a, b), b
                return holds
            case ast.IfExp(test, then, otherwise) if extreme := as_extreme(test, then, otherwise):
                return arithmetic(extreme, self.number(otherwise), self.number(then))
            case ast.IfExp(test, then, otherwise):
                if not (holds := self.test(test)).atoms:
                    return self.evaluate(then if holds else otherwise)
                with self.scope(holds):
                    first = self.number(then)
                with self.scope(~holds):
                    return chosen(holds, first, self.number(otherwise))
            case ast.Subscript(owner, position):
                return self._item(node, self.evaluate(owner), self.integer(position))
            case ast.ListComp(element, [ast.comprehension(target, source, [], 0)]):
                series = self.series(source)
                with self.scope():
                    return Series(self.enter(target, series), series.length, self.evaluate(element))
            case ast.Call(function, arguments, []) if result := self._call(self.called(function), arguments):
                return result
        raise LayoutError(
            f"{quoted(node)} is not among the expressions that are read; see docs/references.md"
        )

    def _named(self, name: str) -> Any:
        function = self.function
        if isinstance(thing := self.names.get(name), Unusable):
            raise LayoutError(f"`{name}` {thing.reason}")
        if thing is not None:
            return thing
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
        try:
            outer = function.__globals__ if name in function.__globals__ else vars(builtins)
            thing = cells[name].cell_contents if name in cells else outer[name]
        except (KeyError, ValueError):
            raise LayoutError(f"`{name}` is not defined") from None
        return from_python(thing)

    def _power(self, base: Number, exponent: ir.Value) -> Number:
        power = exponent.value if isinstance(exponent, ir.Constant) else math.inf
        known = None if base.expr is None else base.expr.constant
        if known is not None and isinstance(power, int) and 0 <= power <= limits.MAX_INTEGER_BITS:
            return constant(known**power)
        if abs(power) == 0.5:
            result = Number(computed("sqrt", base.value))
        elif abs(power) <= MAX_DEGREE and power == int(power):
            factors = [base] * abs(int(power)) or [constant(1)]
            result = functools.reduce(functools.partial(arithmetic, "multiply"), factors)
        else:
            raise LayoutError(
                f"an exponent must be 0.5, -0.5 or a known integer from -{MAX_DEGREE} to {MAX_DEGREE}"
            )
        if power < 0:
            return arithmetic("divide", constant(1), result)
        return result if isinstance(power, int) else Number(result.value)

    def touch(self, buffer: ir.Buffer, offset: Expr, node: ast.expr) -> Touch:
        self.require(offset >= 0, f"the index of {quoted(node)} may be negative", _RULE_OUT)
        return Touch(buffer.name, offset, self.loops, self.where, node.lineno)

    def _item(self, node: ast.Subscript, owner: Any, position: Expr) -> Any:
        if isinstance(owner, Series):
            self.require(within(position, owner.length), f"{quoted(node)} may be outside the list", _RULE_OUT)
            return self.formulas.element(owner, position)
        self._expect(owner, ir.Buffer, node.value, "a buffer or a list")
        if self.cell == (owner, position):
            return Number(ir.Input(owner, position))
        self.reads.append(self.touch(owner, position, node))
        is_table = "int" in owner.dtype and bits_of(owner.dtype) >= 8
        return Number(ir.Input(owner, position), entry(owner.name, position) if is_table else None)

    def called(self, node: ast.expr) -> str | None:
        """Which of the functions that are read this is, whatever it is named here."""
        function = self.evaluate(node)
        known = [*_FUNCTIONS.items()]
        if numpy := sys.modules.get("numpy"):
            known += [("exp", numpy.exp), ("sqrt", numpy.sqrt)]
        return next(
            (name for name, f in known if isinstance(function, Outside) and function.thing is f), None
        )

    def _call(self, name: str | None, arguments: Sequence[ast.expr]) -> Number | Series | None:
        match name, arguments:
            case "range", [_] | [_, _] | [_, _, _]:
                return self._range([self.integer(argument) for argument in arguments])
            case "exp" | "sqrt", [operand]:
                return Number(computed(name, self.number(operand).value))
            case "abs", [operand]:
                return arithmetic("maximum", x := self.number(operand), negative(x))
            case "float", [ast.Constant("inf" | "-inf" as text)]:
                return constant(float(text))
            case "float", [operand]:
                return Number(self.number(operand).value)
            case "int", [operand]:
                self.integer(operand, x := self.number(operand))
                return x
            case "len", [operand]:
                if not isinstance(thing := self.evaluate(operand), ir.Buffer):
                    return whole(
                        self.clamped(self._expect(thing, Series, operand, "a buffer or a list").length)
                    )
                if thing.size is None:
                    raise LayoutError(
                        f"len({thing.name}) can only be asserted, as in `assert len(a) >= M * K`"
                    )
                return whole(terms.as_expr(thing.size))
            case "sum" | "max" | "min", [ast.GeneratorExp(element, clauses) | ast.ListComp(element, clauses)]:
                return Number(self._reduction(_REDUCTIONS[str(name)], element, clauses))
            case "sum" | "max" | "min", [operand]:
                series = self.series(operand)
                value = self._as_number(series.element, operand).value
                return Number(self._reduced(_REDUCTIONS[str(name)], series.index, series.length, value))
            case "max" | "min", [_, _, *_]:
                combine = functools.partial(arithmetic, _REDUCTIONS[str(name)])
                return functools.reduce(combine, map(self.number, arguments))
        return None

    def clamped(self, length: Expr) -> Expr:
        return length if is_certain(length >= 0, self.assumed) else terms.maximum(length, ZERO)

    def _range(self, bounds: list[Expr]) -> Series:
        start, stop, step = [ZERO, *bounds, ONE] if len(bounds) == 1 else [*bounds, ONE][:3]
        index = self.formulas.new_index()
        for sign in (1, -1):
            if self.is_certain(step * sign > 0):
                length = ((stop - start) * sign + step * sign - 1) // (step * sign)
                return Series(index, length, whole(start + step * index.expr))
        raise LayoutError("the step of a range must be certain to be positive, or certain to be negative")

    def _reduced(self, name: str, index: Symbol, length: Expr, operand: ir.Value) -> ir.Value:
        if name != "add":
            self.require(length > 0, f"this may be the {name} of no numbers", _RULE_OUT)
        return self.formulas.reduced(name, index, length, operand)

    def _reduction(self, name: str, element: ast.expr, clauses: Sequence[ast.comprehension]) -> ir.Value:
        targets = [ast.unparse(clause.target) for clause in clauses]
        if len(set(targets)) < len(targets) or (name != "add" and any(clause.ifs for clause in clauses)):
            raise LayoutError(
                "each `for` of a generator needs a name of its own, and only a sum takes an `if`"
            )

        def from_clause(place: int) -> ir.Value:
            if place == len(clauses):
                return self.number(element).value
            series, holds = self.series(clauses[place].iter), TRUE
            with self.scope():
                self.names |= dict.fromkeys(targets[place:], Unusable("has no value yet"))
                index = self.enter(clauses[place].target, series)
                for test in clauses[place].ifs:
                    holds &= self.test(test)
                    self.where &= holds
                value = from_clause(place + 1)
            value = value if holds is TRUE else ir.Selected(holds, (value, NOUGHT))
            return self._reduced(name, index, series.length, value)

        return from_clause(0)
