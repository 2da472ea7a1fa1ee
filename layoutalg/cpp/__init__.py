"""Read layouts from CK's C++ as it is written, and print them as C++.

>>> read("auto tile = make_naive_tensor_descriptor_packed(make_tuple(kargs.M, number<kK>{}));",
...      defines={"kK": 32})["tile"].lengths
(kargs.M, 32)
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from layoutalg.cpp.handwritten.source.lexer import locate, read_source
from layoutalg.cpp.printing import emit
from layoutalg.cpp.readers import Readers
from layoutalg.cpp.reading import Layout, distinct_cases
from layoutalg.errors import LayoutError

if TYPE_CHECKING:
    from layoutalg.cpp.launch import CompiledLaunch

__all__ = ["emit", "read", "read_function", "read_launch"]

_Path = str | os.PathLike[str]


def read_function(
    header: _Path,
    function: str,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[_Path] = (),
    target: str = "gfx942",
    *,
    dialect: str | None = None,
    compiler: _Path | None = None,
) -> Layout:
    """The descriptor, distribution or window of `Struct::Function`, or of an alias, declared in `header`.

    `defines` gives template parameters, member paths and locals as -D does. `header` may be relative to
    one of `include_dirs`. The result has the dialect of the CK found there, unless `dialect` is given.
    `compiler` is the path of a clang, or "none" for the hand-written reader.
    """
    if not isinstance(header, str | os.PathLike) or not isinstance(function, str):
        raise LayoutError(f"read_function takes a path and a name, not {header!r} and {function!r}")
    _check_options(defines, include_dirs)
    path = locate(header, include_dirs)
    readers = Readers(read_source(path), path, include_dirs, target, dialect, compiler)
    readings = distinct_cases(readers.read(defines or {}, function).readings)
    layouts = [reading.require() for reading in readings if not reading.is_intermediate]
    if len(layouts) != 1:
        places = ", ".join(f"{reading.name} at {reading.place}" for reading in readings)
        raise LayoutError(f"{function} gives {len(layouts)} layouts, not one: {places}")
    return layouts[0]


def read(
    text: str,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[_Path] = (),
    target: str = "gfx942",
    *,
    dialect: str | None = None,
    compiler: _Path | None = None,
) -> dict[str, Layout]:
    """The layouts, by name, of C++ text, a compiler's message or the output of CK's print()."""
    if not isinstance(text, str):
        raise LayoutError(f"read takes C++ as a string, not {text!r}; for a file, use read_function")
    _check_options(defines, include_dirs)
    readers = Readers(text, "<text>", include_dirs, target, dialect, compiler)
    readings = distinct_cases(readers.read(defines or {}).readings)
    if not readings:
        raise LayoutError("the text holds no descriptor or distribution")
    return {reading.name: reading.require() for reading in readings}


def read_launch(
    source: _Path,
    function: str = "launch",
    supported: str | None = "supported",
    reference: Callable[..., Any] | None = None,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[_Path] = (),
    target: str = "gfx942",
    compiler: _Path | None = None,
    optimised: bool = True,
    compile_commands: _Path | None = None,
) -> "CompiledLaunch":
    """Compile a CK or HIP file, whose host `function` launches kernels, to run it on the CPU or check it.

    The function's pointer parameters are buffers and its integer parameters sizes. `supported` has the same
    parameters, and is used if the file defines it. `defines` are macros.
    """
    from layoutalg.cpp.compiler.options import make_build
    from layoutalg.cpp.launch import CompiledLaunch

    if not isinstance(function, str) or not isinstance(supported, str | None):
        raise LayoutError(f"function and supported must be names, not {function!r} and {supported!r}")
    _check_options(defines, include_dirs)
    build = make_build(source, defines or {}, include_dirs, target, compiler, compile_commands)
    named = None if compiler is None else os.fsdecode(compiler)
    return CompiledLaunch(build, function, supported, reference, optimised, named)


def _check_options(defines: object, include_dirs: object) -> None:
    if not isinstance(defines, Mapping | None):
        raise LayoutError(f'defines must be a dict such as {{"kM": 128}}, not {defines!r}')
    if isinstance(include_dirs, str) or not isinstance(include_dirs, Sequence):
        raise LayoutError(f'include_dirs must be a list such as ["ck/include"], not {include_dirs!r}')
