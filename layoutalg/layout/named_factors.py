"""Tile distributions from named factors, in place of CK's lists of majors and minors."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from layoutalg.errors import LayoutError
from layoutalg.layout.distribution import TileDistribution, make_static_tile_distribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.named import Names, named_values, repeated, split_names


def make_named_tile_distribution(
    tile: Mapping[str, Mapping[str, Any]],
    *,
    lane: Names,
    warp: Names | None = None,
    registers: Names | None = None,
    replicas: Mapping[str, Any] | None = None,
) -> TileDistribution:
    """Split each tile dimension into factors, slowest first, and say who runs over which.

    `registers` defaults to the tile's factors that `warp` and `lane` leave, in order.

    >>> t = make_named_tile_distribution({"m": {"m0": 64}, "k": {"k0": 8}}, lane="m0")
    >>> t.encoding
    TileDistributionEncoding((), ((64,), (8,)), ((1,),), ((0,),), (2,), (0,))
    """
    dims = named_values(tile, "the tile", '{"m": {"m0": 4, "m1": 16}, "k": {"k0": 4, "k1": 8}}')
    groups = [named_values(replicas, "replicas", '{"r": 2}') if replicas else {}]
    groups += [named_values(factors, f"{name}'s factors", '{"m0": 4}') for name, factors in dims.items()]
    if (twice := repeated([name for group in groups for name in group])) is not None:
        raise LayoutError(f"two factors are called {twice!r}; each needs a name of its own")
    components = {
        name: Component(major, minor)
        for major, group in enumerate(groups)
        for minor, name in enumerate(group)
    }

    def find(names: Names, what: str) -> list[Component]:
        words = split_names(names, what)
        for word in words:
            if word not in components:
                raise LayoutError(f"{what} names {word!r}, but the factors are {', '.join(components)}")
            if what == "registers" and word in groups[0]:
                raise LayoutError(f"registers names the replica {word!r}; only warp and lane can replicate")
        return [components[word] for word in words]

    ps = [find(lane, "lane")] if warp is None else [find(warp, "warp"), find(lane, "lane")]
    left = [c for c in components.values() if c.major and not any(c in p for p in ps)]
    ys = left if registers is None else find(registers, "registers")
    if not ys:
        raise LayoutError("no factor is left for the registers; add one of length 1 to a tile dimension")
    rs, *hs = (list(group.values()) for group in groups)
    return dataclasses.replace(
        make_static_tile_distribution(TileDistributionEncoding.of_components(rs, hs, ps, ys)),
        x_labels=tuple(dims),
        component_labels=tuple((component, name) for name, component in components.items()),
    )
