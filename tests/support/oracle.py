"""Brute force in plain Python. It reads a layout's arguments and shares no code with the package."""

import itertools
import math

_UPPER_LENGTHS = {
    "pass_through": lambda n: [n],
    "pad": lambda n, left, right, skip: [n + left + right],
    "left_pad": lambda n, left, skip: [n + left],
    "right_pad": lambda n, right, skip: [n + right],
    "embed": lambda lengths, strides: lengths,
    "unmerge": lambda lengths: lengths,
    "merge": lambda lengths: [math.prod(lengths)],
    "freeze": lambda index: [],
    "insert": lambda n: [n],
    "replicate": lambda lengths: lengths,
    "slice": lambda n, begin, end: [end - begin],
    "modulo": lambda modulus, n: [n],
    "xor": lambda lengths, reduces: lengths,
    "offset": lambda n, offset: [n],
    "indexing": lambda n, table: [n],
}


def _divmod(a, b):
    return divmod(a, b) if b else (0, a)


def _lower(kind, args, up):
    """(lower index, whether it passes the pad test)."""
    if kind in ("pad", "left_pad", "right_pad"):
        low = up[0] - (0 if kind == "right_pad" else args[1])
        return [low], args[-1] or (
            (kind == "right_pad" or low >= 0) and (kind == "left_pad" or low < args[0])
        )
    if kind == "merge":
        rest, low = up[0], []
        for length in reversed(args[0][1:]):
            rest, digit = _divmod(rest, length)
            low.insert(0, digit)
        return [rest, *low], True
    if kind == "unmerge":
        low = 0
        for length, value in zip(args[0], up):
            low = low * length + value
        return [low], True
    return {
        "pass_through": lambda: up,
        "embed": lambda: [sum(i * stride for i, stride in zip(up, args[1]))],
        "freeze": lambda: [args[0]],
        "insert": list,
        "replicate": list,
        "slice": lambda: [up[0] + args[1]],
        "offset": lambda: [up[0] + args[1]],
        "modulo": lambda: [up[0] % args[0]],
        "xor": lambda: [up[0], up[1] ^ (_divmod(up[0], args[0][1])[1] if args[1] else up[0])],
        "indexing": lambda: [args[1][min(max(up[0], 0), len(args[1]) - 1)]],
    }[kind](), True


def _plain(value):
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, bool) else int(value)


class Table:
    """A descriptor of known sizes, looked at index by index."""

    def __init__(self, d):
        self.steps = [
            (step.transform.kind.split("_v3")[0], _plain(step.transform.arguments), step.lower, step.upper)
            for step in d.steps
        ]
        self.scans = [_plain(s.transform.arguments[0]) for s in d.steps if s.transform.kind.endswith("_mod")]
        self.real = {
            dim: n for k, args, _, ups in self.steps for dim, n in zip(ups, _UPPER_LENGTHS[k](*args))
        }
        self.top, self.lengths = d.top, [self.real[dim] for dim in d.top]
        has_offset = self.steps[0][0] == "offset"
        self.start = self.steps[0][1][1] if has_offset else 0
        kind, self.base, *_ = self.steps[has_offset]
        if kind == "unmerge":
            self.size = math.prod(self.base[0])
        else:
            self.size = 1 + sum((n - 1) * stride for n, stride in zip(*self.base))
        self.count = math.prod(self.lengths)
        self._valid = None

    def follow(self, index):
        """(the value of each dimension, whether no pad masks the index)."""
        values, passes = dict(zip(self.top, index)), True
        for kind, args, lower, upper in reversed(self.steps):
            low, test = _lower(kind, args, [values[dim] for dim in upper])
            values.update(zip(lower, low))
            passes = passes and test
        return values, passes

    def indices(self):
        return itertools.product(*map(range, self.lengths))

    @property
    def valid(self):
        """The value of each dimension, for each valid index."""
        if self._valid is None:
            followed = ((index, *self.follow(index)) for index in self.indices())
            self._valid = {index: values for index, values, passes in followed if passes}
        return self._valid

    @property
    def offsets(self):
        return {index: values[0] for index, values in self.valid.items()}

    def padding_valid(self):
        return all(
            self.start <= values[0] < self.start + self.size
            and all(0 <= values[d] < n for d, n in self.real.items())
            for values in self.valid.values()
        )

    def injective(self):
        return len(set(self.offsets.values())) == len(self.valid)

    def bijective(self):
        if len(self.valid) != max(self.size, 0):
            return False
        return sorted(self.offsets.values()) == list(range(self.start, self.start + self.size))

    def _runs(self, dim, length):
        offsets = self.offsets
        for start in self.indices():
            if start[dim] % length == 0:
                yield [offsets.get((*start[:dim], start[dim] + n, *start[dim + 1 :])) for n in range(length)]

    def vector_safe(self, dim, length):
        return all(
            run == ([None] * length if run[0] is None else list(range(run[0], run[0] + length)))
            for run in self._runs(dim, length)
        )

    def aligned(self, dim, length):
        return all(run[0] is None or run[0] % length == 0 for run in self._runs(dim, length))

    def equivalent(self, other):
        return self.lengths == other.lengths and self.offsets == other.offsets

    def fits_index_type(self, bits):
        def fit(*values):
            return all(-(2 ** (bits - 1)) <= value < 2 ** (bits - 1) for value in values)

        return fit(*self._sizes()) and all(self._index_fits(index, fit) for index in self.indices())

    def _sizes(self):
        yield from (self.size, *self.real.values())
        yield from (math.prod(lengths[n:]) for lengths in self.scans for n in range(1, len(lengths)))
        if len(self.base) == 2:
            yield from ((n - 1) * stride for n, stride in zip(*self.base))
        for kind, args, _, _ in self.steps:
            for arg in args:
                yield from arg if isinstance(arg, list) else [int(arg)]
            if kind == "unmerge":
                yield from (math.prod(args[0][n:]) for n in range(1, len(args[0])))
            if kind == "pad":
                yield args[0] + args[1]

    def _index_fits(self, index, fit):
        values = dict(zip(self.top, index))
        for kind, args, lower, upper in reversed(self.steps):
            up = [values[dim] for dim in upper]
            low, passes = _lower(kind, args, up)
            if not passes:
                return True
            divides = kind in ("modulo", "xor") or (kind == "merge" and len(lower) > 1)
            terms = []
            if kind == "embed":
                terms = [i * stride for i, stride in zip(up, args[1])]
            elif kind == "unmerge":
                terms = [up[-1], *(i * math.prod(args[0][n + 1 :]) for n, i in enumerate(up[:-1]))]
            if (divides and min(up) < 0) or not fit(*low, *terms, *itertools.accumulate(terms)):
                return False
            values.update(zip(lower, low))
        return True


def distribution_is_bijective(e):
    """Whether (P, Y) and (X, R) correspond one to one, under CK's reading of repeated names."""
    lengths = [e.rs_lengths, *e.hs_lengthss]
    ys = list(zip(e.ys_to_rhs_major, e.ys_to_rhs_minor))
    ps = [list(zip(*pair)) for pair in zip(e.ps_to_rhss_major, e.ps_to_rhss_minor)]
    names = ys + [name for p in reversed(ps) for name in p]  # a later name here overrides an earlier one
    every = [(major, minor) for major, group in enumerate(lengths) for minor in range(len(group))]
    reached = []
    for digits in itertools.product(*(range(lengths[major][minor]) for major, minor in names)):
        chosen = dict(zip(names, digits))
        reached.append(tuple(chosen.get(component, 0) for component in every))
    return len(reached) == len(set(reached)) == math.prod(lengths[major][minor] for major, minor in every)
