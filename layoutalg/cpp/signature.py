"""A host function's parameters, as the source declares them, from the debug types of its compiled code."""

import difflib
import numbers
import operator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from layoutalg.errors import LayoutError
from layoutalg.llvm import floats
from layoutalg.llvm.debug import TRANSPARENT, DebugInfo, Node
from layoutalg.llvm.module import Module
from layoutalg.llvm.types import Type
from layoutalg.program.dtypes import DTYPES, dtype_name, find_dtype, numpy_dtype

_SPELLINGS = {
    "_Float16": "fp16",
    "__half": "fp16",
    **dict.fromkeys(("__bf16", "__hip_bfloat16", "hip_bfloat16"), "bf16"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Literal["buffer", "integer", "float", "stream"]
    spelling: str  # of its type, or of what it points to
    type: Type
    dtype: str | None = None  # None for void and for structs
    element_bytes: int = 0
    is_const: bool = False

    def bits(self, value: Any) -> int:
        """Of an integer or a float."""
        if self.kind == "float" and isinstance(value, numbers.Real):
            with np.errstate(over="ignore"):
                return int(floats.from_floats(np.array([float(value)]), self.type).item())
        if self.kind == "float" or not isinstance(value, numbers.Integral):
            raise LayoutError(f"{self.name} has the type {self.spelling}, so it cannot be {value!r}")
        span = 1 << self.type.bits
        least = -span // 2 if (self.dtype or "").startswith("int") else 0
        if not least <= operator.index(value) < least + span:
            raise LayoutError(
                f"{self.name} has the type {self.spelling}, so it must be from {least} to {least + span - 1}"
            )
        return operator.index(value) % span

    def check_array(self, array: Any) -> None:
        if not isinstance(array, np.ndarray) or array.dtype.hasobject:
            raise LayoutError(f"{self.name} must be a NumPy array of numbers, not {type(array).__name__}")
        if not array.flags.c_contiguous or not array.dtype.isnative:
            raise LayoutError(
                f"{self.name} must be contiguous and in this machine's byte order, to be written in place"
            )
        if self.dtype is None or array.dtype == numpy_dtype(self.dtype):
            return
        # C++ has no type of its own for the small floats, so their bits travel as integers, and back.
        kinds = {is_small_float(array.dtype.name), is_small_float(self.dtype)}
        is_raw = array.dtype.kind in "iuV" or "int" in self.dtype
        if array.itemsize != self.element_bytes or not (True in kinds and is_raw):
            raise LayoutError(
                f"{self.name} points to {self.spelling}, so its array must be {self.dtype}, not {array.dtype}"
            )


def is_small_float(dtype: str) -> bool:
    return dtype.startswith(("bfloat16", "float8"))


def find_function(module: Module, name: str, file: str) -> str | None:
    """The symbol of the function with this name, which may leave out namespaces."""
    matches: dict[str, int] = {}
    for symbol in module.function_names:
        if name.rpartition("::")[2].partition("<")[0] in symbol and (node := module.subprogram(symbol)):
            qualified = module.debug.qualified_name(node)
            if qualified == name.removeprefix("::") or qualified.endswith(f"::{name}"):
                is_own = module.debug.lines(node)[0].file == file
                matches[symbol] = 2 * (qualified == name.removeprefix("::")) + is_own
    best = [symbol for symbol, rank in matches.items() if rank == max(matches.values()) > 0 or "::" in name]
    if len(best) > 1:
        lines = " and ".join(str(module.debug.lines(module.subprogram(symbol))[0].line) for symbol in best)
        raise LayoutError(
            f"{len(best)} functions are named {name}, at lines {lines}; rename one, or give its namespace"
        )
    return best[0] if best else None


def no_such_function(module: Module, name: str, file: str, shown: str) -> LayoutError:
    nodes = filter(None, map(module.subprogram, module.function_names))
    own = [module.debug.qualified_name(node) for node in nodes if module.debug.lines(node)[0].file == file]
    own = [
        each for each in dict.fromkeys(own) if each and not each.startswith("_") and "operator" not in each
    ]
    near = difflib.get_close_matches(name, own, n=5, cutoff=0)
    return LayoutError(
        f"{shown} has no host function {name} that is compiled"
        + (f"; it has {', '.join(near)}" if near else "")
        + ". It must not be __global__, static, inline or a template, and launches the kernels."
    )


def parameters(module: Module, symbol: str, target: str) -> tuple[Parameter, ...]:
    function, debug = module.function(symbol), module.debug
    subprogram = debug.node(function.location or "")
    declared = debug.node(debug.node(subprogram.get("type")).get("types")).items[1:]
    names = module.parameter_names(symbol)
    found = []
    for place, (reference, actual) in enumerate(
        zip(declared, (*function.parameters, *[None] * len(declared)))
    ):
        name = names.get(place + 1) or f"parameter{place + 1}"
        made = _parameter(debug, name, reference, actual.type, target) if actual else None
        if made is None or (len(function.parameters) > len(declared) and place == len(declared) - 1):
            raise LayoutError(
                f"{subprogram.get('name')} must take only pointers and numbers, and return no struct, "
                f"which its parameter {name} or its result breaks; wrap it in a function that does"
            )
        found.append(made)
    return tuple(found)


def _unwrapped(debug: DebugInfo, reference: str) -> tuple[list[str], Node | None, bool]:
    """The names of a type, the outermost first; what it is in the end; and whether it is const."""
    names: list[str] = []
    is_const = False
    for node in debug.chain(reference, "baseType"):
        names += filter(None, [node.get("name")])
        is_const |= node.get("tag") == "DW_TAG_const_type"
        if node.get("tag") not in (*TRANSPARENT, "DW_TAG_enumeration_type"):
            return names, node, is_const
    return [*names, "void"], None, is_const


def _parameter(debug: DebugInfo, name: str, reference: str, type: Type, target: str) -> Parameter | None:
    names, node, _ = _unwrapped(debug, reference)
    if node and node.get("tag") == "DW_TAG_pointer_type":
        if "hipStream_t" in names:
            return Parameter(name, "stream", "hipStream_t", type)
        names, node, is_const = _unwrapped(debug, node.get("baseType"))
        if node and node.get("tag") == "DW_TAG_pointer_type":
            return None
        size = node.number("size") // 8 if node else 0
        dtype = _dtype(names, node, target)
        size = DTYPES[dtype].bits // 8 if dtype else size
        return Parameter(name, "buffer", (names or ["a struct"])[0], type, dtype, size, is_const)
    if node and node.kind == "DIBasicType" and type.kind in ("integer", "float") and type.bits <= 64:
        return Parameter(
            name, "float" if type.kind == "float" else "integer", names[0], type, _plain_dtype(node)
        )
    return None


def _dtype(names: list[str], node: Node | None, target: str) -> str | None:
    for name in names:
        dtype = find_dtype(_SPELLINGS.get(name, name)) if name.endswith("_t") or name in _SPELLINGS else None
        if dtype and DTYPES[dtype].bits >= 8 and node and node.number("size") in (0, DTYPES[dtype].bits):
            return dtype_name(_SPELLINGS.get(name, name), target)
    return _plain_dtype(node) if node and node.kind == "DIBasicType" else None


def _plain_dtype(node: Node) -> str | None:
    encoding = node.get("encoding").removeprefix("DW_ATE_")
    family = "float" if encoding == "float" else "int" if encoding.startswith("signed") else "uint"
    return "bool" if encoding == "boolean" else find_dtype(f"{family}{node.number('size')}")
