"""`apply --finish` of one change of each kind on 1M rows, with its checks and its proof.

The baseline is the SQL that a person would write for the same result, in one transaction and with no check. On
PostgreSQL that holds its locks throughout, and unjoin's does not. Both are timed in this process, on fresh copies.
Where twice its time cannot be met, a second baseline adds the least that unjoin's promises demand, and shows the limit.
A case is a kind, an engine, or both as in `link-sqlite`. PostgreSQL needs the server that `.ci/servers` starts.
"""

import os
import shutil
import sqlite3
import tempfile
import time
import uuid
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import duckdb
from sqlalchemy import make_url

import unjoin
from benchmarks.harness import Result
from benchmarks.servers import variable

ROWS = int(os.environ.get("UNJOIN_BENCH_ROWS", 1_000_000))
ENGINES = ("sqlite", "duckdb", "postgresql")


@dataclass(frozen=True)
class Case:
    setup: str
    """`{numbers}` is a table with the column n, from 1 to `ROWS`."""
    options: dict
    """For `plan`."""
    by_hand: dict
    """The statements for each engine. Those under None serve the others."""
    careful: dict = field(default_factory=dict)
    """For some engines, the second baseline: what it also does, and its statements."""


def rebuilt(columns, values="*", after=""):
    """What SQLite and DuckDB need in the place of most ALTER TABLEs."""
    return f"""CREATE TABLE new_sales ({columns}); INSERT INTO new_sales SELECT {values} FROM sales;
        DROP TABLE sales; ALTER TABLE new_sales RENAME TO sales; {after}"""


def recreated(columns, values="*"):
    """With no RENAME. On DuckDB it cuts a table's tie to its parent.

    On SQLite it fails if the file uses an application's own collation anywhere, so unjoin does without it there too.
    """
    return f"""CREATE TEMP TABLE kept AS SELECT {values} FROM sales; DROP TABLE sales;
        CREATE TABLE sales ({columns}); INSERT INTO sales SELECT * FROM kept;"""


def sales(customer="INTEGER", key=" PRIMARY KEY"):
    return f"sale_id INTEGER{key}, customer_id {customer}, quantity INTEGER, note TEXT"


CUSTOMERS = """CREATE TABLE customers (id INTEGER PRIMARY KEY);
    INSERT INTO customers SELECT n FROM {numbers} WHERE n <= 20000;"""
SALES = "INSERT INTO sales SELECT n, 1 + n * 131 % 19997, n % 9, 'note ' || (n % 1009) FROM {numbers};"
REFERRING = "INTEGER REFERENCES customers (id)"
BY_CUSTOMER = "CREATE INDEX by_customer ON sales (customer_id);"

TEAM = "{0}, 'team ' || {0}, 'city ' || {0} % 300"
MATCHES = f"""CREATE TABLE sales (sale_id INTEGER PRIMARY KEY, home_team_id INTEGER, home_team_name TEXT,
    home_team_city TEXT, away_team_id INTEGER, away_team_name TEXT, away_team_city TEXT, quantity INTEGER);
    INSERT INTO sales SELECT n, {TEAM.format("(n * 131 % 1999)")}, {TEAM.format("(n * 17 % 1993)")}, n % 9
    FROM {{numbers}};"""
TEAMS = """CREATE TABLE teams (team_id INTEGER PRIMARY KEY, team_name TEXT, team_city TEXT);
    INSERT INTO teams SELECT home_team_id, home_team_name, home_team_city FROM sales
    UNION SELECT away_team_id, away_team_name, away_team_city FROM sales;"""
ROLES = "sale_id INTEGER PRIMARY KEY, home_team_id INTEGER {0}, away_team_id INTEGER {0}, quantity INTEGER"
KEPT = "sale_id, home_team_id, away_team_id, quantity"
BY_TEAM = "CREATE INDEX by_home ON sales (home_team_id); CREATE INDEX by_away ON sales (away_team_id);"

NOTES = """CREATE TABLE notes (note_id INTEGER PRIMARY KEY, note TEXT NOT NULL UNIQUE);
    INSERT INTO notes SELECT row_number() OVER (), note FROM (SELECT DISTINCT note FROM sales) AS t;"""
NOTED = sales().replace("note TEXT", "note_id INTEGER REFERENCES notes (note_id)")
NUMBERED = "sale_id, customer_id, quantity, (SELECT note_id FROM notes WHERE notes.note = sales.note)"
BY_NOTE = "CREATE INDEX by_note ON sales (note_id);"

PAIRS = {"ac": ("agent", "company"), "ap": ("agent", "product"), "cp": ("company", "product")}
JOINED = "ac JOIN ap USING (agent) JOIN cp USING (company, product)"
SIDE = 3 * round((64 * ROWS) ** (1 / 3) / 3) + 1
"""A quarter of all pairs are there, and so one triple in 64. Neither it nor the next number is a multiple of 3."""
SIDES = ", ".join(
    f"{name} AS (SELECT x AS {one}, y AS {other} FROM pairs WHERE z = {z})"
    for z, (name, (one, other)) in enumerate(PAIRS.items())
)
AGENTS = f"""CREATE TABLE sales (agent INTEGER, company INTEGER, product INTEGER);
    CREATE TABLE pairs AS SELECT n % {SIDE} AS x, n % {SIDE + 1} AS y, n % 3 AS z
    FROM {{numbers}} WHERE n <= {3 * SIDE * (SIDE + 1)} AND n % 7919 * (n % 7907) % 1009 % 4 = 0;
    INSERT INTO sales WITH {SIDES} SELECT agent, company, product FROM {JOINED}; DROP TABLE pairs;"""
TWICE = "SELECT 1 FROM sales GROUP BY agent, company, product HAVING count(*) > 1"
FACTORS = "".join(
    f"""CREATE TABLE {name} ({one} INTEGER, {other} INTEGER, PRIMARY KEY ({one}, {other}));
    INSERT INTO {name} SELECT DISTINCT {one}, {other} FROM sales;"""
    for name, (one, other) in PAIRS.items()
)

BARE = "sale_id INTEGER PRIMARY KEY, quantity INTEGER"
TAGGED = f"""CREATE TABLE sales ({BARE}, tags TEXT); INSERT INTO sales SELECT n, n % 9, 'tag ' || (n % 101)
    || CASE WHEN n % 3 > 0 THEN ', tag ' || (n % 103) ELSE '' END
    || CASE WHEN n % 3 > 1 THEN ', tag ' || (n % 107) ELSE '' END FROM {{numbers}};"""
TAGS = {
    "sqlite": """SELECT sale_id, key + 1, value FROM sales, json_each('["' || replace(tags, ', ', '","') || '"]')""",
    "duckdb": """SELECT sale_id, generate_subscripts(own, 1), unnest(own)
        FROM (SELECT sale_id, string_split(tags, ', ') AS own FROM sales)""",
    "postgresql": "SELECT sale_id, n, tag FROM sales, unnest(string_to_array(tags, ', ')) WITH ORDINALITY t (tag, n)",
}
PHONED = f"""CREATE TABLE sales ({BARE}, phone1 TEXT, phone2 TEXT, phone3 TEXT); INSERT INTO sales SELECT n, n % 9,
    '555-' || n, CASE WHEN n % 3 > 0 THEN '556-' || n END, CASE WHEN n % 3 > 1 THEN '557-' || n END FROM {{numbers}};"""
PHONES = " UNION ALL ".join(f"SELECT sale_id, {n}, phone{n} FROM sales WHERE phone{n} IS NOT NULL" for n in (1, 2, 3))
CHILD = "CREATE TABLE items (sale_id INTEGER {}, position INTEGER, item TEXT, PRIMARY KEY (sale_id, position))"


def with_child(rows, columns):
    """Move some columns of sales to a child table, given each engine's query for its rows."""
    linked, drops = CHILD.format("REFERENCES sales"), "".join(f"ALTER TABLE sales DROP {name};" for name in columns)
    return {
        "sqlite": f"{linked}; INSERT INTO items {rows['sqlite']}; {rebuilt(BARE, 'sale_id, quantity')}",
        "duckdb": f"CREATE TEMP TABLE own AS {rows['duckdb']}; {drops} {linked}; INSERT INTO items FROM own;",
        "postgresql": f"""{CHILD.format("")}; INSERT INTO items {rows["postgresql"]}; {drops}
            ALTER TABLE items ADD FOREIGN KEY (sale_id) REFERENCES sales;""",
    }


COMPARES = "compares each cell with what comes back"
NO_RENAME = ", and renames no table"
UNNESTED = f"""{CHILD.format("REFERENCES sales")} WITHOUT ROWID; INSERT INTO items SELECT sale_id, key + 1, trim(value)
    FROM sales, json_each('[' || replace(json_quote(tags), ',', '","') || ']');
    SELECT count(*) FROM (SELECT sale_id, group_concat(item, ', ') AS back FROM items GROUP BY sale_id)
    JOIN sales USING (sale_id) WHERE tags IS back; {recreated(BARE, "sale_id, quantity")}"""
KEY_ONLINE = """SELECT count(DISTINCT sale_id) = count(*) FROM sales;
    ALTER TABLE sales ADD CONSTRAINT filled CHECK (sale_id IS NOT NULL) NOT VALID;
    ALTER TABLE sales VALIDATE CONSTRAINT filled; CREATE UNIQUE INDEX CONCURRENTLY by_id ON sales (sale_id);
    ALTER TABLE sales ADD PRIMARY KEY USING INDEX by_id;"""
AS_REAL, AS_DECIMAL = (f"CAST(substr(note, 2) AS {name})" for name in ("REAL", "DECIMAL(18, 2)"))
WITH_REAL = sales().replace("TEXT", "REAL"), f"sale_id, customer_id, quantity, {AS_REAL}"
RETYPED = {
    "sqlite": rebuilt(*WITH_REAL),
    None: f"ALTER TABLE sales ALTER note TYPE DECIMAL(18, 2) USING {AS_DECIMAL};",
}
UNLIKE = "SELECT count(*) FROM sales WHERE note <> {};"
RETYPED_ONLINE = f"""ALTER TABLE sales ADD price DECIMAL(18, 2); UPDATE sales SET price = {AS_DECIMAL};
    {UNLIKE.format("'$' || price")} ALTER TABLE sales DROP note; ALTER TABLE sales RENAME price TO note;"""
COUNTS = f"SELECT (SELECT count(*) FROM {JOINED}), (SELECT count(*) FROM sales), (SELECT count(*) FROM ({TWICE}) AS t);"
VIEW = f"DROP TABLE sales; CREATE VIEW sales AS SELECT * FROM {JOINED};"

CASES = {
    "unnest": Case(
        TAGGED,
        {"only": "unnest"},
        with_child(TAGS, ["tags"]),
        {"sqlite": (f"takes any spaces and quotes, {COMPARES}{NO_RENAME}", UNNESTED)},
    ),
    "unpivot": Case(
        PHONED, {"only": "unpivot"}, with_child(dict.fromkeys(ENGINES, PHONES), ["phone1", "phone2", "phone3"])
    ),
    "key": Case(
        f"CREATE TABLE sales ({sales(key='')}); {SALES}",
        {"only": "key", "assume": "key(sale_id)"},
        {"sqlite": rebuilt(sales()), None: "ALTER TABLE sales ADD PRIMARY KEY (sale_id);"},
        {
            "sqlite": (
                f"keeps the row ids, so the key needs an index{NO_RENAME}",
                recreated(sales(key=" PRIMARY KEY DESC")),
            ),
            "postgresql": ("looks for duplicates first, and stops no write", KEY_ONLINE),
        },
    ),
    "link": Case(
        f"{CUSTOMERS} CREATE TABLE sales ({sales()}); {SALES}",
        {"only": "link"},
        {
            "sqlite": rebuilt(sales(REFERRING), after=BY_CUSTOMER + "PRAGMA foreign_key_check;"),
            "duckdb": recreated(sales(REFERRING)),
            None: f"ALTER TABLE sales ADD FOREIGN KEY (customer_id) REFERENCES customers; {BY_CUSTOMER}",
        },
    ),
    "index": Case(
        f"CREATE TABLE sales ({sales()}); {SALES}",
        {"only": "index", "assume": "index(customer_id)"},
        {None: BY_CUSTOMER},
    ),
    "retype": Case(
        f"""CREATE TABLE sales ({sales()}); INSERT INTO sales
        SELECT n, n * 131 % 19997, n % 9, '$' || (n % 1009) || '.' || (10 + n % 89) FROM {{numbers}};""",
        {"only": "retype"},
        RETYPED,
        {
            "sqlite": (COMPARES + NO_RENAME, UNLIKE.format(f"printf('$%.2f', {AS_REAL})") + recreated(*WITH_REAL)),
            "duckdb": (COMPARES, UNLIKE.format(f"'$' || {AS_DECIMAL}") + RETYPED[None]),
            "postgresql": (f"{COMPARES}, and fills a new column, which stops no read", RETYPED_ONLINE),
        },
    ),
    "roles": Case(
        MATCHES,
        {"only": "split", "assume": [f"{s}_team_id -> {s}_team_name, {s}_team_city" for s in ("home", "away")]},
        {
            "sqlite": TEAMS + rebuilt(ROLES.format("REFERENCES teams"), KEPT, BY_TEAM),
            "duckdb": TEAMS + recreated(ROLES.format("REFERENCES teams"), KEPT),
            None: f"""{TEAMS} ALTER TABLE sales DROP home_team_name, DROP home_team_city, DROP away_team_name,
                DROP away_team_city, ADD FOREIGN KEY (home_team_id) REFERENCES teams,
                ADD FOREIGN KEY (away_team_id) REFERENCES teams; {BY_TEAM}""",
        },
    ),
    "lookup": Case(
        f"CREATE TABLE sales ({sales()}); {SALES}",
        {"only": "split", "lookup": "note"},
        {
            "sqlite": NOTES + rebuilt(NOTED, NUMBERED, BY_NOTE),
            "duckdb": NOTES + recreated(NOTED, NUMBERED),
            None: f"""{NOTES} ALTER TABLE sales ADD note_id INTEGER;
                UPDATE sales SET note_id = notes.note_id FROM notes WHERE notes.note = sales.note;
                ALTER TABLE sales DROP note, ADD FOREIGN KEY (note_id) REFERENCES notes; {BY_NOTE}""",
        },
    ),
    "join": Case(
        AGENTS,
        {"form": "5nf", "assume": "join(agent, company | company, product | agent, product)"},
        {None: FACTORS + VIEW},
        dict.fromkeys(ENGINES, ("counts the rows of the join, and any duplicates", FACTORS + COUNTS + VIEW)),
    ),
}


def numbers(engine):
    if engine == "sqlite":
        counting = f"SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {ROWS}"
        return f"(WITH RECURSIVE s (n) AS ({counting}) SELECT n FROM s)"
    return f"generate_series(1, {ROWS}) AS s (n)"


def execute(engine, target, *scripts):
    if engine == "sqlite":
        with closing(sqlite3.connect(target, isolation_level=None)) as database:
            database.executescript("".join(scripts))
    elif engine == "duckdb":
        with duckdb.connect(target) as database:
            database.execute("".join(scripts))
    else:
        import psycopg

        with psycopg.connect(target, autocommit=True) as database:
            for script in scripts:
                database.execute(script)


@contextmanager
def database(engine, folder, original=None):
    """A new database, or a copy of one."""
    name = f"unjoin_bench_{uuid.uuid4().hex[:12]}"
    if engine != "postgresql":
        path = Path(folder, f"{name}.{engine}")
        yield str(shutil.copyfile(original, path) if original else path)
        path.unlink()
        return
    server = os.environ[variable(engine)]
    execute(
        engine, server, f"CREATE DATABASE {name} TEMPLATE {make_url(original).database if original else 'template0'}"
    )
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        execute(engine, server, f"DROP DATABASE {name} WITH (FORCE)")


def measure(kind, engine):
    case = CASES[kind]

    def applied(target):
        with unjoin.connect(target) as db:
            db.apply(migration, finish=True)

    def by_hand(statements):
        # An index is built concurrently only by a statement that is sent alone.
        scripts = statements.split(";") if "CONCURRENTLY" in statements else [f"BEGIN; {statements} COMMIT;"]
        return timed(lambda target: execute(engine, target, *scripts))

    def timed(action):
        times = []
        while len(times) < 2 and sum(times) < 3:
            with database(engine, folder, original) as copy:
                start = time.perf_counter()
                action(copy)
                times.append(time.perf_counter() - start)
        return min(times)

    with tempfile.TemporaryDirectory() as folder, database(engine, folder) as original:
        execute(engine, original, case.setup.replace("{numbers}", numbers(engine)))
        if engine == "postgresql":
            execute(engine, original, "VACUUM ANALYZE")
        with unjoin.connect(original) as db:
            migration = db.plan(**case.options).write(Path(folder, "migrations"))
        ours, plain = timed(applied), by_hand(case.by_hand.get(engine) or case.by_hand[None])
        yield Result(f"{kind}, {engine}", ours, plain, target=0.5)
        if engine in case.careful:
            also, statements = case.careful[engine]
            careful = by_hand(statements)
            note = f"the baseline {also}; it takes {careful / plain:.1f} times as long as the first"
            yield Result(f"{kind}, {engine}", ours, careful, note=note)


def run(*cases):
    available = [engine for engine in ENGINES if engine != "postgresql" or variable(engine) in os.environ]
    for case in cases or CASES:
        words = case.split("-")
        for kind in [word for word in words if word not in ENGINES] or CASES:
            for engine in [word for word in words if word in ENGINES] or available:
                yield from measure(kind, engine)
