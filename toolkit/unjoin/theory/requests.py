"""What a user can assume or reject besides a dependency: one change, such as `index(a)` or `link(a) -> parent(b)`."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from unjoin.errors import UnjoinError
from unjoin.theory.dependencies import Columns, Dependency, spell
from unjoin.theory.syntax import parse_names, parse_scoped, scope_of

CHANGE_KINDS = ("split", "unnest", "unpivot", "retype", "key", "link", "index")
"""Each is a module or a package of that name in `changes`."""
DROP_INDEX = "drop_index"
_KINDS = (*(kind for kind in CHANGE_KINDS if kind not in ("split", "key")), DROP_INDEX)
"""A split or a key is asked for by its dependency."""
_NAMES = r"""(?: "[^"]*+" | `[^`]*+` | \( [^()]*+ \) | [^"`()] )*+"""
_REQUEST = re.compile(
    rf"""(?P<kind> {"|".join(_KINDS)} ) \s* \( (?P<columns> {_NAMES} ) \)
    (?: \s* (?: -> | → ) (?P<parent> (?: "[^"]*+" | `[^`]*+` | [^"`()] )++ ) (?: \( (?P<theirs> {_NAMES} ) \) )? )?""",
    re.VERBOSE | re.IGNORECASE,
)
_SEPARATOR = re.compile(r"(?is)(unnest\s*\(.*?),\s*'((?:[^']|'')*+)'\s*\)")
_ESCAPES = {"'": "''", "\n": r"\n", "\r": r"\r", "\t": r"\t"}


@dataclass(frozen=True, slots=True)
class Request:
    """`str()` gives text that `parse_statement` reads back."""

    kind: str
    columns: Columns
    """For `drop_index`, the names of indexes."""
    parent: str = ""
    """A link's, as a user would type it, or the type of a `retype`. Empty to leave the choice to the planner."""
    parent_columns: Columns = ()
    """Empty for the parent's primary key."""
    separator: str = ""
    """For `unnest`, what stands between the items. Empty to leave that to the data."""
    is_one_slot: bool = False
    """For `unpivot`: the columns are the fields of one child row, and not a row each. An assumed MVD asks for this."""

    @property
    def change_kind(self) -> str:
        return "index" if self.kind == DROP_INDEX else self.kind

    def renamed(self, rename: Callable[[str], str]) -> "Request":
        return self if self.kind == DROP_INDEX else replace(self, columns=tuple(map(rename, self.columns)))

    def __str__(self) -> str:
        if self.separator:
            return f"{self.kind}({spell(self.columns)}, '{self.separator.translate(str.maketrans(_ESCAPES))}')"
        theirs = f"({spell(self.parent_columns)})" if self.parent_columns else ""
        return f"{self.kind}({spell(self.columns)})" + (f" -> {spell([self.parent])}{theirs}" if self.parent else "")


def parse_statement(text: str) -> tuple[str | None, Dependency | Request]:
    """Read a request or a dependency, which may begin with its table.

    >>> parse_statement("orders: link(buyer) -> customers(id)")
    ('orders', Request(kind='link', columns=('buyer',), parent='customers', parent_columns=('id',)))
    """
    table, body = (None, text.strip()) if _REQUEST.fullmatch(text.strip()) else scope_of(text)
    if (cut := _SEPARATOR.fullmatch(body)) and (found := _REQUEST.fullmatch(cut[1] + ")")):
        return table, Request("unnest", parse_names(found["columns"]), separator=_separator(cut[2]))
    found = _REQUEST.fullmatch(body)
    if not found or (found["parent"] and found["kind"].lower() not in ("link", "retype")):
        return parse_scoped(text)
    columns, parents = parse_names(found["columns"]), parse_names(found["parent"]) if found["parent"] else ("",)
    theirs = () if found["theirs"] is None else parse_names(found["theirs"])
    if len(parents) > 1 or len(theirs) not in (0, len(columns)):
        raise UnjoinError('a link has one parent, and as many columns at each end; write it like "link(a) -> t(b)"')
    return table, Request(found["kind"].lower(), columns, parents[0], theirs)


def _separator(written: str) -> str:
    if not written:
        raise UnjoinError("a separator cannot be empty; write it like \"unnest(tags, ';')\"")
    for character, escape in _ESCAPES.items():
        written = written.replace(escape, character)
    return written
