"""Operations as statements that run beside an application, in many transactions, and can all be run again."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from unjoin import sql
from unjoin.engines.ddl import drift
from unjoin.engines.ddl.base import Ddl, Steps
from unjoin.engines.ddl.script import (
    DROP_UNUSED,
    DRY_RUN_ENDS,
    SIGNATURE,
    Branch,
    Script,
    Step,
    listing,
    waiver,
    wrapped,
)
from unjoin.engines.postgresql.ddl import dependents, routines
from unjoin.engines.postgresql.ddl.trial import WRITTEN, Keeping, between, dollar_quoted
from unjoin.schema import Column, Identity, TableName, UniqueKey
from unjoin.sql import operations as ops
from unjoin.text import printable

SETTINGS = {
    "search_path": "array_to_string(ARRAY(SELECT quote_ident(unnest(current_schemas(false)))) || text 'pg_temp', ', ')",
    "lock_timeout": "coalesce(nullif(current_setting('lock_timeout'), '0'), '60s')",
    "statement_timeout": "0",
    "default_transaction_isolation": "'read committed'",
    "row_security": "off",
    "extra_float_digits": "3",
    "jit": "off",
    "client_min_messages": "warning",
    "unjoin.following": "on",
}
"""For the session that runs a script."""
CAREFUL = "unjoin.careful"
"""Unless this setting is on, a check that a flag can waive passes."""
REVISION_RUNNER = f'''\
SETTINGS = {tuple(SETTINGS)}


def run(setup, begin, body, commit):
    """It commits as it goes, so that no lock is held for long, and leaves each setting as it found it."""
    context = op.get_context()
    with context.autocommit_block():
        if context.as_sql:
            resets = (f"RESET {{name}};" for name in SETTINGS)
            lines = ["\\\\set ON_ERROR_STOP on", *written_out((*setup, *body)), *resets]
            context.impl.static_output("\\n".join(lines))
            return
        asking = "SELECT quote_literal(coalesce(current_setting('{{}}', true), ''))"
        before = [execute(asking.format(name)).scalar() for name in SETTINGS]
        try:
            run_each((*setup, *body))
        finally:
            for name, value in zip(SETTINGS, before, strict=True):
                execute(f"SELECT set_config('{{name}}', {{value}}, false)")


def run_each(steps):
    for step in steps:
        if isinstance(step, str):
            execute(step)
        elif execute(step[0]).scalar():
            run_each(step[1])


def written_out(steps):
    for step in steps:
        if isinstance(step, str):
            yield step
        else:
            yield from [step[0] + r" \\gset \\if :due", *written_out(step[1]), r"\\endif"]
'''
_ABOUT = "Run it with psql -f, as the tables' owner. If it stops, run it again."
_PAGES = 8192
"""Read by one batch. Before version 14 no scan can begin at a page, so there is only one batch."""
_REWRITTEN_PAGES = 16
"""Updated by one batch, whose rows the application must wait for."""


@dataclass(frozen=True)
class Online:
    ddl: Ddl
    standard: Callable[[ops.Operation], Steps]

    def script(self, heading: str, operations: Sequence[ops.Operation]) -> Script:
        body = tuple(self.ddl.steps(operations))
        calls = "".join(map(str, body))
        calls += routines.ORDER_COLUMNS * ("CALL pg_temp.order_columns(" in calls)
        used = [text for text in routines.ABOUT if f"CALL {text.split()[4].partition('(')[0]}(" in calls]
        careful = Step(f"SET {CAREFUL} = on", f"Stop rather than lose an unused row. {waiver(DROP_UNUSED)}")
        computed = ", ".join(
            f"set_config('{name}', {value}, false)" for name, value in SETTINGS.items() if "(" in value
        )
        fixed = (Step(f"SET {name} = {value}", is_brief=True) for name, value in SETTINGS.items() if "(" not in value)
        setup = (
            Step(self.ddl.text(f"SELECT {computed}")),
            *fixed,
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

    def _block(self, lines: Iterable[str], declarations: str = "") -> Step:
        return Step("DO " + dollar_quoted(f" {declarations}BEGIN\n" + "\n".join(lines) + " END ", "do"))

    def _joined(self, operations: Iterable[ops.Operation]) -> str:
        return dollar_quoted("\n" + listing(self.ddl.steps(operations)) + " ", "sql")

    def _briefly(self, tables: Iterable[TableName], statements: str) -> str:
        return f"CALL pg_temp.briefly({self.ddl.literal(', '.join(map(self.ddl.table_name, tables)))}, {statements})"

    def _is_due(self, done: ops.Done) -> str:
        work = f"to_regclass({self._name(self.ddl.work_table)})"
        state, table = f"obj_description({work}, 'pg_class')", self._name(done.table or self.ddl.work_table)
        lacks = "NOT EXISTS (SELECT FROM {0} WHERE {1}relid = {2}::regclass AND {1}name = {3})"
        name = self.ddl.literal(done.name)
        return {
            ops.Sign.BEGUN: f"{work} IS NULL",
            ops.Sign.APPLIED: f"{state} IS NULL",
            ops.Sign.SWITCHED: f"{state} IS DISTINCT FROM 'finished'",
            ops.Sign.ON_TRIAL: f"{work} IS NULL OR {state} IS NOT DISTINCT FROM 'finished'",
            ops.Sign.HAS_CONSTRAINT: lacks.format("pg_constraint", "con", table, name),
            ops.Sign.HAS_COLUMN: lacks.format("pg_attribute", "att", table, name),
        }[done.sign]

    def render(self, operation: ops.Operation) -> Steps:
        ddl, quote = self.ddl, self.ddl.quote
        match operation:
            case ops.Phase(operations, locked, unless):
                steps = [Step(self._briefly(locked, self._joined(operations)))] if locked else ddl.steps(operations)
                yield from [Branch(self._is_due(unless), tuple(steps))] if unless else steps
            case ops.Expect():
                query = drift.differences(
                    dependents.facts(ddl, operation), ddl.literal, drift.TRANSLATING, operation.remedy
                )
                verdict = f"BEGIN IF problem IS NOT NULL THEN RAISE '{SIGNATURE}%', problem; END IF; END"
                yield Step(
                    f"DO {dollar_quoted(f' DECLARE problem text := ({chr(10)}{query});{chr(10)}{verdict} ', 'do')}",
                    DRY_RUN_ENDS,
                )
            case ops.Refuse():
                yield self._refusal(operation)
            case ops.Mark(""):
                columns = "what text, relation regclass, place text, images text[]"
                yield Step(f"CREATE TABLE {ddl.table_name(ddl.work_table)} ({columns})")
                yield Step(routines.SHARE.format(name=Keeping(ddl).name("share")), routines.SHARE_ABOUT)
            case ops.Mark(state):
                yield Step(f"COMMENT ON TABLE {ddl.table_name(ddl.work_table)} IS '{state}'", is_brief=True)
            case ops.Unmark():
                yield Step(f"DROP PROCEDURE IF EXISTS {Keeping(ddl).name('share')}", is_brief=True)
                yield from self.standard(operation)
            case ops.Trial():
                yield from Keeping(ddl).begin(operation)
            case ops.EndTrial(trial):
                yield from Keeping(ddl).end(trial)
            case ops.Assign():
                yield from Keeping(ddl).assign(operation)
            case ops.Prove():
                yield Step(f"CALL {Keeping(ddl).name('prove')}()", is_brief=True)
            case ops.InBatches():
                yield self._batches(operation)
            case ops.Switch():
                yield from self._switch(operation)
            case ops.ShareAccess(target, sources, visible, columns, is_private):
                only = ", '{}'" if is_private else f", {self._array(columns)}" * bool(columns)
                arguments = f"{self._name(target)}, {self._array(map(ddl.table_name, sources))}{only}"
                yield Step(ddl.text(f"CALL {Keeping(ddl).name('share')}({arguments})"), is_brief=True)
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
                columns, query = ddl.column_list(item.alias_or_name for item in rows.expressions), ddl.line(rows)
                yield Step(
                    ddl.text(f"INSERT INTO {ddl.table_name(table.name)} {columns} OVERRIDING SYSTEM VALUE {query}")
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
            case ops.Rebind(old, new, columns):
                names = f", {self._array(columns)}::name[]" * bool(columns)
                yield Step(ddl.text(f"CALL pg_temp.rebind({self._name(old)}, {self._name(new)}{names})"))
            case ops.Restore(table, fill):
                yield Step(
                    f"CALL pg_temp.quietly({self._name(table)}, {dollar_quoted(chr(10) + ddl.text(fill, 2), 'fill')})"
                )
            case ops.OrderColumns(table, columns):
                yield Step(ddl.text(f"CALL pg_temp.order_columns({self._name(table)}, {self._array(columns)}::name[])"))
            case ops.Disown(table, columns, is_undone):
                for column in columns:
                    sequence = (column.default or "").removeprefix("nextval(")[:-1]
                    owner = f"{ddl.table_name(table)}.{quote(column.name)}" if is_undone else "NONE"
                    yield self._block(
                        [f"  EXECUTE format('ALTER SEQUENCE %s OWNED BY %s', {sequence}, {ddl.literal(owner)});"]
                    )
            case _:
                yield from self.standard(operation)

    def _empty(self, column: Column) -> Column:
        """A column that can be added with NULL in every row. A domain may forbid that, but not in a missing element."""
        asking = f"SELECT typtype = 'd' FROM pg_type WHERE oid = {self.ddl.literal(column.type)}::regtype"
        is_domain = not column.generated and self.ddl.engine.scalar(asking)
        return replace(column, not_null=False, default=f"(('{{}}'::{column.type}[])[1])" if is_domain else None)

    def _refusal(self, check: ops.Refuse) -> Step:
        """With a count the planner does not gamble on finding a row early."""
        found = f"PERFORM FROM ({self.ddl.line(check.offenders)}) AS offenders HAVING count(*) > 0"
        refusal = f"RAISE '%', {self.ddl.literal(SIGNATURE + printable(check.failure))}"
        is_due = f" AND current_setting('{CAREFUL}', true) = 'on'" * bool(check.waiver)
        text = f"{found}; IF FOUND{is_due} THEN {refusal}; END IF;"
        head, _, tail = dollar_quoted(f" BEGIN {text} END ", "do").partition(" ")
        return Step(f"DO {head} {wrapped(tail, start=len(head) + 4)}")

    def _batches(self, batches: ops.InBatches) -> Step:
        ddl, table, work = self.ddl, self._name(batches.table), self.ddl.table_name(self.ddl.work_table)
        pages, what, doing = _PAGES, "'filled'", f"CALL {Keeping(ddl).name('fill', batches.table)}(first, last)"
        if batches.touched:
            alias, column = batches.table.name, batches.touched
            update = sql.update(
                sql.table(batches.table), {column: sql.column(column, alias)}, between("\0", "\0", alias)
            )
            pattern = ddl.literal(ddl.line(update).replace("%", "%%").replace("\0", "%L"))
            quietly = f"format('CALL pg_temp.quietly(%L, %L)', {table}, format({pattern}, first, last))"
            pages, what, doing = _REWRITTEN_PAGES, "'assigned'", self._briefly([batches.table], quietly)
        page = "(first::text::point)[0]"
        stride = f"CASE WHEN current_setting('server_version_num')::int < 140000 THEN 1 << 30 ELSE {pages} END"
        done = f"FROM {work} WHERE (what, relation) = ({what}, {table}::regclass)"
        progress = f"SELECT coalesce(max(place::tid), '(0,0)') {done}"
        body = (
            f"DECLARE last tid; first tid := ({progress}); BEGIN WHILE {page} * 8192 < pg_relation_size({table}) "
            f"LOOP last := format('(%s,0)', ({page} + {stride})::bigint); {doing}; "
            f"INSERT INTO {work} VALUES ({what}, {table}, last); COMMIT; first := last; END LOOP; END"
        )
        return Step(f"DO {dollar_quoted(' ' + wrapped(body, start=8) + ' ', 'do')}")

    def _switch(self, switch: ops.Switch) -> Iterator[Step]:
        """One statement, so that no client can drop a column after a proof has failed."""
        ddl, keeping = self.ddl, Keeping(self.ddl)
        found = (
            f"SELECT FROM {keeping.name('unproved', name)} WHERE {ddl.line(each)}"
            for name, each in switch.suspects.items()
        )
        taking = f"WITH {WRITTEN} AS (DELETE FROM {ddl.table_name(ddl.work_table)} RETURNING *)"
        failure = f"'{SIGNATURE}rows written meanwhile do not fit the plan; see unjoin status, and finish again'"
        body = keeping.lines(
            f"{taking} SELECT count(*) INTO unjoin_wrong FROM ({' UNION ALL '.join(found)}) AS offenders; "
            f"IF unjoin_wrong > 0 THEN RAISE {failure}; END IF"
        )
        about = "Proves again for the rows that were written since it was last called."
        declarations = "#variable_conflict use_column\nDECLARE unjoin_wrong bigint; "  # a column may be named found
        yield keeping.routine("OR REPLACE PROCEDURE pg_temp.recheck()", body, about, declarations)
        lock = f"LOCK {', '.join(map(ddl.table_name, switch.locked))}"
        inside = (ops.Run(f"CALL pg_temp.recheck(); {lock}; CALL pg_temp.recheck()"), *switch.operations)
        lines = [
            f"  PERFORM pg_advisory_lock({keeping.lock}); CALL {keeping.name('prove')}(); COMMIT;",
            f"  {self._briefly(switch.locked, self._joined(inside))}; PERFORM pg_advisory_unlock({keeping.lock});",
        ]
        about = "Have every write logged, prove with no lock, and then lock briefly to prove the logged rows and drop."
        yield replace(self._block(lines), comment=about)
