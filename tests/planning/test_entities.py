"""Which left sides are taken for the keys of entities."""

import random

import pytest

pytestmark = pytest.mark.engines("sqlite", reason="no engine plays a part in it")


def entities(site, columns, rows):
    """The key and the other columns of each entity that is planned for some rows, once they are numbered."""
    types = {
        name: "TEXT" if isinstance(value, str) else "INTEGER" for name, value in zip(columns, rows[0], strict=True)
    }
    site.create("t", {"row_id": "INTEGER", **types}, [(number, *row) for number, row in enumerate(rows)])
    with site.connect() as db:
        parts = [part for plan in db.plan().plans for part in plan.design.decomposition.parts[1:]]
    return {part.key: part.columns[len(part.key) :] for part in parts}


@pytest.mark.parametrize(("has_usual_value", "expected"), [(True, {}), (False, {("educ",): ("stage",)})])
def test_a_score_with_its_bands_is_no_entity_but_a_numbered_thing_with_its_group_is(site, has_usual_value, expected):
    chance, stages = random.Random(0), ["primary", "secondary", "college", "graduate"]
    weights = [1, 1, 2, 3, 6, 20, 30, 20, 6, 3, 2, 1] if has_usual_value else None
    scores = chance.choices(range(1, 13), weights, k=1000)
    assert entities(site, ["educ", "stage"], [(score, stages[(score - 1) // 3]) for score in scores]) == expected


@pytest.mark.parametrize(("states", "expected"), [(2, {}), (3, {("state",): ("city",)})])
def test_two_words_that_go_with_two_others_are_no_entity(site, states, expected):
    places = [("Ohio", "Cleveland"), ("California", "Sacramento"), ("Texas", "Austin")][:states]
    assert entities(site, ["state", "city"], random.Random(0).choices(places, k=300)) == expected


@pytest.mark.parametrize(
    ("key", "people", "flags", "is_entity"),
    [("person_id", 60, 2, True), ("person_id", 60, 1, False), ("person_id", 8, 2, False), ("kind", 60, 2, False)],
    ids=["several flags", "one flag", "few things", "no identifier"],
)
def test_several_flags_describe_each_of_many_identified_things(site, key, people, flags, is_entity):
    chance, names = random.Random(0), ("female", "tenured")[:flags]
    known = [(person, *(chance.randrange(2) for _ in names)) for person in range(1, people + 1)]
    assert entities(site, [key, *names], chance.choices(known, k=600)) == ({(key,): names} if is_entity else {})


def test_a_malformed_code_hides_no_composite_key(site):
    chance = random.Random(0)
    gates = {
        (line, stop): chance.choice(["NORD", "SUED", "WEST", "EAST", "MAIN"])
        for line in range(1, 9)
        for stop in range(1, 9)
    }
    rows = [(*key, gates[key]) for key in chance.choices(list(gates), k=1500)]
    for row in (10, 500, 900):
        rows[row] = (*rows[row][:2], rows[row][2][:3] + "x")
    assert entities(site, ["line_id", "stop_id", "gate"], rows) == {("line_id", "stop_id"): ("gate",)}
