"""Keeping preprocessed text for as long as the preprocessor would give it again."""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress

from layoutalg.cpp.compiler import cache

# A file that changed this shortly before it was read may change again and keep its time.
_FINE_TICK, _COARSE_TICK = 20_000_000, 2_000_000_000


def _signature(file: str) -> list[int]:
    status = os.stat(file)
    return [status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino]


def rivals(folders: Iterable[str], files: Collection[str]) -> list[str]:
    """All that an #include of one of the files could find, starting from the folders or from any of them."""
    names = {name for file in files for name in file.split(os.sep)}
    pending, found = sorted({*folders, *map(os.path.dirname, files)}), set()
    seen = set(map(os.path.realpath, pending))
    for folder in pending:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (each for each in entries if each.name in names):
                found.add(entry.path)
                if entry.is_dir() and (real := os.path.realpath(entry.path)) not in seen:
                    seen.add(real)
                    pending.append(entry.path)
    return sorted(found)


def are_older(files: Iterable[str], started: int) -> bool:
    changes = (os.stat(file).st_ctime_ns for file in files)
    return all(changed + (_FINE_TICK if changed % 10**9 else _COARSE_TICK) < started for changed in changes)


def keep(key: str, text: bytes, folders: Iterable[str], files: Collection[str], started: int) -> None:
    """`files` were read after `started`, a `time.time_ns()`."""
    with suppress(OSError):
        signatures = {file: _signature(file) for file in files}
        if are_older(files, started):
            cache.write(key, json.dumps([signatures, rivals(folders, files)]).encode() + b"\n" + text)


def kept(key: str, folders: Iterable[str]) -> bytes | None:
    """None if a file has changed, or a new one might hide it."""
    head, _, text = (cache.read(key) or b"").partition(b"\n")
    with suppress(OSError, ValueError, TypeError, AttributeError):
        signatures, seen = json.loads(head)
        is_same = all(_signature(file) == signature for file, signature in signatures.items())
        if is_same and rivals(folders, signatures) == seen:
            return text
    return None
