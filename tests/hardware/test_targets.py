"""Target names, and that each target works: against clang, and through the emulator and the lifter."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import layoutalg as la
from layoutalg import cpp, hardware
from layoutalg.cpp.compiler import driver
from layoutalg.cpp.compiler.options import make_build
from layoutalg.cpp.compiler.toolchain import find_compiler
from layoutalg.cpp.handwritten.source import predefined
from layoutalg.emulator.waits import wait_counts
from layoutalg.expr.budget import Budget
from layoutalg.program.dtypes import bits_of, dtype_name
from layoutalg.targets import matrix
from layoutalg.targets.gpus import ONE_OF_EACH_FAMILY, TARGETS, get_target
from tests.support.certificates import replayed
from tests.support.compiling import launch_of

SOURCE = Path(__file__).with_name("targets.cpp")
GFX950 = "gfx950:sramecc+:xnack-"


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.campaign)


def assembled(target, text):
    """What clang's assembler says, and the machine code."""
    command = [*find_compiler("ziglang", target).command, "-cc1as", "-triple", "amdgcn-amd-amdhsa"]
    command += ["-target-cpu", target, "-filetype", "asm", "-show-encoding", "-o", "-", "-"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    return done.stderr, re.findall(r"encoding: \[(.*)\]", done.stdout)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("gfx924", "did you mean gfx942?"),
        ("GFX90A:xnack-", "did you mean gfx90a?"),
        ("942", "did you mean gfx942?"),
        ("gfx110x", "gfx1100 or gfx1101"),
        ("gfx11_generic", "did you mean gfx11-generic"),
        ("MI355X", "did you mean gfx950?"),
        ("gfx942;gfx950", "one target at a time"),
        ("gfx942:xnack", "with + or -"),
        ("gfx942:", "with + or -"),
        ("gfx942:xnack+:xnack-", "each once"),
        ("gfx1100:xnack-", "write gfx1100"),
        ("gfx9-4-generic", "gfx942 and gfx950"),
        (["gfx942"], "must be one of"),
        pytest.param("g" * 10**6, "must be one of", id="long"),
    ],
)
def test_bad_names(name, message):
    with pytest.raises(la.LayoutError, match=re.escape(message)) as error:
        hardware.lds_instruction([0], 32, target=name)
    assert len(str(error.value)) < 400


@pytest.mark.parametrize(
    "name", ["gfx950:xnack-:sramecc+", "gfx1250:xnack-", "gfx10-3-generic", *map(slow, TARGETS)]
)
def test_both_readers_have_clangs_macros(name):
    def own(text):
        return set(re.findall(r"#define (__(?:gfx|GFX|amdgcn_feature)\w+ \d)", text))

    command = [*find_compiler("ziglang", name).command, "-x", "hip", "--cuda-device-only", "-nogpulib"]
    flags = make_build(SOURCE, {}, [], name, "ziglang").command(driver.DEVICE)
    command += [each for each in flags if each.startswith("--offload")] + ["-nogpuinc", "-E", "-dM", "-"]
    clangs = own(subprocess.run(command, input="", capture_output=True, text=True, timeout=60).stdout)
    ours = own(predefined.definitions(name))
    cks = {f"__gfx{family}__ 1" for family in (9, 94, 103, 11, 115, 12, 120, 125)}
    assert clangs and clangs == ours - cks
    assert ("__GFX9__ 1" in clangs) == (get_target(name).wave_size == 64)


@pytest.mark.parametrize(
    ("name", "families", "fp8"),
    [
        ("gfx908", {"9"}, "float8_e4m3fnuz"),
        ("gfx942:xnack-", {"9", "94"}, "float8_e4m3fnuz"),
        ("gfx10-3-generic", {"103"}, "float8_e4m3fnuz"),
        ("gfx11-generic", {"11"}, "float8_e4m3fnuz"),
        ("gfx1151", {"11", "115"}, "float8_e4m3fnuz"),
        ("gfx12-generic", {"12", "120"}, "float8_e4m3fn"),
        ("gfx1250", {"12", "125"}, "float8_e4m3fn"),
    ],
)
def test_cks_families(name, families, fp8):
    found = set(re.findall(r"__gfx(\d+)__", predefined.definitions(name)))
    assert found - {get_target(name).processor[3:]} == families and dtype_name("fp8", name) == fp8


@pytest.mark.parametrize("target", sorted(set(ONE_OF_EACH_FAMILY) - {"gfx1030"}))
def test_the_assembler_knows_each_instruction_with_these_registers(target):
    def registers(instruction, operand, first):
        bits = bits_of(getattr(instruction, f"{operand}_dtype"))
        bits = 32 if (operand, target) == ("d", "gfx1100") else bits  # half of each register is unused
        count, kind = instruction.elements(operand).shape[1] * bits // 32, "v"
        kind = "a" if (operand, target) == ("d", "gfx908") else kind
        return f"{kind}[{first}:{first + count - 1}]"

    lines = []
    for x in (matrix.instruction(target, name) for name in matrix.instruction_names(target)):
        operands = (registers(x, *each) for each in zip("dabd", (0, 32, 64, 0)))
        lines.append(f"{x.name} {', '.join(operands)}\n")
    errors, codes = assembled(target, "".join(lines))
    assert not errors and len(codes) == len(lines)


@pytest.mark.parametrize("target", ["gfx908", "gfx1030", "gfx1151"])
def test_wait_counts_are_read_as_the_assembler_writes_them(target):
    cases = [(0, 0), (37, 3), (5, 14)] + [(17, 15), (2, 41)] * (target != "gfx908")
    _, codes = assembled(target, "".join(f"s_waitcnt vmcnt({a}) lgkmcnt({b})\n" for a, b in cases))
    words = [int(code[5:9], 16) << 8 | int(code[:4], 16) for code in codes]
    assert [wait_counts(target, "s_waitcnt", word) for word in words] == [
        {"memory": a, "lds": b} for a, b in cases
    ]


def reversed_copy(x, y):
    for i in range(64):
        y[i] = x[63 - i]


@pytest.mark.parametrize("target", [GFX950, slow("gfx908"), slow("gfx10-3-generic"), slow("gfx1250")])
def test_a_compiled_kernel_is_proved_and_its_certificate_replays(target):
    report = la.check(launch_of(SOURCE, "reverse", target=target, reference=reversed_copy))
    assert report and report.target == target
    assert target in report.certificate.to_json() and replayed(report)


@pytest.mark.campaign
def test_gfx1030_counts_the_scalar_offset_against_the_range():
    def shifted(x, y):
        assert len(x) >= 40
        for i in range(32):
            y[i] = x[i + 8] if i < 24 else 0

    assert la.check(launch_of(SOURCE, "rdna_buffer", target="gfx10-3-generic", reference=shifted))
    on_cdna = launch_of(SOURCE, "cdna_buffer", target=GFX950, reference=shifted)
    assert la.check(on_cdna).status == "refuted"


@pytest.mark.parametrize(
    ("target", "function", "message"),
    [
        slow(
            "gfx10-3-generic", "cdna_buffer", "flags 0x20000, which on gfx10-3-generic select range check 0"
        ),
        ("gfx1250", "rdna_buffer", "on gfx1250, whose buffer resources have a format of their own"),
        ("gfx1250", "async_counter", "s.wait.asynccnt on gfx1250"),
        ("gfx1250", "cluster_barrier", "barrier"),
        ("gfx1250", "old_wait", "s_waitcnt on gfx1250"),
        ("gfx1250", "transposing_load", "transposing loads are not modelled"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(target, function, message):
    launch = launch_of(SOURCE, function, target=target)
    arrays = {name: np.zeros(64, np.int32) for name in ("xy" if "buffer" in function else "y")}
    with pytest.raises(la.LayoutError, match=message):
        launch.run(**arrays)
    with pytest.raises(la.LayoutError, match=message):
        launch.lifted([], Budget())


def product(side, k, blocks):
    def reference(a, b, c):
        for block in range(blocks):
            for m in range(side):
                for n in range(side):
                    c[(block * side + m) * side + n] = sum(
                        a[(block * side + m) * k + i] * b[(block * side + n) * k + i] for i in range(k)
                    )

    return reference


@pytest.mark.parametrize(
    ("function", "shape", "status"),
    [
        slow("double_rate", (16, 32, 1), "proved"),
        ("small_blocks", (4, 4, 16), "proved"),
        slow("small_blocks_wrong", (4, 4, 16), "refuted"),
        slow("large_blocks", (16, 4, 4), "proved"),
        slow("small_floats", (16, 128, 1), "proved"),
        slow("doubles", (16, 4, 1), "proved"),
        ("doubles_in_blocks", (4, 4, 4), "proved"),
    ],
)
def test_compiled_products(function, shape, status):
    report = la.check(launch_of(SOURCE, function, target=GFX950, reference=product(*shape)))
    assert report.status == status, report
    assert ("layout" in str(report) and "inferred for it" in str(report)) == (function == "doubles_in_blocks")


def test_a_product_with_scales_is_not_lifted():
    with pytest.raises(la.LayoutError, match=r"mfma\.scale.* on gfx950.*, or its modifiers"):
        launch_of(SOURCE, "scaled_floats", target=GFX950).lifted([], Budget())


def test_compile_commands_give_the_entry_and_the_suffixes_of_a_target(tmp_path):
    def entry(*flags):
        return {"directory": "/", "file": str(SOURCE), "arguments": ["hipcc", *flags]}

    (tmp_path / "compile_commands.json").write_text(
        json.dumps(
            [
                entry("-DN=1", "--offload-arch=gfx942:xnack-", "--offload-arch=gfx803"),
                entry("-DN=2", "--offload-arch=gfx1100,gfx950"),
            ]
        )
    )
    builds = [make_build(SOURCE, {}, [], each, "ziglang", tmp_path) for each in ("gfx942", "gfx950")]
    assert [(b.target, b.macros["N"]) for b in builds] == [("gfx942:xnack-", "1"), ("gfx950", "2")]
    with pytest.raises(la.LayoutError, match="2 times"):
        make_build(SOURCE, {}, [], "gfx908", "ziglang", tmp_path)


def test_a_layout_sees_its_targets_macros():
    text = """
        #if __amdgcn_feature_xnack__ || defined(__gfx11_generic__)
        constexpr int rows = 2;
        #else
        constexpr int rows = 3;
        #endif
        constexpr auto d = make_naive_tensor_descriptor_packed(make_tuple(number<rows>{}, number<8>{}));
    """
    for target, rows in [("gfx942:xnack+", 2), ("gfx942:xnack-", 3), ("gfx11-generic", 2)]:
        d = cpp.read(text, target=target, compiler="none")["d"]
        assert (d.get_lengths(), d.target) == ((rows, 8), target)
