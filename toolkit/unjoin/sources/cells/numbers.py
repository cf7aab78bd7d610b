"""Integers, exact decimals, money and percentages, and the codes that only look like them."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property, lru_cache

from unjoin.sources.cells.spelling import Cells, Clues, Spelling, fits, let, quoted, trimmed, weight
from unjoin.sources.cells.texts import Verbatim
from unjoin.text import listed
from unjoin.text.words import KEY_WORDS, plural

_EXOTIC = "".join(map(chr, range(0xFF10, 0xFF1A))) + "\uff0e\uff0c\uff05\uff0d\u2212\u2013\u00a0\u202f\u2009\u2019"
_ORDINARY = "0123456789.,%---   '"
_TO_ORDINARY = str.maketrans(_EXOTIC, _ORDINARY)
_UNIT = re.compile(
    r"%|(?:US|AU|CA|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪₫₱₦฿]|zł|Kč|\b(?:kr|Rs|Fr)(?:\.|(?![a-z]))"
    r"|(?<![A-Za-z])(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR)(?![A-Za-z])"
)
_NEGATIVE = r"^[^0-9]*[-(]|-$"
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")
_EITHER_WAY = r"[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*"
"""1.234 and 1,234."""
_ONE_WAY = r".*([.,][0-9]{1,2}([^0-9].*)?|[.,][0-9]{4}.*|[0-9]{4}[.,].*|[.,].*[.,].*)|[^0-9]*0?[.,][0-9].*"
_PADDED = re.compile(r"0[0-9][0-9.]*|\+[0-9 ]{8,}")
_NO_POWER = re.compile(r"[0-9]{2,}[Ee][0-9]+")
"""No program writes a number as 12E3. It is a part's number or a hash."""
_DOTTED = re.compile(r"[0-9]+([.,][0-9]+){2,}")
_TOKEN = re.compile(r"(?!TB[ACD]$)[A-Z]{1,3}|(?=.*[0-9])(?=.*[A-Za-z]|[0-9]+[-/][0-9])[A-Za-z0-9][-/.A-Za-z0-9]*")
_FEWEST_DIGITS = dict.fromkeys(("zip", "zipcode", "postal", "postcode", "postalcode", "plz", "cep"), 3) | dict.fromkeys(
    ("phone", "telephone", "telefon", "tel", "fax", "mobile", "ssn", "isbn", "ean", "upc", "gtin", "barcode"), 7
)
"""The last word in the name of a code, with the length below which its cells are counts of such things."""
_CLOCK_WORDS = frozenset({"month", "day", "hour", "minute", "second", "week"})
_LISTS = frozenset((plural(word),) for word in ("id", "key", "code", "ref"))
_NUMBERED_IN_PARTS = frozenset({"code", "version", "release", "section", "clause", "icd", "icd9"})
"""In these, 1.10 is not 1.1."""
_IN_PARTS = re.compile(r"\d+(\.\d{2,})+")
_LONG_CODE, _SHORTEST_CARD = 16, 13
_FINEST_DECIMAL = 6
"""More places than this come from a measurement or a division, and go in a DOUBLE if that keeps them all."""


@dataclass(frozen=True)
class ParsedNumber:
    digits: str
    """Unsigned, with a point and perhaps an exponent."""
    is_negative: bool
    unit: str

    @property
    def amount(self) -> Decimal:
        return Decimal("-" * self.is_negative + self.digits)

    @cached_property
    def places(self) -> tuple[int, int, int]:
        """The digits before the point, those needed after it, and those written after it."""
        mantissa, _, exponent = self.digits.lower().partition("e")
        whole, _, fraction = mantissa.partition(".")
        shift = int(exponent or 0)
        needed = max(len(fraction.rstrip("0")) - shift, 0)
        return len(whole.lstrip("0")) + shift, needed, needed if exponent else len(fraction)

    @cached_property
    def fits_double(self) -> bool:
        if len(self.digits) <= 15 and "e" not in self.digits.lower():
            return True
        exact, near = Decimal(self.digits), float(self.digits)
        return any(Decimal(text) == exact for text in (repr(near), f"{near:.15e}", f"{near:.16e}"))


def _pattern(mark: str, unit: str, padded: bool) -> str:
    """For Python and for DuckDB."""
    group, point = (",", r"\.") if mark == "." else (r"\.", ",")
    grouped = "|".join(f"[1-9][0-9]{{0,2}}(?:{each}[0-9]{{3}})+" for each in (group, " ", "'"))
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" * (mark == ".")
    whole = f"{grouped}{lakhs}|{'[0-9]+' if padded else '0|[1-9][0-9]*'}"
    exponent = "" if unit else "(?:[eE][-+]?[0-9]{1,3})?"
    body = f"(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+){exponent}"
    symbol = re.escape(unit)
    before, after = (f"(?:{symbol} *)?", f"(?: *{symbol})?") if unit else ("", "")
    core = f"{before}{body}{after}"
    dash_for_zero = f"|{symbol} *-|- *{symbol}" if unit not in ("", "%") else ""
    return rf"[-+]? ?{core}|{before}[-+]{body}|{core}-|{before}\( ?{core} ?\){after}{dash_for_zero}"


def _trimmings(mark: str) -> str:
    return rf"^[-+( ]+|[-) ]+$|[ '{',' if mark == '.' else '.'}]"


@cache
def _compiled(mark: str, unit: str, padded: bool) -> re.Pattern[str]:
    return re.compile(_pattern(mark, unit, padded))


@lru_cache(maxsize=2**15)
def parse(text: str, mark: str, padded: bool = False) -> ParsedNumber | None:
    """
    >>> parse("($1,200.50)", ".").amount, parse("1.200,50 €", ",").amount, parse("007", ".")
    (Decimal('-1200.50'), Decimal('1200.50'), None)
    """
    if len(text) > 100:
        return None
    if _WHOLE.fullmatch(text):
        return ParsedNumber(text.lstrip("-"), text[0] == "-", "")
    text = text if text.isascii() else text.translate(_TO_ORDINARY)
    unit = found[0] if text.strip("-0123456789.,") and (found := _UNIT.search(text)) else ""
    if not _compiled(mark, unit, padded).fullmatch(text):
        return None
    digits = re.sub(_trimmings(mark), "", text.replace(unit, "")).replace(",", ".")
    return ParsedNumber(digits or "0", bool(re.search(_NEGATIVE, text)), unit)


def is_number(text: str) -> bool:
    return bool(parse(text, ".", True) or parse(text, ",", True))


def shown_mark(cells: Cells) -> str | None:
    """The decimal mark under which more of the cells are numbers."""
    marked = {text: rows for text, rows in cells.items() if "." in text or "," in text}
    if not any("," in text or re.search(r"\.[0-9]{3}\b", text) for text in marked):
        return "." if any(parse(text, ".") for text in marked) else None
    point, comma = (weight(marked, lambda text: parse(text, mark)) for mark in ".,")  # noqa: B023
    return "." if point > comma else "," if comma > point else None


@dataclass(frozen=True)
class Numbers(Spelling):
    target: str
    scale: int = 0
    """As written: a percentage gets two places more."""
    mark: str = "."
    unit: str = ""
    padded: bool = False
    may_round: bool = False
    features: tuple[str, ...] = field(default=(), compare=False)
    remark: str = field(default="", compare=False)

    @property
    def type(self) -> str:
        return self.target

    @property
    def how(self) -> str:
        if self.unit == "%":
            noun = "percentages, as fractions (5% is 0.05)"
        else:
            noun = f"money in {self.unit}" if self.unit else "numbers"
        return f"{noun}, with {listed(self.features)}" if self.features else noun if self.unit else self.remark

    def reads(self, text: str) -> bool:
        number = parse(text, self.mark, self.padded)
        if number is None or not (number.unit == self.unit or (not number.unit and self._takes_bare(number))):
            return False
        return (self.may_round or number.fits_double) if self.target == "DOUBLE" else number.places[1] <= self.scale

    def _takes_bare(self, number: ParsedNumber) -> bool:
        """Beside 5%, a bare 5 could be 5% or 500%."""
        return self.unit != "%" or not number.digits.strip("0.")

    def is_plain(self, text: str) -> bool:
        is_short = self.target != "DOUBLE" or len(text) <= 15 or (self.mark == "." and _is_shortest(text))
        return is_short and bool(re.fullmatch(self._plain, text))

    @cached_property
    def _plain(self) -> str:
        places = "+" if self.target == "DOUBLE" else f"{{1,{self.scale}}}" if self.scale else ""
        fraction = f"(?:[{self.mark}][0-9]{places})?" if places else ""
        digits = f"(?:0|[1-9][0-9]*){fraction}"
        return (
            f"-?{digits}%"
            if self.unit == "%"
            else f"-?(?:{re.escape(self.unit)})?{digits}"
            if self.unit
            else f"-?{digits}"
        )

    @property
    def is_cast_first(self) -> bool:
        return not self.unit and (self.target == "BIGINT" or (self.mark == "." and self.target != "DOUBLE"))

    def value(self, cell: str, *, plain: bool) -> str:
        """A cell that is written as DuckDB writes its cast needs no pattern, which takes longer."""
        bare = f"replace({cell}, {quoted(self.unit)}, '')" if self.unit else cell
        quick = self._cast(f"replace({bare}, ',', '.')" if self.mark == "," else bare)
        test, cases = fits(cell, self._plain), []
        if self.is_cast_first:
            quick = f"{cell}_cast"
            cases.append(f"WHEN CAST({quick} AS VARCHAR) = {cell} THEN {quick}")
        if self.target == "DOUBLE":
            test += f" AND (strlen({cell}) <= 15 OR CAST({quick} AS VARCHAR) = {cell})"
        cases.append(f"WHEN {test} THEN {quick}")
        if not plain:
            cases.append(f"WHEN {cell} IS NOT NULL THEN {self._in_general(cell)}")
        return f"CASE {' '.join(cases)} END"

    def _cast(self, digits: str) -> str:
        if self.unit != "%":
            return f"TRY_CAST({digits} AS {self.target})"
        if self.target == "DOUBLE":
            return f"TRY_CAST({digits} || 'e-2' AS DOUBLE)"
        written = self.target.replace(f",{self.scale + 2})", f",{self.scale})")
        return f"TRY_CAST(TRY_CAST({digits} AS {written}) * 0.01 AS {self.target})"

    def _in_general(self, cell: str) -> str:
        bare = f"replace(written, {quoted(self.unit)}, '')" if self.unit else "written"
        digits = f"replace(regexp_replace({bare}, {quoted(_trimmings(self.mark))}, '', 'g'), ',', '.')"
        sign = f"CASE WHEN regexp_matches(written, {quoted(_NEGATIVE)}) THEN '-0' ELSE '0' END"
        test = fits("written", _pattern(self.mark, self.unit, self.padded))
        if self.unit == "%":
            test += " AND (contains(written, '%') OR NOT regexp_matches(written, '[1-9]'))"
        number = let("digits", f"{sign} || {digits}", f"CASE WHEN {self._is_exact} THEN {self._cast('digits')} END")
        ordinary = f"translate({trimmed(cell)}, {quoted(_EXOTIC)}, {quoted(_ORDINARY)})"
        ordinary = f"CASE WHEN strlen({cell}) = length({cell}) THEN {trimmed(cell)} ELSE {ordinary} END"
        return let("written", ordinary, f"CASE WHEN {test} THEN {number} END")

    @property
    def _is_exact(self) -> str:
        """Whether the cast keeps every one of the `digits`."""
        if self.target != "DOUBLE":
            exponent = "coalesce(TRY_CAST(split_part(lower(digits), 'e', 2) AS INTEGER), 0)"
            return rf"length(regexp_extract(digits, '\.([0-9]*[1-9])', 1)) - {exponent} <= {self.scale}"
        near = "TRY_CAST(digits AS DOUBLE)"
        if self.may_round:
            return f"isfinite({near})"
        spelt = ("digits", f"CAST({near} AS VARCHAR)", f"printf('%.15e', {near})", f"printf('%.16e', {near})")
        ours, *theirs = (f"trim(replace(split_part(lower({each}), 'e', 1), '.', ''), '-0')" for each in spelt)
        return f"isfinite({near}) AND ({' OR '.join(f'{ours} = {each}' for each in theirs)})"


def _is_shortest(text: str) -> bool:
    try:
        return repr(float(text)) == text
    except ValueError:
        return False


def numbers(cells: Cells, clues: Clues) -> Spelling | None:
    """The spelling that reads the most of the cells as numbers, unless they are codes."""
    is_wanted = clues.wanted is not None
    padded = is_wanted or (bool(clues.words) and clues.words[-1] in _CLOCK_WORDS and max(map(len, cells)) <= 2)
    mark = clues.mark or shown_mark(cells) or clues.usual_mark or _customary_mark(cells, clues)
    read = {text: number for text in cells if (number := parse(text, mark or ".", padded))}
    if not is_wanted and (not read or (not clues.is_numeric and _are_codes(cells, read, clues))):
        return None
    if not is_wanted and mark == "," and not clues.mark and not clues.usual_mark and _has_few_commas(cells):
        return None  # where other columns have a decimal point, 4,6 among whole numbers is a list
    if mark is None and (example := next((text for text in read if re.fullmatch(_EITHER_WAY, text)), None)):
        doubt = f'{clues.name} has "{example}", whose mark may be a decimal one or not; add --decimal-mark . or ,'
        return Verbatim(doubt, _ONE_WAY) if 2 * weight(cells, read.get) > sum(cells.values()) else None
    grouped = (text for text in read if re.fullmatch(_EITHER_WAY, text) and (mark or ".") not in text)
    if not clues.mark and {";", ","} <= set(clues.separator) and (example := next(grouped, None)):
        doubt = f'{clues.name} has "{example}", and its files may differ in their decimal marks'
        return Verbatim(f"{doubt}; name them one by one, or add --decimal-mark . or ,")
    units = Counter[str]()
    for text, number in read.items():
        units[number.unit] += round(cells[text])
    unit = max(
        units, key=lambda each: (each != "" and (each != "%" or 2 * units[each] > units[""]), units[each]), default=""
    )
    read = {text: number for text, number in read.items() if number.unit in (unit, "")}
    target, scale = _target([*read.values()], unit, clues)
    features = _features([*read], mark or ".")
    return Numbers(target, scale, mark or ".", unit, padded, clues.is_forced("float"), features)


def _has_few_commas(cells: Cells) -> bool:
    return 2 * weight(cells, str.isdigit) > sum(cells.values()) and any("," in text for text in cells)


def _customary_mark(cells: Cells, clues: Clues) -> str | None:
    """Where nothing in the file shows one. Semicolons are the separator of those who write a decimal comma."""
    either_way = "".join(text for text in cells if not text.isdigit() and re.fullmatch(_EITHER_WAY, text))
    if not either_way or re.search("(?<!R)[$£¥₹]", either_way):
        return "."
    if ";" in clues.separator or re.search("€|R[$]", either_way):
        return None
    return "." if clues.separator == "," or "," not in either_way else None


def _are_codes(cells: Cells, read: dict[str, ParsedNumber], clues: Clues) -> bool:
    odd = {text: rows for text, rows in cells.items() if text not in read}
    if any(_PADDED.fullmatch(text) for text in (*odd, *(each for each in read if each[0] == "+"))):
        return True
    if any(_DOTTED.fullmatch(text) and not is_number(text) for text in odd):  # versions, addresses, lists
        return True
    if any(map(_NO_POWER.fullmatch, read)):
        return True
    if clues.words[-1:] in _LISTS and any("," in text for text in read):  # 101,102
        return True
    telling = [word.rstrip("0123456789") for word in clues.words if word not in KEY_WORDS and not word.isdigit()]
    fewest = _FEWEST_DIGITS.get(telling[-1] if telling else "")
    if fewest and all(len(number.digits) >= fewest and not number.unit for number in read.values() if number.amount):
        return True
    if not all(text.isdigit() for text in read):
        last = "".join(clues.words[-1:])
        is_even = len(set(map(len, read))) == 1 and all(map(_IN_PARTS.fullmatch, read))
        if is_even and (last in KEY_WORDS or last.endswith(("nr", "nummer"))):  # the article 365.026
            return not all(text.endswith(".00") for text in read)
        return last in _NUMBERED_IN_PARTS and any(number.places[1] for number in read.values())
    is_long = min(map(len, read)) >= _SHORTEST_CARD and max(map(len, read)) >= _LONG_CODE
    if is_long or any(len(text) > 18 and int(text) >= 2**63 for text in read):
        return True
    # No identifier may become NULL, and 12A or X is no more odd than 12.
    return bool(odd and clues.words and clues.words[-1] in KEY_WORDS) or weight(odd, _TOKEN.fullmatch) >= 3


def _target(read: list[ParsedNumber], unit: str, clues: Clues) -> tuple[str, int]:
    """The type that holds them all, and its scale as written."""
    shift = 2 * (unit == "%")
    places = [number.places for number in read]
    whole, needed, written = (max((each[i] for each in places), default=0) for i in range(3))
    is_whole = not needed and written <= (not unit) and clues.wanted in (None, "integer")
    if not shift and (is_whole or clues.is_forced("integer")) and whole <= 38:
        fits_64_bits = whole <= 18 or all(abs(number.amount) < 2**63 for number in read)
        return "BIGINT" if fits_64_bits else "DECIMAL(38,0)", 0
    scale = max(needed, clues.scale, written if written <= _FINEST_DECIMAL else 0)
    is_measured = scale > _FINEST_DECIMAL and clues.wanted != "decimal" and unit in ("", "%")
    if clues.wanted == "float" or ((is_measured or whole + scale + shift > 38) and all(n.fits_double for n in read)):
        return "DOUBLE", 0
    scale = min(scale, 38 - shift - min(max(whole, 1), 20))
    return f"DECIMAL({18 if max(whole, 1) + scale + shift <= 18 and not is_measured else 38},{scale + shift})", scale


def _features(texts: list[str], mark: str) -> tuple[str, ...]:
    written = "\n".join(text for text in texts if not text.isdigit()).translate(_TO_ORDINARY)
    patterns = {
        "a decimal comma": "," if mark == "," else "$^x",
        "marks between thousands": f"[0-9][ '{',' if mark == '.' else '.'}][0-9]",
        "negatives in parentheses": r"\(",
        "a minus at the end": "(?m)[0-9]-$",
    }
    return tuple(feature for feature, pattern in patterns.items() if re.search(pattern, written))
