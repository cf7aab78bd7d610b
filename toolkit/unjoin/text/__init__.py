"""Users' names and values, written so that they stay text."""

import difflib
import itertools
import os
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import PurePath
from typing import TypeVar
from urllib.parse import quote_from_bytes

from unjoin.errors import UnjoinError

Item = TypeVar("Item")
_INVISIBLE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
IN_PYTHON = ""
"""Stands among a command's arguments for a data frame or an open connection, which has no path."""
_LONGEST = 200
"""Characters or bytes of one value."""


def printable(text: str) -> str:
    r"""Spell out line breaks, terminal escapes and invalid bytes: safe on a terminal and in a `--` comment.

    >>> printable("a\nb\x1b[0m")
    'a\\nb\\x1b[0m'
    """
    if text.isprintable():
        return text
    return "".join(_escape(char) if unicodedata.category(char) in _INVISIBLE else char for char in text)


def _escape(char: str) -> str:
    if "\udc80" <= char <= "\udcff":  # a byte that was not UTF-8
        return f"\\x{ord(char) - 0xDC00:02x}"
    return char.encode("unicode_escape").decode()


def clipped(value: object) -> object:
    """A value for a report, which has no use for the rest of a long one."""
    if isinstance(value, str) and len(value) > _LONGEST:
        return value[:_LONGEST] + "..."
    return value[:_LONGEST] if isinstance(value, bytes) else value


def file_uri(path: PurePath) -> str:
    """An absolute path as SQLite's URIs take it. It refuses a host in one, so a UNC path keeps all its slashes."""
    return "file://" + quote_from_bytes(os.fsencode("/" + path.as_posix().removeprefix("/")), "/:")


def command_line(verb: str, arguments: Sequence[str], options: Sequence[str] = ()) -> str:
    """A command of unjoin's, quoted for a shell; or the same call, for a source that only Python can reach.

    >>> command_line("plan", [IN_PYTHON, "orders"], ["--only", "key", "--drop-surrogate", "-o", "plan.html"])
    "db.plan('orders', only='key', drop_surrogate=True).save('plan.html')"
    """
    if arguments and arguments[0] == IN_PYTHON:
        return _call(verb, list(arguments[1:]), options)
    if any(argument.startswith("-") for argument in arguments):
        return shlex.join(["unjoin", verb, *options, "--", *arguments])
    return shlex.join(["unjoin", verb, *arguments, *options])


def _call(verb: str, arguments: list[str], options: Sequence[str]) -> str:
    given: dict[str, list[object]] = {}
    for word, following in itertools.pairwise([*options, "--"]):
        if word.startswith("--") or word == "-o":
            value = True if following.startswith("--") or following == "-o" else following
            keyword = {"-o": "output", "--rows": "witnesses"}.get(word, word[2:].replace("-", "_"))
            given.setdefault(keyword, []).append(int(following) if keyword == "witnesses" else value)
    given.pop("no_config", None)
    output = str(given.pop("output")[0]) if "output" in given and verb != "repair" else ""
    keywords = (f"{name}={values if values[1:] else values[0]!r}" for name, values in given.items())
    inside = ", ".join([*map(repr, [output] * (verb == "normalize") + arguments), *keywords])
    then = f".{'save' if '.' in output else 'write'}({output!r})" if output and verb == "plan" else ""
    return f"db.{verb}({inside}){then}"


def several(given: str | Iterable[Item]) -> tuple[str | Item, ...]:
    """An argument that may be one text or many, as a tuple."""
    return (given,) if isinstance(given, str) else tuple(given)


def in_quotes(text: str, quote: str = '"') -> str:
    """A name as SQL writes it or, given a single quote, a string."""
    return quote + text.replace(quote, quote * 2) + quote


def counted(number: int, noun: str, plural: str = "") -> str:
    """`1 row`, `2,240 rows`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Iterable[object], most: int = 0, *, last: str = "and") -> str:
    """`a, b and c`; past `most` names, `a, b and 7 more`."""
    words = [str(name) for name in names]
    if most and len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def fresh(name: str, taken: Iterable[str]) -> str:
    """`name`, or `name_2`, `name_3`...: the first that is not taken in any letter case."""
    folded = {other.casefold() for other in taken}
    candidates = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate.casefold() not in folded)


def matches(pattern: str, name: str) -> bool:
    """Letter case apart. Only `*` is special, since names may hold brackets and question marks."""
    return fnmatchcase(name.casefold(), pattern.casefold().replace("[", "[[]").replace("?", "[?]"))


def resolve(name: str, known: Sequence[str], noun: str, owner: str) -> str:
    """Return the known name that the user meant, letter case apart, or raise with a suggestion."""
    if name in known:
        return name
    alike = [candidate for candidate in known if candidate.casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    folded = {candidate.casefold(): candidate for candidate in known}
    close = alike or [folded[match] for match in difflib.get_close_matches(name.casefold(), folded, n=1)]
    if close:
        remedy = "did you mean " + " or ".join(f'"{match}"' for match in close) + "?"
    else:
        remedy = f"choose from {listed(known, 12)}" if known else f"it has no {noun}s at all"
    raise UnjoinError(f'{owner} has no {noun} "{name}"; {remedy}')
