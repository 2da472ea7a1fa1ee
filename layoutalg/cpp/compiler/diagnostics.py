"""Pages of clang's output, cut to its first error and the line of the user's file that led to it."""

import linecache
import os
import re
from collections.abc import Sequence

from layoutalg.errors import LayoutError
from layoutalg.files import shown_path
from layoutalg.text import printable

_LONGEST = 400
MESSAGE = re.compile(r"^(?:(.+?):(\d+):\d+: |[\w.+-]+: )?(?:fatal )?(error|note): (.*)", re.MULTILINE)
_INCLUDED = re.compile(r"^In file included from (.+):(\d+):$", re.MULTILINE)


class CompileError(LayoutError):
    """clang refuses the file."""

    output = ""  # all that it said


def compile_error(output: str, source: str, compiler: str, include_dirs: Sequence[str] = ()) -> CompileError:
    messages = list(MESSAGE.finditer(output))
    errors = [message for message in messages if message[3] == "error"]
    if not errors:
        said = printable(output.strip().partition("\n")[0], _LONGEST) or "it gives no reason"
        return CompileError(f"{compiler} fails on {shown_path(source)}: {said}")
    first, end = errors[0], errors[1].start() if errors[1:] else len(output)
    trail = [message for message in messages if first.start() <= message.start() < end]
    trail += reversed(list(_INCLUDED.finditer(output, 0, first.start())))
    own = next((int(step[2]) for step in trail if step[1] and _is_same(step[1], source)), None)
    lines = [f"{shown_path(source)}{f':{own}' if own else ''}: {first[4]}"]
    if own:
        linecache.checkcache(source)
        lines.append(f"    {' '.join(linecache.getline(source, own).split())}")
    missing = re.fullmatch(r"'(.*)' file not found", first[4])
    if first[1] and not _is_same(first[1], source):
        lines.append(f"  {'included' if missing else 'found'} at {shown_path(first[1])}:{first[2]}")
    if missing:
        lines.append(f"  {_advice(missing[1], include_dirs)}")
    lines.append(f"  compiled by {compiler}")
    return CompileError(*(printable(line, _LONGEST) for line in lines if line.strip()))


def _advice(header: str, include_dirs: Sequence[str]) -> str:
    """A checkout's root, or its `ck_tile`, is easily given in place of its `include`."""
    if header.startswith("hip/"):
        return "layoutalg has no stand-in for it"
    near = (os.path.normpath(os.path.join(each, step)) for each in include_dirs for step in ("include", ".."))
    holder = next((each for each in near if os.path.isfile(os.path.join(each, header))), None)
    return "give the folder that holds it with -I" + (f" {shown_path(holder)}" if holder else "")


def _is_same(path: str, source: str) -> bool:
    return os.path.realpath(path) == os.path.realpath(source)
