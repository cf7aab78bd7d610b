"""DuckDB's test for the rows that `Body` might not take for data, so that a file with none need not go row by row.

It may hold for a row of data too, which costs only time.
"""

from collections.abc import Sequence

from unjoin.sources.cells.spelling import BLANKS, MISSING, among, fits, quoted, trimmed
from unjoin.sources.layout.heading import Heading
from unjoin.sources.layout.rows import LIKE_TOTAL, RULE, Row, shape

_HINT = quoted(r"(?i)tota|sum(me)?\b|gesamt|合計|[-=_+|:~`]{3}")
"""Somewhere in each total and each rule."""
_MOST_COMPARED = 50


def may_not_be_data(heading: Heading, rows: Sequence[Row], *, keeps_totals: bool) -> str:
    """A condition on `c0`, `c1`... `rows` are some of the data, and show which columns a comparison can clear."""
    cells = [f"c{i}" for i in range(len(heading.names))]
    places = [i for i in range(len(cells)) if heading.holds_values(i) and _are_digits(rows, i)][:_MOST_COMPARED]
    digits, others = [cells[i] for i in places], [cell for i, cell in enumerate(cells) if i not in places]
    is_marked = fits(trimmed(_joined(cells)), RULE.pattern)
    if not keeps_totals:
        is_label = fits(trimmed("cell"), LIKE_TOTAL.pattern)
        is_marked += f" OR list_bool_or(list_transform([{', '.join(cells)}], lambda cell: {is_label}))"
    has_words = " OR ".join(map(_has_words, digits)) or "false"
    cases = [
        f"WHEN {has_words} THEN ({_is_wordy(digits)}) OR {_if(_has_hint(cells), is_marked)}",
        f"WHEN {_has_hint(others)} THEN {is_marked}",
    ]
    conditions = [f"CASE {' '.join(cases)} END"]
    if len(cells) > 1:
        first, rest = cells[heading.first], [cell for i, cell in enumerate(cells) if i != heading.first]
        if not any(shape(heading.names[i]) == "text" and heading.names[i] >= "A" for i in places):
            conditions.append(_is_header(heading))
        if heading.holds_values(heading.first) and len(cells) > 2:
            conditions.append(_if(f"{rest[-1]} IS NULL AND {first} IS NOT NULL", f"{_joined(rest)} = ''"))  # a note
        if heading.first in heading.never_blank and not keeps_totals:
            texts = [cell for cell, usual in zip(cells, heading.shapes, strict=True) if usual in ("text", "date")]
            is_bare = f"{_joined(texts)} = '' AND regexp_matches({_joined(cells)}, '[0-9]')"
            conditions.append(_if(f"{first} IS NULL", is_bare))
    return " OR ".join(conditions)


def _are_digits(rows: Sequence[Row], place: int) -> bool:
    cells = (row.cells[place] for row in rows if place < len(row.cells))
    return all(cell.casefold() in MISSING or ("-0" <= cell <= ":" and " " not in cell) for cell in cells)


def _has_words(cell: str) -> str:
    """The shortest label that begins with a digit is like `5 Total`. A length is quicker to test than a search."""
    has_space = _if(f"strlen({cell}) > 6", f"contains({cell}, ' ')")
    return f"{cell} > ':' OR {cell} < '-0' OR {has_space}"


def _if(quick: str, slow: str) -> str:
    """Both, in an order that DuckDB keeps."""
    return f"CASE WHEN {quick} THEN {slow} END"


def _joined(cells: Sequence[str]) -> str:
    return f"concat_ws(' ', {', '.join(cells)})" if cells else "''"


def _has_hint(cells: Sequence[str]) -> str:
    return f"regexp_matches({_joined(cells)}, {_HINT})"


def _is_wordy(cells: Sequence[str]) -> str:
    """Words and no value in these columns of values, as a header has: this table's again, or another's."""
    if not cells:
        return "false"
    has_none = " AND ".join(f"coalesce(ltrim({cell}, {quoted(BLANKS)}) >= 'A', true)" for cell in cells)
    is_missing = among(f"lower({trimmed('cell')})", sorted(MISSING))
    return _if(has_none, f"list_bool_or(list_transform([{', '.join(cells)}], lambda cell: NOT {is_missing}))")


def _is_header(heading: Heading) -> str:
    names = [(i, name) for i, name in enumerate(heading.names) if name][-2:]
    return (
        "(" + (" AND ".join(f"lower({trimmed(f'c{i}')}) = lower({quoted(name)})" for i, name in names) or "false") + ")"
    )
