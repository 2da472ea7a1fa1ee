"""A file as the device's preprocessor gives it, with the headers of CK that it takes for granted."""

from __future__ import annotations

import hashlib
import os
import re
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from layoutalg.cpp.compiler import cache
from layoutalg.cpp.compiler.driver import LOOKS_FOR_FILES, STAND_INS, Build, run_side
from layoutalg.cpp.compiler.toolchain import Compiler
from layoutalg.cpp.handwritten.source.headers import HeaderIndex, ck_root
from layoutalg.cpp.lifter import freshness
from layoutalg.cpp.lifter.outline import Declaration, Token, declarations, split, tokens_of
from layoutalg.files import shown_path
from layoutalg.place import Place

_MARKER = re.compile(r'^# (\d+) "((?:\\.|[^"\\])*)"(.*)', re.MULTILINE)
_CORES = {
    "ck_tile": ("ck_tile/core.hpp",),
    "ck": (
        "ck/ck.hpp",
        "ck/utility/common_header.hpp",
        "ck/tensor_description/tensor_descriptor_helper.hpp",
        "ck/tensor_description/multi_index_transform_helper.hpp",
    ),
}
_DESCRIPTORS = {"ck_tile": "struct tensor_descriptor", "ck": "struct TensorDescriptor"}
_MAKER = re.compile(r"Make|Get[A-Z]|make_(naive|static|t[ei])|(transform|pad)_tensor|get_slice")
_LAUNCHER = "ck_tile/host/kernel_launch.hpp"
_WRAPPER = "<layoutalg>"


class NotCompiled(Exception):
    """Why the compiler cannot answer. The text is then left to the hand-written reader."""


class _Chunk(NamedTuple):
    start: int
    end: int
    line: int


@dataclass(frozen=True)
class Header:
    """What the user gave: a file, or a text that goes by the name `file`."""

    text: str
    file: str
    include_dirs: Sequence[str]

    @cached_property
    def path(self) -> str:
        """As the compiler names it."""
        return _absolute(self.file) if self.is_on_disk else "<text>"

    @cached_property
    def is_on_disk(self) -> bool:
        return os.path.isfile(self.file) and not self.file.startswith(("/dev/", "<"))

    @cached_property
    def folders(self) -> list[str]:
        return [_absolute(each) for each in (*self.include_dirs, *map(str, ck_root(Path(self.file))))]

    @cached_property
    def libraries(self) -> dict[str, Path]:
        """The folder of each of CK's two libraries that is found."""
        return {
            name: Path(folder, name)
            for folder in reversed(self.folders)
            for name, cores in _CORES.items()
            if Path(folder, cores[0]).is_file()
        }

    def library_of(self, path: str) -> str | None:
        return next(
            (name for name, folder in self.libraries.items() if path.startswith(f"{folder}{os.sep}")), None
        )

    def umbrellas(self, path: str) -> list[str]:
        """CK's headers use names that they leave to these to include."""
        library = self.library_of(path)
        if library is None:
            return []
        relative = Path(path).relative_to(self.libraries[library])
        family = Path(*relative.parts[:2]).with_suffix(".hpp").as_posix()
        has_family = relative.parts[0] == "ops" and (self.libraries[library] / family).is_file()
        return [*_CORES[library], *[f"{library}/{family}"] * has_family]


def _absolute(path: str) -> str:
    """After a link, `..` leaves the folder that it leads to, and not the one that holds it."""
    plain = os.path.abspath(path)
    return plain if os.path.realpath(plain) == os.path.realpath(path) else os.path.realpath(path)


class Unit:
    def __init__(self, header: Header, build: Build, text: str) -> None:
        self.header, self.build, self.text = header, build, text
        self._chunks: dict[str, list[_Chunk]] = {}
        self.files_read: set[str] = set()
        self._system: set[str] = set()
        self._tokens: dict[str, list[Token]] = {}
        self._declarations: dict[str, list[Declaration]] = {}
        self._named: dict[str, list[Declaration]] = {}
        markers = list(_MARKER.finditer(text))
        for marker, end in zip(markers, [*(each.start() for each in markers[1:]), len(text)]):
            file = os.path.normpath(spelt := _unescaped(marker[2]))
            if not spelt.startswith("<"):
                self.files_read.add(spelt)
            # It starts at the marker's line break, which the scanner counts.
            self._chunks.setdefault(file, []).append(_Chunk(marker.end(), end, int(marker[1]) - 1))
            if "3" in marker[3] or file.startswith(str(STAND_INS)):
                self._system.add(file)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode(errors="surrogateescape")).hexdigest()

    @cached_property
    def libraries(self) -> list[str]:
        """Those whose descriptors it defines."""
        return [name for name, sign in _DESCRIPTORS.items() if sign in self.text]

    @cached_property
    def files(self) -> list[str]:
        """But for the system's."""
        return [file for file in self._chunks if file not in self._system]

    @property
    def may_depend_on_unread_files(self) -> bool:
        """As with __has_include."""
        is_near = replace(self.build, source=self.header.path).is_near
        own = [file for file in self._chunks if file not in self._system or is_near(file)]
        users = [file for file in own if os.path.isfile(file) and not self.header.library_of(file)]
        texts = [self.header.text, *(Path(file).read_text(errors="replace") for file in users)]
        return any(map(LOOKS_FOR_FILES.search, texts))

    def is_library(self, file: str) -> bool:
        """Whether a line of this file tells the user less than the line that calls it."""
        is_core = (
            re.search(r"ck_tile/core/|ck/(utility|tensor_description)/", file) and file != self.header.path
        )
        return bool(is_core) or file in self._system or "<probe" in file

    def shown(self, place: Place) -> Place:
        is_own = self.header.path in (place.file, place.file.lstrip("/"))
        return Place(self.header.file if is_own else shown_path(place.file), place.line)

    def tokens(self, file: str) -> list[Token]:
        if file not in self._tokens:
            self._tokens[file] = [
                each for chunk in self._chunks.get(file, ()) for each in tokens_of(self.text, *chunk)
            ]
        return self._tokens[file]

    def declarations(self, file: str) -> list[Declaration]:
        if file not in self._declarations:
            self._declarations[file] = declarations(self.tokens(file), file)
        return self._declarations[file]

    @property
    def own(self) -> list[Declaration]:
        return self.declarations(self.header.path)

    def mentioning(self, pattern: str) -> Iterator[str]:
        search = re.compile(pattern).search
        for file in self.files:
            if any(search(self.text, chunk.start, chunk.end) for chunk in self._chunks[file]):
                yield file

    def named(self, name: str, is_type: bool = False) -> list[Declaration]:
        """The declarations of a name in any file, those of the file itself first."""
        if (key := f"{name} {is_type}") not in self._named:
            pattern = rf"(struct|class|using) +{re.escape(name)}\b" if is_type else re.escape(name) + r"\b"
            files = dict.fromkeys([self.header.path, *self.mentioning(pattern)])
            found = (each for file in files for each in self.declarations(file) if each.name == name)
            self._named[key] = [each for each in found if not is_type or each.kind in ("class", "alias")]
        return self._named[key]

    @cached_property
    def tested_words(self) -> set[str]:
        return tested_words(
            "\n".join(Path(file).read_text(errors="replace") for file in self.files if os.path.isfile(file))
        )

    @cached_property
    def for_device(self) -> str:
        """The text in which the user's global layouts are built by functions that the device may call.

        An initialiser in a namespace is the host's code, and most of CK's policies are the device's.
        """
        files = [file for file in self.mentioning(r"\bck(_tile)?\b") if not self.header.library_of(file)]
        found = (
            each for file in dict.fromkeys([self.header.path, *files]) for each in self.declarations(file)
        )
        pieces, at = [], 0
        for token, text in sorted(
            (edit for each in found for edit in moved_to_function(each)), key=lambda edit: edit[0].offset
        ):
            pieces += [self.text[at : token.offset], text]
            at = token.offset + len(token.text)
        return "".join([*pieces, self.text[at:]])


def moved_to_function(variable: Declaration) -> list[tuple[Token, str]]:
    """The tokens to replace, for `auto x = E;` to become `auto make() { return E; } auto x = make();`."""
    if variable.kind != "variable" or variable.owner or variable.template or variable.head[-1:] != ("auto",):
        return []
    count = len(variable.head) + 2
    declarator, value = variable.words[:count], variable.words[count:-1]
    is_plain = declarator[-1] == "=" and value[:1] != ["{"] and len(split(value, ",")) == 1
    if not is_plain or "device" in declarator or not any(map(_MAKER.match, value)):
        return []
    maker, is_constant = f"layoutalg_make_{variable.name}", "constexpr" in declarator
    opening = f"__attribute__((host, device)) static {'constexpr ' * is_constant}auto {maker}() {{ return"
    closing = f"; }} {'__attribute__((device)) ' * (not is_constant)}{' '.join(declarator)} {maker}();"
    first, *others = variable.tokens[:count]
    return [(first, opening), *((token, " ") for token in others), (variable.tokens[-1], closing)]


def tested_words(text: str) -> set[str]:
    """The names in the conditions of #if and its kin."""
    conditions = re.findall(r"\n[ \t]*#[ \t]*(?:el)?if\w*((?:.*\\\n)*.*)", f"\n{text}")
    return set(re.findall(r"\w+", re.sub(r"//.*|/\*.*?\*/", "", "\n".join(conditions))))


def _unescaped(name: str) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if match[1].isdigit() else match[1]

    return os.fsdecode(re.sub(rb"\\([0-7]{3}|.)", character, os.fsencode(name))) if "\\" in name else name


def preprocess(
    header: Header, compiler: Compiler, target: str, macros: Mapping[str, str], names: Iterable[str]
) -> Unit:
    """`names` are those that the bindings use, which may be of headers that the file does not include."""
    build = Build("", compiler, target, header.folders, macros)
    before = header.umbrellas(header.path)
    unit = _preprocessed(header, build, before, [])
    if not unit.libraries:
        is_old = re.search(r"\bck::|\bnamespace ck\b", header.text) or "ck_tile" not in header.libraries
        before = list(_CORES["ck" if is_old else "ck_tile"])
        unit = _preprocessed(header, build, before, [])
    elif before and "kentry" in unit.text.partition(_LAUNCHER)[0]:  # flatmm names it before including it
        before = [before[0], _LAUNCHER, *before[1:]]
        unit = _preprocessed(header, build, before, [])
    absent = [name for name in names if name not in unit.text]
    indexes = [HeaderIndex(library, [Path(each) for each in header.folders]) for library in unit.libraries]
    declaring = [str(path) for name in absent for index in indexes for path in index.declaring(name)[:1]]
    following = [each for path in declaring for each in (*header.umbrellas(path), path)]
    return _preprocessed(header, build, before, following) if following else unit


def _preprocessed(header: Header, build: Build, before: Sequence[str], following: Sequence[str]) -> Unit:
    def including(paths: Sequence[str]) -> str:
        if any(re.search(r'["\n\r]', path) for path in paths):
            raise NotCompiled("C++ cannot include a file whose name holds a quote or a line break")
        return f'\n#line 1 "{_WRAPPER}"\n' + "".join(f'#include "{path}"\n' for path in paths)

    own = including([header.path]) if header.is_on_disk else f'#line 1 "{header.path}"\n{header.text}\n'
    wrapper, home = (
        including(before) + own + including(following),
        os.path.dirname(header.path) or os.getcwd(),
    )
    side, folders = ("--cuda-device-only", "-iquote", home), [home, *header.folders]
    paths = [os.environ.get(name) for name in ("CPATH", "CPLUS_INCLUDE_PATH")]  # folders that are not watched
    key = cache.key_of(build.compiler.identity, build.command(side), paths, wrapper)
    if (output := freshness.kept(key, folders)) is not None:
        return Unit(header, build, output.decode(errors="surrogateescape"))
    started = time.time_ns()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "source.hip")
        source.write_text(wrapper, errors="surrogateescape")
        output = run_side(replace(build, source=str(source)), side, "-E").replace(
            bytes(source), _WRAPPER.encode()
        )
    unit = Unit(header, build, output.decode(errors="surrogateescape"))
    if not any(paths) and not unit.may_depend_on_unread_files:
        freshness.keep(key, output, folders, unit.files_read, started)
    return unit
