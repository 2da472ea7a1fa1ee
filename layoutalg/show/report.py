"""The picture of a report: its findings, and each counterexample on the grid and along the graph."""

import dataclasses
import itertools
import re
from collections.abc import Iterator

from layoutalg.checks.report import Finding, Report
from layoutalg.layout.adaptor import TensorAdaptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.program.ir import Access
from layoutalg.program.launch import Launch
from layoutalg.program.window import TileWindow
from layoutalg.show import blocks
from layoutalg.show.banks import window_bank_blocks
from layoutalg.show.blocks import Block, Line
from layoutalg.show.descriptor import adaptor_drawings
from layoutalg.show.distribution import distribution_drawings
from layoutalg.show.launch import window_of
from layoutalg.show.region import Index, Options, at_sample_sizes
from layoutalg.show.window import window_drawings
from layoutalg.verify.trusted.verdict import Counterexample

_MOST_COUNTEREXAMPLES = 3
_OF_HOLDERS = ("bijective", "coverage")
_SEEN_WITHOUT_INDICES = (*_OF_HOLDERS, "conflict_free")
_OF_A_WINDOWS_TENSOR = ("injective", "bijective", "padding_valid")


def report_blocks(report: Report, options: Options) -> list[Block]:
    (_, title), *lines = report.lines()
    findings = blocks.paragraph(*(Line(text, label) for label, text in lines))
    shown = itertools.islice(_failures(report, options), _MOST_COUNTEREXAMPLES)
    return [blocks.heading(title), findings, *itertools.chain(*shown)]


def _failures(report: Report, options: Options) -> Iterator[list[Block]]:
    options = dataclasses.replace(
        options, dialect=report.dialect, target=report.target, element=None, cells=options.cells_of_each
    )
    seen: list[list[Block]] = [[]]
    for finding in report.findings:
        verdict, example = finding.verdict, finding.counterexample
        if finding.role != "requirement" or verdict is None or example is None:
            continue
        if example.indices or finding.name in _SEEN_WITHOUT_INDICES:
            at = dataclasses.replace(options, sizes=example.sizes, counterexample=example.indices)
            if (drawings := _drawings(report, finding, example, at)) not in seen:
                seen.append(drawings)
                yield [blocks.heading(f"Counterexample to: {verdict.claim}"), *drawings]


def _drawings(report: Report, finding: Finding, example: Counterexample, options: Options) -> list[Block]:
    subject = report.subject
    if isinstance(subject, TensorAdaptor):
        return adaptor_drawings(subject, options)
    if isinstance(subject, TileDistribution):
        return _of_distribution(subject, finding, options)
    if isinstance(subject, TileWindow):
        return _of_window(subject, report, finding, options)
    return _of_launch(subject, finding, example, options) if isinstance(subject, Launch) else []


def _of_distribution(t: TileDistribution, finding: Finding, options: Options) -> list[Block]:
    """Coverage speaks of elements of the tile; the other properties of a thread and its register."""
    if finding.name == "coverage":
        return distribution_drawings(t, options)
    return distribution_drawings(t, dataclasses.replace(options, counterexample=()), options.counterexample)


def _of_window(window: TileWindow, report: Report, finding: Finding, options: Options) -> list[Block]:
    """A window's distribution is checked first, up to its coverage of the window."""
    earlier = itertools.takewhile(lambda each: each is not finding, report.findings)
    if window.distribution is not None and all(each.name != "coverage" for each in earlier):
        return _of_distribution(window.distribution, finding, options)
    if finding.name == "conflict_free":
        return _of_banks(window, options)
    if finding.name in _OF_A_WINDOWS_TENSOR:
        return adaptor_drawings(window.view.descriptor, options)
    return window_drawings(window, options)


def _of_banks(window: TileWindow, options: Options) -> list[Block]:
    concrete, _ = at_sample_sizes(window, (), options)
    return [] if concrete is None else window_bank_blocks(concrete, options)[-1:]


def _of_launch(launch: Launch, finding: Finding, example: Counterexample, options: Options) -> list[Block]:
    """Each access that the explanation names is drawn on its own tensor."""
    accesses = launch.program(options.target, options.dialect).accesses()
    drawings: list[Block] = []
    for access in accesses:
        if indices := _indices_of(access, example):
            marks = example.indices if finding.name == "vector_safe" else indices
            drawings.append(blocks.paragraph(f"In the {access.op} of {access.buffer.name}:"))
            drawings += adaptor_drawings(
                access.descriptor, dataclasses.replace(options, counterexample=marks)
            )
    own = [access for access in accesses if access.place == finding.place]
    if len(own) > 1:  # a load and a store on one line
        own = [access for access in own if access.op in finding.summary]
    if drawings or len(own) != 1:
        return drawings
    if finding.name == "conflict_free":
        return _of_banks(window_of(own[0]), dataclasses.replace(options, op=own[0].op))
    if finding.name == "padding_valid":
        return adaptor_drawings(own[0].descriptor, options)
    return _of_distribution(own[0].distribution, finding, options) if finding.name in _OF_HOLDERS else []


def _indices_of(access: Access, example: Counterexample) -> tuple[Index, ...]:
    action, place = re.escape(f" {access.op}s {access.buffer.name}["), re.escape(str(access.place))
    listings = re.findall(rf"{action}-?\d+\] for index \(([-\d, ]*)\) at {place}\b", example.explanation)
    indices = (tuple(map(int, listing.replace(",", " ").split())) for listing in listings)
    return tuple(index for index in indices if len(index) == len(access.origin))
