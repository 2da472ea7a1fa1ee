"""`layoutalg check image-to-column|permute FLAGS`"""

from typing import Annotated

import typer

from layoutalg.checks.check import accepted_launch
from layoutalg.cli import options
from layoutalg.cli.inputs import Input, assumed
from layoutalg.cli.kernel_options import Flags, make_app
from layoutalg.cli.outcomes import Questions, check_inputs
from layoutalg.cli.publishing import publish
from layoutalg.expr.sizes import tracing


def check_kernel(
    flags: Flags,
    assume: options.Assume = None,
    audit: Annotated[
        bool, typer.Option("--audit", help="Check only the shapes that CK's host-side support check accepts.")
    ] = False,
    require: options.Require = None,
    target: options.Target = "gfx942",
    dialect: options.Dialect = "2024",
    output_format: options.OutputFormat = options.Format.TEXT,
    timeout: options.Timeout = None,
    certificate: options.CertificatePath = None,
) -> None:
    """Prove or refute a launch without running it. Sizes may be symbols, as in --shape N,H,W,C.

    Exit status: 0 proved, 1 refuted, 2 bad input, 3 unknown.
    """
    questions = Questions(target, dialect, tuple(require or ()), None, timeout)
    with tracing([]):  # so that no size becomes a SymPy object; importing SymPy is a third of a quick check
        launch = flags.job(allow_symbols=True).launch
    if audit:
        launch = accepted_launch(launch, (), target, dialect)
    inputs = assumed([Input(launch.name, launch)], assume or ())
    outcome = check_inputs(inputs, questions, certificate is not None)
    raise typer.Exit(publish([outcome], [], output_format, certificate))


app = make_app(check_kernel)
