"""What is released keeps working. After adding to it: `python -m tests.test_public_surface`."""

import inspect
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import typer.main

PINNED = Path(__file__).with_name("public_surface.txt")
MODULES = ("", ".verify", ".kernels", ".cpp", ".hardware", ".show", ".strategies")
COMMANDS = ("check", "check_kernel", "run", "run_file", "show", "show_kernel", "diff", "suggest", "replay")
COMMANDS += ("banks", "design")
# Their constructors are internal: users get these from functions.
MADE_BY_THE_LIBRARY = {
    *(
        "Certificate",
        "Counterexample",
        "Finding",
        "Gpu",
        "Kernel",
        "Launch",
        "LayoutError",
        "Picture",
        "Report",
    ),
    *(
        "Status",
        "TensorAdaptor",
        "TensorDescriptor",
        "TensorView",
        "Tile",
        "TileDistribution",
        "TileWindow",
        "Verdict",
    ),
}


def arguments_of(function):
    parameters = inspect.signature(function).parameters.values()
    bare = [parameter.replace(annotation=inspect.Parameter.empty) for parameter in parameters]
    return str(inspect.Signature(bare))


def surface():
    for module in (import_module(f"layoutalg{name}") for name in MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            is_called = callable(value) and name not in MADE_BY_THE_LIBRARY
            yield f"{module.__name__}.{name}{arguments_of(value) if is_called else ''}"
    for name in COMMANDS:
        command = typer.main.get_command(import_module(f"layoutalg.cli.{name}").app)
        for kernel, each in getattr(command, "commands", {"": command}).items():
            flags = sorted(flag for option in each.params for flag in option.opts if flag.startswith("-"))
            yield " ".join(["layoutalg", name.partition("_")[0], *filter(None, [kernel]), *flags])


def test_the_surface_is_the_pinned_one():
    assert list(surface()) == PINNED.read_text().splitlines()


def test_concrete_work_loads_neither_sympy_nor_z3():
    script = (
        "import sys, layoutalg as la; assert la.check(la.make_naive_tensor_descriptor_packed((64, 32), 8));"
        "print(*sorted({'sympy', 'z3'} & sys.modules.keys()))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == ""


def test_the_pictures_are_loaded_when_a_notebook_asks_for_one():
    script = (
        "import sys, layoutalg as la; d = la.make_naive_tensor_descriptor_packed((4, 2));"
        "print('layoutalg.show' in sys.modules, '<svg' in d._repr_html_())"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["False", "True"]


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in surface()))
