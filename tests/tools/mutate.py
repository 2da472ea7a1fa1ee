"""Mutation testing of the prover's trusted files, on a copy of the project in a temporary folder.

    python -m tests.tools.mutate --seconds 600             a seeded sample of the mutants of every file
    python -m tests.tools.mutate sequent lattice:20        those of one file, or of one line

Each survivor is printed. One that could give a false proof needs a test. Needs `os.fork`.
"""

import argparse
import ast
import gc
import importlib
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, settings

ROOT = Path(__file__).parents[1]
CLAIMS = ["verify/test_claims.py"]
CERTIFICATES = ["verify/test_certificates.py", "-k", "not (process or whatever or window or time_limit)"]
TESTS = {
    "rules": ["proofs/test_lemmas.py", "-k", "rule"],
    "sequent": ["verify/test_sequent.py"],
    "proof": ["verify/test_sequent.py", "-k", "witness or incomplete"],
    "enumeration": ["verify/test_enumeration.py"],
    "lattice": ["verify/test_lattice.py"],
    "certificate": CERTIFICATES,
    "codec": CERTIFICATES,
    "claims": CLAIMS,
    "properties": CLAIMS,
    "index_type": CLAIMS,
    "mapping": CLAIMS,
}
SECONDS_EACH = 12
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


def deciding_nodes(node, is_in_function=False):
    """The nodes inside functions, less annotations and wording."""
    is_function = isinstance(node, ast.FunctionDef)
    if isinstance(node, ast.JoinedStr) or (is_function and node.name.startswith(WORDING)):
        return
    if is_in_function:
        yield node
    for child in node.body if is_function else ast.iter_child_nodes(node):
        if child is not getattr(node, "annotation", None):
            yield from deciding_nodes(child, is_in_function or is_function)


def mutants(name, source):
    """(file, line, description, mutated source)."""
    lines = source.encode().splitlines(keepends=True)
    for node in deciding_nodes(ast.parse(source)):
        for variant in variants(node):
            before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
            after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
            if isinstance(variant, ast.BoolOp) and len(variant.values) == 1:
                variant = variant.values[0]
            text = ast.unparse(variant)
            changed = (
                before.decode() + (text if isinstance(variant, ast.stmt) else f"({text})") + after.decode()
            )
            yield name, node.lineno, f"{ast.unparse(node)[:90]}  ->  {text[:90]}", changed


class QuickFirst:
    """A pytest plugin. Most mutants fall to a plain example, so random tests come last."""

    @staticmethod
    def pytest_collection_modifyitems(items):
        def is_random(item):
            names = set(item.function.__code__.co_names)
            return hasattr(item.function, "hypothesis") or not names.isdisjoint({"random", "given", "Case"})

        items.sort(key=is_random)


def passes(copy, name):
    """Runs the file's tests in a fork, which has the slow imports already but nothing of layoutalg."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    os.chdir(copy)
    sys.path.insert(0, str(copy))
    del sys.modules["tests"]
    sys.dont_write_bytecode = False
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)
    first, *rest = TESTS[name]
    os._exit(pytest.main(["-x", "--tb=no", "--assert=plain", f"tests/{first}", *rest], [QuickFirst]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("places", nargs="*", default=list(TESTS), metavar="FILE[:LINE]")
    parser.add_argument("--seconds", type=float, default=float("inf"))
    options = parser.parse_args()
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for module in ("numpy", "sympy", "hypothesis.strategies", "typer", "z3", "cvc5"):
        importlib.import_module(module)
    settings.register_profile("no shrinking", phases=[Phase.generate])  # the seeded profile inherits this
    settings.load_profile("no shrinking")
    gc.freeze()  # or each fork would copy all of memory to collect it
    end, counts = time.monotonic() + options.seconds, Counter()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for part in ("layoutalg", "proofs", "tests"):
            shutil.copytree(ROOT / part, copy / part)
        shutil.copy(ROOT / "pyproject.toml", copy)
        paths = {name: copy / "layoutalg" / "verify" / f"{name}.py" for name in TESTS}
        sources = {name: path.read_text("utf-8") for name, path in paths.items()}
        every = [mutant for name, source in sources.items() for mutant in mutants(name, source)]
        chosen = [m for m in every if m[0] in options.places or f"{m[0]}:{m[1]}" in options.places]
        for name in {tuple(TESTS[name]): name for name, *_ in chosen}.values():
            if not passes(copy, name):
                sys.exit(f"the tests of {name}.py fail without any mutation")
        random.Random(0).shuffle(chosen)
        for stamp, (name, line, description, changed) in enumerate(chosen):
            if time.monotonic() > end:
                break
            paths[name].write_text(changed, "utf-8")
            os.utime(paths[name], (stamp, stamp))  # so that no cached bytecode fits
            survives = passes(copy, name)
            paths[name].write_text(sources[name], "utf-8")
            counts["survived" if survives else "killed"] += 1
            if survives:
                print(f"{name}:{line}  {description}", flush=True)
    print(f"{counts.total()} of {len(chosen)} mutants tried: {counts['survived']} survived")


if __name__ == "__main__":
    main()
