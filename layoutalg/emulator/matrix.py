"""MFMA and WMMA: D = A B + C, for every wave in one batched product.

The layouts are those of `targets.matrix`, except that an instruction may have several blocks, which lie
between the lanes of a group and the groups. A and B deal out k alike, so its order does not matter. Taking
A's rows in D's order leaves the product as the registers hold it, so the accumulator is never rearranged.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from layoutalg.emulator import arithmetic, conversions, unset
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import BFLOAT, DOUBLE, FLOAT, HALF, Handler, bytes_of, immediate
from layoutalg.emulator.unset import Value, bits_of, moved
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import floats, values
from layoutalg.llvm.syntax import Instruction, Unsupported
from layoutalg.llvm.types import Type
from layoutalg.llvm.values import Array, any_along
from layoutalg.targets.gpus import get_target
from layoutalg.targets.matrix import Deal, d_run, of_intrinsic

Decoder = Callable[[Array], Array]  # from each lane's bytes to its numbers
_NAME = re.compile(r"(mfma|wmma)(\.scale)?\.(\w+)\.(\d+)x\4x(\d+)\.?(.*)")
_FLOATS = {"f16": HALF, "bf16": BFLOAT, "bf16.1k": BFLOAT, "f32": FLOAT, "f64": DOUBLE}


@dataclass(frozen=True)
class Product:
    side: int  # m and n
    blocks: int
    run: int
    decoders: tuple[Decoder, Decoder]
    result: Type  # of an element of C and D
    a_lanes: Array  # which lane's A is taken in place of each lane's; likewise B
    b_lanes: Array
    repeats: bool = False  # each group holds all of k, and uses its own copy
    clamps: bool = False

    def __call__(self, waves: Waves, at: Instruction, a: Value, b: Value, c: Value) -> Value:
        """A and B are bytes."""
        a, b = waves.loaded(a, at), waves.loaded(b, at)
        if waves.mask is not None and (any_along(waves.mask, 2) & ~waves.mask).any():
            waves.machine.log.assume(
                "a matrix instruction with idle lanes reads what those lanes last computed"
            )
        product = self._product(bits_of(a), bits_of(b), self.decoders)
        start = bits_of(c)
        if self.result.kind == "integer":
            total = product.astype(np.int64) + values.signed(start, 32)
            bits = values.wrapped(np.clip(total, -(2**31), 2**31 - 1) if self.clamps else total, 32)
        else:
            start = floats.to_floats(start, self.result)
            in_place = np.broadcast_shapes(product.shape, start.shape) == product.shape
            bits = floats.from_floats(np.add(product, start, out=product if in_place else None), self.result)
        if not (origin := unset.origin_of([a, b, c])):
            return bits
        left, right = (np.where(unset.threads_of(each), np.nan, 0).astype(np.float32) for each in (a, b))
        spoilt = np.isnan(self._product(left, right, (np.asarray, np.asarray))) | (unset.shadow_of(c) != 0)
        return unset.made(bits, spoilt * bits.dtype.type(2**self.result.bits - 1), origin)

    def _product(self, a: Array, b: Array, decoders: tuple[Decoder, Decoder]) -> Array:
        lanes, side, blocks = len(self.a_lanes), self.side, self.blocks
        groups = lanes // side if side > 4 else 1
        rows = Deal(side, groups, self.run).indices()
        if self.repeats:
            own = side * np.arange(groups)[:, None, None]
            left = self._matrix(a, own + rows[..., None], decoders[0])
            right = self._matrix(b, own + np.arange(side)[:, None], decoders[1])
            product = right @ left.swapaxes(3, 4)  # [group, n, slot]
            return product.reshape(*product.shape[:2], lanes, -1)
        firsts = side * (np.arange(blocks)[:, None, None] + blocks * np.arange(lanes // (side * blocks)))
        left = self._matrix(a, self.a_lanes[firsts + rows.T.reshape(-1, 1)], decoders[0])
        right = self._matrix(b, self.b_lanes[firsts + np.arange(side)[:, None]], decoders[1])
        product = left @ right.swapaxes(3, 4)  # [block, (slot, group), n]
        if side == 4 and self.run == 1:  # f64: the rows, then the blocks, lie along the lanes
            return product.swapaxes(2, 3).reshape(*product.shape[:2], lanes, 1)
        if side == 4:  # the blocks lie along the lanes
            return product.swapaxes(3, 4).reshape(*product.shape[:2], lanes, side)
        return product.reshape(*product.shape[:2], -1, lanes).swapaxes(2, 3)

    def _matrix(self, data: Array, lanes: Array, decode: Decoder) -> Array:
        """`lanes` is [block, row, group], and the result ends in [block, row, k]."""
        if data.shape[2] == 1:
            data = data.repeat(len(self.a_lanes), axis=2)
        return decode(data.take(lanes.ravel(), axis=2)).reshape(*data.shape[:2], *lanes.shape[:2], -1)


def _decoder(kind: str, target: str, is_signed: bool = True) -> Decoder:
    if kind in _FLOATS:
        return lambda data: floats.to_floats(data.view(values.container(_FLOATS[kind])), _FLOATS[kind])
    if kind == "xf32":  # float with ten bits of its fraction
        return lambda data: (data.view(np.uint32) & 0xFFFFE000).view(np.float32)
    if kind in ("fp8", "bf8"):
        return conversions.small_floats(kind, target).take
    if kind in ("i8", "iu8", "iu4"):  # float32 holds these sums exactly, and multiplies faster
        return lambda data: arithmetic.unpacked(data, int(kind[-1]), is_signed).astype(np.float32)
    raise Unsupported(f"a matrix instruction on {kind}")


def mfma(name: str, target: str, result: Type, modifiers: tuple[int, int, int] = (0, 0, 0)) -> Product | None:
    """By a name such as mfma.f32.32x32x8f16. The modifiers are cbsz, abid and blgp."""
    if not (found := _NAME.fullmatch(name)):
        return None
    side, kinds, (cbsz, abid, blgp) = int(found[4]), found[6], modifiers
    if found[3] == "f64" and (blgp or (side == 4 and cbsz)):
        return None
    lane, blocks = np.arange(64), 64 * result.count // side**2
    b_choices = [lane, lane % 32, lane % 32 + 32, (lane + 16) % 64, *(lane % 16 + 16 * n for n in range(4))]
    b_lanes = b_choices[blgp]
    a_lanes = lane if blocks == 1 else (lane // side >> cbsz << cbsz | abid % 2**cbsz) * side + lane % side
    first, second = kinds.split(".") if re.fullmatch(r"[fb][pf]8\.[fb][pf]8", kinds) else (kinds, kinds)
    decoders = _decoder(first, target), _decoder(second, target)
    run = d_run(get_target(target), found[3])
    return Product(side, blocks, run, decoders, result.scalar, a_lanes, b_lanes)


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    if not name.startswith(("mfma.", "wmma.")):
        return None
    # The last part of the name may have been taken for an overload's type.
    whole = str(at.callee).removeprefix("@llvm.amdgcn.")
    if not (found := _NAME.fullmatch(re.sub(r"(\.v\d+\w+|(?<=iu\d)\.i32|(?<=\.v8i32)\.i32)+$", "", whole))):
        return None
    if found[1] == "wmma":
        return _wmma(linker, found[6].removesuffix(".tied"), at)
    types, name = [operand.type for operand in at.operands], found[0]
    cbsz, abid, blgp = (immediate(at, place) for place in (3, 4, 5))
    if found[2]:  # with scales of constant 0, the compiler picks the unscaled instruction
        if max(cbsz, abid) > 1 or any(at.operands[place][1:] != (0,) for place in (6, 8)):
            raise Unsupported(f"{whole} with scales, or with floats of fewer than 8 bits")
        name = name.replace("f8f6f4", ".".join(("fp8", "bf8")[each] for each in (cbsz, abid)))
        cbsz = abid = blgp = 0
    if not (product := mfma(name, linker.target.name, at.type, (cbsz, abid, blgp))):
        return None
    known = of_intrinsic(linker.target.name, name)

    def multiply(waves: Waves, a: Value, b: Value, c: Value, *_: Value) -> Value:
        if known and known.is_inferred:
            waves.machine.log.assume(f"the layout of {known.name} on {known.target} is inferred", "relied on")
        return product(waves, at, bytes_of(a, types[0]), bytes_of(b, types[1]), c)

    return multiply


def _wmma(linker: Linker, kinds: str, at: Instruction) -> Handler | None:
    target, is_integer, lane = linker.target.name, kinds.startswith("iu"), np.arange(32)
    places = (1, 3, 4) if is_integer else (0, 1, 2)
    signs = [bool(immediate(at, place)) if is_integer else True for place in (0, 2)]
    first, second = (_decoder(kind, target, sign) for kind, sign in zip(kinds.split(".") * 2, signs))
    result, is_rdna3 = conversions.as_floats(linker, at.type).scalar, linker.target.family == "rdna3"
    if at.type.count * result.bits != 256 and (is_rdna3 or at.type.count != 8):
        return None  # it is for waves of 64
    clamps = is_integer and bool(immediate(at, 5))
    product = Product(
        16, 1, d_run(linker.target, "f32"), (first, second), result, lane, lane, is_rdna3, clamps
    )

    def multiply(waves: Waves, *given: Value) -> Value:
        a, b = (bytes_of(given[place], at.operands[place].type) for place in places[:2])
        c = given[places[2]]
        if at.type.count == 8:
            return product(waves, at, a, b, c)
        half = immediate(at, 3)  # each 16-bit result has one half of a register
        d = product(waves, at, a, b, moved(lambda bits: bits[..., half::2], c))
        return moved(lambda new, old: np.where(np.arange(16) % 2 == half, new.repeat(2, axis=3), old), d, c)

    return multiply
