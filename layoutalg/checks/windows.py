"""What `check` asks of one access: of a lone window, or of each in a launch."""

import dataclasses
import math
from collections.abc import Iterator

from layoutalg.checks import layouts
from layoutalg.checks.hardware_findings import hardware_findings
from layoutalg.checks.inquiry import Inquiry, worded
from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.layout.adaptor import TensorAdaptor, make_single_stage_tensor_adaptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import Offset
from layoutalg.program.ir import THREAD, Access, Place, Program
from layoutalg.program.window import TileWindow
from layoutalg.verify import properties
from layoutalg.verify.api import widest_vector
from layoutalg.verify.claims import Question
from layoutalg.verify.launch import accesses
from layoutalg.verify.verdict import Counterexample, Status, Verdict


def refuted(claim: str, explanation: str) -> Verdict:
    return Verdict(claim, Status.REFUTED, "exact", Counterexample({}, (), explanation))


def uses_thread_ids(access: Access, wave_size: int) -> bool:
    """False if the kernel gave the window a partition index of its own."""
    t = access.distribution
    if len(t.encoding.ps) not in (1, 2):
        return False
    return access.partition == (THREAD.expr // wave_size, THREAD.expr % wave_size)[-len(t.encoding.ps) :]


def access_questions(program: Program, number: int) -> Iterator[tuple[str, Question]]:
    access = program.accesses()[number]
    if access.width > 1:
        yield "vector_safe", accesses.vectors_safe(program, number)
    yield "overhang", accesses.stays_inside(program, number)
    if access.op == "store":
        yield "injective", accesses.stores_apart(program, number)


def dropped_remainder(access: Access) -> Verdict | None:
    length = access.curve.lengths[access.vector_dim]
    if length % access.width == 0:
        return None
    fault = (
        f"A thread has {length} elements along its vector of {access.width}: the last {length % access.width}"
    )
    return refuted("vectors cover each thread's elements", f"{fault} are never {access.op.rstrip('e')}ed.")


def missing_instruction(access: Access) -> Verdict | None:
    if access.implemented:
        return None
    outcome = "It compiles and does nothing." if access.does_nothing else "It does not compile."
    fault = (
        f"CK's buffer {access.op} has no form for {access.width} elements of {access.buffer.dtype}. {outcome}"
    )
    return refuted("CK implements the vector width", fault)


def note_range_check(inquiry: Inquiry, program: Program, number: int) -> None:
    access = program.accesses()[number]
    if access.space == "global":
        verdict = inquiry.decide(accesses.needs_no_range_check(program, number), is_needed=False)
        if not verdict:
            certainty = "relies" if verdict.status is Status.REFUTED else "may rely"
            summary = f"the {access.op} of {access.buffer.name} {certainty} on the buffer range check"
            details = str(verdict.counterexample or "").splitlines()
            inquiry.state("range_check", "fact", None, summary, *details, verdict=verdict)


def check_window(inquiry: Inquiry, window: TileWindow) -> None:
    d, t = window.view.descriptor, window.distribution
    lengths = as_integers(window.window_lengths, "the lengths of a window that is checked")
    if t is not None:
        layouts.check_distribution(inquiry, t)
        if window.partition_index is None:
            verdict = layouts.wave_verdict(t, inquiry.target)
            inquiry.record("wave_size", verdict, verdict.claim)
        inquiry.require(properties.covers(t, *lengths), "coverage")
    if 0 in lengths or (t is not None and 0 in t.encoding.y_lengths):
        inquiry.state(
            "not_empty", "requirement", Status.REFUTED, "not empty", "The window has a length of 0."
        )
        return
    held = (
        window
        if t is not None
        else TileWindow(
            window.view, lengths, window.origin, _one_thread(lengths), vector_dim_y=0, scalar_per_vector=1
        )
    )
    access = dataclasses.replace(held.as_access("load", None, inquiry.dialect), place=Place("", 0))
    threads = as_integer(math.prod(access.distribution.encoding.p_lengths), "the number of threads")
    assumptions = (*window.assumptions, *d.assumptions)
    program = Program(
        "window",
        (1, 1, 1),
        threads,
        inquiry.target.wave_size,
        (access.buffer,),
        (access,),
        (),
        assumptions,
        None,
    )
    inquiry.graphs, inquiry.widths, inquiry.assumptions = [_from_origin(access)], [access.width], ()
    for name, question in access_questions(program, 0):
        verdict = inquiry.decide(question)
        inquiry.record(name, verdict, worded(question, verdict), *_widest(inquiry, access, name, verdict))
    inquiry.require(accesses.in_bounds(program))
    note_range_check(inquiry, program, 0)
    for name, fault in (
        ("coverage", dropped_remainder(access)),
        ("vector_width", missing_instruction(access)),
    ):
        if fault is not None:
            inquiry.record(name, fault, fault.claim)
    if (
        store := missing_instruction(dataclasses.replace(access, op="store"))
    ) is not None and access.implemented:
        inquiry.record("vector_width", store, "do not store through this window", role="note")
    inquiry.require_fit(accesses.offsets_fit(program), accesses.window_operands_nonnegative(program))
    if "padding_valid" in inquiry.required:
        inquiry.require(properties.padding_valid(d))
    if "aligned" in inquiry.required:
        inquiry.require(accesses.vectors_aligned(program, 0), "aligned")
    layouts.observe_overlap(inquiry, d)
    if t is not None:
        wanted = "conflict_free" in inquiry.required
        inquiry.findings += hardware_findings(access, None, inquiry.target.name, wanted)
    elif "conflict_free" in inquiry.required:
        inquiry.state("conflict_free", "requirement", Status.UNKNOWN, "bank conflicts need a distribution")


def _from_origin(access: Access) -> TensorAdaptor:
    """The descriptor with the window's origin as a last stage, so that a condition may speak of it."""
    shifts = [Offset(length, start) for length, start in zip(access.window_lengths, access.origin)]
    dims = [(dim,) for dim in range(len(shifts))]
    return access.descriptor.stacked(make_single_stage_tensor_adaptor(shifts, dims, dims))


def _widest(inquiry: Inquiry, access: Access, name: str, verdict: Verdict) -> list[str]:
    if name != "vector_safe" or verdict.counterexample is None:
        return []
    d = access.descriptor.subs(
        {n: v for n, v in verdict.counterexample.sizes.items() if n in access.descriptor.size_symbols}
    )
    dim = access.distribution.encoding.ys[access.vector_dim].major - 1
    widest = widest_vector(d, dim, inquiry.deadline.share(0.1))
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
