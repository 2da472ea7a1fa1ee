"""Properties of one access at a time: bounds, overhang, vectors and 32-bit arithmetic."""

from collections.abc import Callable

from layoutalg.expr.conditions import TRUE, Condition, all_of, at_least, equal, within
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Expr, as_expr, total
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Access, Program
from layoutalg.verify import explain, index_type
from layoutalg.verify.claims import Claim, Failure, Point
from layoutalg.verify.explain import failure
from layoutalg.verify.launch.elements import Element
from layoutalg.verify.launch.registry import Stated, program_property
from layoutalg.verify.mapping import at_sizes, mapping_of, unmasked
from layoutalg.verify.properties import agreeing, all_equal
from layoutalg.verify.tracing import show_index, trace_table

BUFFER_BYTES = 2**31  # CK drops a masked store by adding this to its 32-bit byte offset


def element_of(program: Program, number: int) -> Element:
    return Element.of(program, program.accesses()[number], "e")


def each_element(program: Program) -> list[Element]:
    return [Element.of(program, access, "e") for access in program.accesses()]


def about(
    element: Element, label: str, given: Condition, goal: Condition, remark: Callable[[Point], list[str]]
) -> Claim:
    def tell(point: Point) -> Failure:
        return failure([element.index_at(point)], element.describe(point), *remark(point))

    return Claim(label, (element.variables,), given, goal, (), element.hints, tell, element.start_index)


def bytes_of(elements: Expr | int, dtype: str) -> Expr:
    return (as_expr(elements) * bits_of(dtype) + 7) // 8


@program_property
def in_bounds(program: Program) -> Stated:
    return "every access is in bounds, masked or range-checked", list(map(_in_bounds, each_element(program)))


def _in_bounds(e: Element) -> Claim:
    access, buffer = e.access, e.access.buffer
    start, size = access.descriptor.base_offset, access.descriptor.element_space_size
    goal = (e.address >= 0) if buffer.size is None else within(e.address, buffer.size)
    if access.space != "global" and not buffer.is_lds:
        goal &= within(e.offset - start, size)

    def remark(point: Point) -> list[str]:
        at = Evaluator(point)
        if buffer.size is None or 0 <= at(e.address) < at(as_expr(buffer.size)):
            space = f"[{at(as_expr(start))}, {at(as_expr(start + size))})"
            where = "before the buffer" if at(e.address) < 0 else f"outside the element space, {space}"
            check = "" if access.space == "global" else " A raw pointer has no range check to stop it."
            return [f"That is {where}, and no pad masks it.{check}"]
        declared, addressed = (at(bytes_of(n, buffer.dtype)) for n in (buffer.size, e.pointer + start + size))
        short = f", and the view addresses {addressed}: {addressed - declared} bytes short"
        return [f"{buffer.name} has {declared} bytes{short if addressed > declared else ''}."]

    return about(e, "accesses stay in bounds", e.takes_effect, goal, remark)


@program_property
def needs_no_range_check(program: Program, number: int) -> Stated:
    e = element_of(program, number)
    claim = about(e, "the range check drops nothing", e.is_unmasked, e.passes_range_check, lambda _: [])
    return "no unmasked access reaches the range check", [claim]


@program_property
def stays_inside(program: Program, number: int) -> Stated:
    """What is neither masked nor dropped stands for a real element of the tensor."""
    e = element_of(program, number)
    mapping = mapping_of(e.access.descriptor)
    dims = [*mapping.graph.top, *mapping.lower_dims()[:-1]]

    def remark(point: Point) -> list[str]:
        concrete, index = mapping_of(at_sizes(mapping.graph, point)), e.index_at(point)
        values = concrete.graph.walk(index).values
        dim = next(dim for dim in dims if not concrete.is_inside(dim, values[dim]))
        stopped = "the range check lets it through" if e.access.space == "global" else "nothing else stops it"
        return [
            *trace_table(concrete.graph, "index", {show_index(index): index}),
            f"{concrete.graph.names[dim]} = {values[dim]} is outside its length of {concrete.range_of(dim)[1]}. "
            f"No pad masks it, and {stopped}.",
        ]

    goal = all_of(mapping.is_inside(dim, e.own.values[dim]) for dim in dims)
    claim = about(e, "the window stays inside", e.takes_effect & unmasked(e.own), goal, remark)
    return "no unmasked overhang", [claim]


@program_property
def vectors_safe(program: Program, number: int) -> Stated:
    e = element_of(program, number)
    shared, goal = agreeing(unmasked(e.start), unmasked(e.own), equal(e.own.bottom[0], e.offset))

    def tell(point: Point) -> Failure | None:
        lane = e.variables[-1].symbol
        lanes = [e.index_at(point | {lane: n}) for n in range(e.access.width)]
        found = explain.unsafe_vector(at_sizes(e.access.descriptor, point), lanes, point[lane], False)
        return found and failure(found.indices, e.describe(point), found.explanation)

    claim = Claim(
        "lanes follow lane 0", (e.variables,), e.is_issued & shared, goal, (), e.hints, tell, e.start_index
    )
    return f"vector safe: {e.access.width} at a time", [claim] if e.access.width > 1 else []


@program_property
def vectors_aligned(program: Program, number: int) -> Stated:
    e = element_of(program, number)
    goal = equal((e.pointer + e.start.bottom[0]) % e.access.width, 0)
    remark = f"Its vector does not start at a multiple of {e.access.width}."
    claim = about(e, "vectors are aligned", e.takes_effect, goal, lambda _: [remark])
    return f"aligned: vectors of {e.access.width}", [claim]


@program_property
def stores_apart(program: Program, number: int) -> Stated:
    a = element_of(program, number)
    b = Element.of(program, a.access, "f", a.block)
    same_round = all_equal(list(a.counters.values()), list(b.counters.values()))
    claim = Claim(
        "different indices are stored to different places",
        (a.variables, b.variables),
        a.takes_effect & b.takes_effect & same_round & equal(a.address, b.address),
        all_equal(a.index, b.index),
        hints=a.hints + b.hints,
        explain=lambda p: failure([a.index_at(p), b.index_at(p)], a.describe(p), b.describe(p)),
        coordinates=a.index + b.index,
    )
    return "what is stored to is injective", [claim]


@program_property
def lds_fits(program: Program, limit: int) -> Stated:
    used = total(bytes_of(b.size, b.dtype) for b in program.buffers if b.is_lds and b.size is not None)

    def tell(point: Point) -> Failure:
        return failure([], f"The kernel declares {Evaluator(point)(used)} bytes of LDS.")

    return f"LDS fits {limit} bytes", [Claim("LDS fits the target", (), TRUE, used <= limit, explain=tell)]


def _arithmetic(e: Element, keep: Callable[[index_type.Computed], bool]) -> list[Claim]:
    return index_type.index_claims(e.access.descriptor, e.variables, e.is_issued, e.start_index, 32, keep)


@program_property
def window_operands_nonnegative(program: Program) -> Stated:
    claims = [
        claim for e in each_element(program) for claim in _arithmetic(e, lambda value: value.is_operand)
    ]
    return "no negative index enters a division or xor", claims


@program_property
def offsets_fit(program: Program) -> Stated:
    elements = each_element(program)
    claims = [index_type.size_claim(d, 32) for d in dict.fromkeys(e.access.descriptor for e in elements)]
    claims += [buffer_claim(e.access) for e in elements if e.access.space == "global"]
    for e in elements:
        claims += [*_arithmetic(e, lambda _: True), *_byte_claims(e)]
    return "offsets fit 32-bit element and byte arithmetic", list(dict.fromkeys(claims))


def buffer_claim(access: Access) -> Claim:
    size = bytes_of(access.descriptor.element_space_size, access.buffer.dtype)

    def tell(point: Point) -> Failure:
        sentence = f"The view of {access.buffer.name} spans {Evaluator(point)(size)} bytes"
        return failure(
            [], f"{sentence}, and CK's buffer instructions are right up to 2 GiB ({BUFFER_BYTES})."
        )

    return Claim("views span at most 2 GiB", (), TRUE, size <= BUFFER_BYTES, explain=tell)


def _byte_claims(e: Element) -> list[Claim]:
    """A byte offset that wraps could land in range; so could a masked store's, once CK has added 2^31."""
    access, bits = e.access, bits_of(e.access.buffer.dtype)
    indices = all_of(index_type.Computed("", index).is_exact(32) for index in e.start_index)
    claims = [about(e, "indices fit 32 bits", e.is_issued, indices, lambda _: ["That index overflows."])]
    if access.space == "global":
        least = 0 if access.op == "load" else access.descriptor.element_space_size
        fits = at_least((e.start.bottom[0] - least) * bits, -8 * BUFFER_BYTES)
        fits &= e.offset * bits < 8 * BUFFER_BYTES
        matters = e.is_unmasked if access.op == "load" else e.is_issued
        claims.append(
            about(e, "byte offsets fit 32 bits", matters, fits, lambda _: ["Its byte offset wraps."])
        )
    return claims
