"""Totals are set aside, and rows that are only named like them stay. In these files a total's line begins with `>`."""

import random

import pytest

from tests.sources.support import only, reading, written
from unjoin.sources.formats import delimited

TOTALS = {
    "labelled": "item,n,unit|a,1,kg|b,2,kg|>Total,3,|c,5,kg|>Total,5,",
    "later column": "year,sex,n|2020,F,1|2020,M,2|>2020,Total,3|2021,F,4|2021,M,4|>2021,Total,8",
    "named in a later column": "area,shop,n|N,a,1|N,b,2|S,c,4|S,d,5|>S,Total for S,9|W,e,1",
    "group of one": "area,shop,n|N,a,7|>N Total,,7|S,b,1|S,c,2|>S Total,,3|>Grand Total,,10",
    "nested": "land,town,shop,n|UK,Ely,a,1|,,b,2|>,Ely Total,,3|,Rye,c,4|>,Rye Total,,4|>UK Total,,,7|FR,Pau,d,1",
    "with a rate": "shop,n,rate|a,1200,0.5|b,1034,0.7|>Total,2234,0.6|c,5,0.1",
    "rounded": "shop;share|a;33,3|b;33,3|c;33,3|>Total;100,0",
    "money": 'shop,n|a,"$1,200.50"|b,($0.25)|>Total,"$1,200.25"|c,$1',
    "unlabelled": "shop,n,m|a,1,2|b,3,4|>,4,6|c,1,1|d,2,2|>,3,3",
    "unmarked group": "id,shop,n|1,a,10.01|2,b,20.02|3,c,30.03|>,Week total,50.05|4,d,1",
    "at the top": "town,n|>Total,9|Ely,4|Rye,5",
    "with an average": "shop,n|a,1|b,5|>Total,6|>Average,3",
    "of rates alone": "state,code,rate|" + "".join(f"s{n},c{n},{n}.5|" for n in range(10)) + ">Total,,5.1",
    "with no saved result": "shop,town,n|a,Ely,1|b,Rye,5|>Total,,",
}
DATA = {
    "an average": "grade,n|Good,1|Poor,5|Average,3",
    "a film": "id,title,year|1,Jaws,1975|2,Alien,1979|3,Total Recall,1990|4,Up,2009",
    "a film with a blank": "title,n,town|Jaws,4,Ely|Alien,5,Rye|Total Recall,7,|Up,2,Ely",
    "a company": "year,company,n|2020,Shell,1|2020,BP,2|2020,Total,4",
    "a company first": "company,n,town|Total,30,|Shell,10,London|Eni,5,Rome",
    "a company last": "company,n,town|Eni,5,Rome|Shell,10,London|Total,30,",
    "last with words": "company,n,town,land|" + "".join(f"c{n},{n},Ely,UK|" for n in range(20)) + "Total,30,,France",
    "last with a number missing": "company,n,staff|" + "".join(f"c{n},{n},7|" for n in range(20)) + "Total,30,",
    "with nothing to sum": "company,town,land|Eni,Rome,Italy|Total,,France|Shell,London,UK|Total,,",
    "one sum by chance": "day,company,n|1,BP,1|1,Eni,2|1,Total,3|2,BP,1|2,Eni,1|2,Total,7|3,BP,2|3,Eni,2|3,Total,1",
}


@pytest.mark.parametrize("text", [*TOTALS.values(), *DATA.values()], ids=[*TOTALS, *DATA])
def test_a_total_is_known_by_its_sums(tmp_path, text):
    lines = text.split("|")
    [table] = reading(written(tmp_path, "\n".join(line.lstrip(">") for line in lines))).tables
    assert [each.line for each in table.set_aside] == [i for i, line in enumerate(lines, 1) if line[0] == ">"]
    assert table.rows + len(table.set_aside) == len(lines) - 1


@pytest.mark.parametrize(
    ("label", "excess"),
    [("North Total,", 0), ("North,Subtotal", 0), ("North,total north", 0), ("Total,", 1), ("North,Total Recall", 1)],
)
def test_a_lone_total_deep_in_a_large_file(tmp_path, monkeypatch, label, excess):
    draw = random.Random(1)
    groups = {area: [draw.randrange(1000) for _ in range(1100)] for area in ("East", "North", "South")}
    east, north, south = ("".join(f"{area},shop {n % 7},{n}\n" for n in each) for area, each in groups.items())
    total = sum(groups["North"]) + excess
    path = written(tmp_path, f"area,shop,n\n{east}{north}{label},{total}\n{south}")
    monkeypatch.setattr(delimited, "SMALL", 0)
    assert sum(row[2] for row in only(path)[1]) == sum(map(sum, groups.values())) + total * excess


def test_a_regular_file_is_left_to_duckdb(tmp_path, monkeypatch):
    rows = "1,Consumer,2024-01-31 10:00,NA\n2,totally,2024-01-31 11:00,-5\nNA,Toyota,,NA\n"
    monkeypatch.setattr(delimited, "SMALL", 0)
    monkeypatch.delattr(delimited, "tables_in")
    assert len(only(written(tmp_path, "id,name,at,n\n" + rows * 100))[1]) == 300


def test_a_row_that_stays_is_remarked_on(tmp_path):
    [table] = reading(written(tmp_path, DATA["a company"].replace("|", "\n"))).tables
    assert table.notes == ('"Total" in line 4 is no sum of those above, so it is data',)


def test_totals_are_kept_on_request_and_still_verify(tmp_path, cli):
    path, made = written(tmp_path, "shop,n\na,1\nb,5\nTotal,6\n"), tmp_path / "t.sqlite"
    assert "3 rows" in cli("normalize", path, "-o", made, "--keep-totals").out
    assert cli("verify", path, made).status == 0
