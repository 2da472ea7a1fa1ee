"""The order in which tactics are tried, and the case splits between them."""

from collections.abc import Callable, Sequence

from layoutalg.expr.conditions import Literal
from layoutalg.expr.polynomials import is_identity, outer_operations
from layoutalg.expr.terms import Atom, Operation, by_key
from layoutalg.verify.search import equations, operations
from layoutalg.verify.search.attempt import Attempt, GaveUp
from layoutalg.verify.search.intervals import LARGE, tighter_bounds
from layoutalg.verify.trusted.sequent import (
    Apply,
    Enumerate,
    InvalidStep,
    Lattice,
    Step,
    constant_bound,
    lattice_premises,
)

Tactic = Callable[[Attempt], bool]
_MAX_NESTED_CASES = 24
_WIDEST_ENUMERATED = 1024
_ROUNDS_OF_BOUNDS = 6
_MAX_PART_POINTS = 2**22


def refute(attempt: Attempt, exact: bool = False) -> bool:
    """Try to close the sequent. With `exact`, lattices and enumeration of small parts may help."""
    try:
        return _refute(attempt, (*_RULES, *(_EXACT if exact else ())), 0)
    except GaveUp:
        return False


def normalise(attempt: Attempt) -> None:
    """Rewrite as far as the facts allow, without splitting cases."""
    try:
        _saturate(attempt, _REWRITES)
    except GaveUp:
        return


def _saturate(attempt: Attempt, tactics: Sequence[Tactic]) -> None:
    while not attempt.sequent.is_closed and any(tactic(attempt) for tactic in tactics):
        attempt.sequent.budget.spend(len(attempt.sequent.literals) // 2)


def _refute(attempt: Attempt, tactics: Sequence[Tactic], depth: int) -> bool:
    while True:
        _saturate(attempt, tactics)
        case = _case_of_width(attempt)
        if case is None:
            _saturate(attempt, (*tactics, *_LAST_RESORTS))
        if attempt.sequent.is_closed:
            return True
        case = _case_to_split(attempt) if case is None else case
        if case is None or depth > _MAX_NESTED_CASES:
            return False
        attempt.forget("decide", "again")
        branch = attempt.branch(case)
        if not _refute(branch, tactics, depth + 1):
            return False
        attempt.close_branch(case, branch)


def _work_on_operations(attempt: Attempt, of_indices: bool, among: set[Atom] | None = None) -> bool:
    atoms = attempt.operations() if among is None or among else []
    for atom in atoms if among is None else [atom for atom in atoms if atom in among]:
        # A quotient and its remainder are worked on together.
        subject = Operation("//", atom.left, atom.right) if atom.operator == "%" else atom
        if atom.has_index == of_indices and attempt.first_time("operation", subject):
            if of_indices and among is None:
                _prove_hints(attempt, atom.depth)
            if attempt.sequent.is_closed or operations.work_on(attempt, atom, atoms):
                return True
    return False


def _prove_hints(attempt: Attempt, below_depth: float = float("inf")) -> bool:
    before = len(attempt.steps)
    for hint in attempt.hints:
        is_ready = all(atom.depth < below_depth or not atom.has_index for atom in hint.atoms)
        if is_ready and not attempt.sequent.knows(hint) and attempt.first_time("hint", hint):
            attempt.establish(hint)
    return len(attempt.steps) > before


def _use_sizes(attempt: Attempt) -> bool:
    for fact in attempt.sequent.literals:
        if fact.relation == "pow2" and attempt.first_time("power", fact):
            attempt.forget("operation", "hint", "break up")
            return attempt.apply("power_range", fact.expr)
    if _decide_literals(attempt, about_powers=True):  # `W & (W - 1) == 0` leaves W == 0 open
        return True
    sizes = frozenset(fact for fact in attempt.sequent.literals if not fact.expr.has_index)
    if attempt.first_time("sizes", sizes):
        facts = equations.equations(attempt, of_indices=False)
        plain = [fact for fact in facts if not any(atom.depth for atom in fact.atoms)]
        if any(equations.eliminate(attempt, fact) for fact in plain) or equations.name_sum(attempt):
            return True
    if _work_on_operations(attempt, of_indices=False):
        return True
    return any(equations.eliminate(attempt, fact) for fact in equations.equations(attempt, of_indices=False))


def _name_coordinates(attempt: Attempt) -> bool:
    inside = {atom for coordinate in attempt.coordinates for atom in coordinate.atoms}
    if _work_on_operations(attempt, of_indices=True, among=inside):
        return True
    if equations.equations(attempt, of_indices=True):  # a join must get back from coordinates to digits
        attempt.coordinates = []
    return operations.name_coordinate(attempt)


def _rewrite_indices(attempt: Attempt) -> bool:
    return _work_on_operations(attempt, of_indices=True)


def _use_equations(attempt: Attempt) -> bool:
    for fact in equations.equations(attempt, of_indices=True):
        is_simple = len(fact.expr.terms) <= 2 and not outer_operations(fact.expr, "^")
        if is_simple and equations.eliminate(attempt, fact):
            return True
        if attempt.first_time("break up", fact) and equations.break_up(attempt, fact):
            return True
    return False


def _open_literals(attempt: Attempt) -> list[Literal]:
    return list(dict.fromkeys(literal for clause in attempt.sequent.clauses for literal in clause.literals()))


def _unequal(attempt: Attempt) -> list[Literal]:
    """The equations that are still to be shown or denied."""
    open_ones = [literal for literal in _open_literals(attempt) if literal.relation in ("==", "!=")]
    return open_ones + [fact for fact in attempt.sequent.literals if fact.relation == "!="]


def _recombine(attempt: Attempt) -> bool:
    return any(operations.recombine(attempt, literal.expr) for literal in _unequal(attempt))


def _decide_literals(attempt: Attempt, about_powers: bool = False) -> bool:
    clauses = [
        c for c in attempt.sequent.clauses if not about_powers or "pow2" in (x.relation for x in c.literals())
    ]
    for literal in dict.fromkeys(literal for clause in clauses for literal in clause.literals()):
        if attempt.first_time("decide", literal) and (
            attempt.establish(~literal) or attempt.establish(literal)
        ):
            return True
    return False


def _bound_atoms(attempt: Attempt) -> bool:
    """If a huge constant is at stake and its sizes are bounded, gives every atom the maximum that it can."""
    sequent = attempt.sequent
    tests = [test for fact in sequent.facts for test in fact.literals()]
    huge = [test for test in tests if abs(test.expr.terms.get((), 0)) >= LARGE and len(test.expr.terms) > 2]
    if not huge or all(atom.has_index for atom in sequent.maximum) or not attempt.first_time("bounds", None):
        return False
    for _ in range(_ROUNDS_OF_BOUNDS):
        before = len(attempt.steps)
        for atom, most, evidence in tighter_bounds(sequent):
            if not sequent.is_closed:
                _succeeds(attempt, Apply("bound", (most - atom.expr,), (evidence,)))
        if len(attempt.steps) == before:
            break
        attempt.forget("decide", "conflict")
    return True


def _find_conflict(attempt: Attempt) -> bool:
    """A contradiction involves the newest fact in it, so each fact is turned against the rest once."""
    for fact in reversed(list(attempt.sequent.literals)):
        if attempt.first_time("conflict", fact):
            bound = constant_bound(fact)
            if bound is not None and bound[0].has_index and bound[1:] == (1, 0) and not bound[0].depth:
                continue
            if not (fact.relation == "==" and is_identity(fact.expr)) and attempt.establish(~fact):
                return True
    return False


def _eliminate_indices(attempt: Attempt) -> bool:
    return any(equations.eliminate(attempt, fact) for fact in equations.equations(attempt, of_indices=True))


def _try_again(attempt: Attempt) -> bool:
    """Facts learnt since the first try may let an operation or an equation go after all."""
    if not attempt.first_time("again", None):
        return False
    attempt.forget("operation", "hint", "break up", "decide", "bounds")
    return True


def _prove_identities(attempt: Attempt) -> bool:
    for literal in _unequal(attempt):
        if is_identity(literal.expr) and attempt.first_time("identity", literal):
            return operations.establish_identity(attempt, Literal("==", literal.expr))
    return False


def _use_lattice(attempt: Attempt) -> bool:
    for fact in equations.equations(attempt, of_indices=True):
        if attempt.first_time("lattice", fact) and (entries := equations.lattice_entries(attempt, fact)):
            evidence = attempt.evidence(lattice_premises(entries))
            if evidence is not None and _succeeds(attempt, Lattice(entries, evidence)):
                return True
    return False


def _enumerate_a_part(attempt: Attempt) -> bool:
    for part in equations.small_parts(attempt, _MAX_PART_POINTS):
        facts = frozenset(fact for fact in attempt.sequent.facts if fact.symbols <= set(part))
        if attempt.first_time("enumerate", facts) and _succeeds(attempt, Enumerate(part)):
            return True
    return False


def _succeeds(attempt: Attempt, step: Step) -> bool:
    try:
        attempt.take(step)
    except InvalidStep:
        return False
    return True


def _case_of_width(attempt: Attempt) -> Literal | None:
    """That an xor's width is no power of two, where the assumptions may rule it out: `64 % W == 0`."""
    sequent = attempt.sequent
    xors = [atom for atom in attempt.operations() if atom.operator == "^" and atom not in sequent.minimum]
    for width in (inner.right for atom in xors for inner in outer_operations(atom.right, "%")):
        if width.atoms and attempt.first_time("width", width):
            related = {
                symbol for fact in sequent.facts if width.symbols <= fact.symbols for symbol in fact.symbols
            }
            for symbol in sorted((symbol for symbol in related if not symbol.has_index), key=by_key):
                attempt.establish(symbol.expr <= _WIDEST_ENUMERATED)
            return Literal("!pow2", width)
    return None


def _case_to_split(attempt: Attempt) -> Literal | None:
    sequent = attempt.sequent
    for premise in attempt.missed_premises:
        if isinstance(premise, Literal) and not {premise, ~premise} & sequent.literals.keys():
            return ~premise
    if not sequent.clauses:
        for fact in sequent.literals:
            if fact.relation == "!=" and attempt.first_time("sides", fact):
                attempt.apply("either_side", fact.expr)
                return _case_to_split(attempt) if not sequent.is_closed else fact
        return None
    clause = min(sequent.clauses, key=lambda clause: (len(list(clause.literals())), len(clause.atoms)))
    return min(clause.literals(), key=lambda literal: (literal.relation != ">=", len(literal.expr.terms)))


_REWRITES: tuple[Tactic, ...] = (_use_sizes, equations.pin, _name_coordinates, _rewrite_indices)
_RULES: tuple[Tactic, ...] = (
    *_REWRITES,
    _prove_hints,
    _use_equations,
    _prove_identities,
    _bound_atoms,
    _decide_literals,
    _find_conflict,
)
_EXACT: tuple[Tactic, ...] = (_use_lattice, _enumerate_a_part)
_LAST_RESORTS: tuple[Tactic, ...] = (_eliminate_indices, _recombine, _try_again)
