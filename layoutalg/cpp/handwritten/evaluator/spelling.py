"""What the source calls the parts of a layout, and where it builds them, so that a diagnosis can say so."""

from collections import Counter
from dataclasses import replace

from layoutalg.cpp.handwritten.evaluator.scopes import Run
from layoutalg.cpp.handwritten.evaluator.values import Applied, Model, Value
from layoutalg.cpp.handwritten.parser import syntax
from layoutalg.cpp.handwritten.source.preprocessor import is_library
from layoutalg.cpp.reading import Layout
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component
from layoutalg.place import Place


def note_call(run: Run, call: syntax.Call, made: Value) -> None:
    """Of a built-in. A transform is known by its identity, as two that are equal may stand on two lines."""
    if isinstance(made, Model) and not is_library(call.at.file):
        if made.kind == "transform":
            run.spellings[id(made.value)] = made.value, call.callee
        elif made.kind == "descriptor":
            for step in made.value.steps:
                run.spellings.setdefault(id(step.transform), (step.transform, call.callee))


def note_type(run: Run, name: syntax.Name, made: Value) -> None:
    if name.text == "tile_distribution_encoding" and isinstance(made, Applied):
        run.spellings[made] = made, name


def note_encoding(run: Run, kind: Applied, encoding: object) -> None:
    if kind in run.spellings:
        run.spellings[encoding] = run.spellings[kind]


def as_spelt(run: Run, layout: Layout) -> tuple[Layout, tuple[Place | None, ...]]:
    """With the source's names, and the place of each step of a descriptor or of a distribution's encoding."""
    if isinstance(layout, TensorDescriptor):
        found = (run.spellings.get(id(step.transform)) for step in layout.steps)
        return layout, tuple(each and each[1].at.place for each in found)
    if not isinstance(layout, TileDistribution) or layout.encoding not in run.spellings:
        return layout, ()
    written = run.spellings[layout.encoding][1]
    lists = [*_items(written)[:1], *(h for hs in _items(written)[1:2] for h in _items(hs, "tuple"))]
    lengths = (layout.encoding.rs, *layout.encoding.hs)
    names = {
        Component(major, minor): item.text
        for major, (node, own) in enumerate(zip(lists, lengths) if len(lists) == len(lengths) else ())
        if len(items := _items(node, "sequence")) == len(own)
        for minor, item in enumerate(items)
        if isinstance(item, syntax.Name) and item.arguments is None and item.text != "value"
    }
    uses = Counter(names.values())
    labels = tuple((c, name if uses[name] == 1 else f"{name} ({c})") for c, name in names.items())
    return replace(layout, component_labels=labels), (written.at.place,)


def _items(node: syntax.Node, template: str = "tile_distribution_encoding") -> list[syntax.Node]:
    """Its template arguments, if each is written out."""
    items = node.arguments or [] if isinstance(node, syntax.Name) and node.text == template else []
    return [] if any(isinstance(item, syntax.Expansion) for item in items) else items
