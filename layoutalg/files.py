"""Naming a file, and writing one so that a failure or Ctrl-C leaves the old one in place."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from layoutalg.errors import LayoutError


@contextmanager
def atomic_writer(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only once the block has finished."""
    target = Path(path).resolve()
    draft = target.parent / f".{target.name}.{os.getpid()}.{threading.get_ident()}.tmp"
    try:
        if target.exists() and not target.is_file():  # /dev/stdout or a pipe must not be replaced
            with target.open("wb") as file:
                yield file
            return
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise LayoutError(f"cannot write {path}: {error.strerror}") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode())


def shown_path(path: str) -> str:
    """From the working folder, if the file is under it; one of CK's headers as it is included."""
    whole = Path(os.path.abspath(path))
    if whole.is_relative_to(Path.cwd()):
        return str(whole.relative_to(Path.cwd()))
    return re.sub(r".*/include/(?=ck(_tile)?/)", "", str(whole))
