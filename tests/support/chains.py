"""Random chains of every transform, and brute force to hold results against."""

import itertools
import math

from hypothesis import strategies as st

import layoutalg as la
from layoutalg.expr.terms import Symbol

randoms = st.randoms(use_true_random=True)
BIJECTIVE = (
    "merge",
    "merge",
    "unmerge",
    "unmerge",
    "xor",
    "reverse",
    "rotate",
    "multiply",
    "shuffle",
    "unit",
)
ANY = (
    *BIJECTIVE,
    "pad",
    "pad",
    "slice",
    "embed",
    "freeze",
    "modulo",
    "offset",
    "any_xor",
    "gather",
    "insert",
)
STRIDED = ("merge", "merge", "unmerge", "unmerge", "xor", "unit", "slice", "insert")


def factors(rng, n):
    first = rng.choice([d for d in range(1, n + 1) if n % d == 0])
    return [first, n // first]


def one_dimension_steps(rng, kind, n):
    """Transforms that follow each other upwards from a dimension of length n."""
    left, right, start = rng.randint(-1, 2), rng.randint(0, 2), rng.randrange(n)
    skip = rng.random() < 0.1
    left = max(left, 1 - n)
    match kind:
        case "unmerge":
            return [la.make_unmerge_transform(factors(rng, n))]
        case "reverse":
            return [la.make_offset_transform(n, n - 1), la.make_embed_transform((n,), (-1,))]
        case "rotate":
            return [la.make_modulo_transform(n, n + start), la.make_offset_transform(n, start)]
        case "multiply":
            unit = rng.choice([k for k in range(1, n + 2) if math.gcd(k, n) == 1])
            return [la.make_modulo_transform(n, n * unit), la.make_embed_transform((n,), (unit,))]
        case "shuffle":
            return [la.make_indexing_transform(n, rng.sample(range(n), n))]
        case "unit":
            return [la.make_unmerge_transform((1, n))]
        case "pad":
            return rng.choice(
                [
                    [la.make_pad_transform(n, left, right, skip)],
                    [la.make_left_pad_transform(n, left, skip)],
                    [la.make_right_pad_transform(n, right, skip)],
                ]
            )
        case "slice":
            return [la.make_slice_transform(n, rng.choice([0, start]), rng.randint(start + 1, n))]
        case "embed":
            return [
                la.make_embed_transform([rng.randint(1, 3), rng.randint(1, 3)], [rng.randint(-1, 4), left])
            ]
        case "freeze":
            return [la.make_freeze_transform(start)]
        case "modulo":
            return [la.make_modulo_transform(rng.randint(1, n), rng.randint(1, 2 * n))]
        case "offset":
            return [la.make_offset_transform(n, left)]
        case "gather":
            return [la.make_indexing_transform(n, [rng.randint(-1, n) for _ in range(n)])]
        case "insert":
            return [la.make_embed_transform((2, n), (0, 1))]
    return []


def staged(rng, d, transform, lower):
    """`transform` on some dimensions and the rest passed through, with the new top shuffled."""
    others = [dim for dim in range(len(d.lengths)) if dim not in lower]
    count = transform.get_num_of_upper_dimension()
    order = rng.sample(range(count + len(others)), count + len(others))
    transforms = [transform, *(la.make_pass_through_transform(d.lengths[dim]) for dim in others)]
    lowers, uppers = [lower, *([dim] for dim in others)], [order[:count], *([dim] for dim in order[count:])]
    return la.transform_tensor_descriptor(d, transforms, lowers, uppers), order[:count]


def random_chain(rng, kinds=ANY, stages=5):
    lengths = [rng.choice([1, 2, 2, 3, 4, 4, 6, 8]) for _ in range(rng.randint(1, 3))]
    if kinds is BIJECTIVE or rng.random() < 0.5:
        d = la.make_naive_tensor_descriptor_packed(lengths, rng.choice([-1, 2, 4]))
    elif kinds is STRIDED or rng.random() < 0.7:
        strides = [rng.choice([0, 1, 1, 2, 3, 4, 5, 8, 9, 16, 40, -3]) for _ in lengths]
        d = la.make_naive_tensor_descriptor(lengths, strides, 2, 1)
    else:
        d = la.make_naive_tensor_descriptor_with_offset(lengths, [rng.randint(1, 20) for _ in lengths], 5)
    for _ in range(rng.randint(0, stages)):
        kind, dims = rng.choice(kinds), rng.sample(range(len(d.lengths)), min(2, len(d.lengths)))
        pair = [d.lengths[dim] for dim in dims]
        if kind == "merge":
            d, _ = staged(rng, d, la.make_merge_transform(pair), dims)
        elif len(dims) == 2 and (kind == "any_xor" or (kind == "xor" and pair[1].bit_count() == 1)):
            d, _ = staged(rng, d, la.make_xor_transform(pair, kind == "xor" or rng.random() < 0.5), dims)
        elif (len(dims) == 2 or kind != "freeze") and math.prod(d.lengths) < 600:
            dims = dims[:1]
            for transform in one_dimension_steps(rng, kind, pair[0]):
                d, dims = staged(rng, d, transform, dims)
    return d


def random_symbolic_chain(rng):
    """Over A, B and C. Each dimension's length is kept as a list of factors, so that it can be split anew."""
    sizes = [*(symbol.expr for symbol in map(Symbol.size, "ABC")), 2, 3, 4]
    dims = [rng.sample(sizes, rng.randint(1, 2)) for _ in range(rng.randint(1, 2))]
    lengths = [math.prod(dim) for dim in dims]
    d = la.make_naive_tensor_descriptor_packed(lengths)
    if len(dims) == 2 and rng.random() < 0.4:
        d = la.make_naive_tensor_descriptor(lengths, (lengths[1] + rng.choice(sizes), 1))
    for _ in range(rng.randint(1, 4)):
        kind = rng.choice(
            ["merge", "merge", "unmerge", "unmerge", "xor", "pad", "reverse", "rotate", "slice"]
        )
        lower = rng.sample(range(len(dims)), min(len(dims), 2 if kind in ("merge", "xor") else 1))
        own, n = [factor for dim in lower for factor in dims[dim]], d.lengths[lower[0]]
        rng.shuffle(own)
        extra, new = rng.choice(sizes), [own]
        if kind == "merge":
            steps = [la.make_merge_transform([d.lengths[dim] for dim in lower])]
        elif kind == "unmerge":
            new = [own[:1], own[1:]]
            steps = [la.make_unmerge_transform([math.prod(part) for part in new])]
        elif kind == "xor" and len(lower) == 2 and d.lengths[lower[1]] in (2, 4, 8):
            new = [dims[dim] for dim in lower]
            steps = [la.make_xor_transform([d.lengths[dim] for dim in lower])]
        elif kind == "pad":
            steps, new = [la.make_pad_transform(n, extra, 1)], [[n + extra + 1]]
        elif kind == "reverse":
            steps = [la.make_offset_transform(n, n - 1), la.make_embed_transform((n,), (-1,))]
        elif kind == "rotate":
            steps = [la.make_modulo_transform(n, n + extra), la.make_offset_transform(n, extra)]
        elif kind == "slice" and own:
            steps, new = [la.make_slice_transform(n, 0, own[0])], [own[:1]]
        else:
            continue
        kept = [dim for place, dim in enumerate(dims) if place not in lower]
        for transform in steps:
            before = [place for place in range(len(d.lengths)) if place not in lower]
            passes = [la.make_pass_through_transform(d.lengths[place]) for place in before]
            uppers = [range(len(new)), *([len(new) + place] for place in range(len(before)))]
            d = la.transform_tensor_descriptor(
                d, [transform, *passes], [lower, *([p] for p in before)], uppers
            )
            lower = [0]
        dims = [*new, *kept]
    return d


def some_sizes(rng):
    return [{name: rng.randint(1, 3) for name in "ABC"} for _ in range(3)]


def at(layout, sizes):
    own = {name: value for name, value in sizes.items() if name in layout.size_symbols}
    return layout.subs(own)


def table(layout):
    """The bottom index of every valid index, in Python integers."""
    walks = {index: layout.walk(index) for index in itertools.product(*map(range, layout.lengths))}
    return {index: tuple(walk.bottom) for index, walk in walks.items() if walk.unmasked}


def random_encoding(rng, tile, lanes, warps, replicas=()):
    """A bijective encoding of a tile whose lengths are powers of two; `replicas` are made up of twos too."""
    bits = [(x + 1, minor) for x, length in enumerate(tile) for minor in range(length.bit_length() - 1)]
    rng.shuffle(bits)
    lane_count, warp_count = lanes.bit_length() - 1, warps.bit_length() - 1
    for minor in range(len(replicas)):
        bits.insert(rng.randrange(lane_count + warp_count), (0, minor))
    ps = [bits[:warp_count], bits[warp_count : warp_count + lane_count]][not warp_count :]
    hs = [[2] * (length.bit_length() - 1) for length in tile]
    hs[0].append(1)
    ys = [*bits[warp_count + lane_count :], (1, len(hs[0]) - 1)]
    majors, minors = ([[bit[part] for bit in p] for p in ps] for part in (0, 1))
    return la.TileDistributionEncoding(replicas, hs, majors, minors, *zip(*ys))
