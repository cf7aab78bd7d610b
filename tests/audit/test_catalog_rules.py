"""The rules that read the catalog. Where a finding offers a command, the migration that it plans must clear it."""

import pytest

only_sqlite = pytest.mark.engines("sqlite", reason="only SQLite accepts this schema or these rows")
with_keys = pytest.mark.not_on("spark", reason="Spark has no keys")


@with_keys
def test_no_primary_key(site, found, mend):
    site.create("people", {"person_id": "INTEGER", "age": "INTEGER"}, [(i, i % 7) for i in range(60)])
    site.run("CREATE TABLE keyed (id INTEGER PRIMARY KEY); CREATE TABLE unused (a INTEGER)")
    people, unused = found("no-primary-key")
    assert (str(people.table), people.columns, people.severity) == ("people", ("person_id",), "warning")
    assert (str(unused.table), unused.severity) == ("unused", "note")
    assert not found("undeclared-key")
    mend(people)
    with pytest.raises(Exception, match=r"(?i)unique|duplicate"):
        site.run("INSERT INTO people VALUES (1, 1)")


@only_sqlite
def test_nullable_key(site, found, mend):
    site.run("""
        CREATE TABLE holds (code TEXT PRIMARY KEY); INSERT INTO holds VALUES (NULL), ('a');
        CREATE TABLE may (a INT NOT NULL, b INT, PRIMARY KEY (a, b));
        CREATE TABLE rowids (id INTEGER PRIMARY KEY);
        CREATE TABLE clustered (code TEXT PRIMARY KEY) WITHOUT ROWID;
        CREATE TABLE gap (id INTEGER PRIMARY KEY, a INT NOT NULL, b INT, UNIQUE (a, b));
        INSERT INTO gap VALUES (1, 1, NULL), (2, 1, NULL);
    """)
    findings = found("nullable-key")
    assert [(str(f.table), f.columns, f.severity) for f in findings] == [
        ("holds", ("code",), "error"),
        ("gap", ("b",), "warning"),
        ("may", ("b",), "note"),
    ]
    assert site.query(findings[0].sql) == [(None,)]
    mend(findings[2])
    assert [str(finding.table) for finding in found("nullable-key")] == ["holds", "gap"]


@only_sqlite
def test_orphan_rows_are_judged_as_the_engine_judges_them(site, found):
    site.run("""
        CREATE TABLE parent (code TEXT COLLATE NOCASE PRIMARY KEY); INSERT INTO parent VALUES ('a'), ('1');
        CREATE TABLE child (id INTEGER PRIMARY KEY, code REFERENCES parent);
        INSERT INTO child (code) VALUES ('A'), (1), (NULL), ('lost'), ('lost'), (2);
    """)
    [finding] = found("orphan-rows")
    broken = [row[1] for row in site.query("PRAGMA foreign_key_check")]
    assert [row[0] for row in site.query(finding.sql)] == broken == [4, 5, 6]
    assert (finding.severity, finding.rows, finding.examples[0]) == ("error", 3, {"code": "lost", "rows": 2})
    site.run(finding.choices[-1].steps[0].text)
    assert site.query("SELECT code FROM child") == [("A",), (1,), *[(None,)] * 4]


@with_keys
def test_a_restored_parent_has_fillers_where_it_needs_values(site, found):
    site.run("CREATE TABLE teams (id INTEGER PRIMARY KEY, name TEXT NOT NULL, size INTEGER NOT NULL, motto TEXT)")
    site.insert("teams", [(i, f"t{i}", 5, None) for i in range(20)])
    site.create("p", {"team_id": "INTEGER"}, [(99,), *[(i,) for i in range(20)] * 3])
    site.run(found("undeclared-foreign-key")[0].choices[0].steps[0].text)
    assert site.query("SELECT * FROM teams WHERE id > 19") == [(99, "99", 0, None)]


@only_sqlite
def test_broken_foreign_key(site, found):
    site.run("""
        CREATE TABLE parent (id INTEGER PRIMARY KEY, name TEXT); CREATE TABLE bare (x); CREATE VIEW v AS SELECT 1 AS x;
        CREATE TABLE child (
          a INT REFERENCES gone (id), b INT REFERENCES parent (nope), c TEXT REFERENCES parent (name),
          d INT REFERENCES bare, e INT REFERENCES v (x), fine INT REFERENCES parent
        );
        INSERT INTO child (c) VALUES ('x');
    """)
    assert [finding.columns for finding in found("broken-foreign-key")] == [("a",), ("b",), ("c",), ("d",), ("e",)]
    assert not found("orphan-rows")


@only_sqlite
def test_foreign_key_type_mismatch(site, found):
    site.run("""
        CREATE TABLE parent (parent_id INTEGER PRIMARY KEY, code VARCHAR(8) UNIQUE);
        CREATE TABLE child (
          parent_id TEXT REFERENCES parent, code VARCHAR(4) REFERENCES parent (code), same INT REFERENCES parent
        );
    """)
    findings = found("foreign-key-type-mismatch")
    assert [(f.columns, f.severity) for f in findings] == [(("parent_id",), "warning"), (("code",), "note")]
    assert not found("inconsistent-type")


@with_keys
def test_unindexed_foreign_key(site, found, mend):
    site.run("""
        CREATE TABLE parent (id INTEGER PRIMARY KEY);
        CREATE TABLE child (a INTEGER REFERENCES parent (id), b INTEGER REFERENCES parent (id), PRIMARY KEY (a, b));
    """)
    findings = found("unindexed-foreign-key")
    assert [finding.columns for finding in findings] == ([] if site.name == "duckdb" else [("b",)])
    for finding in findings:
        mend(finding)
    assert not found("unindexed-foreign-key")


@with_keys
def test_redundant_index(site, found, mend):
    site.run("""
        CREATE TABLE t (id INTEGER PRIMARY KEY, a INTEGER, b INTEGER, c INTEGER);
        CREATE INDEX on_key ON t (id); CREATE INDEX ab ON t (a, b); CREATE INDEX ab_again ON t ("a", b);
        CREATE INDEX start ON t (a); CREATE INDEX ba ON t (b, a); CREATE UNIQUE INDEX strict_b ON t (b);
    """)
    [finding] = found("redundant-index")
    dropped = {change["name"] for change in mend(finding)}
    assert dropped == {"on_key", "ab_again"} | (set() if site.name == "duckdb" else {"start"})
    assert not found("redundant-index")


@only_sqlite
def test_a_key_with_a_collation_of_its_own_covers_no_index(site, found):
    site.run("""
        CREATE TABLE t (a TEXT COLLATE NOCASE, b INT, c INT, UNIQUE (a COLLATE BINARY));
        CREATE UNIQUE INDEX any_case ON t (a);
        CREATE INDEX i ON t (c, b) WHERE a > ''; CREATE INDEX j ON t (c, b) WHERE a > ''""")
    assert [finding.evidence for finding in found("redundant-index")] == [("j (c, b) repeats i.",)]


@only_sqlite
def test_foreign_key_cycle(site, found):
    site.run("""
        CREATE TABLE a (id INTEGER PRIMARY KEY, b INT NOT NULL REFERENCES b, up INT REFERENCES a);
        CREATE TABLE b (id INTEGER PRIMARY KEY, c INT NOT NULL REFERENCES c);
        CREATE TABLE c (id INTEGER PRIMARY KEY, a INT NOT NULL REFERENCES a);
        CREATE TABLE x (id INTEGER PRIMARY KEY, y INT REFERENCES y);
        CREATE TABLE y (id INTEGER PRIMARY KEY, x INT NOT NULL REFERENCES x);
    """)
    assert [(str(f.table), f.columns, f.severity) for f in found("foreign-key-cycle")] == [
        ("a", ("b",), "warning"),
        ("x", ("y",), "note"),
    ]


def test_inconsistent_type(site, found):
    site.create("a", {"zip": "TEXT", "id": "TEXT", "amount": "INTEGER"})
    site.create("b", {"zip": "TEXT", "id": "INTEGER", "amount": "DOUBLE"})
    site.create("c", {"zip": "INTEGER"})
    assert [(str(f.table), f.columns) for f in found("inconsistent-type")] == [("c", ("zip",))]


@only_sqlite
def test_proposed_indexes_have_names_of_their_own(site, found, mend):
    site.run("""
        CREATE TABLE parent (id INTEGER PRIMARY KEY);
        CREATE TABLE a (b_c INT REFERENCES parent); CREATE TABLE a_b (c INT REFERENCES parent);
        CREATE TABLE a_by_b_c (x INT);
    """)
    for finding in found("unindexed-foreign-key"):
        mend(finding)
    assert not found("unindexed-foreign-key")


@with_keys
def test_a_link_table_is_its_own_key(site, found, mend):
    site.create("t", {"plant": "TEXT", "bed": "TEXT"}, [("rose", "front"), ("rose", "back"), ("iris", "back")])
    assert [finding.columns for finding in found("no-primary-key")] == [("plant", "bed")]
    mend(found("no-primary-key")[0])
    assert not found("no-primary-key")


@only_sqlite
def test_a_line_break_in_a_name_survives_a_laid_out_query(site, found):
    site.run("""
        CREATE TABLE parent (id INTEGER PRIMARY KEY);
        CREATE TABLE child ("two\nlines" INT REFERENCES parent); INSERT INTO child VALUES (7);
    """)
    assert site.query(found("orphan-rows")[0].sql) == [(7,)]


@pytest.mark.engines("sqlite", reason="only SQLite accepts a foreign key to a column that does not exist")
def test_a_broken_foreign_key_nominates_no_table_for_an_entity(site):
    site.run("CREATE TABLE customer (id INTEGER PRIMARY KEY, name TEXT)")
    site.run("CREATE TABLE sale (id INTEGER PRIMARY KEY, customer_id INT REFERENCES customer (no), customer_name TEXT)")
    site.insert("sale", [(n, n % 9, f"name {n % 9}") for n in range(90)])
    with site.connect() as db:
        assert {"broken-foreign-key", "transitive-dependency"} <= {finding.rule for finding in db.audit().findings}
