"""Print layouts and conditions as ck_tile C++."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from layoutalg.cpp.handwritten.parser.expressions import is_name
from layoutalg.errors import LayoutError
from layoutalg.expr.assumptions import read_assumption
from layoutalg.expr.conditions import Condition, Junction, Literal, all_of
from layoutalg.expr.evaluate import bounds
from layoutalg.expr.parse import parse_condition
from layoutalg.expr.printing import format_sum
from layoutalg.expr.sizes import Size, is_sympy
from layoutalg.expr.terms import Atom, Expr, Operation, Symbol, as_expr
from layoutalg.layout import transforms
from layoutalg.layout.adaptor import Step
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import TileDistributionEncoding
from layoutalg.layout.transform import UNKNOWN, Transform

_PATH = re.compile(r"\w+(\.\w+|\[\d+\])*")
_INDENT = "    "
Spelling = Callable[[Size], str]  # writes a size as an argument of CK's factories


def emit(subject: Any, name: str = "desc") -> str:
    """C++ for an encoding, a distribution, a descriptor (declared as `name`) or a condition on sizes.

    >>> import layoutalg as la
    >>> print(emit(la.make_naive_tensor_descriptor_packed((4, la.runtime(8)))))
    constexpr auto desc = make_naive_tensor_descriptor_packed(make_tuple(number<4>{}, 8));
    """
    if isinstance(subject, TileDistributionEncoding):
        return _encoding(subject)
    if isinstance(subject, TileDistribution):
        return _assumed(subject.assumptions) + _call(
            "make_static_tile_distribution", [_encoding(subject.encoding)]
        )
    if isinstance(subject, TensorDescriptor):
        if not isinstance(name, str) or not is_name(name):
            raise LayoutError(f"the name must be a C++ identifier, not {name!r}")
        return _assumed(subject.assumptions) + _descriptor(subject, name)
    if isinstance(subject, str):
        return _condition(parse_condition(subject, Symbol.size))
    if isinstance(subject, Condition) or is_sympy(subject):
        return _condition(read_assumption(subject, {}))
    raise LayoutError(f"emit takes an encoding, a distribution, a descriptor or a condition, not {subject!r}")


def _assumed(assumptions: Sequence[Condition]) -> str:
    return f"// Assumes {_condition(all_of(assumptions))}\n" if assumptions else ""


def _indented(text: str) -> str:
    return _INDENT + text.replace("\n", "\n" + _INDENT)


def _call(function: str, arguments: Iterable[str], brackets: str = "()") -> str:
    arguments = list(arguments)
    inside = ", ".join(arguments)
    if len(function) + len(inside) > 90 or "\n" in inside:
        inside = "\n" + _indented(",\n".join(arguments))
    return f"{function}{brackets[0]}{inside}{brackets[1]}"


def _sequence(values: Iterable[Size]) -> str:
    return f"sequence<{', '.join(_expression(as_expr(value)) for value in values)}>"


def _encoding(e: TileDistributionEncoding) -> str:
    def rows(lists: Iterable[Iterable[Size]]) -> str:
        return f"tuple<{', '.join(map(_sequence, lists))}>"

    lists = [_sequence(e.rs), rows(e.hs), rows(e.ps_to_rhss_major), rows(e.ps_to_rhss_minor)]
    lists += [_sequence(e.ys_to_rhs_major), _sequence(e.ys_to_rhs_minor)]
    return "tile_distribution_encoding<\n" + _indented(",\n".join(lists)) + ">{}"


def _size(value: Size) -> str:
    if type(value) is int:
        return f"{'long_' * (not -(2**31) <= value < 2**31)}number<{value}>{{}}"
    return _expression(as_expr(value))


def _argument(value: Any, spell: Spelling) -> str:
    if isinstance(value, tuple):
        return _call("make_tuple", _arguments(value, spell))
    return f"bool_constant<{str(value).lower()}>{{}}" if isinstance(value, bool) else spell(value)


def _arguments(values: Iterable[Any], spell: Spelling) -> list[str]:
    return [_argument(value, spell) for value in values]


def _transform(transform: Transform, spell: Spelling) -> str:
    arguments = transform.arguments
    function = f"make_{transform.kind}_transform"
    if isinstance(transform, transforms.MergeDivisionMod):
        function = "make_merge_transform_v3_division_mod"
    elif isinstance(transform, transforms.Xor):
        lengths = _argument(transform.low_lengths, spell)
        return _call(function + f"<decltype({lengths}), false>" * (not transform.apply_modulo), [lengths])
    elif isinstance(transform, transforms.Indexing):
        table = f"array<index_t, {len(transform.indices)}>{{{', '.join(map(str, transform.indices))}}}"
        return _call(function, [spell(transform.up_length), f"/* needs an adaptor for this table */ {table}"])
    return _call(function, _arguments(arguments[:-1] if arguments[-1] is False else arguments, spell))


def _base(d: TensorDescriptor, length: Size, spell: Spelling) -> tuple[str, int]:
    """The call that makes the first steps of `d`, and how many it makes."""
    base, stride = d.base, d.promise.vector_stride
    promise = [length, stride] if stride != UNKNOWN else [length] * (length != UNKNOWN)
    function, arguments = "make_naive_tensor_descriptor", [base.up_lengths, base.strides, *promise]
    has_offset = d.steps[0].transform is not base
    if has_offset:
        function, arguments = f"{function}_with_offset", [*arguments[:2], d.base_offset, *promise]
    elif isinstance(base, transforms.Unmerge) and stride == 1:
        function, arguments = f"{function}_packed", [base.up_lengths, *[length] * (length != UNKNOWN)]
    return _call(function, _arguments(arguments, spell)), 1 + has_offset


def _stages(d: TensorDescriptor, start: int, spell: Spelling) -> Iterator[list[str]]:
    """The arguments of each call of transform_tensor_descriptor."""
    top, rest = list(d.steps[start - 1].upper), list(d.steps[start:])
    while rest or tuple(top) != d.top:
        stage: list[Step] = []
        while rest and set(rest[0].lower) <= set(top):
            stage.append(rest.pop(0))
        consumed = {dim for step in stage for dim in step.lower}
        for dim in top:
            if dim not in consumed:
                stage.append(Step(transforms.PassThrough(d.dimension_lengths[dim]), (dim,), (dim,)))
        new_top = [dim for step in stage for dim in step.upper] if rest else list(d.top)
        yield [
            _call("make_tuple", (_transform(step.transform, spell) for step in stage)),
            _call("make_tuple", (_sequence(map(top.index, step.lower)) + "{}" for step in stage)),
            _call("make_tuple", (_sequence(map(new_top.index, step.upper)) + "{}" for step in stage)),
        ]
        top = new_top


def stepwise(
    d: TensorDescriptor, declared: str, vector: Size, spell: Spelling = _size
) -> tuple[list[str], str]:
    """The declarations of the steps towards `d`, and the call that ends them.

    `declared` is such as `const auto desc`, and `vector` is what the first step promises.
    """
    latest, start = _base(d, vector, spell)
    lines = []
    for number, arguments in enumerate(_stages(d, start, spell)):
        lines.append(f"{declared}_{number} = {latest};")
        latest = _call("transform_tensor_descriptor", [f"{declared.split()[-1]}_{number}", *arguments])
    return lines, latest


def _descriptor(d: TensorDescriptor, name: str) -> str:
    declare, capture = ("const auto", "[&]") if d.size_symbols else ("constexpr auto", "[]")
    while any(re.match(rf"{name}(_\d+)?\b", symbol) for symbol in d.size_symbols):
        name += "_"
    lines, latest = stepwise(d, f"{declare} {name}", d.promise.vector_length)
    if lines:
        body = _indented("\n".join([*lines, f"return {latest};"]))
        latest = f"{capture} {{\n{body}\n}}()"
    return f"{declare} {name} = {latest};"


def _expression(expr: Expr) -> str:
    terms = sorted(expr.sorted_terms(), key=lambda term: term[1] < 0)
    for _, coefficient in terms:
        if abs(coefficient) >= 2**63:
            raise LayoutError(f"{coefficient} does not fit in a C++ integer")
    return format_sum(((c, [_atom(atom, expr.atom is not None) for atom in m]) for m, c in terms), " * ")


def _operand(expr: Expr) -> str:
    text = _expression(expr)
    return text if isinstance(expr.atom, Symbol) or text.isdigit() else f"({text})"


def _atom(atom: Atom, stands_alone: bool) -> str:
    if isinstance(atom, Symbol):
        if not _PATH.fullmatch(atom.name) or not is_name(re.split(r"\W", atom.name)[0]):
            raise LayoutError(f"the symbol {atom.name!r} is not a C++ name; give it one with .subs()")
        return atom.name
    assert isinstance(atom, Operation)
    if atom.operator == "[]":
        raise LayoutError("a size that is looked up in a table cannot be printed as C++")
    text = f"{_operand(atom.left)} ^ {_operand(atom.right)}" if atom.operator == "^" else _division(atom)
    return text if stands_alone and atom.operator != "^" else f"({text})"


def _division(atom: Operation) -> str:
    """The model rounds down and C++ rounds towards zero, so the dividend is first made non-negative."""
    left, right = _operand(atom.left), _operand(atom.right)
    lowest = bounds(atom.left)[0]
    if lowest >= 0 and bounds(atom.right)[0] >= 0:
        return f"{left} {atom.operator[0]} {right}"
    divisor = atom.right.constant
    if divisor is not None and divisor > 0 and -(2**20) < lowest < 0:
        turns = -(lowest // divisor)
        shifted = f"{_operand(atom.left + turns * divisor)} {atom.operator[0]} {right}"
        return shifted if atom.operator == "%" else f"({shifted} - {turns})"
    remainder = f"({left} % {right} + {right}) % {right}"
    return remainder if atom.operator == "%" else f"({left} - {remainder}) / {right}"


def _condition(condition: Condition) -> str:
    if isinstance(condition, Junction):
        parts = [_condition(part) for part in condition.parts]
        parts = [f"({part})" if "&&" in part or "||" in part else part for part in parts]
        return (" && " if condition.needs_all else " || ").join(parts) or str(condition.needs_all).lower()
    assert isinstance(condition, Literal)
    if condition.relation.endswith("pow2"):
        value = _operand(condition.expr)
        test = f"{value} > 0 && ({value} & ({value} - 1)) == 0"
        return test if condition.relation == "pow2" else f"!({test})"
    left, relation, right = condition.sides()
    atom = left.atom
    if (
        relation in ("==", "!=")
        and right.constant == 0
        and isinstance(atom, Operation)
        and atom.operator == "%"
    ):
        return (
            f"{_operand(atom.left)} % {_operand(atom.right)} {relation} 0"  # the same under either rounding
        )
    return f"{_expression(left)} {relation} {_expression(right)}"
