"""Every example in the README and the manual runs, and every link leads somewhere."""

import doctest
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.ck import ck_root

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TUTORIAL, TUTORIAL_FILES = ROOT / "docs" / "tutorial.md", ROOT / "docs" / "examples" / "tutorial"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_session(text):
    for command, *shown in (part.splitlines() for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]):
        program, *arguments = shlex.split(command)
        assert program == "layoutalg"
        # The examples' verdicts must not depend on how busy the machine is.
        arguments += ["--timeout", "300"] * (arguments[0] == "check")
        done = subprocess.run([sys.executable, "-m", program, *arguments], capture_output=True, text=True)
        output = done.stdout + done.stderr
        assert "Traceback" not in output and (shown or done.returncode == 0), output
        at = 0
        for expected in (piece.strip() for line in shown for piece in line.split("...")):
            assert expected in output[at:], f"{command}\nlacks: {expected}\n{output}"
            at = output.index(expected, at)


def apply_edit(text):
    name, old, new = re.fullmatch(r"--- (.*)\n-(.*\n)\+(.*\n)", text).groups()
    source = Path(name).read_text()
    assert source.count(old) == 1
    Path(name).write_text(source.replace(old, new))


def compiles_ck(page):
    return bool(re.search(r"^\$ .* ck/include", page.read_text(), re.MULTILINE))


def is_slow(page):
    return compiles_ck(page) or page.name == "verifying-kernels.md"


@pytest.mark.parametrize(
    "page", [pytest.param(p, id=p.name, marks=[pytest.mark.campaign] * is_slow(p)) for p in PAGES]
)
def test_examples(page, tmp_path, monkeypatch):
    for folder in ("docs", "proofs", "tests/formats"):  # a copy, since examples may write files
        shutil.copytree(ROOT / folder, tmp_path / folder)
    if page == TUTORIAL:
        shutil.copytree(TUTORIAL_FILES, tmp_path, dirs_exist_ok=True)
    if compiles_ck(page):
        (tmp_path / "ck").symlink_to(ck_root())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    names = {"__name__": "example"}
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text())):
        if language == "python":
            (source := tmp_path / f"example_{number}.py").write_text(text)
            exec(compile(text, source, "exec"), names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, str(page), 0)
            outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, clear_globs=False)
            assert not outcome.failed
            names = example.globs
        elif language == "console":
            run_session(text)
        elif language == "diff":
            apply_edit(text)


def test_the_tutorial_quotes_its_files_whole():
    quoted = [
        text for language, text in BLOCK.findall(TUTORIAL.read_text()) if language not in ("console", "diff")
    ]
    names = ("my_gemm.hpp", "reference.py", "layoutalg.toml")
    assert quoted == [(TUTORIAL_FILES / name).read_text() for name in names]


@each_page
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor
