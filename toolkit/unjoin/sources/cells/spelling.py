"""One way of writing a column's values, and what is known of a column when one is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from unjoin.text import in_quotes
from unjoin.text.words import Words

BLANKS = " \t\r\n\u00a0\u202f\u3000\ufeff"
"""What may stand round a value without being part of it."""

Cells = Mapping[str, float]
"""Trimmed cells that are not missing, each with about how many rows have it."""


@dataclass(frozen=True)
class Clues:
    """What bears on a column besides its own cells."""

    name: str
    words: Words
    wanted: str | None = None
    """One of `options.TYPES`, or a format."""
    is_declared: bool = False
    """Whether a schema wants that type, not the user: it then widens to fit the values."""
    scale: int = 0
    mark: str | None = None
    """The decimal mark, where the user or the format settles it."""
    usual_mark: str | None = None
    """The decimal mark that the rest of the file suggests."""
    order: str | None = None
    usual_order: str | None = None
    separator: str = ","
    """Those of all its files."""
    is_numeric: bool = False
    """Whether the format itself says that its cells are numbers."""

    def is_forced(self, *types: str) -> bool:
        return self.wanted in types and not self.is_declared


class Spelling(ABC):
    """A cell that the spelling cannot read exactly comes out as NULL. The loader looks at every such cell."""

    doubt: str | None = None
    witness: str | None = None
    """A pattern for the cells that would settle the doubt."""

    @property
    @abstractmethod
    def type(self) -> str: ...

    @property
    def how(self) -> str:
        return ""

    @property
    def is_cast_first(self) -> bool:
        """Whether `value` also uses `<cell>_cast`, DuckDB's own cast to the type, which is then done only once."""
        return False

    @abstractmethod
    def value(self, cell: str, *, plain: bool) -> str:
        """DuckDB's SQL for the value. If `plain`, it need read only the cells that `is_plain`."""

    def reads(self, text: str) -> bool:
        return True

    def is_plain(self, text: str) -> bool:
        return True

    def is_missing(self, text: str) -> bool:
        """Whether a trimmed cell stands for no value."""
        return text.casefold() in MISSING


MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "#n/a", "<na>", "nan", "nat", "null", "(null)", "<null>", "none", "nil", "\\n"}
    | {
        "-",
        "--",
        "---",
        "\u2013",
        "\u2014",
        "?",
        ".",
        "..",
        "...",
        "missing",
        "empty",
        "(blank)",
        "not available",
        "k.a.",
    }
)
"""Among numbers, dates and flags. Among words most of these may be words."""


def weight(cells: Cells, test: Callable[[str], object]) -> float:
    return sum(rows for text, rows in cells.items() if test(text))


def quoted(text: str) -> str:
    """A DuckDB string. As text, since a tree for each of 2,000 columns takes longer to write than to run."""
    literal = in_quotes(text, "'")
    return "(" + literal.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else literal


def among(cell: str, texts: tuple[str, ...] | list[str]) -> str:
    return f"{cell} IN ({', '.join(map(quoted, texts))})" if texts else "false"


def trimmed(cell: str) -> str:
    return f"trim({cell}, {quoted(BLANKS)})"


def fits(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {quoted(pattern)})"


def let(name: str, value: str, body: str) -> str:
    """`body` with a name for `value`, which DuckDB would otherwise compute at each use inside a CASE."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"
