"""In a database, a list that a program printed is cut only where that gives its items."""

import pytest

from tests.migration.support import apply, migrating
from tests.migration.test_maps import create
from tests.migration.test_reshaping import planned
from unjoin import UnjoinError


@migrating
def test_commas_and_apostrophes_inside_quotes_stay_in_their_items(site):
    steps = [[f"heat, then fry {n}", *["don't stir"] * (n == 1), f"serve {n}"] for n in range(1, 30)]
    create(site, "steps", map(repr, steps))
    apply(site, planned(site), finish=True)
    found = site.query("SELECT step FROM shop_steps WHERE shop_id = 1 ORDER BY position")
    assert [step for (step,) in found] == steps[0]


@migrating
@pytest.mark.parametrize(
    "cells",
    [
        ["{TV,Wifi}", '{Wifi,"Washer, dryer"}', "{TV}"],
        [r"['C:\\temp', 'a']", "['a', 'b']"],
        ["""["it's", 'a']""", "['a']"],
    ],
)
def test_a_list_that_would_be_cut_wrongly_stays_with_a_note(site, cli, cells):
    create(site, "tags", cells * 10)
    assert "tags stays whole: SQL cannot read" in " ".join(cli("plan", site.target, "shops").out.split())
    with site.connect() as db:
        assert [each.severity for each in db.audit().findings if each.rule == "list-in-cell"] == ["note"]
        with pytest.raises(UnjoinError, match="write them as JSON first"):
            db.plan(assume="unnest(tags)")
