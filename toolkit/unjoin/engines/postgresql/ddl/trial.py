"""The routines, views and triggers that a migration keeps from `apply` until `finish`.

Following never makes a write wait for long, or fail: if it cannot go on, it skips, and the next proof catches up.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Statement
from unjoin.engines.ddl.base import Ddl
from unjoin.engines.ddl.script import SIGNATURE, Step
from unjoin.schema import TableName
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.schema.tables import WORK_TABLE
from unjoin.sql.operations import Assign, Follow, Reach, Trial
from unjoin.text import printable

WHOLE = "'(0,0)', '(4294967295,0)'"
"""The stretch of a table that is all of it."""
WRITTEN = "unjoin_log"
_IS_DIRECT = "current_setting('unjoin.following', true) IS DISTINCT FROM 'on'"
_FLAG = "SET LOCAL unjoin.following = {}"
_DEFINER = "SECURITY DEFINER SET search_path FROM CURRENT"
_ADDED = "unjoin_added"
_ROW_WRITES = "AFTER INSERT OR UPDATE OR DELETE"


def dollar_quoted(text: str, tag: str = "") -> str:
    while f"${tag}$" in f"{text}$":
        tag += "x"
    return f"${tag}${text}${tag}$"


def row_type(ddl: Ddl, table: TableName) -> str:
    """A built-in type, such as `line` or `box`, hides that of a table unless the schema is named."""
    built_in = ddl.literal(f"pg_catalog.{ddl.quote(table.name)}")
    hidden = f"SELECT current_schema() WHERE to_regtype({built_in}) IS NOT NULL"
    schemas = () if table.schema else ddl.engine.query(hidden)
    return ddl.table_name(TableName(table.name, schemas[0][0]) if schemas else table)


def between(first: str, last: str, alias: str) -> exp.Expr:
    place = sql.column("ctid", alias)
    return sql.all_of([place >= sql.verbatim(first), place.copy() < sql.verbatim(last)])


@dataclass(frozen=True)
class Log:
    """The rows that were written while a proof ran, as the query named `WRITTEN` gives them."""

    ddl: Ddl

    def _of(self, table: TableName) -> str:
        return f"FROM {WRITTEN} WHERE relation = {self.ddl.literal(self.ddl.table_name(table))}::regclass"

    def places(self, table: TableName) -> exp.Expr:
        return sql.verbatim(f"SELECT place::tid {self._of(table)}")

    def values(self, table: TableName, column: str) -> exp.Expr:
        return sql.verbatim(
            f"SELECT (unnest(images)::{row_type(self.ddl, table)}).{self.ddl.quote(column)} {self._of(table)}"
        )

    def among(self, value: exp.Expr, query: exp.Expr) -> exp.Expr:
        return sql.equal(value, sql.verbatim(f"ANY (ARRAY({self.ddl.line(query)}))"))


@dataclass(frozen=True)
class Keeping:
    ddl: Ddl

    @property
    def _id(self) -> str:
        return self.ddl.work_table.name.removeprefix(WORK_TABLE)

    @property
    def lock(self) -> int:
        """The advisory lock that `finish` holds. A writer that cannot share it logs its rows."""
        return zlib.crc32(self.ddl.work_table.name.encode())

    def name(self, job: str, table: TableName | None = None) -> str:
        name = self.ddl.fitted(f"unjoin_{self._id}_{job}{f'_{table}' if table else ''}")
        return self.ddl.table_name(TableName(name, self.ddl.work_table.schema))

    def oid(self, table: TableName) -> str:
        return self.ddl.literal(self.ddl.table_name(table))

    def lines(self, *statements: Statement, indent: int = 2) -> list[str]:
        return [self.ddl.text(f"{self.ddl.line(statement)};", indent) for statement in statements]

    def routine(self, head: str, body: Iterable[str], comment: str = "", declarations: str = "") -> Step:
        text = dollar_quoted(f" {declarations}BEGIN\n" + "\n".join(body) + " END ")
        return Step(f"{self.ddl.text(f'CREATE {head} LANGUAGE plpgsql AS')} {text}", comment)

    def _function(
        self, name: str, options: str, body: Iterable[str], comment: str = "", declarations: str = ""
    ) -> Step:
        return self.routine(f"FUNCTION {name}() RETURNS trigger {options}", body, comment, declarations)

    def _trigger(self, name: str, event: str, table: str, function: str, when: str = "", each: str = "") -> str:
        each = each or ("" if "TRUNCATE" in event else f" FOR EACH ROW{f' WHEN ({when})' * bool(when)}")
        return f'CREATE TRIGGER "{OWN_TRIGGER}{self._id} {name}" {event} ON {table}{each} EXECUTE FUNCTION {function}()'

    # Following

    def begin(self, trial: Trial) -> Iterator[Step]:
        for follow in trial.follows:
            yield from self._follow(follow) if follow.add else ()
            yield from self._new_shape(follow, follow.lookup) if follow.lookup else ()
        about = "A write to a new table reaches the old columns too, or is refused."
        if trial.reaches:
            yield self._function(self.name("reach"), "SET search_path FROM CURRENT", self._reach(trial.reaches), about)
        entry = "(TG_OP, TG_RELID, NEW.ctid::text, ARRAY[OLD::text, NEW::text])"
        logging = self.lines(f"INSERT INTO {self.ddl.table_name(self.ddl.work_table)} VALUES {entry}; RETURN NULL")
        about = "Log the rows that are added to a new table, and every write while finish.sql holds its advisory lock."
        yield self._function(
            self.name("log"), f"{_DEFINER} SET extra_float_digits = 3 SET datestyle = iso", logging, about
        )
        yield self._attach(trial)
        yield from self._proofs(trial)

    def _follow(self, follow: Follow) -> Iterator[Step]:
        ddl, source = self.ddl, follow.source.name
        function, table, start = self.name("follow", source), ddl.table_name(source), _FLAG.format("on")
        declarations = ""
        if follow.remove:
            parts = {
                "= 'TRUNCATE'": follow.clear,
                "IN ('INSERT', 'UPDATE')": follow.add,
                "IN ('UPDATE', 'DELETE')": follow.remove,
            }
            steps = (f"IF TG_OP {event} THEN {'; '.join(map(ddl.line, own))}; END IF" for event, own in parts.items())
            body = self.lines(f"IF {_IS_DIRECT} THEN {start}; ELSE RETURN NULL; END IF", *steps)
        else:
            rows, kind = _ADDED, row_type(ddl, source)
            declarations = f"DECLARE unjoin_rows {kind}[]; "
            news = f"SELECT ROW({rows}.*)::{kind} FROM {rows} WHERE {ddl.line(sql.negated(follow.is_held(rows)))}"
            choosing = f"IF TG_OP = 'INSERT' THEN unjoin_rows := ARRAY({news}); ELSE unjoin_rows[1] := NEW; END IF"
            body = self.lines(f"{choosing}; FOREACH NEW IN ARRAY unjoin_rows LOOP {start}", *follow.add)
            body[-1] += " END LOOP;"
        body.append(f"  {_FLAG.format('off')}; RETURN NULL; EXCEPTION WHEN OTHERS THEN RETURN NULL;")
        about = f"The new tables follow {source}. Rather than fail or delay a write, they catch up at the next proof."
        yield self._function(function, f"{_DEFINER} SET lock_timeout = 5", body, about, declarations)
        events = [("follow", _ROW_WRITES, ""), ("clear", "AFTER TRUNCATE", "")]
        if not follow.remove:
            each = f" REFERENCING NEW TABLE {_ADDED}"  # one call for a statement, however many its rows
            yield Step(ddl.text(self._trigger("insert", "AFTER INSERT", table, function, each=each)))
            events = [("update", "AFTER UPDATE", ddl.line(follow.is_changed))]
        yield from (Step(ddl.text(self._trigger(name, event, table, function, when))) for name, event, when in events)

    def _new_shape(self, follow: Follow, lookup: exp.Select) -> Iterator[Step]:
        ddl, source = self.ddl, follow.source.name
        targets = ", ".join(f"NEW.{ddl.quote(item.alias_or_name)}" for item in lookup.expressions)
        locks = ", ".join(ddl.line(sql.exists(each.lock(update=False))) for each in follow.sources_of_lookup)
        body = self.lines(
            f"FOR unjoin_pass IN 1..2 LOOP {ddl.line(lookup)} INTO {targets}",
            f"IF NOT FOUND THEN RAISE foreign_key_violation; END IF; PERFORM {locks}; END LOOP; RETURN NEW",
        )
        function, is_new = self.name("shape", source), "current_setting('unjoin.shape', true) = 'new'"
        about = (
            "After SET unjoin.shape = 'new' a write may leave out the moved columns: they are read, locked and reread."
        )
        yield self._function(function, _DEFINER, body, about)
        yield Step(
            ddl.text(self._trigger("shape", "BEFORE INSERT OR UPDATE", ddl.table_name(source), function, is_new))
        )

    def _reach(self, reaches: Sequence[Reach]) -> Iterator[str]:
        line = self.ddl.line
        yield "  <<reaching>> BEGIN EXIT reaching WHEN TG_OP = 'TRUNCATE';"
        for reach in reaches:
            if reach.delete is None:
                assert reach.is_unreached
                body = [*(f"IF TG_OP = 'UPDATE' THEN {line(each)}; END IF" for each in reach.update)]
                body.append(f"EXIT reaching WHEN TG_OP <> 'INSERT' AND {line(reach.is_unreached)}")
            else:
                body = [
                    _FLAG.format("on"),
                    *(f"IF TG_OP <> 'INSERT' THEN {line(each)}; END IF" for each in reach.delete),
                ]
                body += (f"IF TG_OP <> 'DELETE' THEN {line(each)}; END IF" for each in reach.insert)
            yield from self.lines(
                f"IF TG_RELID = {self.oid(reach.table.name)}::regclass THEN {'; '.join(body)}; END IF"
            )
        yield f"  {_FLAG.format('off')}; RETURN NULL; END;"
        yield f"  RAISE restrict_violation USING MESSAGE = '{SIGNATURE}until finish, write this to the old table';"

    def _attach(self, trial: Trial) -> Step:
        """The triggers that several tables have alike."""

        def on_each(tables: Iterable[TableName], *triggers: tuple[str, str, str, str]) -> list[str]:
            texts = (self._trigger(name, event, "\0", self.name(job), when) for name, event, job, when in triggers)
            pattern = "; ".join(texts).replace("%", "%%").replace("\0", "%1$s")
            names = ", ".join(map(self.oid, dict.fromkeys(tables)))
            pattern = dollar_quoted(f" {pattern} ", "f")
            loop = f"FOREACH t IN ARRAY ARRAY[{names}] LOOP EXECUTE format({pattern}, t); END LOOP;"
            return [self.ddl.text(loop, 2, lexing.STANDARD)] * bool(names)

        is_finishing = f"NOT pg_try_advisory_xact_lock_shared({self.lock})"
        direct = ("add", "AFTER INSERT", "log", _IS_DIRECT), ("reach", _ROW_WRITES, "reach", _IS_DIRECT)
        body = [
            *on_each(trial.watched, ("log", _ROW_WRITES, "log", is_finishing)),
            *on_each((reach.table.name for reach in trial.reaches), *direct, ("keep", "AFTER TRUNCATE", "reach", "")),
        ]
        return self._secured(body, trial.watched[0])

    def _secured(self, body: Sequence[str], owned: TableName) -> Step:
        """Every trigger fires in replica mode too. Its function runs as the tables' owner, who alone may use it."""
        statements = (
            "'ALTER TABLE %s ENABLE ALWAYS TRIGGER %I; ALTER FUNCTION %s OWNER TO %s; "
            "REVOKE ALL ON FUNCTION %3$s FROM PUBLIC%5$s'"
        )
        grantees = "FROM aclexplode(proacl) WHERE grantee NOT IN (0, proowner)"
        others = f"(SELECT string_agg(', ' || grantee::regrole, '') {grantees})"
        each = f"format({statements}, tgrelid::regclass, tgname, tgfoid::regprocedure, relowner::regrole, {others})"
        found = f"pg_trigger JOIN pg_proc p ON p.oid = tgfoid, pg_class c WHERE c.oid = {self.oid(owned)}::regclass"
        securing = self.lines(
            f"EXECUTE (SELECT string_agg({each}, ';') FROM {found} AND tgname ~ '^{OWN_TRIGGER}{self._id}')"
        )
        return Step("DO " + dollar_quoted("\n".join([" DECLARE t text; BEGIN", *body, *securing]) + " END "))

    def assign(self, assign: Assign) -> Iterator[Step]:
        ddl, function = self.ddl, self.name("assign", assign.table)
        settings = (f"NEW.{ddl.quote(name)} := {ddl.line(value)}" for name, value in assign.values.items())
        adding = (statement for statement in assign.follow.add if isinstance(statement, exp.Insert))
        body = self.lines(_FLAG.format("on"), *adding, _FLAG.format("off"), *settings)
        body.append("  RETURN NEW; EXCEPTION WHEN OTHERS THEN RETURN NEW;")
        yield self._function(function, f"{_DEFINER} SET lock_timeout = 5", body)
        yield Step(ddl.text(self._trigger("set", "BEFORE INSERT OR UPDATE", ddl.table_name(assign.table), function)))
        yield self._secured((), assign.table)
        yield Step(
            ddl.text(f"CREATE OR REPLACE VIEW {self.name('unproved', assign.table)} AS {ddl.line(assign.unproved)}")
        )

    # Proving

    def _proofs(self, trial: Trial) -> Iterator[Step]:
        ddl, proving, again = self.ddl, list[str](), list[str]()
        for proof in trial.proofs:
            source = proof.source
            view, fill = self.name("unproved", source), self.name("fill", source)
            about = f"The proof: the rows of {source} that the new tables would not give back, value for value."
            yield Step(ddl.text(f"CREATE VIEW {view} AS {ddl.line(proof.unproved)}"), about)
            yield Step(f"CALL {self.name('share')}({ddl.literal(view)}, ARRAY[{self.oid(source)}], '{{}}')")
            adding = (f"{ddl.line(each)} ON CONFLICT DO NOTHING" for each in proof.fill(partial(between, "$1", "$2")))
            yield self.routine(f"PROCEDURE {fill}(tid, tid)", self.lines(*adding))
            refusal = f"RAISE '%', {ddl.literal(SIGNATURE + printable(proof.failure))}"
            # PERFORM can use several processes, and with a count the planner does not gamble on finding a row early.
            found = f"PERFORM FROM {view} HAVING count(*) > 0"
            testing = f"{found}; EXIT WHEN NOT FOUND"
            again += self.lines(f"{found}; IF FOUND THEN {refusal}; END IF") * proof.is_repeated
            proving += self.lines(
                f"FOR unjoin_try IN 1..3 LOOP {testing}; IF unjoin_try = 3 THEN {refusal}; END IF; CALL {fill}({WHOLE})"
            )
            proving += self.lines(*proof.mend, indent=4)
            proving[-1] += " END LOOP;"
        yield self.routine(
            f"PROCEDURE {self.name('prove')}()", proving + again, "Prove, and catch up first if a write was missed."
        )

    def end(self, trial: Trial) -> Iterator[Step]:
        """Dropping a function drops its triggers."""
        views = ", ".join(self.name("unproved", proof.source) for proof in trial.proofs)
        schema = f"(SELECT relnamespace FROM pg_class WHERE oid = {self.oid(self.ddl.work_table)}::regclass)"
        ours = f"proname ~ '^unjoin_{self._id}_(?!share$)' AND pronamespace = {schema}"
        routines = f"(SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc WHERE {ours})"
        yield Step(self.ddl.text(f"DROP VIEW {views}"))
        yield Step(
            self.ddl.text(
                f"DO $$ BEGIN EXECUTE 'DROP ROUTINE ' || {routines} || ' CASCADE'; END $$", 0, lexing.STANDARD
            )
        )
