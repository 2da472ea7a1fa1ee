"""`--launch NAME`: a C++ file's launch as the subject of `check` or `show`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from layoutalg import cpp
from layoutalg.checks.check import check_compiled
from layoutalg.checks.report import Finding, Report
from layoutalg.cli import options, python_file
from layoutalg.cli.outcomes import Outcome, Questions
from layoutalg.errors import LayoutError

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

    def read(
        self,
        arguments: Sequence[str],
        include_dirs: Sequence[str] | None,
        defines: Sequence[str] | None,
        assume: Sequence[str] | None,
        target: str,
        compiler: str | None,
    ) -> CompiledLaunch:
        """In `--size M=1 N=2`, the later sizes arrive among the arguments."""
        more = [each for each in arguments if self.sizes and re.match(r"\w+\s*=", each)]
        files = [each for each in dict.fromkeys(arguments) if each not in more]
        if len(files) != 1 or files[0].endswith(".py"):
            raise LayoutError(f"a launch is read from one C++ file, not from: {', '.join(files) or 'none'}")
        sizes = options.parse_sizes([*(self.sizes or ()), *more])
        launch = cpp.read_launch(
            files[0],
            self.function or "launch",
            self.supported or "supported",
            python_file.load_function(self.reference)[1] if self.reference else None,
            options.parse_macros(defines),
            include_dirs or (),
            target,
            compiler,
            compile_commands=self.compile_commands,
        )
        return launch.subs(sizes).assuming(*(assume or ()))

    def check(self, launch: CompiledLaunch, questions: Questions) -> Outcome:
        report = check_compiled(launch, () if self.audit else None, **vars(questions))
        return Outcome([_with_condition(report)], certificates=[*filter(None, [report.certificate])])


def _with_condition(report: Report) -> Report:
    verdicts = [finding.verdict for finding in report.findings if finding.role == "requirement"]
    if (
        report
        or (condition := next((v.sufficient for v in verdicts if v is not None and not v), None)) is None
    ):
        return report
    summary = "it is proved with this in the support check:"
    text = cpp.emit(condition)
    if re.search(r"\d{8}", text):  # a bound against overflow must not overflow itself
        text = re.sub(r"\b[^\W\d]\w*", r"int64_t{\g<0>}", text)
    line = f"if(!({text})) return false;"
    return replace(report, findings=(*report.findings, Finding("condition", "note", None, summary, (line,))))
