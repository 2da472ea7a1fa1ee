"""Saying which launch a certificate is about, so that its reader need not trust its name."""

import re

from layoutalg.expr.conditions import TRUE
from layoutalg.program import ir
from layoutalg.text import tuple_text

_LONGEST_FORMULA = 400
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


def describe_launch(program: ir.Program) -> str:
    grid = tuple_text(program.launched_grid)
    setting = f"on {program.target} with a grid of {grid} blocks of {program.block} threads"
    setting += f", which take the tiles of {tuple_text(program.grid)}" * bool(program.block_maps)
    arguments = [_argument(program, buffer) for buffer in program.buffers if not buffer.is_lds]
    trusted = [f"trusted: {each}" for each in program.origin]
    return "; ".join([setting, *arguments, *map(_specification, program.specifications), *trusted])


def _argument(program: ir.Program, buffer: ir.Buffer) -> str:
    descriptors = [access.descriptor for access in program.accesses() if access.buffer == buffer]
    views = dict.fromkeys(tuple_text(getattr(d.base, "up_lengths", d.lengths)) for d in descriptors)
    views = {} if program.is_compiled else views
    size = "" if buffer.size is None else f"[{buffer.size}]"
    return f"{buffer.name} is {buffer.dtype}{size}" + f" viewed as {' and '.join(views)}" * bool(views)


def _specification(spec: ir.Expectation | ir.Definition) -> str:
    if isinstance(spec, ir.Definition):
        value = ir.fold(spec.formula, _formula)
    else:
        value = f"{spec.source.name}[{spec.read}]" + f" if {spec.where}, else 0" * (spec.where is not TRUE)
        value = value if spec.function is None else f"op({value})"
    indices = f" for {tuple_text(spec.indices)} below {tuple_text(spec.lengths)}" * bool(spec.indices)
    text = f"specified: {spec.destination.name}[{spec.write}] = {value}{indices}"
    return re.sub(r"\bspec\d+\.(?=i\d)", "", text)


def _formula(part: ir.Value, operands: list[str]) -> str:
    match part:
        case ir.Input(buffer, offset):
            text = f"{buffer.name}[{offset}]"
        case ir.Constant(value) | ir.Integer(value):
            text = f"({value})" if " " in str(value) else str(value)
        case ir.Reduced(operator, index, length):
            text = f"{'sum' if operator == 'add' else operator}({operands[0]} for {index} below {length})"
        case ir.Selected(condition):
            text = f"({operands[0]} if {condition} else {operands[1]})"
        case ir.Computed(name) if name in _SIGNS:
            text = f"({operands[0]} {_SIGNS[name]} {operands[1]})"
        case _:
            text = f"{getattr(part, 'operator', 'op')}{tuple_text(operands)}"
    return text if len(text) <= _LONGEST_FORMULA else text[:_LONGEST_FORMULA] + "..."
