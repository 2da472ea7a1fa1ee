import ast
import random
import subprocess
import sys

from tests.tools.mutate import FOLDERS, ROOT, mutants


def test_every_trusted_file_with_a_function_has_mutants():
    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")]
    deciding = {
        path for path in files if " if " in path.read_text("utf-8") and "def " in path.read_text("utf-8")
    }
    assert len(deciding) > 30
    assert deciding <= {ROOT / mutant.file for mutant in mutants(ROOT)}


def test_a_mutant_is_other_python():
    for mutant in random.Random(0).sample([*mutants(ROOT)], 50):
        source = (ROOT / mutant.file).read_text("utf-8")
        assert ast.dump(ast.parse(mutant.applied_to(source))) != ast.dump(ast.parse(source)), mutant


def test_mutants_are_killed_only_by_tests_that_call_them():
    def summary(place):
        options = [place, "--sample", "4", "--tests", "tests/expr/test_parse.py"]
        command = [sys.executable, "-m", "tests.tools.mutate", *options]
        return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout

    assert " 0 killed, 0 hung, 0 survived, 4 not called" in summary("lattice")
    assert " 0 killed" not in summary("expr/parse")
