"""`layoutalg check` on Python and C++ files."""

import json
import subprocess
import sys

import pytest

from layoutalg.cli.inputs import Source
from layoutalg.cli.main import main
from layoutalg.errors import LayoutError
from tests.cpp.test_pasted import ENCODING, message
from tests.support.cpp import EXAMPLES, PROBLEM, TILE_POLICY, probe

HEAD = "import layoutalg as la\n"
GOOD = HEAD + "rows = la.make_naive_tensor_descriptor((4, 8), (9, 1))\n"
SYMBOLIC = HEAD + 'C = la.symbols("C")\nrows = la.make_naive_tensor_descriptor((4, C), (C, 1), 8, 1)\n'


def policy(function=None, **changes):
    values = {name: changes.get(name.rpartition(":")[2], value) for name, value in PROBLEM.items()}
    defines = [f"-D{name}={value}" for name, value in values.items() if value is not None]
    return [TILE_POLICY, *defines, *(["--function", function] if function else [])]


@pytest.fixture
def check(capfd):
    def run(*arguments):
        status = main(["check", *map(str, arguments)])
        return status, *capfd.readouterr()

    return run


@pytest.fixture
def write(tmp_path):
    def save(text, name="layouts.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return save


def test_public_layouts_are_checked_and_placed(check, write):
    text = (
        GOOD
        + "_private = la.make_naive_tensor_descriptor((3,), (1,), 2, 1)\nif __name__ == '__main__': 1 / 0\n"
    )
    status, out, _ = check(path := write(text))
    assert status == 0 and f"rows  (4, 8)    {path}:2" in out and "_private" not in out


def test_require_turns_a_fact_into_a_requirement(check, write):
    assert check(write(GOOD), "--require", "injective")[0] == 0
    status, out, _ = check(write(GOOD), "--require", "bijective")
    assert status == 1 and "REFUTED  bijective" in out


def test_assume_and_define_reach_symbolic_sizes(check, write):
    path = write(SYMBOLIC + "other = la.make_naive_tensor_descriptor_packed((la.symbols('N'),))\n")
    assert check(path)[0] == 1
    assert check(path, "--assume", "C % 8 == 0 and N > 2")[0] == 0
    assert check(path, "--assume", "C == 8 * N")[0] == 0
    assert check(path, "-D", "C=16")[0] == 0 and check(path, "-D", "C=12")[0] == 1
    assert check(path, "--function", "other")[0] == 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (GOOD + "def f():\n    return 1 / 0\nf()\n", "layouts.py:4: ZeroDivisionError: division by zero"),
        (GOOD + "import sys\nsys.exit(0)\n", "layouts.py:4: the file exits"),
        (GOOD + "x = (\n", "layouts.py:3: SyntaxError"),
        (HEAD + "la.make_merge_transform(())\n", "layouts.py:2: merge needs"),
        (HEAD, "holds no public layout"),
    ],
)
def test_a_faulty_python_file_is_bad_input(check, write, text, complaint):
    status, out, err = check(write(text))
    assert status == 2 and complaint in err and "Traceback" not in err and not out


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--tile", "4x"], "--tile is"),
        (["--target", "gfx1"], "the target must be"),
        (["--ck", "2020"], "the dialect must be"),
        (["--require", "speed"], "cannot require"),
        (["--timeout", "0"], "--timeout is"),
        (["-D", "C=1,,2"], "cannot read -D"),
        (["-D", "C=half_t"], "takes an integer"),
        (["--assume", "K > 1"], "no size named K"),
        (["--assume", "C < 0"], "contradictory"),
        (["--function", "absent"], "it has rows"),
        (["--format", "xml"], "xml"),
    ],
)
def test_bad_options(check, write, flags, complaint):
    status, _, err = check(write(SYMBOLIC), *flags)
    assert status == 2 and complaint in err


def test_one_bad_file_does_not_hide_the_others(check, write, tmp_path):
    status, out, err = check(tmp_path / "absent.hpp", write(GOOD))
    assert status == 2 and "cannot read" in err and "1 proved" in out


def test_each_python_file_imports_its_own_neighbours(check, write):
    text = HEAD + "from sizes_here import N\nd = la.make_naive_tensor_descriptor_packed((N,))\n"
    write("N = 3", "a/sizes_here.py"), write("N = 5", "b/sizes_here.py"), write("", "c/__init__.py")
    write("N = 7", "c/sizes_here.py")
    files = write(text, "a/x.py"), write(text, "b/x.py"), write(text.replace("from ", "from ."), "c/x.py")
    reports = json.loads(check(*files, "--format", "json")[1])["reports"]
    assert [report["shape"].strip("(,)") for report in reports] == ["3", "5", "7"]


def test_what_a_file_prints_stays_out_of_the_json(check, write):
    _, out, err = check(write(GOOD + "import os\nprint('noise')\nos.write(1, b'raw')\n"), "--format", "json")
    assert json.loads(out)["status"] == "proved" and "noise" in err and "raw" in err


def test_a_policy_that_holds(check):
    status, out, _ = check(*policy(), "--require", "injective", "--tile", "128x32", "-D", "kTypo=1")
    assert status == 0 and "2 layouts: 2 proved" in out and "note: -D kTypo was not used" in out


def test_a_dropped_remainder_is_placed_and_refuted_by_the_tile(check):
    status, out, _ = check(*policy("MakeLoadDistribution", kM=96))
    assert status == 0 and f"96 / 64 = 1 drops a remainder of 32    {TILE_POLICY}:25" in out
    assert check(*policy("MakeLoadDistribution", kM=96), "--tile", "96x32")[0] == 1


def test_a_failed_assertion_is_refuted_at_its_line(check):
    status, out, _ = check(*policy("MakeLoadDistribution", kK=1024))
    assert status == 1 and f"a row must fit in one wave (LanesPerRow = 128)    {TILE_POLICY}:21" in out


def test_what_cannot_be_evaluated_is_never_a_pass(check):
    status, out, _ = check(*policy(kBlockSize=None))
    assert status == 3 and "1 not checked, 1 proved" in out and "-D Problem::kBlockSize=INT" in out
    status, _, err = check(*policy("MakeLoadDistribution", kBlockSize=None))
    assert status == 2 and "-D Problem::kBlockSize=INT" in err


def test_pasted_code_is_proved_for_all_shapes_under_its_condition(check):
    status, out, _ = check(EXAMPLES / "padded_rows.cpp", "--function", "padded")
    assert status == 1 and "kargs.K % 8 == 0" in out
    for assumption in ("K % 8 == 0", "kargs.K % 8 == 0"):
        assert check(EXAMPLES / "padded_rows.cpp", "--assume", assumption)[0] == 0


def test_the_tile_is_asked_only_of_finished_layouts(check):
    flags = ["-DM=4", "-DK=24", "--tile", "4x32"]
    assert check(EXAMPLES / "padded_rows.cpp", *flags)[0] == 0
    assert check(EXAMPLES / "padded_rows.cpp", *flags, "--function", "rows")[0] == 1


def test_a_dividend_that_may_be_negative_gives_no_proof(check, write):
    """At H = 2, C++ makes one window of 3 rows where rounding down makes none, and reads past the end."""
    path = write(
        """const auto windows = transform_tensor_descriptor(
            make_naive_tensor_descriptor_packed(make_tuple(H)),
            make_tuple(make_embed_transform(make_tuple((H - 3) / 2 + 1, 3), make_tuple(2, 1))),
            make_tuple(sequence<0>{}), make_tuple(sequence<0, 1>{}));""",
        "windows.cpp",
    )
    status, out, _ = check(path)
    assert status == 3 and '--assume "H >= 3"' in out and "windows.cpp:3" in out
    assert check(path, "-D", "H=2")[0] == 1
    assert check(path, "--assume", "H > 5")[0] == 0


def test_the_dialect_changes_the_claim(check, write):
    path = write(
        """auto d = transform_tensor_descriptor(
            make_naive_tensor_descriptor_packed(make_tuple(number<8>{})),
            make_tuple(make_left_pad_transform(number<8>{}, number<1>{})),
            make_tuple(sequence<0>{}), make_tuple(sequence<0>{}));""",
        "d.hpp",
    )
    assert (check(path)[0], check(path, "--ck", "develop")[0]) == (0, 1)


def test_a_files_control_characters_do_not_reach_the_terminal(check, write):
    _, out, _ = check(write(f'static_assert(0, "\x1b[2J[red]");\nauto d = {probe(1)};', "d.cpp"))
    assert "\\x1b[2J[red]" in out and "\x1b" not in out


def test_standard_input_needs_no_sympy():
    code = (
        "from layoutalg.cli.main import main; import sys; print(main(['check', '-']), 'sympy' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=message(ENCODING), text=True, capture_output=True
    )
    assert "<stdin>:1" in done.stdout and done.stdout.endswith("0 False\n")


def test_certificates_replay(check, write, tmp_path, capfd):
    for flags in (["--assume", "C % 8 == 0"], ["-D", "C=8,16"]):
        assert check(write(SYMBOLIC), *flags, "--certificate", tmp_path / "proofs.json")[0] == 0
        assert main(["replay", str(tmp_path / "proofs.json")]) == 0
        assert "padding valid" in capfd.readouterr().out


def test_other_commands_get_only_usable_layouts():
    assert [each.name for each in Source(str(EXAMPLES / "padded_rows.cpp")).layouts()] == ["padded"]
    with pytest.raises(LayoutError, match="missing bindings"):
        Source(str(TILE_POLICY)).layouts()
    with pytest.raises(LayoutError, match="several values"):
        Source(str(TILE_POLICY)).layouts(["kM=1,2"])


def test_a_kernel_body_that_prints_or_raises(check, write):
    text = HEAD + "@la.kernel\ndef k(gpu, dst):\n    print('noise')\n    1 / 0\n"
    status, out, err = check(write(text + "launch = k.launch(grid=1, block=64, dst='float16')\n"))
    assert status == 2 and "layouts.py:5: ZeroDivisionError" in err and not out


def test_a_namespace_of_variables_and_assertions(check, write):
    text = """namespace ck_tile {
        constexpr auto MakeFlatDesc() { return make_naive_tensor_descriptor_packed(make_tuple(2, 4)); }
        constexpr auto rows = MakeFlatDesc();
        constexpr auto flat = transform_tensor_descriptor(rows,
            make_tuple(make_merge_transform(make_tuple(2, 4))),
            make_tuple(sequence<0, 1>{}), make_tuple(sequence<0>{}));
        static_assert(flat.get_length(number<0>{}) == kLength); }"""
    path = write(text, "d.hpp")
    assert [each.name for each in Source(str(path)).layouts(["kLength=8"])] == ["MakeFlatDesc", "flat"]
    assert [check(path, *flags)[0] for flags in (["-DkLength=8"], ["-DkLength=9"], [])] == [0, 1, 3]


def test_a_stray_macro_does_not_hide_a_headers_functions(check, write):
    status, out, _ = check(write(f"REGISTER(x);\nauto MakeDesc() {{ return {probe(0)}; }}", "d.hpp"))
    assert status == 3 and "1 not checked, 1 proved" in out and "REGISTER is not declared" in out


def test_conflict_freedom_is_asked_of_the_accesses_and_never_passes_without_one(check, write):
    window = (
        "lanes = la.TileDistributionEncoding((), ((64, 1),), ((1,),), ((0,),), (1,), (1,))\n"
        'view = la.make_naive_tensor_view("float32", (64,), ({},), address_space="lds")\n'
        "window = la.make_tile_window(view, (64,), (0,), la.make_static_tile_distribution(lanes))\n"
    )
    for text, status in [(GOOD, 3), (GOOD + window.format(1), 0), (GOOD + window.format(2), 1)]:
        assert check(write(text), "--require", "conflict-free")[0] == status


def test_a_built_in_kernel_is_named_from_the_package_down(check):
    assert "    layoutalg/kernels/gridwise_permute.py:" in check("permute", "--shape=2x4x4")[1]
