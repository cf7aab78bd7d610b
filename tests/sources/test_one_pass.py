"""`normalize` leaves nothing for a second plan, or else says how to run it."""

import json
import shlex
from itertools import product
from random import Random

import duckdb
import pyarrow as pa
import pytest

import unjoin
from tests.migration.test_exceptions import clean
from unjoin.documents import document

pytestmark = pytest.mark.engines("sqlite", "duckdb", reason="normalize writes a file")


def normalized(site, source, **options):
    with unjoin.connect(source, **options) as db:
        db.normalize(site.target, force=True)
        assert db.verify(site.target).identical


def changes_left(site):
    with site.connect() as db:
        return [str(change) for each in db.plan().plans for change in each.changes]


def kinds_planned(db):
    return [change["kind"] for change in document(db.plan())["plans"][0]["changes"]]


def tables(site):
    return {name for (name,) in site.query("SELECT name FROM sqlite_master WHERE type = 'table'")}


def as_csv(path, header, rows):
    path.write_text("\n".join(",".join(map(str, row)) for row in (header.split(), *rows)))
    return path


@pytest.fixture
def parquet(tmp_path):
    cells = """'$' || (range * 7) || '.50' AS "Unit Price", ['Yes', 'No'][range % 2 + 1] AS paid"""
    duckdb.sql(f"SELECT range AS id, {cells} FROM range(40)").write_parquet(str(tmp_path / "t.parquet"))
    return tmp_path / "t.parquet"


def test_the_text_of_parquet_is_retyped(site, parquet):
    normalized(site, parquet)
    [table] = tables(site)
    assert site.query(f'SELECT sum("Unit Price"), count(*) FROM {table} WHERE paid') == [(2670, 20)]
    assert not changes_left(site)


def test_the_plan_and_the_audit_of_parquet_agree_with_normalize(parquet):
    with unjoin.connect(parquet) as db:
        assert [each.columns for each in db.audit().findings if each.rule == "stored-as-text"] == [
            ("Unit Price", "paid")
        ]
        assert kinds_planned(db).count("retype") == 2
    with unjoin.connect(parquet, types={"Unit Price": "text"}, snake_case=True) as db:
        assert [each.columns for each in db.audit().findings if each.rule == "stored-as-text"] == [("paid",)]


def test_a_plan_takes_apart_the_lists_of_parquet(tmp_path):
    duckdb.sql("SELECT range AS id, [range * 99, -range] AS marks FROM range(40)").write_parquet(
        f"{tmp_path}/t.parquet"
    )
    with unjoin.connect(tmp_path / "t.parquet") as db:
        assert "unnest" in kinds_planned(db)


def test_a_fix_in_sql_runs_on_a_copy_of_parquet_with_its_text(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    duckdb.sql("SELECT range AS id, if(range % 9, (range * 7)::TEXT, 'NA') AS score FROM range(40)").to_parquet(
        "t.parquet"
    )
    with unjoin.connect("t.parquet") as db:
        [finding] = (each for each in db.audit().findings if each.rule == "null-stand-in")
    command, statement = finding.choices[0].steps
    assert cli(*shlex.split(command.text)[1:]).status == 0
    with duckdb.connect("copy.duckdb") as copy:
        assert copy.execute(statement.text).fetchall() == [(5,)]


def test_text_that_is_asked_for_by_the_name_in_the_file_stays(site, parquet):
    normalized(site, parquet, types={"Unit Price": "text"}, snake_case=True)
    [table] = tables(site)
    assert site.query(f"SELECT unit_price FROM {table} WHERE id = 1") == [("$7.50",)]


def test_a_flag_with_typos_gets_its_type_in_its_entity(site, tmp_path):
    rows = [[*row[:4], "No" if row[0] % 40 < 13 else "Yes"] for row in clean()]
    rows[20][4], rows[81][4], rows[399][4], rows[7][1] = "Yxs", "Nx", "xes", "see note"
    normalized(site, as_csv(tmp_path / "orders.csv", "order_id qty customer_id name member", rows))
    assert site.query("SELECT count(*), count(CASE WHEN member THEN 1 END) FROM customers") == [(40, 27)]
    kept = "SELECT order_id, original_text FROM orders_{} ORDER BY 1"
    assert site.query(kept.format("value_exceptions")) == [(20, "Yxs"), (81, "Nx"), (399, "xes")]
    assert site.query(kept.format("exceptions")) == [(7, "see note")]
    assert not changes_left(site)


def test_a_typo_in_an_entity_beside_a_list(site, tmp_path):
    draw = Random(1)
    rows = [[*row[:4], ";".join(draw.sample(["gift", "rush", "online", "bulk"], 2))] for row in clean()]
    rows[20][3] += "x"
    normalized(site, as_csv(tmp_path / "orders.csv", "order_id qty customer_id name tags", rows))
    assert site.query("SELECT order_id, column_name FROM orders_exceptions") == [(20, "name")]
    assert site.query("SELECT count(*) FROM order_tags") == [(2 * len(rows),)]


def test_members_in_any_order_are_taken_apart(site, tmp_path):
    draw = Random(1)

    def shuffled(**members):
        return dict(draw.sample(list(members.items()), len(members)))

    records = ({"id": n, "box": shuffled(width=n * 3, height=n % 7 + 0.5, label=f"é{n}")} for n in range(40))
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    normalized(site, tmp_path / "t.jsonl")
    [table] = tables(site)
    assert site.query(f"SELECT box_width, box_height, box_label FROM {table} WHERE id = 9") == [(27, 2.5, "é9")]


def test_only_the_order_of_records_changes(tmp_path):
    odd = ['{"b": 1, "a": 2, "b": 3}', '{"b": "\\ud800", "a": 1}', "[see note", '"a"', None]
    records = ['{"a": 1.10, "b": 2}'] * 3 + ['{"b": 1e400, "a": [{"y": 1, "x": 2}]}', *odd]
    rankings = [json.dumps({f"n{i}": 1, f"n{(i + 1) % 9}": 2}) for i in range(9)]
    with unjoin.connect(pa.table({"record": records, "ranking": rankings})) as db:
        found, ranked = zip(*db.engine.query("FROM data"), strict=True)
        assert [*db.reading.cautions()] == ["data: cells written as JSON of one form in 1 column"]
    assert found == (*['{"a":1.10,"b":2}'] * 3, '{"a":[{"y":1,"x":2}],"b":1e400}', *odd)
    assert list(ranked) == rankings


def test_the_lists_of_a_divided_table_come_with_the_next_command(site, cli, tmp_path):
    draw, rows = Random(2), []
    for course in range(30):
        tags = ";".join(draw.sample(["red", "green", "blue", "pink", "grey"], 3))
        sides = draw.sample(range(40), 3), draw.sample(range(40), 4)
        rows += ([f"c{course}", f"t{teacher}", f"b{book}", tags] for teacher, book in product(*sides))
    outcome = cli(
        "normalize", as_csv(tmp_path / "t.csv", "course teacher book tags", rows), "-o", site.target, "--force"
    )
    _, *command = shlex.split(outcome.out.partition("a second step:")[2].replace("\\\n", ""))
    assert cli(*command).status == 0
    with unjoin.connect(command[-1]) as db:
        assert "course_tags" in {str(each.name) for each in db.engine.catalog.tables}
        assert not db.plan().plans
    assert cli("verify", tmp_path / "t.csv", command[-1]).status == 0


def test_null_and_absent_members_mean_the_same(site, tmp_path):
    def record(n):
        own = [{"fax": f"fax {n}"}, {"fax": None}, {}][n % 3]
        return {"id": n, "box": {"width": n, **own, "label": f"é{n}"}, "sales": {f"{n}-1": None, "0-0": {"n": n}}}

    (tmp_path / "t.jsonl").write_text("\n".join(json.dumps(record(n)) for n in range(1, 60)))
    normalized(site, tmp_path / "t.jsonl")
    assert sorted(tables(site)) == ["t_records", "t_sales"]
    assert site.query("SELECT box_fax FROM t_records WHERE id < 4 ORDER BY id") == [(None,), (None,), ("fax 3",)]
    assert site.query("SELECT count(*) FROM t_sales") == [(118,)]


def test_the_values_of_a_map_are_put_in_order_and_its_keys_are_not():
    cells = ['{"17":{"a":1,"b":2},"18":{"a":3,"b":4}}', '{"18":{"b":5,"a":6},"17":null}']
    with unjoin.connect(pa.table({"stock": cells})) as db:
        assert db.engine.query("FROM data") == [(cells[0],), ('{"18":{"a":6,"b":5},"17":null}',)]


def test_lists_of_dicts_that_pandas_wrote_are_taken_apart(site, tmp_path):
    names = ["Music", 'Kids\' \\ "TV"', "a, b: {c}", "É\xa0\n"]
    cells = (repr([{"name": f"{name}{n}", "votes": None} for name in names[: n % 5]]) for n in range(40))
    rows = [[n, '"' + cell.replace('"', '""') + '"'] for n, cell in enumerate(cells)]
    normalized(site, as_csv(tmp_path / "movies.csv", "id genres", rows))
    found = site.query("SELECT name, votes FROM movie_genres WHERE movie_id = 4 ORDER BY position")
    assert found == [(f"{name}4", None) for name in names]
    assert not any("exceptions" in name for name in tables(site))


ITEMS = ["rock 'n' roll", "a, b", '12" vinyl', "C:\\temp", "New\xa0York", "NULL"]


def as_array(items):
    return "{" + ",".join(["TV", *(json.dumps(item, ensure_ascii=False) for item in items)]) + "}"


@pytest.mark.parametrize(
    "write", [lambda items: repr(["TV", *items]), lambda items: f"{{{repr(['TV', *items])[1:-1]}}}", as_array]
)
def test_printed_lists_of_texts_are_parsed(site, tmp_path, write):
    rows = [[n, '"' + write(ITEMS[n % 3 : n % 7]).replace('"', '""') + '"'] for n in range(40)]
    normalized(site, as_csv(tmp_path / "songs.csv", "id tags", rows))
    found = site.query("SELECT tag FROM song_tags JOIN tags USING (tag_id) WHERE song_id = 6 ORDER BY position")
    assert [tag for (tag,) in found] == ["TV", *ITEMS]
    assert not any("exceptions" in name for name in tables(site))


def test_a_cell_that_is_no_plain_literal_stays_as_it_is():
    odd = ["{'a': 1, 'a': 2}", "{'a': open('x')}", "{'a', 'b'}", "[" * 5000, "{'a': '\\ud800'}"]
    with unjoin.connect(pa.table({"cell": ["{'a': 1.10, 'b': (nan, None)}"] * 9 + odd})) as db:
        assert [cell for (cell,) in db.engine.query("FROM data")] == ['{"a":1.10,"b":[null,null]}'] * 9 + odd
