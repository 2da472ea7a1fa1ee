"""Properties of accesses that meet at one address: races, and LDS read before it is written."""

from dataclasses import replace
from itertools import combinations_with_replacement, product

from layoutalg.expr.conditions import FALSE, TRUE, Condition, conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.program.ir import BLOCK, THREAD, Access, Barrier
from layoutalg.verify.trusted.claims import Claim, Failure, Point, Variable
from layoutalg.verify.trusted.explain import failure
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.flows import (
    computed_alike,
    earlier_stores,
    flows_into,
    is_compared_exactly,
    later_stores,
    same_value,
)
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.registry import Stated, program_property


def _pairs(model: Model, in_lds: bool) -> list[tuple[Element, Element]]:
    """Two elements for each pair of accesses to one buffer of which at least one writes."""
    accesses = [access for access in model.accesses if access.buffer.is_lds == in_lds]
    pairs = []
    for a, b in combinations_with_replacement(accesses, 2):
        are_atomic = a.op == b.op == "update" and a.buffer == b.buffer
        if a.buffer.name == b.buffer.name and not are_atomic and {a.op, b.op} != {"load"}:
            first = Element.any(model, a, "e")
            pairs.append((first, Element.any(model, b, "f", first.block if in_lds else None)))
    return pairs


def _meeting(a: Element, b: Element) -> Condition:
    return a.takes_effect & b.takes_effect & a.overlaps(b)


def _concurrent(a: Element, b: Element) -> Condition:
    """In different threads, with no barrier between."""
    if a.is_async or b.is_async:
        return ~(a.precedes(b) | b.precedes(a) | (a.same_thread(b) & (a.is_async and b.is_async)))
    if a.access.buffer.is_lds:
        return equal(a.phase, b.phase) & ~equal(a.thread, b.thread)
    if not a.model.all_of_kind(Barrier):
        return ~a.same_thread(b)
    return ~a.same_thread(b) & ~a.precedes(b) & ~b.precedes(a)


def _race(a: Element, b: Element, point: Point) -> Failure:
    kinds = ["read" if e.access.op == "load" else "write" for e in (a, b)]
    at = Evaluator(point)
    shared = [counter for counter in a.counters if counter in b.counters]
    if [at(a.counters[c]) for c in shared] > [at(b.counters[c]) for c in shared]:
        kinds.reverse()
    if list(map(at, a.block)) != list(map(at, b.block)):
        waves = "different blocks"
    elif at(a.thread) // a.model.program.wave_size != at(b.thread) // a.model.program.wave_size:
        waves = "different waves"
    else:
        waves = "one wave"
    sentence = f"A {kinds[1]}-after-{kinds[0]} race: no barrier orders these threads of {waves}."
    return failure([a.index_at(point), b.index_at(point)], a.describe(point), b.describe(point), sentence)


def _apart(a: Element, b: Element, restriction: Condition = TRUE) -> Claim:
    a.model.budget.spend(10)
    return Claim(
        "threads keep to their own places between barriers",
        (a.variables, b.variables),
        _meeting(a, b) & restriction,
        ~_concurrent(a, b),
        hints=a.hints + b.hints,
        explain=lambda point: _race(a, b, point),
        coordinates=a.index + b.index,
        is_necessary=not (a.is_async or b.is_async),
    )


def _harmless(a: Element, b: Element) -> list[Claim]:
    """Two stores may meet if they store the same value, or if one is overwritten and nothing reads it."""
    if a.access.op != "store" or b.access.op != "store" or a.access.buffer != b.access.buffer:
        return [_apart(a, b)]
    buffer = a.access.buffer
    is_read = buffer.is_lds or any(x.op == "load" and x.buffer == buffer for x in a.model.accesses)
    overwritten = () if is_read else later_stores(a, "g") + later_stores(b, "h")
    meeting = replace(
        _apart(a, b, _concurrent(a, b)), label="threads that meet store the same value", unless=overwritten
    )
    firsts, seconds = flows_into(a, "s"), flows_into(b, "t")
    if any(flow.is_opaque for flow in firsts + seconds):
        alike = computed_alike(a, b)
        is_necessary = meeting.is_necessary and alike is not None and not a.model.computes
        return [replace(meeting, goal=FALSE if alike is None else alike, is_necessary=is_necessary)]
    return [
        replace(
            meeting,
            groups=tuple(e.variables for e in (a, b, *first.writers, *second.writers)),
            given=meeting.given & first.given & second.given,
            goal=same_value(first, second),
            unless=overwritten + first.unless + second.unless,
            is_necessary=not a.model.is_async and is_compared_exactly(first, second),
        )
        for first, second in product(firsts, seconds)
    ]


@program_property
def threads_apart(model: Model, in_lds: int) -> Stated:
    where = "LDS between barriers" if in_lds else "an argument that is written"
    return f"no two threads meet in {where}", [_apart(a, b) for a, b in _pairs(model, bool(in_lds))]


@program_property
def waves_apart(model: Model) -> Stated:
    """Asked only to pick the more convincing example of a race."""
    pairs = [(a, b) for a, b in _pairs(model, True) if "load" in (a.access.op, b.access.op)]
    lanes = model.program.wave_size
    return "no race in LDS", [_apart(a, b, ~equal(a.thread // lanes, b.thread // lanes)) for a, b in pairs]


@program_property
def race_free(model: Model, in_lds: int) -> Stated:
    claims = [claim for a, b in _pairs(model, bool(in_lds)) for claim in _harmless(a, b)]
    return "no race in LDS" if in_lds else "no two threads race in an argument that is written", claims


@program_property
def lds_written_first(model: Model) -> Stated:
    reads = [a for a in model.accesses if a.buffer.is_lds and a.op != "store"]
    return "LDS is written before it is read", [_written_first(Element.any(model, a, "e")) for a in reads]


def _written_first(load: Element) -> Claim:
    def tell(point: Point) -> Failure:
        sentence = "Neither this thread, nor another before a barrier, has written that cell."
        return failure([load.index_at(point)], load.describe(point), sentence)

    unless = earlier_stores(load, "s")
    claim = Claim(
        "LDS is written first", (load.variables,), load.takes_effect, FALSE, unless, load.hints, tell
    )
    return replace(
        claim, is_necessary=not (load.model.is_async or load.model.retyped_stores(load.access.buffer))
    )


@program_property
def sources_intact(model: Model) -> Stated:
    """In-place kernels: each element is read before it is overwritten."""
    pairs = [(a, b) if a.access.op == "load" else (b, a) for a, b in _pairs(model, False)]
    claims = [
        Claim(
            "reads come first", (load.variables, store.variables), _meeting(load, store), load.precedes(store)
        )
        for load, store in pairs
        if load.access.op == "load"
    ]
    return "no input is read after it was overwritten", claims


def _is_block_wide(barrier: Barrier, accesses: list[Access]) -> bool:
    """Whether the barrier is skipped only by whole blocks that make no access at all."""
    is_uniform = all(not symbol.has_index or symbol in BLOCK for symbol in barrier.guard.symbols)
    return is_uniform and all(set(conjuncts(barrier.guard)) <= set(conjuncts(a.guard)) for a in accesses)


def _guarded_barriers(model: Model) -> list[tuple[Barrier, tuple[Variable, ...]]]:
    barriers = [each for each in model.all_of_kind(Barrier) if not _is_block_wide(each, model.accesses)]
    return [(barrier, model.ranges(barrier)) for barrier in barriers]


@program_property
def barriers_reached(model: Model) -> Stated:
    """Counting the barriers before an access rests on this."""
    claims = [
        Claim("barriers are reached", (group,), TRUE, barrier.guard)
        for barrier, group in _guarded_barriers(model)
    ]
    return "every thread reaches every barrier", claims


@program_property
def barriers_uniform(model: Model) -> Stated:
    claims = [_uniform(barrier, group) for barrier, group in _guarded_barriers(model)]
    return "all threads of a block reach a barrier, or none does", claims


def _uniform(barrier: Barrier, group: tuple[Variable, ...]) -> Claim:
    def tell(point: Point) -> Failure:
        block = tuple(point[axis] for axis in BLOCK)
        threads = sorted(
            [0, point[THREAD]], key=lambda t: Evaluator(point | {THREAD: t}).holds(barrier.guard)
        )
        skips = f"In block {block}, thread {threads[0]} skips the barrier at {barrier.place}"
        return failure([], f"{skips}, and thread {threads[1]} waits at it.")

    first = barrier.guard.substitute({THREAD: 0})
    goal = (barrier.guard & first) | (~barrier.guard & ~first)
    return Claim("barriers are uniform", (group,), TRUE, goal, explain=tell)
