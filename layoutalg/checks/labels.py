"""What following a block by labels adds to a launch's findings. It proves, and never refutes."""

from layoutalg.checks.executions import ORDER, VALUES, requirements_of
from layoutalg.checks.session import Session, worded
from layoutalg.verify.trusted.kernel.labels.claims import tiles_right
from layoutalg.verify.trusted.kernel.labels.goal import NotFollowed
from layoutalg.verify.trusted.kernel.model import Model
from layoutalg.verify.trusted.verdict import Status, Verdict


def check_labels(session: Session, model: Model) -> Verdict:
    """If proved, its findings replace those about LDS and the result. Every barrier must be reached."""
    texts = requirements_of(model)
    del texts["race_free"]
    try:
        question = tiles_right(model)
    except NotFollowed as reason:
        return Verdict("", Status.UNKNOWN, reason=f"It is not proved for all sizes: {reason}.")
    if verdict := session.decide(question, repair=False):
        session.forget({*ORDER, *VALUES, "whole_words"} - {"race_free"})
        for name, text in texts.items():
            session.record(name, Verdict(text, Status.PROVED, verdict.tier), worded(question, verdict, text))
    return verdict
