"""Reports as a SARIF 2.1.0 log, for code-scanning tools."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from layoutalg.checks.report import Finding, Report
from layoutalg.cli.outcomes import Outcome
from layoutalg.place import Place
from layoutalg.text import printable
from layoutalg.verify.trusted.verdict import Status

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {Status.REFUTED: "error", Status.UNKNOWN: "warning"}


def _level(finding: Finding) -> str | None:
    """Tools show every result as a problem, so what was proved and plain facts are left out."""
    if finding.role == "requirement":
        return _LEVELS.get(finding.status or Status.UNKNOWN)
    return "note" if finding.role == "note" and finding.place else None


def _location(place: Place) -> dict[str, Any]:
    path, here = Path(os.path.abspath(place.file)), Path.cwd()
    uri = (
        quote(os.fsencode(path.relative_to(here).as_posix())) if path.is_relative_to(here) else path.as_uri()
    )
    return {
        "physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": max(1, place.line)}}
    }


def _result(report: Report, finding: Finding, bindings: dict[str, str]) -> dict[str, Any]:
    setting = "".join(f" {name}={value}" for name, value in bindings.items())
    place = finding.place or report.place
    lines = [f"{report.name}{setting}: {finding.summary}", *finding.details]
    return {
        "ruleId": finding.name,
        "level": _level(finding),
        "message": {"text": "\n".join(map(printable, lines))},
        "locations": [_location(place)] if place else [],
    }


def sarif_log(outcomes: Sequence[Outcome], notes: Sequence[str]) -> dict[str, Any]:
    results = [
        _result(report, finding, outcome.bindings)
        for outcome in outcomes
        for report in outcome.reports
        for finding in report.findings
        if _level(finding)
    ]
    names = sorted({result["ruleId"] for result in results})
    rules = [{"id": name, "shortDescription": {"text": name.replace("_", " ")}} for name in names]
    notifications = [{"level": "note", "message": {"text": printable(note)}} for note in notes]
    run = {
        "tool": {"driver": {"name": "layoutalg", "version": version("layoutalg"), "rules": rules}},
        "invocations": [{"executionSuccessful": True, "toolConfigurationNotifications": notifications}],
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
