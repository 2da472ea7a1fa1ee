"""Claims about indices that a kernel loads from a table, restated so that they hold whatever the table holds.

Each entry becomes a variable over its type's range, and entries at equal offsets are equal (Ackermann's
reduction). So `table[ids[i]]` is in bounds only if a guard, or the caller's promise, keeps `ids[i]` small.
"""

from dataclasses import replace
from itertools import combinations, islice, product
from typing import Any

from layoutalg.expr.conditions import Condition, all_of, any_of, equal, within
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Expr, Operation, Substitution, Symbol, as_expr, entries_in
from layoutalg.program.dtypes import integer_range
from layoutalg.program.ir import Program
from layoutalg.verify.trusted.claims import Claim, Exists, Failure, Point, Recipe, Variable

_MOST_MATCHINGS = 16


def without_entries(claim: Claim, program: Program) -> Claim:
    atoms = claim.given.atoms | claim.goal.atoms
    for exists in claim.unless:
        own = {symbol for symbol, _ in exists.variables}
        atoms |= {atom for atom in entries_in(exists.condition.atoms) if own.isdisjoint(atom.inner)}
    entries, dtypes = entries_in(atoms), {buffer.name: buffer.dtype for buffer in program.buffers}
    added, images = [], {}
    for number, (atom, name) in enumerate(entries.items()):
        low, high = integer_range(dtypes[name])
        added.append(Variable(Symbol.index(f"entry{number}"), as_expr(high - low + 1)))
        images[atom] = added[-1].symbol.expr + low
    plain = Substitution(images)
    facts = [
        ~equal(a.left, b.left) | equal(a.expr, b.expr)
        for a, b in combinations(entries, 2)
        if a.table == b.table
    ]
    facts += [
        ~within(atom.left, promise.count) | within(atom.expr - promise.low, promise.high - promise.low)
        for atom, name in entries.items()
        for promise in program.entry_ranges
        if promise.buffer == name
    ]

    def explain(point: Point) -> Failure | None:
        at = Evaluator(point)
        held = [f"{name}[{at(plain(atom.left))}] = {at(images[atom])}" for atom, name in entries.items()]
        found = _explained(claim, point | {atom: at(image) for atom, image in images.items()})
        lead = f"Where {', '.join(dict.fromkeys(held))}:\n" * bool(held)
        return found and Failure(found.indices, lead + found.explanation)

    first, *others = claim.groups or ((),)
    hints = [hint.substitute(plain) for hint in claim.hints]
    return Claim(
        claim.label,
        ((*first, *added), *others),
        (claim.given & all_of(facts)).substitute(plain),
        claim.goal.substitute(plain),
        tuple(_matched(exists, images) for exists in claim.unless),
        tuple(hint for hint in hints if not entries_in(hint.atoms)),
        explain,
        tuple(each for each in map(plain, claim.coordinates) if not entries_in(each.atoms)),
        claim.is_necessary
        and all(entries_in(e.condition.atoms).keys() <= images.keys() for e in claim.unless),
    )


def _explained(claim: Claim, point: dict[Any, int]) -> Failure | None:
    """An entry that the claim does not depend on may hold anything."""
    while True:
        try:
            return claim.explain(point)
        except KeyError as missing:
            if not isinstance(missing.args[0], Operation) or missing.args[0] in point:
                raise
            point = point | {missing.args[0]: 0}


def _matched(exists: Exists, images: dict[Operation, Expr]) -> Exists:
    """An entry at an offset that is sought counts only if it is one of the claim's own."""
    sought = [atom for atom in entries_in(exists.condition.atoms) if atom not in images]
    choices = product(*([known for known in images if known.table == atom.table] for atom in sought))

    def met_as(chosen: tuple[Operation, ...]) -> Condition:
        same = all_of(equal(atom.left, known.left) for atom, known in zip(sought, chosen))
        return (exists.condition & same).substitute(images | {a: images[k] for a, k in zip(sought, chosen)})

    condition = any_of(map(met_as, islice(choices, _MOST_MATCHINGS)))
    return Exists(exists.variables, condition, exists.recipe and _recipe(exists.recipe, Substitution(images)))


def _recipe(recipe: Recipe, plain: Substitution) -> Recipe | None:
    targets, index = tuple(map(plain, recipe.targets)), tuple(map(plain, recipe.index))
    if any(entries_in(each.atoms) for each in (*targets, *index, plain(recipe.pointer))):
        return None
    defaults = tuple((symbol, plain(value)) for symbol, value in recipe.defaults)
    return replace(recipe, targets=targets, index=index, pointer=plain(recipe.pointer), defaults=defaults)
