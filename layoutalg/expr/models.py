"""Finding sizes that satisfy conditions, smallest first."""

import contextlib
import random
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import count, islice
from typing import Literal

from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import Condition, all_of, at_least, conjuncts
from layoutalg.expr.conditions import Literal as Comparison
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Expr, Operation, Symbol, by_key

Sizes = dict[Symbol, int]
_VALUES_EACH = 24
_REPAIRS = 80


def minimums(symbols: Iterable[Symbol]) -> list[Condition]:
    ordered = sorted(symbols, key=by_key)
    return [at_least(symbol.expr, symbol.minimum) for symbol in ordered if symbol.minimum is not None]


def count_terms(conditions: Iterable[Condition]) -> int:
    """How many terms evaluating the conditions adds up, as a measure of that work."""
    exprs = {test.expr for condition in conditions for test in condition.literals()}
    operations = {atom for expr in exprs for atom in expr.atoms if isinstance(atom, Operation)}
    inner = sum(len(atom.left.terms) + len(atom.right.terms) for atom in operations)
    return inner + sum(len(expr.terms) for expr in exprs)


def candidate_values(symbol: Symbol, conditions: Sequence[Condition], limit: int) -> tuple[int, ...]:
    """Up to `limit` values, ascending, that the conditions on this symbol alone allow."""
    own = [part for part in conjuncts(all_of(conditions)) if part.symbols == {symbol}]
    return _allowed_values(symbol, all_of([*own, *minimums([symbol])]), limit)


@lru_cache(maxsize=1024)
def _allowed_values(symbol: Symbol, allowed: Condition, limit: int) -> tuple[int, ...]:
    if symbol.minimum is None:
        nearby: Iterable[int] = (n * sign for n in count() for sign in (1, -1) if n or sign == 1)
    else:
        nearby = count(symbol.minimum)
    constants = {abs(c) for test in allowed.literals() for c in _constants(test)}
    far = sorted({c * k + step for c in constants for k in range(1, limit + 1) for step in range(-1, 3)})
    tried = dict.fromkeys([*islice(nearby, 8 * limit + 64), *far])
    return tuple(islice((value for value in tried if Evaluator({symbol: value}).holds(allowed)), limit))


def _constants(test: Comparison) -> Iterator[int]:
    yield test.expr.terms.get((), 0)
    for atom in test.atoms:
        divisor = getattr(atom, "right", None)
        if isinstance(divisor, Expr) and divisor.constant:
            yield divisor.constant


def ascending_sizes(
    symbols: Iterable[Symbol], conditions: Sequence[Condition], budget: Budget, patience: int = 1000
) -> Iterator[Sizes]:
    """Solutions, in order of how far the sizes are in total from their smallest values.

    Not exhaustive: it gives up after `patience` misses in a row.
    """
    ordered = sorted(symbols, key=by_key)
    values = []
    for symbol in ordered:
        budget.spend(20 + len(conditions))
        values.append(candidate_values(symbol, conditions, _VALUES_EACH))
    joint = all_of(part for part in conjuncts(all_of(conditions)) if len(part.symbols) != 1)
    if not all(values):
        return
    room = [len(choices) - 1 for choices in values]
    idle_steps, cost = 0, 1 + (len(ordered) + count_terms([joint])) // 8
    for distance in range(sum(room) + 1):
        for steps in _ways_to_share(distance, room):
            budget.spend(cost)
            sizes = {symbol: choices[step] for symbol, choices, step in zip(ordered, values, steps)}
            if Evaluator(sizes).holds(joint):
                idle_steps = 0
                yield sizes
            elif (idle_steps := idle_steps + 1) > patience:
                return


def _ways_to_share(amount: int, room: Sequence[int]) -> Iterator[tuple[int, ...]]:
    if not room:
        yield ()
        return
    for first in range(max(0, amount - sum(room[1:])), min(amount, room[0]) + 1):
        for rest in _ways_to_share(amount - first, room[1:]):
            yield (first, *rest)


def find_sizes(
    symbols: Iterable[Symbol], conditions: Sequence[Condition], budget: Budget
) -> Sizes | Literal["unsat", "unknown"]:
    """One solution, checked in Python integers; "unsat" if there is provably none."""
    symbols = tuple(symbols)
    if not symbols:
        return {} if all_of(conditions) else "unsat"
    for sizes in ascending_sizes(symbols, conditions, budget):
        return sizes
    from layoutalg.expr.smtlib import Encoding, Problem
    from layoutalg.expr.solver import solve

    everything = [*conditions, *minimums(symbols)]
    answer = solve(Problem(everything, Encoding()), budget)
    if isinstance(answer, str):
        return answer
    sizes = {symbol: answer.get(symbol, 0) for symbol in symbols}
    return sizes if Evaluator(sizes).holds(all_of(everything)) else "unknown"


def preferred_sizes(
    sizes: Sizes,
    conditions: Sequence[Condition],
    preferences: Iterable[Condition],
    budget: Budget,
    alone: bool = False,
) -> Sizes:
    """From one solution to one that also meets each preference in turn, where small sizes can.

    The smallest sizes are seldom typical: a length of 1 makes strides tie, and hides what a transform does.
    With `alone`, a preference may move only the sizes that it speaks of.

    >>> m, n = Symbol.size("M"), Symbol.size("N")
    >>> preferred_sizes({m: 1, n: 1}, [m.expr + n.expr <= 5], [m.expr >= 3, n.expr >= 3], Budget())
    {M: 3, N: 1}
    """
    kept = list(conditions)
    with contextlib.suppress(Exhausted):
        for preference in dict.fromkeys(preferences):
            if preference.atoms and not Evaluator(sizes).holds(preference):
                fixed = {s: value for s, value in sizes.items() if alone and s not in preference.symbols}
                wanted = [condition.substitute(fixed) for condition in (*kept, preference)]
                sizes = sizes | next(ascending_sizes(sizes.keys() - fixed, wanted, budget, patience=150), {})
            if Evaluator(sizes).holds(preference):
                kept.append(preference)
    return sizes


def scattered_sizes(
    symbols: Iterable[Symbol], conditions: Sequence[Condition], budget: Budget, draws: int
) -> Iterator[Sizes]:
    """Small solutions at random, for what needs several sizes above their least. The same in every run."""
    values = {symbol: candidate_values(symbol, conditions, 9) for symbol in sorted(symbols, key=by_key)}
    parts, choose, seen = conjuncts(all_of(conditions)), random.Random(draws), set()
    cost = 2 + count_terms(parts) // 10
    alternatives = [test for part in parts if not isinstance(part, Comparison) for test in part.literals()]

    def draw(symbol: Symbol, reach: int) -> int:
        return choose.choice(values[symbol][:reach])

    for _ in range(draws if values and all(values.values()) else 0):
        sizes = {symbol: draw(symbol, choose.choice((1, 2, 3, 5, 9))) for symbol in values}
        # Left alone, repairs drift to the easiest alternative of an `or`, so two are ruled out each time.
        wanted = [*(~test for test in choose.sample(alternatives, min(2, len(alternatives)))), *parts]
        wanted = wanted if choose.random() < 0.8 else list(parts)
        for _ in range(_REPAIRS):  # draw again one size of a condition that fails
            budget.spend(cost)
            point = Evaluator(sizes)
            broken = next((part for part in wanted if not point.holds(part)), None)
            if broken is None:
                break
            symbol = choose.choice(sorted(broken.symbols, key=by_key) or list(values))
            sizes[symbol] = draw(symbol, choose.choice((1, 5, 9)))
        if broken is None and (key := tuple(sizes.values())) not in seen:
            seen.add(key)
            yield sizes
