"""`layoutalg show image-to-column|permute FLAGS`"""

from layoutalg.cli import options, show
from layoutalg.cli.inputs import Input, assumed
from layoutalg.cli.kernel_options import Flags, make_app
from layoutalg.cli.outcomes import Questions


def show_kernel(
    flags: Flags,
    output: show.Output = None,
    thread: show.Thread = None,
    check: show.IsChecked = False,
    assume: options.Assume = None,
    require: options.Require = None,
    target: options.Target = "gfx942",
    dialect: options.Dialect = "2024",
    timeout: options.Timeout = None,
) -> None:
    """Draw the windows of a launch's first block, or its report."""
    questions = Questions(target, dialect, tuple(require or ()), None, timeout)
    launch = flags.job(allow_symbols=True).launch
    show.draw(assumed([Input(launch.name, launch)], assume or ()), questions, check, output, thread=thread)


app = make_app(show_kernel)
