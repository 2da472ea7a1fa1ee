"""Packed 4-bit types. Lengths count values, but CK moves bytes, and a register slot holds one byte.

A thread's values 2s and 2s + 1 share slot s. That is right only if they also share a byte of memory.
"""

import math

import numpy as np

from layoutalg.expr.conditions import within
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import symbols_in
from layoutalg.expr.terms import Symbol, as_expr
from layoutalg.hardware.survey import Survey, Waves
from layoutalg.layout.tables import digits
from layoutalg.layout.transforms import Unmerge
from layoutalg.program.ir import THREAD
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict

_CLAIM = "packed 4-bit values stay in pairs: each vector is whole bytes and fills whole register slots"


def pairs_stay_together(survey: Survey) -> Verdict:
    is_complete = False
    for waves in survey.samples():
        if example := _aliased_slot(survey, waves) or _split_vector(survey, waves):
            return Verdict(_CLAIM, Status.REFUTED, "exact", example)
        is_complete = waves.is_complete
    if is_complete or not survey.access.curve.get_num_of_access():
        return Verdict(_CLAIM, Status.PROVED, "exact")
    if not _shape_fault(survey) and _starts_on_bytes(survey):
        return Verdict(_CLAIM, Status.PROVED, "rules")
    return Verdict(
        _CLAIM, Status.UNKNOWN, reason="it was not shown that every vector starts on an even offset"
    )


def _starts_on_bytes(survey: Survey) -> bool:
    cover = survey.cover()
    if cover is not None and not (cover.offsets % 2).any():
        return True
    access = survey.access
    steps = [Symbol.index(f"step of {y}").expr for y in access.ys]
    widths = access.curve.scalars_per_access
    at_starts = {y: step * width for y, step, width in zip(access.ys, steps, widths)}
    ranges = [within(THREAD.expr, survey.threads), *map(within, steps, access.curve.access_lengths)]
    is_active = survey.is_active.substitute(at_starts)
    return survey.is_always_multiple(survey.offset.substitute(at_starts), 2, is_active, *ranges)


def _shape_fault(survey: Survey) -> str:
    """What is wrong whatever the offsets are."""
    access = survey.access
    lengths = access.curve.lengths
    if access.width % 2:
        return f"the vector length is {access.width}, but a byte holds 2 values; make it a multiple of 2"
    if math.prod(lengths[access.vector_dim + 1 :]) != 1:
        return f"the vector runs along Y{access.vector_dim}, but slots pair up the last Y; put it last"
    if (Unmerge(tuple(lengths)).lower(survey.vector_starts)[0] % 2).any():
        return (
            f"Y{access.vector_dim} has the odd length {lengths[access.vector_dim]}, so vectors start mid-slot"
        )
    return ""


def _aliased_slot(survey: Survey, waves: Waves) -> Counterexample | None:
    """Two values from different bytes in one slot. A slot that a vector touches holds that vector's start."""
    access = survey.access
    lengths = tuple(access.curve.lengths)
    own = Unmerge(lengths).lower(survey.vector_starts)[0]
    partner = np.minimum(own ^ 1, math.prod(lengths) - 1)
    other_offsets, other_active = survey.evaluate(
        survey.offset.substitute(waves.sizes),
        survey.is_active.substitute(waves.sizes),
        waves.cases,
        digits(partner, lengths),
    )
    faults = np.argwhere(waves.active & other_active & (waves.offsets // 2 != other_offsets // 2))
    if not len(faults):
        return None
    case, wave, vector, lane = faults[0].tolist()
    thread = wave * survey.wave_size + lane
    places = sorted([int(own[vector]), int(partner[vector])])
    indices, bytes_ = [], []
    for place in places:
        at = Evaluator({**_any_values(survey), **waves.sizes, **waves.cases[case], THREAD: thread})
        at.values.update(zip(access.ys, digits(place, lengths)))
        indices.append(tuple(at(as_expr(entry)) for entry in survey.start.index))
        bytes_.append(at(survey.offset) // 2)
    explanation = (
        f"in thread {thread}, elements {indices[0]} (byte {bytes_[0]}) and {indices[1]} (byte {bytes_[1]}) "
        f"share register slot {places[0] // 2}, which holds one byte"
    )
    cause = _shape_fault(survey) or "the pair does not start on a byte of memory"
    return Counterexample(waves.named_sizes, tuple(indices), f"{explanation}\nCause: {cause}.")


def _any_values(survey: Survey) -> dict[Symbol, int]:
    """For what the index depends on and the offset does not."""
    return {symbol: symbol.minimum or 0 for symbol in symbols_in(survey.start.index)}


def _split_vector(survey: Survey, waves: Waves) -> Counterexample | None:
    fault = _shape_fault(survey) if waves.active.any() else ""
    if not fault and len(odd := waves.offsets[waves.offsets % 2 == 1]):
        fault = f"a vector starts at the odd offset {odd[0]}, in the middle of a byte"
    return Counterexample(waves.named_sizes, (), fault) if fault else None
