"""Which barriers of a launch that is proved could go, for all its shapes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from layoutalg.checks.session import Session
from layoutalg.expr.conditions import TRUE
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.verify.trusted.kernel import races
from layoutalg.verify.trusted.kernel.labels.block import Block
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Status

_MOST_ACCESSES_IN_PAIRS = 12


def state_spare_barriers(session: Session, models: Sequence[Model]) -> None:
    """`models` are the launch's cases. Each line is tried without those before it that can go."""
    barriers = [barrier for model in models for barrier in model.all_of_kind(ir.Barrier)]
    if not all(barrier.guard is TRUE for barrier in barriers) or any(model.is_async for model in models):
        return
    spare: list[Place] = []
    for place in dict.fromkeys(barrier.place for barrier in barriers):
        using = [m for m in models if any(barrier.place == place for barrier in m.all_of_kind(ir.Barrier))]
        if all(_is_ordered(session, model.program, [*spare, place]) for model in using):
            spare.append(place)
            others = " or those above" * (len(spare) > 1)
            summary = f"no shape needs this barrier{others}: no two threads meet without it"
            session.state("spare_barrier", "fact", Status.PROVED, summary, place=place)


def _is_ordered(session: Session, program: ir.Program, places: Collection[Place]) -> bool:
    """With no race, every load gets what it got before."""
    budget = session.briefly(claims=len(program.body) // 10)
    model = Model(replace(program, body=_without(program.body, places)), budget)
    stores = [access for access in model.accesses if access.op != "load" and not access.buffer.is_lds]
    if not program.is_compiled and (
        len(stores) > _MOST_ACCESSES_IN_PAIRS or not session.try_briefly(races.threads_apart(model, 0))
    ):
        return False
    try:
        Block(model, None, {}).run(model.program.body)
    except NotFollowed as reason:
        is_short = len(model.accesses) <= _MOST_ACCESSES_IN_PAIRS and "may meet" not in str(reason)
        return is_short and bool(session.try_briefly(races.threads_apart(model, 1)))
    return True


def _without(body: Sequence[ir.Statement], places: Collection[Place]) -> tuple[ir.Statement, ...]:
    kept = (each for each in body if not isinstance(each, ir.Barrier) or each.place not in places)
    return tuple(replace(s, body=_without(s.body, places)) if isinstance(s, ir.Loop) else s for s in kept)
