"""Holding a reading against its reference: Python runs the function, and this file evaluates the reading."""

import inspect
import itertools
import math
import operator
import random
import runpy

import numpy as np

from layoutalg.expr.terms import Junction, Symbol
from layoutalg.program import ir
from layoutalg.program.reference_reader import read_reference

FLOATS = ("image", "out", "in_", "a", "b", "c", "x", "y", "gamma", "beta", "q", "k", "v", "table")
DTYPES = dict.fromkeys(FLOATS, "float32") | {"ids": "int32", "counts": "int32"}
MINIMUMS = {"pad": 0, "step_a": 0, "step_b": 0, "Z": 0, "shift": None}
LENGTH = 6000
OPERATORS = {
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv},
    **{"maximum": max, "minimum": min, "negative": operator.neg, "exp": math.exp, "sqrt": math.sqrt},
}


def load(folder, text):
    path = folder / "reference.py"
    path.write_text(text)
    return runpy.run_path(str(path))["f"]


def size_names(function):
    return [name for name in inspect.signature(function).parameters if name not in DTYPES]


def read(function, **known):
    """Parameters are buffers or sizes by their names. A size that is not given is a symbol."""
    names = [name for name in inspect.signature(function).parameters if name in DTYPES]
    buffers = [ir.Buffer(name.rstrip("_"), DTYPES[name], False, None) for name in names]
    symbols = {name: Symbol.size(name, MINIMUMS.get(name, 1)).expr for name in size_names(function)}
    return read_reference(function, buffers, symbols | known)


class Watched(np.ndarray):
    reach = 0

    def _touch(self, index):
        if index < 0:
            raise IndexError(f"Python would count {index} from the end")
        self.reach = max(self.reach, index + 1)
        return index

    def __getitem__(self, index):
        return super().__getitem__(self._touch(index)).item()

    def __setitem__(self, index, value):
        super().__setitem__(self._touch(index), value)


class Meaning:
    def __init__(self, arrays, values):
        self.arrays, self.values = arrays, values

    def bound(self, indices, point):
        return Meaning(self.arrays, self.values | {index.name: at for index, at in zip(indices, point)})

    def element(self, name, offset):
        assert offset >= 0
        return self.arrays[name][offset].item()

    def atom(self, atom):
        if isinstance(atom, Symbol):
            return self.values[atom.name]
        a, b = self.integer(atom.left), self.integer(atom.right)
        if atom.operator == "@":  # an entry that no guard lets through may hold anything
            return self.element("".join(map(chr, atom.table)), a % LENGTH)
        if atom.operator == "[]":
            return atom.table[min(max(a, 0), len(atom.table) - 1)]
        return (divmod(a, b) if b else (0, a))[("//", "%").index(atom.operator)]

    def integer(self, expr):
        if isinstance(expr, int):
            return expr
        return sum(factor * math.prod(map(self.atom, term)) for term, factor in expr.terms.items())

    def holds(self, test):
        if isinstance(test, Junction):
            return (all if test.needs_all else any)(map(self.holds, test.parts))
        return {">=": operator.ge, "==": operator.eq, "!=": operator.ne}[test.relation](
            self.integer(test.expr), 0
        )

    def value(self, part):
        match part:
            case ir.Constant():
                return part.value
            case ir.Integer():
                return self.integer(part.expr)
            case ir.Input():
                return self.element(part.buffer.name, self.integer(part.offset))
            case ir.Selected():
                return self.value(part.operands[not self.holds(part.condition)])
            case ir.Computed():
                return OPERATORS[part.operator](*map(self.value, part.operands))
        terms = [self.bound([part.index], [i]).value(part.operand) for i in range(self.integer(part.length))]
        return {"add": sum, "maximum": max, "minimum": min}[part.operator](terms)

    def is_promised(self, promise):
        count, low, high = map(self.integer, (promise.count, promise.low, promise.high))
        return all(low <= self.element(promise.buffer, i) < high for i in range(count))

    def results(self, reading):
        """The arrays afterwards, or None if the specifications overlap in a way that no prover accepts."""
        results, sources = {name: array.copy() for name, array in self.arrays.items()}, {}
        for spec in (*reading.expectations, *reading.definitions):
            for point in itertools.product(*(range(self.integer(length)) for length in spec.lengths)):
                at, name = self.bound(spec.indices, point), spec.destination.name
                if isinstance(spec, ir.Definition):
                    source, value = object(), at.value(spec.formula)
                else:
                    source = at.holds(spec.where) and (spec.source.name, at.integer(spec.read))
                    value = at.element(*source) if source else 0
                offset = at.integer(spec.write)
                assert offset >= 0
                if sources.setdefault((name, offset), source) != source:
                    return None
                results[name][offset] = value
        return results


def compare(function, reading, sizes, seed):
    """Fails if they differ. Returns what came of it: "same", "excluded" or "overlap"."""
    rng, names = np.random.default_rng(seed), inspect.signature(function).parameters
    low = 0 if seed % 2 else -2
    before = {
        name.rstrip("_"): rng.integers(low, 3, LENGTH) if "int" in dtype else rng.integers(-9, 9, LENGTH) / 4
        for name, dtype in DTYPES.items()
        if name in names
    }
    meaning, after = Meaning(before, sizes), {name: a.copy().view(Watched) for name, a in before.items()}
    is_allowed = all(map(meaning.holds, reading.assumptions)) and all(
        map(meaning.is_promised, reading.entry_ranges)
    )
    try:
        function(**{name: (after | sizes)[name.rstrip("_")] for name in names})
    except AssertionError:
        assert not is_allowed
        return "excluded"
    assert is_allowed
    for buffer in reading.buffers:
        if f"len({buffer.name})" not in "".join(inspect.getsourcelines(function)[0]):
            assert meaning.integer(buffer.size) == after[buffer.name].reach, buffer
    if (results := meaning.results(reading)) is None:
        return "overlap"
    for name, array in results.items():
        assert np.allclose(array, np.asarray(after[name]), rtol=1e-9, atol=1e-7), name
    return "same"


def outcomes(function, count, seed=0, most=4):
    """Of one symbolic reading at several sizes."""
    reading, rng = read(function), random.Random(seed)
    least = {name: MINIMUMS.get(name, 1) for name in size_names(function)}
    draws = (
        {name: rng.randint(-3 if n is None else n, most) for name, n in least.items()} for _ in range(count)
    )
    return [(sizes, compare(function, reading, sizes, number)) for number, sizes in enumerate(draws)]
