"""The widths of global accesses, and which atomic adds have a range check, are held to compiled CK."""

from collections import defaultdict

import numpy as np
import pytest

import layoutalg as la
from layoutalg.cli.main import main
from layoutalg.program.dtypes import bits_of, does_nothing, dtype_name, has_buffer_atomic, implements
from tests.reference import load
from tests.support.copies import copying


def compiled():
    """For each dialect, target, type and operation: what each width emits with each ROCm that compiles it."""
    found = defaultdict(dict)
    for case in load("buffer_widths"):
        emitted = found[case["dialect"], case["target"], case["type"], case["op"]].setdefault(
            case["width"], []
        )
        if "error" not in case:
            emitted.append((case["buffer_bits"], case["flat_bits"]))
    return found


COMPILED = compiled()


@pytest.mark.parametrize(("dialect", "target", "kind", "op"), COMPILED)
def test_the_table_is_what_ck_emits(dialect, target, kind, op):
    dtype = dtype_name(kind, target)
    for width, emitted in COMPILED[dialect, target, kind, op].items():
        bits = width * bits_of(dtype)
        if implements(dtype, op, width, dialect=dialect, target=target):
            is_flat = op == "update" and not has_buffer_atomic(dtype, dialect, target)
            expected = {(0, bits) if is_flat else (bits, 0)}
        else:
            expected = {(0, 0)} if does_nothing(dtype, op, width, dialect=dialect) else set()
        assert set(emitted) == expected, width


def window(data, width, length):
    e = la.TileDistributionEncoding((), ((64, width),), ((1,),), ((0,),), (1,), (1,))
    view = la.make_naive_tensor_view(data, (length,), (1,), width, 1, "global")
    return la.make_tile_window(view, (64 * width,), (0,), la.make_static_tile_distribution(e))


@la.kernel
def move(gpu, src, dst, write, width, length):
    write(window(dst, width, length), la.load_tile(window(src, width, length)))


def refuted(report):
    return {f.name for f in report.findings if f.role == "requirement" and f.status == "refuted"}


def test_a_load_of_16_halves_works_only_in_develop():
    source = np.arange(1024, dtype=np.float16)
    old = window(source, 16, 1024)
    new = old.built_for(dialect="develop")
    assert (refuted(la.check(old)), refuted(la.check(new))) == ({"vector_width"}, set())
    assert np.array_equal(la.load_tile(new).thread_buffers.ravel(), source)


def test_a_store_of_8_int32_is_refuted_in_develop():
    launch = move.launch("int32", "int32", la.store_tile, 8, 512, grid=1, block=64)
    assert la.check(launch)
    assert refuted(la.check(launch, dialect="develop")) == {"vector_width"}


@pytest.mark.parametrize(
    ("dtype", "dialect", "target", "has_range_check"),
    [
        ("fp16", "2024", "gfx942", True),
        ("bf16", "2024", "gfx942", False),
        ("bf16", "develop", "gfx942", False),
        ("bf16", "develop", "gfx950", True),
        ("fp8", "develop", "gfx950", False),
    ],
)
def test_an_atomic_add_may_overhang_only_with_a_range_check(dtype, dialect, target, has_range_check):
    def check(length):
        launch = move.launch(dtype, dtype, la.update_tile, 4, length, grid=1, block=64)
        return la.check(launch, target, dialect)

    assert check(256)
    assert check(200).status == ("proved" if has_range_check else "refuted")


def test_a_certificate_keeps_the_dialect_that_its_claim_rests_on(tmp_path):
    @la.kernel
    def widen(gpu, src, dst):
        la.store_tile(window(dst, 16, 1024), la.load_tile(window(src, 16, 1024)))

    launch = widen.launch("fp16", "int8", grid=1, block=64, specification=copying(1024))
    assert not la.check(launch)
    report = la.check(launch, dialect="develop")
    assert report
    for finding in report.findings:
        if finding.verdict and finding.verdict.certificate:
            finding.verdict.certificate.save(tmp_path / "proof.json")
            assert main(["replay", str(tmp_path / "proof.json")]) == 0
