"""Where CK's fixed-width arithmetic parts from the exact integers of the model."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from layoutalg.expr.conditions import TRUE, Condition, all_of, as_condition, at_least
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import as_expr
from layoutalg.layout.adaptor import TensorAdaptor, Walk
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.transforms import Embed, Unmerge
from layoutalg.text import tuple_text
from layoutalg.verify.trusted.claims import Claim, Failure, Point, Variable
from layoutalg.verify.trusted.counterexample_table import trace_table
from layoutalg.verify.trusted.explain import failure
from layoutalg.verify.trusted.mapping import at_sizes, mapping_of


class Computed(NamedTuple):
    """A value that CK computes, and the pad tests that it passed on the way there."""

    wording: str
    value: Any
    reached: Any = True
    is_operand: bool = False  # of a division or xor: what matters is that it is not negative

    def is_exact(self, bits: int) -> Condition:
        if self.is_operand:
            return at_least(self.value, 0)
        return at_least(self.value, -(2 ** (bits - 1))) & at_least(2 ** (bits - 1) - 1, self.value)

    def fault(self, bits: int) -> str:
        if self.is_operand:
            return f"{self.wording} is {self.value}. CK's division and xor are only right from 0 up."
        wrapped = (self.value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)
        return (
            f"{self.wording} is {self.value}, but CK's {bits} bits make it {wrapped}. "
            f"The largest safe value is {2 ** (bits - 1) - 1}."
        )


def computed_sizes(graph: TensorAdaptor) -> Iterator[Computed]:
    for step in graph.steps:
        transform = step.transform
        for value in (*transform.sizes(), *transform.derived_sizes(), *transform.upper_lengths):
            yield Computed(f"A size in {transform!r}", value)
        if isinstance(graph, TensorDescriptor) and transform is graph.base:
            yield from _space_size(graph.base, graph.element_space_size)


def _space_size(base: Embed | Unmerge, size: Any) -> Iterator[Computed]:
    if isinstance(base, Unmerge):
        yield Computed(f"The element space size, {' * '.join(map(str, base.up_lengths))},", size)
        return
    products = [
        (f"({n} - 1) * {stride}", (n - 1) * stride) for n, stride in zip(base.up_lengths, base.strides)
    ]
    yield Computed(f"The element space size, 1 + {' + '.join(text for text, _ in products)},", size)
    yield from (Computed(f"The product {text} in the element space size", value) for text, value in products)


def computed_indices(graph: TensorAdaptor, walk: Walk) -> Iterator[Computed]:
    reached: Any = True
    for (transform, lower, upper), test in zip(reversed(graph.steps), reversed(walk.tests)):
        above = tuple(walk.values[dim] for dim in upper)
        reached = reached & test
        for value in transform.nonnegative_operands(above):
            yield Computed(f"The index that enters the {transform.kind}", value, reached, is_operand=True)
        for value in transform.intermediates(above):
            yield Computed(f"A product or sum in {transform!r}", value, reached)
        for dim in lower:
            yield Computed(f"The value of {graph.names[dim]}", walk.values[dim], reached)


def size_claim(graph: TensorAdaptor, bits: int) -> Claim:
    def explain(point: Point) -> Failure | None:
        wrong = [size for size in computed_sizes(at_sizes(graph, point)) if not size.is_exact(bits)]
        return failure([], wrong[0].fault(bits)) if wrong else None

    goal = all_of(size.is_exact(bits) for size in computed_sizes(graph))
    return Claim(f"sizes fit {bits} bits", (), TRUE, goal, explain=explain)


def index_claims(
    graph: TensorAdaptor,
    group: tuple[Variable, ...],
    given: Condition,
    index: Sequence[Any],
    bits: int,
    keep: Callable[[Computed], bool] = lambda _: True,
) -> list[Claim]:
    """One claim for each stretch between pads: what is computed there is exact."""

    def explain(point: Point) -> Failure | None:
        concrete, top = at_sizes(graph, point), tuple(int(Evaluator(point)(as_expr(i))) for i in index)
        for value in computed_indices(concrete, concrete.walk(top)):
            if value.reached and keep(value) and not value.is_exact(bits):
                return failure(
                    [top], *trace_table(concrete, "index", {tuple_text(top): top}), value.fault(bits)
                )
        return None

    walk = graph.walk(index)
    goals: dict[Condition, list[Condition]] = {}
    for value in filter(keep, computed_indices(graph, walk)):
        reached = as_condition(value.reached) if given is TRUE else given & value.reached  # `&` copies
        goals.setdefault(reached, []).append(value.is_exact(bits))
    hints = mapping_of(graph).ranges(walk)
    return [
        Claim(
            f"indices are exact in {bits} bits",
            (group,),
            reached,
            all_of(goal),
            (),
            hints,
            explain,
            tuple(map(as_expr, index)),
        )
        for reached, goal in goals.items()
    ]
