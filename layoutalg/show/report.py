"""The picture of a report: its findings, and each counterexample on the grid and along the graph."""

import dataclasses

from layoutalg.checks.report import Finding, Report
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program.window import TileWindow
from layoutalg.show import blocks
from layoutalg.show.blocks import Block, Line
from layoutalg.show.descriptor import adaptor_drawings
from layoutalg.show.distribution import distribution_drawings
from layoutalg.show.region import Options
from layoutalg.show.window import window_drawings
from layoutalg.verify.verdict import Status

_MOST_COUNTEREXAMPLES = 3


def report_blocks(report: Report, options: Options) -> list[Block]:
    (_, title), *lines = report.lines()
    result: list[Block] = [
        blocks.heading(title),
        blocks.paragraph(*(Line(text, label) for label, text in lines)),
    ]
    failures = [f for f in report.findings if f.role == "requirement" and f.status is Status.REFUTED]
    for finding in failures[:_MOST_COUNTEREXAMPLES]:
        if drawings := _counterexample(report, finding, options):
            result += [blocks.heading(f"Where it fails: {finding.summary}"), *drawings]
    return result


def _counterexample(report: Report, finding: Finding, options: Options) -> list[Block]:
    subject, example = report.subject, finding.counterexample
    indices = example.indices if example else ()
    options = dataclasses.replace(options, dialect=report.dialect, target=report.target, element=None)
    if example:
        options = dataclasses.replace(options, sizes=example.sizes, counterexample=indices)
    if isinstance(subject, TensorAdaptor):
        return adaptor_drawings(subject, options)
    if isinstance(subject, TileDistribution):
        return distribution_drawings(subject, options)
    return window_drawings(subject, options) if isinstance(subject, TileWindow) else []
