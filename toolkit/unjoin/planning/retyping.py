"""Which columns of a table get the type of their values, and what each then is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from unjoin import sql
from unjoin.changes.retype import Retype
from unjoin.changes.steps import Extraction
from unjoin.changes.unnest import Unnest
from unjoin.checks.references import is_other_width, is_text_for_integers
from unjoin.discovery.columns.typed import TypedText, as_integers, is_plain_text, read_as, typed_text
from unjoin.discovery.columns.values import Values
from unjoin.discovery.relation import Relation
from unjoin.engines.ddl import Ddl
from unjoin.errors import UnjoinError
from unjoin.planning.steering import Steering, TableSteering
from unjoin.schema import Column, Family, Kind, Table, TableName
from unjoin.schema.spellings import Moment
from unjoin.sources.options import ReadOptions
from unjoin.text import counted
from unjoin.theory import Request


@dataclass(frozen=True)
class Retyping:
    ddl: Ddl
    table: Table
    relation: Relation
    steering: Steering
    decided: TableSteering
    """It spells names as the table does."""

    def chosen(self, taken: set[str]) -> Iterator[TypedText]:
        """Those asked for, those that a link needs, and those that the data shows."""
        engine, steering, decided = self.ddl.engine, self.steering, self.decided
        if not steering.allows("retype") or not self.ddl.is_transactional:
            return
        declined = {name for each in decided.declined if each.kind == "retype" for name in each.columns}
        asked = {name: each.parent or "auto" for each in decided.asks("retype") for name in each.columns}
        held = {name for each in decided.assume for name in each.columns}
        for column in self.table.columns:
            key = steering.referring.get((self.table.name, column.name))
            if key and is_other_width(engine, column, key):
                yield from [as_integers(column, self.relation.rows)] * (column.name not in declined)
        for column in filter(is_plain_text, self.table.columns):
            name, key = column.name, steering.referring.get((self.table.name, column.name))
            given = steering.reading.type_of(self.table.name.name, name)
            wanted = ReadOptions(((name, asked[name]),)).settled().types[0][1] if name in asked else given
            if wanted == "text" or name in taken or (name in declined and name not in asked):
                continue
            values = Values(column, self.relation)
            if wanted and (name in asked or wanted != "auto"):
                yield self._as_asked(values, wanted)
            elif key and is_text_for_integers(column, key):
                numbers = read_as(values, "integer", steering.reading)
                yield from [numbers] if numbers and numbers.is_regular else ()
            elif not asked or not steering.insists("retype"):
                # A file's other timestamps have one spelling by now, which those inside its cells must compare with.
                wants_dates = engine.has_dates or engine.is_from_files
                found = typed_text(engine.catalog, self.table, values, steering.reading, wants_dates)
                is_due = found and (found.is_urgent or (steering.insists("retype") and found.spelt))
                yield from [found] if found and is_due and not (found.odd and name in held) else ()

    def _as_asked(self, values: Values, wanted: str) -> TypedText:
        found = read_as(values, None if wanted == "auto" else wanted, self.steering.reading)
        if found is None or found.spelt is None:
            why = found.doubt if found else "its cells show no such type; name one, as in --type COLUMN=decimal"
            raise UnjoinError(f"{values.name} of {self.table.name} cannot be retyped: {why}")
        return found

    def _is_asked(self, name: str) -> bool:
        is_given = self.steering.reading.type_of(self.table.name.name, name) not in (None, "auto")
        return is_given or any(name in each.columns for each in self.decided.asks("retype"))

    def retype(self, found: TypedText) -> Retype | str:
        """The change, or why there can be none."""
        ddl, old, spelt = self.ddl, found.column, found.spelt
        assert spelt
        name = self.decided.name_of("retype", [old.name]) or old.name
        if name != old.name and name.casefold() in map(str.casefold, self.table.column_names):
            raise UnjoinError(f'{Request("retype", (old.name,))} cannot be called "{name}", which is taken')
        if (self.table.name, old.name) in self.steering.validated and not self._is_asked(old.name):
            return "the application has choices or validators for its text"
        declared, clock = ddl.scalars.type_of(spelt, self.table), self.steering.clock
        if clock and isinstance(spelt, Moment) and spelt.family is Family.TIMESTAMP:
            instant = ddl.scalars.instant if clock.is_aware else None
            meant, read = "UTC" if spelt.is_in_utc else clock.local, "UTC" if instant else clock.stored
            if meant.removeprefix("Etc/") != read.removeprefix("Etc/") and not self._is_asked(old.name):
                return f"the application would take its times for {read}, and they seem to be in {meant}"
            declared = instant or declared
        if clock and isinstance(spelt, Moment) and spelt.fraction:
            spelt = replace(spelt, omits_zero_fraction=True)
        new = Column.of(name, ddl.engine.datatype(declared), comment=old.comment)
        new = _fit_to_refer(ddl, new, self.steering.referring.get((self.table.name, old.name)))
        may_lose = self.steering.drop_spelling and not self.table.query
        retype = Retype(old, new, spelt, found.missing, found.stand_ins if may_lose else None)
        if old.not_null:
            value = retype.forward(ddl, lambda own: sql.column(own, "t"))[name]
            gaps = sql.rows_of(sql.source(self.table, "t"), sql.is_null(value)).limit(1, copy=False)
            new = replace(new, not_null=not ddl.engine.query(gaps))
        if old.default is not None and old.kind is Kind.INTEGER:
            new = replace(new, default=old.default)
        elif old.default is not None:
            tokens = ddl.tokens(old.default.strip("()"))
            if tokens[0].kind != "string" or "||" in old.default:
                return "its default is no plain text"
            value = retype.forward(ddl, lambda _: sql.as_text(sql.verbatim(tokens[0].text)))[name]
            text = ddl.engine.scalar(sql.select(ddl.scalars.in_full(value)))
            if text is None and (found.missing is None or tokens[0].text != ddl.literal(found.missing)):
                return "its default is no such value"
            new = replace(new, default=None if text is None else ddl.literal(str(text)))
        return replace(retype, new=new)

    def loss(self, retype: Retype) -> str:
        old, cell = retype.old, sql.column(retype.old.name, "t")
        usual = retype.expected(self.ddl, lambda _: cell.copy())[old.name]
        differs = sql.negated(self.ddl.alike([(old, cell, usual)]))
        rows = self.ddl.engine.scalar(sql.rows_of(sql.source(self.table, "t"), differs, sql.count()))
        return f"any unusual spelling in {old.name}, so far that of {counted(rows, 'cell')}: the usual one comes back"


def with_key_types(ddl: Ddl, extraction: Extraction, child: TableName, steering: Steering) -> Extraction:
    """The same step, but that its items can refer to the keys that they are to."""
    if not isinstance(extraction, Unnest):
        return extraction
    keys = (steering.referring.get((child, each.item.name)) for each in extraction.lists)
    pairs = zip(extraction.lists, keys, strict=True)
    return replace(extraction, lists=tuple(replace(own, item=_fit_to_refer(ddl, own.item, key)) for own, key in pairs))


def _fit_to_refer(ddl: Ddl, new: Column, key: Column | None) -> Column:
    if key and is_other_width(ddl.engine, new, key):
        return Column.of(new.name, key.datatype, not_null=new.not_null, comment=new.comment)
    return new
