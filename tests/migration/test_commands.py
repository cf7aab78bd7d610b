"""apply, revert and normalize as a user runs them, and Alembic revisions as Alembic does."""

import io
import json
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.migration.support import (
    ORDERS,
    create_orders,
    enforcing,
    entity,
    main,
    migrating,
    on_duckdb,
    on_files,
    on_sqlite,
    planned,
    refused,
    rows,
    schema,
    state,
    written,
)
from tests.sites import FIXTURES
from unjoin import UnjoinError
from unjoin.migration import normalize
from unjoin.migration.folders import read_all

ASSUME = ("--assume", "orders: cust -> name, zip", "--assume", "orders: zip -> city")


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@migrating
def test_a_folder_of_migrations_is_applied_in_order_and_reverted_from_the_last(site, cli, tmp_path):
    site.load("shop")
    before, folder = state(site), tmp_path / "migrations"
    for table in ("orders", "variants"):
        cli("plan", site.target, table, "-o", folder)
    first = folder / "0001_split_orders"
    assert "Applied 0001_split_orders" in cli("apply", site.target, first).out
    assert cli("apply", site.target, first).refused("already applied")
    result = cli("apply", site.target, folder, "--format", "json").json
    assert [ran["name"] for ran in result["migrations"]] == ["0002_split_variants"]
    assert site.name == "postgresql" or result["bytes_after"] == site.path.stat().st_size
    assert "Nothing is pending" in cli("apply", site.target, folder).out
    assert "Finished 0001" in cli("finish", site.target, first).out
    found = cli("status", site.target, folder, "--format", "json").json["migrations"]
    assert [(each["state"], each["contradictions"]) for each in found] == [("finished", 0), ("applied", 0)]
    assert cli("verify", FIXTURES / "shop.sqlite", site.target, "orders").status == 0
    assert "0002" in cli("revert", site.target, folder).out
    assert "0001" in cli("revert", site.target, folder).out
    assert cli("revert", site.target, folder).refused("not applied")
    assert cli("finish", site.target, folder).refused("not applied", "--finish")
    assert state(site) == before


@migrating
def test_two_pending_plans_for_one_table_are_named(site, cli):
    create_orders(site)
    first = written(site)
    site.run("CREATE INDEX late ON orders (qty, name)")
    assert cli("apply", site.target, written(site).parent).refused(first.name, "0002", "both change orders")
    printed = cli("plan", site.target, "--assume", "zip -> city", "-o", first.parent)
    assert "It replaces" in printed.out
    assert first.name in "".join(printed.out.split())


@on_files
def test_a_dry_run_changes_nothing_and_a_backup_is_the_database_as_it_was(site, cli):
    create_orders(site)
    site.path.chmod(0o640)
    folder, before, content = written(site), state(site), site.path.read_bytes()
    assert "dry run" in cli("apply", site.target, folder, "--dry-run").out
    assert site.path.read_bytes() == content
    backup = site.path.with_stem("backup")
    assert cli("apply", site.target, folder, "--backup", site.path).refused("the input itself")
    assert cli("apply", site.target, folder, "--backup", backup).status == 0
    assert (state(site.sibling("backup")), mode(backup)) == (before, 0o640)
    assert cli("revert", site.target, folder, "--backup", backup).refused("already exists")


@on_sqlite
def test_the_wrong_database_or_a_damaged_folder_is_one_clear_line(site, cli, tmp_path):
    create_orders(site)
    folder, before = written(site), state(site)
    assert cli("apply", site.sibling("other").target, folder).refused("has no table orders")
    assert cli("apply", FIXTURES / "shop.duckdb", folder, "--dry-run").refused("planned for SQLite")
    assert cli("apply", site.target, tmp_path / "absent").refused("does not exist")
    assert cli("apply", site.target, tmp_path).refused("holds no migration")
    script = folder / "up.sql"
    script.write_text(script.read_text().rpartition("COMMIT;")[0])
    assert cli("apply", site.target, folder).refused("did not commit")
    (folder / "plan.json").write_text('{"format": 3}')
    assert cli("apply", site.target, folder).refused("upgrade unjoin")
    assert state(site) == before


@migrating
def test_scripts_survive_windows_line_ends(site, cli):
    create_orders(site, more="CHECK (qty\n> 0)")
    folder = written(site)
    for script in folder.glob("*.sql"):
        script.write_bytes(script.read_bytes().replace(b"\n", b"\r\n"))
    assert [cli(verb, site.target, folder).status for verb in ("apply", "finish", "revert")] == [0, 0, 0]


@migrating
def test_migration_files_hold_no_values_and_are_the_same_each_time(site):
    create_orders(site)
    folder = written(site)
    assert written(site) == folder
    assert not any(value in path.read_text() for path in folder.iterdir() for value in ("Ann", "Bonn", "z1"))


@migrating
def test_a_plan_is_not_written_once_the_schema_has_moved_on(site):
    create_orders(site)
    with site.connect() as db:
        plan = planned(db, {"orders": ORDERS})
    site.run("CREATE INDEX late ON orders (qty)")
    with pytest.raises(UnjoinError, match="has been closed" if site.name == "postgresql" else "has changed since"):
        plan.write(site.folder)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "tables", "source"]), inner),
    max_leaves=4,
)


@on_sqlite
def test_any_plan_json_is_read_or_clearly_refused(site):
    create_orders(site)
    folder = written(site)
    text = (folder / "plan.json").read_text()
    refusals = set()

    @st.composite
    def damaged(draw):
        document = json.loads(text)
        part = draw(
            st.sampled_from(
                [
                    document,
                    document["migration"],
                    *(document["migration"][name][0] for name in ("signs", "rules", "rebuilt")),
                ]
            )
        )
        part[draw(st.sampled_from(sorted(part)))] = draw(JSON)
        return json.dumps(document).encode()

    @settings(max_examples=80)
    @given(damaged() | st.binary(max_size=20) | st.sampled_from([b"[" * 100_000, b"1" * 5000]))
    def read(content):
        (folder / "plan.json").write_bytes(content)
        try:
            assert read_all(folder)[0].sources
        except UnjoinError as error:
            refusals.add(str(error))

    read()
    assert len(refusals) > 5
    assert all("plan.json" in message and ";" in message for message in refusals)


@on_files
def test_normalize_writes_a_private_compact_copy_with_everything_else_in_it(site, cli):
    is_sqlite = site.name == "sqlite"
    filler = "hex(randomblob(200))" if is_sqlite else "repeat(md5(i::TEXT), 3)"
    numbers = "WITH RECURSIVE n(i) AS (SELECT 20 UNION ALL SELECT i + 1 FROM n WHERE i < 40) SELECT i FROM n"
    create_orders(site)
    site.run(f"""
        CREATE TABLE padding AS SELECT {filler} AS filler FROM ({numbers});
        CREATE TABLE log (n INTEGER); CREATE VIEW cities AS SELECT DISTINCT city FROM orders;
        CREATE TABLE notes (sale INTEGER REFERENCES orders (id)); INSERT INTO notes VALUES (1);
        CREATE TABLE kept (n INTEGER); INSERT INTO kept VALUES (1); CREATE INDEX by_n ON kept (n);
        CREATE TRIGGER logged AFTER INSERT ON kept
        {"BEGIN INSERT INTO log VALUES (1); END" if is_sqlite else "FOR EACH STATEMENT INSERT INTO log VALUES (1)"}""")
    site.run("DROP TABLE padding" + "; PRAGMA user_version = 7" * is_sqlite)
    site.path.chmod(0o640)
    (objects, answers), content = state(site, ("table", "view")), site.path.read_bytes()
    new = site.path.with_stem("new")
    assert cli("normalize", site.target, "orders", *ASSUME, "-o", new).status == 0
    assert (site.path.read_bytes(), mode(new)) == (content, 0o640)
    assert sorted(path.name for path in new.parent.iterdir()) == [new.name, site.path.name]
    result = site.sibling("new")
    assert state(result, ("table", "view"))[1].items() >= answers.items()
    assert {each for each in objects if each[2] not in ("orders", "notes")} - set(schema(result)) <= {
        each for each in objects if each[3] is None
    }
    if is_sqlite:
        assert result.query("SELECT * FROM pragma_freelist_count, pragma_user_version") == [(0, 7)]
    else:
        assert result.query("SELECT max(free_blocks) FROM pragma_database_size()") == [(0,)]


@on_duckdb
@pytest.mark.parametrize("follows", ["NULL", "1"])
def test_normalize_keeps_sequences_and_macros_and_says_when_it_cannot_compact(site, cli, follows, monkeypatch):
    monkeypatch.setattr("unjoin.engines.duckdb.ddl.copying._MOST_FREE", -1)
    create_orders(site, after="CREATE SEQUENCE ids; CREATE MACRO twice(n) AS 2 * n")
    site.run(f"""CREATE TABLE tree (id INTEGER PRIMARY KEY DEFAULT nextval('ids'), follows INTEGER REFERENCES tree);
        INSERT INTO tree (follows) VALUES (NULL); INSERT INTO tree (follows) VALUES ({follows})""")
    result = cli("normalize", site.target, "orders", *ASSUME, "-o", site.path.with_stem("new"))
    assert (result.status, "keeps free space" in result.out) == (0, follows == "1")
    new = site.sibling("new")
    assert rows(new, "tree") == rows(site, "tree")
    with new.driver() as driver:
        assert driver.execute("SELECT twice(nextval('ids'))").fetchall() == [(6,)]


@on_sqlite
@pytest.mark.parametrize("extra", ["", "ANALYZE", "CREATE VIRTUAL TABLE words USING fts5 (word)"])
def test_normalize_sees_rows_that_are_still_in_the_write_ahead_log(site, cli, extra):
    create_orders(site, id="INTEGER PRIMARY KEY AUTOINCREMENT", after=f"PRAGMA journal_mode = WAL; {extra}")
    with site.driver() as writer:
        writer.execute("INSERT INTO orders VALUES (9, 10, 1, 'Ann', 'z1', 'Bonn'), (70, 10, 1, 'Ann', 'z1', 'Bonn')")
        writer.execute("DELETE FROM orders WHERE id = 70")
        assert cli("normalize", site.target, "orders", *ASSUME, "-o", site.path.with_stem("new")).status == 0
    new = site.sibling("new")
    assert rows(new, "orders") == rows(site, "orders")
    assert new.query("SELECT journal_mode, seq FROM pragma_journal_mode, sqlite_sequence") == [("wal", 70)]


@on_sqlite
def test_normalize_overwrites_only_when_asked_and_never_its_input(site, cli, tmp_path):
    create_orders(site)
    taken, link = tmp_path / "taken", tmp_path / "link"
    taken.write_text("mine")
    link.symlink_to(site.path)
    assert cli("normalize", site.target, "-o", taken).refused("already exists", "--force")
    assert cli("normalize", site.target, "-o", link, "--force").refused("the input itself")
    assert cli("normalize", site.target, "-o", tmp_path, "--force").refused("not a regular file")
    assert cli("normalize", site.target, "-o", tmp_path / "absent" / "new").refused("cannot be written")
    assert cli("normalize", site.target, "missing", "-o", taken, "--force").refused("missing")
    assert taken.read_text() == "mine"
    assert cli("normalize", site.target, "-o", taken, "--force").status == 0
    assert cli("verify", site.target, taken).status == 0


@on_files
@pytest.mark.parametrize("stray", [21, 99])
def test_normalize_writes_nothing_if_either_half_of_the_proof_fails(site, tmp_path, stray, monkeypatch):
    monkeypatch.setattr("unjoin.migration.schedule.copying._SHARED_FROM", 0)
    numbers = "WITH RECURSIVE n(i) AS (SELECT 20 UNION ALL SELECT i + 1 FROM n WHERE i < 99) SELECT i FROM n"
    create_orders(site, after=f"INSERT INTO orders SELECT i, 10, 1, 'Ann', 'z1', 'Bonn' FROM ({numbers})")
    site.run(f"UPDATE orders SET name = 'ANN' WHERE id = {stray}")
    with site.connect() as db, pytest.raises(UnjoinError, match="do not fit"):
        normalize(db.engine, tmp_path / "new", lambda engine: planned(db, {"orders": ORDERS}).designs)
    assert list(tmp_path.iterdir()) == [site.path]


@pytest.mark.parametrize("suffix", ["sqlite", "duckdb"])
def test_normalize_makes_a_database_of_a_csv_file(cli, tmp_path, suffix):
    source = tmp_path / "garden.csv"
    source.write_text(
        "plant,place,colour\n" + "".join(f"{p},{p}{a},{p}{b}\n" for p in "pq" for a in "ab" for b in "xy")
    )
    result = cli("normalize", source, "-o", tmp_path / f"new.{suffix}", "--format", "json").json
    assert (len(result["plans"][0]["tables"]), result["rows_verified"]) == (2, 8)
    assert cli("plan", source, "-o", tmp_path / "migrations").refused("normalize -o")


@migrating
@pytest.mark.parametrize("how", ["online", "offline"])
def test_an_alembic_revision_joins_the_history_and_is_as_safe(site, cli, tmp_path, how):
    from alembic import command
    from alembic.config import Config

    is_sqlite = site.name == "sqlite"
    if site.name == "duckdb":
        pytest.importorskip("duckdb_sqlalchemy")
    child = f"CREATE TABLE notes (sale INTEGER REFERENCES orders (id) {'ON DELETE CASCADE' * is_sqlite})"
    create_orders(site, name='TEXT DEFAULT \'50% :x \\n """\'', after=f"{child}; INSERT INTO notes VALUES (1)")
    ini = tmp_path / "alembic.ini"
    command.init(Config(ini), str(tmp_path / "history"))
    url = site.target.replace(":", "+psycopg:", 1) if site.name == "postgresql" else f"{site.name}:///{site.path}"
    ini.write_text(ini.read_text().replace("driver://user:pass@localhost/dbname", url))
    environment = tmp_path / "history" / "env.py"
    source = environment.read_text().replace("fileConfig(config.config_file_name)", "pass")
    opening = "with connectable.connect() as connection:\n"
    enforcing = "        connection.connection.execute('PRAGMA foreign_keys = ON')\n"
    environment.write_text(source)
    config = Config(ini)

    def move(verb, start, end):
        if how == "online":
            verb(config, end)
            return
        config.output_buffer = io.StringIO()
        verb(config, f"{start}:{end}", sql=True)
        if errors := site.shell(config.output_buffer.getvalue()).stderr:
            raise RuntimeError(errors)

    first = command.revision(config, "start").revision
    command.upgrade(config, "head")
    before = state(site)
    assert cli("plan", site.target, "orders", *ASSUME, "--style", "alembic", "-o", tmp_path / "history").status == 0

    site.run("INSERT INTO orders VALUES (9, 10, 1, 'ANN', 'z1', 'Bonn')")
    with pytest.raises(Exception, match="do not fit"):
        move(command.upgrade, first, "head")
    site.run("DELETE FROM orders WHERE id = 9")
    if site.name != "postgresql":  # there the revision has committed its first steps, and goes on from them
        assert state(site) == before
    move(command.upgrade, first, "head")
    assert site.rows("alembic_version") != [(first,)]
    assert (len(site.rows("orders")), site.rows("notes")) == (4, [(1,)])
    assert "view" in [kind for kind, _, name, _ in schema(site) if name == "orders_flat"]
    environment.write_text(source.replace(opening, opening + enforcing * is_sqlite))
    move(command.downgrade, "head", first)
    assert state(site) == before


@migrating
@pytest.mark.parametrize("old_name", ["table", "view"])
def test_status_shows_the_rows_that_keep_a_migration_from_finishing(site, cli, tmp_path, old_name):
    site.load("shop")
    cli("plan", site.target, "-o", tmp_path / "m", "--old-name", old_name)
    if site.name != "duckdb":
        cli("apply", site.target, tmp_path / "m")
    site.run("""UPDATE orders SET city = 'Ulm' WHERE order_id = (SELECT min(order_id) FROM orders);
        UPDATE shipments SET order_id = -1 WHERE shipment_id = (SELECT min(shipment_id) FROM shipments);
        INSERT INTO variants SELECT min(product), 'XXS', 'teal' FROM variants""")
    printed = cli("status", site.target, tmp_path / "m").out
    assert all(words in printed for words in ("1 row must change for zip -> city", "Ulm", "link to orders", "missing"))
    assert cli("apply", site.target, tmp_path / "m", "--finish").refused("unjoin status")


@migrating
def test_keys_and_links_are_declared_at_finish(site, cli, tmp_path):
    site.run(
        """CREATE TABLE countries (code TEXT, name TEXT);
        CREATE TABLE ports (id INTEGER, country_code TEXT, cranes INTEGER)"""
    )
    codes = [a + b for a in "ABCDE" for b in "VWXYZ"]
    site.insert("countries", [(code, f"Land of {code[::-1]}") for code in codes])
    site.insert("ports", [(n * 3, codes[n * n % 23], n * 7 % 5) for n in range(1, 90)])
    before, folder = state(site), tmp_path / "m"
    plans = cli(
        "plan", site.target, "--assume", "ports: key(id)", "--without", "split", "-o", folder, "--format", "json"
    ).json["plans"]
    assert {plan["source"]: [change["kind"] for change in plan["changes"]] for plan in plans} == {
        "countries": ["key"],
        "ports": ["key", "link"],
    }
    assert [
        change["kind"]
        for plan in cli("plan", site.target, "--only", "key", "--format", "json").json["plans"]
        for change in plan["changes"]
    ] == ["key", "key"]
    assert cli("plan", site.target, "--only", "keys").refused('did you mean "key"')
    cli("apply", site.target, folder)
    if site.name != "duckdb":
        site.run(enforcing(site, "INSERT INTO ports VALUES (3, 'no', 99)"))
        assert cli("status", site.target, folder, "--format", "json").json["migrations"][0]["contradictions"] == 2
        assert cli("finish", site.target, folder).refused("unjoin status")
        site.run("DELETE FROM ports WHERE cranes = 99")
    assert cli("finish", site.target, folder).status == 0
    for row in ("(3, 'AV', 1)", "(NULL, 'AV', 1)", "(1, 'no', 1)"):
        refused(site, f"INSERT INTO ports VALUES {row}")
    assert cli("plan", site.target, "--without", "split", "--format", "json").json["plans"] == []
    assert cli("revert", site.target, folder).status == 0
    assert state(site) == before
    if site.name != "postgresql":
        assert cli("normalize", site.target, "-o", site.path.with_stem("new")).status == 0
        refused(site.sibling("new"), "INSERT INTO ports VALUES (1, 'no', 1)")


@on_sqlite
def test_a_table_of_a_thousand_columns_is_normalized(site, cli):
    site.create(
        "t", {f"c{n}": "INTEGER" for n in range(1003)}, [[row % 2, row % 2 * 5, *[row] * 1001] for row in range(6)]
    )
    with site.connect() as db:
        parts = (main("m", " ".join(f"c{n}" for n in range(1003) if n != 1), "", "e"), entity("e", "c0 c1", "c0"))
        normalize(db.engine, site.path.with_stem("new"), lambda engine: planned(db, {"t": parts}).designs)
    assert rows(site.sibling("new"), "t") == rows(site, "t")


@on_files
def test_the_sample_shops_scripts_are_short_enough_to_review(site):
    site.load("shop")
    with site.connect() as db:
        folder = db.plan(exact=site.name == "sqlite").write(
            site.folder / "m"
        )  # its third table needs nine triggers more
    assert sum(len((folder / name).read_text().splitlines()) for name in ("up.sql", "finish.sql")) <= 300
