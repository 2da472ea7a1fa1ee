"""Compiled text on disk. Losing it costs only time, so failing to read or write it is no error."""

import contextlib
import gzip
import hashlib
import os
import zlib
from pathlib import Path

from layoutalg.errors import LayoutError
from layoutalg.files import atomic_writer

MAX_BYTES = 2**31


def folder() -> Path:
    shared = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("LAYOUTALG_CACHE") or Path(shared, "layoutalg"))


def key_of(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()


def read(key: str) -> bytes | None:
    path = folder() / f"{key}.ll.gz"
    try:
        data = gzip.decompress(path.read_bytes())
    except (OSError, EOFError, zlib.error):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return data or None


def write(key: str, data: bytes) -> None:
    with contextlib.suppress(OSError, LayoutError):
        folder().mkdir(parents=True, exist_ok=True)
        with atomic_writer(folder() / f"{key}.ll.gz") as file:
            file.write(gzip.compress(data, compresslevel=1))
        _drop_least_recent()


def _drop_least_recent() -> None:
    entries = [(path.stat(), path) for path in folder().glob("*.ll.gz")]
    kept = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        kept += status.st_size
        if kept > MAX_BYTES:
            path.unlink()
