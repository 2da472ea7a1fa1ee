"""What `diff` says of a compiler's errors about mismatched distributions."""

from layoutalg.algebra.encoding_fields import field_differences, what_stays
from layoutalg.cli.diff_tiles import Answer, Request, compare_tiles
from layoutalg.cpp.handwritten.clashes import Clash, find_clashes, is_whole
from layoutalg.cpp.handwritten.pasted import is_output, read_output
from layoutalg.errors import LayoutError
from layoutalg.layout.distribution import make_static_tile_distribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.text import counted, printable
from layoutalg.verify.trusted.verdict import Status

_MOST_CLASHES = 20
_LONGEST_ERROR = 200
_WORST_FIRST = (Status.REFUTED, Status.UNKNOWN, Status.PROVED)


def explain_errors(text: str, file: str, request: Request) -> Answer | None:
    """None if the text is to be read as any other: it has no errors, or just two layouts to compare."""
    clashes, other_errors = find_clashes(text) if is_output(text) else ([], 0)
    if not clashes:
        if other_errors and len(read_output(text, file)) != 2:
            raise LayoutError(
                f"no two distributions clash in the {counted(other_errors, 'error')} of {file}",
                "give the whole error with its notes; if it shows only aliases, assert std::is_same_v "
                "of the two encodings, which clang prints in full",
            )
        return None
    answers = [_explain(clash, request) for clash in clashes[:_MOST_CLASHES]]
    if left := clashes[_MOST_CLASHES:]:
        answers.append(Answer(Status.UNKNOWN, [f"not shown: {counted(len(left), 'more pair')}"]))
    if other_errors:
        passed = f"passed over: {counted(other_errors, 'error')} in which no two distributions clash"
        answers.append(Answer(Status.UNKNOWN, [passed]))
    status = min((answer.status for answer in answers), key=_WORST_FIRST.index)
    return Answer(status, [line for answer in answers for line in ("", *answer.lines)][1:])


def _explain(clash: Clash, request: Request) -> Answer:
    status, lines = _about_the_encodings(clash, request)
    if clash.element_types:
        status = Status.REFUTED
        lines.append("the element types differ, {} and {}; cast_tile converts".format(*clash.element_types))
    heading = [f"{clash.place}: " * bool(clash.place) + printable(clash.error, _LONGEST_ERROR)]
    heading += [f"  reached from {clash.reached_from}"] * bool(clash.reached_from)
    if clash.also_at:
        heading.append(printable(f"  the same difference at {', '.join(clash.also_at)}", _LONGEST_ERROR))
    return Answer(status, [*heading, *(f"  {line}" for line in lines)])


def _about_the_encodings(clash: Clash, request: Request) -> Answer:
    if clash.encodings is None:
        return Answer(Status.PROVED, ["the distributions are the same"])
    lines = ["the first is what was given, and the second what is needed"] * clash.is_conversion
    lines += field_differences(*clash.encodings)
    if not is_whole(clash.encodings):
        advice = "clang elided the rest; to see which elements move, compile with -fno-elide-type"
        return Answer(Status.UNKNOWN, [*lines, *what_stays(*clash.encodings), advice])
    try:
        a, b = (make_static_tile_distribution(TileDistributionEncoding(*lists)) for lists in clash.encodings)
        status, meaning = compare_tiles(a, b, request)
    except LayoutError as error:
        if request != Request():
            raise
        status, meaning = Status.REFUTED, [f"neither converts to the other: {error}"]
    if status is Status.PROVED and request == Request():
        meaning.append(
            "  only the types differ, so second.get_thread_buffer() = first.get_thread_buffer() will do"
        )
    if clash.is_filled_in:
        status = Status.UNKNOWN if status is Status.PROVED else status
        meaning.append(
            "the elided parts are taken from other types in this error; -fno-elide-type confirms them"
        )
    return Answer(status, [*lines, *meaning])
