"""Random descriptors."""

import math
from collections.abc import Callable, Sequence

from layoutalg.errors import LayoutError
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.sizes import Runtime, Size, as_size, ceil_div
from layoutalg.expr.terms import Expr, Symbol, as_expr
from layoutalg.layout import descriptor, transforms
from layoutalg.layout.descriptor import TensorDescriptor
from layoutalg.layout.transform import Transform
from layoutalg.strategies.chooser import Chooser

_LENGTHS = [Symbol.size(name) for name in "ABC"]
_PAD = Symbol.size("P", 0)
_TYPICAL = dict.fromkeys([*_LENGTHS, _PAD], 2)
_MAX_RANK = 5
Maker = Callable[[list[Size]], Transform | None]  # takes its lower lengths off the front of the list


class Chain:
    """`promise` is None, "injective" or "bijective"; only transforms that keep it are used."""

    def __init__(self, choose: Chooser, promise: str | None, symbolic: bool, max_elements: int) -> None:
        self._choose, self._promise = choose, promise
        self._symbolic, self._max_elements = symbolic, max_elements
        self._makers: list[Maker] = [self._pass, self._merge, self._unmerge, self._pad, self._xor]
        self._makers += [self._merge, self._insert, self._indexing]
        if promise != "bijective":
            self._makers += [self._slice, self._embed, self._freeze]
        if promise is None:
            self._makers += [self._modulo, self._offset]

    def build(self, max_stages: int) -> TensorDescriptor:
        d = self._base()
        if not self._is_small(d):
            d = descriptor.make_naive_tensor_descriptor_packed([_LENGTHS[0].expr if self._symbolic else 1])
        for _ in range(self._choose.integer(0, max_stages)):
            larger = self._stage(d)
            d = larger if self._is_small(larger) else d
        return d

    def _is_small(self, d: TensorDescriptor) -> bool:
        lengths = {dim: Evaluator(_TYPICAL)(as_expr(n)) for dim, n in d.dimension_lengths.items()}
        elements = math.prod(lengths[dim] for dim in d.top)
        return 1 <= len(d.top) <= _MAX_RANK and elements <= self._max_elements and min(lengths.values()) >= 1

    def _is_faulty(self, odds: int = 8) -> bool:
        return self._promise is None and self._choose.one_in(odds)

    def _length(self) -> Size:
        if self._symbolic and not self._choose.one_in(3):
            return self._choose.pick(_LENGTHS).expr * self._choose.pick((1, 1, 1, 2, 4))
        number = self._choose.pick((1, 2, 3, 4, 2, 4, 5, 6, 8))
        return Runtime(number) if self._choose.one_in(6) else number

    def _margin(self) -> Size:
        if self._symbolic and self._choose.one_in(3):
            return _PAD.expr
        return -1 if self._is_faulty(12) else self._choose.pick((0, 1, 2, 4, 3))

    def _base(self) -> TensorDescriptor:
        choose = self._choose
        lengths = [self._length() for _ in range(choose.integer(1, 3))]
        if self._symbolic and not any(isinstance(length, Expr) for length in lengths):
            lengths[0] = _LENGTHS[0].expr
        width, kind = choose.pick((-1, 2, 4)), choose.integer(0, 3)
        if kind == 0:
            return descriptor.make_naive_tensor_descriptor_packed(lengths, width)
        if kind == 3 and self._promise != "bijective" and choose.one_in(2):
            return descriptor.make_naive_tensor_descriptor_aligned(lengths, choose.pick((2, 4)))
        strides: list[Size] = [0] * len(lengths)
        stride: Size = 1
        for dim in choose.shuffled(reversed(range(len(lengths)))):
            strides[dim] = choose.pick((0, 1, 2, 3, 5, -1, self._length())) if self._is_faulty(4) else stride
            stride = stride * lengths[dim] + (0 if self._promise == "bijective" or kind == 1 else self._gap())
        if kind == 3 and -1 not in strides:
            return descriptor.make_naive_tensor_descriptor_with_offset(lengths, strides, self._gap())
        return descriptor.make_naive_tensor_descriptor(lengths, strides, width, 1 if strides[-1] == 1 else -1)

    def _gap(self) -> Size:
        margin = self._margin()
        return abs(margin) if isinstance(margin, int) else margin

    def _stage(self, d: TensorDescriptor) -> TensorDescriptor:
        dims = self._choose.shuffled(range(len(d.top)))
        lengths = [d.lengths[dim] for dim in dims]
        made, lowers = [], []
        while lengths:
            offered = list(lengths)
            if self._is_faulty(25):  # CK never checks the length that a transform is told
                offered[0] += self._choose.pick((1, 2))
            try:
                transform = self._choose.pick(self._makers)(offered) or self._pass(lengths)
            except LayoutError:  # a negative pad made a length negative
                transform = self._pass(lengths)
            count = transform.get_num_of_lower_dimension()
            made.append(transform)
            lowers.append(dims[:count])
            dims, lengths = dims[count:], lengths[count:]
            if len(made) > 2 * _MAX_RANK:
                return d
        places = iter(self._choose.shuffled(range(sum(len(t.upper_lengths) for t in made))))
        uppers = [[next(places) for _ in transform.upper_lengths] for transform in made]
        return descriptor.transform_tensor_descriptor(d, made, lowers, uppers)

    def _pass(self, lengths: Sequence[Size]) -> Transform:
        return transforms.PassThrough(lengths[0])

    def _merge(self, lengths: list[Size]) -> Transform:
        kind = self._choose.pick((transforms.Merge, transforms.MergeDivisionMod))
        return kind(tuple(lengths[: self._choose.pick((2, 2, 3))]))

    def _factors(self, length: Size) -> tuple[Size, Size]:
        """Two sizes whose product is the length."""
        terms = as_expr(length).terms
        whole = math.gcd(*terms.values()) or 1
        inner = as_expr(self._choose.pick([n for n in range(1, min(whole, 64) + 1) if whole % n == 0]))
        outer = as_expr(length) // inner
        if len(outer.terms) == 1 and self._choose.one_in(2):
            ((monomial, coefficient),) = outer.terms.items()
            cut = self._choose.integer(0, len(monomial))
            outer, inner = Expr({monomial[:cut]: coefficient}), inner * Expr({monomial[cut:]: 1})
        first, second = (size if size.constant is None else size.constant for size in (outer, inner))
        return first, second

    def _unmerge(self, lengths: list[Size]) -> Transform:
        if self._is_faulty():
            inner = self._length()
            return transforms.Unmerge((ceil_div(lengths[0], inner), inner))
        return transforms.Unmerge(self._factors(lengths[0]))

    def _embed(self, lengths: list[Size]) -> Transform:
        outer, inner = self._factors(lengths[0])
        if self._promise is not None or self._choose.one_in(3):
            return transforms.Embed((inner, outer), (1, inner))
        if self._is_faulty(3):
            return transforms.Embed(
                (self._length(), self._length()), (self._choose.integer(-1, 3), self._length())
            )
        taps, stride = self._choose.integer(1, 3), self._choose.pick((1, 2, self._length()))  # a convolution
        return transforms.Embed((taps, as_size((lengths[0] - taps) // stride + 1, "a length")), (1, stride))

    def _pad(self, lengths: list[Size]) -> Transform:
        skips, kind = self._is_faulty(), self._choose.integer(0, 3)
        if kind == 0:
            return transforms.RightPad(lengths[0], self._margin(), skips)
        if kind == 1:
            return transforms.LeftPad(lengths[0], self._margin(), skips)
        if kind == 2:
            return transforms.Pad(lengths[0], self._margin(), self._margin(), skips)
        tile = self._choose.pick((2, 4))
        return transforms.RightPad(lengths[0], ceil_div(lengths[0], tile) * tile - lengths[0], skips)

    def _xor(self, lengths: list[Size]) -> Transform | None:
        if len(lengths) < 2:
            return None
        is_sound = isinstance(width := lengths[1], int) and width & (width - 1) == 0
        if is_sound or self._is_faulty(2):
            return transforms.Xor((lengths[0], lengths[1]), not self._is_faulty(4))
        return None

    def _insert(self, lengths: list[Size]) -> Transform:
        length = self._length() if self._is_faulty(2) else 1
        return transforms.Replicate((length,)) if self._choose.one_in(2) else transforms.Insert(length)

    def _indexing(self, lengths: list[Size]) -> Transform | None:
        if self._is_faulty(3):
            table = [self._choose.integer(0, 4) for _ in range(self._choose.integer(1, 4))]
        elif isinstance(lengths[0], int) and 1 <= lengths[0] <= 8:
            table = self._choose.shuffled(range(lengths[0]))
        else:
            return None
        return transforms.Indexing(len(table), tuple(table))

    def _slice(self, lengths: list[Size]) -> Transform:
        if self._is_faulty():
            return transforms.Slice(lengths[0], self._margin(), lengths[0] + self._margin())
        outer, inner = self._factors(lengths[0])
        return transforms.Slice(lengths[0], self._choose.pick((0, (outer - 1) * inner)), outer * inner)

    def _freeze(self, lengths: list[Size]) -> Transform:
        return transforms.Freeze(
            self._margin() if self._is_faulty(3) else self._choose.pick((0, lengths[0] - 1))
        )

    def _modulo(self, lengths: list[Size]) -> Transform:
        modulus = self._length() if self._is_faulty(3) else lengths[0]
        return transforms.Modulo(modulus, self._choose.pick((lengths[0], 2 * lengths[0], self._length())))

    def _offset(self, lengths: list[Size]) -> Transform:
        shift = self._margin()
        return transforms.Offset(lengths[0] if self._is_faulty(2) else lengths[0] - shift, shift)
