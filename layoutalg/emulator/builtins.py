"""Finding the handler of an intrinsic, and those that are about memory, ids and waiting."""

from __future__ import annotations

import re
from collections.abc import Callable

import numpy as np

from layoutalg.emulator import (
    addresses,
    arithmetic,
    atomics,
    buffers,
    conversions,
    lanes,
    matrix,
    memory,
    unset,
)
from layoutalg.emulator.batch import both
from layoutalg.emulator.code import Linker
from layoutalg.emulator.handlers import Handler, bytes_of, computed, immediate, nothing, pointer
from layoutalg.emulator.unset import Value
from layoutalg.emulator.waits import wait_counts
from layoutalg.emulator.waves import Waves
from layoutalg.llvm import intrinsics, values
from layoutalg.llvm.syntax import Instruction, Text, Unsupported
from layoutalg.targets import gaps

_HINTS = re.compile(
    r"llvm\.(dbg\..*|lifetime\.end|invariant\..*|experimental\.noalias\.scope\.decl|stackrestore|prefetch|"
    r"donothing|fake\.use|sideeffect|amdgcn\.(sched\..*|iglp\.opt|wave\.barrier|s\.(nop|sleep|setprio|"
    r"wait\.(storecnt|expcnt|kmcnt|samplecnt|bvhcnt))))"
)
_CLOCKS = ("s.memrealtime", "s.memtime", "readcyclecounter", "readsteadycounter")
_ATOMICS = re.compile(
    r"llvm\.amdgcn\.(?:global|flat|ds)\.(?:atomic\.)?(fadd|fmin|fmax)|llvm\.amdgcn\.atomic\.(inc|dec)"
)


def handler(linker: Linker, name: str, at: Instruction, is_used: bool) -> Handler | None:
    """By the name without its types."""
    if _HINTS.fullmatch(name):
        return nothing
    if function := intrinsics.intrinsic(name, at):
        return lambda waves, *given: computed(waves, at, function, given)
    if found := _ATOMICS.fullmatch(name):
        flat, operation = pointer(at, 0), found[1] or f"u{found[2]}_wrap"
        type = conversions.as_floats(linker, at.type) if found[1] else at.type
        return lambda waves, to, value, *_: atomics.update(
            waves, at, flat(to), operation, type, [value], is_used
        )
    short = name.removeprefix("llvm.").removeprefix("amdgcn.")
    if name.startswith("llvm.amdgcn."):
        if gap := gaps.unmodelled(linker.target, short):
            raise Unsupported(gap)
        for family in (buffers, lanes, matrix, conversions, arithmetic):
            handle: Callable[..., Handler | None] = family.handler
            if made := handle(linker, short, at, is_used):
                return made
    if not name.startswith(("llvm.", "__layoutalg_")):
        return None
    if short == "read_register":
        return _register(linker, at)
    return _general(short, at) or _identity(short, at) or _waiting(linker, short, at)


def _general(name: str, at: Instruction) -> Handler | None:
    if re.fullmatch(r"mem(cpy|move|set)(\.inline)?", name):
        return _block_operation(name, at)
    if name == "lifetime.start":
        flat = pointer(at, -2)

        def begin(waves: Waves, *given: Value) -> None:
            if variable := memory.variable_at(waves, flat(given[-1]), 0):
                variable.forget(waves.mask)

        return begin
    if name == "assume":
        return lambda waves, holds: waves.fault(
            "undefined",
            at,
            both(waves.mask, np.array(unset.bits_of(holds) == 0, ndmin=4) & ~unset.threads_of(holds)),
            "an assumption given to the compiler is false",
            "reaches it",
        )
    if name in ("is.constant", "stacksave"):
        return lambda *_: 0
    if name == "objectsize":
        return lambda waves, place, is_least, *_: 0 if is_least else 2**at.type.bits - 1
    if name in ("is.shared", "is.private"):
        aperture = (addresses.LDS if name == "is.shared" else addresses.VARIABLES) >> 32
        return lambda waves, place: computed(
            waves, at, lambda bits: values.wrapped((bits >> 32 == aperture) * 1, 1), [place]
        )
    if name in _CLOCKS:
        return _clock
    return None


def _register(linker: Linker, at: Instruction) -> Handler | None:
    """The optimiser turns a vote that every lane agrees to into a read of exec."""
    named = at.operands[0]
    if isinstance(named, Text) and linker.module.debug.node(named.data.decode()).items == ('!"exec"',):
        return lambda waves, _: lanes.ballot(waves, 1, at.type)
    return None


def _clock(waves: Waves) -> Value:
    """Kernels seed their random rounding with it, and a run must be repeatable."""
    waves.machine.log.assume("the clock always reads the same")
    return 0x9E3779B9


def _block_operation(name: str, at: Instruction) -> Handler:
    to_flat, from_flat = pointer(at, 0), None if "set" in name else pointer(at, 1)

    def operate(waves: Waves, to: Value, source: Value, length: Value, *_: Value) -> None:
        def on(count: int) -> None:
            if from_flat:
                memory.copy(waves, at, to_flat(to), from_flat(source), count)
            else:
                memory.fill(waves, at, to_flat(to), bytes_of(source, at.operands[1].type), count)

        lengths, mask = waves.needed(length, at, "a length"), waves.mask
        if isinstance(lengths, int):
            return on(lengths)
        active = both(mask, np.ones(lengths.shape, bool))
        for count in np.unique(np.broadcast_to(lengths, active.shape)[active]):
            waves.mask = active & (lengths == count)
            on(int(count))
        waves.mask = mask

    return operate


def _identity(name: str, at: Instruction) -> Handler | None:
    if found := re.fullmatch(r"work(item|group)\.id\.([xyz])", name):
        axis = "xyz".index(found[2])
        return lambda waves: waves.batch.thread_id(axis) if found[1] == "item" else waves.batch.block_id(axis)
    if name == "__layoutalg_block_length":
        return lambda waves, axis: waves.batch.grid.threads[axis]
    if name == "__layoutalg_grid_length":
        return lambda waves, axis: waves.batch.grid.blocks[axis]
    if name == "__layoutalg_count_in_block":
        return lambda waves, vote: lanes.count_in_block(waves, at, vote)
    if name == "wavefrontsize":
        return lambda waves: waves.batch.shape[2]
    if name == "wave.id":
        return lambda waves: values.shared(waves.batch.threads[:, :, :1] // waves.batch.shape[2])
    return None


def _waiting(linker: Linker, name: str, at: Instruction) -> Handler | None:
    if name.startswith("s.wait") and (
        counts := wait_counts(linker.target.name, name.replace(".", "_"), immediate(at, 0))
    ):
        return lambda waves, _: waves.waits.wait_for(counts, waves.mask)
    if name == "s.barrier.signal":
        if gap := gaps.unmodelled_barrier(linker.target, immediate(at, 0)):
            raise Unsupported(gap)
        return lambda waves, _: setattr(waves, "has_signalled", True)
    return None
