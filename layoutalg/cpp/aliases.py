"""The types that a user's file names for the parameters of templates, as in `using Problem = ...`.

>>> aliases_for("namespace my { using GemmProblem = P<half_t>; }", [])["Problem"]
'::my::GemmProblem'
"""

import re
from collections.abc import Iterable

from layoutalg.cpp.errors import CppError
from layoutalg.cpp.lifter.outline import Declaration, declarations, tokens_of
from layoutalg.cpp.lifter.unit import tested_words

PROBLEM = "Problem"
_NO_CODE = re.compile(r'"(?:\\.|[^"\\\n])*"|//(?:\\\n|.)*|/\*(?s:.*?)\*/|^[ \t]*#(?:\\\n|.)*', re.MULTILINE)


def code_of(text: str) -> str:
    """Without comments, strings and directives, and with its lines in place."""
    return _NO_CODE.sub(lambda match: " " + "\n" * match[0].count("\n"), re.sub("\r\n?", "\n", text))


def outline_of(text: str) -> list[Declaration] | None:
    """Of a text as it is written, with all branches of each #if. None if it is past a limit."""
    code = code_of(text)
    try:
        return declarations(tokens_of(code, 0, len(code), 1), "")
    except CppError:
        return None


def problems_in(text: str) -> list[str]:
    return [each.name for each in _types_in(text) if each.name.endswith(PROBLEM)]


def aliases_for(text: str, bindings: Iterable[str]) -> dict[str, str] | None:
    """By parameter. None if a binding may be a member of one, since the user then describes it instead."""
    types = _types_in(text)
    parameters = {each.name for owner in outline_of(text) or () for each in owner.template or ()}
    plain = {PROBLEM, *parameters, *tested_words(text), *(each.name for each in types)}
    if not all(name in plain or re.fullmatch(r"\w+_|[A-Z][A-Z0-9_]{3,}", name) for name in bindings):
        return None
    paths: dict[str, set[str]] = {}
    for each in types:
        paths.setdefault(each.name, set()).add("::" + "::".join(each.path))
    paths.setdefault(PROBLEM, {path for name in paths if name.endswith(PROBLEM) for path in paths[name]})
    return {name: min(found) for name, found in paths.items() if len(found) == 1}


def _types_in(text: str) -> list[Declaration]:
    return [
        each
        for each in outline_of(text) or ()
        if each.kind in ("alias", "class") and each.template is None and not each.owner
    ]
