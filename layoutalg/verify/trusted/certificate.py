"""Proofs as versioned JSON. `replay.py` checks them again."""

from __future__ import annotations

import hashlib
import json
import operator
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from layoutalg import files
from layoutalg.errors import LayoutError
from layoutalg.verify.trusted.claims import Point, Question
from layoutalg.verify.trusted.proof import Proof

THEOREM = "kernel"  # the property that needs format 2
FORMAT_VERSIONS = (1, 2)
MAX_FILE_BYTES = 64 * 2**20


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """A proof that can be saved, and checked again by `layoutalg replay`."""

    _question: Question
    _sizes: Point  # one choice that meets the assumptions, so that the proof is not vacuous
    _proofs: tuple[Proof, ...]
    _other_cases: tuple[Certificate, ...] = ()  # of a launch that branches on its sizes

    def to_json(self) -> str:
        """The text of a certificate file."""
        return _file_text([self])

    def save(self, path: str | os.PathLike[str]) -> None:
        save_all(path, [self])

    def __repr__(self) -> str:
        return f"<certificate: {self._record['claim']['text']}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"_record": self._record, "_other_cases": self._other_cases}

    @cached_property
    def _record(self) -> dict[str, Any]:
        from layoutalg.verify.trusted.codec import Encoder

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


def joined(question: Question, parts: Sequence[Certificate]) -> Certificate:
    """The proof of a question whose claims are those of the parts, in order."""
    claims = [claim for part in parts for claim in part._question.claims]
    assert len(claims) == len(question.claims) and all(map(operator.is_, claims, question.claims))
    assert all(part._question.assumptions == question.assumptions for part in parts)
    return Certificate(question, parts[0]._sizes, tuple(proof for part in parts for proof in part._proofs))


def by_cases(certificates: Sequence[Certificate]) -> Certificate:
    """They are stored side by side, each with its case among its assumptions."""
    return replace(certificates[0], _other_cases=tuple(certificates[1:]))


def digest(record: dict[str, Any]) -> str:
    content = {key: value for key, value in record.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _file_text(certificates: Iterable[Certificate]) -> str:
    records = [each._record for first in certificates for each in (first, *first._other_cases)]
    version = 2 if any(record["claim"]["property"] == THEOREM for record in records) else 1
    return json.dumps({"format_version": version, "certificates": records}, separators=(",", ":")) + "\n"


def save_all(path: str | os.PathLike[str], certificates: Iterable[Certificate]) -> None:
    files.write_text(path, _file_text(certificates))


def read_records(path: str | os.PathLike[str]) -> list[Any]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise LayoutError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise LayoutError(f"{path} is over the limit of {MAX_FILE_BYTES} bytes for a certificate file")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise LayoutError(f"{path} is not JSON: {error}") from None
    fields = document if isinstance(document, dict) else {}
    records, version = fields.get("certificates"), fields.get("format_version")
    if version not in FORMAT_VERSIONS and (records or version):
        raise LayoutError(f"{path} has format_version {version!r}, and this release reads 1 and 2")
    if not isinstance(records, list) or not records:
        raise LayoutError(f"{path} holds no certificate; write one with `layoutalg check --certificate`")
    return records
