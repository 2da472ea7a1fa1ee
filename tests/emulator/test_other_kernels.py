"""More of CK, old and new, against NumPy: other types, targets and pipelines than the recorded ones."""

from pathlib import Path

import numpy as np
import pytest

from layoutalg import cpp
from layoutalg.program.dtypes import numpy_dtype
from tests.support.ck import CACHE, ck_include
from tests.support.launches import DATA

campaign = pytest.mark.campaign


def read(source, **options):
    return cpp.read_launch(source, include_dirs=[ck_include()], compiler="ziglang", **options)


def own(name):
    return read(Path(__file__).with_name("ck") / f"{name}.cpp")


def variant(instance, name, replacements):
    """A recorded instance with other types, at a fixed place so that its IR can be cached."""
    text = (DATA / "instances" / f"{instance}.cpp").read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    (CACHE / "variants").mkdir(parents=True, exist_ok=True)
    (path := CACHE / "variants" / f"{name}.cpp").write_text(text)
    return path


def small(shape, dtype, seed):
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(numpy_dtype(dtype))


def clean(run):
    assert not run.faults and run.supported is not False, run


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


WMMA = {"MFMA_MN": 16, "MFMA_K": 16, "CK_TILE_USE_WMMA": 1}
GEMMS = [
    pytest.param("gfx1100", "half_t", "fp16", WMMA),
    pytest.param("gfx1201", "half_t", "fp16", WMMA, marks=campaign),
    pytest.param("gfx90a", "bf16_t", "bf16", {}, marks=campaign),
    pytest.param("gfx942", "fp8_t", "fp8", {"MFMA_K": 16, "TILE_K": 64}, marks=campaign),
    pytest.param(
        "gfx950", "fp8_t", "fp8_ocp", {"MFMA_K": 64, "TILE_K": 128, "CK_GFX950_SUPPORT": 1}, marks=campaign
    ),
    pytest.param("gfx950", "half_t", "fp16", {"MFMA_K": 16, "CK_GFX950_SUPPORT": 1}, marks=campaign),
]


@pytest.mark.parametrize(("target", "spelling", "dtype", "defines"), GEMMS)
def test_gemm_of_other_types_and_targets(target, spelling, dtype, defines):
    edits = {
        "half_t;": f"{spelling};",
        "float, T, ck_tile": "float, ck_tile::half_t, ck_tile",
        "T* c": "ck_tile::half_t* c",
    }
    launch = read(variant("gemm_basic", f"gemm_{spelling}", edits), target=target, defines=defines)
    a, b, c = small((128, 256), dtype, 0), small((64, 256), dtype, 1), np.zeros((128, 64), np.float16)
    sizes = {"M": 128, "N": 64, "K": 256, "lda": 256, "ldb": 256, "ldc": 64, "k_batch": 1}
    clean(launch.subs(sizes).run(a, b, c))
    assert np.array_equal(c, a.astype(float) @ b.astype(float).T)


@campaign
def test_gemm_with_two_lds_buffers():
    """With three tiles of K, CK enters its main loop, which with the tail always takes five or more."""
    edits = {"CompV3": "CompV4", "PAD_K, false,": "PAD_K, true,"}
    launch = read(variant("gemm_compv3", "gemm_compv4", edits), defines={"MFMA_K": 16})
    for k in (32, 64, 96, 128, 224):
        a, b, c = small((64, k), "fp16", 0), small((64, k), "fp16", 1), np.zeros((64, 64), np.float16)
        clean(
            launch.subs({"M": 64, "N": 64, "K": k, "lda": k, "ldb": k, "ldc": 64, "k_batch": 1}).run(a, b, c)
        )
        assert np.array_equal(c, a.astype(float) @ b.astype(float).T) == (k != 96)


@campaign
def test_attention_with_asynchronous_loads():
    source = variant("fmha_fwd", "fmha_async", {"PipelineQRKSVS<": "PipelineQRKSVSAsync<"})
    launch = read(source, defines={"PAD_SEQ": 1, "PAD_DIM": 1, "HEAD_DIM": 64, "STEP_D": 32})
    q, k, v = (small((2, rows, 64), "fp16", seed) for seed, rows in enumerate((70, 150, 150)))
    out = np.zeros_like(q)
    clean(launch.subs({"B": 1, "H": 2, "H_kv": 2, "Sq": 70, "Sk": 150, "D": 64, "Dv": 64}).run(q, k, v, out))
    np.testing.assert_allclose(out, softmax(q.astype(float) @ k.astype(float).mT / 8) @ v, atol=5e-3)


@campaign
def test_old_gemm_with_split_k():
    launch, a, b = own("old_gemm"), small((70, 200), "fp16", 0), small((72, 200), "fp16", 1)
    for k_batch in (1, 2):
        c = np.ones((70, 72), np.float16)
        clean(launch.subs({"M": 70, "N": 72, "K": 200, "k_batch": k_batch}).run(a, b, c))
        assert np.array_equal(c, a.astype(float) @ b.astype(float).T)


@campaign
def test_old_softmax():
    x, y = small((6, 700), "fp32", 0), np.zeros((6, 700), np.float32)
    clean(own("old_softmax").subs({"M": 6, "N": 700}).run(x, y))
    np.testing.assert_allclose(y, softmax(x.astype(float)), rtol=1e-5)


@campaign
def test_topk_softmax():
    scores = np.random.default_rng(0).permuted(np.tile(np.arange(16) / 4, (37, 1)), axis=1).astype(np.float16)
    weights, places = np.zeros((37, 3), np.float32), np.zeros((37, 3), np.int32)
    clean(own("topk_softmax").subs({"rows": 37, "k": 3}).run(scores, weights, places))
    assert np.array_equal(places, np.argsort(-scores, axis=1)[:, :3])
    np.testing.assert_allclose(
        weights, np.take_along_axis(softmax(scores.astype(float)), places, 1), rtol=1e-5
    )


@campaign
def test_smoothquant():
    x, columns = small((5, 200), "bf16", 0), np.linspace(0.5, 2, 200, dtype=np.float32)
    rows, y = np.zeros(5, np.float32), np.zeros((5, 200), np.int8)
    clean(own("smoothquant").subs({"M": 5, "N": 200}).run(x, columns, rows, y))
    scaled = x.astype(np.float32) * columns
    np.testing.assert_allclose(rows, np.abs(scaled).max(1) / 127, rtol=1e-6)
    assert np.abs(y - scaled / rows[:, None]).max() <= 1


@campaign
def test_moe_sorting():
    tokens, unit, experts, k = 50, 16, 8, 2
    chosen = (
        np.random.default_rng(0)
        .permuted(np.tile(np.arange(experts, dtype=np.int32), (tokens, 1)), axis=1)[:, :k]
        .copy()
    )
    room = tokens * k + experts * unit
    outputs = [
        np.zeros(room, np.int32),
        np.zeros(room, np.float32),
        np.zeros(room // unit, np.int32),
        np.zeros(2, np.int32),
    ]
    launch = own("moe_sorting").subs({"tokens": tokens, "unit": unit, "experts": experts, "k": k})
    clean(launch.run(chosen, np.ones((tokens, k), np.float32), *outputs))
    runs = [np.nonzero(chosen == expert)[0] for expert in range(experts)]
    wanted = np.concatenate([np.pad(run, (0, -len(run) % unit), constant_values=tokens) for run in runs])
    assert outputs[3][0] == len(wanted) and np.array_equal(outputs[0][: len(wanted)] % 2**24, wanted)
