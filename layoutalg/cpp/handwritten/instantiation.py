"""Whether a configuration instantiates a function. An assertion in one that it does not is no fault."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from layoutalg.cpp.errors import Rejected
from layoutalg.cpp.handwritten.entries import Entry, may_return_layout
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.reading import Reading


def may_be_instantiated(
    entry: Entry,
    own: Sequence[Entry],
    evaluated: Callable[[Entry], list[Reading]],
    callees: tuple[Entry, ...] = (),
) -> bool:
    """For a function that the compiler would reject. Its callers in the same file decide, if they can.

    Otherwise the assertion does. One on flags or types, as in `static_assert(Problem::Transposed)`, says
    which configurations the function is for. One on sizes is a requirement.
    """
    function = entry.declaration
    is_template = any(each.template for each in (*entry.outer, function))
    errors = [each.error for each in evaluated(entry) if isinstance(each.error, Rejected)]
    if not isinstance(function, syntax.Function) or not is_template or not errors:
        return True
    avoided = []
    for caller in own:
        words = [token.text for token in syntax.tokens_in(caller.declaration)]
        if function.name not in words or caller in (entry, *callees):
            continue
        failures = [each.error for each in evaluated(caller) if each.error]
        before = words[: len(words) - words[::-1].index(function.name)]
        is_rejected = any(isinstance(failure, Rejected) for failure in failures)
        if ("if", "constexpr") in pairwise(before):
            if is_rejected:
                return True
            avoided.append(not failures)
        elif not may_return_layout(caller.declaration) or may_be_instantiated(
            caller, own, evaluated, (*callees, entry)
        ):
            return True
        else:
            avoided.append(True)
    return not (avoided and all(avoided)) and not errors[0].is_selector
