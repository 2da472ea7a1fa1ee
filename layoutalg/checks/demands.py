"""The tile, the block and the vector that a user demands of a layout."""

import math
from typing import NamedTuple

from layoutalg.checks.session import Session, worded
from layoutalg.expr.sizes import Size
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component
from layoutalg.layout.explain import counted
from layoutalg.program.window import TileWindow
from layoutalg.verify.api import widest_vector
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.verdict import Status, Verdict


class Demands(NamedTuple):
    tile: tuple[int, ...] | None = None
    block_size: int | None = None
    vector: int | None = None


def vectors_of(t: TileDistribution) -> dict[str, Size]:
    """By X dimension. CK makes a vector only of a dimension's last factor, and only if a thread holds it."""
    e = t.encoding
    lasts = {name: Component(x + 1, len(h) - 1) for x, (name, h) in enumerate(zip(t.x_names, e.hs)) if h}
    held = {name: c for name, c in lasts.items() if [user[0] for user in e.users_of(c)] == ["Y"]}
    return {name: e.length_of(c) for name, c in held.items() if e.length_of(c) != 1}


def _threads(t: TileDistribution) -> str:
    lengths = t.encoding.p_lengths
    if len(lengths) == 2:
        return f"{counted(lengths[0], 'wave')} of {counted(lengths[1], 'lane')}"
    return f"one wave of {counted(lengths[0], 'lane')}" if len(lengths) == 1 else f"P lengths {lengths}"


def _vectors(t: TileDistribution) -> str:
    listed = " or ".join(f"{length} along {name}" for name, length in vectors_of(t).items())
    return f"vectors of {listed}" if listed else "no vector"


def state_usage(session: Session, t: TileDistribution) -> None:
    held = counted(math.prod(t.encoding.y_lengths), "element")
    session.state("threads", "fact", None, f"{_threads(t)}, with {_vectors(t)}", f"A thread holds {held}.")


def check_demands(session: Session, x: object, kind: str, demands: Demands) -> None:
    t = x.distribution if isinstance(x, TileWindow) else x
    if (tile := demands.tile) is not None:
        if isinstance(x, TensorAdaptor | TileDistribution):
            session.require(properties.covers(x, *tile), "coverage")
        elif isinstance(x, TileWindow):
            shape = ", ".join(map(str, x.window_lengths))
            _require(
                session, "coverage", x.window_lengths == tile, f"the window ({shape}) is the tile {tile}"
            )
        else:
            session.state("coverage", "note", None, "a tile shape asks nothing of a launch")
    if demands.block_size is not None:
        if isinstance(t, TileDistribution):
            _check_block(session, t, demands.block_size)
        else:
            session.state("whole_block", "note", None, f"a block size asks nothing of this {kind}")
    if (vector := demands.vector) is not None:
        if isinstance(x, TensorDescriptor):
            _check_safe_vector(session, x, vector)
        elif isinstance(t, TileDistribution):
            _check_vector(session, t, x if isinstance(x, TileWindow) else None, vector)
        else:
            session.state("wanted_vector", "note", None, f"a vector asks nothing of this {kind}")


def _require(session: Session, name: str, holds: bool | None, summary: str, *faults: str) -> None:
    status = Status.UNKNOWN if holds is None else Status.PROVED if holds else Status.REFUTED
    session.state(name, "requirement", status, summary, *(() if holds else faults))


def _check_block(session: Session, t: TileDistribution, block: int) -> None:
    """With a lane for its only P, a distribution is one wave's, and serves each wave of the block."""
    threads, is_of_wave = math.prod(t.encoding.p_lengths), len(t.encoding.ps) == 1
    summary = f"{'serves each wave of' if is_of_wave else 'uses all of'} a block of {block} threads"
    if not isinstance(threads, int):
        _require(session, "whole_block", None, summary, "Its P lengths are symbolic; fill them in.")
    else:
        holds = block % threads == 0 if is_of_wave and threads else threads == block
        _require(session, "whole_block", holds, summary, f"It is for {_threads(t)}, or {threads} threads.")


def _check_vector(session: Session, t: TileDistribution, window: TileWindow | None, vector: int) -> None:
    lengths, fault = list(vectors_of(t).values()) or [1], f"It has {_vectors(t)}."
    if window is not None:
        lengths = [window.vector(session.dialect)[1]]
        fault = f"CK moves {lengths[0]} at a time here. The distribution alone has {_vectors(t)}."
    known = [length for length in lengths if isinstance(length, int)]
    holds = any(length % vector == 0 for length in known) or (False if known == lengths else None)
    _require(session, "wanted_vector", holds, f"a thread's elements form vectors of {vector}", fault)


def _check_safe_vector(session: Session, d: TensorDescriptor, vector: int) -> None:
    """Along any dimension. What is reported is the likeliest one, unless another does better."""
    dims = sorted(range(len(d.top)), key=lambda dim: (widest_vector(d, dim, session.briefly()), dim))[::-1]
    tried: list[tuple[Verdict, str]] = []
    for dim in dims:
        if isinstance(length := d.lengths[dim], int) and length < vector:
            continue
        question = properties.vector_safe(d, dim, vector)
        verdict = session.decide(question, repair=not tried)
        text = f"vectors of {vector} are safe along {d.top_names[dim]}"
        tried.append((verdict, worded(question, verdict, text)))
        if verdict:
            break
    if tried:
        order = (Status.PROVED, Status.UNKNOWN, Status.REFUTED)
        session.record("wanted_vector", *min(tried, key=lambda each: order.index(each[0].status)))
    else:
        _require(session, "wanted_vector", False, f"vectors of {vector} are safe", "No dimension is so long.")
