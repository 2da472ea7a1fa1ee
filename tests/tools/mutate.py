"""Mutation testing of the trusted code, on a copy of the project in a temporary folder.

    python -m tests.tools.mutate --sample 100 --seed 1         some of the mutants of every file
    python -m tests.tools.mutate expr kernel/races lattice:20   those of a folder, of a file, or of a line

The tests run once to show which functions each calls. A mutant then meets the quickest of those that call its
function. Each survivor is printed, and one that could give a false proof needs a test. Needs `os.fork`.
"""

import argparse
import ast
import gc
import importlib
import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings

ROOT = Path(__file__).parents[2]
FOLDERS = ("layoutalg/verify/trusted", "layoutalg/expr")
TESTS = (*FOLDERS, "tests/expr", "tests/verify", "tests/checks", "tests/proofs/test_lemmas.py")
MOST_BYTES = 4 * 10**9
PAIRS = [
    *[("Lt", "LtE"), ("Gt", "GtE"), ("Eq", "NotEq"), ("In", "NotIn"), ("Is", "IsNot"), ("Add", "Sub")],
    *[("And", "Or"), ("BitAnd", "BitOr"), ("FloorDiv", "Mod")],
    *[("all", "any"), ("min", "max"), ("all_of", "any_of"), ("TRUE", "FALSE")],
]
OPPOSITE = dict(PAIRS) | {b: a for a, b in PAIRS}
WORDING = ("explain", "tell", "fault", "tier", "_wording", "__repr__")  # functions that decide nothing


def variants(node):
    """What may stand in place of a node."""

    def opposite(operator):
        return getattr(ast, OPPOSITE[type(operator).__name__])()

    if isinstance(node, ast.Compare) and type(node.ops[0]).__name__ in OPPOSITE:
        yield ast.Compare(node.left, [opposite(node.ops[0]), *node.ops[1:]], node.comparators)
    match node:
        case ast.BoolOp(operator, values):
            yield from (ast.BoolOp(operator, values[:n] + values[n + 1 :]) for n in range(len(values)))
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            yield from (left, right)
        case ast.BinOp(left, operator, right) if type(operator).__name__ in OPPOSITE:
            yield ast.BinOp(left, opposite(operator), right)
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Constant(bool(flag)):
            yield ast.Constant(not flag)
        case ast.Constant(int(number)):
            yield ast.Constant(number + 1)
        case ast.Name(name) if name in OPPOSITE:
            yield ast.Name(OPPOSITE[name])
        case ast.Raise() | ast.AugAssign() | ast.Expr(ast.Call() | ast.Yield() | ast.YieldFrom()):
            yield ast.Pass()
        case ast.List(items, ast.Load()) if len(items) > 1:
            yield from (ast.List(items[:n] + items[n + 1 :]) for n in range(len(items)))


def deciding_nodes(node, function=None):
    """The nodes inside functions, each with its function's name, less annotations and wording."""
    is_function = isinstance(node, ast.FunctionDef)
    if isinstance(node, ast.JoinedStr) or (is_function and node.name.startswith(WORDING)):
        return
    if function:
        yield node, function
    for child in node.body if is_function else ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from deciding_nodes(child, node.name if is_function else function)


class Mutant(NamedTuple):
    file: str
    function: str
    node: ast.AST
    variant: ast.AST

    @property
    def text(self):
        is_lone = isinstance(self.variant, ast.BoolOp) and len(self.variant.values) == 1
        return ast.unparse(self.variant.values[0] if is_lone else self.variant)

    def is_in(self, place):
        name, _, line = place.partition(":")
        is_in_file = f"/{name.removesuffix('.py').strip('/')}/" in f"/{self.file.removesuffix('.py')}/"
        return is_in_file and line in ("", str(self.node.lineno))

    def applied_to(self, source):
        lines, node = source.encode().splitlines(keepends=True), self.node
        before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
        after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
        text = self.text if isinstance(self.variant, ast.stmt) else f"({self.text})"
        return before.decode() + text + after.decode()

    def __str__(self):
        return f"{self.file}:{self.node.lineno}  {ast.unparse(self.node)[:90]}  ->  {self.text[:90]}"


def mutants(root):
    for path in sorted(path for folder in FOLDERS for path in (root / folder).rglob("*.py")):
        for node, function in deciding_nodes(ast.parse(path.read_text("utf-8"))):
            for variant in variants(node):
                yield Mutant(path.relative_to(root).as_posix(), function, node, variant)


class Survey:
    """A pytest plugin that notes the time and the calls of each test that passes."""

    def __init__(self, copy):
        self.copy, self.tests, self.called = copy, {}, set()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        self.called, start = set(), time.process_time()
        note = self.called.add
        sys.settrace(lambda frame, *_: note((frame.f_code.co_filename, frame.f_code.co_name)))
        self.tests[item.nodeid] = None
        result = yield
        sys.settrace(None)
        if item.nodeid in self.tests:
            own = [(file.removeprefix(f"{self.copy}/"), name) for file, name in self.called]
            calls = [f"{file}:{name}" for file, name in own if file.startswith(FOLDERS)]
            self.tests[item.nodeid] = time.process_time() - start, calls
        return result

    def pytest_runtest_logreport(self, report):
        if not report.passed:
            self.tests.pop(report.nodeid, None)

    def pytest_sessionfinish(self):
        (self.copy / "survey.json").write_text(json.dumps(self.tests), "utf-8")


class Only:
    """A pytest plugin that runs these tests, in this order."""

    def __init__(self, tests):
        self.tests = tests

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        by_name = {item.nodeid: item for item in items}
        items[:] = [by_name[name] for name in self.tests if name in by_name]


def status_of(copy, arguments, plugin, seconds=0):
    """Runs pytest in a fork, which has the slow imports already but nothing of layoutalg."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        os.chdir(copy)
        sys.path.insert(0, str(copy))
        os.environ["PYTHONPATH"] = str(copy)
        del sys.modules["tests"], sys.modules["tests.tools"]
        sys.dont_write_bytecode = False
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, resource.getrlimit(resource.RLIMIT_AS)[1]))
        signal.setitimer(signal.ITIMER_PROF, seconds)
        os._exit(pytest.main(["--tb=no", "--assert=plain", *arguments], [plugin]))
    finally:
        os._exit(1)  # the parent alone goes on, and removes the copy


def tests_for(mutant, survey, seconds):
    """Those that call its function: first from files that are named after its own, and else the quickest."""
    own = Path(mutant.file).stem
    calling = [name for name, (_, calls) in survey.items() if f"{mutant.file}:{mutant.function}" in calls]
    for name in sorted(calling, key=lambda name: (own not in name.split("::")[0], survey[name][0])):
        if seconds > 0:
            seconds -= survey[name][0]
            yield name


def fate(copy, mutant, tests, seconds, stamp):
    if not tests:
        return "not called"
    path, files = copy / mutant.file, sorted({name.split("::")[0] for name in tests})
    source = path.read_text("utf-8")
    path.write_text(mutant.applied_to(source), "utf-8")
    os.utime(path, (stamp, stamp))  # so that no cached bytecode fits
    status = status_of(copy, ["-x", *files], Only(tests), seconds)
    path.write_text(source, "utf-8")
    if status in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        return "survived"
    return "hung" if status == -signal.SIGPROF else "killed"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("places", nargs="*", default=FOLDERS, metavar="FOLDER | FILE[:LINE]")
    parser.add_argument("--sample", type=int, help="how many mutants to try; the default is all")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=20, help="of tests, for each mutant")
    parser.add_argument("--tests", nargs="+", default=TESTS)
    options = parser.parse_args()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for module in ("numpy", "sympy", "hypothesis.strategies", "typer", "z3", "cvc5"):
        importlib.import_module(module)
    settings.register_profile("no shrinking", phases=[Phase.generate])  # the seeded profile inherits this
    settings.load_profile("no shrinking")
    with tempfile.TemporaryDirectory() as folder:
        copy, counts = Path(folder).resolve(), Counter()
        for part in ("layoutalg", "proofs", "tests", "docs"):
            shutil.copytree(ROOT / part, copy / part, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        chosen = [mutant for mutant in mutants(copy) if any(map(mutant.is_in, options.places))]
        if not chosen:
            parser.error(f"there is no mutant in {' or '.join(options.places)}")
        random.Random(options.seed).shuffle(chosen)
        gc.freeze()  # or each fork would copy all of memory to collect it
        if status_of(copy, options.tests, Survey(copy)):
            print("Some tests fail without any mutation, and are left out.", flush=True)
        survey = json.loads((copy / "survey.json").read_text("utf-8"))
        for stamp, mutant in enumerate(chosen[: options.sample]):
            tests = [*tests_for(mutant, survey, options.seconds)]
            patience = 10 + 2 * sum(survey[name][0] for name in tests)
            counts[outcome := fate(copy, mutant, tests, patience, stamp)] += 1
            if outcome != "killed":
                print(f"{outcome}: {mutant}", flush=True)
    tally = ", ".join(
        f"{counts[outcome]} {outcome}" for outcome in ("killed", "hung", "survived", "not called")
    )
    print(f"{counts.total()} of {len(chosen)} mutants tried: {tally}")


if __name__ == "__main__":
    main()
