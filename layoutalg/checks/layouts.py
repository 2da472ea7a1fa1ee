"""What `check` asks of a descriptor and of a distribution."""

import math
from contextlib import suppress
from dataclasses import replace

from layoutalg.checks.session import Session, worded
from layoutalg.checks.size_limit import require_fit
from layoutalg.expr.budget import Exhausted
from layoutalg.expr.conditions import TRUE, all_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import Size
from layoutalg.expr.terms import as_expr
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.transforms import Padding
from layoutalg.targets.gpus import Target
from layoutalg.verify.api import widest_vector
from layoutalg.verify.search.candidates import without_implied
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.claims import Claim
from layoutalg.verify.trusted.mapping import Layout
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict


def check_not_empty(session: Session, layout: Layout) -> bool:
    """False if it is empty at all sizes. That a symbolic length can be 0 is a limit, not a fault."""
    question = properties.not_empty(layout)
    goal = question.claims[0].goal
    if not goal.atoms and not goal:
        session.require(question)
        return False
    if goal.atoms and not session.try_briefly(question):
        needed = []
        with suppress(Exhausted):
            needed = without_implied(goal.literals(), question.facts, session.briefly())
        session.state("not_empty", "limit", None, f"not empty if {all_of(needed) if needed else goal}")
    return True


def check_descriptor(session: Session, d: TensorAdaptor) -> None:
    session.graphs = [d]
    if not check_not_empty(session, d):
        return
    session.budget.check()  # stating a question about a long chain takes time too
    session.require(properties.padding_valid(d))
    note_negative_pads(session, d)
    session.budget.check()
    if isinstance(d, TensorDescriptor):
        check_claimed_vectors(session, d)
    session.budget.check()
    require_fit(session, properties.fits_index_type(d, 32), properties.operands_nonnegative(d))
    observe_overlap(session, d)


def note_negative_pads(session: Session, d: TensorAdaptor) -> None:
    """Such a pad is valid, and cuts elements off. That is seldom meant."""
    pads = [
        (side, as_expr(pad), d.names[step.lower[0]])
        for step in d.steps
        for side in ("left", "right")
        if isinstance(step.transform, Padding) and (pad := getattr(step.transform, f"{side}_pad", 0)) != 0
    ]
    for side, pad, name in pads:
        if (is_natural := pad >= 0) is TRUE:
            continue
        whole = properties.not_empty(d)
        claim = Claim("the pad is not negative", (), whole.claims[0].goal, is_natural)
        if example := session.try_briefly(replace(whole, claims=(claim,))).counterexample:
            value = Evaluator({symbol: example.sizes[symbol.name] for symbol in whole.symbols})(pad)
            at = " ".join(f"{size}={n}" for size, n in example.sizes.items())
            summary = f"the {side} pad of {name} {'can be' if at else 'is'} negative, which drops elements"
            session.state("negative_pad", "note", None, summary, f"it is {value}{f' at {at}' * bool(at)}")


def observe_overlap(session: Session, d: TensorAdaptor) -> None:
    if not session.budget.seconds_left and not {"injective", "bijective"} & set(session.required):
        return
    injective = session.observe(properties.injective(d), "indices overlap (fine to read, not to write)")
    if "bijective" in session.required or (injective and isinstance(d, TensorDescriptor)):
        session.observe(properties.bijective(d), "its offsets are not exactly the element space")


def claimed_vectors(d: TensorDescriptor, dialect: str) -> dict[int, int]:
    """The widths that CK would use: claims with stride 1, capped at the dimension's length."""
    claims = zip(d.lengths, *d.get_top_dimension_safe_vector_length_strides(dialect))
    return {
        dim: min(width, length) if isinstance(length, int) else width
        for dim, (length, width, stride) in enumerate(claims)
        if stride == 1 and width > 1 and length != 1
    }


def check_claimed_vectors(session: Session, d: TensorDescriptor) -> None:
    claims = claimed_vectors(d, session.dialect)
    for dim, width in claims.items():
        session.widths = [width]
        question = properties.vector_safe(d, dim, int(width))
        verdict = session.decide(question)
        remark = []
        if verdict.counterexample is not None:
            widest = widest_vector(d.subs(verdict.counterexample.sizes), dim, session.briefly())
            remark = [
                f"{'At these sizes the' if question.symbols else 'The'} widest safe vector is {widest}."
            ]
        summary = f"vector safe: CK loads {width} elements at a time along {d.top_names[dim]}"
        session.record("vector_safe", verdict, worded(question, verdict, summary), *remark)
        session.observe(properties.aligned(d, dim, int(width)), "slower, and not portable")
    if not claims:
        for name in sorted({"vector_safe", "aligned"}.intersection(session.required)):
            session.state(name, "note", None, f"{name} asks nothing here: CK claims no vector")
    for dim, name in enumerate(d.top_names):
        widest = widest_vector(d, dim, session.briefly())
        if widest > 1 or dim in claims:
            claimed = f"along {name}: CK claims a vector of {claims.get(dim, 1)}"
            summary = f"{claimed}; the widest proved safe is {widest}"
            session.state("widest_safe_vector", "fact", None, summary)


def check_distribution(session: Session, t: TileDistribution) -> None:
    session.graphs = [t.adaptor]
    if check_not_empty(session, t):
        session.require(properties.bijective(t))
        if "injective" in session.required:
            session.require(properties.injective(t))
        if t.size_symbols or math.prod(t.adaptor.lengths) >= 2**31 or max(t.encoding.x_lengths) >= 2**31:
            require_fit(session, properties.fits_index_type(t, 32), properties.operands_nonnegative(t))


def wave_verdict(t: TileDistribution, target: Target, block: int | None = None) -> Verdict:
    """Whether P is (lane) or (warp, lane) on this target, and matches the block if there is one."""
    claim = f"threads match the {target.wave_size}-lane waves of {target.name}"
    lengths: tuple[Size, ...] = t.encoding.p_lengths
    threads = math.prod(lengths)
    if len(lengths) not in (1, 2):
        fault = (
            f"It has {len(lengths)} P dimensions, and CK numbers threads by one (lane) or two (warp, lane)."
        )
    elif isinstance(lengths[-1], int) and lengths[-1] != target.wave_size:
        fault = f"Its lane dimension has length {lengths[-1]}, and a wave has {target.wave_size} lanes."
    elif not isinstance(threads, int):
        return Verdict(claim, Status.UNKNOWN, reason=f"Its P lengths {lengths} are symbolic; fill them in.")
    elif threads > target.max_threads:
        fault = f"It needs {threads} threads, and a block has at most {target.max_threads}."
    elif block is not None and (threads > block or (len(lengths) == 2 and threads != block)):
        fault = f"It is for {threads} threads, and the block has {block}."
    else:
        return Verdict(claim, Status.PROVED, "exact")
    return Verdict(claim, Status.REFUTED, "exact", Counterexample({}, (), fault))
