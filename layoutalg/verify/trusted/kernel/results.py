"""That a program leaves what its specification says, and nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import NamedTuple

from layoutalg.expr.conditions import FALSE, TRUE, Condition, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Substitution
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Definition, Expectation, Input, parts_of
from layoutalg.text import tuple_text
from layoutalg.verify.trusted.claims import (
    Claim,
    Exists,
    Failure,
    Point,
    Recipe,
    Variable,
    values_of,
    variables,
)
from layoutalg.verify.trusted.explain import failure
from layoutalg.verify.trusted.kernel.accesses import WORD_BITS, cut_word, each_element
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.flows import Flow, flows_into, later_stores
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.registry import Stated, program_property
from layoutalg.verify.trusted.properties import index_at

NO_STRAYS = "nothing else is written"
RIGHT_VALUES = "each stored value that stays is the one that the specification names"
_HOLDS_EVERY_SMALLER_FLOAT = ("float32", "float64")


class Output(NamedTuple):
    """Any one output element that a specification names."""

    spec: Expectation | Definition
    variables: tuple[Variable, ...]
    write: Expr
    read: Expr
    where: Condition

    @classmethod
    def of(cls, spec: Expectation | Definition, name: str) -> "Output":
        group = variables(name, spec.lengths)
        bind = Substitution(dict(zip(spec.indices, values_of(group))))
        if isinstance(spec, Definition):
            return cls(spec, group, bind(spec.write), ZERO, TRUE)
        return cls(spec, group, bind(spec.write), bind(spec.read), spec.where.substitute(bind))

    def exists(self, address: Expr, condition: Condition = TRUE) -> Exists:
        recipe = Recipe((address,), pointer=self.write)
        return Exists(self.variables, equal(self.write, address) & condition, recipe)

    def describe(self, point: Point) -> str:
        at = Evaluator(point)
        source = "the reference's formula"
        if isinstance(self.spec, Expectation):
            source = f"{self.spec.source.name}[{at(self.read)}]" if at.holds(self.where) else "0"
        place = f"{self.spec.destination.name}[{at(self.write)}]"
        return f"output {tuple_text(index_at(point, self.variables))}, {place}, should come from {source}"


def _outputs_of(store: Element) -> list[Output]:
    specs = [spec for spec in store.model.program.specifications if spec.destination == store.access.buffer]
    return [Output.of(spec, f"o{number}.") for number, spec in enumerate(specs)]


def _specified_stores(model: Model) -> list[Element]:
    stores = [e for e in each_element(model) if e.access.op != "load" and not e.access.does_nothing]
    return [store for store in stores if _outputs_of(store)]


@program_property
def outputs_written(model: Model) -> Stated:
    specs = model.program.specifications
    return "every output element is written", [_written(model, spec) for spec in specs]


def _written(model: Model, spec: Expectation | Definition) -> Claim:
    output = Output.of(spec, "o")
    accesses = [store.access for store in _specified_stores(model) if store.access.buffer == spec.destination]
    stores = [Element.any(model, access, f"s{number}") for number, access in enumerate(accesses)]

    def tell(point: Point) -> Failure:
        return failure(
            [index_at(point, output.variables)], f"{output.describe(point)}, but no thread writes it."
        )

    unless = tuple(store.exists(TRUE, output.write) for store in stores)
    hints = tuple(hint for store in stores for hint in store.hints)
    parts = parts_of(spec.formula) if isinstance(spec, Definition) else []
    may_stay = any(isinstance(part, Input) and part.buffer == spec.destination for part in parts)
    claim = Claim("each output has a writer", (output.variables,), TRUE, FALSE, unless, hints, tell)
    return replace(claim, is_necessary=not may_stay)


@program_property
def nothing_else_written(model: Model) -> Stated:
    return NO_STRAYS, list(map(_no_stray, _specified_stores(model)))


def _no_stray(store: Element) -> Claim:
    def tell(point: Point) -> Failure:
        return failure([store.index_at(point)], store.describe(point), "No output element is at that place.")

    unless = tuple(output.exists(store.address) for output in _outputs_of(store))
    return Claim(
        "stores hit outputs",
        (store.variables,),
        store.takes_effect,
        FALSE,
        unless,
        store.hints,
        tell,
        store.start_index,
    )


def is_comparable(flow: Flow, spec: Expectation | Definition) -> bool:
    if isinstance(spec, Definition) or flow.is_opaque or flow.constant not in (None, 0):
        return False
    return flow.is_undefined or changes_as_specified(flow, spec)  # undefined is wrong, whatever is done to it


def changes_as_specified(flow: Flow, spec: Expectation) -> bool:
    """Whether the flow applies just the specification's function, and rounds only to the output's type."""
    functions = flow.functions
    if flow.constant == 0 and not functions:
        return spec.function is None  # 0 is 0 in every type
    if len(functions) != (spec.function is not None) or any(f is not spec.function for f in functions):
        return False
    source = spec.source.dtype
    before = flow.changes[: flow.changes.index(spec.function)] if functions else ()
    harmless = {spec.destination.dtype}
    if not functions and "float" in source and bits_of(source) < WORD_BITS:
        harmless.update(_HOLDS_EVERY_SMALLER_FLOAT)
    after = flow.changes[len(before) + len(functions) :]
    return all(dtype == source for dtype in before) and all(dtype in harmless for dtype in after)


def stored_flows(model: Model) -> Iterator[tuple[Element, Flow]]:
    return ((store, flow) for store in _specified_stores(model) for flow in flows_into(store, "s"))


@program_property
def values_followed(model: Model) -> Stated:
    """No value that a specification cannot be held against stays in an output."""
    claims = [
        Claim(
            "such values are overwritten",
            tuple(element.variables for element in (store, *flow.writers)),
            store.takes_effect & flow.given,
            unless=flow.unless + later_stores(store, "g"),
            hints=store.hints,
        )
        for store, flow in stored_flows(model)
        if not any(is_comparable(flow, output.spec) for output in _outputs_of(store))
    ]
    return "every output is made in a way that is followed", claims


def _matches(flow: Flow, output: Output) -> Condition:
    if not is_comparable(flow, output.spec) or flow.is_undefined:
        return FALSE
    assert isinstance(output.spec, Expectation)
    if flow.load is None:
        return ~output.where
    is_right = equal(flow.load.address, output.read) & (flow.load.access.buffer == output.spec.source)
    is_real = flow.load.takes_effect
    return (output.where & is_real & is_right) | (~output.where & ~is_real)


@program_property
def values_right(model: Model) -> Stated:
    """Holds of the final result once the other parts of `theorem.py` do."""
    claims = [
        _required(test, wording) for spec in model.program.expectations for test, wording in spec.requires
    ]
    pairs = combinations_with_replacement(model.program.expectations, 2)
    claims += [_consistent(a, b) for a, b in pairs if a.destination == b.destination]
    claims += [_right_value(store, flow) for store, flow in stored_flows(model)]
    return RIGHT_VALUES, claims


def _required(test: Condition, wording: str) -> Claim:
    return Claim(
        wording, (), TRUE, test, explain=lambda _: failure([], f"The arguments break this: {wording}.")
    )


def _consistent(first: Expectation, second: Expectation) -> Claim:
    a, b = Output.of(first, "a"), Output.of(second, "b")
    same_source = equal(a.read, b.read) & (first.source == second.source)
    agree = (a.where & b.where & same_source) | (~a.where & ~b.where)

    def tell(point: Point) -> Failure:
        indices = [index_at(point, output.variables) for output in (a, b)]
        return failure(indices, a.describe(point), b.describe(point), "The outputs overlap, so one is lost.")

    goal = agree & (first.function is second.function)
    return Claim(
        "outputs do not overlap", (a.variables, b.variables), equal(a.write, b.write), goal, explain=tell
    )


def _right_value(store: Element, flow: Flow) -> Claim:
    outputs = _outputs_of(store)
    elements = [store, *flow.writers, *filter(None, [flow.load])]

    def tell(point: Point) -> Failure:
        lines = [element.describe(point) for element in reversed(elements)]
        if flow.load is None:
            lines.insert(0, "the register was never loaded" if flow.constant is None else "the value is 0")
        elif not Evaluator(point).holds(flow.load.takes_effect):
            is_masked = not Evaluator(point).holds(flow.load.is_unmasked)
            lines[0] += f", and gets 0: it is {'masked' if is_masked else 'out of range'}"
        wanted = list(_expected(outputs, store, point)) or ["The specification asks for no such value there."]
        return failure([store.index_at(point)], *lines, *wanted)

    return Claim(
        "stored values are the specified ones",
        tuple(element.variables for element in (store, *flow.writers)),
        store.takes_effect & flow.given,
        FALSE,
        (
            *(o.exists(store.address, _matches(flow, o)) for o in outputs),
            *flow.unless,
            *later_stores(store, "g"),
        ),
        tuple(hint for element in elements for hint in element.hints),
        tell,
        tuple(index for element in elements for index in element.start_index),
        is_necessary=not store.model.is_async,
    )


def _expected(outputs: list[Output], store: Element, point: Point) -> Iterator[str]:
    """What the specification wants at the stored place, if its strides are plain enough to tell."""
    address = Evaluator(point)(store.address)
    for output in outputs:
        index = dict.fromkeys((symbol for symbol, _ in output.variables), 0)
        rest = address - (origin := Evaluator(point | index)(output.write))
        strides = {s: Evaluator(point | index | {s: 1})(output.write) - origin for s in index}
        lengths = {symbol: Evaluator(point)(length) for symbol, length in output.variables}
        for symbol in sorted(index, key=lambda s: -strides[s]):
            if strides[symbol] > 0:
                index[symbol] = max(0, min(rest // strides[symbol], lengths[symbol] - 1))
                rest -= index[symbol] * strides[symbol]
        if Evaluator(point | index)(output.write) == address:
            yield f"But {output.describe(point | index)}."


@program_property
def whole_words(model: Model) -> Stated:
    """Where a word is cut, its elements do not reach the result."""
    claims = []
    for store, flow in stored_flows(model):
        for e in filter(None, (store, flow.load)):
            cut = cut_word(e)
            claims.append(
                replace(
                    cut,
                    groups=tuple(element.variables for element in (store, *flow.writers)),
                    given=store.takes_effect & flow.given & cut.given,
                    unless=flow.unless + later_stores(store, "g"),
                    hints=store.hints + e.hints,
                )
            )
    return "the result does not rest on half a word passing the range check", claims
