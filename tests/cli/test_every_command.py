"""Closed streams, loops of links, Ctrl-C and odd names, in every command. Status 1 is only for a verdict."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from layoutalg.cli import commands
from layoutalg.cli.main import main
from tests.support.cpp import EXAMPLES

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell, signals and file names")

# {py}, {cpp}, {hip} and {proofs} are files to read.
EVERY = [
    "check {py} --function write",
    "check {py} --function write --format json",
    "check {py} --function write --format sarif",
    "check {cpp} -DN=4,8",
    "check permute --shape 4x4",
    "show {py} --function write",
    "show permute --shape 4x4",
    "diff {py}::write {py}::write",
    "suggest {py}::write {py}::write --dtype fp16",
    "banks {py}::lds --read write --dtype fp16",
    "design --tile 64x8 --dtype fp16 --block-size 64",
    "replay {proofs}",
    "run permute --shape 4x4",
    "run {hip} --size M=1 N=8 --compiler ziglang",
]
WITH_FILES = [line for line in EVERY if "{" in line]
ODD = "odd\x1b[31m\x9b\nforged\rname"
LAYOUTS = """
import layoutalg as la
_encoding = la.TileDistributionEncoding((), ((64,), (8,)), ((1,),), ((0,),), (2,), (0,))
write = la.make_static_tile_distribution(_encoding)
lds = la.make_naive_tensor_descriptor_packed((64, 8), 8)
"""


def words(line, **files):
    return [word.format(**files) for word in line.split()]


def make_files(folder, stem):
    files = {kind: str(folder / f"{stem}.{kind}") for kind in ("py", "cpp", "hip", "proofs")}
    (folder / f"{stem}.py").write_text(LAYOUTS)
    (folder / f"{stem}.cpp").write_text("auto d = make_naive_tensor_descriptor_packed(make_tuple(N, 2));")
    shutil.copy(EXAMPLES / "row_sums.cpp", files["hip"])
    assert main(["check", files["py"], "--certificate", files["proofs"]]) == 0
    return files


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("files"), "plain")


def process(arguments, redirection="", before="", **streams):
    script = f"{before}\nimport runpy; runpy.run_module('layoutalg', run_name='__main__')"
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-c", script, *arguments]
    ended = subprocess.run(command, **({"stderr": subprocess.PIPE, "text": True, "timeout": 300} | streams))
    return ended.returncode, ended.stderr


def test_no_command_is_left_out():
    assert {line.split()[0] for line in EVERY} == set(commands._COMMANDS)


@pytest.mark.parametrize("line", [*EVERY, "--version", "check --help"])
def test_a_closed_output(line, files):
    assert process(words(line, **files), ">&-") == (141, "")


@pytest.mark.parametrize("redirection", ["2>&-", "2>&1 <&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("line", ["check absent.py", "check --absent", "check - --compiler none"])
def test_a_refusal_with_nobody_to_read_it(line, redirection):
    reading, writing = os.pipe()
    os.close(reading)
    status, _ = process(line.split(), redirection, stdout=writing, stdin=subprocess.DEVNULL)
    os.close(writing)
    assert status == 2 or (status == 141 and "2>&1" in redirection)


def test_a_closed_output_is_no_fault_if_nothing_is_printed(files, tmp_path):
    assert process(["show", files["py"], "-o", tmp_path / "a.svg"], "<&- >&- 2>&-") == (0, "")
    assert (tmp_path / "a.svg").read_text().startswith("<svg")


CTRL_C = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def press(*_):
    signal.raise_signal(signal.SIGINT)
def as_numpy_does():
    try:
        press()
    except KeyboardInterrupt:
        raise ImportError("the C extension failed to load") from None
class Finaliser:
    __del__ = press
def hook(event, arguments):
    if event == "import" and arguments[0].startswith({module!r}) and "{module}" not in sys.modules:
        {how}()
sys.addaudithook(hook)
"""


@pytest.mark.parametrize(
    ("line", "module", "how"),
    [(line, "layoutalg.expr", "press") for line in EVERY]
    + [(EVERY[0], m, how) for m in ("layoutalg.errors", "typer") for how in ("as_numpy_does", "Finaliser")],
)
def test_ctrl_c_during_the_imports(line, module, how, files):
    assert process(words(line, **files), before=CTRL_C.format(module=module, how=how)) == (130, "")


def test_a_bug_is_no_refutation(monkeypatch, capsys):
    monkeypatch.setattr(commands, "_invoke", lambda *_: [][0])
    assert main(["replay", "a.json"]) == 70
    assert "IndexError" in capsys.readouterr().err


@pytest.fixture
def loops(tmp_path):
    for name in ("loop", "loop.py", "loop.cpp", "loop.hip", "loop.proofs", "loop.svg", "loop.hpp"):
        (tmp_path / name).symlink_to(name)
    return {kind: str(tmp_path / f"loop.{kind}") for kind in ("py", "cpp", "hip", "proofs")}


@pytest.mark.parametrize("line", WITH_FILES)
def test_a_loop_of_links_to_read(line, loops, capsys):
    assert main(words(line, **loops)) == 2
    assert "cannot read" in capsys.readouterr().err


@pytest.mark.parametrize("inside", ["", "/a.svg"])
@pytest.mark.parametrize(
    "line",
    [
        "check {py} --certificate",
        "check permute --shape 4x4 --certificate",
        "check {cpp} -DN=4 -I",
        "show {py} -o",
        "show permute --shape 4x4 -o",
        "banks {py}::lds --read write --dtype fp16 -o",
        "design --tile 64x8 --dtype fp16 --block-size 64 -o",
        "run permute --shape 4x4 -o",
        "run permute -i",
        "run {hip} -I",
        "run {hip} --compiler",
        "run {hip} --compile-commands",
    ],
)
def test_a_loop_of_links_in_an_option(line, inside, files, loops, tmp_path, capsys):
    assert main([*words(line, **files), f"{tmp_path}/loop.svg{inside}"]) == 2
    assert "loop.svg" in capsys.readouterr().err
    assert (tmp_path / "loop.svg").is_symlink()


def test_a_loop_of_links_among_the_headers_or_as_the_cache(files, loops, tmp_path, monkeypatch):
    (tmp_path / "ck_tile").mkdir()
    (tmp_path / "ck_tile" / "up").symlink_to("..")
    source = tmp_path / "a.cpp"
    descriptor = "auto d = make_naive_tensor_descriptor_packed(make_tuple(4));"
    source.write_text(
        f'#include "loop.hpp"\n#include "loop/a.hpp"\n#include "ck_tile/core.hpp"\n{descriptor}'
    )
    assert main(["check", str(source), f"-I{tmp_path}"]) == 0
    (tmp_path / "ck_tile" / "core.hpp").symlink_to("core.hpp")
    assert main(["check", str(source), f"-I{tmp_path}"]) == 2
    monkeypatch.setenv("LAYOUTALG_CACHE", str(tmp_path / "loop"))
    assert main([*words(EVERY[-1], **files), f"-I{tmp_path}"]) == 0


def said(capfd):
    """All that was printed, in which no odd name took effect."""
    out, err = capfd.readouterr()
    if out.startswith("{"):
        json.loads(out)
    assert all(line.isprintable() for line in (out + err).split("\n"))
    assert not re.search(r"^\s*forged", out + err, re.MULTILINE)
    return out + err


@pytest.mark.parametrize("line", WITH_FILES)
def test_an_odd_file_name(line, tmp_path, capfd):
    named = make_files(tmp_path, ODD)
    assert main(words(line, **named)) == (2 if "{hip}" in line else 0)
    said(capfd)
    for kind, path in named.items():
        with open(path, "w") as file:
            file.write({"py": f"raise ValueError({ODD!r})", "cpp": "int x;"}.get(kind, "}\x1b[31m"))
    assert main(words(line, **named)) == 2
    assert "forged" in said(capfd)
    assert main(words(line, **{kind: f"absent/{path}" for kind, path in named.items()})) == 2
    assert "forged" in said(capfd)


@pytest.mark.parametrize("line", [line for line in EVERY if "--format" not in line])
def test_an_odd_value_for_each_option(line, files, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main([*words(line, **files), "--help"])
    flags = set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", said(capfd), re.MULTILINE)) - {"--help"}
    for extra in [[ODD], [f"--{ODD}"], *([flag, value] for flag in flags for value in (ODD, f"N={ODD}"))]:
        assert main([*words(line, **files), *extra]) in (0, 2), extra
        said(capfd)


NAMES = f"""
import layoutalg as la, sympy
ODD = {ODD!r}
n = sympy.Symbol(ODD, integer=True, positive=True)
first = la.make_naive_tensor_descriptor((n, 4), (2, 1)).named(ODD, "k")
second = la.make_naive_tensor_descriptor((n, 4), (n, 1)).named(ODD, "k")
globals()[ODD] = {{ODD: first}}
tile = la.TileDistributionEncoding((), ((64,), (8,)), ((1,),), ((0,),), (2,), (0,))
def copy(gpu, dst):
    view = la.make_naive_tensor_view_packed(dst, (n, 8))
    window = la.make_tile_window(view, (64, 8), (0, 0), la.make_static_tile_distribution(tile))
    la.store_tile(window, la.load_tile(window))
launch = la.kernel(copy, ODD).launch(la.buffer("fp16", n), grid=2, block=64)
"""


@pytest.mark.parametrize(
    "line",
    [
        *(f"check {{py}} --require injective --format {form}" for form in ("text", "json", "sarif")),
        "check {py} -DN=1,2",
        "check {py} --function absent",
        "show {py}",
        "show {py} --check",
        "diff {py}::first {py}::second",
        "diff {py}",
        "banks {py}::first --read tile --dtype fp16",
    ],
)
def test_odd_names_of_sizes_dimensions_and_kernels(line, tmp_path, capfd):
    (tmp_path / "a.py").write_text(NAMES)
    assert main(words(line, py=tmp_path / "a.py")) != 70
    assert "forged" in said(capfd)


@pytest.mark.parametrize("line", ["check {} --compiler none", "show {} --compiler none", "run {}"])
@pytest.mark.parametrize(
    "text", ['static_assert(false, "odd\x1b[31m\\nforged");', "#error odd\x1b[31m\x0bforged"]
)
def test_an_odd_message_of_the_compiler(line, text, tmp_path, capfd):
    (tmp_path / "a.cpp").write_text(f"namespace n {{\n{text}\n}}\nvoid launch() {{}}")
    assert main(line.format(tmp_path / "a.cpp").split()) in (1, 2)
    assert "odd" in said(capfd)
