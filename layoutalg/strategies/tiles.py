"""Random encodings and windows."""

import numpy as np

from layoutalg.expr.sizes import as_integer, as_integers
from layoutalg.layout.descriptor import make_naive_tensor_descriptor
from layoutalg.layout.distribution import make_static_tile_distribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transforms import packed_strides
from layoutalg.program.view import make_tensor_view, pad_tensor_view
from layoutalg.program.window import TileWindow
from layoutalg.strategies.chooser import Chooser


def encoding(choose: Chooser, malformed: bool, wave_size: int | None) -> TileDistributionEncoding:
    rank = choose.integer(1, 2)
    p_lengths = [
        [choose.integer(1, 4) for _ in range(choose.integer(1, 2))] for _ in range(choose.integer(1, 2))
    ]
    if wave_size is not None:
        inner = 2 ** choose.integer(0, wave_size.bit_length() - 1)
        p_lengths = [lengths[:1] for lengths in p_lengths[:-1]] + [[wave_size // inner, inner]]
    y_lengths = [choose.pick((1, 2, 4, 3)) for _ in range(choose.integer(rank, 3))]
    # Each factor is (major, length); the first Y factors give every X dimension a component.
    factors = [(choose.pick([*range(1, rank + 1), 0]), length) for lengths in p_lengths for length in lengths]
    factors += [(y + 1 if y < rank else choose.integer(1, rank), n) for y, n in enumerate(y_lengths)]
    lengths_by_major: list[list[int]] = [[] for _ in range(rank + 1)]
    components = {}
    for number in choose.shuffled(range(len(factors))):
        major, length = factors[number]
        components[number] = Component(major, len(lengths_by_major[major]))
        lengths_by_major[major].append(length)
    in_order = iter(components[number] for number in range(len(factors)))
    ps = [[next(in_order) for _ in lengths] for lengths in p_lengths]
    ys = choose.shuffled(in_order)
    if malformed and choose.one_in(2):
        names = choose.pick([ys, *ps])
        names[choose.integer(0, len(names) - 1)] = choose.pick([c for c in components.values() if c.major])
    return TileDistributionEncoding.of_components(lengths_by_major[0], lengths_by_major[1:], ps, ys)


def window(choose: Chooser, wave_size: int | None) -> TileWindow:
    t = make_static_tile_distribution(encoding(choose, False, wave_size))
    tile = as_integers(t.encoding.x_lengths, "the tile")
    lengths = [max(1, n * choose.integer(1, 2) - choose.pick((0, 0, 1, 2))) for n in tile]
    strides = packed_strides([*lengths[:-1], lengths[-1] + choose.pick((0, 0, 1, 4))])
    d = make_naive_tensor_descriptor(lengths, strides, choose.pick((1, 2, 4)), 1)
    data = np.arange(1, as_integer(d.element_space_size, "the size") + 1, dtype=np.int32)
    view = make_tensor_view(data, d, "global")
    if choose.one_in(2):
        view = pad_tensor_view(view, tile, [not choose.one_in(4) for _ in tile])
    return TileWindow(view, tile, [choose.pick((0, 0, n, 1, 2)) for n in tile], t)
