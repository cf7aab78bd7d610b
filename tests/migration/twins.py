"""Two databases with the same table `t`, random statements for both, and a brute-force judge of its rows.

A value is a SQL literal, as in `tests.awkward`, and a row is a dictionary of the columns a, b, c and d.
"""

import sqlite3
from contextlib import ExitStack
from itertools import combinations

from tests.awkward import POOLS
from unjoin.schema import Role

COLUMNS = "abcd"
PLAIN = {"INTEGER": ["1", "2", "3", "4"], "TEXT": ["'p'", "'q'", "'r'"]}
WITHOUT_EQUALITY = ("JSON", "POINT")

OTHER_COLUMNS = """, code INTEGER UNIQUE, n INTEGER NOT NULL DEFAULT 0 CHECK (n < 9),
  shelf INTEGER DEFAULT 1 REFERENCES shelves ON DELETE CASCADE ON UPDATE CASCADE"""
NEIGHBOURS = """CREATE TABLE shelves (shelf INTEGER PRIMARY KEY); INSERT INTO shelves VALUES (1), (2), (3);
CREATE TABLE log (what TEXT, number BIGINT);"""
NOTES = "CREATE TABLE notes (id INTEGER REFERENCES t ON DELETE CASCADE ON UPDATE CASCADE);"
TRIGGERS = {
    "sqlite": """
CREATE TRIGGER veto BEFORE UPDATE ON t WHEN NEW.n = 7 BEGIN SELECT RAISE(IGNORE); END;
CREATE TRIGGER added AFTER INSERT ON t BEGIN
  INSERT INTO log VALUES ('added', last_insert_rowid()); UPDATE t SET n = 1 WHERE id = NEW.id AND n = 5;
END;
CREATE TRIGGER changed AFTER UPDATE ON t BEGIN INSERT INTO log VALUES ('changed', NEW.id); END;
CREATE TRIGGER removed AFTER DELETE ON t BEGIN INSERT INTO log VALUES ('removed', OLD.id); END;""",
    "postgresql": """
CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
CREATE TRIGGER veto BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.n = 7) EXECUTE FUNCTION veto();
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN INSERT INTO log VALUES (TG_OP || current_user, coalesce(NEW.id, OLD.id)); RETURN NULL; END $$;
CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note();""",
}
MEDDLERS = {
    "sqlite": """CREATE TRIGGER zz_meddle AFTER INSERT ON t WHEN NEW.rowid % 3 = 0 BEGIN
  UPDATE t SET d = {value} WHERE rowid = NEW.rowid; SELECT RAISE(IGNORE) WHERE NEW.rowid % 2 = 0;
END""",
    "postgresql": """CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS
  $$ BEGIN NEW.d := {value}; RETURN NEW; END $$;
CREATE TRIGGER zz_meddle BEFORE INSERT OR UPDATE ON t FOR EACH ROW WHEN (NEW.a IS NULL) EXECUTE FUNCTION meddle()""",
}
"""A trigger that the user adds after `apply`, which changes a moved column of the row being written."""
NO_MEDDLER = {"sqlite": "DROP TRIGGER zz_meddle", "postgresql": "DROP FUNCTION meddle CASCADE"}


def project(rows, columns):
    return {tuple(row[column] for column in columns) for row in rows}


def has_natural_key(part):
    return part.role is Role.ENTITY and part.enforceable


def breaks_entity(rows, part, equal):
    """Whether a key has two values, is a NULL that should mean no entity, or equals another primary key."""
    if len(project(rows, part.key)) < len(project(rows, part.columns)):
        return True
    if not (has_natural_key(part) or part.optional):
        return False
    [key] = part.key
    if any(row[key] == "NULL" and any(row[column] != "NULL" for column in part.columns) for row in rows):
        return True
    pairs = combinations({row[key] for row in rows}, 2)
    return has_natural_key(part) and any(frozenset(pair) in equal[key] for pair in pairs)


def breaks_factors(rows, factors):
    """Whether the join of the factors has a row more than the table, or the table repeats a row."""
    joined = [{}]
    for part in factors:
        sides = [dict(zip(part.columns, values, strict=True)) for values in project(rows, part.columns)]
        joined = [row | side for row in joined for side in sides if side | row == row | side]
    return len(joined) != len(rows) or len(project(rows, COLUMNS)) != len(rows)


class Twins:
    """`site` is migrated and `twin` never is. Each has one connection open, which runs the same statements."""

    def __init__(self, site, parts, random, *, is_awkward=False):
        self.site, self.twin, self.parts, self.random = site, site.sibling("twin"), parts, random
        self.is_sqlite = site.name == "sqlite"
        self.entities = [part for part in parts if part.role is Role.ENTITY]
        self.factors = [part for part in parts if part.role is Role.FACTOR]
        self.has_id = "id" in parts[0].columns
        self.row_id = "rowid" if self.is_sqlite else "id" if self.has_id else None
        self.taken = 0
        self.stack = ExitStack()
        with self.twin.driver() as connection:
            self._choose_values(connection, is_awkward)
        self._create()
        self.connections = self.connect()

    def connect(self):
        return [self.stack.enter_context(each.driver()) for each in (self.site, self.twin)]

    def _choose_values(self, twin, is_awkward):
        keys = {column for part in self.entities if has_natural_key(part) for column in part.key}
        pools = POOLS[self.site.name] if is_awkward else PLAIN
        self.types, self.pools, self.literals, self.equal = {}, {}, {}, {}
        firsts = {}
        for column in COLUMNS:
            slot = next((part.spelling(column) for part in self.entities if column in part.columns), column)
            if (first := firsts.setdefault(slot, column)) != column:
                for known in (self.types, self.pools, self.literals, self.equal):
                    known[column] = known.get(first)
                continue
            declared = self.random.choice(
                [each for each in pools if column not in keys or each not in WITHOUT_EQUALITY]
            )
            pool = ["NULL", *self.random.sample(pools[declared], min(4, len(pools[declared])))]
            self.types[column], self.pools[column] = declared, pool
            twin.execute(f"CREATE TEMP TABLE pool (i INTEGER, v {declared})")
            twin.execute(f"INSERT INTO pool VALUES {', '.join(f'({i}, {each})' for i, each in enumerate(pool))}")
            stored = self.read(twin, "SELECT v FROM pool ORDER BY i")
            self.literals[column] = {value: literal for (value,), literal in zip(stored, pool, strict=True)}
            if column in keys:
                pairs = twin.execute("SELECT x.i, y.i FROM pool x JOIN pool y ON x.v = y.v").fetchall()
                self.equal[column] = {frozenset((pool[i], pool[j])) for i, j in pairs}
            twin.execute("DROP TABLE pool")
        self.world = self.fitting((self.any_row() for _ in range(200)), self.breaks_entities)
        """Rows that agree with each other about every entity."""

    def _create(self):
        columns = ", ".join(f"{name} {self.types[name]} DEFAULT {self._default(name)}" for name in COLUMNS)
        if self.has_id:
            numbered = "" if self.is_sqlite else "GENERATED BY DEFAULT AS IDENTITY"
            table = f"CREATE TABLE t (id INTEGER PRIMARY KEY {numbered}, {columns}{OTHER_COLUMNS});"
            script = f"{NEIGHBOURS} {table} {NOTES} {TRIGGERS[self.site.name]}"
        else:
            script = f"CREATE TABLE t ({columns});"
        rows = ", ".join(f"({', '.join(row.values())})" for row in self.fitting(self.world[:8], self.breaks))
        script += f"INSERT INTO t (a, b, c, d) VALUES {rows};"
        self.modes = [f"PRAGMA {name} = {to}" for name in ("foreign_keys", "recursive_triggers") for to in (1, 1, 0)]
        if not self.is_sqlite:
            clerk = self.site.role().name
            script += f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {clerk}"
            self.modes = [f"SET ROLE {clerk}", "RESET ROLE", "RESET ALL", "SET extra_float_digits = 3"]
            self.modes += [f"RESET ROLE; SET session_replication_role = {to}" for to in ("replica", "origin")]
        for each in (self.site, self.twin):
            with each.driver() as connection:
                (connection.executescript if self.is_sqlite else connection.execute)(script)

    def _default(self, column):
        return f"({self.random.choice(self.pools[column])})"

    # The judge

    def breaks_entities(self, rows):
        return any(breaks_entity(self._in_all_roles(rows, part), part, self.equal) for part in self.entities)

    def _in_all_roles(self, rows, part):
        roles = (other for other in self.entities if other.table == part.table)
        return [
            dict(zip(part.columns, values, strict=True)) for role in roles for values in project(rows, role.columns)
        ]

    def breaks(self, rows):
        return self.breaks_entities(rows) or bool(self.factors and breaks_factors(rows, self.factors))

    @staticmethod
    def fitting(rows, breaks):
        kept = []
        for row in rows:
            if not breaks([*kept, row]):
                kept.append(row)
        return kept

    def rows(self, table="t", columns=COLUMNS, connection=None, spelling=str):
        found = self.read(connection or self.connections[0], f"SELECT {', '.join(map(spelling, columns))} FROM {table}")
        return [{name: self.literals[name][value] for name, value in zip(columns, row, strict=True)} for row in found]

    def mend(self):
        """Delete rows until the rest fit the plan, and the orphans that were written with foreign keys off."""
        self.both("PRAGMA foreign_keys = ON" if self.is_sqlite else "RESET ROLE; RESET ALL")
        place = "rowid" if self.is_sqlite else "ctid"
        if self.has_id:
            self.both("DELETE FROM t WHERE shelf NOT IN (SELECT shelf FROM shelves)")
            self.both("DELETE FROM notes WHERE id NOT IN (SELECT id FROM t)")
        for connection in self.connections:
            found = sorted(self.read(connection, f"SELECT {'id, ' * self.has_id}a, b, c, d, {place} FROM t"))
            rows = [
                {"place": row[-1]} | {name: self.literals[name][row[i - 5]] for i, name in enumerate(COLUMNS)}
                for row in found
            ]
            kept = self.fitting(rows, self.breaks)
            for row in rows:
                if row not in kept:
                    connection.execute(f"DELETE FROM t WHERE {place} = '{row['place']}'")

    # Running

    def _exact(self, cursor):
        """The rows, each value as text that tells it from every other."""
        if self.is_sqlite:
            return [tuple(map(repr, row)) for row in cursor.fetchall()]
        result = cursor.pgresult
        cells = ((result.get_value(i, j) for j in range(result.nfields)) for i in range(result.ntuples))
        return [tuple("\\N" if cell is None else cell.decode() for cell in row) for row in cells]

    def read(self, connection, query):
        return self._exact(connection.execute(query))

    def _result(self, connection, statement):
        if self.is_sqlite:
            try:
                result = sorted(self.read(connection, statement))
            except sqlite3.Error as error:
                result = str(error)
            return result, self.read(connection, "SELECT changes(), last_insert_rowid()"), connection.in_transaction
        try:
            cursor = connection.execute(statement)
        except connection.Error as error:
            return (f"{error.sqlstate} {error.diag.message_primary}",)
        return sorted(self._exact(cursor)), cursor.statusmessage

    def both(self, statement, connections=None):
        """Run a statement on both. Its rows, its count and its error, if any, must be the same."""
        print(f"{statement};")
        ours, theirs = (self._result(connection, statement) for connection in connections or self.connections)
        assert ours == theirs, statement
        self.taken += isinstance(ours[0], list)
        return ours[0]

    def compare_tables(self):
        for table in ("t", "notes", "log", "shelves") if self.has_id else ("t",):
            query = f"SELECT {'rowid, ' * self.is_sqlite}* FROM {table}"
            ours, theirs = (self._result(connection, query)[0] for connection in self.connections)
            assert ours == theirs, table

    def write(self, count, rows):
        """Run random statements, whose rows come from `rows()`, and leave no transaction open."""
        for _ in range(count):
            result = self.both(self.random.choice(self._statements(rows)))
            if isinstance(result, str) and not self.is_sqlite and isinstance(self.both("ROLLBACK TO s"), str):
                self.both("ROLLBACK")
            self.compare_tables()
        self.both("COMMIT")

    # Statements

    def any_row(self):
        return {column: self.random.choice(self.pools[column]) for column in COLUMNS}

    def agreeing_row(self):
        return self.random.choice(self.world)

    def partial_row(self):
        """Some columns only, so that an INSERT takes defaults and an UPDATE leaves the rest."""
        row = self.random.choice([self.any_row, self.agreeing_row])()
        return {column: row[column] for column in sorted(self.random.sample(COLUMNS, self.random.randint(1, 4)))}

    def typed(self, column, literal):
        return literal if self.is_sqlite else f"CAST({literal} AS {self.types[column]})"

    def having(self, column, literal):
        if self.is_sqlite:
            return f"{column} IS {literal}"
        return f"{column}::text IS NOT DISTINCT FROM {self.typed(column, literal)}::text"

    def _statements(self, rows):
        choice, number = self.random.choice, lambda: self.random.randint(1, 12)
        row, column = rows(), choice(COLUMNS)
        several = [row, *(self.agreeing_row() for _ in range(choice([0, 0, 1, 3])))]
        own = {}
        if self.row_id and choice([True, False]):
            own[self.row_id] = number
        if self.has_id:
            own |= choice([{}, {"code": number}, {"n": lambda: choice([5, 7, 7, 9, "NULL"])}, {"shelf": lambda: 2}])
        names = ", ".join([*row, *own])
        tuples = (
            [*(self.typed(name, each[name]) for name in row), *(str(f()) for f in own.values())] for each in several
        )
        values = f"VALUES {', '.join('(' + ', '.join(each) + ')' for each in tuples)}"
        into = f"INTO t ({names}) {values}"
        sets = ", ".join(f"{name} = {value}" for name, value in (row | {name: f() for name, f in own.items()}).items())
        where = self.having(column, choice(self.pools[column]))
        if self.row_id:
            where = choice([where, f"{self.row_id} = {number()}", f"{self.row_id} % 5 = {number() % 5}"])
        order = self.row_id or "a::text, b::text, c::text, d::text"
        returning = choice(["", " RETURNING *"])
        excluded = ", ".join(f"{name} = excluded.{name}" for name in row)
        statements = [
            *[f"INSERT {into}{returning}"] * 4,
            *[f"UPDATE t SET {sets} WHERE {where}{returning}"] * 4,
            *[f"DELETE FROM t WHERE {where}{returning}"] * 2,
            f"INSERT {into} ON CONFLICT DO NOTHING{returning}",
            f"INSERT INTO t (a, b, c, d) SELECT a, b, c, d FROM t WHERE {where} ORDER BY {order} LIMIT 3",
            f"UPDATE t SET {column} = {column}",
            *[choice(self.modes)] * 2,
            *[choice(["BEGIN", "BEGIN", "SAVEPOINT s", "SAVEPOINT s", "ROLLBACK TO s", "COMMIT", "ROLLBACK"])] * 4,
        ]
        if self.has_id:
            statements += [
                f"INSERT {into} ON CONFLICT (id) DO UPDATE SET {excluded}{returning}",
                f"INSERT {into} ON CONFLICT (code) DO UPDATE SET {excluded}{returning}",
                f"INSERT INTO notes SELECT id FROM t WHERE {where}",
                choice(["DELETE FROM shelves WHERE shelf = 2", "INSERT INTO shelves VALUES (2)"]),
            ]
        if self.is_sqlite:
            ways = ["REPLACE", "REPLACE", "IGNORE", "FAIL", "ABORT", "ROLLBACK"]
            statements += [f"INSERT OR {choice(ways)} {into}{returning}" for _ in range(3)]
            statements += [f"UPDATE OR {choice(ways)} t SET {sets} WHERE {where}" for _ in range(2)]
        elif self.has_id:
            statements.append(
                f"MERGE INTO t USING (SELECT {number()} AS k) AS s ON id = k WHEN MATCHED THEN UPDATE SET {sets} "
                f"WHEN NOT MATCHED THEN INSERT (id, {', '.join(row)}) VALUES (k, {', '.join(row.values())})"
            )
        if self.random.random() < 0.2:
            statements.append("DELETE FROM t" if self.is_sqlite else "TRUNCATE t CASCADE")
        return statements
