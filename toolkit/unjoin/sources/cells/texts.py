"""Text, flags, and the types that DuckDB's own cast reads."""

import re
import unicodedata
from dataclasses import dataclass

from unjoin.sources.cells.spelling import Cells, Clues, Spelling, among, quoted, trimmed

_NEVER_TEXT = ("", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "<NA>", "\\N")
"""Not `None`, `Null` or `-`, which are somebody's answer or name."""
_PLACE_WORDS = frozenset({"country", "iso", "iso2", "region", "continent", "nation", "market", "territory", "cc"})
_SHORT_CODE = re.compile("[A-Z]{2,5}")
_MOST_LABELS = 60
_FLAGS = (
    ("true", "false"),
    ("yes", "no"),
    ("y", "n"),
    ("t", "f"),
    ("ja", "nein"),
    ("wahr", "falsch"),
    ("oui", "non"),
    ("vrai", "faux"),
    ("sí", "no"),
    ("verdadero", "falso"),
)
_TELLING = frozenset({"true", "false", "yes"})
"""Alone, `F` may be a sex and `NO` a country."""


@dataclass(frozen=True)
class Verbatim(Spelling):
    """Text exactly as it was typed."""

    doubt: str | None = None
    witness: str | None = None

    @property
    def type(self) -> str:
        return "VARCHAR"

    def value(self, cell: str, *, plain: bool) -> str:
        return cell

    def is_missing(self, text: str) -> bool:
        return False


@dataclass(frozen=True)
class Text(Spelling):
    """Text without the blanks round it, and with each accented letter as one character."""

    missing: tuple[str, ...]
    remark: str = ""

    @property
    def type(self) -> str:
        return "VARCHAR"

    @property
    def how(self) -> str:
        return self.remark

    def value(self, cell: str, *, plain: bool) -> str:
        is_untidy = f"{cell} < '!' OR suffix({cell}, ' ') OR suffix({cell}, chr(9)) OR strlen({cell}) <> length({cell})"
        tidy = f"CASE WHEN NOT {among(trimmed(cell), self.missing)} THEN nfc_normalize({trimmed(cell)}) END"
        is_word = f"strlen({cell}) <= {max(map(len, self.missing))} AND {among(cell, self.missing)}"
        return f"CASE WHEN {is_untidy} THEN {tidy} WHEN {is_word} THEN NULL ELSE {cell} END"

    def is_missing(self, text: str) -> bool:
        return text in self.missing


def text(cells: Cells, clues: Clues) -> Text:
    """`NA` is missing, unless it could be one of the column's codes: Namibia, North America, sodium."""
    short = [each for each in cells if _SHORT_CODE.fullmatch(each) or len(each) <= 2]
    lengths = set(map(len, short))
    is_code = 2 * len(short) > len(cells) and (2 in lengths or (len(cells) < 10 and min(lengths) > 1))
    is_code = is_code or (not cells and not _PLACE_WORDS.isdisjoint(clues.words))
    return Text(_NEVER_TEXT if is_code else (*_NEVER_TEXT, "NA"), _total(cells) or _two_spellings(cells))


def _total(cells: Cells) -> str:
    """A remark, and no more: in a table of statistics such rows are data."""
    label = next((each for each in ("Total", "TOTAL", "Subtotal") if each in cells), None)
    return f'has "{label}" among its values; if those rows sum others, leave them out of sums' if label else ""


def _two_spellings(cells: Cells) -> str:
    """A remark on a column of a few labels, two of which differ only in letter case, width or punctuation."""
    labels: dict[str, str] = {}
    for text in cells if len(cells) <= _MOST_LABELS else ():
        whole = unicodedata.normalize("NFC", text)
        other = labels.setdefault(
            unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'").removesuffix("."), whole
        )
        if other != whole and len(text) > 1:
            return f'has both "{other}" and "{whole}", which stay different values'
    return ""


@dataclass(frozen=True)
class Flags(Spelling):
    true: tuple[str, ...]
    false: tuple[str, ...]

    @property
    def type(self) -> str:
        return "BOOLEAN"

    @property
    def how(self) -> str:
        return f"flags, from {self.true[0]} and {self.false[0]}"

    def value(self, cell: str, *, plain: bool) -> str:
        word = f"lower({cell if plain else trimmed(cell)})"
        return f"CASE WHEN {among(word, self.true)} THEN true WHEN {among(word, self.false)} THEN false END"

    def reads(self, text: str) -> bool:
        return text.lower() in self.true + self.false


def flags(cells: Cells, clues: Clues) -> Flags | None:
    """A third answer, however rare, makes the column one of categories."""
    seen = set(map(str.lower, cells))
    if clues.wanted:
        pairs = [pair for pair in (*_FLAGS, ("1", "0"), ("on", "off")) if seen.intersection(pair)] or [_FLAGS[0]]
    else:
        pairs = [pair for pair in _FLAGS if seen.issuperset(pair) or seen & _TELLING.intersection(pair)]
        pairs += [pair for pair in _FLAGS[:4] if pairs and pair not in pairs and seen.intersection(pair)]
        if not pairs or not seen <= {word for pair in pairs for word in pair}:
            return None
    return Flags(*zip(*pairs, strict=True))


@dataclass(frozen=True)
class Cast(Spelling):
    """A declared type whose text DuckDB reads without loss. Bytes come as hexadecimal digits."""

    target: str

    @property
    def type(self) -> str:
        return self.target

    def value(self, cell: str, *, plain: bool) -> str:
        return f"try(unhex({cell}))" if self.target == "BLOB" else f"TRY_CAST(({cell} || '') AS {self.target})"


@dataclass(frozen=True)
class Formatted(Spelling):
    """Dates or times in a format that the user gave."""

    format: str

    @property
    def type(self) -> str:
        has_date, has_time = (re.search(f"%-?[{letters}]", self.format) for letters in ("YydmbBjcx", "HIMScXf"))
        return "TIMESTAMP" if has_date and has_time else "TIME" if has_time else "DATE"

    @property
    def how(self) -> str:
        return f"{self.type.lower()}s, from {self.format}"

    def value(self, cell: str, *, plain: bool) -> str:
        parsed = f"try_strptime({trimmed(cell)}, {quoted(self.format)})"
        in_utc = f"make_timestamp(epoch_us({parsed}))"
        return f"CAST({in_utc} AS {self.type})"
