"""Which checks the arguments of a command stand for."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from layoutalg.errors import LayoutError
from layoutalg.project import folders, toml_file
from layoutalg.project.checks import ALL, Check
from layoutalg.project.toml_file import Project


def checks_for(arguments: Sequence[str], given: Check, is_hook: bool) -> list[Check]:
    """`given` holds the command line's options. With no targets, they are the project's."""
    selection = _Selection(given, is_hook)
    checks = [
        each for path in arguments or [toml_file.find(".") or _no_project()] for each in selection.of(path)
    ]
    if is_hook and (own := selection.project_of(".")):
        checks += own.checks
    if given.functions and any(check.place for check in checks):
        raise LayoutError(
            f"--function does not go with the checks of {toml_file.NAME}; name a FILE, or use --exclude"
        )
    kept = (each for each in checks if not folders.is_excluded(each.file, selection.excluded))
    return [_with_options(check, given) for check in {repr(check): check for check in kept}.values()]


def _no_project() -> str:
    raise LayoutError(f"there is no {toml_file.NAME} here or above; write one, or name a FILE or a DIRECTORY")


class _Selection:
    def __init__(self, given: Check, is_hook: bool) -> None:
        self._given, self._is_hook = given, is_hook
        self.excluded = [os.path.join(glob.escape(os.getcwd()), each) for each in given.excluded]
        self._read = cache(lambda file: toml_file.read(file, list(given.include_dirs)))
        self._find = cache(toml_file.find)

    def project_of(self, folder: str) -> Project | None:
        return self._read(file) if (file := self._find(folder)) else None

    def of(self, path: str) -> Iterator[Check]:
        if not os.path.exists(path):
            raise LayoutError(f"cannot read {path}: there is no such file or folder")
        is_folder = os.path.isdir(path)
        own = os.path.relpath(os.path.join(path, toml_file.NAME) if is_folder else path)
        if own.lower().endswith(".toml") and os.path.isfile(own):
            if not (listed := self._read(own).checks) and not is_folder and not self._is_hook:
                raise LayoutError(f"{own} has no [[check]]; add one, or name a folder to check")
            yield from listed
            if listed or not is_folder:
                return
        outer = self.project_of(path)
        files = folders.sources(path, [*self.excluded, *(outer.defaults.excluded_paths if outer else ())])
        groups: dict[str | None, list[str]] = {}
        for file in files if is_folder else [path]:
            groups.setdefault(self._find(os.path.dirname(file)), []).append(file)
        for toml, members in groups.items():
            yield from self._of_files(members, self._read(toml) if toml else None, is_folder or self._is_hook)

    def _of_files(self, files: Sequence[str], project: Project | None, are_found: bool) -> Iterator[Check]:
        """A hook takes every check, since any of them may include the files."""
        given, listed = self._given, project.checks if project else []
        base = project.defaults if project else Check("", include_dirs=given.include_dirs)
        wanted, named = set(map(os.path.realpath, files)), {os.path.realpath(each.file) for each in listed}
        yield from (each for each in listed if self._is_hook or os.path.realpath(each.file) in wanted)
        is_strict = not self._is_hook or bool(given.rows[0] or given.functions)
        base = replace(base, functions=given.functions, is_found=are_found, needs_configuration=is_strict)
        for file in files:
            is_excluded = are_found and folders.is_excluded(file, base.excluded_paths)
            if os.path.realpath(file) not in named and not is_excluded:
                yield replace(base, file=file)


def _with_options(check: Check, given: Check) -> Check:
    rows = {repr(row): row for row in ({**own, **more} for own in check.rows for more in given.rows)}
    check = replace(
        check,
        rows=list(rows.values()),
        targets=given.targets or check.targets,
        dialect=given.dialect or check.dialect,
        compiler=given.compiler or check.compiler,
        timeout=given.timeout or check.timeout,
        shared_assume=[*check.shared_assume, *given.assume],
        require={**check.require, ALL: [*check.require.get(ALL, ()), *given.require.get(ALL, ())]},
    )
    if check.launch:
        return check
    return replace(
        check,
        excluded=[*check.excluded, *given.excluded],
        tile=given.tile or check.tile,
        block_size=given.block_size or check.block_size,
        vector=given.vector or check.vector,
        allows_overlap=check.allows_overlap or given.allows_overlap,
    )
