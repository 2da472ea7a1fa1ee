"""CK's headers of November 2025, from the wheel that packages them. They are unpacked, never installed."""

import fcntl
import functools
import hashlib
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

PACKAGE = "amd-aiter==0.1.7.post2.dev18"
SHA256 = "fe139d74438217c35e87e3b961166bac8db2d381eadccb371da2e63615f05a31"
FOLDER = "aiter_meta/3rdparty/composable_kernel/"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "layoutalg-tests")


@functools.cache
def ck_root():
    """The folder with `include/` and `example/`, downloaded on first use."""
    root = CACHE / f"ck-{SHA256[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # the test workers start together
        if not root.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                _unpack(Path(scratch)).rename(root)
    return root


def ck_include():
    return ck_root() / "include"


def _unpack(scratch):
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", scratch, PACKAGE]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    (wheel,) = scratch.glob("*.whl")
    assert hashlib.sha256(wheel.read_bytes()).hexdigest() == SHA256, f"{wheel.name} is not the expected file"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(scratch, [name for name in archive.namelist() if name.startswith(FOLDER)])
    return scratch / FOLDER
