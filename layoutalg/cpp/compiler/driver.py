"""Running clang, once for each side of a file, unless the cache has what it would say."""

import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from layoutalg.cpp.compiler import cache
from layoutalg.cpp.compiler.diagnostics import compile_error
from layoutalg.cpp.compiler.toolchain import Compiler
from layoutalg.errors import LayoutError
from layoutalg.progress import progress
from layoutalg.targets.gpus import get_target

STAND_INS = Path(__file__).with_name("include")
_GENERATED = Path(__file__).with_name("generated")
MAX_SECONDS = 1800
LOOKS_FOR_FILES = re.compile(r"__has_include|__has_embed|#[ \t]*embed\b")
_SYSTEM_HEADER = re.compile(rb'^# 1 "(.*)" 1 3', re.MULTILINE)
_FLAGS = (
    *("-x", "hip", "-std=c++20", "-nogpulib", "-nogpuinc", "-fdeclspec", "-fno-stack-protector"),
    *("-w", "-ferror-limit=2", "-ftemplate-backtrace-limit=0", "-fno-caret-diagnostics"),
    *("-fno-color-diagnostics", "-fno-crash-diagnostics", "-fdebug-compilation-dir=/"),
)
# The usual -MD does nothing on the device's side.
_LIST_FILES_READ = ("-dependency-file", "read", "-MT", "all", "-sys-header-deps")
_OUTPUTS = ("-o", "output", *(word for flag in _LIST_FILES_READ for word in ("-Xclang", flag)))

# The flags of each side. The host's has debug types, which name the parameters and say what they point to.
HOST = ("--cuda-host-only", "-O0", "-g")
DEVICE = ("--cuda-device-only", "-O2", "-gline-tables-only")
# What the optimiser would be given. Unlike -O0, it marks where each variable's life begins.
UNOPTIMISED_DEVICE = (*DEVICE, "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names")


@dataclass(frozen=True)
class Build:
    """One source file, and all that decides how it compiles."""

    source: str
    compiler: Compiler
    target: str
    include_dirs: Sequence[str]
    macros: Mapping[str, str]
    is_preprocessed: bool = False  # so it holds the stand-ins already

    def is_near(self, file: str) -> bool:
        """Then it is no header of the system's, even if a pragma says so."""
        homes = (os.path.dirname(self.source), *self.include_dirs)
        if file.startswith(tuple(filter(os.path.isabs, self.compiler.system_flags))):  # in a venv, say
            return False
        return file.startswith(tuple(os.path.join(os.path.abspath(each), "") for each in homes))

    def command(self, side: Sequence[str]) -> list[str]:
        target = get_target(self.target)
        macros = {
            "__LAYOUTALG_TARGET__": f'"{target.name.replace(target.processor, target.chip)}"',
            "__LAYOUTALG_GFX__": target.chip.replace("gfx", "0x"),
            "__LAYOUTALG_WAVE_SIZE__": target.wave_size,
            "__LAYOUTALG_LDS_BYTES__": target.lds_bytes,
            **self.macros,
        }
        return [
            *self.compiler.command,
            *_FLAGS,
            *side,
            # AMD's runtime names gfx1250 with suffixes, but clang 22 takes none for it.
            f"--offload-arch={target.name if target.generation == 9 else target.processor}",
            *self.compiler.system_flags,
            # Our HIP comes before a real one on the user's path, and our config.h after theirs.
            *(
                f"-I{os.path.abspath(folder)}"
                for folder in (str(STAND_INS), *self.include_dirs, str(_GENERATED))
            ),
            *(() if self.is_preprocessed else ("-include", str(STAND_INS / "hip" / "hip_runtime.h"))),
            *(f"-D{name}={text}" for name, text in macros.items()),
            os.path.abspath(self.source),
        ]


class _Job(NamedTuple):
    output: bytes
    files_read: list[str]


def compile_sides(build: Build, sides: Sequence[Sequence[str]]) -> list[str]:
    """The LLVM text for each list of flags, such as `HOST` and `DEVICE`. They compile at the same time."""
    commands = [build.command(side) for side in sides]
    with progress(f"compiling {os.path.basename(build.source)}"):
        # Preprocessing afresh also notices a new header that hides the one read before.
        files = [job.files_read for job in _run(build, commands, "-E", "-dM")]
        keys = [_key(build, command, read) for command, read in zip(commands, files)]
        texts = [cache.read(key) for key in keys]
        missing = [side for side, text in enumerate(texts) if text is None]
        jobs = _run(build, [commands[side] for side in missing], "-S", "-emit-llvm")
        for side, job in zip(missing, jobs):
            texts[side] = job.output
            if _key(build, commands[side], job.files_read) == keys[side]:  # or else it was edited meanwhile
                cache.write(keys[side], job.output)
    return [(text or b"").decode(errors="replace") for text in texts]


def files_read(build: Build) -> list[str] | None:
    """On either side. None if one of the user's own asks whether some other file exists."""
    jobs = _run(build, [build.command(side) for side in (HOST, DEVICE)], "-E")
    files = sorted({file for job in jobs for file in job.files_read})
    entered = {name for job in jobs for name in _SYSTEM_HEADER.findall(job.output)}
    system = {name for name in map(os.path.normpath, map(os.fsdecode, entered)) if not build.is_near(name)}
    own = (Path(file).read_text(errors="replace") for file in files if os.path.normpath(file) not in system)
    return None if any(map(LOOKS_FOR_FILES.search, own)) else files


def run_side(
    build: Build, side: Sequence[str], *action: str, meanwhile: Callable[[], object] = lambda: None
) -> bytes:
    """One run, past the cache. `meanwhile` is called while clang works."""
    return _run(build, [build.command(side)], *action, meanwhile=meanwhile)[0].output


def _key(build: Build, command: Sequence[str], files: Sequence[str]) -> str:
    digest = hashlib.sha256(ascii((build.compiler.identity, command, files)).encode())
    for file in files:
        try:
            digest.update(hashlib.sha256(Path(file).read_bytes()).digest())
        except OSError as error:
            raise LayoutError(f"cannot read {file}: {error.strerror}") from None
    return digest.hexdigest()


def _run(
    build: Build,
    commands: Sequence[Sequence[str]],
    *action: str,
    meanwhile: Callable[[], object] = lambda: None,
) -> list[_Job]:
    with ExitStack() as stack:
        started = []
        for command in commands:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            (folder / "output").touch()
            log = stack.enter_context(open(folder / "log", "wb"))
            process = subprocess.Popen(
                [*command, *action, *_OUTPUTS], cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            started.append((process, folder))
        meanwhile()
        return [_finish(build, process, folder) for process, folder in started]


def _finish(build: Build, process: "subprocess.Popen[bytes]", folder: Path) -> _Job:
    try:
        status = process.wait(MAX_SECONDS)
    except subprocess.TimeoutExpired:
        raise LayoutError(f"compiling {build.source} is past the limit of {MAX_SECONDS} s") from None
    if status:
        output = (folder / "log").read_text(errors="replace")
        error = compile_error(output, build.source, str(build.compiler), build.include_dirs)
        error.output = output
        raise error
    return _Job((folder / "output").read_bytes(), _prerequisites(os.fsdecode((folder / "read").read_bytes())))


def _prerequisites(rule: str) -> list[str]:
    r"""The files of a rule for make.

    >>> _prerequisites("all: /a.cpp \\\n  /my\\ files/b$$.h\n")
    ['/a.cpp', '/my files/b$.h']
    """
    words = re.findall(r"(?:\\[ #]|[^ \n])+", rule.partition(":")[2].replace("\\\n", " "))
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]
