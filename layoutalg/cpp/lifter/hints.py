"""What the hand-written reader sees and compiled code no longer shows. No layout is taken from it here."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field

from layoutalg.cpp.reading import Layout, Note, Reading
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.place import Place

VERSION = 2  # of what is cached


def fingerprint(layout: Layout) -> str:
    """The same for two readings of one layout, whatever vector they promise."""
    if isinstance(layout, TileDistribution):
        return repr(layout.encoding)
    return repr((layout.steps, layout.top)) if isinstance(layout, TensorDescriptor) else ""


@dataclass
class Seen:
    """Of one layout."""

    fingerprint: str
    remainders: list[tuple[str, str, int]]  # each with its file and line
    notes: list[tuple[str, str, int]]
    is_intermediate: bool
    vector_length: int | None  # as it was promised
    sources: list[Place | None]
    labels: list[tuple[int, int, str]]  # the source's name for each major and minor

    @classmethod
    def of(cls, reading: Reading, layout: Layout) -> Seen:
        def listed(notes: tuple[Note, ...]) -> list[tuple[str, str, int]]:
            return [(note.text, *(note.place or reading.place)) for note in notes if note.condition is None]

        promised = layout.promise.vector_length if isinstance(layout, TensorDescriptor) else None
        return cls(
            fingerprint(layout),
            listed(reading.trail),
            listed(reading.notes),
            reading.is_intermediate,
            promised,
            list(reading.sources),
            [(c.major, c.minor, name) for c, name in getattr(layout, "component_labels", ())],
        )


def as_notes(listed: list[tuple[str, str, int]]) -> tuple[Note, ...]:
    return tuple(Note(text, Place(file, line)) for text, file, line in listed)


@dataclass
class Hints:
    """Of one name under one set of bindings."""

    has_stopped: bool = False  # on the text as a whole
    names: list[str] = field(default_factory=list)  # of all its readings
    remarks: list[str] = field(default_factory=list)
    used: list[str] = field(default_factory=list)  # the bindings
    layouts: dict[str, Seen] = field(default_factory=dict)
    incomplete: list[str] = field(default_factory=list)  # the entries that lack bindings
    paths: dict[str, str] = field(default_factory=dict)  # the binding that each member path was read from
    values: list[str] = field(default_factory=list)  # the bindings that are no types
    overrides: list[str] = field(default_factory=list)  # those that set a local or a constant


def encode(hints: dict[str, Hints]) -> bytes:
    return json.dumps({key: asdict(each) for key, each in hints.items()}).encode()


def decode(data: bytes | None) -> dict[str, Hints]:
    """Empty for anything that `encode` did not write."""
    try:
        return {
            key: Hints(**each | {"layouts": {name: Seen(**seen) for name, seen in each["layouts"].items()}})
            for key, each in json.loads(data or "{}").items()
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        return {}
