"""The arguments of a checked function: objects whose integers are symbols, named as in the source."""

import itertools
from collections.abc import Callable, Collection

from layoutalg.cpp.errors import MAX_PARTS, LimitExceeded, Unsupported
from layoutalg.cpp.lifter.cases import Path
from layoutalg.cpp.lifter.cpp_types import CppType
from layoutalg.cpp.lifter.memory import UNSET, Byte, Lazy, Object, Opaque, Pointer, to_bytes

_ARRAYS = ("ck_tile::array", "ck::Array", "std::array", "std::__1::array")
_CLASSES = ("structure_type", "class_type")


class Arguments:
    def __init__(self, path: Path, bound: Callable[[str], int | None], parameters: Collection[str]) -> None:
        """`bound` gives the value that -D has for a name."""
        self._path, self._bound, self._parameters = path, bound, parameters
        self._names: set[str] = set()
        self._objects: list[Lazy] = []
        self._parts = 0

    def parameter(self, name: str, type: CppType) -> Pointer:
        if type.is_reference:
            return self.referent(name, type.base)
        copy = Object(name, type.size)
        copy.write(0, self._content(name, type))
        return Pointer(copy)

    def referent(self, name: str, type: CppType, is_array: bool = False) -> Pointer:
        """The empty name is that of `*this`, whose fields go by their own names."""

        def element(index: int) -> list[Byte]:
            is_plain = index == 0 and not (is_array and type.tag not in _CLASSES)
            if not is_plain and not is_array:
                raise Unsupported(f"this access lies outside {name or '*this'}")
            return self._content(name if is_plain else f"{name}[{index}]", type) or [UNSET]

        self._objects.append(Lazy(name, type.size, element))
        return Pointer(self._objects[-1])

    def require_no_aliasing(self) -> None:
        """Two references may be to one object, which matters once either is written."""
        used = [each for each in self._objects if each.is_used]
        if len(used) > 1 and (written := [each for each in used if each.is_written]):
            raise Unsupported(
                f"cannot follow a write to {written[0].name or '*this'}, which another argument may refer to"
            )

    def _content(self, name: str, type: CppType) -> list[Byte]:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise LimitExceeded(f"the arguments have more than the limit of {MAX_PARTS:,} parts")
        if type.is_integer:
            return self._integer(name, type)
        if (type.is_reference or type.tag == "pointer_type") and type.base.size and "_vptr" not in name:
            return to_bytes(self.referent(name, type.base, not type.is_reference), type.size or 8)
        data: list[Byte] = [Opaque(f"the value of {name or '*this'}, which is no integer")] * type.size
        for path, offset, part in self._parts_of(name, type):
            content = self._content(path, part)
            # A base class lends its padding to the fields that follow it, which overwrite it here.
            data[offset : offset + len(content)] = content
        return data

    def _parts_of(self, name: str, type: CppType) -> list[tuple[str, int, CppType]]:
        if type.tag == "array_type" and type.count <= MAX_PARTS:
            indices = itertools.product(*map(range, type.extents))
            return [
                (name + "".join(f"[{i}]" for i in index), place * type.base.size, type.base)
                for place, index in enumerate(indices)
            ]
        if type.is_tuple:
            return [(name + item.name, item.offset, item.type) for item in type.items if _has_data(item.type)]
        parts = []
        for member in type.members if type.tag in _CLASSES else ():
            if member.is_plain and _has_data(member.type):
                is_unnamed = not member.name or type.name in _ARRAYS
                owner = name or "this" * (member.name in self._parameters)
                path = name if is_unnamed else f"{owner}.{member.name}".lstrip(".")
                parts.append((path, member.offset, member.type))
        return parts

    def _integer(self, name: str, type: CppType) -> list[Byte]:
        while name in self._names:  # a field hides one of a base class
            name += "_"
        self._names.add(name)
        bits = 1 if type.encoding == "boolean" else 8 * type.size
        least = -(1 << (bits - 1)) if type.encoding == "signed" else 0
        most = least + (1 << bits) - 1
        if (value := self._bound(name)) is not None:
            if not least <= value <= most:
                raise Unsupported(f"-D {name}={value} does not fit its type, {type.name}")
            return to_bytes(value % (1 << bits), type.size)
        if type.encoding == "boolean" or type.tag == "enumeration_type":  # these are no sizes
            self._path.from_zero.add(name)
        return to_bytes(self._path.symbol(name, least, most), type.size)


def _has_data(type: CppType) -> bool:
    """An empty class may share its place with another member."""
    return type.tag not in _CLASSES or any(_has_data(member.type) for member in type.members)
