"""Properties of accesses that meet at one address: races, and LDS read before it is written."""

from itertools import combinations_with_replacement, product

from layoutalg.expr.conditions import FALSE, TRUE, Condition, conjuncts, equal
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import as_expr
from layoutalg.program.ir import BLOCK, THREAD, Access, Barrier, Program
from layoutalg.verify.claims import Claim, Failure, Point, Variable
from layoutalg.verify.explain import failure
from layoutalg.verify.launch.elements import Element
from layoutalg.verify.launch.flows import Flow, earlier_stores, flows_into, later_stores, stores_to
from layoutalg.verify.launch.registry import Stated, program_property
from layoutalg.verify.properties import agreeing


def _pairs(program: Program, in_lds: bool) -> list[tuple[Element, Element]]:
    """Two elements for each pair of accesses to one buffer of which at least one writes."""
    accesses = [access for access in program.accesses() if access.buffer.is_lds == in_lds]
    pairs = []
    for a, b in combinations_with_replacement(accesses, 2):
        if a.buffer == b.buffer and {a.op, b.op} not in ({"load"}, {"update"}):  # updates are atomic
            first = Element.of(program, a, "e")
            pairs.append((first, Element.of(program, b, "f", first.block if in_lds else None)))
    return pairs


def _meeting(a: Element, b: Element) -> Condition:
    return a.takes_effect & b.takes_effect & equal(a.address, b.address)


def _concurrent(a: Element, b: Element) -> Condition:
    """In different threads, with no barrier between."""
    if a.access.buffer.is_lds:
        return equal(a.phase, b.phase) & ~equal(a.thread, b.thread)
    return (
        ~a.same_thread(b) & ~(a.precedes(b) | b.precedes(a)) if _has_barrier(a.program) else ~a.same_thread(b)
    )


def _has_barrier(program: Program) -> bool:
    return any(isinstance(statement, Barrier) for statement, _ in program.statements())


def _race(a: Element, b: Element, point: Point) -> Failure:
    kinds = ["read" if e.access.op == "load" else "write" for e in (a, b)]
    at = Evaluator(point)
    if [at(a.counters[c]) for c in a.counters if c in b.counters] > [
        at(b.counters[c]) for c in a.counters if c in b.counters
    ]:
        kinds.reverse()
    waves = (
        "one wave" if len({at(e.thread) // e.program.wave_size for e in (a, b)}) == 1 else "different waves"
    )
    if [at(x) for x in a.block] != [at(x) for x in b.block]:
        waves = "different blocks"
    sentence = f"A {kinds[1]}-after-{kinds[0]} race: no barrier orders these threads of {waves}."
    return failure([a.index_at(point), b.index_at(point)], a.describe(point), b.describe(point), sentence)


def _apart(a: Element, b: Element, restriction: Condition = TRUE) -> Claim:
    return Claim(
        "threads keep to their own places between barriers",
        (a.variables, b.variables),
        _meeting(a, b) & restriction,
        ~_concurrent(a, b),
        hints=a.hints + b.hints,
        explain=lambda point: _race(a, b, point),
        coordinates=a.index + b.index,
    )


def _same_value(first: Flow, second: Flow) -> Condition:
    if first.is_opaque or second.is_opaque or first.changes != second.changes:
        return FALSE
    if first.load and second.load and first.load.access.buffer == second.load.access.buffer:
        is_unchanged = not stores_to(first.load.program, first.load.access)
        same_place = equal(first.load.address, second.load.address) & is_unchanged
        shared, agree = agreeing(first.load.takes_effect, second.load.takes_effect, same_place)
        return ~shared | agree
    if first.constant is not None and first.constant == second.constant:
        return TRUE
    return _is_zero(first) & _is_zero(second)


def _is_zero(flow: Flow) -> Condition:
    return ~flow.load.takes_effect if flow.load else TRUE if flow.constant == 0 else FALSE


def _harmless(a: Element, b: Element) -> list[Claim]:
    """Two stores may meet if they store the same value, or (in an argument) if one is overwritten."""
    if a.access.op != "store" or b.access.op != "store":
        return [_apart(a, b)]
    overwritten = () if a.access.buffer.is_lds else later_stores(a, "g") + later_stores(b, "h")
    return [
        Claim(
            "threads that meet store the same value",
            tuple(e.variables for e in (a, b, *first.writers, *second.writers)),
            _meeting(a, b) & _concurrent(a, b) & first.given & second.given,
            _same_value(first, second),
            overwritten + first.unless + second.unless,
            a.hints + b.hints,
            lambda point: _race(a, b, point),
            a.index + b.index,
        )
        for first, second in product(flows_into(a, "s"), flows_into(b, "t"))
    ]


@program_property
def threads_apart(program: Program, in_lds: int) -> Stated:
    claims = [_apart(a, b) for a, b in _pairs(program, bool(in_lds))]
    return (
        f"no two threads meet in {'LDS between barriers' if in_lds else 'an argument that is written'}",
        claims,
    )


@program_property
def waves_apart(program: Program) -> Stated:
    """Asked only to pick the more convincing example of a race."""
    pairs = [(a, b) for a, b in _pairs(program, True) if "load" in (a.access.op, b.access.op)]
    lanes = program.wave_size
    return "no race in LDS", [_apart(a, b, ~equal(a.thread // lanes, b.thread // lanes)) for a, b in pairs]


@program_property
def race_free(program: Program, in_lds: int) -> Stated:
    claims = [claim for a, b in _pairs(program, bool(in_lds)) for claim in _harmless(a, b)]
    return "no race in LDS" if in_lds else "no two threads write different values to one place", claims


@program_property
def lds_written_first(program: Program) -> Stated:
    reads = [a for a in program.accesses() if a.buffer.is_lds and a.op != "store"]
    return "LDS is written before it is read", [_written_first(Element.of(program, a, "e")) for a in reads]


def _written_first(load: Element) -> Claim:
    def tell(point: Point) -> Failure:
        sentence = "Neither this thread, nor another before a barrier, has written that cell."
        return failure([load.index_at(point)], load.describe(point), sentence)

    unless = earlier_stores(load, "s")
    return Claim(
        "LDS is written first", (load.variables,), load.takes_effect, FALSE, unless, load.hints, tell
    )


@program_property
def sources_intact(program: Program) -> Stated:
    """In-place kernels: each element is read before it is overwritten."""
    pairs = [(a, b) if a.access.op == "load" else (b, a) for a, b in _pairs(program, False)]
    claims = [
        Claim(
            "reads come first", (load.variables, store.variables), _meeting(load, store), load.precedes(store)
        )
        for load, store in pairs
        if load.access.op == "load"
    ]
    return "no input is read after it was overwritten", claims


def is_block_wide(barrier: Barrier, accesses: list[Access]) -> bool:
    """Whether the barrier is skipped only by whole blocks that make no access at all."""
    is_uniform = all(not symbol.has_index or symbol in BLOCK for symbol in barrier.guard.symbols)
    return is_uniform and all(set(conjuncts(barrier.guard)) <= set(conjuncts(a.guard)) for a in accesses)


@program_property
def barriers_reached(program: Program) -> Stated:
    claims = []
    for barrier, loops in program.statements():
        if isinstance(barrier, Barrier) and not is_block_wide(barrier, program.accesses()):
            ranges = [*zip(BLOCK, program.grid), (THREAD, program.block)]
            ranges += [(loop.counter, loop.count) for loop in loops]
            claims.append(_reached(barrier, tuple(Variable(s, as_expr(n)) for s, n in ranges)))
    return "every thread reaches every barrier", claims


def _reached(barrier: Barrier, group: tuple[Variable, ...]) -> Claim:
    def tell(point: Point) -> Failure:
        block = tuple(point[axis] for axis in BLOCK)
        return failure([], f"Thread {point[THREAD]} of block {block} skips the barrier at {barrier.place}.")

    return Claim("barriers are reached", (group,), TRUE, barrier.guard, explain=tell)
