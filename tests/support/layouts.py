"""The typical layouts of CK kernels, at any sizes."""

import layoutalg as la

packed, strided = la.make_naive_tensor_descriptor_packed, la.make_naive_tensor_descriptor


def under(d, *transforms):
    """One stage that takes the dimensions in order."""
    lowers, uppers = [], []
    for transform in transforms:
        for dims, count in (
            (lowers, transform.get_num_of_lower_dimension()),
            (uppers, len(transform.upper_lengths)),
        ):
            first = sum(map(len, dims))
            dims.append(range(first, first + count))
    return la.transform_tensor_descriptor(d, transforms, lowers, uppers)


def transposed_and_reshaped(a, b, c, d):
    """(ab, cd) is transposed, read as (ac, bd), and transposed again."""
    flat = la.transform_tensor_descriptor(
        packed((a * b, c * d)), [la.make_merge_transform((c * d, a * b))], [(1, 0)], [(0,)]
    )
    other = under(flat, la.make_unmerge_transform((a * c, b * d)))
    return la.transform_tensor_descriptor(other, [la.make_merge_transform((b * d, a * c))], [(1, 0)], [(0,)])


def swizzled(rows, width, vector=8):
    d = packed((rows, width, vector)).named("m", "k0", "k1")
    return d.xor("m", "k0").merge(k=("k0", "k1"))


def im2col(n, h, w, c, y=3, x=3, stride=1, dilation=1, pad=1):
    ho, wo = ((size + 2 * pad - dilation * (taps - 1) - 1) // stride + 1 for size, taps in ((h, y), (w, x)))
    batch, channels = la.make_pass_through_transform(n), la.make_pass_through_transform(c)
    d = packed((n, h, w, c), 8)
    d = under(d, batch, la.make_pad_transform(h, pad, pad), la.make_pad_transform(w, pad, pad), channels)
    windows = [la.make_embed_transform(lengths, (dilation, stride)) for lengths in ((y, ho), (x, wo))]
    merges = [la.make_merge_transform((n, ho, wo)), la.make_merge_transform((y, x, c))]
    return la.transform_tensor_descriptor(
        under(d, batch, *windows, channels), merges, [(0, 2, 4), (1, 3, 5)], [(0,), (1,)]
    )


def padded_row(kind, length, left, right):
    transform = {
        "left": la.make_left_pad_transform(length, left),
        "right": la.make_right_pad_transform(length, right),
        "both": la.make_pad_transform(length, left, right),
    }[kind]
    return under(packed((length,), 8), transform)
