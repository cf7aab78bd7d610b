"""Columns of text that hold numbers, dates or flags. The readers of data files judge which, and this how."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice, product

from unjoin.discovery.columns.values import Values
from unjoin.errors import UnjoinError
from unjoin.schema import Catalog, Column, Family, Table
from unjoin.schema.spellings import MONTHS, WIDTHS, Flag, Moment, Numeral, Spelt, pieces
from unjoin.sources.cells import dates, numbers, texts, times
from unjoin.sources.cells.choosing import choose
from unjoin.sources.cells.spelling import BLANKS, MISSING, Clues, Spelling
from unjoin.sources.options import ReadOptions
from unjoin.text.words import KEY_WORDS, words

_FEWEST_ROWS = 8
_JUDGED = 2_000
"""Different values, evenly spaced among the column's."""
_GLANCE, _MOST_FLAGS = 20, 8
_MAY_BE_TYPED = re.compile(r"[^0-9]{0,4}[0-9](?:[^A-Za-z]|[A-Za-z]{1,3}(?![A-Za-z])){0,40}", re.DOTALL)
"""It spares parsing a column of words."""
_CODE_WORDS = KEY_WORDS | {"extension", "ext", "pin", "account", "version", "room", "sku", "postcode", "zip"}
"""Someone chose text for this column, so less is needed to believe them than in a data file."""
_FEW_ODD = 0.02
"""The share of its cells that may be spelt otherwise, and so kept as exceptions, in a change that nobody asked for."""
_MOST_DIGITS = 18
_AROUND_DIGITS = re.compile(r"([^0-9]*)[0-9](?:.*[0-9])?([^0-9]*)", re.DOTALL)
_ORDERS = {"iso": "ymd", "day first": "dmy", "month first": "mdy", "year first": "ymd"}
_IN_UTC = re.compile(r"(Z|\+00(:?00)?| UTC)?")
_EXACTLY = {"%-m": "[1-9][0-9]?", "%-d": "[1-9][0-9]?", "%-H": "(0|[1-9][0-9]?)", "%b": "[A-Z][a-z]{2}"}

Cells = Mapping[str, int]


@dataclass(frozen=True)
class TypedText:
    column: Column
    spelt: Spelt | None
    """None where no query here could read them."""
    noun: str
    """Such as `dates`."""
    missing: str | None
    """The text that the column has in the place of NULL, if it has only one and no NULL."""
    rows: int
    """Those that were judged, NULL apart."""
    odd: int
    """Of those, the ones that would not be written again as they are."""
    stand_ins: tuple[str, ...]
    """The texts that mean NULL."""
    example: str
    may_be_codes: bool
    """They are whole numbers of one width, or flags of one letter, which sort and compare well enough as text."""

    @property
    def doubt(self) -> str | None:
        return None if self.spelt else f"no query could write its {self.noun} again as they are spelt"

    @property
    def is_regular(self) -> bool:
        return self.spelt is not None and self.odd <= max(_FEW_ODD * self.rows, 2 * (self.rows >= 20))

    @property
    def is_urgent(self) -> bool:
        return self.is_regular and not self.may_be_codes


def as_integers(column: Column, rows: int) -> TypedText:
    """For a column that has them already, in another width."""
    return TypedText(column, Numeral(), "whole numbers", None, rows, 0, (), "", may_be_codes=False)


def is_plain_text(column: Column) -> bool:
    return column.datatype.family in (Family.TEXT, Family.VARCHAR, Family.CHAR) and not column.generated


def typed_text(
    catalog: Catalog, table: Table, values: Values, options: ReadOptions, has_dates: bool
) -> TypedText | None:
    """Identifiers stay text. So does an ISO date or time, on an engine that has no better type for it."""
    name = values.name
    if not is_plain_text(values.column) or values.filled < _FEWEST_ROWS or table.holds_odd_cells:
        return None
    glance = [text for text in values.some(_GLANCE) if isinstance(text, str)]
    if values.distinct > _MOST_FLAGS and 3 * sum(bool(_MAY_BE_TYPED.fullmatch(t)) for t in glance) < len(glance):
        return None
    found = None if any(name in key.columns for key in table.foreign_keys) else read_as(values, None, options)
    if found is None or any(name in key for each in catalog.tables for key in each.keys):
        return None
    if found.noun == "numbers" and (values.distinct < 2 or not _CODE_WORDS.isdisjoint(words(name)[-1:])):
        return None
    is_native = not has_dates and re.match(r"[0-9]{4}-[0-9]{2}-|[0-9]{2}:[0-9]{2}(:|$)", found.example)
    return None if is_native else found


def read_as(values: Values, wanted: str | None, options: ReadOptions) -> TypedText | None:
    """`wanted` is a type or a format as `--type` takes it. Without one the cells must show theirs."""
    everything = values.texts
    cells = dict(islice(everything.items(), 0, None, len(everything) // _JUDGED + 1))
    cells |= {text: everything[text] for text in heapq.nlargest(_GLANCE, everything, key=len)}  # the most places
    clues = Clues(values.name, words(values.name), wanted, mark=options.decimal_mark, order=options.date_order)
    [spelling] = choose([(cells, clues)])
    absent = [text for text in cells if text.strip(BLANKS).casefold() in MISSING]
    if spelling.doubt and wanted:
        raise UnjoinError(spelling.doubt)
    if isinstance(spelling, texts.Text | texts.Verbatim):
        return None
    read = {text: rows for text, rows in cells.items() if text not in absent and spelling.reads(text.strip(BLANKS))}
    if not read:
        return None
    noun, spelt, regular = _spelt(spelling, read)
    missing = absent[0] if len(absent) == 1 and not values.nulls else None
    rows = sum(cells.values())
    odd = rows - regular - (0 if missing is None else cells[missing])
    example = min(read, key=lambda text: (-read[text], text))
    is_even = {*map(len, read)} == {len(example)}
    may_be_codes = is_even and noun != "dates" and (len(example) == 1 or all(map(str.isdigit, read)))
    return TypedText(values.column, spelt, noun, missing, rows, odd, tuple(sorted(absent)), example, may_be_codes)


def _spelt(spelling: Spelling, cells: Cells) -> tuple[str, Spelt | None, int]:
    """What they are, their usual spelling, and the rows that have it."""
    if isinstance(spelling, texts.Flags):
        usual = sorted(cells, key=lambda text: (-cells[text], text))
        cased = str.upper if usual[0].isupper() else str.title if usual[0].istitle() else str
        sides = spelling.true, spelling.false
        true, false = (next((text for text in usual if text.lower() in side), cased(side[0])) for side in sides)
        return "flags", Flag(true, false), cells.get(true, 0) + cells.get(false, 0)
    if isinstance(spelling, numbers.Numbers):
        return "numbers", *_numeral(spelling, cells)
    family = Family[spelling.type.removesuffix("_NS")]
    return "times of day" if family is Family.TIME else "dates", *_moment(spelling, family, cells)


# Numbers


def _numeral(spelling: numbers.Numbers, cells: Cells) -> tuple[Numeral | None, int]:
    parsed = ((text, numbers.parse(text.strip(BLANKS), spelling.mark, spelling.padded)) for text in cells)
    amounts = {text: number.amount for text, number in parsed if number}

    def fitting(numeral: Numeral) -> int:
        largest = 10 ** (_MOST_DIGITS - numeral.scale)
        held = (text for text, amount in amounts.items() if numeral.places is None or abs(amount) < largest)
        return sum(cells[text] for text in held if numeral.written(amounts[text]) == text)

    best = max(_numerals(spelling, amounts, cells), key=fitting, default=None)
    return best, fitting(best) if best else 0


def _numerals(spelling: numbers.Numbers, amounts: Mapping[str, Decimal], cells: Cells) -> Iterator[Numeral]:
    sides = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for text, amount in amounts.items():
        if found := _AROUND_DIGITS.fullmatch(text):
            sides[amount < 0][found[1], found[2]] += cells[text]
    [((before, after), _)] = sides[False].most_common(1) or [((spelling.unit, ""), 0)]
    [(negative, _)] = sides[True].most_common(1) or [((f"-{before}", after), 0)]
    if (before + after).strip() != spelling.unit or negative[1].endswith("-"):
        return
    is_float = spelling.target == "DOUBLE"
    inner = re.findall("[0-9]([,. '\u00a0\u202f\u2019])[0-9]{3}", "\n".join(amounts))
    groups = ["", *([] if is_float else sorted(set(inner) - {spelling.mark}))]
    kept = (0, 1) if is_float else sorted({0, min(1, spelling.scale), spelling.scale}, reverse=True)
    if not (is_float and spelling.unit == "%"):
        usual = Numeral(None if is_float else spelling.scale, 0, spelling.mark, "", (before, after), negative)
        yield from (replace(usual, group=group, fewest=fewest) for group, fewest in product(groups, kept))
        if not is_float and not spelling.scale:  # whole numbers, which a program has written as 3.0
            yield replace(usual, places=1, fewest=1)


# Dates and times


def _moment(spelling: Spelling, family: Family, cells: Cells) -> tuple[Moment | None, int]:
    seen = Counter[str]()
    for text, rows in cells.items():
        if template := _template(spelling, family, text):
            seen[template] += rows
    variants = [list(_paddings(template)) for template, _ in seen.most_common(3)]
    if not variants:
        return None, 0

    def fitting(template: str) -> int:
        parts = (
            _EXACTLY.get(p) or (f"[0-9]{{{WIDTHS[p]}}}" if p in WIDTHS else re.escape(p)) for p in pieces(template)
        )
        pattern = re.compile("".join(parts))
        return sum(rows for text, rows in cells.items() if pattern.fullmatch(text))

    usual = max(variants[0], key=fitting)
    loosest = (each[-1] for each in variants) if fitting(usual) < seen.total() else ()
    return Moment(family, usual, tuple(each for each in loosest if each != usual)), fitting(usual)


def _paddings(template: str) -> Iterator[str]:
    """The last reads whatever the others do."""
    yield template
    if "%m%d" not in template:
        for fields in ("H", "d", "md", "mdH"):
            yield re.sub(f"%([{fields}])", r"%-\1", template)


def _template(spelling: Spelling, family: Family, text: str) -> str | None:
    """With every field padded. None for a spelling that no template has, such as one with PM or a short year."""
    if isinstance(spelling, texts.Formatted):
        fields = (each for each in pieces(spelling.format) if each[0] == "%")
        return spelling.format.replace("%-", "%") if all(each.replace("-", "") in WIDTHS for each in fields) else None
    template, rest = "", text
    if isinstance(spelling, dates.Dates):
        moment = dates.parse(text, spelling.order)
        found = re.match(r"(\w+?)([^\w%]+)(\w+?)([^\w%]+)([0-9]+)", text)
        if moment and moment.form == "compact":
            template, rest = "%Y%m%d", text[8:]
        elif moment and found and moment.short_year is None:
            parts = dict(zip(_ORDERS.get(moment.form, spelling.order), found.group(1, 3, 5), strict=True))
            is_named = len(parts["m"]) == 3 and parts["m"] in MONTHS
            if not (parts["y"] + parts["d"] + parts["m"] * (not is_named)).isdigit():
                return None
            first, second, third = ({"y": "%Y", "m": "%b" if is_named else "%m", "d": "%d"}[each] for each in parts)
            template, rest = f"{first}{found[2]}{second}{found[4]}{third}", text[found.end() :]
        else:
            return None
        if family is Family.DATE:
            return template + rest if re.fullmatch(r"([T ][0:.]+)?" + _IN_UTC.pattern, rest) else None
    elif not isinstance(spelling, times.Times):
        return None
    clock = re.match(r"([T, ]*)[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{6}|\.[0-9]{3})?)?", rest)
    if not clock or not _IN_UTC.fullmatch(rest, clock.end()):
        return None if rest else template
    fraction = {0: "", 4: ".%g", 7: ".%f"}[len(clock[3] or "")]
    return f"{template}{clock[1]}%H:%M{':%S' * bool(clock[2])}{fraction}{rest[clock.end() :]}"
