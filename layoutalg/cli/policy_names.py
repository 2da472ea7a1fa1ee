"""The names in which `suggest` writes its C++: those that the user gives, or those that the file shows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from layoutalg.cli.inputs import Input, Source
from layoutalg.cpp.aliases import aliases_for
from layoutalg.cpp.handwritten.reader import Reader
from layoutalg.cpp.handwritten.source.lexer import locate
from layoutalg.cpp.tile_names import (
    Constant,
    PolicyConstants,
    Sample,
    TileNames,
    Trace,
    integers_of,
    is_spelling,
    sizes_of,
)
from layoutalg.errors import LayoutError
from layoutalg.hardware.arrangements import Arrangement
from layoutalg.layout.descriptor import TensorDescriptor


def given_names(text: str, rank: int) -> TileNames:
    """From --names."""
    parts = [part.strip() for part in text.split(",")]
    if len(parts) not in (rank, rank + 1) or not all(part == "_" or is_spelling(part) for part in parts):
        raise LayoutError(
            f"--names is {text!r}; expected a C++ name for each of the tile's {rank} lengths and perhaps one "
            "for the vector, as in kMPerBlock,kKPerBlock,KPack, with _ for any that is to stay a number"
        )
    *lengths, vector = [None if part == "_" else part for part in [*parts, "_"][: rank + 1]]
    return TileNames(tuple(lengths), vector)


def traced_names(
    layouts: Sequence[tuple[Source, Input]], bindings: Mapping[str, str], tile: str | None, found: Arrangement
) -> TileNames:
    """Those of the first layout that is as large as the tile. A -D name in `tile` is taken at its word."""
    dim = found.contiguous
    whole = [pair for pair in layouts if sizes_of(pair[1].layout, dim)[:-1] == found.tile]
    source, subject = (whole or layouts)[0]
    trace: Trace | None
    if source.text is None:
        spellings = {name: name if is_spelling(name) else None for name in bindings}
        trace = _python_trace(source, subject, bindings, spellings, dim)
    else:
        file = source.name if source.file == "-" else locate(source.file, source.include_dirs)
        reader = Reader(source.text, file, source.include_dirs, source.target, source.dialect)
        policy = PolicyConstants(reader, subject.name, bindings, dim, aliases_for(source.text, bindings))
        spellings, trace = {name: policy.spelling(name) for name in bindings}, policy.trace()
    names = TileNames((None,) * len(found.tile))
    # Where there is a compiler it read the layout, and this reading counts only if it agrees.
    if whole and trace is not None and trace.usual.sizes == sizes_of(subject.layout, dim):
        # A distribution's locals are not in sight of the function that makes the descriptor.
        names = trace.names(found.vector, with_locals=isinstance(subject.layout, TensorDescriptor))
        if None in names.lengths:
            names = trace.names(found.vector)
    stated = [_stated(part, spellings) for part in tile.split(",")] if tile and "," in tile else []
    lengths = tuple(new or old for new, old in zip(stated, names.lengths)) or names.lengths
    return replace(names, lengths=lengths)


def _stated(part: str, spellings: Mapping[str, str | None]) -> str | None:
    """A -D that only --tile uses is spelled as it was given."""
    names = [name for name in spellings if f"::{name}".endswith(f"::{part.strip()}")]
    return next(filter(is_spelling, (spellings[name] or name for name in names)), None)


def _python_trace(
    source: Source, subject: Input, bindings: Mapping[str, str], spellings: Mapping[str, str | None], dim: int
) -> Trace:
    given = integers_of(bindings)

    def sample(changes: Mapping[str, int]) -> Sample | None:
        try:
            loaded = source.load({**bindings, **{name: str(value) for name, value in changes.items()}})
            layout = next(each.layout for each in loaded.inputs if each.name == subject.name)
            return Sample(sizes_of(layout, dim), {**given, **changes})
        except LayoutError:
            return None

    constants = [Constant(name, spellings[name], value) for name, value in given.items()]
    return Trace(constants, Sample(sizes_of(subject.layout, dim), given), sample)
