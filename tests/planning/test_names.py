"""What the new tables of a data file are called."""

import csv
import json
import subprocess
import sys

import pyarrow as pa
import pytest

import unjoin
from unjoin.text.questions import gist
from unjoin.text.words import Case, case_of, plural, singular, words


def planned(folder, file, columns, **options):
    """The names for a file in which the first of some columns determines the others, with the main table first."""
    with (path := folder / f"{file}.csv").open("w", newline="") as text:
        rows = ([n, *(f"k{n % 6}v{place}" for place in range(len(columns)))] for n in range(1, 31))
        csv.writer(text).writerows([["unique_id", *columns], *rows])
    key, *others = (f'"{name}"' for name in columns)
    with unjoin.connect(path) as db:
        [plan] = db.plan(assume=[f"{key} -> {', '.join(others)}"], old_name="view", **options).plans
    return [str(table.name) for table in plan.tables]


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        (["customer_email", "phone"], "customers"),
        (["OBJECTID", "school_name"], "schools"),
        (["ISO3", "Country / Territory", "Region"], "countries"),
        (["st", "state"], "states"),
        (["state_fips", "capital"], "states"),
        (["party_detailed", "wing"], "parties"),
        (["tx_guid", "memo"], "transactions"),
        (["created_by", "desk"], "creators"),
        (["listed_in", "shelf"], "listed_in_values"),
        (["code_du_departement", "academie"], "departements"),
        (["PDOid", "Country"], "pdo"),
        (["pat_no", "ward"], "patients"),
        (["opid", "operator"], "operators"),
        (["ccode", "country"], "countries"),
        (["faa", "airport_name"], "airports"),
        (["bioguide_id", "birthday"], "people"),
        (["ferret_id", "birthday"], "ferrets"),
        (["commodityall", "unit"], "commodities"),
        (["country_of_origin", "flag"], "countries_of_origin"),
        (["atype", "mass"], "atype"),
        (["job_ad_id", "city"], "job_ads"),
        (["orderid", "note"], "orders"),
        (["label_id", "colour"], "labels"),
        (["kundennr", "ort"], "kundennr"),
        (["fluid", "density"], "fluids"),
        (["sku", "name"], "products"),
        (["Text", "Category"], "poll_texts"),
        (["id", "sex", "dose"], "individuals"),
        (["idcode", "birth_yr", "race"], "people"),
        (["name", "birth_place", "birth_date"], "people"),
        (["isocode", "country"], "countries"),
        (["Which of these cities do you live in?", "region"], "cities"),
        (["statefip", "capital"], "states"),
        (["group_id", "motto"], "poll_groups"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_entity_is_named_for_what_it_is(tmp_path, columns, name):
    assert planned(tmp_path, "polls", columns) == ["poll_records", name]


def test_an_entity_may_have_the_plural_of_its_files_name(tmp_path):
    assert planned(tmp_path, "congress", ["congress", "start_date"]) == ["congress_records", "congresses"]


def test_the_children_of_a_table_keyed_on_a_year_are_named_for_its_file(tmp_path):
    rows = "".join(f"{1950 + n},{n * 7 % 31},{n * 11 % 29},{n * n % 23},a\n" for n in range(40))
    (path := tmp_path / "rainfall.csv").write_text(f"year,jan,feb,mar,Kind of gauge\n{rows}")
    with unjoin.connect(path) as db:
        _, child = db.plan().plans[0].to_document()["tables"]
    assert (child["name"], child["stored_columns"]) == ("rainfall_months", ("rainfall_year", "month", "value"))


def test_new_columns_are_not_shouted_for_the_sake_of_one_abbreviation():
    assert case_of(["Agency code", "Account name", "TQ"]) is Case.SNAKE
    assert case_of(["ResponseId", "Q1", "Q2", "Q5_6_TEXT"]) is Case.PASCAL


def test_coordinates_only_tell_namesakes_apart():
    columns = {"well_name": list("aabb"), "latitude": [1, 1, 2, 2], "status": list("xxyy"), "year": [1, 2, 1, 2]}
    with unjoin.connect(pa.table(columns)) as db:
        [plan] = db.plan(assume=["well_name, latitude -> status"]).plans
    assert "wells" in [str(table.name) for table in plan.tables]


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("analytics", "analytics_records"),
        ("metrics_2024", "metrics"),
        ("orders_2024", "orders"),
        ("shop_export", "shop_records"),
        ("superstore", "superstore_records"),
    ],
)
def test_the_main_table_is_named_for_the_file(tmp_path, file, name):
    assert planned(tmp_path, file, ["customer_id", "city"]) == [name, "customers"]


@pytest.mark.parametrize(
    ("one", "many"),
    [("shelf", "shelves"), ("analysis", "analyses"), ("hero", "heroes"), ("sku", "skus"), ("species", "species")],
)
def test_plurals(one, many):
    assert (plural(one), plural(many), singular(many), singular(one)) == (many, many, one, one)


def test_an_acronym_is_one_word():
    assert [words(name) for name in ("PDOid", "HTTPServer", "UserID")] == [
        ("pdo", "id"),
        ("http", "server"),
        ("user", "id"),
    ]


def test_starting_imports_no_inflector():
    code = "import sys, unjoin.cli, unjoin.text.words; sys.exit('pluralizer' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_file_whose_key_was_made_for_its_odd_cells_is_in_the_plan(tmp_path):
    rows = "".join(f"{n},{'ancient' if n == 7 else 1700 + 3 * n}\n" for n in range(1, 101))
    (path := tmp_path / "elements.csv").write_text(f"element_id,discovered\n{rows}")
    with unjoin.connect(path) as db:
        assert [(table.name, table.key) for plan in db.plan().plans for table in plan.tables] == [
            ("elements", ("element_id",))
        ]


def test_a_file_in_a_folder_serves_as_the_entity_that_another_repeats(tmp_path):
    (tmp_path / "treatments.csv").write_text("code,title\n" + "".join(f"T{n},Cure {n}\n" for n in range(9)))
    rows = "".join(f"{n},T{n % 8},Cure {n % 8}\n" for n in range(90))
    (tmp_path / "visits.csv").write_text("visit_id,treatment_code,treatment\n" + rows)
    with unjoin.connect(tmp_path) as db:
        [plan] = (each for each in db.plan(reuse="treatments").plans if each.design.source.name.name == "visits")
    assert [(t.name, t.stored_columns) for t in plan.tables if t.existing] == [("treatments", ("code", "title"))]


def test_a_telephone_number_is_no_key_while_a_name_will_do(tmp_path):
    rows = "".join(f"{n},{'Al Bo' + 'x' * (n % 7)},555-010{n % 7}\n" for n in range(90))
    (tmp_path / "lessons.csv").write_text("id,coach,coach_phone\n" + rows)
    with unjoin.connect(tmp_path / "lessons.csv") as db:
        assert [(t.name, t.key) for t in db.plan().plans[0].tables][1:] == [("coaches", ("coach",))]


def test_a_time_inside_a_cell_is_stored_as_the_files_other_times_are(tmp_path):
    times = (f"2025-06-01T02:{n:02}:00Z" for n in range(30))
    rows = (json.dumps({"id": n, "at": at, "comments": [{"at": at, "n": n}]}) for n, at in enumerate(times))
    (tmp_path / "issues.jsonl").write_text("\n".join(rows))
    with unjoin.connect(tmp_path / "issues.jsonl") as db:
        db.normalize(tmp_path / "new.sqlite")
    with unjoin.connect(tmp_path / "new.sqlite") as db:
        same = "SELECT count(*) FROM issue_records AS i JOIN issue_comments AS c ON c.at = i.at"
        assert db.engine.scalar(same) == 30


@pytest.mark.parametrize(("tags", "is_unused"), [("red, blue", False), ("red", True)])
def test_a_name_is_said_to_be_unused_only_if_it_is(tmp_path, tags, is_unused):
    rows = "".join(f'{n},"{tags if n % 2 else tags.replace("red", "green")}"\n' for n in range(40))
    (tmp_path / "staff.csv").write_text("id,tags\n" + rows)
    with unjoin.connect(tmp_path / "staff.csv") as db:
        plan = db.plan(names={"people": "id"}, old_name="view", assume=[] if is_unused else ["unnest(tags)"])
        assert ("no new table to call people" in str(plan.to_document())) == is_unused


@pytest.mark.parametrize(
    ("heading", "name"),
    [
        ("Q3. Which of the following languages do you know? (Select all)", "languages"),
        ("What are your favourite colours?", "favourite colours"),
        ("Which features matter most?", "features"),
        ("Where do you shop?", "place"),
        ("How did you hear about us?", "source"),
        ("How do you commute?", "commute answer"),
        ("What would you like to see more of?", "preference"),
        ("Do you have any allergies?", "allergies"),
        ("Please select all the languages that you speak at home or at work, even if only rarely", "languages"),
        ("Pick up to 3 colours", "colours"),
        ("List the sports you play", "sports"),
        ("Select all that apply", "answer"),
        ("Tools (select all that apply)", "tools"),
        ("Quels sont vos outils préférés ?", "outils"),
        ("Languages spoken at home by the members of the household", "languages spoken home"),
        ("Name of the school", "name of the school"),
        ("check_in_date_time", "check in date time"),
        ("What brings you here?", "brings answer"),
        ("Allergies?", "allergies"),
        ("who_region", "who region"),
        ("?", ""),
    ],
)
def test_a_question_is_named_for_its_answers(heading, name):
    assert " ".join(gist(heading)) == name


def columns_by_table(folder, rows):
    (path := folder / "forms.jsonl").write_text("\n".join(json.dumps({"id": n} | row) for n, row in enumerate(rows)))
    with unjoin.connect(path) as db:
        return {table["name"]: table["stored_columns"] for table in db.plan().plans[0].to_document()["tables"]}


def some(n):
    return ["red", "green", "blue", "teal"][n % 3 : n % 3 + 1 + n % 2]


def test_the_list_of_a_question_is_named_for_its_answers(tmp_path):
    found = columns_by_table(tmp_path, ({"Which tools do you use?": some(n)} for n in range(60)))
    assert (found["tools"], found["form_tools"]) == (("tool_id", "tool"), ("form_id", "position", "tool_id"))


@pytest.mark.parametrize(
    ("other", "names"),
    [
        (
            "Which tools do you NOT want to use? (Select all that apply)",
            {"tools", "not_wanted_tools", "form_not_wanted_tools"},
        ),
        ("Which tools do you use? [Home]", {"tools", "home_tools", "form_home_tools"}),
        ("Which of these tools do you use?", {"tools", "tools_2", "form_tools_2"}),
    ],
)
def test_questions_about_one_thing_are_told_apart(tmp_path, other, names):
    rows = ({"Which tools do you use?": some(n), other: [f"x{each}" for each in some(n // 2)]} for n in range(60))
    assert set(columns_by_table(tmp_path, rows)) >= {"form_tools", *names}


def test_a_group_is_named_for_the_words_that_its_fields_share(tmp_path):
    def row(n):
        own = {k: ("Home", f"u{n}.{k}@x.org") if n % k == 0 else (None, None) for k in (1, 2, 3)}
        return {f"E-mail {k} - {end}": value for k in own for end, value in zip(("Type", "Value"), own[k], strict=True)}

    assert "form_emails" in columns_by_table(tmp_path, map(row, range(60)))


def test_the_options_of_a_multiple_choice_are_not_called_positions(tmp_path):
    colours = dict(enumerate(["red", "green", "blue", "teal"], 1))
    rows = ({f"q5_{k}": each if each in some(n) else None for k, each in colours.items()} for n in range(60))
    assert columns_by_table(tmp_path, rows)["q5_options"] == ("position", "q5")


def test_items_whose_child_has_their_name_go_without_its_owner(tmp_path):
    rows = ({"user": {"id": n % 30, "name": f"Name {n % 30}", "roles": some(n % 30)}} for n in range(180))
    found = columns_by_table(tmp_path, rows)
    assert (found["roles"], found["user_roles"]) == (("role_id", "user_role"), ("user_id", "position", "role_id"))


def test_a_child_whose_name_is_taken_has_more_of_its_parents(tmp_path):
    def items(n):
        return {"line_items": [{"qty": n * k, "taxes": [n + k, n * 3 + k][: 1 + n % 2]} for k in range(1 + n % 3)]}

    rows = (items(n) | {"refunds": [{"amount": n * 7} | items(n + 1)]} for n in range(40))
    assert {"line_item_taxes", "refund_line_item_taxes"} < columns_by_table(tmp_path, rows).keys()
