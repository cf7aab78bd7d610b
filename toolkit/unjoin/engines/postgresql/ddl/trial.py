"""The routines, views and triggers that a migration keeps from `apply` until `finish`.

Following never makes a write wait for long, or fail: if it cannot go on, it skips, and notes the row for a later one.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sqlglot import exp

from unjoin import sql
from unjoin.engines import lexing
from unjoin.engines.base import Statement
from unjoin.engines.ddl.base import Ddl, Steps
from unjoin.engines.ddl.script import SIGNATURE, WIDTH, Step
from unjoin.engines.postgresql.ddl import routines
from unjoin.engines.postgresql.ddl.skipped import SkippedRows
from unjoin.schema import TableName
from unjoin.schema.lineage import OWN_TRIGGER
from unjoin.schema.tables import WORK_TABLE
from unjoin.sql.operations import Assign, Follow, Proof, Reach, ShareAccess, Trial
from unjoin.text import printable

WHOLE = "'(0,0)', '(4294967295,0)'"
"""The stretch of a table that is all of it."""
WRITTEN = "unjoin_log"
LASTING = ("share", "briefly", "expect")
"""The routines that stay for as long as the work table."""
FILLING = "unjoin.filling"
"""While this setting is on, an UPDATE gives rows their new columns itself, far faster than the trigger would."""
_FLAG = "current_setting('unjoin.following', true)"
_IS_DIRECT = f"{_FLAG} IS DISTINCT FROM 'on'"
_ON, _OFF = (f"SET LOCAL unjoin.following = {value}" for value in ("on", "off"))
_IMPATIENT = "SET lock_timeout = 5"
_FREE_WAITS, _WAITS_A_SECOND = 8, 20
"""How often a transaction may wait those 5 ms: for 40 ms in all, and then for a tenth of its time."""
_DEFINER = "SECURITY DEFINER SET search_path FROM CURRENT"
_ADDED = "unjoin_added"
_ROWS = "unjoin_rows"
_HAS_OLD, _HAS_NEW = "TG_OP IN ('UPDATE', 'DELETE')", "TG_OP IN ('INSERT', 'UPDATE')"
_RETRIES = 8
"""The noted rows that one transaction takes up. Each is a subtransaction, and over 64 of those slow the server."""
_UNPROVED = "unjoin_unproved"
_STEPWISE_TRIES = 6
"""An entity that is corrected in one can make exceptions of other rows in the next."""
_ROW_WRITES = "AFTER INSERT OR UPDATE OR DELETE"


def dollar_quoted(text: str, tag: str = "") -> str:
    while f"${tag}$" in f"{text}$":
        tag += "x"
    return f"${tag}${text}${tag}$"


def pattern(text: str, placeholder: str) -> str:
    """For `format()`, which is to fill in each NUL."""
    return text.replace("%", "%%").replace("\0", placeholder)


def row_type(ddl: Ddl, table: TableName) -> str:
    """A built-in type, such as `line` or `box`, hides that of a table unless the schema is named."""
    built_in = ddl.literal(f"pg_catalog.{ddl.quote(table.name)}")
    hidden = f"SELECT current_schema() WHERE to_regtype({built_in}) IS NOT NULL"
    schemas = () if table.schema else ddl.engine.query(hidden)
    return ddl.table_name(TableName(table.name, schemas[0][0]) if schemas else table)


def between(first: str, last: str, alias: str) -> exp.Expr:
    place = sql.column("ctid", alias)
    return sql.all_of([place >= sql.verbatim(first), place.copy() < sql.verbatim(last)])


def _is_unproved(alias: str) -> exp.Expr:
    return sql.equal(sql.column("ctid", alias), sql.verbatim(f"ANY ({_UNPROVED})"))


@dataclass(frozen=True)
class Log:
    """The rows that were written while a proof ran, as the query named `WRITTEN` gives them."""

    ddl: Ddl

    def _of(self, table: TableName) -> str:
        return f"FROM {WRITTEN} WHERE relation = {self.ddl.literal(self.ddl.table_name(table))}::regclass"

    def places(self, table: TableName) -> exp.Expr:
        return sql.verbatim(f"SELECT place::tid {self._of(table)}")

    def is_altered(self, table: TableName) -> exp.Expr:
        return sql.verbatim(f"EXISTS (SELECT {self._of(table)} AND what <> 'INSERT')")

    def values(self, table: TableName, column: str) -> exp.Expr:
        return sql.verbatim(
            f"SELECT (unnest(images)::{row_type(self.ddl, table)}).{self.ddl.quote(column)} {self._of(table)}"
        )

    def among(self, value: exp.Expr, query: exp.Expr) -> exp.Expr:
        return sql.equal(value, sql.verbatim(f"ANY (ARRAY({self.ddl.line(query)}))"))


@dataclass(frozen=True)
class TrialWriter:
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

    @property
    def _schema(self) -> str:
        """One migration may be applied in several."""
        return f"(SELECT relnamespace FROM pg_class WHERE oid = {self.oid(self.ddl.work_table)}::regclass)"

    def body(self, statements: Iterable[Statement], declarations: str = "", tag: str = "") -> str:
        """PL/pgSQL, indented. A statement shares a line only if it ends there."""
        lines, depth = [""], 1
        for text in map(self.ddl.line, statements):
            opens = text.endswith((" THEN", " LOOP")) and text != "END LOOP"
            text, depth = text if opens else f"{text};", depth - text.startswith("END")
            if lines[-1] and not opens and not text.startswith("ELSE") and len(lines[-1] + text) < WIDTH - 1:
                lines[-1] += f" {text}"
            else:
                lines += self.ddl.text(text, 2 * depth, lexing.STANDARD).split("\n")
            depth += opens
        return dollar_quoted(f" {declarations}BEGIN" + "\n".join(lines) + " END ", tag)

    def refusal(self, failure: str) -> str:
        return f"RAISE {self.ddl.literal(SIGNATURE + printable(failure).replace('%', '%%'))}"

    def routine(self, head: str, body: Iterable[Statement], comment: str = "", declarations: str = "") -> Step:
        return Step(f"{self.ddl.text(f'CREATE {head} LANGUAGE plpgsql AS')} {self.body(body, declarations)}", comment)

    def _function(
        self, name: str, options: str, body: Iterable[Statement], comment: str = "", declarations: str = ""
    ) -> Step:
        return self.routine(f"FUNCTION {name}() RETURNS trigger {options}", body, comment, declarations)

    def _trigger(self, name: str, event: str, table: str, function: str, when: str = "", each: str = "") -> str:
        each = each or ("" if "TRUNCATE" in event else f" FOR EACH ROW{f' WHEN ({when})' * bool(when)}")
        return f'CREATE TRIGGER "{OWN_TRIGGER}{self._id} {name}" {event} ON {table}{each} EXECUTE FUNCTION {function}()'

    # Following

    def begin(self, trial: Trial) -> Steps:
        for follow in trial.follows:
            yield from self._follow(follow) if follow.add else ()
            yield from self._new_shape(follow, follow.lookup) if follow.lookup else ()
        about = "A write to a new table reaches the old columns too, or is refused."
        if trial.reaches:
            yield self._function(self.name("reach"), "SET search_path FROM CURRENT", self._reach(trial.reaches), about)
        entry = f"(CASE WHEN {_IS_DIRECT} THEN TG_OP END, TG_RELID, NEW.ctid::text, ARRAY[OLD::text, NEW::text])"
        logging = f"INSERT INTO {self.ddl.table_name(self.ddl.work_table)} VALUES {entry}", "RETURN NULL"
        about = "Log the rows that are added to a new table, and every write while finish.sql holds its advisory lock."
        yield self._function(
            self.name("log"), f"{_DEFINER} SET extra_float_digits = 3 SET datestyle = iso", logging, about
        )
        yield from self._attach(trial)
        yield from self._proofs(trial)

    def _follow(self, follow: Follow) -> Steps:
        ddl, source, skipped = self.ddl, follow.source.name, SkippedRows(self.ddl, follow)
        function, table, options = self.name("follow", source), ddl.table_name(source), f"{_DEFINER} {_IMPATIENT}"
        if follow.remove:
            declarations, events = "", [("follow", _ROW_WRITES, "", ""), ("clear", "AFTER TRUNCATE", "", "")]
            is_idle = f"{_FLAG} = 'on' OR TG_OP = 'UPDATE' AND NOT ({ddl.line(follow.is_changed)})"
            own = _when(is_idle, "RETURN NULL")
            noted = [f"{skipped.noted_row} INTO NEW", "TG_OP := CASE WHEN FOUND THEN 'UPDATE' ELSE 'DELETE' END"]
            work: list[Statement] = [
                *_when("TG_OP = 'TRUNCATE'", *follow.clear),
                *_when(_HAS_NEW, *follow.add),
                *_when(_HAS_OLD, *follow.remove),
            ]
            noting = skipped.note(f"(SELECT OLD.* WHERE {_HAS_OLD} UNION ALL SELECT NEW.* WHERE {_HAS_NEW})")
        else:
            # The plan lasts for the session. As a join, or compiled, that of a bulk insert would slow every later one.
            kind, is_held = row_type(ddl, source), f"(SELECT {ddl.line(follow.is_held(_ADDED))})"
            declarations, options = f"DECLARE {_ROWS} {kind}[] := ARRAY[NEW]; ", f"{options} SET jit = off"
            news = f"{_ROWS} := ARRAY(SELECT ROW({_ADDED}.*)::{kind} FROM {_ADDED} WHERE NOT {is_held})"
            own = _when("TG_OP = 'INSERT'", news, f"IF cardinality({_ROWS}) = 0 THEN RETURN NULL; END IF")
            noted = [f"{_ROWS} := ARRAY(SELECT ROW(t.*)::{kind} FROM ({skipped.noted_row}) AS t)"]
            work = [f"FOREACH NEW IN ARRAY {_ROWS} LOOP", *follow.add, "END LOOP"]
            is_unsorted = f"num_nulls({_ROWS}[1]) = 1"  # even the query for what is new was held up
            noting = f"IF {is_unsorted} THEN {skipped.note(_ADDED)}; ELSE {skipped.note(f'unnest({_ROWS})')}; END IF"
            events = [
                ("insert", "AFTER INSERT", "", f" REFERENCING NEW TABLE {_ADDED}"),  # one call, however many rows
                ("update", "AFTER UPDATE", ddl.line(follow.is_changed), ""),
            ]
        about, work = f"The new tables follow {source}. Rather than fail or delay a write, ", [_ON, *work, _OFF]
        if skipped.is_kept:
            about += (
                f"this notes the row in {skipped.table}. Turn 0 is for the written rows, and the rest for noted ones."
            )
            yield Step(ddl.text(skipped.definition), about)
            yield from ddl.steps([ShareAccess(skipped.table, (source,), is_private=True)])
            body = _in_turns(own, [*skipped.take(), *noted], work, noting)
            yield self._function(function, options, body, "", declarations)
        else:
            about += "they catch up at the next proof."
            yield self._function(function, options, [*own, *work, *_unfailing("NULL")], about, declarations)
        yield from (Step(ddl.text(self._trigger(name, event, table, function, *more))) for name, event, *more in events)

    def _new_shape(self, follow: Follow, lookup: exp.Select) -> Iterator[Step]:
        ddl, source = self.ddl, follow.source.name
        targets = ", ".join(f"NEW.{ddl.quote(item.alias_or_name)}" for item in lookup.expressions)
        locks = ", ".join(ddl.line(sql.exists(each.lock(update=False))) for each in follow.sources_of_lookup)
        reading, missing = f"{ddl.line(lookup)} INTO {targets}", _when("NOT FOUND", "RAISE foreign_key_violation")
        body = "FOR unjoin_pass IN 1..2 LOOP", reading, *missing, f"PERFORM {locks}", "END LOOP", "RETURN NEW"
        function, is_new = self.name("shape", source), "current_setting('unjoin.shape', true) = 'new'"
        about = (
            "After SET unjoin.shape = 'new' a write may leave out the moved columns: they are read, locked and reread."
        )
        yield self._function(function, _DEFINER, body, about)
        yield Step(
            ddl.text(self._trigger("shape", "BEFORE INSERT OR UPDATE", ddl.table_name(source), function, is_new))
        )

    def _reach(self, reaches: Sequence[Reach]) -> Iterator[Statement]:
        yield "<<reaching>> BEGIN EXIT reaching WHEN TG_OP = 'TRUNCATE'"
        for reach in reaches:
            body: list[Statement]
            if reach.is_closed:
                body = ["EXIT reaching"]
            elif reach.delete is None:
                assert reach.is_unreached
                refusal = f"EXIT reaching WHEN TG_OP <> 'INSERT' AND {self.ddl.line(reach.is_unreached)}"
                body = [*_when("TG_OP = 'UPDATE'", *reach.update), refusal]
            else:
                body = [_ON, *_when("TG_OP <> 'INSERT'", *reach.delete), *_when("TG_OP <> 'DELETE'", *reach.insert)]
            yield from _when(f"TG_RELID = {self.oid(reach.table.name)}::regclass", *body)
        yield f"{_OFF}; RETURN NULL; END"
        yield f"RAISE restrict_violation USING MESSAGE = '{SIGNATURE}until finish, write this to the old table'"

    def _attach(self, trial: Trial) -> Iterator[Step]:
        """The triggers that several tables have alike."""

        def on_each(tables: Iterable[TableName], *triggers: tuple[str, str, str, str]) -> list[str]:
            texts = (self._trigger(name, event, "\0", self.name(job), when) for name, event, job, when in triggers)
            quoted = dollar_quoted(f" {pattern('; '.join(texts), '%1$s')} ", "f")
            names = ", ".join(map(self.oid, dict.fromkeys(tables)))
            return [f"FOREACH t IN ARRAY ARRAY[{names}] LOOP", f"EXECUTE format({quoted}, t)", "END LOOP"] * bool(names)

        is_finishing = f"NOT pg_try_advisory_xact_lock_shared({self.lock})"
        # A trigger's WHEN is parsed for each statement, so none has an event that it would do nothing for.
        writes = _ROW_WRITES if any(reach.insert for reach in trial.reaches) else "AFTER UPDATE OR DELETE"
        direct = ("add", "AFTER INSERT", "log", _IS_DIRECT), ("reach", writes, "reach", _IS_DIRECT)
        body = [
            *on_each(trial.watched, ("log", _ROW_WRITES, "log", is_finishing)),
            *on_each((reach.table.name for reach in trial.reaches), *direct, ("keep", "AFTER TRUNCATE", "reach", "")),
            f"CALL {self.name('secure')}(is_logged => false)",
        ]
        prefix, owned = f"{OWN_TRIGGER}{self._id}", self.oid(trial.watched[0])
        secure = routines.SECURE.format(name=self.name("secure"), prefix=prefix, schema=self._schema, owned=owned)
        yield Step(secure, routines.SECURE_ABOUT)
        yield Step(f"DO {self.body(body, 'DECLARE t text; ')}")

    @property
    def start_logging(self) -> str:
        return f"CALL {self.name('secure')}(is_logged => true)"

    def assign(self, assign: Assign) -> Iterator[Step]:
        ddl, function = self.ddl, self.name("assign", assign.table)
        settings = (f"NEW.{ddl.quote(name)} := {ddl.line(value)}" for name, value in assign.values.items())
        adding = [each for each in assign.follow.add[: assign.follow.to_entities] if isinstance(each, exp.Insert)]
        yield self._function(function, f"{_DEFINER} {_IMPATIENT}", [_ON, *adding, _OFF, *settings, *_unfailing("NEW")])
        lacks = [f"NEW.{ddl.quote(name)} IS NULL" for name in assign.values if adding]  # an entity may be missing
        when = " OR ".join([f"current_setting('{FILLING}', true) IS DISTINCT FROM 'on'", *lacks])
        table = ddl.table_name(assign.table)
        yield Step(ddl.text(self._trigger("set", "BEFORE INSERT OR UPDATE", table, function, when)))
        yield Step(self.start_logging)
        yield Step(
            ddl.text(f"CREATE OR REPLACE VIEW {self.name('unproved', assign.table)} AS {ddl.line(assign.unproved)}")
        )

    # Proving

    def _proofs(self, trial: Trial) -> Iterator[Step]:
        ddl, proving, again = self.ddl, list[Statement](), list[Statement]()
        for proof in trial.proofs:
            source = proof.source
            view, fill = self.name("unproved", source), self.name("fill", source)
            about = f"The proof: the rows of {source} that the new tables would not give back, value for value."
            yield Step(ddl.text(f"CREATE VIEW {view} AS {ddl.line(proof.unproved)}"), about)
            yield Step(f"CALL {self.name('share')}({ddl.literal(view)}, ARRAY[{self.oid(source)}], '{{}}')")
            adding = (self._adding(proof, each) for each in proof.fill(partial(between, "$1", "$2")))
            yield self.routine(f"PROCEDURE {fill}(tid, tid)", adding)
            refusal = self.refusal(proof.failure)
            # PERFORM can use several processes, and with a count the planner does not gamble on finding a row early.
            found = f"PERFORM FROM {view} HAVING count(*) > 0"
            again += [found, *_when("FOUND", refusal)] * proof.is_repeated
            if proof.is_stepwise:
                tries, mending = _STEPWISE_TRIES, [*self._stepwise(proof.mend(_is_unproved))]
                testing: list[Statement] = [
                    f"{_UNPROVED} := ARRAY(SELECT place FROM {view})",
                    f"EXIT WHEN {_UNPROVED} = '{{}}'",
                ]
            else:
                tries, mending, testing = (
                    3,
                    [f"CALL {fill}({WHOLE})", *map(ddl.line, proof.mend(None))],
                    [found, "EXIT WHEN NOT FOUND"],
                )
            testing += _when(f"unjoin_try = {tries}", refusal)
            proving += f"FOR unjoin_try IN 1..{tries} LOOP", *testing, *mending, "END LOOP"
        declarations = f"DECLARE {_UNPROVED} tid[]; " * any(proof.is_stepwise for proof in trial.proofs)
        yield self.routine(
            f"PROCEDURE {self.name('prove')}(bool = true)",
            proving + again,
            "Prove, and catch up first if a write was missed.",
            declarations,
        )
        work = ddl.table_name(ddl.work_table)
        yield Step(routines.IN_BATCHES.format(name=self.name("batches"), work=work), routines.IN_BATCHES_ABOUT)
        if any(proof.extracted for proof in trial.proofs):
            yield Step(routines.ADD.format(name=self.name("add"), work=work), routines.ADD_ABOUT)

    def _adding(self, proof: Proof, insert: exp.Expr) -> str:
        if insert.this.this in map(sql.table, proof.extracted):
            return f"CALL {self.name('add')}($1, $2, {dollar_quoted(self.ddl.line(insert), 'q')})"
        return f"{self.ddl.line(insert)} ON CONFLICT DO NOTHING"

    def _stepwise(self, statements: Iterable[exp.Expr]) -> Iterator[str]:
        for each in statements:
            yield self.ddl.line(each) + " ON CONFLICT DO NOTHING" * isinstance(each, exp.Insert)
            yield "IF $1 THEN COMMIT; END IF"

    def end(self, trial: Trial) -> Iterator[Step]:
        """Dropping a function drops its triggers."""
        views = ", ".join(self.name("unproved", proof.source) for proof in trial.proofs)
        ours = f"proname ~ '^unjoin_{self._id}_(?!({'|'.join(LASTING)})$)' AND pronamespace = {self._schema}"
        names = f"(SELECT string_agg(oid::regprocedure::text, ', ') FROM pg_proc WHERE {ours})"
        dropping = f"DO $$ BEGIN EXECUTE 'DROP ROUTINE ' || {names} || ' CASCADE'; END $$"
        yield Step(self.ddl.text(f"DROP VIEW {views}"))
        yield Step(self.ddl.text(dropping, 0, lexing.STANDARD))
        skipped = (SkippedRows(self.ddl, follow) for follow in trial.follows)
        if tables := ", ".join(self.ddl.table_name(each.table) for each in skipped if each.is_kept):
            yield Step(self.ddl.text(f"DROP TABLE {tables}"))


def _when(condition: str, *statements: Statement) -> list[Statement]:
    return [f"IF {condition} THEN", *statements, "END IF"] if statements else []


def _unfailing(row: str) -> tuple[str, str]:
    return f"RETURN {row}", f"EXCEPTION WHEN OTHERS THEN RETURN {row}"


def _in_turns(
    own: Sequence[Statement], noted: Sequence[Statement], work: Sequence[Statement], noting: str
) -> list[Statement]:
    """A body that does its `work` for its `own` rows, or else notes them, and then for some `noted` ones.

    Each turn is a subtransaction, so one that fails leaves its note in place. A transaction takes up a table's notes
    once, and only if it reads the newest rows: at a stricter level, reading them could also make its commit fail.
    One that is held up at row after row notes them without trying. `unjoin.waits` has a stroke for each wait.
    """
    is_done = "current_setting('unjoin.retried', true) = TG_RELID::text"
    is_isolated = "current_setting('transaction_isolation') <> 'read committed'"
    waits, seconds = "current_setting('unjoin.waits', true)", "date_part('epoch', clock_timestamp() - now())"
    return [
        f"FOR unjoin_turn IN 0..{_RETRIES} LOOP",
        "BEGIN IF unjoin_turn = 0 THEN",
        *own,
        f"IF length({waits}) > {_FREE_WAITS} + {_WAITS_A_SECOND} * {seconds} THEN RAISE 'held up'; END IF",
        "ELSE SET LOCAL lock_timeout = 1",
        *noted,
        "END IF",
        *work,
        "EXCEPTION WHEN OTHERS THEN",
        "BEGIN EXIT WHEN unjoin_turn > 0",
        noting,
        f"PERFORM set_config('unjoin.waits', concat({waits}, '|'), true) WHERE SQLSTATE = '55P03'",
        "EXIT; EXCEPTION WHEN OTHERS THEN EXIT; END",
        "END",
        f"EXIT WHEN unjoin_turn = 0 AND ({is_done} OR {is_isolated})",
        "PERFORM set_config('unjoin.retried', TG_RELID::text, true)",
        "END LOOP",
        "RETURN NULL",
    ]
