import json
import time

import pytest

from layoutalg.cli.main import main


class Repository:
    def __init__(self, root, capture):
        self.root, self._capture = root, capture

    def write(self, **files):
        """A name's last `_` is its dot, and `__` a folder."""
        for name, text in files.items():
            path = self.root / ".".join(name.replace("__", "/").rsplit("_", 1))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        time.sleep(0.03)  # what changed within a tick of being read is not kept

    def check(self, *arguments):
        status = main(["check", *map(str, arguments)])
        return status, *self._capture.readouterr()

    def document(self, *arguments, output_format="json"):
        status, out, _ = self.check(*arguments, "--format", output_format)
        return status, json.loads(out)


@pytest.fixture
def repository(tmp_path, monkeypatch, capfd):
    (root := tmp_path / "repository").mkdir()
    (root / ".git").mkdir()
    monkeypatch.chdir(root)
    return Repository(root, capfd)
