"""`check` and `audit`: everything worth asking about a layout, window or launch, in one report."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from layoutalg.algebra.cute import from_cute
from layoutalg.algebra.cute_text import looks_like_layout
from layoutalg.checks.compiled.subject import Compiled
from layoutalg.checks.hardware_findings import with_inferences_once
from layoutalg.checks.report import Report
from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget
from layoutalg.expr.conditions import FALSE
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.layout.adaptor import TensorAdaptor, require_type
from layoutalg.layout.dialect import choose_dialect, choose_target
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.program.launch import Launch
from layoutalg.program.view import TensorView
from layoutalg.program.window import TileWindow
from layoutalg.targets.gpus import get_target

REQUIRABLE = (
    "injective",
    "bijective",
    "aligned",
    "conflict_free",
    "padding_valid",
    "vector_safe",
    "fits_index_type",
)


def check(
    x: Any,
    target: str | None = None,
    dialect: str | None = None,
    require: Iterable[str] = (),
    tile: Sequence[int] | None = None,
    timeout: float | None = None,
    *,
    block_size: int | None = None,
    vector: int | None = None,
) -> Report:
    """Decide the requirements on a descriptor, distribution, window or launch, and state facts about it.

    `require` turns facts into requirements. `tile` is the shape that a layout must cover exactly.
    `block_size` is the number of threads that a distribution must use, and `vector` a length of its vectors.
    `target` and `dialect` are by default the subject's own. The work is counted, so the report does not
    depend on the machine's load unless a `timeout` in seconds is given.

    >>> import layoutalg as la
    >>> check(la.make_naive_tensor_descriptor((64, 32), (33, 1)), require=["bijective"]).status.value
    'refuted'
    """
    from layoutalg.checks.demands import Demands  # these load the search, which `import layoutalg` does not
    from layoutalg.checks.session import Session
    from layoutalg.checks.subjects import examine

    block_size, vector = _count(block_size, "block_size"), _count(vector, "vector")
    if isinstance(x, Compiled | Launch) and (block_size or vector):
        raise LayoutError("a block size and a vector are required of layouts, and not of a launch")
    if isinstance(x, Compiled):
        return check_compiled(x, None, target, dialect, require, tile, timeout)
    if isinstance(x, str) and looks_like_layout(x):
        x = from_cute(x, wave_size=get_target(choose_target(target)).wave_size)
    if isinstance(x, TileDistributionEncoding):
        x = make_static_tile_distribution(x)
    elif isinstance(x, TensorView):
        x = x.descriptor
    elif not isinstance(x, TensorAdaptor | TileDistribution | TileWindow | Launch):
        raise LayoutError(
            f"check takes a descriptor, distribution, window or launch, not a {type(x).__name__}"
        )
    target, dialect = choose_target(target, x), choose_dialect(dialect, x)
    lengths = None if tile is None else as_integers(tile, "tile")
    if lengths is not None and min(lengths, default=0) < 1:
        raise LayoutError(f"tile must be lengths of at least 1, not {lengths}")
    session = Session(get_target(target), dialect, required_properties(require), Budget.from_timeout(timeout))
    kind, shape, assumptions = examine(session, x, Demands(lengths, block_size, vector))
    stated = session.stated_assumptions(assumptions)
    return Report(kind, shape, target, dialect, stated, with_inferences_once(session.findings), subject=x)


def audit(
    launch: Launch | Compiled,
    *conditions: Any,
    target: str | None = None,
    dialect: str | None = None,
    timeout: float | None = None,
) -> Report:
    """Check a launch for every shape that a host-side support check accepts.

    The check is given as `conditions`, or else is the launch's own. A refutation is a shape that it
    accepts and that goes wrong.
    """
    if isinstance(launch, Compiled):
        return check_compiled(launch, conditions, target, dialect, timeout=timeout)
    require_type(launch, Launch, "what is audited")
    return check(accepted_launch(launch, conditions, target, dialect), target, dialect, timeout=timeout)


def check_compiled(
    launch: Compiled,
    audited: Sequence[Any] | None,
    target: str | None = None,
    dialect: str | None = None,
    require: Iterable[str] = (),
    tile: Sequence[int] | None = None,
    timeout: float | None = None,
    seeks_repair: bool = False,
) -> Report:
    """`audited` is None for a check. For an audit it holds the conditions, or is empty for the file's own."""
    from layoutalg.checks.compiled.launches import CompiledCheck

    if target is not None and get_target(target).name not in (launch.target, launch.target.partition(":")[0]):
        raise LayoutError(
            f"{launch.name} was compiled for {launch.target}; to check it for {target}, read it again"
        )
    choose_dialect(dialect)
    if tile is not None:
        raise LayoutError("a tile shape asks nothing of a launch that was read from C++")
    if audited is not None and not audited and not launch.has_support_check:
        raise LayoutError(
            f"{launch.name} has no support check to audit; define `bool supported(...)` with the same "
            "parameters, or check it without an audit and give the conditions as assumptions"
        )
    launch = launch.assuming(*audited) if audited else launch
    is_audit = audited is not None and not audited
    return CompiledCheck(launch, is_audit, required_properties(require), Budget.from_timeout(timeout)).report(
        seeks_repair
    )


def accepted_launch(
    launch: Launch, conditions: Sequence[Any], target: str | None, dialect: str | None
) -> Launch:
    """The launch at just the sizes that the host accepts, whether or not its views exist there."""
    accepted = conditions or [launch.program(target, dialect).host_check]
    if accepted[0] is None:
        raise LayoutError(
            "this launch has no host check; pass its conditions to audit, or host_check= to launch"
        )
    if accepted[0] is FALSE:
        raise LayoutError("the host check rejects these arguments, so there is nothing to audit")
    launch = copy.copy(launch.assuming(*accepted))
    launch.assumes_views = False
    return launch


def _count(given: object, name: str) -> int | None:
    count = None if given is None else as_integer(given, name)
    if count is not None and count < 1:
        raise LayoutError(f"{name} must be at least 1, not {count}")
    return count


def required_properties(require: Iterable[str]) -> frozenset[str]:
    if not isinstance(require, Iterable):
        raise LayoutError(f'require must list properties, as in ["injective"], not be {require!r}')
    names = [require] if isinstance(require, str) else list(require)
    for name in names:
        if not isinstance(name, str) or name.replace("-", "_") not in REQUIRABLE:
            choices = ", ".join(choice.replace("_", "-") for choice in REQUIRABLE)
            raise LayoutError(f"cannot require {name!r}; choose from {choices}")
    return frozenset(name.replace("-", "_") for name in names)
