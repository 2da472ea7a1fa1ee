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
from layoutalg.program.wellformed import require_well_formed
from layoutalg.text import tuple_text
from layoutalg.verify.trusted.certificate import THEOREM, digest
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.codec import Decoder, require_form
from layoutalg.verify.trusted.kernel import PROGRAM_PROPERTIES, results
from layoutalg.verify.trusted.kernel.comparison import execute
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.kernel.objections import Objections
from layoutalg.verify.trusted.kernel.theorem import RESTS_ON, Route, theorem
from layoutalg.verify.trusted.kernel.wording import describe_launch
from layoutalg.verify.trusted.mapping import Layout
from layoutalg.verify.trusted.proof import Proof, check_proof
from layoutalg.verify.trusted.properties import PROPERTIES
from layoutalg.verify.trusted.sequent import InvalidStep, Sequent
from layoutalg.verify.trusted.verdict import Status, Verdict

_LONGEST_REASON = 400
# Files of format 1 may hold this wording, which says more than the claim does.
_REWORDED = {"each output element comes from the input that the specification names": results.RIGHT_VALUES}


class Rejected(LayoutError):
    """A certificate does not prove its claim."""


def replay(record: Any, budget: Budget) -> Verdict:
    """Rebuild the claims from the stored layout and take each stored step. Raises Rejected."""
    wording = "(not read)"
    try:
        question, proofs = _read(record, budget)
        wording = _wording(question)
        for claim, proof in zip(question.claims, proofs, strict=True):
            check_proof(claim, question.facts, proof, budget)
        if question.name == THEOREM and Route(*question.arguments).is_executed:
            _execute(question.subjects[0], budget)
    except Exhausted as reason:
        return Verdict(wording, Status.UNKNOWN, reason=str(reason))
    except (InvalidStep, LayoutError) as error:
        raise Rejected(str(error)[:_LONGEST_REASON]) from None
    except Exception as error:  # whatever a damaged file sets off, the answer is no
        raise Rejected(f"it is malformed ({type(error).__name__}: {str(error)[:_LONGEST_REASON]})") from None
    return Verdict(wording, Status.PROVED)


def _execute(program: Program, budget: Budget) -> None:
    objections = Objections()
    execute(program, budget, objections, {})
    for objection in objections.found.values():
        raise InvalidStep(f"executing it does not show {objection.name}: {' '.join(objection.lines)}")


def _wording(question: Question) -> str:
    """The claim, with enough of its subject to tell the certificates of one file apart."""
    bounds = minimums(question.symbols)
    plain = Sequent(bounds, Budget())
    facts = [*bounds, *(fact for fact in question.assumptions if not plain.knows(fact))]
    setting = f", assuming {all_of(facts)}" if facts else ""
    program = question.subjects[0]
    if not isinstance(program, Program):
        subjects = [tuple_text(_lengths(subject)) for subject in question.subjects]
        return f"{question.text}, of {' and '.join(subjects)}{setting}"
    if question.name == THEOREM:
        names = ", ".join(symbol.name for symbol in question.symbols)
        setting = (f"for all {names}" if names else "at known sizes") + (setting or ", assuming nothing")
        return f"{program.name}, {setting}: {question.text}. It runs {describe_launch(program)}"
    text = f"{question.text}, of {program.name}{setting}"
    is_mapped = bool(program.block_maps) and question.name != "blocks_take_tiles"
    if rests_on := ("blocks_take_tiles",) * is_mapped + RESTS_ON.get(question.name, ()):
        text += f". It rests on claims that it does not show: {', '.join(rests_on)}"
    return text


def _lengths(layout: Layout) -> tuple[Size, ...]:
    return layout.lengths if isinstance(layout, TensorAdaptor) else layout.encoding.x_lengths


def _read(record: Any, budget: Budget) -> tuple[Question, tuple[Proof, ...]]:
    if digest(record) != record["sha256"]:
        raise InvalidStep("its content was changed after it was written")
    decoder, claim = Decoder(record["shared"]), record["claim"]
    question = _question(claim["property"], decoder.decode(record["layout"]), claim["arguments"], budget)
    assumptions = sorted(map(str, question.assumptions))
    if question.text != _REWORDED.get(claim["text"], claim["text"]) or assumptions != sorted(
        record["assumptions"]
    ):
        raise InvalidStep("its wording is not that of its layout and claim")
    sizes = {symbol: record["example_sizes"][symbol.name] for symbol in question.symbols}
    require_form(tuple(sizes.values()), tuple[int, ...], "an example size")
    if not Evaluator(sizes).holds(all_of(question.facts)):
        raise InvalidStep("its example sizes do not meet its assumptions")
    proofs = decoder.decode(record["steps"])
    require_form(proofs, tuple[Proof, ...], "a proof")
    return question, proofs


def _question(name: str, subjects: Any, arguments: Any, budget: Budget) -> Question:
    if not all(type(argument) is int and argument >= 0 for argument in arguments):
        raise InvalidStep("its arguments are not whole numbers")
    if name == THEOREM or name in PROGRAM_PROPERTIES:
        require_form(subjects, tuple[Program], "its program")
        if not subjects[0].assumes_every_view:  # a lone window's program has no sizes for its LDS
            require_well_formed(subjects[0])
        return PROGRAM_PROPERTIES.get(name, theorem)(Model(subjects[0], budget), *arguments)
    require_form(subjects, tuple[Layout, ...], "its layout")
    if any(symbol.has_index for layout in subjects for symbol in layout._own_symbols()):
        raise InvalidStep(
            "a size of its layout depends on an index"
        )  # the claim's variables would capture it
    return PROPERTIES[name](*subjects, *arguments)
