"""What is known of the macros and headers that a compiler brings. The rest is never guessed."""

import os
import re

from layoutalg.targets.gpus import get_target

_FAMILIES = {"gfx9": "gfx9", "gfx94": "gfx9[45]", "gfx103": "gfx103", "gfx11": "gfx11", "gfx12": "gfx12"}
_FAMILIES |= {"gfx115": "gfx115", "gfx120": "gfx120", "gfx125": "gfx125"}
_FAMILIES |= {"GFX9": "gfx9", "GFX10": "gfx10", "GFX11": "gfx11", "GFX12": "gfx12"}
_ALWAYS = ("HIP", "HIPCC", "HIP_DEVICE_COMPILE", "HIP_PLATFORM_AMD", "AMDGCN", "AMDGPU", "clang")
_NEVER = re.compile(
    r"__(gfx|amdgcn_feature_)\w+|__GFX\d+__|__(HIPCC_RTC|CUDACC|CUDA_ARCH|NVCC)__|_WIN(32|64)|_MSC_VER"
)
_COMPILERS = re.compile(
    r"__\w+|_[A-Z]\w*_(SOURCE|VERSION|RELEASE)|_(LP64|OPENMP|GLIBCXX\w*|LIBCPP\w*)|(HIP|ROCM|FLT|DBL|FP)_\w+"
    r"|(U?(INT|LONG|LLONG|SHRT|S?CHAR)\w*|SIZE|PTRDIFF)_(MAX|MIN|BIT|WIDTH|C)|assert|offsetof|NULL"
)


def definitions(target: str) -> str:
    """The macros that every clang defines in device code for `target`, and CK's names for its family."""
    gpu = get_target(target)
    families = [family for family, pattern in _FAMILIES.items() if re.match(pattern, gpu.chip)]
    macros = dict.fromkeys((gpu.processor.replace("-", "_"), *families, *_ALWAYS), 1)
    if gpu.generation == 9:
        macros |= {f"amdgcn_feature_{name}": int(is_on) for name, is_on in gpu.features.items()}
    return "".join(f"#define __{name}__ {value}\n" for name, value in macros.items())


def is_never_defined(macro: str) -> bool:
    """Whether it names another GPU, a suffix that the target lacks, or another compiler."""
    return _NEVER.fullmatch(macro) is not None


def is_the_compilers(macro: str) -> bool:
    return _COMPILERS.fullmatch(macro) is not None


def is_include_guard(macro: str, next_line: list[str]) -> bool:
    return next_line[:3] == ["#", "define", macro] and re.search(r"(?i)_(H|HPP|INC\w*)_*$", macro) is not None


def may_be_installed(written: str) -> bool:
    """Whether a header that is not under -I, written with its brackets or quotes, could be a system one."""
    name = written[1:-1]
    is_library = "." not in name or "/" in name or name.startswith("std")
    return is_library or os.path.exists(f"/usr/include/{name}")
