"""Every rule's fix, followed to the letter, makes its finding go away: on a database and on data files."""

import csv
import itertools
import random
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import unjoin
from tests.audit.test_dependency_rules import VARIANTS
from tests.sites import DuckdbSite, SqliteSite
from tests.sources.support import CASES as FILES
from unjoin.audit.findings import Step
from unjoin.audit.rules import RULES
from unjoin.reports.files import render

PLANNED = "sqlite files"
"""The fix is a plan, which the tests of migrations run on every engine."""
KEYED = "sqlite duckdb postgresql"
EVERYWHERE = f"{KEYED} files"
SECRET = "sesame"


class Case(NamedTuple):
    rule: str
    places: str
    choices: int
    tables: dict
    """The rows of each table, by its definition."""
    then: str = ""

    def build(self, site):
        for definition, rows in self.tables.items():
            site.run(f"CREATE TABLE {definition}")
            if rows:
                site.insert(definition.split()[0], rows)
        if self.then:
            site.run(self.then)


def sales():
    chance = random.Random(1)
    drawn = ((chance.randint(10, 99), chance.randint(2, 9)) for _ in range(50))
    rows = [(n, price, count, price * count, price, None, SECRET) for n, (price, count) in enumerate(drawn)]
    columns = "price INTEGER, quantity INTEGER, total INTEGER, list_price INTEGER, unused INTEGER, currency TEXT"
    return {f"sales (id INTEGER PRIMARY KEY, {columns})": rows}


def orders(odd=(), kind="TEXT", value="{} Ash Row".format):
    """Twenty customers with six orders each. `odd` has other addresses for the first orders."""
    rows = [[n, f"C{n // 6}", f"Name {n // 6 * 7}", value(n // 6 + 1), n * 37 % 101] for n in range(120)]
    for row, address in zip(rows, odd, strict=False):
        row[3] = address
    columns = f"customer_id TEXT, customer_name TEXT, customer_address {kind}, amount INTEGER"
    return {f"orders (order_id INTEGER PRIMARY KEY, {columns})": rows}


def teams(reference, parent="id INTEGER PRIMARY KEY", more=lambda n: (), lost=()):
    players = [(n, team, 21 + n % 17) for n, team in enumerate([*(n % 20 for n in range(60)), *lost])]
    return {
        f"teams ({parent})": [(n, *more(n)) for n in range(20)],
        f"players (id INTEGER PRIMARY KEY, {reference}, age INTEGER)": players,
    }


def lessons(key=""):
    chance = random.Random(0)
    tutors = {subject: [f"t{chance.getrandbits(20)}" for _ in range(4)] for subject in ("art", "law", "maths", "music")}
    rows = [(f"s{n}", s, chance.choice(tutors[s])) for n in range(200) for s in chance.sample(list(tutors), 2)]
    return {f"lessons (student TEXT, subject TEXT, tutor TEXT{key})": rows}


def lines():
    chance = random.Random(0)
    rows = [(o, s, f"t{s}", chance.randint(1, 5)) for o in range(30) for s in chance.sample(range(15), 3)]
    return {"lines (order_id INTEGER, sku INTEGER, title TEXT, n INTEGER, PRIMARY KEY (order_id, sku))": rows}


def triangle():
    chance = random.Random(0)
    pairs = [{pair for pair in itertools.product(range(12), repeat=2) if chance.random() < 0.5} for _ in range(3)]
    triples = itertools.product(range(12), repeat=3)
    rows = [
        (f"a{a}", f"c{c}", f"p{p}")
        for a, c, p in triples
        if all(map(set.__contains__, pairs, [(a, c), (c, p), (a, p)]))
    ]
    return {"sales (agent TEXT, company TEXT, product TEXT)": rows}


VARIANT = "product TEXT, size TEXT, colour TEXT"
NUMBERED = [(n, *row) for n, row in enumerate(VARIANTS)]
TAGS = [", ".join(own) for n in (1, 2, 3) for own in itertools.permutations(["red", "green", "blue", "teal"], n)]
NAMED = "id INTEGER PRIMARY KEY, name VARCHAR(9) NOT NULL UNIQUE, founded DATE NOT NULL, size INTEGER NOT NULL"
CIRCLE = "ALTER TABLE a ADD COLUMN b_id INTEGER REFERENCES b (id)"
TIE = [*["77 New Street"] * 3, *["1 Ash Row"] * 3, "5 Elm Way"]


def named(n):
    return f"{SECRET}{n}", f"2020-01-{n + 1:02}", n * n


CASES = {
    "orphans": Case("orphan-rows", "sqlite", 2, teams("team_id INT NOT NULL REFERENCES teams", NAMED, named, [99, 99])),
    "lost parent": Case("broken-foreign-key", "sqlite", 3, teams("team_id INTEGER REFERENCES old_teams (id)")),
    "lost column": Case("broken-foreign-key", "sqlite", 2, teams("team_id INTEGER REFERENCES teams (no)")),
    "no unique": Case("broken-foreign-key", "sqlite", 2, teams("team_id INTEGER REFERENCES teams (id)", "id INTEGER")),
    "no primary": Case("broken-foreign-key", "sqlite", 2, teams("team_id INTEGER REFERENCES teams", "team_id INTEGER")),
    "view as parent": Case(
        "broken-foreign-key",
        "sqlite",
        1,
        {
            "t (a TEXT, b TEXT DEFAULT 'sesame', CONSTRAINT k FOREIGN KEY (B, a) REFERENCES v (x, y), UNIQUE (a))": [
                ("p", "q")
            ]
        },
        "CREATE VIEW v AS SELECT 1 AS x, 2 AS y",
    ),
    "null key": Case(
        "nullable-key", "sqlite", 1, {"t (code TEXT PRIMARY KEY, n INT)": [(None, 1), (None, 2), ("a", 3)]}
    ),
    "null repeats": Case(
        "nullable-key", KEYED, 1, {"t (a INTEGER NOT NULL, b INTEGER, UNIQUE (a, b))": [(1, None), (1, None), (2, 1)]}
    ),
    "typo": Case("near-dependency", EVERYWHERE, 0, orders(["1 Ash Rwo"])),
    "minority": Case("near-dependency", PLANNED, 2, orders([SECRET] * 2)),
    "tie": Case("near-dependency", EVERYWHERE, 3, orders(TIE)),
    "dates": Case("near-dependency", KEYED, 2, orders(["1999-05-05"], "DATE", "2020-01-{:02}".format)),
    "gap": Case("missing-combination", EVERYWHERE, 2, {f"t ({VARIANT})": VARIANTS[1:]}),
    "hidden gap": Case("missing-combination", KEYED, 2, {f"t (id INTEGER PRIMARY KEY, {VARIANT})": NUMBERED[1:]}),
    "copies": Case("duplicate-rows", EVERYWHERE, 2, {"t (a INTEGER, b TEXT)": [(1, None)] * 3 + [(2, SECRET)]}),
    "mixed": Case("mixed-storage", "sqlite", 2, {"t (n INT NOT NULL)": [(1,), (2,), (3,), (SECRET,), (b"\xff",)]}),
    "lists": Case("list-in-cell", PLANNED, 0, {"t (id INTEGER PRIMARY KEY, tags TEXT)": [*enumerate(TAGS)]}),
    "rare lists": Case(
        "list-in-cell", "sqlite", 1, {"t (id INTEGER PRIMARY KEY, hue TEXT)": [*enumerate(["none"] * 800 + TAGS[4:])]}
    ),
    "phones": Case(
        "repeating-group",
        PLANNED,
        0,
        {
            "t (id INTEGER PRIMARY KEY, phone1 TEXT, phone2 TEXT)": [
                (n, f"555-{n}", None if n % 3 else f"556-{n}") for n in range(40)
            ]
        },
    ),
    "two sides": Case(
        "repeating-group",
        "sqlite",
        1,
        {"t (id INTEGER PRIMARY KEY, team1 TEXT, team2 TEXT)": [(n, f"t{n % 7}", f"t{n % 9 + 3}") for n in range(40)]},
    ),
    "partial": Case("partial-dependency", PLANNED, 0, lines()),
    "transitive": Case("transitive-dependency", PLANNED, 0, orders()),
    "key part": Case("key-part-dependency", PLANNED, 0, lessons()),
    "declared key part": Case("key-part-dependency", "sqlite", 1, lessons(", PRIMARY KEY (student, subject)")),
    "mvd": Case("multivalued-dependency", PLANNED, 0, {f"t ({VARIANT})": VARIANTS}),
    "hidden mvd": Case("hidden-mvd", PLANNED, 0, {f"t (id INTEGER PRIMARY KEY, {VARIANT})": NUMBERED}),
    "join": Case("join-dependency", PLANNED, 0, triangle()),
    "keyless": Case("no-primary-key", "sqlite", 0, {"t (t_id INTEGER, n INTEGER)": [(n, n % 7) for n in range(60)]}),
    "empty keyless": Case("no-primary-key", "sqlite", 0, {"t (n INTEGER)": []}),
    "unlinked": Case("undeclared-foreign-key", PLANNED, 0, teams("team_id INTEGER", NAMED, named)),
    "unlinked orphans": Case(
        "undeclared-foreign-key", EVERYWHERE, 2, teams("team_id INTEGER NOT NULL", NAMED, named, [99])
    ),
    "text key": Case("foreign-key-type-mismatch", "sqlite", 1, teams("team_id TEXT REFERENCES teams")),
    "narrow key": Case("foreign-key-type-mismatch", "postgresql", 1, teams("team_id SMALLINT REFERENCES teams")),
    "text": Case(
        "stored-as-text", "sqlite", 0, {"t (id INTEGER PRIMARY KEY, fee TEXT)": [(n, f"{n * n}.50") for n in range(40)]}
    ),
    "codes": Case(
        "stored-as-text", "sqlite", 0, {"t (id INTEGER PRIMARY KEY, zone TEXT)": [(n, 10 + n % 7) for n in range(40)]}
    ),
    "stand-in": Case("null-stand-in", KEYED, 0, {"t (note TEXT)": [("N/A",), ("a",), ("b",)]}),
    "stand-ins": Case("null-stand-in", KEYED, 1, {"t (a TEXT NOT NULL, b TEXT)": [("N/A", "x"), ("y", "N/A")]}),
    "stand-in cells": Case(
        "null-stand-in", "files", 1, {"t (job TEXT, n INT)": [(["?", "clerk", "cook"][n % 3], n) for n in range(9)]}
    ),
    "circle": Case(
        "foreign-key-cycle",
        "sqlite postgresql",
        1,
        {"a (id INTEGER PRIMARY KEY)": [], "b (id INTEGER PRIMARY KEY, a_id INTEGER REFERENCES a (id))": []},
        CIRCLE,
    ),
    "unindexed": Case("unindexed-foreign-key", "sqlite", 0, teams("team_id INTEGER REFERENCES teams")),
    "indexed twice": Case(
        "redundant-index", "sqlite", 0, {"t (id INTEGER PRIMARY KEY)": []}, "CREATE INDEX i ON t (id)"
    ),
    "two types": Case("inconsistent-type", KEYED, 2, {"a (zone TEXT)": [("x1",)], "b (zone INTEGER)": [(7,)]}),
    "two readings": Case(
        "inconsistent-type", "files", 1, {"a (zone TEXT, m INT)": [("x1", 1)], "b (zone INT, n INT)": [(7, 1)]}
    ),
    "email": Case(
        "undeclared-key",
        "sqlite",
        0,
        {"users (id INTEGER PRIMARY KEY, email TEXT NOT NULL)": [(n, f"u{n}@example.org") for n in range(200)]},
    ),
    "copied": Case("copied-column", PLANNED, 1, sales()),
    "computed": Case("computed-column", EVERYWHERE, 1, sales()),
    "empty": Case("empty-column", EVERYWHERE, 1, sales(), "CREATE INDEX i ON sales (currency)"),
    "constant": Case("constant-column", PLANNED, 1, sales()),
}


def findings(rule, target, **options):
    config = "unjoin.toml" if Path("unjoin.toml").exists() else None
    with unjoin.connect(target, **options) as db:
        return [each for each in db.audit(config=config).findings if each.rule == rule]


def fixes(finding):
    """The steps of each choice, or of the only fix."""
    alone = Step("shell", finding.command) if finding.command else Step("sql", finding.sql)
    return [choice.steps for choice in finding.choices] or [[alone]]


def follow(steps, cli, site, target):
    """Do what the steps say, in the working folder. Returns what the user then works with."""

    def run(*arguments):
        outcome = cli(*arguments)
        assert outcome.status == 0, outcome.out + outcome.err

    def run_script(text):
        done = site.shell(text)
        assert done.returncode == 0, done.stderr

    for step in steps:
        if step.language == "toml":
            Path("unjoin.toml").write_text(step.text)
        elif step.language == "sql":
            run_script(step.text)
        else:
            _, verb, _, *words = shlex.split(step.text)  # a server's URL is shown without its password
            run(verb, target, *words, *["-o", "migrations"] * (verb == "plan"))
            if verb == "plan":
                run("apply", target, "migrations", "--finish")
            elif words[-1] == "repair.sql":
                run_script(Path("repair.sql").read_text())
            elif (target := words[-1]).startswith("copy."):
                site = DuckdbSite(Path.cwd(), "copy") if target.endswith("duckdb") else SqliteSite(Path.cwd(), "copy")
    return target


@pytest.fixture
def clears(cli, tmp_path, monkeypatch):
    """Assert that each fix of a rule's one finding leaves none. `reset` undoes a fix."""

    def run(rule, target, choices, site=None, reset=lambda: None):
        monkeypatch.chdir(tmp_path)
        [finding] = findings(rule, target)
        assert len(finding.choices) == choices, finding.choices
        for number, steps in enumerate(fixes(finding)):
            (folder := tmp_path / f"choice {number}").mkdir()
            monkeypatch.chdir(folder)
            if number:
                reset()
            assert not findings(rule, follow(steps, cli, site, target)), steps

    return run


def placed(place):
    return pytest.mark.parametrize("name", [name for name, case in CASES.items() if place in case.places.split()])


def test_every_rule_has_a_case():
    assert {case.rule for case in CASES.values()} | {"blank-as-above"} == {*RULES}


def on(engine):
    @pytest.mark.engines(engine, reason="each engine has the cases that it can hold")
    @placed(engine)
    def test(site, clears, name):
        case = CASES[name]
        case.build(site)
        clears(case.rule, site.target, case.choices, site, lambda: (site.clear(), case.build(site)))

    return test


test_on_sqlite, test_on_duckdb, test_on_postgresql = map(on, KEYED.split())


def as_files(case, folder):
    case.build(site := SqliteSite(folder))
    (folder / "data").mkdir()
    for table in (definition.split()[0] for definition in case.tables):
        header = [name for (name,) in site.query(f"SELECT name FROM pragma_table_info('{table}')")]
        with (path := folder / "data" / f"{table}.csv").open("w", newline="") as file:
            csv.writer(file).writerows([header, *site.rows(table)])
    return str(path.parent if len(case.tables) > 1 else path)


@placed("files")
def test_on_data_files(tmp_path, clears, name):
    clears(CASES[name].rule, as_files(CASES[name], tmp_path), CASES[name].choices)


def test_blanks_that_mean_as_above(clears):
    clears("blank-as-above", str(FILES / "grades_filldown.csv"), 0)


@pytest.mark.parametrize("name", ["orphans", "typo"])
def test_on_a_dump(tmp_path, clears, name):
    CASES[name].build(site := SqliteSite(tmp_path))
    with site.driver() as connection:
        (dump := tmp_path / "dump.sql").write_text("\n".join(connection.iterdump()))
    clears(CASES[name].rule, str(dump), {"orphans": 1, "typo": 2}[name])


def test_the_two_sides_of_a_tie_differ(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [finding] = findings("near-dependency", source := as_files(CASES["tie"], tmp_path))
    for choice, rows in zip(finding.choices, (6, 0), strict=False):
        copy = Path(follow(choice.steps, cli, None, source))
        assert copy.read_text().count(TIE[0]) == rows
        copy.unlink()


def test_a_fix_reads_a_file_as_the_audit_did(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(source := as_files(CASES["transitive"], tmp_path)).write_text(Path(source).read_text().replace(",", "~"))
    with unjoin.connect(source, separator="~", null=[f"it's {SECRET}"]) as db:
        audit = db.audit()
    [finding] = (each for each in audit.findings if each.rule == "transitive-dependency")
    assert not findings(finding.rule, follow(fixes(finding)[0], cli, None, source))
    assert SECRET not in render(audit.redacted(), "json")


@pytest.mark.engines("sqlite", "spark", reason="a view has no key to declare, and neither has Spark")
def test_the_orphans_of_a_view_get_parents(site, found):
    site.create("teams", {"team_id": "INTEGER", "name": "TEXT"}, [(n, f"t{n}") for n in range(20)])
    site.create("players", {"team_id": "INTEGER"}, [(99,), *[(n,) for n in range(20)] * 3])
    site.run("CREATE VIEW shown AS SELECT * FROM players")
    [finding] = found("undeclared-foreign-key", "shown", "teams")
    [[step]] = fixes(finding)
    site.run(step.text)
    assert site.query("SELECT * FROM teams WHERE team_id > 19") == [(99, None)]


@pytest.mark.parametrize("name", ["view as parent", "mixed", "minority", "stand-ins", "constant", "orphans"])
def test_redacted_choices_hold_no_value(tmp_path, name):
    CASES[name].build(site := SqliteSite(tmp_path))
    with site.connect() as db:
        audit = db.audit(redact=True)
    assert any(each.choices for each in audit.findings)
    for text in (
        repr(audit.findings),
        *(render(audit, each) for each in ("text", "json", "markdown", "sarif", "html")),
    ):
        assert SECRET not in text
        assert "N/A" not in repr(audit.findings)


def test_a_table_that_is_built_again_keeps_all_else_and_a_stale_script_does_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = SqliteSite(tmp_path)
    site.run("""
        CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, a INT REFERENCES gone ON DELETE SET NULL CHECK (a > 0));
        INSERT INTO t VALUES (5, 1), (9, 2); DELETE FROM t WHERE id = 9;
        CREATE INDEX i ON t (a); CREATE TRIGGER g AFTER DELETE ON t BEGIN SELECT 1; END;
    """)
    [step] = findings("broken-foreign-key", site.target)[0].choices[-1].steps
    shutil.copy(site.path, (stale := site.sibling("stale")).path)
    stale.run("ALTER TABLE t ADD COLUMN b DEFAULT 3")
    assert (stale.shell(step.text).returncode != 0, stale.rows("t")) == (True, [(5, 1, 3)])
    assert site.shell(step.text).returncode == 0
    site.run("INSERT INTO t (a) VALUES (7)")
    assert site.rows("t") == [(5, 1), (10, 7)]
    texts = dict(site.query("SELECT name, sql FROM sqlite_master WHERE tbl_name = 't'"))
    assert (texts.keys(), " ".join(texts["t"].split()).endswith("a INT CHECK (a > 0))")) == ({"t", "i", "g"}, True)


@pytest.mark.not_on("spark", reason="no column is changed there")
def test_no_choice_would_alter_a_value_or_break_a_view(site, found):
    Case("", "", 0, sales() | {"a (zone INTEGER)": [(7,)], "b (zone TEXT)": [("007",)]}).build(site)
    site.run("CREATE VIEW shown AS SELECT unused FROM sales")
    assert [choice.when for choice in found("inconsistent-type")[0].choices] == ["If not, rename it here."]
    assert not found("empty-column")[0].choices
