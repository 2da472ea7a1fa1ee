"""Results of earlier runs. One is used again only if all that it was made from is the same, byte for byte."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from layoutalg.checks.report import Finding, Report
from layoutalg.cpp.compiler import cache
from layoutalg.cpp.lifter import freshness
from layoutalg.place import Place
from layoutalg.verify.trusted.verdict import Status

_PACKAGE = Path(__file__).parents[1]
_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH")  # folders that are not watched


@dataclass(frozen=True, repr=False)
class StoredReport(Report):
    """It prints as the report did, and holds no proof."""

    document: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, document: dict[str, Any]) -> StoredReport:
        findings = tuple(
            Finding(
                each["name"],
                each["role"],
                each["status"] and Status(each["status"]),
                each["summary"],
                tuple(each["details"]),
                place=each["place"] and Place(**each["place"]),
            )
            for each in document["findings"]
        )
        texts = (document[key] for key in ("kind", "shape", "target", "dialect"))
        kind, shape, target, dialect = texts
        place = document["place"] and Place(**document["place"])
        assumptions = tuple(document["assumptions"])
        return cls(
            kind, shape, target, dialect, assumptions, findings, document["name"], place, None, document
        )

    def to_json(self) -> dict[str, Any]:
        return self.document


class Results:
    """For one run: it reads each file once."""

    def __init__(self) -> None:
        self._digests: dict[str, str] = {}
        self._states: dict[object, str] = {}

    def key_of(self, *question: object) -> str:
        return cache.key_of("result", self._own_digest, os.getcwd(), *question)

    def kept(self, key: str) -> tuple[Any, list[str]] | None:
        """The result, and the files that it was made from."""
        with suppress(OSError, ValueError, TypeError):
            state, folders, files, result = json.loads(cache.read(key) or "")
            if state == self._state(folders, files):
                return result, files
        return None

    def keep(
        self, key: str, folders: Sequence[str], result: Any, files: Collection[str], started: int
    ) -> None:
        """`files` were read after `started`, a `time.time_ns()`."""
        with suppress(OSError):
            state = Results()._state(folders, listed := sorted(files))
            if freshness.are_older(listed, started) and not any(map(os.environ.get, _VARIABLES)):
                cache.write(key, json.dumps([state, folders, listed, result]).encode())

    def _state(self, folders: Sequence[str], files: Sequence[str]) -> str:
        if (key := (tuple(folders), tuple(files))) not in self._states:
            rivals = freshness.rivals(map(os.path.abspath, folders), files)
            self._states[key] = cache.key_of([*map(self._digest, files)], rivals)
        return self._states[key]

    def _digest(self, file: str) -> str:
        if file not in self._digests:
            self._digests[file] = hashlib.sha256(Path(file).read_bytes()).hexdigest()
        return self._digests[file]

    @cached_property
    def _own_digest(self) -> str:
        own = sorted(str(path) for path in _PACKAGE.rglob("*") if path.suffix in (".py", ".h", ".hpp"))
        return cache.key_of([*map(self._digest, own)], version("z3-solver"))
