"""Gives a table's constraints, sequences, settings and privileges to the tables that take its place."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from unjoin.engines.ddl import rewriting
from unjoin.engines.ddl.change import Change
from unjoin.engines.postgresql.ddl.definitions import Constraint, Definition, Grant, Sequence, grants_on
from unjoin.schema import Table, TableName

if TYPE_CHECKING:
    from unjoin.engines.postgresql.ddl import PostgresqlDdl

# ALTER DEFAULT PRIVILEGES could show a new table to roles that the old one was hidden from.
_REVOKE_DEFAULTS = """EXECUTE (
  SELECT coalesce(string_agg(format('REVOKE ALL ON %s FROM %s', object,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END), '; '), '')
  FROM (
    SELECT oid::regclass::text, relowner, relacl FROM pg_class WHERE oid = ANY (ARRAY[{relations}]::regclass[])
      OR oid IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid
        AND deptype = 'i' AND refobjid = ANY (ARRAY[{relations}]::regclass[]))
    UNION ALL SELECT 'FUNCTION ' || oid::regprocedure, proowner, coalesce(proacl, acldefault('f', proowner))
      FROM pg_proc WHERE oid = ANY (ARRAY[{functions}]::regprocedure[])
  ) created (object, owner, acl), aclexplode(nullif(acl, '{{}}')) WHERE grantee <> owner
)"""


def without_default_privileges(ddl: PostgresqlDdl, relations: Iterable[TableName], functions: Iterable[str]) -> str:
    names = ", ".join(ddl.text(ddl.table_name(name)) for name in relations)
    return _REVOKE_DEFAULTS.format(relations=names, functions=", ".join(map(ddl.text, functions)))


def outside_keys(ddl: PostgresqlDdl, change: Change) -> list[tuple[Table, Constraint]]:
    """The foreign keys that point at each source from tables that are not split."""
    sources = {source.name for source in change.sources}
    keys = ((source, key) for source in change.sources for key in ddl.definition(source).constraints)
    return [(source, key) for source, key in keys if key.table not in sources]


def add_constraint(
    ddl: PostgresqlDdl, table: TableName, constraint: Constraint, parent: TableName | None = None
) -> Iterator[str]:
    text, name = constraint.definition, ddl.quote(constraint.name)
    if parent:
        text = rewriting.edited(text, [rewriting.renamed_after(ddl.tokens(text), "REFERENCES", ddl.table_name(parent))])
    yield f"ALTER TABLE {ddl.table_name(table)} ADD CONSTRAINT {name} {text}"
    if constraint.comment is not None:
        yield f"COMMENT ON CONSTRAINT {name} ON {ddl.table_name(table)} IS {ddl.text(constraint.comment)}"


@dataclass(frozen=True)
class Bequest:
    """What one source leaves."""

    ddl: PostgresqlDdl
    source: Table

    @property
    def _definition(self) -> Definition:
        return self.ddl.definition(self.source)

    @property
    def constraints(self) -> dict[str, Constraint]:
        return {each.name: each for each in self._definition.constraints if each.table == self.source.name}

    def _aside(self, sequence: Sequence) -> TableName:
        return TableName(self.ddl.fitted(f"unjoin old {sequence.name}"), self.source.name.schema)

    def set_sequences_aside(self, columns: Collection[str]) -> Iterator[str]:
        """An identity column cannot adopt a sequence, so a new one will take the old one's name."""
        for sequence in self._definition.identities(columns):
            yield f"ALTER SEQUENCE {sequence.reference} RENAME TO {self.ddl.quote(self._aside(sequence).name)}"

    def sequences(self, homes: Mapping[str, TableName], surviving: Collection[str]) -> Iterator[str]:
        """Each sequence goes on where it was. That of a dropped serial column waits, unowned, for a revert."""
        ddl = self.ddl
        for sequence in self._definition.sequences:
            home, name = homes.get(sequence.column), sequence.reference
            if not sequence.identity:
                owner = f"{ddl.table_name(home)}.{ddl.quote(sequence.column)}" if home else "NONE"
                yield f"ALTER SEQUENCE {name} OWNED BY {owner}"
            elif home:
                if sequence.column in surviving:
                    aside = ddl.table_name(self._aside(sequence))
                    yield f"PERFORM setval({ddl.text(name)}, last_value, is_called) FROM {aside}"
                if sequence.comment is not None:
                    yield f"COMMENT ON SEQUENCE {name} IS {ddl.text(sequence.comment)}"

    def settings(self, table: TableName, /, **owned: Collection[str]) -> Iterator[str]:
        """`owned` names the table's objects of each kind: column, index and trigger. The table itself is ""."""
        for setting in self._definition.settings:
            if setting.name in owned.get(setting.kind, ()):
                yield setting.on(self.ddl.table_name(table))

    def owner(self, kind: str, name: str) -> str:
        return f"ALTER {kind} {name} OWNER TO {self._definition.owner}"

    def grants(self, table: TableName, columns: Collection[str]) -> Iterator[str]:
        name = self.ddl.table_name(table)
        if table == self.source.name and self._definition.forgone:
            yield f"REVOKE {', '.join(self._definition.forgone)} ON {name} FROM {self._definition.owner}"
        for grant in self._definition.grants:
            if grant.column is None or grant.column in columns:
                yield self._grant(grant, name)

    def sequence_grants(self, columns: Collection[str]) -> Iterator[str]:
        for sequence in self._definition.identities(columns):
            for grant in grants_on(self.ddl.engine, sequence.reference):
                yield self._grant(grant, f"SEQUENCE {sequence.reference}")

    def _grant(self, grant: Grant, target: str) -> str:
        column = f" ({self.ddl.quote(grant.column)})" if grant.column else ""
        privileges = ", ".join(privilege + column for privilege in grant.privileges)
        return f"GRANT {privileges} ON {target} TO {grant.role}{' WITH GRANT OPTION' if grant.is_grantable else ''}"
