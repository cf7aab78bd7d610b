"""The shape and spelling of JSON."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.discovery.nests import in_columns
from unjoin.discovery.nested.misfits import misfits
from unjoin.discovery.nested.places import DEEPEST
from unjoin.schema.nesting import Items, Json, Keys, Member, Number, Record, Scalar


def part_of(documents, **options):
    texts = [each if isinstance(each, str | None) else json.dumps(each, **options) for each in documents]
    return next((nest.parts[0] for nest in in_columns({"c": texts})), None)


def member(values):
    return part_of([{"id": n, "m": value} for n, value in enumerate(values)]).shape.members[1].shape


def test_members_have_their_order_their_types_and_their_way_of_being_empty():
    documents = [
        {"id": 1, "nick": "a", "paid": True, "note": None, "lines": []},
        {"id": 2, "phone": "b", "paid": False, "note": None, "lines": [{"sku": "x"}]},
        {"id": 3, "nick": "c", "phone": "d", "paid": True, "note": "e", "lines": []},
    ]
    part = part_of(documents, separators=(",", ": "))
    assert part.spelling == Json(",", ": ")
    assert part.shape.members == (
        Member("id", Scalar.INTEGER),
        Member("nick", Scalar.TEXT, is_omitted=True),
        Member("phone", Scalar.TEXT, is_omitted=True),
        Member("paid", Scalar.BOOLEAN),
        Member("note", Scalar.TEXT),
        Member("lines", Items(Record((Member("sku", Scalar.TEXT),)))),
    )


@pytest.mark.parametrize(
    ("numbers", "shape"),
    [(["20.0", "1.25"], Scalar.NUMBER), (["20", "1.25"], Number()), (["19.90", "1.25", "3.00"], Number(2))],
)
def test_numbers_keep_their_spelling(numbers, shape):
    assert part_of([f'{{"price":{number}}}' for number in numbers]).shape.members[0].shape == shape


@pytest.mark.parametrize(
    "values",
    [
        [1, "one"],
        [2**63],
        [{"name": "x", "2024-01-01": 1}],
        [{"name": "x", "size": 2, "ann@example.org": 1}],
        [{"name": "x", "size": 2}] * 9 + [{"name": "x", "size": 2, "+44": 1}],
        [{"kind": "score", name * 2: 1} for name in "abcdefghijkl"],
        [[0.5, 1.5], [2.5, 3]],
        [[[1, 2], [3, 4]], [[5, 6]]],
        [{"type": "Point", "coordinates": [1, 2]}],
        [[], []],
    ],
    ids=str,
)
def test_what_is_mixed_or_a_vector_stays_json(values):
    assert member(values) is Scalar.JSON
    assert part_of([[value] for value in values]) is None


@pytest.mark.parametrize(
    ("values", "noun"),
    [
        ([{"2024-01-01": 1}, {"2024-01-01": 2}], "date"),
        ([{"2023": 1, "2024": 2}], "year"),
        ([{"en": 1, "fr": 2, "pt-BR": 3}], "locale"),
        ([{"USD": 1, "JPY": 2, "CHF": 3}], "currency"),
        ([{"ann@example.org": 1}], ""),
        ([{"Ann": 1}, {"Bo": 2}, {"Ann": 3, "Cy": 4}, {"Cy": 1}], ""),
        ([{"Chidi Okafor": 1, "Ngozi Price": 2, "Thandi Diaz": 3}] * 9, ""),
        ([{"Acme Corp": 1, "Globex": 2}] * 9, ""),
        ([{"Lagos": 1, "Rio de Janeiro": 2}] * 9, ""),
        ([{"alice": 1, "bob.okafor": 2, "dmitri": 3}] * 9, ""),
        ([{"cus_NffrFeUf": 1, "cus_QXg1o8vc": 2}] * 9, ""),
        ([{"https://a.example/b": 1, "https://a.example/c": 2}] * 9, ""),
        ([{"db.example.com": 1, "mail.example.com": 2}] * 9, ""),
        ([{"AB-1217": 1}], ""),
        ([{"u1": 1, "u2": 2, "u3": 3}], ""),
        ([{f"{a}_{b}": 1 for a in "abcdefghijklmnopq" for b in "abcdefghijklmnopq"}], ""),
    ],
    ids=lambda each: str(each)[:30],
)
def test_an_object_whose_keys_are_data_is_a_map(values, noun):
    assert member(values) == Items(Scalar.INTEGER, keys=Keys(noun))
    assert part_of(values).shape == Items(Scalar.INTEGER, is_null_if_empty=True, keys=Keys(noun))


@pytest.mark.parametrize("values", [["read", "write"], ["Fine", "Late, again"], [{"n": 1}, {"n": 2}]], ids=str)
def test_proper_names_over_like_values_are_a_map(values):
    assert member({"Chidi Okafor": one, "Thandi Diaz": other} for one in values * 9 for other in values).keys


def some_of(n, **members):
    return {name: value for place, (name, value) in enumerate(members.items()) if n >> place & 1}


FIXED = {
    "titles": lambda n: {"First Name": f"a{n}", "Last Name": f"b{n}", "Zip Code": f"c{n}"},
    "measures": lambda n: {"Width": n, "Height": n},
    "humps": lambda n: {"ReadCapacity": n, "WriteCapacity": n},
    "other words": lambda n: {"Vorname": ["Ute", "Jan"][n % 2], "Nachname": ["Roth", "Lenz", "Kurz"][n % 3]},
    "parts": lambda n: {"Engine": {"power": n}, "Wheels": {"spokes": n}},
    "lines": lambda n: {"line1": f"{n} Main St", "line2": f"Apt {n}", "line3": "Hill House"},
    "optional": lambda n: some_of(n, source="a", medium="a", campaign="a"),
    "unlike": lambda n: some_of(n, correo=f"u{n}@example.org", movil=f"555-{n}", web=f"http://example.org/{n}"),
}


@pytest.mark.parametrize("kind", FIXED)
def test_fields_of_one_type_are_no_map(kind):
    assert isinstance(member(map(FIXED[kind], range(40))), Record)


def test_optional_fields_need_no_member_in_most_rows():
    assert isinstance(part_of({("email", "phone", "fax")[n % 3]: f"a{n}"} for n in range(40)).shape, Record)


def test_the_values_of_a_map_share_one_shape():
    shape = part_of([{"17": {"qty": 1}}, {"18": {"qty": 2, "tags": ["a"]}}, None]).shape
    members = Member("qty", Scalar.INTEGER), Member("tags", Items(Scalar.TEXT, True), is_omitted=True)
    assert shape == Items(Record(members), True, Keys())


def test_a_map_of_mixed_values_is_taken_apart_on_request():
    [nest] = in_columns({"c": ['{"17":1,"18":"one"}']}, "unnest(c)")
    assert nest.parts[0].shape == Items(Scalar.JSON, is_null_if_empty=True, keys=Keys())


@pytest.mark.parametrize("key", ["+1", "2fa", "48x48", "<18", "👍"])
def test_one_odd_name_makes_no_map(key):
    assert [each.name for each in member([{"total": 2, key: 1}] * 3).members] == ["total", key]


def test_one_late_document_adds_its_members_in_their_place():
    documents = [{"id": n, "who": {"name": "a"}, "total": n} for n in range(20_000)]
    documents[17_001] = {"id": 1, "gift": True, "who": {"id": 1, "name": "a"}, "total": 0.5}
    _, gift, who, total = part_of(documents).shape.members
    assert gift == Member("gift", Scalar.BOOLEAN, is_omitted=True)
    assert ([each.name for each in who.shape.members], total.shape) == (["id", "name"], Number())


def test_depth_is_limited_and_broken_cells_are_passed_over():
    deep = '{"id":1,"in":' * 40 + "1" + "}" * 40
    shape, depth = part_of([deep.replace("1", str(n)) for n in range(30)] + ["[" * 100_000, "{oops"]).shape, 0
    while isinstance(shape, Record):
        shape, depth = shape.members[1].shape, depth + 1
    assert (shape, depth) == (Scalar.JSON, DEEPEST)


def test_laid_out_json_and_settings_are_left():
    assert part_of([{"id": 1, "name": "a"}], indent=2) is None
    assert part_of([{"wide": True}, {"size": 3}]) is None


KEYS = ["a", "b c", "é"]
LEAVES = {Scalar.TEXT: str, Scalar.INTEGER: int, Scalar.BOOLEAN: bool}
shapes = st.recursive(
    st.sampled_from([*LEAVES, Scalar.JSON]),
    lambda inner: (
        st.builds(Items, inner, keys=st.sampled_from([None, Keys()]))
        | st.dictionaries(st.sampled_from(KEYS), inner, min_size=1).map(
            lambda own: Record(tuple(Member(*each) for each in own.items()))
        )
    ),
    max_leaves=4,
)
values = st.recursive(
    st.sampled_from([None, True, -12, 1.5, "", 'a"]\\', "é"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=2),
    max_leaves=3,
).filter(lambda value: json.dumps(value).count("[") + json.dumps(value).count("{") <= 6)


def fits(value, shape):
    if value is None or shape is Scalar.JSON:
        return True
    if isinstance(shape, Items) and shape.keys:
        return isinstance(value, dict) and all(fits(item, shape.item) for item in value.values())
    if isinstance(shape, Items):
        return isinstance(value, list) and all(fits(item, shape.item) for item in value)
    if isinstance(shape, Record):
        own = {each.name: each.shape for each in shape.members}
        return isinstance(value, dict) and all(key in own and fits(value[key], own[key]) for key in value)
    return type(value) is LEAVES[shape]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(shapes, st.lists(values, max_size=8), st.booleans())
def test_the_pattern_agrees_with_a_parser(shape, documents, is_ascii):
    texts = [json.dumps(each, ensure_ascii=is_ascii) for each in documents]
    assert list(misfits(texts, shape)) == [text for text in texts if not fits(json.loads(text), shape)]
