"""Taking a swizzle out of the claims about LDS, where it would hide a plain exchange from the rules."""

from dataclasses import replace

from layoutalg.expr.conditions import Condition, equal
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import ZERO, entries_in
from layoutalg.layout.adaptor import make_single_stage_tensor_adaptor
from layoutalg.layout.transforms import PassThrough, Xor
from layoutalg.program.ir import Access
from layoutalg.verify.trusted.claims import Claim, Exists
from layoutalg.verify.trusted.enumeration import failing_points, largest_group
from layoutalg.verify.trusted.kernel.elements import Element
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.properties import all_equal

_MOST_ELEMENTS = 2**17


def same_cell(store: Element, load: Element) -> Condition:
    """For elements that take effect, in one block."""
    if meet_by_index(load.model, store.access, load.access):
        return all_equal(store.index, load.index)
    return equal(store.address, load.address)


def meet_by_index(model: Model, store: Access, load: Access) -> bool:
    """Whether, in a swizzled view, they share an address exactly when they share an index."""
    if (store, load) not in model.cache:
        model.cache[store, load] = _look_at_each(model, store, load)
    return bool(model.cache[store, load])


def _look_at_each(model: Model, store: Access, load: Access) -> bool:
    d = store.descriptor
    if d != load.descriptor or not any(isinstance(step.transform, Xor) for step in d.steps):
        return False
    a, b = Element.any(model, store, "a"), Element.any(model, load, "b")
    used = symbols_in((a.index, a.address, b.index, b.address))
    groups = tuple(tuple(v for v in e.variables if v.symbol in used) for e in (a, b))
    address, index = equal(a.address, b.address), all_equal(a.index, b.index)
    claims = [Claim("", groups, address, index), Claim("", groups, index, address)]
    if entries_in(address.atoms | index.atoms) or claims[0].size_symbols:
        return False
    if largest_group(claims[0], {}) > _MOST_ELEMENTS:
        return False
    return all(next(failing_points(claim, {}, model.budget), None) is None for claim in claims)


def by_index(exists: Exists, condition: Condition, load: Element) -> Exists:
    """The search for a store with another condition, and a guess that solves for the load's index."""
    assert exists.recipe is not None
    dims = [(dim,) for dim in range(len(load.index))]
    identity = make_single_stage_tensor_adaptor([PassThrough(1)] * len(dims), dims, dims)
    recipe = replace(exists.recipe, targets=load.index, layout=identity, pointer=ZERO)
    return Exists(exists.variables, condition, recipe)
