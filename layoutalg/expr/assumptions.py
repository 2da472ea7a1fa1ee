"""`assuming` and `subs`, for everything that may have symbolic sizes."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import BRIEF, Budget, Exhausted
from layoutalg.expr.conditions import FALSE, Condition, Literal, all_of, at_least, conjuncts
from layoutalg.expr.models import find_sizes
from layoutalg.expr.parse import parse_condition
from layoutalg.expr.sizes import Size, TracedCondition, as_size, as_test, is_sympy
from layoutalg.expr.terms import Substitution, Symbol, by_key


class Sized:
    """Subclasses hold `assumptions`, and say which symbols they have and how to rebuild themselves."""

    assumptions: tuple[Condition, ...]

    def _own_symbols(self) -> frozenset[Symbol]:
        raise NotImplementedError

    def _rebuilt(self, replace: Substitution, assumptions: tuple[Condition, ...]) -> Self:
        raise NotImplementedError

    @property
    def size_symbols(self) -> dict[str, Symbol]:
        return by_name(self._own_symbols().union(*(fact.symbols for fact in self.assumptions)))

    def assuming(self, *assumptions: Any) -> Self:
        """The same thing with facts about its sizes: strings such as "C % 8 == 0", or SymPy relations."""
        known = self.size_symbols
        facts = merge_assumptions(self.assumptions, [read_assumption(fact, known) for fact in assumptions])
        result = self._rebuilt(Substitution({}), facts)
        try:
            answer = find_sizes(result.size_symbols.values(), facts, Budget(units=BRIEF))
        except Exhausted:  # it is tried again before any proof
            return result
        if answer == "unsat":
            raise contradiction([*self.assumptions, *assumptions], result.size_symbols.values())
        return result

    def subs(self, sizes: Mapping[Any, Any]) -> Self:
        """The same thing with sizes filled in, by name or by symbol. They stay run-time values to CK."""
        if not isinstance(sizes, Mapping):
            raise LayoutError(f'subs takes a dict such as {{"N": 2}}, not {sizes!r}')
        known = self.size_symbols
        known = _with_short_names(known)
        values: dict[Symbol, Size] = {
            known[str(name)]: as_size(value, f"the size {name}")
            for name, value in sizes.items()
            if str(name) in known
        }
        if known and sizes and not values:
            raise _no_such_size(str(next(iter(sizes))), known)
        replace = Substitution(values)
        bounds = [at_least(symbol.expr, symbol.minimum) for symbol in values if symbol.minimum is not None]
        facts = []
        for fact in (*self.assumptions, *bounds):
            facts.append(fact.substitute(replace))
            if facts[-1] is FALSE:
                given = " ".join(f"{symbol}={values[symbol]}" for symbol in values if symbol in fact.symbols)
                raise LayoutError(f"{given} breaks the assumption {fact}")
        return self._rebuilt(replace, merge_assumptions(facts))


def by_name(symbols: Iterable[Symbol]) -> dict[str, Symbol]:
    named: dict[str, Symbol] = {}
    for symbol in sorted(symbols, key=by_key):
        if not symbol.has_index and named.setdefault(symbol.name, symbol) is not symbol:
            raise LayoutError(f"two different symbols are named {symbol.name}; make it once with la.symbols")
    return named


def _with_short_names(known: Mapping[str, Symbol]) -> dict[str, Symbol]:
    """A size from C++, such as `kargs.C`, also answers to `C` when no other size does."""
    short = [name.rpartition(".")[2] for name in known]
    return {name: symbol for name, symbol in zip(short, known.values()) if short.count(name) == 1} | {**known}


def merge_assumptions(*groups: Iterable[Condition]) -> tuple[Condition, ...]:
    return conjuncts(all_of(fact for group in groups for fact in group))


def read_assumption(assumption: Any, known: Mapping[str, Symbol]) -> Condition:
    def symbol_named(name: str) -> Symbol:
        if name not in _with_short_names(known):
            raise _no_such_size(name, known)
        return _with_short_names(known)[name]

    if isinstance(assumption, str):
        return parse_condition(assumption, symbol_named)
    if isinstance(assumption, Condition | TracedCondition) or is_sympy(assumption):
        return as_test(assumption, "an assumption")
    raise LayoutError(
        f"an assumption must be a string or a SymPy relation, not {assumption!r}. Python's == and != "
        'compare at once and give True or False: write "C % 8 == 0" in quotes, or sympy.Eq(C % 8, 0)'
    )


def contradiction(assumptions: Iterable[object], symbols: Iterable[Symbol]) -> LayoutError:
    bounds = [f"{symbol} >= {symbol.minimum}" for symbol in symbols if symbol.minimum is not None]
    facts = ", ".join(dict.fromkeys([*map(str, assumptions), *bounds]))
    return LayoutError(f"contradictory assumptions: no sizes satisfy {facts}")


def _no_such_size(name: str, known: Mapping[str, Symbol]) -> LayoutError:
    return LayoutError(f"there is no size named {name}; the symbolic sizes are: {', '.join(known) or 'none'}")


def pinned_by(assumptions: Iterable[Condition]) -> dict[Symbol, int]:
    """The symbols that are assumed equal to a number."""
    equations = [fact for fact in assumptions if isinstance(fact, Literal) and fact.relation == "=="]
    pairs = [(symbol, (symbol.expr - fact.expr).constant) for fact in equations for symbol in fact.symbols]
    return {symbol: value for symbol, value in pairs if value is not None}
