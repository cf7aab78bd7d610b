"""The key by which a table's children and exceptions refer to its rows, and the surrogate for rows that have none."""

from dataclasses import replace

from unjoin.changes.key import Surrogate
from unjoin.changes.reshape.levels import widened
from unjoin.discovery.relation import Relation
from unjoin.engines.ddl import Ddl
from unjoin.planning.design import Design, Reshaping
from unjoin.planning.naming import topic_of
from unjoin.planning.unfolding import ColumnNames
from unjoin.schema import Table, UniqueKey
from unjoin.theory.dependencies import Columns
from unjoin.words import Case


def with_row_key(ddl: Ddl, design: Design, relation: Relation, case: Case, *, may_add: bool) -> tuple[Design, str]:
    """The design with a primary key where it can have one, and why nothing can refer to its rows, if nothing can."""
    source, engine = design.source, ddl.engine
    is_needed = bool(design.reshaping or design.odd)
    if key := _natural_key(design, relation, may_add=may_add):
        return _keyed(design, key) if is_needed else design, ""
    if source.primary_key:
        return design, "its primary key has NULLs; mend those first"
    if not may_add:
        return design, "its rows have no key, and the plan may add none"
    if not ddl.row_number(source, lambda name: ddl.cells.text(name)):
        return design, "its rows have no key, and a column hides their row ids; add a key first"
    is_new = engine.is_loaded or not engine.is_database
    if not is_needed and not (is_new or (relation.rows > 1 and not _would_widen(ddl, design))):
        return design, ""
    reshaping = design.reshaping or Reshaping(source)
    names = ColumnNames.beside(case, (*reshaping.source.column_names, *source.column_names))
    name = names.claim(("id",), (*topic_of(source)[-1:], "id"), ("row", "id"))
    number = Surrogate(source, ddl.surrogate(name), is_new and (is_needed or bool(design.decomposition.parts[1:])))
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


def _natural_key(design: Design, relation: Relation, *, may_add: bool) -> Columns:
    source, main = design.source, design.decomposition.parts[0]
    keys = (*source.keys, *[main.key] * (may_add and main.enforceable))
    return next((key for key in keys if key and not any(relation.null_rows([c]) for c in relation.positions(key))), ())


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
