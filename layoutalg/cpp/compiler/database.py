"""Include folders, macros and targets from a compile_commands.json. Its other flags are ignored."""

import contextlib
import json
import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from layoutalg.errors import LayoutError
from layoutalg.targets.gpus import get_target

_FOLDER_FLAGS = ("-isystem", "-iquote", "-idirafter", "-I")
# The word after each of these belongs to it, whatever it looks like.
_WITH_OPERAND = ("-Xclang", "-mllvm", "-Xlinker", "-include", "-o", "-MF", "-MT", "-MQ")


class Settings(NamedTuple):
    folders: list[str]
    macros: dict[str, str]
    target: str


def read_compile_commands(path: str | os.PathLike[str], source: str, target: str) -> Settings:
    """Those of the entry for `source`. `path` may be the folder of the file.

    Of several entries, those that build for the target count. A target without suffixes takes the entry's.
    """
    file = Path(path, "compile_commands.json") if os.path.isdir(path) else Path(path)
    try:
        entries = json.loads(file.read_bytes())
        matching = [entry for entry in entries if _is_for(entry, file.parent, source)]
        listed = [(_settings(entry, file.parent), _builds(entry, target)) for entry in matching]
    except OSError as error:
        raise LayoutError(f"cannot read {file}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        raise LayoutError(f"{file}:{error.lineno}: this is not JSON: {error.msg}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise LayoutError(
            f"{file} must be a list of entries, each with a directory, a file, and a command or arguments"
        ) from None
    settings = [each for each, builds in listed if builds] or [each for each, _ in listed]
    if not settings:
        raise LayoutError(
            f"{file} has no entry for {source}; add it to the build, or give -I and -D yourself"
        )
    if any(other != settings[0] for other in settings):
        raise LayoutError(
            f"{file} compiles {source} {len(settings)} times, with different folders or macros; "
            "keep one entry, or give -I and -D yourself"
        )
    names = {name for _, builds in listed for name in builds}
    return Settings(*settings[0], names.pop() if len(names) == 1 else target)


def _is_for(entry: Any, base: Path, source: str) -> bool:
    return os.path.realpath(Path(base, entry["directory"], entry["file"])) == os.path.realpath(source)


def _words(entry: Any) -> Iterator[str]:
    given = entry["arguments"] if "arguments" in entry else entry["command"]
    return iter(shlex.split(given) if isinstance(given, str) else given)


def _builds(entry: Any, target: str) -> set[str]:
    """The entry's targets that are this one, or this one with suffixes."""
    flags = (word.partition("=") for word in _words(entry))
    found = set()
    for name in (name for flag, _, names in flags if flag == "--offload-arch" for name in names.split(",")):
        with contextlib.suppress(LayoutError):  # a build may also be for GPUs that are not known here
            gpu = get_target(name)
            found.update([gpu.name] if target in (gpu.name, gpu.processor) else [])
    return found


def _settings(entry: Any, base: Path) -> tuple[list[str], dict[str, str]]:
    words = _words(entry)
    folders, macros = [], {}
    for word in words:
        flag = next((flag for flag in (*_FOLDER_FLAGS, "-D", "-U") if word.startswith(flag)), None)
        if word in _WITH_OPERAND:
            next(words, "")
        elif flag:
            value = word.removeprefix(flag) or next(words, "")
            name, has_text, text = value.partition("=")
            if flag == "-D":
                macros[name] = text if has_text else "1"
            elif flag == "-U":
                macros.pop(name, None)
            else:
                folders.append(os.path.normpath(base / entry["directory"] / value))
    return folders, macros
