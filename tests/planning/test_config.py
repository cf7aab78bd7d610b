import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unjoin import UnjoinError
from unjoin.planning.config import load_steering
from unjoin.planning.options import steering_from
from unjoin.planning.recording import record
from unjoin.planning.steering import Ignore, KeyStyle, Naming, Steering, TableSteering
from unjoin.storage.settings import LARGEST
from unjoin.theory import FD, MVD, Form

FULL = """\
# Decided with the warehouse team.
format = 1
form = "bcnf"
skip = ["log"]

[tables.orders]
assume = ["zip -> city"]  # the post office says so
reject = ["product ->> note"]
together = [["email", "zip"]]
keys = "surrogate"
drop_duplicates = true

[tables.orders.names]
Town = ["zip"]

[[audit.ignore]]
rule = "near-miss"
reason = "known"
"""
ORDERS = TableSteering(
    "orders",
    assume=(FD(("zip",), ("city",)),),
    reject=(MVD(("product",), (("note",),)),),
    together=(("email", "zip"),),
    names=(Naming("Town", ("zip",)),),
    keys=KeyStyle.SURROGATE,
    drop_duplicates=True,
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "unjoin.toml"


@pytest.mark.parametrize(
    "content",
    [
        FULL.encode(),
        FULL.replace("\n", "\r\n").encode("utf-8-sig"),
        FULL.replace('form = "bcnf"', 'Form = "BCNF"').replace('["log"]', '"log"').encode(),
        FULL.replace('[["email", "zip"]]', '["email, zip"]').replace('["zip"]', '"zip"').encode(),
    ],
)
def test_every_setting_is_read_however_it_was_saved(path, content):
    path.write_bytes(content)
    ignores = (Ignore(rule="near-miss", reason="known"),)
    expected = Steering(Form.BOYCE_CODD, skip=("log",), tables=(ORDERS,), ignores=ignores, origin=str(path))
    assert load_steering(path) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("stict = true", 'did you mean "strict"'),
        ("[tables.orders]\nasume = []", 'orders.*did you mean "assume"'),
        ("[[audit.ignore]]\nrul = 'x'", 'did you mean "rule"'),
        ("[[audit.ignore]]\nreason = 'x'", "every finding"),
        ("format = 2\nnovelty = 1", "format 2.*upgrade"),
        ("format = '4nf'", "format = 1"),
        ("form = '6nf'", "3nf, bcnf, 4nf or 5nf"),
        ("strict = 'yes'", "strict.*true or false"),
        ("strict = true\nSTRICT = false", "twice"),
        ("[tables.t]\nassume = ['a => b']", "assume.*arrow"),
        ("[tables.t]\ntogether = ['a', 'b']", "as a list"),
        ("form = ", "not valid TOML"),
        pytest.param("skip = " + "[" * 5000, "nested too deeply|not valid TOML", id="deep"),
        pytest.param("a." * 100_000 + "a = 1", "500 dots", id="dotted"),
        pytest.param("#" * (LARGEST + 1), "larger than", id="large"),
    ],
)
def test_mistakes_are_named(path, content, words):
    path.write_text(content)
    with pytest.raises(UnjoinError, match=f"unjoin.toml: .*({words})"):
        load_steering(path)


SCRAPS = [
    "",
    "[",
    "]",
    "[[",
    '"',
    "\n",
    "=",
    "1",
    "true",
    "{}",
    "[]",
    "[1]",
    ".",
    "->",
    "2001-01-01",
    "\udcff",
    "tables",
]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(FULL)), st.integers(0, 15), st.sampled_from(SCRAPS)), max_size=3))
def test_a_damaged_file_is_read_or_refused_in_one_line(path, edits):
    text = FULL
    for start, length, scrap in edits:
        text = text[:start] + scrap + text[start + length :]
    path.write_bytes(text.encode(errors="surrogateescape"))
    with contextlib.suppress(UnjoinError):
        assert isinstance(load_steering(path), Steering)


@pytest.mark.parametrize("value", ["1", "1.5", "true", "{}", "[[1]]", "[{}]", "2001-01-01", "{a = 1}"])
@pytest.mark.parametrize("key", ["form", "tables.t.keys", "tables.t.assume", "tables.t.together", "tables.t.names.n"])
def test_a_value_of_the_wrong_kind_is_refused(path, key, value):
    path.write_text(f"{key} = {value}")
    with pytest.raises(UnjoinError):
        load_steering(path)


def test_recording_keeps_what_the_user_wrote(path):
    path.write_text(FULL)
    odd = TableSteering('a "b".c', reject=(FD(("x\n",), ("y",)),), names=(Naming("n.m", ("x\n",)),))
    more = TableSteering("orders", assume=(FD(("zip",), ("city",)), FD(("a",), ("b",))))
    record(path, [more, odd], skip=["tmp"])
    assert "# Decided with the warehouse team." in path.read_text()
    assert "# the post office says so" in path.read_text()
    steering = load_steering(path)
    assert (steering.skip, steering.tables) == (("log", "tmp"), (ORDERS.then(more), odd))


def test_flags_overrule_the_file(path):
    path.write_text(FULL)
    steering = steering_from({"config": path, "form": "3NF", "reject": "orders: zip -> city"})
    stored, given = steering.tables
    assert (steering.form, stored.then(given).assume) == (Form.THIRD, ())
