"""ImageToColumn and GridwisePermute from CK's headers do what the Python versions do, wrong results too."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from layoutalg.kernels import GridwisePermute, ImageToColumn
from tests.support.launches import compiled


def from_cpp(instance):
    return compiled((instance, "gfx942", "{}", None), "ziglang")


def distinct_halves(count):
    return (np.arange(count, dtype=np.uint16) % 30000 + 1).view(np.float16)


@settings(max_examples=40)
@given(st.data())
def test_image_to_column(data):
    ranges = {
        "G": (1, 2),
        "N": (1, 2),
        "Y": (1, 3),
        "X": (1, 3),
        "stride": (1, 3),
        "dilation": (1, 2),
        "pad": (0, 2),
    }
    s = {name: data.draw(st.integers(*limits), label=name) for name, limits in ranges.items()}
    # With 4 or 12 channels, CK's vectors of 8 cross an edge.
    s["C"] = data.draw(st.sampled_from([4, 8, 12, 16, 24]))
    s |= {axis: (s[taps] - 1) * s["dilation"] + data.draw(st.integers(1, 9)) for axis, taps in ("HY", "WX")}
    s["ld"] = s["Y"] * s["X"] * s["C"]
    kernel = ImageToColumn((4, 8), (64, 32), (64, 64))
    args = kernel.make_packed_kargs(
        G=s["G"],
        N=s["N"],
        C=s["C"],
        input_spatial_lengths=(s["H"], s["W"]),
        filter_spatial_lengths=(s["Y"], s["X"]),
        conv_filter_strides=s["stride"],
        conv_filter_dilations=s["dilation"],
        input_left_pads=s["pad"],
    )
    image = distinct_halves(s["N"] * s["H"] * s["W"] * s["G"] * s["C"])
    ours, theirs = np.full(
        (2, s["G"] * s["N"] * np.prod(args.output_spatial_lengths) * s["ld"]), -1, np.float16
    )
    kernel.launch(args).run(image, ours)
    run = from_cpp("image_to_column").subs(s).run(image, theirs)
    assert s["C"] % 8 or not run.faults
    assert run.faults or ours.tobytes() == theirs.tobytes()


@settings(max_examples=25)
@given(*(st.integers(*limits) for limits in ((1, 3), (1, 40), (1, 20), (0, 2), (0, 3))))
def test_permute(n, h, pairs, in_gap, out_gap):
    w = 2 * pairs
    in_strides, out_strides = (h * (w + 2 * in_gap), w + 2 * in_gap, 1), (w * (h + out_gap), h + out_gap, 1)
    kernel = GridwisePermute(
        block_size=128,
        h_per_block=16,
        w_per_block=16,
        in_block_lds_extra_w=1,
        thread_cluster_lengths=(1, 16, 8),
    )
    args = kernel.make_argument((n, h, w), in_strides, (n, w, h), out_strides)
    source, (ours, theirs) = (
        distinct_halves(n * in_strides[0]),
        np.full((2, n * out_strides[0]), -1, np.float16),
    )
    kernel.launch(args).run(source, ours)
    names = ("N", "H", "W", "in_n", "in_h", "in_w", "out_n", "out_w", "out_h")
    run = (
        from_cpp("device_permute")
        .subs(dict(zip(names, (n, h, w, *in_strides, *out_strides))))
        .run(source, theirs)
    )
    assert ours.tobytes() == theirs.tobytes() and not run.faults
    assert run.supported == kernel.is_supported_argument(args)
