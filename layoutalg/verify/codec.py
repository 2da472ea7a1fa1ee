"""Layouts, programs and proof steps as JSON values.

A compound value is `{"tag": [fields...]}`. One that is used in several places, or whose identity matters,
is stored once in a list of shared values and referred to as `{"ref": place}`.
"""

from __future__ import annotations

import dataclasses
from pathlib import PurePath
from typing import Any

from layoutalg.expr.conditions import Junction, Literal, all_of, any_of
from layoutalg.expr.sizes import Runtime
from layoutalg.expr.terms import ONE, OPERATORS, Expr, Operation, Symbol, total
from layoutalg.layout.adaptor import Step, TensorAdaptor
from layoutalg.layout.curve import SpaceFillingCurve
from layoutalg.layout.descriptor import Promise, TensorDescriptor
from layoutalg.layout.distribution import TileDistribution
from layoutalg.layout.encoding import Component, TileDistributionEncoding
from layoutalg.layout.transform import TRANSFORM_KINDS, Transform
from layoutalg.program import ir
from layoutalg.verify import sequent
from layoutalg.verify.proof import Proof

# Stored by their fields, in order. Those orders are part of the format: see docs/formats.md.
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
    "expectation": ir.Expectation,
    "loaded": ir.Loaded,
    "constant": ir.Constant,
    "converted": ir.Converted,
    "applied": ir.Applied,
    "place": ir.Place,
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
_SHARED = (Symbol, Operation, Literal, ir.Access, ir.Loaded, ir.Converted, ir.Applied)


class Encoder:
    def __init__(self) -> None:
        self.shared: list[Any] = []
        self._places: dict[Any, int] = {}

    def encode(self, value: Any) -> Any:
        if not (isinstance(value, _SHARED) or callable(value)):
            return self._spelt_out(value)
        identity = id(value) if callable(value) else value
        if identity not in self._places:
            self.shared.append({"function": []} if callable(value) else self._spelt_out(value))
            self._places[identity] = len(self.shared) - 1
        return {"ref": self._places[identity]}

    def _spelt_out(self, value: Any) -> Any:
        if type(value) is tuple:
            return [self.encode(item) for item in value]
        if value is None or type(value) in (bool, int, float, str):
            return value
        tag, fields = _taken_apart(value)
        return {tag: [self.encode(field) for field in fields]}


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
        case ir.Place():  # a certificate should not tell where its author keeps their files
            return "place", [PurePath(value.file).name, value.line]
        case tuple():
            return _TAGS[type(value)], value
    return _TAGS[type(value)], [getattr(value, field.name) for field in dataclasses.fields(value)]


def _polynomial(*terms: tuple[Any, ...]) -> Expr:
    parts = []
    for coefficient, *atoms in terms:
        part = ONE * _whole(coefficient)
        for atom in atoms:
            part *= atom.expr
        parts.append(part)
    return total(parts)


def _whole(number: Any) -> int:
    if type(number) is not int:
        raise TypeError(f"{number!r} is not an integer")
    return number


def _operation(operator: str, left: Expr, right: Expr, table: tuple[int, ...]) -> Operation:
    if operator not in OPERATORS and not (operator == "[]" and table):
        raise ValueError(f"there is no operation {operator!r}")
    return Operation(operator, left, right, tuple(map(_whole, table)))


_BUILDERS: dict[str, Any] = {
    **_RECORDS,
    **TRANSFORM_KINDS,
    "runtime": Runtime,
    "symbol": lambda name, least, is_index: Symbol(str(name), least and _whole(least), bool(is_index)),
    "operation": _operation,
    "terms": _polynomial,
    "literal": Literal,
    "all": lambda *parts: all_of(parts),
    "any": lambda *parts: any_of(parts),
    "map": lambda *items: dict(items),
    "encoding": TileDistributionEncoding.of_components,
    "function": lambda: lambda: None,  # only its identity is compared
}


class Decoder:
    def __init__(self, shared: list[Any]) -> None:
        self._shared: list[Any] = []
        for entry in shared:  # an entry can refer only to earlier ones
            self._shared.append(self.decode(entry))

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return tuple(map(self.decode, value))
        if not isinstance(value, dict):
            return value
        ((tag, fields),) = value.items()
        return self._shared[fields] if tag == "ref" else _BUILDERS[tag](*map(self.decode, fields))
