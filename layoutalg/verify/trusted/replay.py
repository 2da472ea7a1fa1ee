"""Checking a stored certificate again. Nothing here, or imported from here, searches."""

from __future__ import annotations

from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.expr.budget import Budget, Exhausted
from layoutalg.expr.conditions import all_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.models import minimums
from layoutalg.expr.sizes import Size
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.program.ir import Program
from layoutalg.verify.trusted.certificate import digest
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.mapping import Layout
from layoutalg.verify.trusted.proof import Proof, check_proof
from layoutalg.verify.trusted.sequent import InvalidStep, Sequent
from layoutalg.verify.trusted.verdict import Status, Verdict

_LONGEST_REASON = 400


class Rejected(LayoutError):
    """A certificate does not prove its claim."""


def replay(record: Any, budget: Budget) -> Verdict:
    """Rebuild the claims from the stored layout and take each stored step. Raises Rejected."""
    wording = "(not read)"
    try:
        question, proofs = _read(record)
        wording = _wording(question)
        for claim, proof in zip(question.claims, proofs, strict=True):
            check_proof(claim, question.facts, proof, budget)
    except Exhausted as reason:
        return Verdict(wording, Status.UNKNOWN, reason=str(reason))
    except (InvalidStep, LayoutError) as error:
        raise Rejected(str(error)[:_LONGEST_REASON]) from None
    except Exception as error:  # whatever a damaged file sets off, the answer is no
        raise Rejected(f"it is malformed ({type(error).__name__}: {str(error)[:_LONGEST_REASON]})") from None
    return Verdict(wording, Status.PROVED)


def _wording(question: Question) -> str:
    """The claim, with enough of its subject to tell the certificates of one file apart."""
    bounds = minimums(question.symbols)
    plain = Sequent(bounds, Budget())
    facts = [*bounds, *(fact for fact in question.assumptions if not plain.knows(fact))]
    setting = f", assuming {all_of(facts)}" if facts else ""
    subjects = [
        subject.name if isinstance(subject, Program) else f"({', '.join(map(str, _lengths(subject)))})"
        for subject in question.subjects
    ]
    return f"{question.text}, of {' and '.join(subjects)}{setting}"


def _lengths(layout: Layout) -> tuple[Size, ...]:
    return layout.lengths if isinstance(layout, TensorAdaptor) else layout.encoding.x_lengths


def _read(record: Any) -> tuple[Question, tuple[Proof, ...]]:
    from layoutalg.verify.trusted.codec import Decoder, require_form

    if digest(record) != record["sha256"]:
        raise InvalidStep("its content was changed after it was written")
    decoder, claim = Decoder(record["shared"]), record["claim"]
    question = _question(claim["property"], decoder.decode(record["layout"]), claim["arguments"])
    assumptions = sorted(map(str, question.assumptions))
    if question.text != claim["text"] or assumptions != sorted(record["assumptions"]):
        raise InvalidStep("its wording is not that of its layout and claim")
    sizes = {symbol: record["example_sizes"][symbol.name] for symbol in question.symbols}
    require_form(tuple(sizes.values()), tuple[int, ...], "an example size")
    if not Evaluator(sizes).holds(all_of(question.facts)):
        raise InvalidStep("its example sizes do not meet its assumptions")
    proofs = decoder.decode(record["steps"])
    require_form(proofs, tuple[Proof, ...], "a proof")
    return question, proofs


def _question(name: str, subjects: Any, arguments: Any) -> Question:
    from layoutalg.verify.trusted.codec import require_form
    from layoutalg.verify.trusted.kernel import PROGRAM_PROPERTIES
    from layoutalg.verify.trusted.properties import PROPERTIES

    if not all(type(argument) is int and argument >= 0 for argument in arguments):
        raise InvalidStep("its arguments are not whole numbers")
    if name in PROGRAM_PROPERTIES:
        require_form(subjects, tuple[Program], "its program")
        return PROGRAM_PROPERTIES[name](*subjects, *arguments)
    require_form(subjects, tuple[Layout, ...], "its layout")
    if any(symbol.has_index for layout in subjects for symbol in layout._own_symbols()):
        raise InvalidStep(
            "a size of its layout depends on an index"
        )  # the claim's variables would capture it
    return PROPERTIES[name](*subjects, *arguments)
