import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unjoin import UnjoinError
from unjoin.theory import FD, MVD, Key, parse
from unjoin.theory.syntax import LONGEST, parse_scoped


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("a, b -> c", FD(("a", "b"), ("c",))),
        ("Product ID->Sub-Category", FD(("Product ID",), ("Sub-Category",))),
        ("-> a", FD((), ("a",))),
        ('"a,""b" ->> [c|d] | `e`', MVD(('a,"b',), (("c|d",), ("e",)))),
        ("a ↠ b, c", MVD(("a",), (("b", "c"),))),
        ("price (net) -> owner's", FD(("price (net)",), ("owner's",))),
        ("KEY(a, b)", Key(("a", "b"))),
        ("a, b", Key(("a", "b"))),
    ],
)
def test_reading(text, meaning):
    assert parse(text) == meaning


def test_a_table_may_come_first():
    assert parse_scoped("Order Details: zip -> city") == ("Order Details", FD(("zip",), ("city",)))


@pytest.mark.parametrize(
    "text",
    ["", "a ->", "a -> b -> c", "a,, b", "a -> b | c", "a ->> b |", '"a -> b', "a => b", "a ->>> b", "a ->> b | b"],
)
def test_malformed(text):
    with pytest.raises(UnjoinError, match="cannot read the dependency"):
        parse(text)


def test_the_limit():
    with pytest.raises(UnjoinError, match="at most"):
        parse("a," * LONGEST)


@settings(max_examples=300)
@given(st.text(alphabet="ab ,|:->\"'`[]()key\n→", max_size=14))
def test_any_text_is_read_or_refused(text):
    try:
        _, dependency = parse_scoped(text)
    except UnjoinError:
        return
    assert parse(str(dependency)) == dependency


@settings(max_examples=100)
@given(st.lists(st.text(max_size=5), min_size=3, max_size=3, unique=True))
def test_any_names_survive_printing(names):
    a, b, c = names
    for dependency in (FD((a, b), (c,)), MVD((a,), ((b,), (c,))), Key((a, c))):
        assert parse(str(dependency)) == dependency
