"""Results in Python: a line, a display and tables for each, and the notebook in docs/."""

import shutil
import subprocess
import sys

import duckdb
import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import unjoin
from tests.audit.test_reports import HOSTILE, Page
from tests.sites import FIXTURES, SqliteSite
from unjoin import theory
from unjoin.reports import displays
from unjoin.results import Results


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    with unjoin.connect({"t": pytest.importorskip("pyarrow").table({"a": [1, 2]})}) as frame:
        found = [frame.reading]
    with unjoin.connect(shutil.copy(FIXTURES / "shop.sqlite", folder)) as db:
        model, plan = db.regress.fit("orders", "quantity ~ order_id", name="m"), db.plan()
        found += [db.audit(), plan, db.normalize(folder / "new.db"), db.verify(folder / "new.db"), db.inspect()]
        found += [
            db.check("shipments", "carrier_code -> carrier_name"),
            db.discover("orders"),
            db.foreign_keys(),
            db.repair(),
        ]
        (folder / "unjoin.toml").write_text('[tables.orders]\nassume = "zip -> city"')
        found += [db.check_assumed(folder / "unjoin.toml"), db.models()]
        found += [model, db.regress.list(), db.regress.predict(model), db.regress.evaluate(model)]
        found += [db.regress.cost("orders", "quantity", "order_id", theta=[0, 1], rows=True)]
        found += [db.apply(plan.write(folder / "m")), db.status(folder / "m"), theory.analyze("ABC", "A->B")]
    return found


def test_every_result_has_a_line_a_display_and_tables(results):
    assert all(any(isinstance(each, kind) for each in results) for kind in (*displays._KINDS, Results))
    for each in results:
        assert len(repr(each)) < 240 and "\n" not in repr(each)
        assert str(each).strip()
        assert "script" not in [tag for tag, _ in Page(each._repr_html_()).elements]
        assert each.to_arrow().num_rows, each
        for name in each.table_names:
            assert each.to_pandas(name).shape == each.to_polars(name).shape == each.to_arrow(name).shape
        assert all(column.null_count < len(column) for column in each.to_arrow().columns[:2])


def test_what_they_say(results):
    by_type = {repr(each)[1:].partition(":")[0]: each for each in results}
    assert repr(by_type["CheckResult"]) == "<CheckResult: carrier_code -> carrier_name fails in shipments>"
    assert by_type["CheckResult"].to_arrow().to_pylist()[-1].keys() == {"carrier_code", "carrier_name", "rows"}
    assert by_type["Normalized"].to_pandas("customers")["customer_id"].nunique() == 24
    assert by_type["Model"].to_pandas().set_index("term")["coefficient"].to_dict() == by_type["Model"].coefficients
    assert Page(by_type["Plan"]._repr_html_()).values("data-table")[:3] == ["orders", "customers", "zips"]
    assert by_type["Predictions"]._repr_html_().count("<tr>") == 51
    with pytest.raises(unjoin.UnjoinError, match='did you mean "findings"'):
        by_type["Audit"].to_pandas("finding")


def test_a_diagram_needs_no_extra(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert "customers" in Page(results[2]._repr_html_()).values("data-table")


def test_names_stay_text_and_mixed_columns_convert(tmp_path):
    site = SqliteSite(tmp_path)
    site.create(HOSTILE, {"a": "", HOSTILE: ""}, [(1, 1), (1, HOSTILE)])
    with site.connect() as db:
        found = db.check(f'a -> "{HOSTILE.replace(chr(34), chr(34) * 2)}"')
    assert "\x1b" not in repr(found) + str(found) + found._repr_html_()
    assert "img" not in [tag for tag, _ in Page(found._repr_html_()).elements]
    assert sorted(found.to_arrow()[HOSTILE].to_pylist()) == ["1", HOSTILE]


def test_an_open_duckdb_connection_is_no_obstacle(tmp_path):
    path = str(shutil.copy(FIXTURES / "shop.duckdb", tmp_path))
    settings = "SELECT name, value FROM duckdb_settings()"
    with duckdb.connect(path) as own, unjoin.connect(path, memory_limit="2GB") as db:
        with duckdb.connect() as fresh:
            usual = dict(fresh.execute(settings).fetchall())
        assert db.check("orders", "zip -> city").holds
        own.execute("CREATE TABLE later AS SELECT range AS x, 2 * range AS y FROM range(9)")
        db.regress.fit("later", "y ~ x", name="double")
        assert own.execute("SELECT count(*) FROM double_predictions").fetchall() == [(9,)]
        db.normalize(tmp_path / "new.duckdb", "orders")
        assert db.verify(tmp_path / "new.duckdb", "orders", "later").identical
        changed = {name for name, value in own.execute(settings).fetchall() if value != usual[name]}
        assert changed.isdisjoint({"memory_limit", "threads", "python_enable_replacements"})
        other = subprocess.run([sys.executable, "-c", f"import duckdb; duckdb.connect({path!r})"], capture_output=True)
        assert other.returncode, "the program has lost its lock"
    with duckdb.connect(path, read_only=True), unjoin.connect(path) as db:
        assert db.regress.show("double").coefficients["x"] == pytest.approx(2)


def test_the_tour_runs(tmp_path, monkeypatch):
    notebook = nbformat.read(FIXTURES.parent / "docs" / "tour.ipynb", 4)
    nbformat.validate(notebook)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # which the shell replaces
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}), ipython_dir=str(tmp_path))
    shown = []
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        (ran := shell.run_cell(cell.source)).raise_error()
        shown += [shell.display_formatter.format(ran.result)[0]] * (ran.result is not None)
    assert all(each.keys() & {"text/html", "image/png"} for each in shown)
    assert sum("<svg" in each.get("text/html", "") for each in shown) == 2
    assert shell.user_ns["model"].coefficients["weight_kg"] == pytest.approx(0.5, abs=0.02)
    assert shell.user_ns["result"].to_arrow("products").num_rows == 12


def test_a_frames_remedies_are_calls_that_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tags = ["red,blue", "green,red,blue", "blue,teal", "teal,red"]
    rows = [{"id": n, "zip": f"Z{n % 6}", "town": f"Town {n % 6 // 2}", "tags": tags[n % 7 % 4]} for n in range(70)]
    with unjoin.connect(pytest.importorskip("pyarrow").Table.from_pylist(rows)) as db:
        commands = {each.rule: each.command for each in db.audit().findings if each.command}
        assert {"list-in-cell", "transitive-dependency"} <= commands.keys()
        for rule, command in commands.items():
            eval(command, {"db": db})
            with unjoin.connect("normalized.db") as fixed:
                assert rule not in {each.rule for each in fixed.audit().findings}
            (tmp_path / "normalized.db").unlink()
