import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unjoin.engines import lexing
from unjoin.schema import Check, ForeignKey, TableName, UniqueKey


def test_the_shop(site, cli):
    site.load("shop")
    tables = {table["name"]: table for table in cli("inspect", site.target, "--format", "json").json["tables"]}
    assert {name: table["rows"] for name, table in tables.items()} == {
        name: len(site.rows(name)) for name in ("orders", "shipments", "variants")
    }
    assert [column["name"] for column in tables["variants"]["columns"]] == ["product", "size", "colour"]
    assert "orders (96 rows)" in cli("inspect", site.target, "orders").out


@pytest.mark.not_on("spark", reason="it has no constraints")
def test_a_check_has_one_pair_of_parentheses(site, cli):
    site.run("CREATE TABLE t (qty INTEGER CHECK (qty > 0))")
    assert "  check (qty > 0)\n" in cli("inspect", site.target).out


@pytest.mark.engines("duckdb", "postgresql", reason="the others show one schema")
def test_each_table_is_offered_once_by_a_name_that_finds_it(site, cli):
    site.run("CREATE SCHEMA s; CREATE TABLE t (a INTEGER); CREATE TABLE s.t (a INTEGER); CREATE TABLE s.u (a INTEGER)")
    assert cli("inspect", site.target, "absent").refused("choose from t, s.t and u\n")
    assert cli("inspect", site.target, "absent.absent").refused("choose from t, s.t and s.u\n")
    assert [cli("inspect", site.target, name).status for name in ("U", "S.U", "S.T")] == [0, 0, 0]


@pytest.mark.engines("sqlite", reason="SQLite's own syntax")
@pytest.mark.needs_sqlite("3.37")
def test_what_reflection_loses_on_sqlite(site):
    site.run("""
        CREATE TABLE Parent (Id INTEGER PRIMARY KEY AUTOINCREMENT, code ANY UNIQUE) STRICT;
        CREATE TABLE "odd, (table)" (
          [a b] UNSIGNED BIG INT CONSTRAINT link REFERENCES parent ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED,
          `check` VARCHAR(9, 2) DEFAULT 'x,)' COLLATE NOCASE, -- CHECK (no), (
          twice AS ([a b] * 2) STORED,
          PRIMARY KEY ("A B" DESC) CONSTRAINT positive CHECK (length(`check`) > 0)
          FOREIGN KEY (`check`) REFERENCES PARENT (CODE)
        ) WITHOUT ROWID;
        CREATE UNIQUE INDEX ix ON "odd, (table)" (lower(`check`), twice DESC) WHERE [a b] > 1;
        CREATE TRIGGER tr AFTER INSERT ON PARENT BEGIN SELECT 1; END;
        CREATE VIEW own AS SELECT their_function(id) FROM parent;
        CREATE VIRTUAL TABLE words USING fts5(body);
    """)
    with site.connect() as db:
        result = db.inspect()
    tables = {each.table.name.name: each.table for each in result.tables}
    odd, parent = tables["odd, (table)"], tables["Parent"]
    assert [(c.type, c.default, c.collation, c.generated) for c in odd.columns] == [
        ("UNSIGNED BIG INT", None, None, None),
        ("VARCHAR(9, 2)", "'x,)'", "NOCASE", None),
        ("", None, None, "[a b] * 2"),
    ]
    assert odd.primary_key == UniqueKey(("a b",))
    assert odd.checks == (Check("length(`check`) > 0", ("check",), "positive"),)
    assert odd.foreign_keys == (
        ForeignKey(("a b",), TableName("Parent"), ("Id",), "link", on_delete="CASCADE", deferred=True),
        ForeignKey(("check",), TableName("Parent"), ("code",)),
    )
    [index] = odd.indexes
    assert (index.columns, index.where, index.unique) == ((None, "twice"), "[a b] > 1", True)
    assert (odd.options, parent.options) == (("WITHOUT ROWID",), ("STRICT", "AUTOINCREMENT"))
    assert [trigger.name for trigger in parent.triggers] == ["tr"]
    assert (tables["words"].type, tables["words_data"].internal) == ("virtual", True)
    assert "their_function" in result.views[0].table.unreadable


@pytest.mark.engines("duckdb", reason="DuckDB's own syntax")
def test_what_reflection_loses_on_duckdb(site):
    site.run("""
        CREATE SCHEMA sales;
        CREATE TABLE sales.parent (id INTEGER PRIMARY KEY);
        CREATE TABLE sales.child (
          tags INTEGER[] DEFAULT [1, 2], id INTEGER REFERENCES sales.parent (id), moment TIMESTAMP_NS,
          "a b" VARCHAR COLLATE NOCASE, next INTEGER GENERATED ALWAYS AS (id + 1), CHECK (id > 0)
        );
        CREATE INDEX ix ON sales.child ("a b", (id + 1));
        CREATE VIEW sales.v AS SELECT id FROM sales.child;
    """)
    with site.connect() as db:
        [child] = (each.table for each in db.inspect("sales.child").tables)
        assert db.check("child", "id -> next").holds
        assert [str(each.table.name) for each in db.inspect().views] == ["sales.v"]
    assert [(c.type, c.collation, c.generated) for c in child.columns[2:]] == [
        ("TIMESTAMP_NS", None, None),
        ("VARCHAR", "NOCASE", None),
        ("INTEGER", None, "(id + 1)"),
    ]
    assert child.foreign_keys == (ForeignKey(("id",), TableName("parent", "sales"), ("id",)),)
    assert (child.indexes[0].columns, child.checks[0].columns) == (("a b", None), ("id",))


@settings(max_examples=200)
@given(st.text(alphabet="a(),'\"`[]-/*\n ", max_size=20))
def test_the_lexer_takes_any_text(source):
    tokens = lexing.tokenize(source, lexing.SQLITE)
    assert all(token.text == source[token.start : token.end] != "" for token in tokens)
    assert [token.start for token in tokens] == sorted({token.start for token in tokens})


@pytest.mark.engines("sqlite", "duckdb", reason="the others expand a view's star once and for all")
@pytest.mark.needs_sqlite("3.35")
def test_a_views_star_follows_its_table(site):
    site.run("""
        CREATE TABLE t (a INTEGER, b INTEGER, c INTEGER); INSERT INTO t VALUES (1, 2, 7), (1, 3, 8), (2, 2, 9);
        CREATE VIEW v AS SELECT * FROM t;
        ALTER TABLE t DROP COLUMN a; ALTER TABLE t ADD COLUMN d INTEGER DEFAULT 1""")
    with site.connect() as db:
        assert sorted(map(str, db.discover("v", kinds="fd", complete=True).fds)) == ["-> d", "c -> b"]
        assert db.inspect("v").views[0].table.column_names == ("b", "c", "d")


@pytest.mark.engines("duckdb", reason="only DuckDB lets a column's type change under a view")
def test_a_views_types_follow_its_table(site):
    site.run("""
        CREATE TABLE t (a INTEGER); CREATE VIEW v AS SELECT a FROM t;
        ALTER TABLE t ALTER a TYPE DOUBLE; INSERT INTO t VALUES (0), ('-0.0')""")
    with site.connect() as db:
        assert db.check("v", "key(a)").holds
