"""Holding a lifted program against the emulator, which reads the same compiled code in its own way."""

import dataclasses

import numpy as np

from layoutalg.expr.conditions import TRUE, all_of
from layoutalg.expr.evaluate import Evaluator
from layoutalg.expr.terms import Substitution, Symbol, entries_in, lookup
from layoutalg.program import interpreter, ir, rewrite


def size(name):
    return Symbol.size(name, None).expr


def at_sizes(programs, sizes):
    """The one case that these sizes are in, with them filled in."""
    values = Substitution({size(name).atom: value for name, value in sizes.items()})
    (program,) = [each for each in programs if all_of(each.assumptions).substitute(values) is TRUE]
    return rewrite.substituted(program, values)


def broken_claims(program, arrays=None):
    """Of a program with known sizes: those that fail for some thread in some round."""
    broken, tables = [], {}
    for atom, name in entries_in(rewrite.body_atoms(program)).items():
        tables[atom] = lookup(tuple(arrays[name].tolist()), atom.left.substitute(tables))
    for claim, loops in program.statements():
        if isinstance(claim, ir.Narrowing | ir.Obligation):
            if isinstance(claim, ir.Narrowing):
                holds = (claim.value >= -(2 ** (claim.bits - 1))) & (claim.value < 2 ** (claim.bits - 1))
            else:
                holds = claim.condition
            fails = (claim.guard & ~holds).substitute(tables)
            lengths = dict(zip((*ir.BLOCK, ir.THREAD), (*program.grid, program.block)))
            lengths |= {loop.counter: loop.count for loop in loops}
            used = [symbol for symbol in lengths if symbol in fails.symbols]
            axes = np.ix_(*(np.arange(max(lengths[symbol], 0)) for symbol in used))
            at = Evaluator({symbol: axis.astype(object) for symbol, axis in zip(used, axes)})
            if min(lengths.values()) > 0 and np.any(at.holds(fails)):
                broken.append(claim)
    return broken


def interpreted(program, arrays):
    copies = {name: array.copy() for name, array in arrays.items()}
    interpreter.run(dataclasses.replace(program, assumptions=()), copies)
    return copies


def require_agreement(launch, programs, sizes, arrays):
    """The program's claims hold at these sizes, and it leaves what the emulator does."""
    program = at_sizes(programs, sizes)
    assert not broken_claims(program, arrays)
    wanted = {name: array.copy() for name, array in arrays.items()}
    run = launch.subs(sizes).run(**wanted)
    assert not run.faults, run
    assert (program.grid, program.block) == (run.grid, np.prod(run.block))
    for name, array in interpreted(program, arrays).items():
        np.testing.assert_array_equal(array, wanted[name], f"{name} at {sizes}")
    return run
