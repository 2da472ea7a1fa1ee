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
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{target.name}.{os.getpid()}.{threading.get_ident()}.tmp"
    try:
        # /dev/stdout or a pipe must not be replaced, and a loop of links fails to open.
        if target.is_symlink() or (os.path.exists(path) and not os.path.isfile(path)):
            with open(path, "wb") as file:
                yield file
            return
        try:
            with draft.open("wb") as file:
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LayoutError(f"cannot write {path}: {error.strerror}") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text.encode())


def shown_path(path: str) -> str:
    """From the working folder, if the file is under it; one of CK's headers as it is included.

    Any other is given from the working folder too, unless the two have only the root in common.
    """
    whole = Path(os.path.abspath(path))
    if whole.is_relative_to(Path.cwd()):
        return str(whole.relative_to(Path.cwd()))
    if (included := re.sub(r".*/include/(?=ck(_tile)?/)", "", str(whole))) != str(whole):
        return included
    return os.path.relpath(whole) if whole.parts[:2] == Path.cwd().parts[:2] else str(whole)
