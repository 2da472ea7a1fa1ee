"""The hooks, run by pre-commit, and the example project, on CK's own headers."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.ck import ck_include, ck_root

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "project"
POLICY = "ck_tile/ops/gemm/pipeline/gemm_pipeline_agmem_bgmem_creg_v1_default_policy.hpp"
PROJECT = f"""
include = ["include"]

[[check]]
file = "{POLICY}"
function = "MakeALdsBlockDescriptor"
compiler = "none"
rows = [{{ kM = 128, kK = 32, ADataType = "half_t" }}]
"""


def git(folder, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    done = subprocess.run(
        ["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True
    )
    return done.stdout.strip()


def committed(folder):
    git(folder, "init", "-q")
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "All")
    return git(folder, "rev-parse", "HEAD")


@pytest.mark.parametrize("language", ["system", pytest.param("python", marks=pytest.mark.campaign)])
def test_the_hooks_pass_on_stock_ck_and_fail_on_a_planted_fault(tmp_path, language):
    """As `python`, pre-commit installs the package itself. As `system`, it takes this one."""
    hooks, ck, commands = (tmp_path / name for name in ("hooks", "ck", "bin"))
    shutil.copytree(ROOT / "layoutalg", hooks / "layoutalg", ignore=shutil.ignore_patterns("__pycache__"))
    for name in (".pre-commit-hooks.yaml", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, hooks)
    shutil.copytree(ck_include() / "ck_tile", ck / "include" / "ck_tile")
    shutil.copytree(
        ck_include() / "ck" / "tensor_operation" / "gpu" / "device", ck / "device", ignore=_but_layouts
    )
    listed = "".join(
        f"  - id: {name}\n    language: {language}\n" for name in ("layoutalg", "layoutalg-project")
    )
    (ck / ".pre-commit-config.yaml").write_text(
        f"repos:\n- repo: {hooks}\n  rev: {committed(hooks)}\n  hooks:\n{listed}"
    )
    committed(ck)
    commands.mkdir()
    (commands / "layoutalg").write_text(
        f'#!/bin/sh\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -m layoutalg "$@"\n'
    )
    (commands / "layoutalg").chmod(0o755)
    variables = os.environ | {
        "PRE_COMMIT_HOME": str(tmp_path / "home"),
        "PATH": f"{commands}:{os.environ['PATH']}",
    }
    variables.pop("PYTHONPATH", None)

    def run(*arguments):
        command = [sys.executable, "-m", "pre_commit", "run", "--verbose", *arguments]
        done = subprocess.run(command, cwd=ck, env=variables, capture_output=True, text=True)
        return done.returncode, done.stdout

    status, out = run("layoutalg", "--all-files")
    assert status == 0 and re.search(r"not checked for themselves: \d{3} templates", out), out
    (ck / "layoutalg.toml").write_text(PROJECT)
    git(ck, "add", "-A")
    status, out = run("--all-files")
    assert status == 0 and out.count("1 configuration: 1 proved") == 2, out
    git(ck, "commit", "-qm", "Check a policy")
    text = (header := ck / "include" / POLICY).read_text()
    header.write_text(text.replace("(kMPerBlock + 1) * 8", "(kMPerBlock - 1) * 8", 1))
    git(ck, "add", "-A")
    status, out = run()
    assert status == 1 and len(re.findall(rf"REFUTED  include/{POLICY}:\d+: .*injective", out)) == 2, out


def _but_layouts(_, names):
    return [name for name in names if not name.endswith("layout.hpp")]


@pytest.mark.campaign
def test_the_example_project_passes_and_is_not_done_twice(repository, monkeypatch):
    shutil.copytree(EXAMPLE, home := repository.root / EXAMPLE.relative_to(ROOT))
    (repository.root / "tests").symlink_to(ROOT / "tests")
    (home / "ck").symlink_to(ck_root())
    monkeypatch.chdir(home)
    status, out, _ = repository.check()
    assert status == 0 and "34 configurations: 33 proved, 1 refuted as expected" in out, out
    assert len(out.splitlines()) <= 24 and "without a compiler" not in out
    assert repository.check()[1].endswith("; 34 unchanged\n")
    with open("gemm.hpp", "a") as header:
        header.write("// edited\n")
    assert repository.check()[1].endswith("; 18 unchanged\n")
