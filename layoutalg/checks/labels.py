"""What following a block by labels adds to a launch's findings. It proves, and never refutes."""

import contextlib

from layoutalg.checks.executions import ORDER, VALUES, requirements_of
from layoutalg.checks.session import Session, worded
from layoutalg.verify.trusted.claims import Question
from layoutalg.verify.trusted.kernel.labels.claims import lds_ordered, tiles_right
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Status, Verdict


def check_labels(session: Session, model: Model, may_skip: bool = False) -> Verdict:
    """If proved, its findings replace those about LDS and the result. It rests on the barriers."""
    texts = requirements_of(model)
    del texts["race_free"]
    try:
        question = tiles_right(model, int(may_skip))
    except NotFollowed as reason:
        advice = " With every size given, it is executed exactly." * bool(
            model.symbols and not model.has_entries
        )
        return Verdict("", Status.UNKNOWN, reason=f"It is not proved for all sizes: {reason}.{advice}")
    if verdict := session.decide(question, repair=False):
        session.forget({*ORDER, *VALUES, "whole_words"} - {"race_free"})
        _record(session, question, verdict, texts)
    return verdict


def check_order(session: Session, model: Model, may_skip: bool) -> bool:
    """Where the result is not followed, LDS may still be."""
    texts = {name: text for name, text in requirements_of(model).items() if name.startswith("lds")}
    with contextlib.suppress(NotFollowed):
        if texts and (verdict := session.decide(question := lds_ordered(model, int(may_skip)), repair=False)):
            _record(session, question, verdict, texts)
            return True
    return False


def _record(session: Session, question: Question, verdict: Verdict, texts: dict[str, str]) -> None:
    for name, text in texts.items():
        session.record(name, Verdict(text, Status.PROVED, verdict.tier), worded(question, verdict, text))
