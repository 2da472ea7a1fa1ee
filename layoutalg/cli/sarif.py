"""Reports as a SARIF 2.1.0 log, in the form that GitHub's code scanning takes."""

import os
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from layoutalg.checks.report import Finding
from layoutalg.cli.outcomes import Outcome
from layoutalg.cli.rules import rule_of
from layoutalg.place import Place
from layoutalg.text import printable
from layoutalg.verify.trusted.verdict import Status

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Status.REFUTED: "error", Status.UNKNOWN: "warning"}
_MOST_RESULTS = 25_000  # GitHub rejects a run with more


def _level(finding: Finding) -> str | None:
    """Tools show every result as a problem, so what was proved and plain facts are left out."""
    if finding.role == "requirement":
        return _LEVELS.get(finding.status or Status.UNKNOWN)
    return "note" if finding.role == "note" and finding.place else None


def _message(*lines: str) -> dict[str, str]:
    """In SARIF a single brace opens a placeholder."""
    return {"text": "\n".join(map(printable, lines)).replace("{", "{{").replace("}", "}}")}


class _Repository:
    """The git checkout around the working folder, or else that folder."""

    def __init__(self) -> None:
        here = Path.cwd()
        self._root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)

    def holding(self, place: Place | None) -> Place | None:
        """The place from the root, if its file is in the repository."""
        path = Path(os.path.realpath(place.file)) if place else None
        if place and path and path.is_file() and path.is_relative_to(self._root):
            return Place(path.relative_to(self._root).as_posix(), max(1, place.line))
        return None

    def anchor(self) -> Place:
        """For a result that is about no file of the repository, such as one on a built-in kernel."""
        files = (
            path
            for pattern in ("layoutalg.toml", "README*", "*")
            for path in sorted(self._root.glob(pattern))
        )
        return Place(next((path.name for path in files if path.is_file()), "."), 1)


def _result(
    repository: _Repository, rule: str, level: str, lines: list[str], places: Sequence[Place | None]
) -> dict[str, Any]:
    own = next(filter(None, places), None)
    place = next(filter(None, map(repository.holding, places)), None) or repository.anchor()
    if own is not None and repository.holding(own) is None:
        lines = [*lines, f"This is at {own}, outside the repository."]
    physical = {
        "artifactLocation": {"uri": quote(os.fsencode(place.file))},
        "region": {"startLine": place.line},
    }
    return {
        "ruleId": rule,
        "level": level,
        "message": _message(*lines),
        "locations": [{"physicalLocation": physical}],
    }


def _results(repository: _Repository, outcome: Outcome, with_target: bool) -> Iterator[dict[str, Any]]:
    setting = "".join(f" {name}={value}" for name, value in outcome.bindings.items())
    is_known = outcome.gate is Status.PROVED and outcome.status is not Status.PROVED
    for report in outcome.reports:
        subject = f"{report.name}{setting}{f' on {report.target}' * with_target}"
        for finding in report.findings:
            if level := _level(finding):
                lines = [f"{subject}: {finding.summary}", *finding.details, *["This is expected."] * is_known]
                places = finding.place, report.place, *outcome.origins
                yield _result(repository, finding.name, "note" if is_known else level, lines, places)
    if outcome.is_mended:
        lines = [f"{outcome.title}{setting} is expected to be {outcome.expected.value}, and is proved"]
        yield _result(repository, "expectation", "error", lines, outcome.origins[::-1])


def _rule(name: str) -> dict[str, Any]:
    rule = rule_of(name)
    texts = {
        "shortDescription": name.replace("_", " "),
        "fullDescription": rule.description,
        "help": rule.help,
    }
    return {"id": name, **{key: _message(text) for key, text in texts.items()}}


def sarif_log(outcomes: Sequence[Outcome], notes: Sequence[str], errors: Sequence[str]) -> dict[str, Any]:
    repository, has_targets = _Repository(), len({each.reports[0].target for each in outcomes}) > 1
    results = [result for outcome in outcomes for result in _results(repository, outcome, has_targets)]
    if len(results) > _MOST_RESULTS:
        notes = [*notes, f"only the gravest {_MOST_RESULTS} of {len(results)} results are listed"]
        results = sorted(results, key=lambda each: ("error", "warning", "note").index(each["level"]))[
            :_MOST_RESULTS
        ]
    rules = [_rule(name) for name in sorted({result["ruleId"] for result in results})]
    invocation = {
        "executionSuccessful": not errors,
        "toolConfigurationNotifications": [{"level": "note", "message": _message(note)} for note in notes],
        "toolExecutionNotifications": [
            {"level": "error", "message": _message(*each.split("\n"))} for each in errors
        ],
    }
    run = {
        "tool": {"driver": {"name": "layoutalg", "version": version("layoutalg"), "rules": rules}},
        "invocations": [invocation],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
