"""A result is used again only while all that it was made from is the same."""
# ruff: noqa: E501 (a case reads best on one line)

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from layoutalg.cli.tasks import _made_of
from layoutalg.cpp.compiler import cache
from tests.project.support import plain
from tests.support.ck import ck_include

TWO = 'include = ["first", "second"]\n[[check]]\nfile = "a.hpp"\n[[check]]\nfile = "b.hpp"\n'


def run(repository, *arguments):
    """The exit status, and how many results were used again."""
    status, out, err = repository.check(*arguments)
    assert status != 2, err
    return status, int((re.findall(r"(\d+) unchanged", out) or [0])[0])


@pytest.mark.parametrize("options", [[], ["-I", ck_include]], ids=["by hand", "compiled"])
def test_an_edit_redoes_only_what_includes_it(repository, options):
    options = [each() if callable(each) else each for each in options]
    repository.write(a_hpp=plain("kPitch", before='#include "pitch.hpp"'), b_hpp=plain(), layoutalg_toml=TWO)
    repository.write(first__unused_hpp="", second__pitch_hpp="constexpr int kPitch = 8;")
    assert [run(repository, *options), run(repository, *options)] == [(0, 0), (0, 2)]
    repository.write(first__unused_hpp="// edited", b_hpp=plain())
    assert run(repository, *options) == (0, 2)
    before = os.stat("second/pitch.hpp")
    repository.write(second__pitch_hpp="constexpr int kPitch = 7;")
    os.utime("second/pitch.hpp", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert run(repository, *options) == (1, 1)
    repository.write(first__pitch_hpp="constexpr int kPitch = 9;")  # it hides the other
    assert run(repository, *options) == (0, 1)


def test_a_pragma_does_not_hide_that_a_header_looks_for_another(repository):
    optional = '#pragma GCC system_header\n#if __has_include("more.hpp")\n'
    optional += "#define PITCH 7\n#else\n#define PITCH 8\n#endif"
    repository.write(a_hpp=plain("PITCH", before='#include "quiet.hpp"'), quiet_hpp=optional)
    repository.write(layoutalg_toml='[[check]]\nfile = "a.hpp"')
    assert run(repository, "-I", ck_include()) == (0, 0)
    repository.write(more_hpp="")
    assert run(repository, "-I", ck_include()) == (1, 0)


def test_a_header_that_was_absent_is_seen_when_it_comes(repository):
    optional = '#define PITCH 8\n#if __has_include("pitch.hpp")\n#include "pitch.hpp"\n#endif'
    repository.write(a_hpp=plain("PITCH", before=optional), layoutalg_toml='[[check]]\nfile = "a.hpp"')
    assert run(repository, "-I", ck_include()) == (0, 0)
    repository.write(pitch_hpp="#undef PITCH\n#define PITCH 7")
    assert run(repository, "-I", ck_include()) == (1, 0)


def test_other_options_are_another_question(repository):
    repository.write(a_hpp=plain(9), layoutalg_toml='[[check]]\nfile = "a.hpp"')
    first, second = repository.document(), repository.document()
    assert first == second and run(repository) == (0, 1)
    assert run(repository, "--no-cache") == (0, 0)
    assert run(repository, "--require", "bijective") == (1, 0)
    assert run(repository, "--target", "gfx1100") == (0, 0)
    assert run(repository, "--certificate", "proofs.json") == (0, 0) and Path("proofs.json").exists()


def test_a_damaged_result_is_made_again(repository, monkeypatch, tmp_path):
    monkeypatch.setenv("LAYOUTALG_CACHE", str(tmp_path / "cache"))
    repository.write(a_hpp=plain(7), layoutalg_toml='[[check]]\nfile = "a.hpp"')
    assert run(repository) == (1, 0)
    for damaged in (b"[1, 2]", b"{", b"null"):
        for path in cache.folder().iterdir():
            cache.write(path.name.partition(".")[0], damaged)
        assert run(repository) == (1, 0)


def test_python_is_always_run(repository):
    text = (
        'import layoutalg as la\nd = la.make_naive_tensor_descriptor((4, 8), (int(open("n.txt").read()), 1))'
    )
    repository.write(a_py=text, n_txt="8", layoutalg_toml='[[check]]\nfile = "a.py"\nrequire = "injective"')
    assert run(repository) == (0, 0)
    repository.write(n_txt="7")
    assert run(repository) == (1, 0)


KERNEL = """#include <hip/hip_runtime.h>
#include "factor.hpp"
__global__ void kernel(const float* x, float* y, int n)
{
    const int i = blockIdx.x * 64 + threadIdx.x;
    if(i < n + SPARE) y[i] = FACTOR * x[i];
}
void launch(const float* x, float* y, int N) { kernel<<<(N + 63) / 64, 64>>>(x, y, N); }
"""
REFERENCE = "import constants\ndef scale(x, y, N):\n    for i in range(N):\n        y[i] = 2 * x[i] if constants.TWICE else 30 * x[i]\n"
LAUNCHES = """
[[check]]
file = "scale.cpp"
reference = "references.py::scale"
assume = "N <= 4096"
compile-commands = "."
rows = [{ SPARE = 0 }]
"""


def test_a_launch_is_redone_when_its_header_or_its_reference_changes(repository):
    repository.write(scale_cpp=KERNEL, second__factor_hpp="#define FACTOR 2", layoutalg_toml=LAUNCHES)
    entry = {
        "directory": str(repository.root),
        "file": "scale.cpp",
        "command": "hipcc -Ifirst -Isecond scale.cpp",
    }
    repository.write(compile_commands_json=json.dumps([entry]), first__unused_hpp="")
    repository.write(references_py=REFERENCE, constants_py="TWICE = True")
    assert [run(repository), run(repository)] == [(0, 0), (0, 1)]
    repository.write(constants_py="TWICE = False")
    assert run(repository, "--changed", "constants.py") == (1, 0)
    repository.write(first__factor_hpp="#define FACTOR 30")  # it hides the other
    assert run(repository) == (0, 0)


def test_a_launch_that_looks_for_a_header_is_redone_wherever_it_lies(repository):
    optional = '#if __has_include("tuning.hpp")\n#define FACTOR 3\n#else\n#define FACTOR 2\n#endif\n'
    kernel = KERNEL.replace("factor.hpp", "../common/factor.hpp")
    project = LAUNCHES.replace('"scale.cpp"', '"ck_tile/scale/scale.cpp"').replace(
        'compile-commands = "."', ""
    )
    repository.write(ck_tile__scale__scale_cpp=kernel, ck_tile__common__factor_hpp=optional)
    repository.write(
        layoutalg_toml=project,
        references_py=REFERENCE.replace("import constants", "").replace("constants.TWICE", "1"),
    )
    assert run(repository) == (0, 0)
    repository.write(ck_tile__common__tuning_hpp="")
    assert run(repository) == (1, 0)


@pytest.mark.parametrize(
    "change",
    [("__SCALE = 2", "__SCALE = 3"), ("used = first", "used = second")],
    ids=["underscores", "alias"],
)
def test_all_that_a_reference_is_made_of_is_in_its_key(change):
    text = "__SCALE = 2\nfirst, second = SimpleNamespace(n=1), SimpleNamespace(n=2)\nused = first"

    def key(source):
        exec(source, names := {"SimpleNamespace": SimpleNamespace})
        return _made_of(SimpleNamespace(**names), ["__SCALE", "first", "n", "second", "used"], {})

    assert key(text) == key(text) != key(text.replace(*change))
