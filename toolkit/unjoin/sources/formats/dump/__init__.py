"""Plain SQL: a schema, or a dump by sqlite3, pg_dump or mysqldump. It is parsed, and nothing in it is run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from sqlglot.errors import SqlglotError

from unjoin.errors import UnjoinError
from unjoin.schema import TableName
from unjoin.sources import declared
from unjoin.sources.decoding import as_utf8
from unjoin.sources.formats.dump.definitions import Definition, define, key_columns, table_name
from unjoin.sources.formats.dump.statements import StatementReader
from unjoin.sources.formats.dump.terms import NotConstant, SqlTerm, Value, constant, items, plain_rows, source_of, terms
from unjoin.sources.raw import File, RawColumn, RawTable, Spool, Workspace

_DIALECTS = {
    "mysql": r"(?m)^-- (MySQL|MariaDB|phpMyAdmin)|^/\*M?!\d{5}|\)\s*ENGINE ?=|\sAUTO_INCREMENT\b",
    "sqlite": r"(?m)^PRAGMA |^BEGIN TRANSACTION;|\sAUTOINCREMENT\b|^CREATE TABLE \[",
    "postgres": r"(?m)^-- PostgreSQL|^COPY .* FROM stdin|^SET \w+ = |\s(BIG)?SERIAL\b|\w::\w|\$\$",
}
_SAYS_UTF8 = re.compile(rb"SET NAMES '?utf8")
_INSERT = re.compile(r"(?is)(?:insert|replace)(?:\s+(?:or\s+\w+|ignore|delayed|low_priority))*\s+into\b")
_BEFORE_ROWS = re.compile(r"(?i)([^']{1,9999}?)\bVALUES\s*\(")
_CREATE = re.compile(r"(?is)create\s+(?:(?:or\s+replace|temp|temporary|unlogged)\s+)*table\b")
_INDEX = re.compile(r"(?is)create\s+(unique\s+)?index\b(?:\s+concurrently\b)?")
_VERB = re.compile(r"(?is)(alter\s+table|drop\s+table|copy)\b")
_REWRITE = re.compile(r"(?is)(update|delete|truncate|merge)\b")
_KIND = re.compile(r"(?is)(?:(create|alter|drop)\s+(?:or\s+replace\s+|unique\s+|temp\w*\s+|definer\s*=\S+\s+)*)?(\w+)")
_HOUSEKEEPING = re.compile(
    r"(?is)(set|pragma|begin|start|commit|end|lock|unlock|use|analyze|vacuum|drop|select\s+pg_catalog\.)\b|[\\.]"
    r"|delete\s+from\s+\W?sqlite_|.*\bowner\s+to\b"
)
_ESCAPE = re.compile(r"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)")
_ESCAPED = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_HELD_ROWS = 1000

Item = TypeVar("Item")


def read(file: File, workspace: Workspace) -> list[RawTable]:
    with file.path.open("rb") as stream:
        # mysqldump writes a BLOB's bytes as they are, among text in UTF-8.
        is_utf8 = _SAYS_UTF8.search(stream.read(2**12)) and not workspace.options.encoding
    path, encoding = (file.path, "UTF-8") if is_utf8 else as_utf8(file, workspace)
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="\n") as text:
        dialect = _dialect(text.read(2**18))
        text.seek(0)
        dump = _Dump(StatementReader(text, dialect, file.label), dialect, file.label, workspace)
        tables = dump.read()
    if not tables:
        raise UnjoinError(f"{file.label} is SQL that creates no table; give a schema or a dump")
    raws = list(declared.raw_tables(tables, file.label, f"SQL, {encoding}", dump.passed_over))
    workspace.notes += declared.note(file.label, dump.passed_over)
    return raws


def _dialect(head: str) -> str:
    """That of the first sign, since later ones may be inside values. A script with none is read as SQLite reads it."""
    signs = [(found.start(), dialect) for dialect, pattern in _DIALECTS.items() if (found := re.search(pattern, head))]
    return min(signs)[1] if signs else "mysql" if re.search("(?i)(table|into) `", head) else "sqlite"


class _Dump:
    def __init__(self, script: StatementReader, dialect: str, origin: str, workspace: Workspace) -> None:
        self._script, self._dialect, self._origin, self._workspace = script, dialect, origin, workspace
        self._tables: dict[TableName, Definition] = {}
        self._held: list[list[str | None]] = []
        self._holder: Definition | None = None
        self._last_head: tuple[str, list[SqlTerm]] = "", []
        self.passed_over: list[str] = []

    def read(self) -> dict[TableName, Definition]:
        for statement in self._script:
            try:
                self._take(statement)
            except (SqlglotError, ValueError, IndexError, StopIteration, RuntimeError) as error:
                reason = f" ({error})" if type(error) is ValueError else ""
                raise self._script.fault(
                    f"has a statement that cannot be parsed{reason}; mend it, or dump again"
                ) from None
        self._flush()
        self.passed_over += [f"CREATE {kind}" for kind in self._script.commented]
        for table in self._tables.values():
            self.passed_over += [f"the values of the generated column {table.name}.{name}" for name in table.generated]
            table.columns = [
                replace(column, not_null=False)
                if column.name in table.generated
                else replace(column, declared=None)
                if i in table.untyped
                else column
                for i, column in enumerate(table.columns)
            ]
        return {name: table for name, table in self._tables.items() if table.columns}

    def _take(self, statement: str) -> None:
        found = next(filter(None, (each.match(statement) for each in (_INSERT, _CREATE, _INDEX, _VERB))), None)
        if found is None:
            return self._pass_over(statement)
        if found.re is _INSERT and self._insert_plainly(statement, found.end()):
            return None
        text = f"({statement[found.end() :]}\n)"  # in parentheses, no name passes for a command
        listed = terms(text, self._dialect)[0].inside or []
        if found.re is _INDEX:
            return self._index(listed, is_unique=bool(found[1]))
        name, written, rest = table_name(listed)
        verb = found[0].split()[0].upper()
        if name.name.startswith("sqlite_"):
            return None
        if verb == "CREATE":
            return self._create(name, written, rest, text)
        if verb == "DROP":
            self._tables.pop(name, None)
        elif verb == "ALTER":
            self._alter(name, rest, text)
        elif verb == "COPY":
            self._copy(name, written, rest)
        else:
            self._insert(name, written, rest, text)
        return None

    def _pass_over(self, statement: str) -> None:
        if _HOUSEKEEPING.match(statement[:500]):
            return
        if rewrite := _REWRITE.match(statement):
            self._refuse_if_it_uses_rows(statement, rewrite[1].upper())
        kind = _KIND.match(statement)
        self.passed_over.append(" ".join(filter(None, kind.groups())).upper() if kind else "text that is not SQL")

    def _refuse_if_it_uses_rows(self, statement: str, kind: str) -> None:
        """To pass over a write that names a table with rows would give other rows than running the script does."""
        for table in self._tables.values():
            if table.has_rows and re.search(rf"(?i)(?<!\w){re.escape(table.name)}(?!\w)", statement):
                raise self._script.fault(
                    f"uses the rows of {table.name} in {kind}, which unjoin cannot run; "
                    "run the script in its own database, and give that or a dump of it"
                )

    def _new(self, name: TableName, written: str) -> Definition:
        is_taken = any(table.name.casefold() == name.name for table in self._tables.values())
        title = f"{name.schema or 'public'}_{written}" if is_taken else written
        table = self._tables[name] = Definition(title, Spool(self._workspace, self._origin))
        return table

    def _create(self, name: TableName, written: str, rest: Sequence[SqlTerm], text: str) -> None:
        if not rest or rest[0].inside is None:
            self.passed_over.append(f"the table {written}, which is made from another")
        elif name not in self._tables:
            table = self._new(name, written)
            if [term.word for term in rest[1:2]] == ["INHERITS"]:
                parents = (self._tables.get(table_name(each)[0]) for each in items(rest[2].inside or []))
                table.columns += {c.name: c for parent in parents if parent for c in parent.columns}.values()
            inherited = {column.name for column in table.columns}
            for item in items(rest[0].inside):
                if item[0].text not in inherited:
                    define(table, item, text, self._dialect, self.passed_over)

    def _alter(self, name: TableName, rest: Sequence[SqlTerm], text: str) -> None:
        for item in items(rest) if name in self._tables else ():
            if item[0].word == "ADD":
                added = [
                    term for i, term in enumerate(item) if i > 4 or term.word not in ("ADD", "COLUMN", "IF", "EXISTS")
                ]
                define(self._tables[name], added[added[0].word == "NOT" :], text, self._dialect, self.passed_over)
            elif item[0].word not in ("OWNER", "DISABLE", "ENABLE"):
                self.passed_over.append(f"ALTER TABLE {item[0].word}")

    def _index(self, listed: Sequence[SqlTerm], *, is_unique: bool) -> None:
        words = [term.word for term in listed]
        name, _, rest = table_name(listed[(on := words.index("ON")) + 1 :])
        if name not in self._tables or "WHERE" in words:
            self.passed_over.append("partial index" if "WHERE" in words else "index on a view")
        else:
            self._tables[name].indexes.append((listed[on - 1].text if on else None, key_columns(rest), is_unique))

    def _places(
        self, name: TableName, written: str, listed: SqlTerm | None, width: int
    ) -> tuple[Definition, list[int]]:
        """The table, and the place of each value. One that the script does not create takes its columns from here."""
        given = [part[0].text for part in items(listed.inside or [])] if listed else []
        if (table := self._tables.get(name)) is None:
            table = self._new(name, written)
            table.columns = [RawColumn(each, declared="text", mark=".") for each in given or [""] * width]
            table.untyped = set(range(len(table.columns)))
        places = {column.name.casefold(): i for i, column in enumerate(table.columns)}
        if unknown := [each for each in given if each.casefold() not in places]:
            raise self._script.fault(f"fills {written}.{unknown[0]}, which no statement creates; make the dump again")
        if given:
            return table, [places[each.casefold()] for each in given]
        is_short = width < len(table.columns)
        return table, [i for i, column in enumerate(table.columns) if not (is_short and column.name in table.generated)]

    def _insert_plainly(self, statement: str, start: int) -> bool:
        head = _BEFORE_ROWS.match(statement, start)
        if not head or not (rows := plain_rows(statement, head.end(), self._dialect)):
            return False
        if self._last_head[0] != head[1]:
            self._last_head = head[1], terms(f"({head[1]})", self._dialect)[0].inside or []
        name, written, rest = table_name(self._last_head[1])
        table = self._tables.get(name)
        if table is None or table.untyped or any(term.inside is None for term in rest):
            return False
        table, places = self._places(name, written, rest[0] if rest else None, len(rows[0]))
        self._add(table, places, rows)
        return True

    def _insert(self, name: TableName, written: str, rest: Sequence[SqlTerm], text: str) -> None:
        words = [term.word for term in rest]
        start = next(
            (i for i, word in enumerate(words) if word in ("VALUES", "VALUE") and words[i + 1 : i + 2] == ["("]), None
        )
        if start is None or "SELECT" in words[:start]:
            self._refuse_if_it_uses_rows(text, "INSERT ... SELECT")
            self.passed_over.append(f"INSERT INTO {written} from a query")
            return
        rows = [items(part[0].inside) for part in items(rest[start + 1 :]) if part[0].inside is not None]
        table, places = self._places(name, written, rest[0] if words[0] == "(" else None, len(rows[0]))
        self._add(
            table, places, ([self._value(table, i, part, text) for i, part in _paired(places, row)] for row in rows)
        )

    def _value(self, table: Definition, place: int, part: Sequence[SqlTerm], text: str) -> Value:
        if len(part) == 1 and part[0].word == "DEFAULT":
            return table.defaults.get(place)
        try:
            value = constant(part, text, self._dialect)
        except NotConstant:
            self.passed_over.append("expression, which is kept as its text")
            return source_of(part, text)
        if value is not None and not part[-1].word[:1].isdigit():  # what was quoted stays text
            table.untyped.discard(place)
        return value

    def _copy(self, name: TableName, written: str, rest: Sequence[SqlTerm]) -> None:
        if [term.word for term in rest[-2:]] != ["FROM", "STDIN"]:
            if "STDIN" in (term.word for term in rest):
                raise self._script.fault("has a COPY in another format than pg_dump's; make the dump with pg_dump")
            self.passed_over.append("COPY with another file")
            return
        table, places = self._places(name, written, rest[0] if rest[0].inside is not None else None, 0)
        lines = (line.split("\t") for line in self._script.copied_lines())
        self._add(table, places, ([*map(_unescaped, cells)] for cells in lines))

    def _add(self, table: Definition, places: Sequence[int], rows: Iterable[Sequence[Value]]) -> None:
        if table is not self._holder:
            self._flush()
            self._holder = table
        columns, numbered = table.columns, table.numbered
        blank = [declared.cell(table.defaults.get(i), column) for i, column in enumerate(columns)]
        table.generated = [name for name in table.generated if all(columns[i].name != name for i in places)]
        for values in rows:
            row = blank.copy()
            for i, value in _paired(places, values):
                is_bytea = self._dialect == "postgres" and columns[i].declared == "BLOB" and isinstance(value, str)
                row[i] = (
                    str(value)[2:] if is_bytea and str(value).startswith("\\x") else declared.cell(value, columns[i])
                )
            if numbered is not None:
                number = row[numbered] = row[numbered] or str(table.last_number + 1)
                table.last_number = max(table.last_number, int(number) if number.isdecimal() else 0)
            self._held.append(row)
            table.has_rows = True
            if len(self._held) >= _HELD_ROWS:
                self._flush()

    def _flush(self) -> None:
        if self._holder:
            self._holder.spool.extend(self._held)
        self._held.clear()


def _paired(places: Sequence[int], values: Sequence[Item]) -> Iterator[tuple[int, Item]]:
    if len(values) != len(places):
        raise ValueError(f"a row has {len(values)} values for {len(places)} columns")
    return zip(places, values, strict=True)


def _unescaped(cell: str) -> str | None:
    def character(found: re.Match[str]) -> str:
        code = found[1]
        return (
            chr(int(code, 8))
            if code[0] in "01234567"
            else chr(int(code[1:], 16))
            if len(code) > 1
            else _ESCAPED.get(code, code)
        )

    return cell if "\\" not in cell else None if cell == "\\N" else _ESCAPE.sub(character, cell)
