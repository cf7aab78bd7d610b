import pytest

from tests.joins import joined_at_random

pytestmark = pytest.mark.engines("spark", reason="only Spark builds beside the source")


@pytest.mark.parametrize(("fixture", "table"), [("garden", "garden"), ("shop", "orders")])
def test_the_script_builds_beside_the_source(site, cli, tmp_path, fixture, table):
    site.load(fixture)
    tables, rows = site.query("SHOW TABLES"), site.rows(table)
    planned = cli("plan", site.target, table, "-o", tmp_path)
    assert (planned.status, "will refuse" in planned.out) == (0, False)
    [folder] = tmp_path.iterdir()
    assert cli("apply", site.target, folder).refused("only reads", "yourself")
    assert site.shell((folder / "up.sql").read_text()).stderr == ""
    assert cli("verify", site.target, "--table", table, "--parts", f"{table}_joined").status == 0
    assert sorted(site.rows(f"{table}_joined"), key=repr) == sorted(rows, key=repr)
    assert site.shell((folder / "down.sql").read_text()).stderr == ""
    assert (site.query("SHOW TABLES"), site.rows(table)) == (tables, rows)


def test_a_map_with_nulls_gets_a_surrogate_and_stale_rows_fail_the_proof(site):
    site.run("""CREATE TABLE t AS SELECT id, CASE WHEN id % 3 > 0 THEN map(id % 3, -0.0D) END AS `k``${x}`, id % 3 AS v
        FROM range(9)""")
    with site.connect() as db:
        plan = db.plan("t", assume=['"k`${x}" -> v'], reject=['v -> "k`${x}"'])
        up, down = plan.up, plan.down
    assert site.shell(up).stderr == ""
    site.run("INSERT INTO t VALUES (9, NULL, 5)")
    assert "could lose rows" in site.shell(down).stderr


def test_a_join_dependency_gives_three_tables_of_pairs(site, cli, tmp_path):
    rows = sorted(joined_at_random({"a": 8, "b": 8, "c": 8}, ["ab", "bc", "ac"]))
    site.create("t", dict.fromkeys("abc", "INTEGER"), rows)
    [plan] = cli("plan", site.target, "--form", "5nf", "-o", tmp_path, "--format", "json").json["plans"]
    assert sorted("".join(table["columns"]) for table in plan["tables"]) == ["ab", "ac", "bc"]
    [folder] = tmp_path.iterdir()
    assert site.shell((folder / "up.sql").read_text()).stderr == ""
    assert sorted(site.rows("t_joined")) == rows
    site.run("INSERT INTO t VALUES (9, 9, 9)")
    assert "could lose rows" in site.shell((folder / "down.sql").read_text()).stderr
