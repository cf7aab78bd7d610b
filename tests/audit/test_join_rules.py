import shlex

import pytest

from tests.migration.support import on_sqlite
from tests.planning.test_fifth_form import PAIRS, create


@on_sqlite
@pytest.mark.parametrize(
    ("more", "extend", "flags"),
    [
        (None, lambda n, row: [()], []),
        (None, lambda n, row: [()] * (1 + (n == 1)), ["--drop-duplicates"]),
        ({"id": "INTEGER PRIMARY KEY"}, lambda n, row: [(n,)], ["--drop-surrogate"]),
    ],
)
def test_the_audit_notes_it_with_the_command_that_plans_it(site, cli, more, extend, flags):
    create(site, more, extend)
    [found] = (
        f for f in cli("audit", site.target, "--format", "json").json["findings"] if f["rule"] == "join-dependency"
    )
    _, *command = shlex.split(found["command"])
    assert (found["severity"], command[3:]) == ("note", ["--form", "5nf", *flags])
    [plan] = cli(*command, "--format", "json").json["plans"]
    assert {" ".join(table["key"]) for table in plan["tables"]} == PAIRS


@on_sqlite
def test_it_is_a_warning_where_the_steering_file_asks_for_fifth_form(site, cli):
    create(site)
    site.run("CREATE TABLE pairs AS SELECT DISTINCT agent, company FROM sales")
    (config := site.folder / "fifth.toml").write_text('format = 1\nform = "5nf"\n')
    audit = cli("audit", site.target, "--config", config, "--format", "json").json
    assert [f["severity"] for f in audit["findings"] if f["rule"] == "join-dependency"] == ["warning"]
    assert {each["table"]: each["normal_form"] for each in audit["tables"]} == {"sales": "4NF", "pairs": "5NF"}
    assert "4NF, not 5NF" in cli("audit", site.target).out
