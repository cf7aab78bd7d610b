"""What release 0.1.0 stored still opens whole. That release wrote the samples, so never write them again."""

import json
import shutil
from pathlib import Path

import pytest

import unjoin
from tests.sites import FIXTURES
from unjoin.audit import baseline

SAMPLES = Path(__file__).parent / "0.1.0"
SHOP = FIXTURES / "shop.sqlite"


def test_a_baseline():
    path = SAMPLES / "baseline.json"
    assert len(baseline.read(path)) == len(json.loads(path.read_bytes())["baseline"])
    with unjoin.connect(SHOP) as db:
        assert db.audit().fails()
        audit = db.audit(baseline=path)
    # Its near dependency also stands for the split that a plan now makes on it.
    assert (audit.findings, audit.known, audit.fixed) == ((), len(baseline.read(path)) + 1, 0)


def test_a_steering_file(cli):
    options = ("--config", SAMPLES / "unjoin.toml", "--format", "json")
    plans = {plan["source"]: plan["tables"] for plan in cli("plan", SHOP, *options).json["plans"]}
    [clients] = (table for table in plans["orders"] if table["name"] == "clients")
    assert {"customer_name", "zip", "city"} <= {*clients["columns"]}
    assert "shipments" not in plans
    audit = cli("audit", SHOP, *options).json
    assert audit["ignored"]
    assert "variants" not in {finding["table"] for finding in audit["findings"]}


@pytest.mark.parametrize("sample", ["models.sqlite", "models.duckdb", "expressions.sqlite"])
def test_models_predict_and_evaluate_as_they_did(sample, tmp_path, cli):
    """Among the expressions is a division of whole numbers, which a new fit refuses."""
    expected = json.loads((SAMPLES / "evaluations.json").read_bytes())[sample]
    with unjoin.connect(path := shutil.copy(SAMPLES / sample, tmp_path)) as db:
        for name, figures in expected.items():
            rows, evaluation = db.regress.predict(name, limit=4).rows, db.regress.evaluate(name)
            predictions = [row.get("probability", row["prediction"]) for row in rows]
            assert predictions == pytest.approx(figures.pop("predictions"))
            assert {figure: getattr(evaluation, figure) for figure in figures} == pytest.approx(figures)
    assert f"Kept as {name}" in cli("regress", "show", path, name).out


@pytest.mark.parametrize("engine", ["sqlite", "duckdb"])
def test_model_tables(engine, tmp_path):
    expected = json.loads((SAMPLES / "models.json").read_bytes())
    with unjoin.connect(shutil.copy(SAMPLES / f"models.{engine}", tmp_path)) as db:
        models = {model.name: model for model in db.regress.list()}
        assert models.keys() == expected.keys()
        for name, model in models.items():
            assert [fit.coefficients for fit in model.fits] == list(map(pytest.approx, expected[name]["coefficients"]))
            values = {column.name: {"size": 4, "region": "east"}[column.name] for column in model.inputs}
            assert db.regress.predict(name, values=values).rows[0] == pytest.approx(expected[name]["prediction"])
        db.regress.fit("sales", "price", ["size"], name="later")
        db.regress.drop("plain")
        assert {model.name for model in db.regress.list()} == {*expected, "later"} - {"plain"}
