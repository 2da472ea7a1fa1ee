"""What `check` asks of one access: of a lone window, or of each in a launch."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator

from layoutalg.checks import layouts
from layoutalg.checks.hardware_findings import hardware_findings
from layoutalg.checks.session import Session, example_lines, worded
from layoutalg.checks.size_limit import require_fit
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.models import ascending_sizes
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.layout.adaptor import TensorAdaptor, make_single_stage_tensor_adaptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import Offset
from layoutalg.place import Place
from layoutalg.program.ir import THREAD, Access, Program
from layoutalg.program.window import TileWindow
from layoutalg.verify.api import widest_vector
from layoutalg.verify.search.decide import decide
from layoutalg.verify.trusted import properties
from layoutalg.verify.trusted.claims import Point, Question
from layoutalg.verify.trusted.kernel import accesses
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Counterexample, Status, Verdict


def _refuted(claim: str, explanation: str) -> Verdict:
    return Verdict(claim, Status.REFUTED, "exact", Counterexample({}, (), explanation))


def uses_thread_ids(access: Access, wave_size: int) -> bool:
    """False if the kernel gave the window a partition index of its own."""
    t = access.distribution
    if len(t.encoding.ps) not in (1, 2):
        return False
    return access.partition == (THREAD.expr // wave_size, THREAD.expr % wave_size)[-len(t.encoding.ps) :]


def access_properties(access: Access) -> Iterator[tuple[str, Callable[[Model, int], Question]]]:
    """Together: the access moves the tensor's elements at its indices, as if one at a time, and no others."""
    if access.width > 1:
        yield "vector_safe", accesses.vectors_safe
    yield "overhang", accesses.stays_inside
    if access.space == "global":
        yield "nothing_dropped", accesses.nothing_real_dropped
    if access.op == "store":
        yield "injective", accesses.stores_apart


def dropped_remainder(access: Access) -> Verdict | None:
    length, width = access.curve.lengths[access.vector_dim], access.width
    if length % width == 0:
        return None
    left_out = f"no {access.op} moves the last {length % width}"
    fault = f"A thread has {length} elements along its vector of {width}: {left_out}."
    return _refuted("vectors cover each thread's elements", fault)


def missing_instruction(access: Access) -> Verdict | None:
    if access.implemented:
        return None
    outcome = "It compiles and does nothing." if access.does_nothing else "It does not compile."
    fault = f"CK's buffer {access.op} has no form for {access.width} elements of {access.buffer.dtype}."
    return _refuted("CK implements the vector width", f"{fault} {outcome}")


def note_range_check(session: Session, model: Model, number: int) -> None:
    access = model.accesses[number]
    if access.space == "global":
        question, budget = accesses.needs_no_range_check(model, number), session.briefly(1)
        # A tile overhangs the smallest tensor, which shows this sooner than the rules give up.
        verdict = decide(question, budget, suspects=_smallest_sizes(question, budget))
        if not verdict:
            certainty = "relies" if verdict.status is Status.REFUTED else "may rely"
            summary = f"the {access.op} of {access.buffer.name} {certainty} on the buffer range check"
            session.state("range_check", "fact", None, summary, *example_lines(verdict), verdict=verdict)


def _smallest_sizes(question: Question, budget: Budget) -> list[Point]:
    with contextlib.suppress(Exhausted):
        sizes = ascending_sizes(question.symbols, question.facts, budget) if question.symbols else ()
        return list(itertools.islice(sizes, 1))
    return []


def check_window(session: Session, window: TileWindow) -> None:
    """The findings about the distribution come first, and end with its coverage of the window."""
    d, t = window.view.descriptor, window.distribution
    lengths = as_integers(window.window_lengths, "the lengths of a window that is checked")
    if t is not None:
        layouts.check_distribution(session, t)
        if window.partition_index is None:
            session.record("wave_size", layouts.wave_verdict(t, session.target))
        session.require(properties.covers(t, *lengths), "coverage")
    if 0 in lengths or (t is not None and 0 in t.adaptor.lengths):
        session.record("not_empty", _refuted("not empty", "The window has a length of 0."))
        return
    model = Model(_one_load(session, window, lengths), session.budget)
    (access,) = model.accesses
    session.graphs, session.widths, session.assumptions = [_from_origin(access)], [access.width], ()
    _check_elements(session, model, access)
    _check_instruction(session, model, access)
    session.budget.check()
    require_fit(session, accesses.offsets_fit(model), accesses.window_operands_nonnegative(model))
    if "padding_valid" in session.required:
        session.require(properties.padding_valid(d))
    if "aligned" in session.required:
        session.require(accesses.vectors_aligned(model, 0), "aligned")
    layouts.observe_overlap(session, d)
    wanted = "conflict_free" in session.required
    if t is not None:
        session.findings += hardware_findings(access, None, session.target.name, wanted, session.budget)
    elif wanted:
        session.state("conflict_free", "requirement", Status.UNKNOWN, "bank conflicts need a distribution")


def _one_load(session: Session, window: TileWindow, lengths: tuple[int, ...]) -> Program:
    """The program in which the threads of the window's distribution load it once."""
    assumptions = (*window.assumptions, *window.view.descriptor.assumptions)
    if window.distribution is None:
        whole = _one_thread(lengths)
        window = TileWindow(window.view, lengths, window.origin, whole, vector_dim_y=0, scalar_per_vector=1)
    access = dataclasses.replace(window.as_access("load", None, session.dialect), place=Place("", 0))
    return Program(
        name="window",
        grid=(1, 1, 1),
        block=as_integer(math.prod(access.distribution.encoding.p_lengths), "the number of threads"),
        wave_size=session.target.wave_size,
        buffers=(access.buffer,),
        body=(access,),
        expectations=(),
        assumptions=assumptions,
        host_check=None,
        target=session.target.name,
    )


def _check_elements(session: Session, model: Model, access: Access) -> None:
    overhang = None
    for name, ask in access_properties(access):
        session.budget.check()
        question = ask(model, 0)
        verdict = session.decide(question)
        session.record(name, verdict, worded(question, verdict), *_widest(session, access, name, verdict))
        overhang = verdict.counterexample if name == "overhang" else overhang
    session.budget.check()
    question = accesses.in_bounds(model)
    verdict = session.decide(question)
    outside = verdict.counterexample
    if not (outside and overhang and (outside.sizes, outside.indices) == (overhang.sizes, overhang.indices)):
        session.record("in_bounds", verdict, worded(question, verdict))
    note_range_check(session, model, 0)


def _check_instruction(session: Session, model: Model, access: Access) -> None:
    if (fault := dropped_remainder(access)) is not None:
        session.record("coverage", fault)
    if (fault := missing_instruction(access)) is not None:
        session.record("vector_width", fault)
    elif (fault := missing_instruction(dataclasses.replace(access, op="store"))) is not None:
        session.record("vector_width", fault, "do not store through this window", role="note")
    words = session.try_briefly(accesses.no_word_cut(model))
    if words.status is Status.REFUTED:
        summary = "whether hardware moves half a word at the bound is not documented"
        session.state("whole_words", "note", None, summary, *example_lines(words))


def _from_origin(access: Access) -> TensorAdaptor:
    """The descriptor with the window's origin as a last stage, so that a condition may speak of it."""
    shifts = [Offset(length, start) for length, start in zip(access.window_lengths, access.origin)]
    dims = [(dim,) for dim in range(len(shifts))]
    return access.descriptor.stacked(make_single_stage_tensor_adaptor(shifts, dims, dims))


def _widest(session: Session, access: Access, name: str, verdict: Verdict) -> list[str]:
    if name != "vector_safe" or verdict.counterexample is None:
        return []
    d = access.descriptor.subs(
        {n: v for n, v in verdict.counterexample.sizes.items() if n in access.descriptor.size_symbols}
    )
    dim = access.distribution.encoding.ys[access.vector_dim].major - 1
    widest = widest_vector(d, dim, session.briefly())
    if widest >= access.width:
        return [
            "The tensor allows this vector, but the window starts it at an index that is no multiple of it."
        ]
    return [f"The widest vector that the tensor allows here is {widest}."]


def _one_thread(lengths: tuple[int, ...]) -> TileDistribution:
    """Stands in for a window's missing distribution: one thread holds every element."""
    ys = [Component(x + 1, 0) for x in range(len(lengths))]
    encoding = TileDistributionEncoding.of_components((1,), [(n,) for n in lengths], [[Component(0, 0)]], ys)
    return TileDistribution(encoding)
