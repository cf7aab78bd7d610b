"""The key by which a table's children and exceptions refer to its rows, and the surrogate for rows that have none."""

from dataclasses import dataclass, replace

from unjoin import sql
from unjoin.changes.key import Surrogate
from unjoin.changes.reshape.levels import widened
from unjoin.changes.split.layout import lay_out
from unjoin.discovery.relation import Relation
from unjoin.engines.ddl import Ddl
from unjoin.errors import UnjoinError
from unjoin.planning.constraints import new_keys
from unjoin.planning.design import Design, Reshaping
from unjoin.planning.parts import has_nulls_in
from unjoin.planning.pending import Pending
from unjoin.planning.steering import Steering, TableSteering
from unjoin.planning.unfolding import ColumnNames
from unjoin.schema import Role, Table, UniqueKey
from unjoin.text.words import Case
from unjoin.theory import Key
from unjoin.theory.dependencies import Columns


@dataclass(frozen=True)
class RowKeys:
    ddl: Ddl
    steering: Steering
    pending: Pending
    case: Case

    def keyed(self, design: Design, relation: Relation, decided: TableSteering) -> tuple[Design, str]:
        """The design with a primary key where it can have one, and why nothing can refer to its rows, if so."""
        source, engine, steering = design.source, self.ddl.engine, self.steering
        if design.decomposition.parts[0].role is Role.FACTOR:
            return self._keyed_by_sides(design)
        is_needed, is_new = bool(design.reshaping or design.odd), engine.is_from_files
        is_allowed = steering.allows("key") or (is_needed and "key" not in steering.without)
        may_add = is_allowed and (engine.declares_keys or is_new)
        found = [*source.keys]
        if may_add and (main := design.decomposition.parts[0]).enforceable:
            found.append(main.key)
        if may_add and not steering.allows("key"):
            likely = new_keys(engine.catalog, source, relation, decided, insists=False)
            found += (key.columns for key in likely if key.is_primary)
        late = self.ddl.deferrable_keys(source) if is_needed else []
        usable = (key for key in found if key and set(key) not in late and not has_nulls_in(relation, key))
        if key := next(usable, None):
            return _keyed(design, key) if is_needed else design, ""
        has_row_ids = self.ddl.row_number(source, lambda name: sql.column(name, "t")) is not None
        refusals = (
            (late, "its key is deferrable, so no foreign key can refer to it"),
            (source.primary_key, "its primary key has NULLs; mend those first"),
            (not may_add, "its rows have no key, and the plan may add none"),
            (not has_row_ids, "its rows have no key, and a column hides their row ids; add a key first"),
        )
        if why_not := next((reason for applies, reason in refusals if applies), ""):
            return design, why_not
        if is_needed or is_new:
            return self._numbered(design, is_first=is_new and (is_needed or bool(design.decomposition.parts[1:])))
        return self._numbered_if_harmless(design, relation)

    def _numbered_if_harmless(self, design: Design, relation: Relation) -> tuple[Design, str]:
        """Nothing in the plan needs the surrogate, so only a request adds one that a view or trigger would see."""
        is_asked = self.steering.insists("key")
        if relation.rows <= 1 and not is_asked:
            return design, ""
        if not _would_widen(self.ddl, design):
            return self._numbered(design, is_first=False)
        if is_asked:
            note = "A view or trigger that reads it with * sees the surrogate."
            return self._numbered(replace(design, notes=(*design.notes, note)), is_first=False)
        note = "It has no key. A view or trigger would see a surrogate, so only --only key adds one."
        return replace(design, notes=(*design.notes, note)), ""

    def _keyed_by_sides(self, design: Design) -> tuple[Design, str]:
        """A row of a product is one row of each side."""
        decomposition, source = design.decomposition, design.source
        sides = lay_out(decomposition, self.ddl.engine.catalog).factors
        if design.reshaping or not all(side.part.enforceable and side.primary_key == side.part.key for side in sides):
            return design, "the sides of its MVD have no keys of their own to refer to"
        key = tuple(name for name in source.column_names if any(name in side.part.key for side in sides))
        return replace(design, reshaping=Reshaping(source, key=key)), ""

    def _numbered(self, design: Design, *, is_first: bool) -> tuple[Design, str]:
        ddl, source, reshaping = self.ddl, design.source, design.reshaping or Reshaping(design.source)
        names = ColumnNames.beside(self.case, (*reshaping.source.column_names, *source.column_names))
        name = names.claim(("id",), ("row", "id"))  # `order_id` would pass for what other tables mean by that name
        decided = self.pending.take(Table(source.name, (ddl.surrogate(name),)))
        if Key((name,)) in decided.reject:
            return design, f"its rows have no key, and {Key((name,))} is rejected"
        if (wanted := decided.name_of("key", [name])) and not names.is_free(name := wanted):
            raise UnjoinError(f'the key of {source.name} cannot be called "{name}", which is taken or too long')
        number = Surrogate(source, ddl.surrogate(name), is_first)
        reshaping = replace(reshaping, conversions=(*reshaping.conversions, number))
        wide = widened(ddl, reshaping.source, reshaping.conversions)
        columns = tuple(column for column in wide.columns if column.name in (name, *source.column_names))
        main, *others = design.decomposition.parts
        main = replace(main, columns=tuple(c.name for c in columns if c.name in (name, *main.columns)))
        source = replace(source, columns=columns, query=wide.query, type=wide.type)
        design = replace(design, decomposition=replace(design.decomposition, source=source, parts=(main, *others)))
        # An application must not see the column before finish, and until then nothing could refer to it.
        why_not = "its rows get a key first; plan again once this migration is finished" * ddl.alters
        return _keyed(replace(design, reshaping=reshaping), (name,)), why_not


def _keyed(design: Design, key: Columns) -> Design:
    """The key is declared from the start, so that the main table keeps its columns."""
    decomposition, (main, *others) = design.decomposition, design.decomposition.parts
    source: Table = decomposition.source
    reshaping = replace(design.reshaping or Reshaping(source), key=key)
    if set(key) not in map(set, source.keys):
        source = replace(source, primary_key=UniqueKey(key, is_new=True))
        main = replace(main, key=key, enforceable=True)
    return replace(
        design, decomposition=replace(decomposition, source=source, parts=(main, *others)), reshaping=reshaping
    )


def _would_widen(ddl: Ddl, design: Design) -> bool:
    """Whether a view or trigger might see the new column, which no flat view would hide where no column moves."""
    if design.decomposition.parts[1:] or ddl.alters:
        return False
    tables, name = ddl.engine.catalog.tables, design.source.name.name
    views = (table.sql for table in tables if table.type == "view")
    others = (trigger.sql for table in tables for trigger in table.triggers)
    return any(ddl.mentions(text, name) for text in (*views, *others))
