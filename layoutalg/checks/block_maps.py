"""Checking a launch on its grid of tiles, where each output has a plain writer."""

from layoutalg.checks.session import Session, worded
from layoutalg.expr.budget import LONG
from layoutalg.program.ir import Program
from layoutalg.verify.search.block_maps import regridded, suspect_sizes
from layoutalg.verify.search.block_maps.branches import with_joined_branches
from layoutalg.verify.search.tilings import tiled
from layoutalg.verify.trusted.kernel.block_maps import blocks_take_tiles
from layoutalg.verify.trusted.kernel.model import Model

_WORK_OF_A_MAP = 10 * LONG  # without it, little else about the launch can be proved


def model_of(session: Session, program: Program) -> Model:
    """Of the program on its tiles if the blocks are shown to take one each, and else as it is."""
    joined = with_joined_branches(program)
    if (on_tiles := regridded(joined, session.briefly(claims=len(program.body) // 20))) is not joined:
        model = Model(tiled(on_tiles, session.budget), session.budget)
        question = blocks_take_tiles(model)
        if verdict := session.try_within(question, _WORK_OF_A_MAP):
            session.record("block_map", verdict, worded(question, verdict))
            return model
    session.suspects = suspect_sizes(joined, session.briefly())
    return Model(tiled(program, session.budget), session.budget)
