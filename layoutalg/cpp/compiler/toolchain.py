"""Finding a clang that knows the target."""

import functools
import importlib.util
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import get_target

_OLDEST_CLANG = 17
# The targets that need a later one, by how their names begin. The first match counts.
_NEEDS_CLANG = {"gfx1250": 22, "gfx950": 20, "gfx1153": 20}
_NEEDS_CLANG |= dict.fromkeys(("gfx115", "gfx12", "gfx10-3-generic", "gfx11-generic"), 19)
_NEWEST_TRIED = 30
# The host's code is emulated too, so the wheel builds it for this system on every machine.
_WHEEL_HOST = "x86_64-linux-gnu"
_INSTALL = "get one with `pip install ziglang`, as the extra layoutalg[clang] does"


class NoCompiler(LayoutError):
    """None was named, and the machine has none that will do."""


@dataclass(frozen=True)
class Compiler:
    command: tuple[str, ...]
    version: str  # the first line of --version
    is_wheel: bool = False

    @property
    def major(self) -> int:
        return int(re.findall(r"clang version (\d+)", self.version)[0])

    @property
    def identity(self) -> tuple[object, ...]:
        """Differs whenever the program does."""
        status = os.stat(self.command[0])
        return self.command, self.version, status.st_size, status.st_mtime_ns

    @property
    def system_flags(self) -> tuple[str, ...]:
        return _wheel_flags(self.command[0]) if self.is_wheel else ()

    def __str__(self) -> str:
        name = re.findall(r".*clang version [\d.]+", self.version)[0].replace(" version", "")
        return f"{name} ({'the ziglang wheel' if self.is_wheel else self.command[0]})"


def find_compiler(given: str | os.PathLike[str] | None, target: str) -> Compiler:
    """The one given; else ROCm's or the system's clang, if new enough for the target; else the wheel's."""
    target = get_target(target).processor
    oldest = next((major for start, major in _NEEDS_CLANG.items() if target.startswith(start)), _OLDEST_CLANG)
    if given is not None:
        compiler = _named(os.fspath(given))
        if compiler.major < oldest:
            raise LayoutError(f"{compiler} is too old: {target} needs clang {oldest} or later")
        return compiler
    for path in _installed():
        if (found := _identify(path)) and found.major >= oldest:
            return found
    raise NoCompiler(
        f"compiling for {target} needs clang {oldest} or later, and none was found; "
        f"{_INSTALL}, or give a path with --compiler"
    )


def _named(name: str) -> Compiler:
    if name == "none":
        raise LayoutError('a kernel is run from its compiled code, so the compiler cannot be "none"')
    path = _wheel() if name == "ziglang" else shutil.which(name)
    if path is None and name == "ziglang":
        raise LayoutError(f"the ziglang wheel with its clang is not installed; {_INSTALL}")
    if path is None:
        raise LayoutError(f"the compiler {name!r} is not a program that can be run; give the path of a clang")
    if (compiler := _identify(os.path.abspath(path))) is None:
        raise LayoutError(f"{name} is not a clang: its --version does not say so")
    return compiler


def _installed() -> Iterator[str]:
    rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm", "llvm", "bin", "clang")
    numbered = (f"clang-{major}" for major in range(_NEWEST_TRIED, _OLDEST_CLANG - 1, -1))
    yield from filter(None, map(shutil.which, (str(rocm), "amdclang", "clang", *numbered)))
    yield from filter(None, [_wheel()])


def _wheel() -> str | None:
    package = importlib.util.find_spec("ziglang")
    return shutil.which("zig", path=Path(package.origin).parent) if package and package.origin else None


@functools.cache
def _identify(path: str) -> Compiler | None:
    is_wheel = Path(path).stem == "zig"
    command = (path, "clang") if is_wheel else (path,)
    version = re.search(r".*clang version \d.*", _output([*command, "--version"]))
    # Apple's clang, and other builds, leave the AMD back end out.
    if not version or "amdgcn" not in _output([*command, "--print-targets"]):
        return None
    return Compiler(command, version[0], is_wheel)


@functools.cache
def _wheel_flags(zig: str) -> tuple[str, ...]:
    """The wheel's clang knows neither its standard headers nor libc++'s settings, but `zig c++` does."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "empty.cpp").touch()
        caches = {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
        said = _output([zig, "c++", "-target", _WHEEL_HOST, "-O2", "-E", "-v", "empty.cpp"], folder, caches)
    lines = [shlex.split(line) for line in said.splitlines() if " -cc1 " in line]
    if not lines:
        raise LayoutError(f"{zig} does not say where its headers are: {said.strip()[:300]}")
    flags = [f"--target={_WHEEL_HOST}", "-nostdinc"]
    for flag, value in zip(lines[0], lines[0][1:]):
        if flag == "-isystem":
            flags += [flag, os.path.normpath(os.path.join(folder, value))]
        elif flag == "-D" and value.startswith(("_LIBCPP", "_LIBCXX", "__GLIBC")):
            flags += [flag, value]
    return tuple(flags)


def _output(
    command: Sequence[str], folder: str | None = None, variables: dict[str, str] | None = None
) -> str:
    try:
        return subprocess.run(
            command,
            cwd=folder,
            env=os.environ | (variables or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=60,
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
