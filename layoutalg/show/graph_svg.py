"""A transform graph as SVG, in layers from the top dimensions down. Pass-throughs are plain lines."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from layoutalg.layout.transform import Transform
from layoutalg.show import svg
from layoutalg.show.blocks import GREY, ORANGE, SKY, VERMILLION, Graph, short_number
from layoutalg.show.svg import Drawing, number, text_width
from layoutalg.text import printable

_LINE = 12
_SPACE_ACROSS = 12
_SPACE_DOWN = 20
_MOST_NODES = 160


@dataclass(eq=False)
class _Node:
    """With no lines, a node is a point where a long edge crosses a layer."""

    lines: list[str] = field(default_factory=list)
    hover: str = ""
    colour: str = GREY
    is_dimension: bool = False
    above: list[_Node] = field(default_factory=list)
    below: list[_Node] = field(default_factory=list)
    layer: int = 0
    x: float = 0  # of the centre

    @property
    def width(self) -> float:
        ports = 12 * max(len(self.above), len(self.below))
        return max(ports, *(text_width(line) + 16 for line in self.lines)) if self.lines else 0

    @property
    def height(self) -> float:
        return _LINE * len(self.lines) + 7

    def port(self, side: list[_Node], other: _Node) -> float:
        """Edges meet a transform in the order of its arguments."""
        return self.x + (self.width - 8) * ((side.index(other) + 0.5) / len(side) - 0.5)


def draw_graph(graph: Graph) -> Drawing:
    nodes = _nodes(graph)
    if not 0 < len(nodes) <= _MOST_NODES:
        note = f"A graph of {len(nodes)} nodes is not drawn; print the layout to list its transforms."
        return Drawing(text_width(note), 16, svg.text(0, 8, note), note)
    layers = _layers(nodes)
    _place(layers)
    left = min(node.x - node.width / 2 for layer in layers for node in layer) - 2
    right = max(node.x + node.width / 2 for layer in layers for node in layer) + 2
    heights = [max(node.height for node in layer) for layer in layers]
    tops = [2 + sum(heights[:place]) + _SPACE_DOWN * place for place in range(len(layers))]
    edges, boxes = [], []
    for layer, top, height in zip(layers, tops, heights):
        for node in layer:
            if node.lines:
                boxes.append(_box(node, top, height))
            else:
                edges.append(f"M{number(node.x)} {number(top)}v{number(height)}")
            for lower in node.below:
                start, end = node.port(node.below, lower), lower.port(lower.above, node)
                across = number(end - start)
                edges.append(
                    f"M{number(start)} {number(top + height)}"
                    f"c0 {_SPACE_DOWN * 0.6:g} {across} {_SPACE_DOWN * 0.4:g} {across} {_SPACE_DOWN}"
                )
    lines = svg.stroked("".join(edges), 'stroke="currentColor" stroke-opacity=".55"')
    body = svg.moved(-left, 0, lines + svg.group('text-anchor="middle"', *boxes))
    return Drawing(right - left, tops[-1] + heights[-1] + 2, body, "The transform graph")


def _nodes(graph: Graph) -> list[_Node]:
    """In an order in which each node comes after those above it."""
    layout = graph.layout
    dims = {dim: _dimension(graph, dim) for dim in layout.top}
    nodes = list(dims.values())
    for place, (transform, lower, upper) in reversed(list(enumerate(layout.steps))):
        if graph.is_plain(layout.steps[place]):
            dims[lower[0]] = dims[upper[0]]
        elif lower or upper:
            dims |= {dim: _dimension(graph, dim) for dim in lower}
            step = _Node([_caption(transform)], printable(repr(transform), 300))
            tests = [walk.tests[place] for walk in graph.walks]
            if not all(tests):
                step.lines.append(" | ".join("real" if test else "masked" for test in tests))
                step.colour = ORANGE
            step.above, step.below = [dims[dim] for dim in upper], [dims[dim] for dim in lower]
            for node in step.above:
                node.below.append(step)
            for node in step.below:
                node.above.append(step)
            nodes += [step, *step.below]
    return nodes


def _dimension(graph: Graph, dim: int) -> _Node:
    name, length = graph.layout.names[dim], graph.layout.dimension_lengths.get(dim)
    hover = name if length is None else f"{name}, of length {length}"
    name, extent = printable(name, 20), printable(str(length), 24)
    node = _Node([name if length is None else f"{name}: {extent}"], hover, SKY, is_dimension=True)
    if values := list(dict.fromkeys(walk.values[dim] for walk in graph.walks)):
        node.lines = [f"{name} = {' | '.join(map(short_number, values))}"]
        node.lines += [] if length is None else [f"of {extent}"]
        node.hover += f", is {' and '.join(map(str, values))}"
    if dim in graph.faulty_dimensions:
        node.lines.append("out of range")
        node.colour = VERMILLION
    return node


def _caption(transform: Transform) -> str:
    """The kind, and the arguments other than lengths, which the dimensions show."""
    details = []
    for argument, value in zip(dataclasses.fields(transform), transform.arguments):
        if isinstance(value, bool):
            details += [] if value == argument.default else ["unchecked" if value else "no modulo"]
        elif "length" not in argument.name:
            details += map(str, value[:12] if isinstance(value, tuple) else [value])
    return printable(f"{transform.kind.removesuffix('_division_mod')} {', '.join(details)}".strip(), 44)


def _layers(nodes: list[_Node]) -> list[list[_Node]]:
    for node in nodes:
        first = 0 if node.is_dimension else 1
        node.layer = max((upper.layer + 1 for upper in node.above), default=first)
    for node in nodes:
        if not node.is_dimension and not node.above and node.below[0].below:  # a freeze sinks to its use
            node.layer = node.below[0].below[0].layer - 2
            node.below[0].layer = node.layer + 1
    layers: dict[int, list[_Node]] = defaultdict(list)
    for node in nodes:
        layers[node.layer].append(node)
        for lower in list(node.below):
            upper = node
            for layer in range(node.layer + 1, lower.layer):
                point = _Node(above=[upper], below=[lower], layer=layer)
                upper.below[upper.below.index(lower)] = lower.above[lower.above.index(upper)] = point
                layers[layer].append(point)
                upper = point
    return [layers[layer] for layer in sorted(layers)]


def _place(layers: list[list[_Node]]) -> None:
    """Sweep down and up, moving each node towards its neighbours. The top keeps its order."""
    _spread(layers[0], dict.fromkeys(layers[0], 0.0))
    for sweep in range(7):
        downwards = sweep % 2 == 0
        for layer in layers[1:] if downwards else layers[-2::-1]:
            barycentres = {node: _barycentre(node, downwards) for node in layer}
            if layer is not layers[0]:
                layer.sort(key=barycentres.__getitem__)
            _spread(layer, barycentres)


def _barycentre(node: _Node, downwards: bool) -> float:
    neighbours = node.above if downwards else node.below
    ports = [other.port(other.below if downwards else other.above, node) for other in neighbours]
    return fmean(ports) if ports else node.x


def _spread(layer: list[_Node], barycentres: dict[_Node, float]) -> None:
    """The places nearest to `barycentres` that keep order and spacing (pooling adjacent violators)."""
    packed = [0.0]
    for left, right in pairwise(layer):
        packed.append(packed[-1] + (left.width + right.width) / 2 + _SPACE_ACROSS)
    pools: list[list[float]] = []
    for node, place in zip(layer, packed):
        pools.append([barycentres[node] - place])
        while len(pools) > 1 and fmean(pools[-2]) > fmean(pools[-1]):
            last = pools.pop()
            pools[-1] += last
    shifts = [fmean(pool) for pool in pools for _ in pool]
    for node, place, shift in zip(layer, packed, shifts):
        node.x = place + shift


def _box(node: _Node, top: float, height: float) -> str:
    look = f'rx="{9 if node.is_dimension else 1}" {svg.filled(node.colour, 0.28)} stroke="{node.colour}"'
    if node.colour in (ORANGE, VERMILLION):
        look += ' stroke-width="2.5"'
    first = top + (height - _LINE * (len(node.lines) - 1)) / 2
    lines = [svg.text(node.x, first + _LINE * place, line) for place, line in enumerate(node.lines)]
    shape = svg.rect(node.x - node.width / 2, top, node.width, height, look, node.hover)
    return shape + svg.group('pointer-events="none"', *lines)
