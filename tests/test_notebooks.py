"""The notebooks assert what their text claims, so running them checks it."""

import json
import sys
from pathlib import Path

import pytest

NOTEBOOKS = sorted((Path(__file__).parents[1] / "docs" / "notebooks").glob("*.ipynb"))


@pytest.fixture
def kernel_name(tmp_path, monkeypatch):
    """A kernel on this interpreter, whichever others the user has registered."""
    folder = tmp_path / "kernels" / "layoutalg"
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (folder / "kernel.json").write_text(json.dumps({"argv": command, "language": "python"}))
    for variable in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path))
    return folder.name


def test_the_manual_links_every_notebook():
    manual = (NOTEBOOKS[0].parents[1] / "pictures.md").read_text(encoding="utf-8")
    assert [path.name for path in NOTEBOOKS if f"(notebooks/{path.name})" not in manual] == []


@pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=[pytest.mark.campaign] * ("cpp" in p.stem)) for p in NOTEBOOKS]
)
def test_a_notebook_runs_and_draws(path, kernel_name):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit notebooks without outputs"
    nbclient.execute(notebook, cwd=str(path.parent), kernel_name=kernel_name, timeout=300)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    # Jupyter reports a failure inside `_repr_html_` as an output and goes on.
    assert [
        output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"
    ] == []
    pages = [output.get("data", {}).get("text/html", "") for output in outputs]
    assert sum("<svg" in page for page in pages) >= (1 if "cpp" in path.stem else 3)
