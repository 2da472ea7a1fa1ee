"""The compiler driver: which clang, which flags, the cache, and compile errors."""

import json
import os
import subprocess

import numpy as np
import pytest

from layoutalg import LayoutError, cpp
from layoutalg.cpp.compiler import cache, toolchain
from layoutalg.cpp.compiler.database import read_compile_commands

SOURCE = """#include "value.h"
__global__ void put(int* out) { *out = VALUE; }
void launch(int* out) { put<<<1, 1>>>(out); }
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "a föl$der #1"
    for name in ("early", "late"):
        (folder / name).mkdir(parents=True)
    (folder / "put.cpp").write_text(SOURCE)
    (folder / "late" / "value.h").write_text("#ifndef VALUE\n#define VALUE 1\n#endif\n")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("LAYOUTALG_CACHE", str(tmp_path / "cache"))
    return folder


@pytest.fixture
def compiles(monkeypatch):
    """The commands that have made IR so far."""
    started, popen = [], subprocess.Popen

    def watched(command, **options):
        started.extend([command] * ("-emit-llvm" in command))
        return popen(command, **options)

    monkeypatch.setattr(subprocess, "Popen", watched)
    return started


def value(**options):
    out = np.zeros(1, np.int32)
    cpp.read_launch("put.cpp", **{"include_dirs": ["early", "late"], "compiler": "ziglang", **options}).run(
        out
    )
    return out[0]


def test_the_cache_follows_every_file_and_flag(project, compiles):
    assert (value(), len(compiles)) == (1, 2)
    assert (value(), len(compiles)) == (1, 2)
    header = project / "late" / "value.h"
    before = header.stat()
    header.write_text(header.read_text().replace("1", "2"))
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert value() == 2
    assert value(defines={"VALUE": "(3 + 4)"}) == 7
    (project / "early" / "value.h").write_text("#define VALUE 5\n")
    assert value() == 5
    for entry in cache.folder().iterdir():
        entry.write_bytes(entry.read_bytes()[:-20])
    assert value() == 5


def test_a_cache_that_cannot_be_written_is_no_error(project, monkeypatch):
    monkeypatch.setenv("LAYOUTALG_CACHE", str(project / "put.cpp" / "cache"))
    assert value() == 1


def test_the_cache_drops_what_was_used_longest_ago(project, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    for age, key in enumerate("ab"):
        cache.write(key, os.urandom(1000))
        os.utime(cache.folder() / f"{key}.ll.gz", (age, age))
    assert cache.read("a")
    cache.write("c", os.urandom(1000))
    assert [key for key in "abc" if cache.read(key)] == ["a", "c"]


def database(project, *entries):
    (project / "compile_commands.json").write_text(
        json.dumps([{"directory": str(project), **each} for each in entries])
    )
    return project / "compile_commands.json"


def test_only_folders_and_macros_come_from_compile_commands(project, compiles):
    command = "evil++ -fplugin=x.so -isystem late -D VALUE=9 -Xclang -DVALUE=8 -include absent.h -DA -UA"
    path = database(
        project, {"file": "other.cpp", "command": "cc -DVALUE=3"}, {"file": "put.cpp", "command": command}
    )
    assert read_compile_commands(path, "put.cpp", "gfx942")[:2] == ([str(project / "late")], {"VALUE": "9"})
    assert value(include_dirs=[], compile_commands=project) == 9
    assert not any(word in " ".join(each) for each in compiles for word in ("evil", "plugin", "absent"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([], "has no entry for put.cpp"),
        ([{"file": "put.cpp", "command": None}], "must be a list of entries"),
        ([{"file": "put.cpp"}], "must be a list of entries"),
        ([{"file": "put.cpp", "command": "cc 'open"}], "must be a list of entries"),
        (
            [{"file": "put.cpp", "arguments": ["cc", f"-DVALUE={n}"]} for n in (1, 2)],
            "2 times, with different",
        ),
    ],
)
def test_unusable_compile_commands(project, entries, message):
    with pytest.raises(LayoutError, match=message):
        value(compile_commands=database(project, *entries))


def test_an_error_deep_in_templates_is_a_few_lines(project):
    (project / "late" / "value.h").write_text(
        'template <int N> struct Deep : Deep<N - 1> { static_assert(N != 1, "too deep"); };\n'
        "template <> struct Deep<0> {};\n#define VALUE sizeof(Deep<90>)\n"
    )
    with pytest.raises(LayoutError) as caught:
        value()
    first, source, origin, compiler = str(caught.value).split("\n")
    assert first.startswith("put.cpp:2: static assertion failed") and first.endswith("too deep")
    assert (source.strip(), origin.strip()) == (SOURCE.split("\n")[1], "found at late/value.h:1")
    assert "clang" in compiler


def test_a_missing_wheel_is_told_with_its_cure(project, monkeypatch):
    monkeypatch.setattr("layoutalg.cpp.compiler.toolchain._wheel", lambda: None)
    with pytest.raises(LayoutError, match=r"not installed.*pip install ziglang"):
        value(compiler="ziglang")


def test_a_missing_header(project):
    with pytest.raises(LayoutError, match=r"(?s)put.cpp:1: 'value.h' file not found.* with -I"):
        value(include_dirs=[])
    (project / "late" / "deeper").mkdir()
    with pytest.raises(LayoutError, match="holds it with -I late\n"):
        value(include_dirs=["late/deeper"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defines": {"-fplugin": 1}}, "not the name of a macro"),
        ({"defines": {"A": "1\n#include <x>"}}, "one line of text"),
        ({"defines": {"A": None}}, "one line of text"),
        ({"include_dirs": ["absent"]}, "no include folder absent"),
        ({"compiler": "none"}, 'cannot be "none"'),
        ({"compiler": "absent"}, "not a program"),
        ({"compiler": "true"}, "is not a clang"),
        ({"target": "sm_90"}, "the target must be one of"),
    ],
)
def test_bad_options(project, options, message):
    with pytest.raises(LayoutError, match=message):
        value(**options)


def stand_in_clang(path, version, targets="amdgcn"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f'#!/bin/sh\necho "clang version {version}.0.0"\necho "{targets}"\n')
    path.chmod(0o755)


def test_which_compiler_is_chosen(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))

    def chosen(target):
        compiler = toolchain.find_compiler(None, target)
        return "wheel" if compiler.is_wheel else os.path.relpath(compiler.command[0], tmp_path)

    stand_in_clang(tmp_path / "bin" / "clang", 14)
    stand_in_clang(tmp_path / "bin" / "clang-21", 21, targets="x86-64")
    assert chosen("gfx942") == "wheel"
    stand_in_clang(tmp_path / "bin" / "clang-19", 19)
    assert (chosen("gfx942"), chosen("gfx950")) == ("bin/clang-19", "wheel")
    stand_in_clang(tmp_path / "rocm" / "llvm" / "bin" / "clang", 18)
    assert chosen("gfx942") == "rocm/llvm/bin/clang"
    with pytest.raises(LayoutError, match="gfx950 needs clang 20"):
        toolchain.find_compiler("clang-19", "gfx950")
    monkeypatch.setattr(toolchain, "_wheel", lambda: None)
    with pytest.raises(toolchain.NoCompiler, match=r"\[clang\]"):
        chosen("gfx950")
