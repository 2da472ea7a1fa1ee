"""Replaying the certificate of a verdict or a report from its JSON, as `layoutalg replay` does."""

import json

from layoutalg.expr.budget import Budget
from layoutalg.verify.trusted.replay import replay


def replayed(proved):
    """The claim of each of its proofs, all of which must be accepted."""
    verdicts = [replay(each, Budget()) for each in json.loads(proved.certificate.to_json())["certificates"]]
    assert verdicts and all(verdicts), verdicts
    return [verdict.claim for verdict in verdicts]
