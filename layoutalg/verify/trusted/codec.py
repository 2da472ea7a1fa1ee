"""Layouts, programs and proof steps as JSON values.

A compound value is `{"tag": [fields...]}`. One that is used in several places, or whose identity matters,
is stored once in a list of shared values and referred to as `{"ref": place}`.

The checker trusts the types of what it is given: a fraction for a term would be rounded, and prove false
things. So decoding holds every field to its annotation.
"""

from __future__ import annotations

import dataclasses
import inspect
import math
import typing
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import PurePath
from types import UnionType
from typing import Any

from layoutalg.expr.conditions import RELATIONS, Condition, Junction, Literal, all_of, any_of
from layoutalg.expr.sizes import Runtime
from layoutalg.expr.terms import OPERATORS, Atom, Expr, Operation, Symbol, by_key, total
from layoutalg.layout.adaptor import Step, TensorAdaptor
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transform import TRANSFORM_KINDS, Transform
from layoutalg.place import Place
from layoutalg.program import ir
from layoutalg.verify.trusted import sequent
from layoutalg.verify.trusted.proof import Proof

# Stored by their fields, in order. Those orders are part of the format: see docs/formats.md.
# A keyword-only field is not stored, so no claim may depend on one.
_RECORDS: dict[str, Any] = {
    "adaptor": TensorAdaptor,
    "descriptor": TensorDescriptor,
    "distribution": TileDistribution,
    "stage": Step,
    "promise": Promise,
    "component": Component,
    "curve": SpaceFillingCurve,
    "program": ir.Program,
    "buffer": ir.Buffer,
    "access": ir.Access,
    "barrier": ir.Barrier,
    "loop": ir.Loop,
    "wait": ir.Wait,
    "narrowing": ir.Narrowing,
    "obligation": ir.Obligation,
    "assign": ir.Assign,
    "shuffle": ir.Shuffle,
    "matrix_multiply": ir.MatrixMultiply,
    "carried": ir.Carried,
    "expectation": ir.Expectation,
    "definition": ir.Definition,
    "tiling": ir.Tiling,
    "block_map": ir.BlockMap,
    "entry_range": ir.EntryRange,
    "loaded": ir.Register,
    "constant": ir.Constant,
    "converted": ir.Converted,
    "applied": ir.Applied,
    "integer": ir.Integer,
    "computed": ir.Computed,
    "selected": ir.Selected,
    "input": ir.Input,
    "reduced": ir.Reduced,
    "place": Place,
    "proof": Proof,
    "apply": sequent.Apply,
    "sum": sequent.Sum,
    "define": sequent.Define,
    "replace": sequent.Replace,
    "abbreviate": sequent.Abbreviate,
    "split": sequent.Split,
    "enumerate": sequent.Enumerate,
    "lattice": sequent.Lattice,
    "solve": sequent.Solve,
}
_TAGS = {record: tag for tag, record in _RECORDS.items()}
_NESTING = ir.Converted | ir.Applied | ir.Computed | ir.Selected | ir.Reduced
_SHARED = Symbol | Operation | Literal | ir.Source | ir.Register | _NESTING


class Encoder:
    def __init__(self) -> None:
        self.shared: list[Any] = []
        self._places: dict[Any, int] = {}

    def encode(self, value: Any) -> Any:
        if not (isinstance(value, _SHARED) or callable(value)):
            return self._spelt_out(value)
        identity = id(value) if callable(value) else value
        if identity not in self._places:
            for part in _innermost_first(value):
                self._share(part, part)
            self._share(identity, value)
        return {"ref": self._places[identity]}

    def _share(self, identity: Any, value: Any) -> None:
        if identity not in self._places:
            self.shared.append({"function": []} if callable(value) else self._spelt_out(value))
            self._places[identity] = len(self.shared) - 1

    def _spelt_out(self, value: Any) -> Any:
        if type(value) is tuple:
            return [self.encode(item) for item in value]
        if isinstance(value, float):  # JSON has no infinity
            return float(value) if math.isfinite(value) else {"float": [str(value)]}
        if value is None or type(value) in (bool, int, str):
            return value
        tag, fields = _taken_apart(value)
        while isinstance(value, Proof | sequent.Solve) and fields[-1] is False:  # flags that have a default
            fields = fields[:-1]
        return {tag: [self.encode(field) for field in fields]}


def _innermost_first(value: Any) -> list[Any]:
    """The shared values inside one that may nest deeper than Python can recurse."""
    if isinstance(value, Operation):
        return sorted(value.inner, key=by_key)
    parts = ir.parts_of(value) if isinstance(value, _NESTING) else []
    return [part for part in parts if isinstance(part, _SHARED)]


def _taken_apart(value: Any) -> tuple[str, Any]:
    match value:
        case Runtime():
            return "runtime", [int(value)]
        case Symbol():
            return "symbol", [value.name, value.minimum, value.has_index]
        case Operation():
            return "operation", [value.operator, value.left, value.right, value.table]
        case Expr():
            return "terms", [(coefficient, *monomial) for monomial, coefficient in value.terms.items()]
        case Literal():
            return "literal", [value.relation, value.expr]
        case Junction():
            return "all" if value.needs_all else "any", value.parts
        case dict():
            return "map", value.items()
        case Transform():
            return value.kind, value.arguments
        case TileDistributionEncoding():
            return "encoding", [value.rs, value.hs, value.ps, value.ys]
        case Place():  # a certificate should not tell where its author keeps their files
            return "place", [PurePath(value.file).name, value.line]
        case tuple():
            return _TAGS[type(value)], value
    return _TAGS[type(value)], [
        getattr(value, field.name) for field in dataclasses.fields(value) if not field.kw_only
    ]


def _polynomial(*terms: tuple[Any, ...]) -> Expr:
    for term in terms:
        require_form(term[:1], tuple[int], "a coefficient")
        require_form(term[1:], tuple[Atom, ...], "a product")
    return total(Expr({tuple(sorted(atoms, key=by_key)): int(times)}) for times, *atoms in terms)


def _symbol(name: str, minimum: int | None, is_index: bool) -> Symbol:
    return Symbol(name, None if minimum is None else int(minimum), is_index)


def _operation(operator: str, left: Expr, right: Expr, table: tuple[int, ...]) -> Operation:
    if operator not in (("[]", "@") if table else OPERATORS):
        raise ValueError(f"there is no operation {operator!r}")
    return Operation(operator, left, right, tuple(map(int, table)))


def _literal(relation: str, expr: Expr) -> Literal:
    if relation not in RELATIONS:
        raise ValueError(f"there is no relation {relation!r}")
    return Literal(relation, expr)


def _junction(join: Callable[[Any], Condition], parts: tuple[Any, ...]) -> Condition:
    require_form(parts, tuple[Condition, ...], "a part of a condition")
    return join(parts)


def _runtime(value: int) -> Runtime:
    return Runtime(value)


# The fields of these are held to the annotations. The builders after them check their own.
_ANNOTATED: dict[str, Any] = {
    **_RECORDS,
    "runtime": _runtime,
    "symbol": _symbol,
    "operation": _operation,
    "literal": _literal,
}
_BUILDERS: dict[str, Any] = {
    **_ANNOTATED,
    **TRANSFORM_KINDS,
    "terms": _polynomial,
    "all": lambda *parts: _junction(all_of, parts),
    "any": lambda *parts: _junction(any_of, parts),
    "map": lambda *items: dict(items),
    "float": lambda text: float(text),
    "encoding": TileDistributionEncoding.of_components,
    "function": lambda: lambda: None,  # only its identity is compared
}


@cache
def _field_types(tag: str) -> list[tuple[str, Any]]:
    hints = typing.get_type_hints(_ANNOTATED[tag])
    parameters = inspect.signature(_ANNOTATED[tag]).parameters.values()
    return [(each.name, hints[each.name]) for each in parameters if each.kind is not each.KEYWORD_ONLY]


def _conforms(value: Any, hint: Any) -> bool:
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Union, UnionType):
        return any(_conforms(value, part) for part in parts)
    if origin is typing.Literal:
        return value in parts
    if origin is Mapping:
        return isinstance(value, dict) and all(all(map(_conforms, item, parts)) for item in value.items())
    if origin is not tuple:
        return isinstance(value, origin or hint)
    if type(value) is not tuple:
        return False
    parts = parts[:1] * len(value) if parts[-1] is ... else parts
    return len(value) == len(parts) and all(map(_conforms, value, parts))


def require_form(value: Any, hint: Any, what: str) -> None:
    if not _conforms(value, hint):
        raise TypeError(f"{what} has the wrong type")


def _require_wired(graph: TensorAdaptor) -> None:
    if not graph.is_wired or (isinstance(graph, TensorDescriptor) and len(graph.bottom) != 1):
        raise ValueError("the dimensions of a layout do not fit")


class Decoder:
    """Raises a built-in error, such as TypeError or KeyError, on what `Encoder` cannot have written."""

    def __init__(self, shared: list[Any]) -> None:
        self._shared: dict[int, Any] = {}
        for place, entry in enumerate(shared):  # an entry can refer only to earlier ones
            value = self._shared[place] = self.decode(entry)
            if not (isinstance(value, _SHARED) or callable(value)):  # shared lists could grow as 2**n
                raise TypeError(f"shared value {place} is of a kind that is never shared")

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        ((tag, stored),) = value.items()
        if tag == "ref":
            return self._shared[stored]
        fields = [self.decode(field) for field in stored]
        for field, (name, hint) in zip(fields, _field_types(tag) if tag in _ANNOTATED else ()):
            require_form(field, hint, f"the {name} of a {tag}")
        built = _BUILDERS[tag](*fields)
        if isinstance(built, TensorAdaptor):
            _require_wired(built)
        return built
