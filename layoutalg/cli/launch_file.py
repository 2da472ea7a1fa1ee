"""`--launch NAME`: a C++ file's launch as the subject of `check` or `show`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from layoutalg import cpp
from layoutalg.checks.check import check_compiled
from layoutalg.checks.report import Finding, Report
from layoutalg.cli import options, python_file
from layoutalg.cli.outcomes import Outcome, Questions
from layoutalg.errors import LayoutError
from layoutalg.project.checks import Check

if TYPE_CHECKING:
    from layoutalg.cpp.launch import CompiledLaunch

Function = Annotated[
    str | None,
    typer.Option("--launch", metavar="NAME", help="Take the kernels that this host function launches."),
]
Supported = Annotated[
    str | None, typer.Option("--supported", metavar="NAME", help="The launch's support check.")
]
Reference = Annotated[
    str | None, typer.Option("--reference", metavar="FILE.py::NAME", help="What the launch must compute.")
]
Sizes = Annotated[
    list[str] | None, typer.Option("--size", metavar="M=64 ...", help="Fix parameters of the launch.")
]
Audit = Annotated[
    bool, typer.Option("--audit", help="Take only the shapes that the launch's support check accepts.")
]
CompileCommands = Annotated[
    str | None,
    typer.Option("--compile-commands", metavar="PATH", help="Take a launch's -I and -D from this file."),
]


@dataclass(frozen=True)
class LaunchOptions:
    function: str | None
    supported: str | None
    reference: str | None
    sizes: Sequence[str] | None
    audit: bool
    compile_commands: str | None

    def __bool__(self) -> bool:
        """Whether any was given."""
        return any(vars(self).values())

    def applied(self, base: Check, arguments: Sequence[str]) -> Check:
        """In `--size M=1 N=2`, the later sizes arrive among the arguments."""
        more = [each for each in arguments if self.sizes and re.match(r"\w+\s*=", each)]
        files = [each for each in dict.fromkeys(arguments) if each not in more]
        if len(files) != 1 or files[0].endswith(".py"):
            raise LayoutError(f"a launch is read from one C++ file, not from: {', '.join(files) or 'none'}")
        return replace(
            base,
            file=files[0],
            launch=self.function or "launch",
            supported=self.supported,
            reference=self.reference,
            sizes=[*(self.sizes or ()), *more],
            audit=self.audit,
            compile_commands=self.compile_commands,
        )


def read_launch(check: Check, target: str, macros: Mapping[str, str]) -> CompiledLaunch:
    sizes = options.parse_sizes(check.sizes)
    launch = cpp.read_launch(
        check.file,
        check.launch or "launch",
        check.supported or "supported",
        python_file.load_function(check.reference)[1] if check.reference else None,
        macros,
        check.include_dirs,
        target,
        check.compiler,
        compile_commands=check.compile_commands,
    )
    launch = launch.subs(sizes)
    return launch.assuming(*check.assumptions_on(launch.size_symbols))


def check_launch(launch: CompiledLaunch, is_audit: bool, asked: Questions) -> Outcome:
    how = asked.target, asked.dialect, asked.require, asked.tile, asked.timeout
    report = check_compiled(launch, () if is_audit else None, *how, seeks_repair=True)
    told = _with_condition(report, launch.has_support_check)
    return Outcome([told], certificates=[*filter(None, [report.certificate])])


def _with_condition(report: Report, has_check: bool) -> Report:
    verdicts = [finding.verdict for finding in report.findings if finding.role == "requirement"]
    if (
        report
        or (condition := next((v.sufficient for v in verdicts if v is not None and not v), None)) is None
    ):
        return report
    summary = f"it is proved with this in {'the' if has_check else 'a'} support check:"
    text = cpp.emit(condition)
    if re.search(r"\d{8}", text):  # a bound against overflow must not overflow itself
        text = re.sub(r"\b[^\W\d]\w*", r"int64_t{\g<0>}", text)
    line = f"if(!({text})) return false;"
    return replace(report, findings=(*report.findings, Finding("condition", "note", None, summary, (line,))))
