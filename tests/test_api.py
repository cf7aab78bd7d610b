"""Misuse of the Python API gets one clear error, before anything is done."""

import re

import numpy as np
import pytest

import unjoin
from tests.sites import FIXTURES


@pytest.fixture
def db():
    with unjoin.connect(FIXTURES / "shop.sqlite") as opened:
        yield opened


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda db: db.plan(["orders"]), "each of *tables must be str, which this list is not"),
        (lambda db: db.plan("orders", drop_duplicates="no"), "drop_duplicates must be bool"),
        (lambda db: db.plan("orders", names={"a": 1}), "names must be Mapping[str, str | Sequence[str]]"),
        (lambda db: db.plan("orders", asume="zip -> city"), 'no option "asume"'),
        (lambda db: db.check("orders", 5), "dependency must be str | Dependency"),
        (lambda db: db.check(), "missing a required argument: 'table'"),
        (lambda db: db.check("orders", "zip", witnesses=-1), "0 or more"),
        (lambda db: db.discover("orders", max_lhs="2"), "max_lhs must be int | None"),
        (lambda db: db.verify_parts("orders", "a,b"), "parts must be Sequence[str]"),
        (lambda db: db.normalize(None), "output must be str | PathLike[str]"),
        (lambda db: db.regress.cost("orders", "quantity", theta="0,1"), "theta must be Sequence[float]"),
    ],
)
def test_a_wrong_argument_is_named(db, call, words):
    with pytest.raises(unjoin.UnjoinError, match=re.escape(words)):
        call(db)


def test_a_word_does_not_pass_for_true(db, tmp_path):
    (tmp_path / "kept.db").write_text("precious")
    with pytest.raises(unjoin.UnjoinError, match="force must be bool"):
        db.normalize(tmp_path / "kept.db", force="no")
    assert (tmp_path / "kept.db").read_text() == "precious"


def test_arrays_and_generators_serve_as_lists(db):
    costs = [db.regress.cost("orders", "quantity", "order_id", theta=theta).cost for theta in ([0, 1], np.arange(2.0))]
    assert costs[0] == costs[1]
    assert db.discover("orders", kinds=(kind for kind in ["key"])).kinds == ("key",)


@pytest.mark.not_on("spark", reason="nothing here reaches the engine")
def test_a_closed_database_says_so(site):
    site.load("shop")
    with site.connect() as db:
        regress = db.regress
    db.close()
    for call in (db.inspect, regress.list):
        with pytest.raises(unjoin.UnjoinError, match="closed"):
            call()
