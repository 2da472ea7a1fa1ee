"""Holds what layoutalg says of a sketch against what the simulator finds."""

import itertools
import json
import random
import runpy
import tempfile
from pathlib import Path

import numpy as np

import layoutalg as la
from layoutalg.expr.budget import Budget
from layoutalg.verify.trusted.replay import replay
from tests.support.random_kernels import small_sizes
from tests.support.simulator import HARMLESS, Simulation, evaluate
from tests.support.sketches import source

UNDEFINED_AFTER = {"out of bounds", "unwritten read", "race", "lds race"}
CONFIRMED_BY = {
    "in_bounds": {"out of bounds"},
    "barriers": {"divergent barrier"},
    "lds_race_free": {"lds race"},
    "lds_written_first": {"unwritten read", "other type", "out of bounds"},
    "race_free": {"race", "overwritten race"},
    "outputs_written": {"missing output", "needless output"},
    "nothing_else_written": {"stray write"},
    "overhang": {"overhang"},
    "vector_safe": {"unsafe vector"},
    "result": {"wrong output", "stray write", *UNDEFINED_AFTER},
}
_LIMITS_OF_TRACING = ("may run no round",)
_ORDERED = {"in_bounds", "barriers"}
RESTS_ON = {
    "in_bounds": set(),
    "barriers": set(),
    "lds_race_free": {*_ORDERED, "lds_written_first"},
    "lds_written_first": {*_ORDERED, "lds_race_free"},
    "outputs_written": {"in_bounds"},
    "nothing_else_written": {*_ORDERED, "lds_race_free"},
}


def spread(sketch, given=None):
    """Sizes that meet what the user assumed. Each small value of each symbol is among them."""
    values = small_sizes(sketch.step or sketch.threads * sketch.each, 7 if sketch.threads < 32 else 3)
    values |= {name: [value] for name, value in (sketch.known | dict(given or {})).items()}
    fitting = [dict(zip(values, sizes)) for sizes in itertools.product(*values.values())]
    fitting = [sizes for sizes in fitting if all(evaluate(test, sizes) for test in sketch.assumptions)]
    chosen, seen = fitting[:1] + fitting[1:][-1:], set()
    for sizes in random.Random(0).sample(fitting, len(fitting)):
        if sizes not in chosen and not seen >= set(sizes.items()):
            chosen.append(sizes)
            seen |= set(sizes.items())
    return chosen


def simulations(sketch, sizes, seed=0):
    """One for each of several tables, if the sketch has a table."""
    rows = sizes["m"]
    tables = [range(1, rows + 1), range(rows - 1, -1, -1), *([row] * rows for row in range(rows + 1))]
    for table in tables if "table" in sketch.buffers else [()]:
        yield Simulation(sketch, sizes, list(table), seed)


def _disagreements_of_a_run(sketch, launch, setting):
    for sizes in spread(sketch)[1:3] or spread(sketch):
        simulation = next(simulations(sketch, sizes))
        if simulation.faults.keys() & {"race", "lds race", "unwritten read", "other type"}:
            continue
        arrays = {name: array[:, 0].astype(np.float32) for name, array in simulation.before.items()}
        tables = {"table": np.array(simulation.table, np.int32)} if simulation.table else {}
        stops = simulation.faults.keys() & {"out of bounds", "divergent barrier"}
        try:
            known = launch.subs({name: sizes[name] for name in sizes.keys() - sketch.known.keys()})
        except la.LayoutError:  # a view cannot exist at these sizes
            continue
        try:
            with np.errstate(all="ignore"):
                known.run(**arrays, **tables, **setting)
        except la.LayoutError as error:
            if not stops:
                yield f"at {sizes} the run stops for no reason: {error}"
            continue
        if stops:
            yield f"at {sizes} the run passes over {stops}"
        for name, array in arrays.items():
            expected = simulation.after[name][:, 0]
            is_exact = np.abs(expected) < 2**24  # and defined
            if not stops and not np.array_equal(array[is_exact], expected[is_exact]):
                yield f"at {sizes} the run leaves {array} in {name}, and not {expected}"


def _disagreements_of_proofs(sketch, report):
    """A requirement that is proved must hold even if the kernel is not, given those that it rests on."""
    requirements = [f for f in report.findings if f.role == "requirement"]
    open_names = {f.name for f in requirements if f.status != "proved"}
    proved = {f.name for f in requirements} - open_names
    excluded = {
        kind
        for name, rests_on in RESTS_ON.items()
        if name in proved and not open_names & rests_on
        for kind in CONFIRMED_BY[name] - HARMLESS
    }
    for simulation in (each for sizes in spread(sketch) for each in simulations(sketch, sizes)):
        if harm := {kind: case for kind, case in simulation.harm.items() if report or kind in excluded}:
            yield f"FALSE PROOF: at {simulation.sizes} the simulator finds {harm}"
            return
    if report and not report.certificate:
        yield "a proof comes without a certificate"
    for record in json.loads(report.certificate.to_json())["certificates"] if report.certificate else ():
        if not (verdict := replay(record, Budget())):
            yield f"the certificate does not replay: {verdict}"


def _disagreements_of_a_refutation(sketch, report):
    refuted = [f for f in report.findings if f.role == "requirement" and f.status == "refuted"]
    kinds = [f for f in refuted if f.name in CONFIRMED_BY]
    if not kinds:
        yield f"refuted only by {[f.name for f in refuted]}, which the simulator cannot confirm"
    for finding in kinds:
        given, found = finding.counterexample.sizes if finding.counterexample else {}, set()
        seeds = range(20 if finding.name == "result" else 1)  # an element seldom decides a long maximum
        tries = itertools.product(seeds, spread(sketch, given))
        for simulation in (each for seed, sizes in tries for each in simulations(sketch, sizes, seed)):
            found |= simulation.faults.keys()
            if found & CONFIRMED_BY[finding.name]:
                break
        else:
            yield f"FALSE REFUTATION of {finding.name}: at {given} the simulator finds only {sorted(found)}"


def trial(sketch, check=la.check):
    """(the status, or "refused"; the disagreements). A refusal needs damage, or a limit of tracing."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sketch.py")
        path.write_text(source(sketch), "utf-8")
        try:
            names = runpy.run_path(str(path))
            launch, setting = names["launch"], names["setting"]
            launch.program(**setting)
        except la.LayoutError as error:
            is_excused = sketch.faults or any(limit in str(error) for limit in _LIMITS_OF_TRACING)
            return "refused", [] if is_excused else [f"a right kernel is refused: {error}"]
        report = check(launch, **setting)
        wrong = [*_disagreements_of_a_run(sketch, launch, setting)]
    wrong += _disagreements_of_proofs(sketch, report)
    if report.status == "refuted":
        wrong += _disagreements_of_a_refutation(sketch, report)
    return report.status.value, wrong
