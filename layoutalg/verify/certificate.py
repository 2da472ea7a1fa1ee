"""Proofs as versioned JSON, and their replay. Nothing here, or imported from here, searches."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from layoutalg import files, limits
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import all_of
from layoutalg.expr.deadline import Deadline, OutOfTime
from layoutalg.expr.evaluate import Evaluator
from layoutalg.verify.claims import Point, Question
from layoutalg.verify.proof import Proof, check_proof
from layoutalg.verify.sequent import InvalidStep
from layoutalg.verify.verdict import Status, Verdict

FORMAT_VERSION = 1
MAX_FILE_BYTES = 64 * 2**20
_MALFORMED = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
)


class Rejected(LayoutError):
    """A certificate does not prove its claim."""


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """A proof that can be saved, and checked again by `layoutalg replay`."""

    _question: Question
    _sizes: Point  # one choice that meets the assumptions, so that the proof is not vacuous
    _proofs: tuple[Proof, ...]

    def to_json(self) -> str:
        """The text of a certificate file."""
        return _file_text([self])

    def save(self, path: str | os.PathLike[str]) -> None:
        save_all(path, [self])

    def __repr__(self) -> str:
        return f"<certificate: {self._record['claim']['text']}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_record": self._record}

    @cached_property
    def _record(self) -> dict[str, Any]:
        from layoutalg.verify.codec import Encoder

        question, encoder = self._question, Encoder()
        record = {
            "claim": {"property": question.name, "arguments": question.arguments, "text": question.text},
            "layout": encoder.encode(question.subjects),
            "assumptions": [str(fact) for fact in question.assumptions],
            "example_sizes": {symbol.name: value for symbol, value in self._sizes.items()},
            "steps": encoder.encode(self._proofs),
            "shared": encoder.shared,
        }
        return record | {"sha256": digest(record)}


def digest(record: dict[str, Any]) -> str:
    content = {key: value for key, value in record.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _file_text(certificates: Iterable[Certificate]) -> str:
    records = [certificate._record for certificate in certificates]
    return (
        json.dumps({"format_version": FORMAT_VERSION, "certificates": records}, separators=(",", ":")) + "\n"
    )


def save_all(path: str | os.PathLike[str], certificates: Iterable[Certificate]) -> None:
    files.write_text(path, _file_text(certificates))


def read_records(path: str | os.PathLike[str]) -> list[Any]:
    try:
        limits.require_at_most(Path(path).stat().st_size, MAX_FILE_BYTES, f"bytes in {path}")
        document = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise LayoutError(f"cannot read {path}: {error.strerror}") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise LayoutError(f"{path} is not JSON: {error}") from None
    records = document.get("certificates") if isinstance(document, dict) else None
    if not isinstance(records, list) or not records:
        raise LayoutError(f"{path} holds no certificate; write one with `layoutalg check --certificate`")
    if (version := document.get("format_version")) != FORMAT_VERSION:
        raise LayoutError(f"{path} has format_version {version!r}, and this release reads {FORMAT_VERSION}")
    return records


def replay(record: Any, deadline: Deadline) -> Verdict:
    """Rebuild the claims from the stored layout and take each stored step. Raises Rejected."""
    try:
        question, proofs = _read(record)
        try:
            for claim, proof in zip(question.claims, proofs, strict=True):
                check_proof(claim, question.facts, proof, deadline)
        except OutOfTime:
            return Verdict(question.text, Status.UNKNOWN, reason="The time limit passed during the replay.")
    except (InvalidStep, LayoutError) as error:
        raise Rejected(str(error)) from None
    except _MALFORMED as error:
        raise Rejected(f"it is malformed ({type(error).__name__}: {str(error)[:200]})") from None
    setting = f", assuming {all_of(question.assumptions)}" if question.assumptions else ""
    return Verdict(question.text + setting, Status.PROVED)


def _read(record: Any) -> tuple[Question, tuple[Proof, ...]]:
    from layoutalg.verify.codec import Decoder
    from layoutalg.verify.launch import PROGRAM_PROPERTIES
    from layoutalg.verify.properties import PROPERTIES

    if digest(record) != record["sha256"]:
        raise InvalidStep("its content was changed after it was written")
    decoder, claim = Decoder(record["shared"]), record["claim"]
    if not all(type(argument) is int and argument >= 0 for argument in claim["arguments"]):
        raise InvalidStep("its arguments are not whole numbers")
    question = (PROPERTIES | PROGRAM_PROPERTIES)[claim["property"]](
        *decoder.decode(record["layout"]), *claim["arguments"]
    )
    if question.text != claim["text"] or sorted(map(str, question.assumptions)) != sorted(
        record["assumptions"]
    ):
        raise InvalidStep("its wording is not that of its layout and claim")
    sizes = {symbol: int(record["example_sizes"][symbol.name]) for symbol in question.symbols}
    if not Evaluator(sizes).holds(all_of(question.facts)):
        raise InvalidStep("its example sizes do not meet its assumptions")
    return question, decoder.decode(record["steps"])
