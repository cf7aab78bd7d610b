"""Another database's tables, as a dump or a server declares them, with their rows as text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from unjoin.schema import ForeignKey, Index, TableName, UniqueKey
from unjoin.sources.raw import DeclaredKeys, RawColumn, RawTable, Spool, require_narrow
from unjoin.text import listed

_TYPES = {
    r".*(\[|ARRAY|RANGE)|(ENUM|SET|INTERVAL|POINT|MULTIPOINT|VARBIT|BIT VARYING)\b": "text",
    r".*(CHAR|CLOB|TEXT)": "text",
    r"BOOL": "boolean",
    r"(\w+ )*(\w*INT(EGER)?\d*|\w*SERIAL\d?|YEAR)\b": "integer",
    r"(DEC(IMAL)?|NUMERIC|NUMBER|FIXED|(SMALL)?MONEY)\b": "decimal",
    r"(REAL|FLOAT\d?|DOUBLE|BINARY_(FLOAT|DOUBLE))\b": "DOUBLE",
    r"(TIMESTAMP(TZ)?|(SMALL)?DATETIME\w*)\b": "timestamp",
    r"DATE\b": "date",
    r"TIME\b(?!.* WITH TIME)": "time",
    r"(\w*BLOB|\w*BINARY|BYTEA|IMAGE|RAW|GEOMETRY)\b": "BLOB",
    r"(UUID|UNIQUEIDENTIFIER)\b": "UUID",
    r"JSONB?\b": "JSON",
}
_ACTIONS = ("CASCADE", "SET NULL", "SET DEFAULT", "RESTRICT")


def declared_column(name: str, type_: str, *, not_null: bool) -> RawColumn:
    """A type that is not known here is text."""
    declared = next((each for pattern, each in _TYPES.items() if re.match(pattern, type_.upper())), "text")
    scale = re.search(r", ?(\d{1,2}) ?\)", type_) if declared == "decimal" else None
    return RawColumn(name, None, declared, int(scale[1]) if scale else 0, not_null, mark=".")


def cell(value: str | bytes | None, column: RawColumn) -> str | None:
    """Bytes travel as hexadecimal digits."""
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").hex() if column.declared == "BLOB" else value
    if value is None or column.declared == "BLOB":
        return None if value is None else value.hex()
    if column.declared in ("integer", "boolean"):
        return str(int.from_bytes(value))
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"\\x{value.hex()}"


def action(text: str | None) -> str:
    return text.upper() if text and text.upper() in _ACTIONS else "NO ACTION"


@dataclass
class DeclaredTable:
    """Its keys name tables and columns as the schema did, in any letter case, and may name some that are not there."""

    name: str
    spool: Spool
    columns: list[RawColumn] = field(default_factory=list)
    primary_key: tuple[str, ...] = ()
    uniques: list[tuple[str, ...]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    indexes: list[tuple[str | None, tuple[str, ...], bool]] = field(default_factory=list)
    """Each with its name, its columns and whether it is unique."""

    def spelt(self, columns: Iterable[str]) -> tuple[str, ...]:
        """The columns as they were declared, or none unless all were."""
        known = {each.name.casefold(): each.name for each in self.columns} | {
            each.name: each.name for each in self.columns
        }
        found = [known.get(name, known.get(name.casefold())) for name in columns]
        return () if None in found else tuple(dict.fromkeys(name or "" for name in found))


def raw_tables(
    tables: Mapping[TableName, DeclaredTable], origin: str, format_: str, passed_over: list[str]
) -> Iterator[RawTable]:
    """`tables` goes by the names that the foreign keys have for their parents."""
    for table in tables.values():
        require_narrow(origin, len(table.columns))
        primary, references = table.spelt(table.primary_key), []
        for key in table.foreign_keys:
            parent, own = tables.get(key.parent), table.spelt(key.columns)
            theirs = parent.spelt(key.parent_columns or parent.primary_key) if parent else ()
            if parent and own and len(own) == len(theirs):
                references.append(replace(key, columns=own, parent=TableName(parent.name), parent_columns=theirs))
            else:
                passed_over.append("foreign key to something that is not there")
        uniques = dict.fromkeys(own for key in table.uniques if (own := table.spelt(key)) and own != primary)
        indexes = []
        for name, columns, unique in table.indexes:
            if not (own := table.spelt(columns)):
                passed_over.append("index on an expression")
            elif not unique or own not in uniques:
                indexes.append(Index(name or "_".join((table.name, *own)), own, own, own, unique))
        keys = DeclaredKeys(
            UniqueKey(primary) if primary else None, tuple(map(UniqueKey, uniques)), tuple(references), tuple(indexes)
        )
        query = table.spool.query(len(table.columns), empty_is_null=False)
        yield RawTable(table.name, (origin,), format_, tuple(table.columns), query, keys=keys)


def note(origin: str, passed_over: Iterable[str]) -> list[str]:
    counts = Counter(passed_over)
    kinds = [kind if count == 1 else f"{kind} ({count:,})" for kind, count in counts.most_common()]
    return [f"Passed over in {origin}: {listed(kinds, 12)}."] if kinds else []
