"""Operations as statements that run beside an application, in many transactions, and can all be run again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from unjoin import sql
from unjoin.engines.ddl.base import Ddl, Steps
from unjoin.engines.ddl.script import (
    DROP_UNUSED,
    DRY_RUN_ENDS,
    Branch,
    Script,
    Step,
    listing,
    waiver,
)
from unjoin.engines.postgresql.ddl import checks, routines
from unjoin.engines.postgresql.ddl.trial import FILLING, LASTING, WRITTEN, TrialWriter, between, dollar_quoted, pattern
from unjoin.schema import Column, Identity, TableName, UniqueKey
from unjoin.schema.tables import IDENTITIES
from unjoin.sql import operations as ops
from unjoin.text import fresh

_SCHEMAS = "ARRAY(SELECT quote_ident(unnest(current_schemas(false)))) || text 'pg_temp'"
_PATH = f"SELECT set_config('search_path', array_to_string({_SCHEMAS}, ', '), false)"
_PATIENCE = "SELECT set_config('lock_timeout', '60s', false) WHERE current_setting('lock_timeout') = '0'"
_FIXED = {
    "statement_timeout": "0",
    "default_transaction_isolation": "'read committed'",
    "row_security": "off",
    "extra_float_digits": "3",
    "jit": "off",
    "client_min_messages": "warning",
    "unjoin.following": "on",
}
SETTINGS = ("search_path", "lock_timeout", *_FIXED)
"""For the session that runs a script."""
CAREFUL = "unjoin.careful"
"""Unless this setting is on, a check that a flag can waive passes."""
_ABOUT = "Run it with psql -f, as the tables' owner. If it stops, run it again."
_PAGES = 8192
"""Read by one batch."""
_REWRITTEN_PAGES = 16
"""Updated by one batch, whose rows the application must wait for."""


@dataclass(frozen=True)
class OnlineWriter:
    ddl: Ddl
    standard: Callable[[ops.Operation], Steps]
    is_opening: bool
    """The script creates the work table. Any other finds the routines that were left with it."""

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        body = tuple(self.ddl.steps(operations))
        calls = "".join(map(str, body))
        calls += routines.RESTORE * ("CALL pg_temp.restore(" in calls)
        used = [text for text in routines.ABOUT if f"CALL {text.split()[4].partition('(')[0]}(" in calls]
        careful = Step(f"SET {CAREFUL} = on", f"Stop rather than lose an unused row. {waiver(DROP_UNUSED)}")
        setup = (
            *[Step(self.ddl.text(_PATH))] * ("FROM CURRENT" in calls),
            Step(_PATIENCE),
            *(Step(f"SET {name} = {value}", is_brief=True) for name, value in _FIXED.items()),
            *[careful] * (CAREFUL in calls),
            *(Step(text, routines.ABOUT[text]) for text in used),
        )
        return Script(f"{heading} {_ABOUT}", setup, (), body, directives="\\set ON_ERROR_STOP on")

    def _name(self, table: TableName) -> str:
        """A table's name as a string, which PostgreSQL reads as its oid."""
        return self.ddl.literal(self.ddl.table_name(table))

    def _alter(self, table: TableName, actions: Iterable[str]) -> Step:
        return Step(self.ddl.text(f"ALTER TABLE {self.ddl.table_name(table)} {', '.join(actions)}"))

    def _array(self, items: Iterable[str]) -> str:
        return f"ARRAY[{', '.join(map(self.ddl.literal, items))}]"

    def _block(self, *statements: str) -> Step:
        return Step(f"DO {TrialWriter(self.ddl).body(statements, tag='do')}")

    def _routine(self, job: str) -> str:
        return f"pg_temp.{job}" if self.is_opening else TrialWriter(self.ddl).name(job)

    def _joined(self, steps: Steps) -> str:
        return dollar_quoted("\n" + listing(steps) + " ", "sql")

    def _briefly(self, tables: Iterable[TableName], statements: str) -> str:
        names = self.ddl.literal(", ".join(map(self.ddl.table_name, tables)))
        return f"CALL {self._routine('briefly')}({names}, {statements})"

    def _is_due(self, done: ops.Done) -> str:
        work = f"to_regclass({self._name(self.ddl.work_table)})"
        state, table = f"obj_description({work}, 'pg_class')", self._name(done.table or self.ddl.work_table)
        lacks = "NOT EXISTS (SELECT FROM {0} WHERE {1}relid = {2}::regclass AND {1}name = {3})"
        name = self.ddl.literal(done.name)
        return {
            ops.PhaseSign.BEGUN: f"{work} IS NULL",
            ops.PhaseSign.SWITCHED: f"{state} <> 'finished'",
            ops.PhaseSign.UNSWITCHED: f"{state} = 'finished'",
            ops.PhaseSign.ON_TRIAL: f"{work} IS NULL OR {state} IS NOT DISTINCT FROM 'finished'",
            ops.PhaseSign.HAS_CONSTRAINT: lacks.format("pg_constraint", "con", table, name),
            ops.PhaseSign.HAS_COLUMN: lacks.format("pg_attribute", "att", table, name),
        }[done.sign]

    def render(self, operation: ops.Operation) -> Steps:
        ddl, quote = self.ddl, self.ddl.quote
        match operation:
            case ops.Phase(operations, locked, unless):
                steps = tuple(ddl.steps(operations))
                if locked:
                    steps = (Step(self._briefly(locked, self._joined(steps)), operation=operation, inner=steps),)
                yield from [Branch(self._is_due(unless), steps)] if unless else steps
            case ops.Expect():
                yield from ddl.steps(checks.indexes(ddl, operation))
                call = f"CALL {self._routine('expect')}({checks.arguments(ddl, operation)})"
                yield Step(ddl.text(call), DRY_RUN_ENDS)
            case ops.Refuse():
                yield self._refusal(operation)
            case ops.Mark(""):
                yield from self._mark()
            case ops.Mark(state):
                yield Step(f"COMMENT ON TABLE {ddl.table_name(ddl.work_table)} IS '{state}'", is_brief=True)
            case ops.Unmark():
                yield Step(ddl.text(f"DROP PROCEDURE IF EXISTS {', '.join(map(TrialWriter(ddl).name, LASTING))}"))
                yield from self.standard(operation)
            case ops.Trial():
                yield from TrialWriter(ddl).begin(operation)
            case ops.EndTrial(trial):
                yield from TrialWriter(ddl).end(trial)
            case ops.Assign():
                yield from TrialWriter(ddl).assign(operation)
            case ops.Prove(is_locked):
                yield Step(f"CALL {TrialWriter(ddl).name('prove')}({'false' * is_locked})", is_brief=True)
            case ops.InBatches():
                yield self._batches(operation)
            case ops.Switch():
                yield from self._switch(operation)
            case ops.ShareAccess(target, sources, visible, columns, is_private, has_old_columns):
                only = ", '{}'" if is_private else f", {self._array(columns)}" * bool(columns)
                only += ", by_name => false" * (not has_old_columns)
                arguments = f"{self._name(target)}, {self._array(map(ddl.table_name, sources))}{only}"
                yield Step(ddl.text(f"CALL {TrialWriter(ddl).name('share')}({arguments})"), is_brief=True)
                if visible:
                    yield Step(
                        ddl.text(
                            f"CREATE POLICY visible ON {ddl.table_name(target)} FOR SELECT USING ({ddl.line(visible)})"
                        )
                    )
            case ops.CreateIndex(table, index, True):
                name = TableName(index.name, table.name.schema)
                oid = f"to_regclass({self._name(name)})"
                is_invalid = f"EXISTS (SELECT FROM pg_index WHERE indexrelid = {oid} AND NOT indisvalid)"
                yield Branch(is_invalid, (Step(f"DROP INDEX CONCURRENTLY {ddl.table_name(name)}"),))
                yield Step(
                    ddl.text(ddl.index_definition(table, index, f"CONCURRENTLY IF NOT EXISTS {quote(index.name)}"))
                )
                yield from list(self.standard(operation))[1:]
            case ops.CreateIndex(table, index):
                yield Step(ddl.text(ddl.index_definition(table, index, quote(index.name))))
                yield from list(self.standard(operation))[1:]
            case ops.Fill(table, rows):
                filled, query = ddl.column_list(item.alias_or_name for item in rows.expressions), ddl.line(rows)
                yield Step(
                    ddl.text(f"INSERT INTO {ddl.table_name(table.name)} {filled} OVERRIDING SYSTEM VALUE {query}")
                )
                for column in (c for c in table.columns if c.identity in (Identity.ALWAYS, Identity.BY_DEFAULT)):
                    sequence = f"pg_get_serial_sequence({self._name(table.name)}, {ddl.literal(column.name)})"
                    yield Step(
                        f"SELECT setval({sequence}, max({quote(column.name)})) FROM {ddl.table_name(table.name)}"
                    )
            case _:
                yield from self._alteration(operation)

    def _alteration(self, operation: ops.Operation) -> Steps:
        ddl, quote = self.ddl, self.ddl.quote
        match operation:
            case ops.AddColumns(table, columns) if numbered := [c for c in columns if c.default in IDENTITIES]:
                if others := tuple(column for column in columns if column not in numbered):
                    yield from self._alteration(ops.AddColumns(table, others))
                for name, column in ((quote(column.name), column) for column in numbered):
                    yield self._alter(table.name, [f"ADD {name} {column.type} NOT NULL DEFAULT 0"])
                    yield self._alter(table.name, [f"ALTER {name} DROP DEFAULT", f"ALTER {name} ADD {column.default}"])
            case ops.AddColumns(table, columns):
                bare = [self._empty(column) for column in sorted(columns, key=lambda c: bool(c.generated))]
                yield self._alter(table.name, (f"ADD {ddl.column_definition(table, column)}" for column in bare))
                defaults = [f"ALTER {quote(c.name)} DROP DEFAULT" for c in bare if c.default]
                defaults += (f"ALTER {quote(c.name)} SET DEFAULT {c.default}" for c in columns if c.default)
                yield from [self._alter(table.name, defaults)] if defaults else ()
                yield from ddl.comments(table, columns, own=False)
            case ops.DropColumns(table, columns, if_exists):
                yield self._alter(table, (f"DROP {'IF EXISTS ' * if_exists}{quote(name)}" for name in columns))
            case ops.SetNotNull(table, columns, is_set):
                for column in (column for column in columns if is_set and column.not_null_name):
                    yield self._alter(
                        table, [f"ADD CONSTRAINT {quote(column.not_null_name or '')} NOT NULL {quote(column.name)}"]
                    )
                yield self._alter(
                    table, (f"ALTER {quote(c.name)} {'SET' if is_set else 'DROP'} NOT NULL" for c in columns)
                )
            case ops.AddConstraint(table, UniqueKey(name=str(name)) as key, True):
                kind = "PRIMARY KEY" if key is table.primary_key else "UNIQUE"
                yield self._alter(table.name, [f"ADD CONSTRAINT {quote(name)} {kind} USING INDEX {quote(name)}"])
                yield from ddl.constraint_comments(table, [key])
            case ops.AddConstraint(table, constraint, is_deferred):
                clause = ddl.constraint_clause(table, constraint)
                yield self._alter(
                    table.name, [f"ADD {clause}{' NOT VALID' * (is_deferred and not clause.endswith(' NOT VALID'))}"]
                )
                yield from ddl.constraint_comments(table, [constraint])
            case ops.Validate(table, name):
                yield self._alter(table, [f"VALIDATE CONSTRAINT {quote(name)}"])
            case ops.DropConstraint(table, name):
                yield self._alter(table, [f"DROP CONSTRAINT IF EXISTS {quote(name)}"])
            case ops.Rename(kind, name, to):
                yield Step(f"ALTER {kind} {ddl.table_name(name)} RENAME TO {quote(to)}")
            case ops.RenameColumn(table, name, to):
                yield self._alter(table, [f"RENAME {quote(name)} TO {quote(to)}"])
            case ops.Rebind(old, new, columns):
                names = f", {self._array(columns)}::name[]" * bool(columns)
                yield Step(ddl.text(f"CALL pg_temp.rebind({self._name(old)}, {self._name(new)}{names})"))
            case ops.Restore(table, columns, rows, leaving):
                names = f"{self._name(table)}, {self._array(columns)}::name[], {self._array(leaving)}::name[]"
                query = dollar_quoted("\n" + ddl.text(rows, 2), "rows")
                yield Step(f"{ddl.text(f'CALL pg_temp.restore({names},')} {query})")
            case ops.DetachSequences(table, columns, is_undone):
                for column in columns:
                    sequence = (column.default or "").removeprefix("nextval(")[:-1]
                    owner = f"{ddl.table_name(table)}.{quote(column.name)}" if is_undone else "NONE"
                    owning = f"format('ALTER SEQUENCE %s OWNED BY %s', {sequence}, {ddl.literal(owner)})"
                    yield self._block(f"EXECUTE {owning}")
            case _:
                yield from self.standard(operation)

    def _empty(self, column: Column) -> Column:
        """A column that can be added with NULL in every row. A domain may forbid that, but not in a missing element."""
        asking = f"SELECT typtype = 'd' FROM pg_type WHERE oid = {self.ddl.literal(column.type)}::regtype"
        is_domain = not column.generated and self.ddl.engine.scalar(asking)
        return replace(column, not_null=False, default=f"(('{{}}'::{column.type}[])[1])" if is_domain else None)

    def _mark(self) -> Iterator[Step]:
        writer, work = TrialWriter(self.ddl), self.ddl.table_name(self.ddl.work_table)
        yield Step(f"CREATE TABLE {work} (what text, relation regclass, place text, images text[])")
        copies = (
            f"EXECUTE {self.ddl.literal(f'CREATE PROCEDURE {writer.name(job)}')} || "
            f"substring(pg_get_functiondef('pg_temp.{job}'::regproc), '[(].*')"
            for job in ("briefly", "expect")
        )
        yield replace(self._block(*copies), comment="Keep the two routines above for finish.sql and down.sql.")
        yield Step(routines.SHARE.format(name=writer.name("share")), routines.SHARE_ABOUT)

    def _refusal(self, check: ops.Refuse) -> Step:
        """With a count the planner does not gamble on finding a row early."""
        refusal, offenders = TrialWriter(self.ddl).refusal(check.failure), check.offenders
        if isinstance(offenders, exp.Is):
            return self._block(f"IF {self.ddl.line(offenders)} THEN", refusal, "END IF")
        is_due = f" AND current_setting('{CAREFUL}', true) = 'on'" * bool(check.waiver)
        found = f"PERFORM FROM ({self.ddl.line(offenders)}) AS offenders HAVING count(*) > 0"
        return self._block(found, f"IF FOUND{is_due} THEN {refusal}; END IF")

    def _batches(self, batches: ops.InBatches) -> Step:
        ddl, writer, table = self.ddl, TrialWriter(self.ddl), self._name(batches.table)
        pages, statement = _PAGES, f"CALL {writer.name('fill', batches.table)}(\0, \0)"
        if batches.values:
            alias = fresh(batches.table.name, ("old", "new"))
            update = sql.update(sql.located(batches.table, alias), dict(batches.values), between("\0", "\0", alias))
            quietly = f"SET LOCAL {FILLING} = on; CALL pg_temp.quietly({table}, {dollar_quoted(ddl.line(update), 'u')})"
            pages, statement = _REWRITTEN_PAGES, self._briefly([batches.table], dollar_quoted(quietly, "q"))
        arguments = f"{table}, {pages}, {dollar_quoted(pattern(statement, '%L'))}"
        arguments += f", pg_relation_size({table})" * bool(batches.values)
        return Step(ddl.text(f"CALL {writer.name('batches')}({arguments})"))

    def _switch(self, switch: ops.Switch) -> Iterator[Step]:
        """One statement, so that no client can drop a column after a proof has failed."""
        ddl, writer = self.ddl, TrialWriter(self.ddl)
        found = (
            f"SELECT FROM {writer.name('unproved', name)} WHERE {ddl.line(each)}"
            for name, each in switch.suspects.items()
        )
        taking = f"WITH {WRITTEN} AS (DELETE FROM {ddl.table_name(ddl.work_table)} RETURNING *)"
        failure = writer.refusal("rows written meanwhile do not fit the plan; see unjoin status, and finish again")
        body = (
            f"{taking} SELECT count(*) INTO unjoin_wrong FROM ({' UNION ALL '.join(found)}) AS offenders",
            f"IF unjoin_wrong > 0 THEN {failure}; END IF",
        )
        about = "Proves again for the rows that were written since it was last called."
        declarations = "#variable_conflict use_column\nDECLARE unjoin_wrong bigint; "  # a column may be named found
        yield writer.routine("OR REPLACE PROCEDURE pg_temp.recheck()", body, about, declarations)
        tables, briefly = ", ".join(map(ddl.table_name, switch.locked)), self._routine("briefly")
        rechecking = ops.Run(f"CALL pg_temp.recheck(); LOCK {tables}; CALL pg_temp.recheck()")
        inside = tuple(ddl.steps([rechecking, *switch.operations]))
        lines = [
            f" DECLARE tables text :=\n  {ddl.literal(tables)};",
            f"BEGIN CALL {briefly}(tables, {dollar_quoted(writer.start_logging)}); COMMIT;",
            f"  PERFORM pg_advisory_lock({writer.lock}); CALL {writer.name('prove')}(); COMMIT;",
            f"  CALL {briefly}(tables, {self._joined(inside)}); PERFORM pg_advisory_unlock({writer.lock}); END ",
        ]
        about = "Have every write logged, prove with no lock, and then lock briefly to prove the logged rows and drop."
        yield Step("DO " + dollar_quoted("\n".join(lines), "do"), about, inner=inside)
