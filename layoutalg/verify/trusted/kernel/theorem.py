"""What it means that a kernel is right. A certificate of format 2 shows all of this, or is rejected.

For all sizes that meet the assumptions: the block and its vectors exist on the target, each view that is used
can be built, every access is in bounds, LDS fits, no barrier divides a block, nothing races, LDS is written
before it is read, and each buffer that a specification names ends as it says.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.program import ir
from layoutalg.program.dtypes import bits_of
from layoutalg.program.wellformed import require_well_formed
from layoutalg.targets.gpus import get_target
from layoutalg.verify.trusted.certificate import THEOREM
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.kernel import accesses, block_maps, races, results
from layoutalg.verify.trusted.kernel.labels.claims import tiles_right
from layoutalg.verify.trusted.kernel.model import Model

_ORDER = ("barriers_reached",)
_FLOWS = (*_ORDER, "race_free in LDS", "lds_written_first")
# What a claim of format 1 takes as given. `parts` asks for all of these.
RESTS_ON = {
    **dict.fromkeys(("threads_apart", "waves_apart", "lds_written_first", "sources_intact"), _ORDER),
    "race_free": (*_ORDER, "lds_written_first"),
    "tiles_right": (*_ORDER, "in_bounds"),
    "lds_ordered": (*_ORDER, "in_bounds"),
    "values_followed": _FLOWS,
    "whole_words": (*_FLOWS, "values_followed"),
    "values_right": (
        *_FLOWS,
        "in_bounds",
        "values_followed",
        "sources_intact",
        "outputs_written",
        "whole_words",
    ),
}


class Route(NamedTuple):
    """The choices that a proof makes. They are the theorem's arguments."""

    is_executed: int = 0  # races and results are decided by executing the program, at its known sizes
    fits: int = 0  # 32 bits are shown to be enough; else the theorem holds while they are
    lds_apart: int = 0  # no two threads meet in LDS; else those that do store one value
    arguments_apart: int = 0  # the same, of the arguments
    is_labelled: int = 0  # LDS and the result are decided by following a block with labels
    may_skip: int = 0  # which allows a whole block to skip a barrier


def unspecified(program: ir.Program) -> list[str]:
    """The arguments that are written, and of which nothing says how."""
    named = {spec.destination.name for spec in program.specifications}
    return [b.name for b in program.buffers if not b.is_lds and b.name in program.written - named]


def parts(model: Model, route: Route) -> list[Question]:
    program = model.program
    asked = [
        accesses.views_exist(model),
        block_maps.blocks_take_tiles(model),
        accesses.obligations_met(model),
        accesses.in_bounds(model),
        accesses.lds_fits(model, get_target(program.target).lds_bytes),
        (accesses.offsets_fit if route.fits else accesses.window_operands_nonnegative)(model),
    ]
    if route.is_executed:
        return [*asked, races.barriers_uniform(model)]
    may_skip = bool(route.is_labelled and route.may_skip)
    asked.append((races.barriers_uniform if may_skip else races.barriers_reached)(model))
    if route.is_labelled:
        asked.append(tiles_right(model, int(may_skip)))
    else:
        asked.append((races.threads_apart if route.lds_apart else races.race_free)(model, 1))
        asked.append(races.lds_written_first(model))
    if unspecified(program):  # else the last stores agree, since each holds the specified value
        asked.append((races.threads_apart if route.arguments_apart else races.race_free)(model, 0))
    if program.specifications and not route.is_labelled:
        asked += [results.outputs_written(model), results.values_followed(model), races.sources_intact(model)]
        asked += [results.values_right(model), results.whole_words(model)]
    return asked


def theorem(model: Model, *choices: int) -> Question:
    """Raises LayoutError if a part that needs no proof is false. If executed, replay must do that too."""
    program, route, target = model.program, Route(*choices), get_target(model.program.target)
    require_well_formed(program)
    if program.block > target.max_threads or program.wave_size != target.wave_size:
        raise LayoutError(f"{target.name} has no such block or wave")
    if not all(replace(access, target=target.name).implemented for access in model.accesses):
        raise LayoutError("CK has no instruction for one of the vectors")
    if route.is_executed and (model.symbols or model.has_entries):
        raise LayoutError("executing a kernel proves nothing of other sizes, or of other tables of indices")
    if program.definitions and not (route.is_executed or route.is_labelled):
        raise LayoutError("only executing the kernel, or its labels, compare it with a formula")
    claims = tuple(claim for part in parts(model, route) for claim in part.claims)
    return Question(
        THEOREM, (program,), route, _sentence(model, route), claims, model.assumptions, model.symbols
    )


def _sentence(model: Model, route: Route) -> str:
    program = model.program
    named = list(dict.fromkeys(spec.destination.name for spec in program.specifications))
    text = "the kernel stays in bounds and has no race"
    text += f", and leaves {' and '.join(named)} as specified" * bool(named)
    types = [dtype for dtype in model.types if "float" in dtype] or model.types
    if program.definitions or (route.is_executed and model.computes):
        text += f", in real arithmetic on finite values (rounding in {', '.join(types)} is left out)"
    provisos = ["its arguments do not overlap"] * (sum(not buffer.is_lds for buffer in program.buffers) > 1)
    if unsized := [b.name for b in program.buffers if b.size is None]:
        provisos.append(f"the views of {' and '.join(unsized)} lie in their buffers")
    provisos += map(str, program.entry_ranges)
    provisos += ["offsets fit 32 bits"] * (not route.fits)
    provisos += ["packed pairs stay together"] * any(bits_of(buffer.dtype) < 8 for buffer in program.buffers)
    text += f", provided that {'; '.join(provisos)}" * bool(provisos)
    return text + f". The values of {' and '.join(unspecified(program))} are not checked" * bool(
        unspecified(program)
    )
