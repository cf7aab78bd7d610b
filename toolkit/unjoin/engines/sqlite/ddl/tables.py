"""CREATE TABLE. What the user's own definitions say is kept as it was written, comments included."""

import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing

from unjoin.engines import lexing
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.rewriting import ROW_IDS, Edit, edited, keyword_at, levels
from unjoin.engines.lexing import Token, folded
from unjoin.schema import Column, Identity, Table

_OPENERS = ("PRIMARY", "NOT", "NULL", "UNIQUE", "CHECK", "DEFAULT", "COLLATE", "REFERENCES", "GENERATED", "AS")
_CONSTRAINTS = ("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN")


def row_id_name(*tables: Table) -> str | None:
    """A name for the row id that no column of these tables hides."""
    taken = {folded(name) for table in tables for name in table.column_names}
    return None if "WITHOUT ROWID" in tables[0].options else next((n for n in ROW_IDS if n not in taken), None)


def cannot_create(*tables: Table) -> str | None:
    """SQLite's reason, if it refuses to create these tables here: they may need the application's own functions."""
    with closing(sqlite3.connect(":memory:")) as rehearsal:
        try:
            for table in tables:
                for statement in (table.sql, *(index.sql for index in table.indexes)):
                    rehearsal.execute(statement)
        except sqlite3.Error as error:
            return str(error)
    return None


def definition(ddl: Ddl, table: Table) -> str:
    if table.origin:
        return _altered(ddl, table)
    columns = ", ".join(_column(ddl, table, column, _bare(ddl, column)) for column in table.columns)
    items = (columns, ", ".join(_clauses(ddl, table, table.constraints)))
    options = ",".join(f" {option}" for option in ("STRICT", "WITHOUT ROWID") if option in table.options)
    return ddl.laid_out(f"CREATE TABLE {ddl.table_name(table.name)}", items, options)


def _opens_clause(tokens: Sequence[Token], position: int) -> bool:
    word, before, after = (keyword_at(tokens, position + offset) for offset in (0, -1, 1))
    is_inside = position > 1 and before in ("NOT", "SET", "DEFAULT", "ALWAYS", "COLLATE", "REFERENCES", "CONSTRAINT")
    is_action = before == "DEFAULT" and keyword_at(tokens, position - 2) == "SET"
    return word in _OPENERS and (is_action or not is_inside) and after != "DEFERRABLE"


def _clauses_of(tokens: Sequence[Token]) -> Iterator[tuple[str, Sequence[Token]]]:
    """A column's name and type, then each of its constraints with its own name, each after its keyword."""
    openers = [position for position in range(1, len(tokens)) if _opens_clause(tokens, position)]
    starts = [p - 2 if p > 2 and keyword_at(tokens, p - 2) == "CONSTRAINT" else p for p in openers]
    keywords = ["", *(tokens[position].keyword for position in openers)]
    for keyword, (start, end) in zip(keywords, itertools.pairwise([0, *starts, len(tokens)]), strict=True):
        yield keyword, tokens[start:end]


def _bare(ddl: Ddl, column: Column) -> str:
    """A column's definition without its keys and checks, which a new table has as constraints of its own."""
    clauses = _clauses_of(ddl.tokens(column.definition)) if column.definition else ()
    kept = (lexing.span(tokens) for word, tokens in clauses if word not in ("PRIMARY", "UNIQUE", "CHECK", "REFERENCES"))
    return " ".join(kept)


def _is_inline(table: Table) -> bool:
    """Whether a new primary key is one INTEGER column, which would be the row id wherever else it was declared."""
    key = table.primary_key
    return bool(key and key.is_new and len(key.columns) == 1 and table.column(key.columns[0]).type.upper() == "INTEGER")


def _column(ddl: Ddl, table: Table, column: Column, written: str) -> str:
    text = _without_returns(ddl, written) or _without_returns(ddl, ddl.column_definition(table, column))
    if column.not_null and "NOT" not in dict(_clauses_of(ddl.tokens(text))):
        text += " NOT NULL"
    if _is_inline(table) and table.primary_key and table.primary_key.columns == (column.name,):
        # DESC keeps an INTEGER key from becoming the row id, which would refuse other values or renumber rows.
        text += f" CONSTRAINT {ddl.quote(table.primary_key.name or '')}" * table.primary_key.is_named
        text += " PRIMARY KEY" if column.identity is Identity.ROWID else " PRIMARY KEY DESC"
    return text


def _without_returns(ddl: Ddl, text: str) -> str:
    """The shell drops a carriage return before a line feed, even inside a string."""
    strings = (t for level in levels(ddl.tokens(text)) for t in level if t.kind == "string" and "\r" in t.text)
    spelt = "' || char(13) || '"
    return edited(text, ((t.start, t.end, f"({t.text.replace(chr(13), spelt)})") for t in strings)) if text else ""


def _clauses(ddl: Ddl, table: Table, constraints: Sequence[object]) -> Iterator[str]:
    for constraint in table.constraints:
        if constraint in constraints and not (constraint is table.primary_key and _is_inline(table)):
            yield _without_returns(ddl, ddl.constraint_clause(table, constraint))


def _altered(ddl: Ddl, table: Table) -> str:
    """The original text, less the columns that have gone and the constraints on them, and with what is new."""
    text = table.origin
    body = next(token for token in ddl.tokens(text) if token.kind == "group")
    items = list(_items(body.children))
    written = {folded(item[0].name) for item in items if item[0].keyword not in _CONSTRAINTS}
    columns = {folded(column.name): column for column in table.columns}
    added = [(_column(ddl, table, column, ""), "\n  ") for name, column in columns.items() if name not in written]
    pieces: list[tuple[str, str]] = []
    for item, following in zip(items, [*(item[0].start for item in items[1:]), body.end - 1], strict=True):
        commas = [t for t in body.children if t.keyword == "," and item[-1].end <= t.start < following]
        gap = edited(text[:following], ((t.start, t.end, "") for t in commas))[item[-1].end :]
        if item[0].keyword in _CONSTRAINTS:
            pieces, added = [*pieces, *added], []
            own = next(token for token in item if token.kind == "group").children
            is_unique = "UNIQUE" in (token.keyword for token in item)
            is_promoted = is_unique and _is_promoted(table, lexing.mentioned(own, table.column_names))
            if not is_promoted and not lexing.mentioned(own, written - columns.keys(), dots_qualify=True):
                pieces.append((ddl.unqualified(lexing.span(item), table), gap))
        elif column := columns.get(folded(item[0].name)):
            own_text = lexing.span(item) if column.definition else ""  # one that is retyped has none
            if _is_promoted(table, [column.name]):
                own_text = " ".join(lexing.span(tokens) for word, tokens in _clauses_of(item) if word != "UNIQUE")
            pieces.append((_column(ddl, table, column, ddl.unqualified(own_text, table)), gap))
    new = [each for each in table.constraints if each.is_new]
    pieces += [*added, *((clause, "\n  ") for clause in _clauses(ddl, table, new))]
    gaps = [f"{gap.rstrip()}\n  " if "\n" in gap else gap or " " for _, gap in pieces]
    lines = "".join(f"{piece},{gap}" for (piece, _), gap in zip(pieces[:-1], gaps, strict=False))
    opening, closing_ = text[body.start : items[0][0].start], gaps[-1].rstrip(" ")
    return f"CREATE TABLE {ddl.table_name(table.name)} {opening}{lines}{pieces[-1][0]}{closing_}{text[body.end - 1 :]}"


def differences(ddl: Ddl, old: Table, new: Table) -> Iterator[Edit]:
    """What changes the text of a table to have other types, and fewer NOT NULLs, defaults and foreign keys."""
    gone = {(key.columns, folded(key.parent.name)) for key in old.foreign_keys if key not in new.foreign_keys}
    columns = {folded(column.name): column for column in new.columns}

    def is_gone(names: Sequence[str], tokens: Sequence[Token]) -> bool:
        parents = (after.name for word, after in itertools.pairwise(tokens) if word.keyword == "REFERENCES")
        return any((tuple(names), folded(parent)) in gone for parent in parents)

    body = next(token for token in ddl.tokens(old.sql) if token.kind == "group")
    last = body.start
    for item in _items(body.children):
        if item[0].keyword in _CONSTRAINTS:
            names = lexing.split(next(token for token in item if token.kind == "group").children)
            if is_gone([columns[folded(n[0].name)].name for n in names if folded(n[0].name) in columns], item):
                yield last, item[-1].end, ""
        elif column := columns.get(folded(item[0].name)):
            is_dropped = {"NOT": not column.not_null, "DEFAULT": column.default is None}
            for word, tokens in _clauses_of(item):
                if not word and column.type != old.column(column.name).type:
                    yield item[0].end, tokens[-1].end, f" {column.type}"
                elif is_dropped.get(word) or is_gone([column.name], tokens):
                    yield tokens[0].start, tokens[-1].end, ""
        last = item[-1].end


def _is_promoted(table: Table, unique: Sequence[str]) -> bool:
    """Whether a new primary key has taken the place of any UNIQUE constraint on some columns."""
    key = table.primary_key
    return bool(key and key.is_new and {*key.columns} == {*unique} not in ({*each.columns} for each in table.uniques))


def _items(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Each column and each table constraint. SQLite lets those follow each other with no comma."""
    for item in lexing.split(tokens):
        opens = (i for i, t in enumerate(item) if t.keyword in _CONSTRAINTS and keyword_at(item, i - 2) != "CONSTRAINT")
        starts = list(opens) if item[0].keyword in _CONSTRAINTS else [0]
        yield from (item[start:end] for start, end in itertools.pairwise([*starts, len(item)]))
