"""What is lifted: both sides of a compiled file, and the host function with its arguments."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from layoutalg.cpp.compiler import driver
from layoutalg.cpp.lifter.kernel import magic
from layoutalg.cpp.signature import Parameter
from layoutalg.llvm.module import Module


@dataclass(frozen=True)
class Source:
    name: str
    build: driver.Build
    host: Module
    compiled_device: Module
    is_optimised: bool
    function: str  # the symbol of the launch, and of its support check
    check: str | None
    parameters: Sequence[Parameter]
    values: Mapping[str, Any]  # of the parameters that are numbers
    is_shown: Callable[[str], bool]  # whether a file is worth naming
    system: str  # what is assumed of HIP and of the device

    @cached_property
    def device(self) -> Module:
        """Optimised, but with the magic numbers of a division still computed by a call.

        Nor are loops vectorised, which gives one that takes a maximum a second exit, for NaN.
        """
        kept = [symbol for symbol, name in magic.FUNCTIONS.items() if self.compiled_device.mentions(name)]
        flags = [word for symbol in kept for word in ("-mllvm", f"-force-attribute={symbol}:noinline")]
        flags += ["-fno-vectorize"] * self.compiled_device.mentions("llvm.loop.isvectorized")
        if self.is_optimised and not flags:
            return self.compiled_device
        return Module(driver.compile_sides(self.build, [(*driver.DEVICE, *flags)])[0])

    @cached_property
    def origin(self) -> tuple[str, ...]:
        digest = hashlib.sha256(Path(self.build.source).read_bytes()).hexdigest()
        return (
            f"the kernel does what the optimised IR of {str(self.build.compiler).partition(' (')[0]} says",
            f"the source has the SHA-256 {digest}",
            self.system,
            "the host's variables are as at the start of the program, and no environment variable is set",
        )
