"""Many launches from one file, without asking clang again for each."""

from pathlib import Path
from unittest import mock

from layoutalg import cpp
from layoutalg.cpp.compiler import driver

KERNELS = Path(__file__).parents[1] / "emulator" / "kernels"
_compile_sides, _texts = driver.compile_sides, {}


def _remembered(build, sides):
    commands = [tuple(build.command(side)) for side in sides]
    if not _texts.keys() >= set(commands):
        _texts.update(zip(commands, _compile_sides(build, sides)))
    return [_texts[command] for command in commands]


def launch_of(file, function, optimised=True, compiler="ziglang", **options):
    with mock.patch.object(driver, "compile_sides", _remembered):
        return cpp.read_launch(KERNELS / file, function, compiler=compiler, optimised=optimised, **options)
