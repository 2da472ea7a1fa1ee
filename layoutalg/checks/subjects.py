"""Sending each kind of subject to its questions."""

from collections.abc import Sequence

from layoutalg.checks import layouts
from layoutalg.checks.causes import causes
from layoutalg.checks.demands import Demands, check_demands, state_usage
from layoutalg.checks.session import Session
from layoutalg.expr.conditions import Condition
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow
from layoutalg.verify.trusted.verdict import Status

Subject = TensorAdaptor | TileDistribution | TileWindow | Launch


def _shape(lengths: Sequence[object]) -> str:
    return f"({', '.join(map(str, lengths))})"


def examine(session: Session, x: Subject, demands: Demands) -> tuple[str, str, Sequence[Condition]]:
    """Adds the findings to the session; returns the subject's kind, its shape and its own assumptions."""
    assumptions = x.assumptions
    if isinstance(x, TensorAdaptor):
        with session.until_exhausted():
            layouts.check_descriptor(session, x)
        is_named = any(dim in x.top for dim, _ in x.labels)
        lengths = [f"{name}={length}" for name, length in zip(x.top_names, x.lengths)]
        kind, shape = "descriptor", _shape(lengths if is_named else x.lengths)
    elif isinstance(x, TileDistribution):
        with session.until_exhausted():
            layouts.check_distribution(session, x)
        session.record("wave_size", layouts.wave_verdict(x, session.target))
        state_usage(session, x)
        kind, shape = "distribution", _shape(x.encoding.x_lengths)
    elif isinstance(x, TileWindow):
        from layoutalg.checks.windows import check_window

        with session.until_exhausted():
            check_window(session, x)
        kind, shape = "window", f"{_shape(x.window_lengths)} at {_shape(x.origin)}"
    else:
        from layoutalg.checks.launches import LaunchCheck

        program = x.program(session.target.name, session.dialect)
        x.require_checkable(program)
        LaunchCheck(session, program, x.assumes_views).run()
        kind, shape = "launch", f"grid {_shape(program.grid)} of {program.block} threads"
        assumptions = program.assumptions
    with session.until_exhausted():
        check_demands(session, x, kind, demands)
    for cause in causes(x, session.findings) if isinstance(x, TensorAdaptor) else ():
        session.state("cause", "note", None, cause.text)
    asked = {finding.name for finding in session.findings}
    for name in sorted(set(session.required) - asked) if "time_limit" not in asked else ():
        if name == "conflict_free" and kind in ("descriptor", "distribution"):
            advice = "Banks depend on both a descriptor and a distribution: check a window, or use `banks`."
            session.state(name, "requirement", Status.UNKNOWN, "free of bank conflicts", advice)
        else:
            session.state(name, "note", None, f"{name} was required, but asks nothing of this {kind}")
    return kind, shape, assumptions
