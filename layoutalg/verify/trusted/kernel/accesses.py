"""Properties of one access at a time: bounds, overhang, vectors and 32-bit arithmetic."""

from collections.abc import Callable
from dataclasses import replace

from layoutalg.expr.conditions import FALSE, TRUE, Condition, all_of, at_least, equal, within
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import ZERO, Expr, Operation, as_expr, by_key, total
from layoutalg.layout.transforms import Embed
from layoutalg.program.dtypes import bits_of
from layoutalg.program.ir import Access, Narrowing, Obligation
from layoutalg.program.meaning import Transfer
from layoutalg.text import tuple_text
from layoutalg.verify.trusted import explain, index_type
from layoutalg.verify.trusted.claims import Claim, Failure, Point
from layoutalg.verify.trusted.counterexample_table import trace_table
from layoutalg.verify.trusted.explain import failure
from layoutalg.verify.trusted.kernel.elements import Element, tensor_dims
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.order import is_never_negative
from layoutalg.verify.trusted.kernel.registry import Stated, program_property
from layoutalg.verify.trusted.mapping import at_sizes, mapping_of, unmasked
from layoutalg.verify.trusted.properties import agreeing, all_equal

BUFFER_BYTES = 2**31  # CK drops a masked store by adding this to its 32-bit byte offset
WORD_BITS = 32


def element_of(model: Model, number: int) -> Element:
    return Element.any(model, model.accesses[number], "e")


def each_element(model: Model) -> list[Element]:
    return [Element.any(model, access, "e") for access in model.accesses]


def about(
    element: Element, label: str, given: Condition, goal: Condition, remark: Callable[[Point], list[str]]
) -> Claim:
    def tell(point: Point) -> Failure:
        return failure([element.index_at(point)], element.describe(point), *remark(point))

    return Claim(label, (element.variables,), given, goal, (), element.hints, tell, element.start_index)


def bytes_of(elements: Expr | int, dtype: str) -> Expr:
    return (as_expr(elements) * bits_of(dtype) + 7) // 8


@program_property
def views_exist(model: Model) -> Stated:
    lengths = [at_least(length, 0) for length in model.program.grid]
    grid = all_of(test for test in lengths if test not in model.assumptions)
    claims = [
        Claim("the grid exists", (), TRUE, grid, explain=lambda _: failure([], "The grid is negative."))
    ]
    atoms = sorted({atom for length in model.program.grid for atom in as_expr(length).atoms}, key=by_key)
    divisors = [atom.right for atom in atoms if isinstance(atom, Operation) and atom.operator in ("//", "%")]
    by_zero = failure([], "Computing the grid divides by 0.")
    tests = all_of(~equal(divisor, 0) for divisor in divisors)
    claims.append(Claim("the grid is defined", (), TRUE, tests, explain=lambda _: by_zero))
    claims += [
        _view_exists(model, access, need) for access in model.accesses for need in model.unassumed(access)
    ]
    sizes = [at_least(b.size, 0) for b in model.program.buffers if b.is_lds and b.size is not None]
    negative = failure([], "The size of some LDS is negative.")
    claims.append(Claim("the LDS exists", (), TRUE, all_of(sizes), explain=lambda _: negative))
    return "the grid, the LDS and each view that is used can be built", claims


def _view_exists(model: Model, access: Access, need: Condition) -> Claim:
    fault = f"The view of {access.buffer.name} at {access.place} is used, but cannot be built"
    fault += "." if need is FALSE else f": it needs {need}."
    return Claim(
        "views exist", (model.ranges(access),), access.guard, need, explain=lambda _: failure([], fault)
    )


@program_property
def obligations_met(model: Model) -> Stated:
    def claim(each: Obligation) -> Claim:
        fault = failure([], f"At {each.place}, it is not so that {each.words}.")
        return Claim(each.words, (model.ranges(each),), each.guard, each.condition, explain=lambda _: fault)

    return "the program is what its source does", list(map(claim, model.all_of_kind(Obligation)))


@program_property
def in_bounds(model: Model) -> Stated:
    return "every access is in bounds, masked or range-checked", list(map(_in_bounds, each_element(model)))


def _reach(access: Access) -> tuple[Expr, Expr]:
    """The first offset of the view and how many follow. CK's size is too small if a stride is negative."""
    d, below = access.descriptor, ZERO
    if isinstance(d.base, Embed):
        steps = [(as_expr(n) - 1, -as_expr(stride)) for n, stride in zip(d.base.up_lengths, d.base.strides)]
        below = total(last * step_down for last, step_down in steps if is_never_negative(step_down))
    return d.base_offset - below, d.element_space_size + 2 * below


def _in_bounds(e: Element) -> Claim:
    """A buffer of no declared size is taken to hold its views and no more."""
    access, buffer = e.access, e.access.buffer
    start, size = _reach(access)
    goal = (e.address >= 0) if buffer.size is None else within(e.address, buffer.size)
    if buffer.size is None and access.space != "global":
        goal &= within(e.offset - start, size)

    def remark(point: Point) -> list[str]:
        at = Evaluator(point)
        if buffer.size is None or at(e.address) < 0:
            space = f"[{at(start)}, {at(start + size)})"
            where = "before the buffer" if at(e.address) < 0 else f"outside the element space, {space}"
            return [f"That is {where}, and no pad masks it.", *_unchecked(access)]
        declared, addressed = (at(bytes_of(n, buffer.dtype)) for n in (buffer.size, e.pointer + start + size))
        if addressed <= declared:
            return [f"{buffer.name} has {declared} bytes, and no pad masks that index.", *_unchecked(access)]
        short = f"the view addresses {addressed}: {addressed - declared} bytes short"
        return [f"{buffer.name} has {declared} bytes, and {short}."]

    return about(e, "accesses stay in bounds", e.takes_effect, goal, remark)


def _unchecked(access: Access) -> list[str]:
    return [] if access.space == "global" else ["A raw pointer has no range check to stop it."]


@program_property
def needs_no_range_check(model: Model, number: int) -> Stated:
    e = element_of(model, number)
    claim = about(e, "the range check drops nothing", e.is_unmasked, e.passes_range_check, lambda _: [])
    return "no unmasked access reaches the range check", [claim]


@program_property
def nothing_real_dropped(model: Model, number: int) -> Stated:
    """CK's bound leaves out a base offset, and a vector that starts before the view is dropped whole."""
    e = element_of(model, number)

    def remark(point: Point) -> list[str]:
        at = Evaluator(point)
        start, size = at(e.start.bottom[0]), at(as_expr(e.access.descriptor.element_space_size))
        cause = f"its vector starts at offset {start}" if start < 0 else f"the bound is offset {size}"
        return [f"That is an element of the tensor, but {cause}, so the range check drops it."]

    given = e.is_unmasked & unmasked(e.own) & e.is_real & equal(e.own.bottom[0], e.offset)
    claim = about(e, "real elements are moved", given, e.passes_range_check, remark)
    return "the range check drops no element of the tensor", [claim]


def ends_with_whole_word(e: Transfer) -> Condition:
    """AMD documents the range check for each 4-byte word, so a word cut by the bound may be dropped whole."""
    per_word = min(e.access.width, WORD_BITS // bits_of(e.access.buffer.dtype))
    if e.access.space != "global" or per_word <= 1:
        return TRUE
    size = e.access.descriptor.element_space_size
    return at_least(size, e.start.bottom[0] + (e.lane // per_word + 1) * per_word)


def cut_word(e: Element) -> Claim:
    remark = "The buffer's bound cuts through its 4-byte word."
    return about(e, "words are whole", e.takes_effect, ends_with_whole_word(e), lambda _: [remark])


@program_property
def no_word_cut(model: Model) -> Stated:
    return "the range check cuts through no 4-byte word", list(map(cut_word, each_element(model)))


@program_property
def stays_inside(model: Model, number: int) -> Stated:
    """What is neither masked nor dropped stands for a real element of the tensor."""
    e = element_of(model, number)

    def remark(point: Point) -> list[str]:
        concrete, index = mapping_of(at_sizes(e.access.descriptor, point)), e.index_at(point)
        values = concrete.graph.walk(index).values
        dim = next(dim for dim in tensor_dims(e.access) if not concrete.is_inside(dim, values[dim]))
        name, length = concrete.graph.names[dim], concrete.range_of(dim)[1]
        is_checked = e.access.space == "global"
        stopped = "the range check lets it through" if is_checked else "a raw pointer has no range check"
        return [
            *trace_table(concrete.graph, "index", {tuple_text(index): index}),
            f"{name} = {values[dim]} is outside its length of {length}. No pad masks it, and {stopped}.",
        ]

    claim = about(e, "the window stays inside", e.takes_effect & unmasked(e.own), e.is_real, remark)
    return "no unmasked overhang", [claim]


@program_property
def vectors_safe(model: Model, number: int) -> Stated:
    e = element_of(model, number)
    shared, goal = agreeing(unmasked(e.start), unmasked(e.own), equal(e.own.bottom[0], e.offset))

    def tell(point: Point) -> Failure | None:
        lane = e.variables[-1].symbol
        lanes = [e.index_at(point | {lane: n}) for n in range(e.access.width)]
        found = explain.unsafe_vector(at_sizes(e.access.descriptor, point), lanes, point[lane], False)
        return found and failure(found.indices, e.describe(point), *found.explanation.splitlines())

    claim = Claim(
        "a vector's elements follow its first",
        (e.variables,),
        e.is_issued & shared,
        goal,
        (),
        e.hints,
        tell,
        e.start_index,
    )
    return f"vector safe: {e.access.width} at a time", [claim] if e.access.width > 1 else []


@program_property
def vectors_aligned(model: Model, number: int) -> Stated:
    e = element_of(model, number)
    goal = equal((e.pointer + e.start.bottom[0]) % e.access.width, 0)
    remark = f"Its vector does not start at a multiple of {e.access.width}."
    claim = about(e, "vectors are aligned", e.takes_effect, goal, lambda _: [remark])
    return f"aligned: vectors of {e.access.width}", [claim]


@program_property
def stores_apart(model: Model, number: int) -> Stated:
    a = element_of(model, number)
    b = Element.any(model, a.access, "f", a.block)
    same_round = all_equal(list(a.counters.values()), list(b.counters.values()))
    claim = Claim(
        "what is stored to is injective",
        (a.variables, b.variables),
        a.takes_effect & b.takes_effect & same_round & equal(a.address, b.address),
        all_equal(a.index, b.index),
        hints=a.hints + b.hints,
        explain=lambda p: failure([a.index_at(p), b.index_at(p)], a.describe(p), b.describe(p)),
        coordinates=a.index + b.index,
    )
    return "different indices are stored to different places", [claim]


@program_property
def lds_fits(model: Model, limit: int) -> Stated:
    used = total(bytes_of(b.size, b.dtype) for b in model.program.buffers if b.is_lds and b.size is not None)

    def tell(point: Point) -> Failure:
        return failure([], f"The kernel declares {Evaluator(point)(used)} bytes of LDS.")

    return f"LDS fits {limit} bytes", [Claim("LDS fits the target", (), TRUE, used <= limit, explain=tell)]


def _arithmetic(e: Element, keep: Callable[[index_type.Computed], bool]) -> list[Claim]:
    return index_type.index_claims(e.access.descriptor, e.variables, e.is_issued, e.start_index, 32, keep)


@program_property
def window_operands_nonnegative(model: Model) -> Stated:
    claims = [claim for e in each_element(model) for claim in _arithmetic(e, lambda value: value.is_operand)]
    return "no negative index enters a division or xor", claims


@program_property
def offsets_fit(model: Model) -> Stated:
    narrowings = [_narrowing_claim(model, narrowing) for narrowing in model.all_of_kind(Narrowing)]
    if model.program.is_compiled:  # its arithmetic is all written out
        return "integers and offsets fit their types", list(dict.fromkeys(narrowings))
    elements = each_element(model)
    exists = {access.descriptor: all_of(model.unassumed(access)) for access in model.accesses}
    claims = [replace(index_type.size_claim(d, 32), given=given) for d, given in exists.items()]
    claims += [buffer_claim(e.access) for e in elements if e.access.space == "global"]
    claims += narrowings
    for e in elements:
        claims += [*_arithmetic(e, lambda _: True), *_byte_claims(e)]
    return "offsets fit 32-bit element and byte arithmetic", list(dict.fromkeys(claims))


def _narrowing_claim(model: Model, narrowing: Narrowing) -> Claim:
    held = index_type.Computed(f"The integer at {narrowing.place}", narrowing.value)

    def tell(point: Point) -> Failure:
        return failure([], held._replace(value=Evaluator(point)(narrowing.value)).fault(narrowing.bits))

    ranges = (model.ranges(narrowing),)
    return Claim(
        "integers fit their type", ranges, narrowing.guard, held.is_exact(narrowing.bits), explain=tell
    )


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
