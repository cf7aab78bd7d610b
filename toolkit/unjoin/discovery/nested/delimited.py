"""Lists in text: how a column spells them, and what their items are."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from unjoin.discovery.columns.texts import INTEGER, mostly
from unjoin.discovery.nested.cells import ColumnCells, evenly
from unjoin.discovery.nested.lists import Cut, is_list, is_prose
from unjoin.schema.nesting import BRACKETED, Delimited, Items, Nested, Scalar

SEPARATORS = {"|": "bars", ";": "semicolons", "\n": "line breaks", ",": "commas", ":": "colons", "/": "slashes"}
"""The least likely inside an item come first."""
_CONJUNCTIONS = (" and ", " AND ", " & ", " + ", " und ", " et ", " y ")
"""These separate only items that have commas of their own, as a bibliography's authors do."""
_BRACKETS = (("[", "]"), ("{", "}"), ("(", ")"))
_QUOTES = "'\""
_USUAL = 0.8
"""The share of the cells that must have brackets or quotes for those to be the column's."""
_LEAST_SHARE = 0.02
"""Of the distinct values, that hold several items."""
_GLANCE = 100
_QUOTED = re.compile(r"""\s*('[^']*'|"[^"]*")\s*""")
_QUOTATION = re.compile(r'(?<!\w)"[^"]*"(?!\w)')
"""Marks for inches make none."""
_SMALL_LETTER = re.compile("[a-z]")
_NOT_IN_A_PATTERN = '()[]^"\\'


def list_in(cells: ColumnCells) -> Nested | None:
    """A column's lists, if its values show that it has them."""
    for separator in _candidates(cells.sample):
        having = [text for text in cells.sample if separator in text]
        if len(having) < _LEAST_SHARE * len(cells.sample):
            continue
        spelling = spelling_with(separator, cells.sample)
        if spelling.quote:
            if _is_literal(spelling, having):
                return described(cells, spelling)
        elif not is_prose(cut_by(spelling, evenly(having, _GLANCE))):
            cut = cut_by(spelling, cells.sample)
            if len(cut.several) >= max(2, _LEAST_SHARE * len(cut.cells)) and is_list(cut, cells.name):
                return described(cells, spelling)
    return None


def _candidates(texts: Sequence[str]) -> list[str]:
    """The separators to try. Commas that stand inside the items of another are none.

    >>> _candidates(["Lee, Ann and Chan, Bo", "Silva, Cy"]), _candidates(["Salt, Fish and chips", "Tea, Jam, Milk"])
    ([' and '], [','])
    """
    separators = separators_in(texts)
    if "," not in separators:
        return separators
    glanced = evenly(texts, _GLANCE)
    outer = (mark for mark in (*separators, *_CONJUNCTIONS) if mark != "," and _stands_between_pairs(mark, glanced))
    return list(outer) or separators


def _stands_between_pairs(mark: str, texts: Sequence[str]) -> bool:
    """Whether most texts that have the mark, or several commas, have one comma on each side of each mark."""
    longer = [text.split(mark) for text in texts if mark in text or text.count(",") > 1]
    pairs = sum(len(pieces) > 1 and all(piece.count(",") == 1 for piece in pieces) for pieces in longer)
    return 2 * pairs > len(longer)


def described(cells: ColumnCells, spelling: Delimited) -> Nested:
    """A column that is taken to hold lists in this spelling."""
    spelling = _sparing_asides(spelling, cells.texts)
    items = (item for text in cells.texts for item in items_of(text, spelling))
    scalar = Scalar.INTEGER if cells.sample and all(map(INTEGER.fullmatch, items)) else Scalar.TEXT
    return Nested(cells.name, Items(scalar, cells.is_null_if_empty("", spelling.opening + spelling.closing)), spelling)


def separators_in(texts: Sequence[str]) -> list[str]:
    """A mark that is nearly always doubled or tripled is one separator.

    >>> separators_in(["a ::: b, c", "d ::: e"])
    [',', ':::']
    """
    joined = "\0".join(texts)
    return [_usual_run(mark, joined) for mark in SEPARATORS if mark in joined]


def _usual_run(mark: str, text: str) -> str:
    if mark in "\n," or mark * 2 not in text:
        return mark
    runs = Counter(re.findall(f"[{mark}]+", text))
    [(usual, count)] = runs.most_common(1)
    return usual if count > _USUAL * runs.total() else mark


def spelling_with(separator: str, texts: Sequence[str]) -> Delimited:
    r"""How most of the texts write a list with this separator.

    >>> spelling_with(",", ["['a', 'b']", "['c']"]) == Delimited(",", ", ", "[", "]", "'")
    True
    """
    several = [text for text in texts if separator in text]
    having, texts = evenly(several, _GLANCE), evenly(texts, _GLANCE)
    # A longer run of spaces is not looked at, which keeps the search linear.
    pattern = re.compile(rf"[ \r]{{0,2}}{re.escape(separator)}(?:\r?\n)?[ \t]{{0,8}}")
    joiners = (_commonest(pattern.findall(text), separator) for text in having)  # a long list has only one vote
    joiner = _commonest(joiners, separator) if separator.strip() or separator == "\n" else separator
    opening, closing = next((pair for pair in _BRACKETS if _enclose(*pair, texts=texts)), ("", ""))
    if not opening and separator not in ":/":
        opening = separator if _enclose(separator, "", texts=texts) else ""
        closing = next((end for end in (joiner, separator) if _enclose("", end, texts=texts)), "")
    filled = [text for text in texts if text != opening + closing]
    quote = next((mark for mark in _QUOTES if _enclose(opening + mark, mark + closing, texts=filled)), "")
    spelling = _sparing_asides(Delimited(separator, joiner, opening, closing, quote), several)
    return replace(spelling, spares_phrases=joiner == ", " and not quote and _has_phrases(spelling, several))


def _sparing_asides(spelling: Delimited, texts: Collection[str]) -> Delimited:
    """If any of the texts has the separator inside brackets, or inside double quotes that nearly always pair up."""
    separator = spelling.separator
    if spelling.quote or len(separator) > 1 or separator in _NOT_IN_A_PATTERN:
        return spelling
    inner = (_inner(text, spelling) for text in texts if "(" in text or "[" in text)
    asides = (aside for text in inner for aside in re.findall(BRACKETED, text))
    is_inside = any(separator in aside and aside.endswith((")", "]")) for aside in asides)
    quoting = [text for text in texts if '"' in text]
    is_quoted = any(separator in quotation for text in quoting for quotation in _QUOTATION.findall(text))
    is_quoted = is_quoted and mostly(lambda text: '"' not in _QUOTATION.sub("", text), quoting)
    return replace(spelling, spares_brackets=is_inside, spares_quotes=is_quoted)


def _has_phrases(spelling: Delimited, texts: Sequence[str]) -> bool:
    """Whether items begin with capitals, and each piece that does not is always seen with the one before it."""
    pairs: Counter[tuple[str, str]] = Counter()
    for cell in (items_of(text, spelling) for text in texts):
        if cell and _SMALL_LETTER.match(cell[0]):
            return False
        pairs.update(pairwise([*cell, ""]))
    firsts, seconds = (Counter(pair[place] for pair in pairs) for place in (0, 1))
    joined = [pair for pair in pairs if _SMALL_LETTER.match(pair[1])]
    are_inseparable = all(firsts[one] == seconds[other] == 1 < pairs[one, other] for one, other in joined)
    return bool(joined) and are_inseparable and any(second[:1].isupper() for second in seconds)


def items_of(text: str, spelling: Delimited) -> list[str]:
    """The items that are not blank."""
    inner, separator, pattern = _inner(text, spelling), spelling.separator, spelling.pattern
    pieces = map(str.strip, re.findall(pattern, inner + separator) if pattern else inner.split(separator))
    return list(filter(None, (piece.strip(_QUOTES) for piece in pieces) if spelling.quote else pieces))


def cut_by(spelling: Delimited, texts: Iterable[str]) -> Cut:
    cells = {text: list(map(str.lower, items)) for text in texts if (items := items_of(text, spelling))}
    several = [_inner(text, spelling) for text, items in cells.items() if len(items) > 1]
    return Cut(spelling.separator, list(cells.values()), several)


def _inner(text: str, spelling: Delimited) -> str:
    return text.removeprefix(spelling.opening).removesuffix(spelling.closing)


def _is_literal(spelling: Delimited, texts: Sequence[str]) -> bool:
    """Whether each item is quoted, as a program prints a list, so that hardly any has the separator inside it."""
    inner = [_inner(text, spelling) for text in evenly(texts, _GLANCE)]
    return mostly(lambda text: all(map(_QUOTED.fullmatch, text.split(spelling.separator))), inner)


def _enclose(opening: str, closing: str, *, texts: Sequence[str]) -> bool:
    return sum(text.startswith(opening) and text.endswith(closing) for text in texts) > _USUAL * len(texts)


def _commonest(texts: Iterable[str], default: str) -> str:
    return next((text for text, _ in Counter(texts).most_common(1)), default)
