"""The compiler's answer for one entry, as readings."""

from __future__ import annotations

from dataclasses import replace

from layoutalg.cpp.errors import CppError
from layoutalg.cpp.lifter.hints import Seen, as_notes, fingerprint
from layoutalg.cpp.lifter.lifting import Case, Lifted
from layoutalg.cpp.lifter.session import Answer
from layoutalg.cpp.lifter.unit import Unit
from layoutalg.cpp.reading import Layout, Note, Reading
from layoutalg.errors import LayoutError
from layoutalg.expr.conditions import TRUE
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component
from layoutalg.place import Place

_MOST_SHOWN = 6


def readings_of(unit: Unit, answer: Answer, seen: dict[str, Seen], dialect: str | None) -> list[Reading]:
    """`seen` adds the notes of the hand-written reader, to the layouts on which the two agree."""
    if not isinstance(lifted := answer.result, Lifted):
        return []
    place = unit.shown(answer.entry.declaration.place)
    usual = [case.layout for case in lifted.cases if case.condition is TRUE]
    cases = [
        case for case in lifted.cases if case.error or not case.is_below_defaults or case.layout not in usual
    ]
    readings = []
    for case in cases:
        name = answer.entry.name + case.subscript
        has_rivals = sum(other.subscript == case.subscript for other in cases) > 1
        is_case = case.condition is not TRUE and (has_rivals or case.is_below_defaults)
        reading = Reading(
            name + f" [{case.condition}]" * is_case,
            place,
            is_case=is_case,
            error=case.error and _placed(unit, case.error, place),
            trail=tuple(
                note._replace(place=note.place and unit.shown(note.place)) for note in case.relied_on
            ),
            notes=(
                *map(Note, answer.notes),
                *_overflow_notes(case),
                *(Note(f"a case gives no layout: {why}") for why in lifted.left_out),
            ),
            minimums=case.symbols,
            branches=case.condition,
            is_below_defaults=case.is_below_defaults,
            provisos=("no integer overflows",) * bool(case.fitting)
            + ("globals are as the program starts",) * case.uses_globals,
            fitting=case.fitting,
            compiler=str(unit.build.compiler),
        )
        if (layout := case.layout) is not None:
            hint = seen.get(name)
            if hint is not None and hint.fingerprint == fingerprint(layout):
                layout = _as_promised(layout, hint, answer.dialect)
                if isinstance(layout, TileDistribution):
                    labels = tuple((Component(major, minor), name) for major, minor, name in hint.labels)
                    layout = replace(layout, component_labels=labels)
                reading = replace(
                    reading,
                    trail=(*as_notes(hint.remainders), *reading.trail),
                    notes=(*as_notes(hint.notes if answer.has_stand_ins else []), *reading.notes),
                    is_intermediate=hint.is_intermediate,
                    sources=tuple(each and Place(*each) for each in hint.sources),
                )
            layout = layout.built_for(dialect=dialect or answer.dialect, target=unit.build.target)
            try:
                reading = replace(
                    reading, layout=layout if case.condition is TRUE else layout.assuming(case.condition)
                )
            except LayoutError:  # no values take this way, which the solver had no time to show at the branch
                continue
        readings.append(reading)
    return readings


def _placed(unit: Unit, error: CppError, entry: Place) -> CppError:
    is_users = error.place is not None and "<probe" not in error.place.file
    error.place = unit.shown(error.place) if error.place and is_users else entry
    return error


def _overflow_notes(case: Case) -> list[Note]:
    notes = []
    for width in sorted({bits for _, bits in case.fitting}):
        values = [str(expr) for expr, bits in case.fitting if bits == width]
        listed = ", ".join(values[:_MOST_SHOWN]) + f" and {len(values) - _MOST_SHOWN} more" * (
            len(values) > _MOST_SHOWN
        )
        notes.append(Note(f"taken to fit a signed {width}-bit integer: {listed}"))
    return notes


def _as_promised(layout: Layout, seen: Seen, dialect: str | None) -> Layout:
    """Newer headers keep only the larger of a promise and the last length, and --ck 2024 needs both."""
    if not isinstance(layout, TensorDescriptor) or seen.vector_length is None or dialect != "develop":
        return layout
    promised = replace(layout, promise=layout.promise._replace(vector_length=seen.vector_length))
    claims = [each.get_top_dimension_safe_vector_length_strides(dialect) for each in (layout, promised)]
    return promised if claims[0] == claims[1] else layout
