"""`db.repair()` on data files, scored cell by cell on the mended copy that it writes.

`hospital` is hospital_dirty against hospital_clean. The others are real files in which one cell in 100 gets a typo: a
letter dropped, doubled, replaced or swapped with the next. Typos go only into columns of text that have at least five
rows to a value, since nothing could mend the others. Precision is the share of changed cells that become the original,
and recall the share of typos that do. The note also counts the cells that are changed in the file as it was published;
those are left out of the score.
"""

import csv
import gzip
import random
import re
import string
import tempfile
import time
from pathlib import Path

import unjoin
from benchmarks.harness import Result, data

FITTED = (
    "flat/president",
    "tables/superstore",
    "tables/worldcup_goals",
    "flat/iowa_liquor",
    "flat/birdstrikes",
    "flat/gapminder",
)
HELD_OUT = ("flat/raptor_by_team", "flat/ewf_matches", "flat/supermarket_sales", "flat/mines", "flat/congress")


def rows_of(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="") as file:
        return [*csv.reader(file)]


def mistyped(text, chance):
    place = chance.choice([found.start() for found in re.finditer("[A-Za-z](?=.)", text)])
    letter, after = text[place], text[place + 1]
    typed = chance.choice([after, 2 * letter + after, chance.choice(string.ascii_lowercase) + after, after + letter])
    return text[:place] + typed + text[place + 2 :]


def with_typos(rows, seed=0):
    chance, dirty = random.Random(seed), [[*row] for row in rows]
    for place in range(len(rows[0])):
        is_repeated = 5 * len({row[place] for row in rows}) <= len(rows)
        for row in dirty[1:] if is_repeated else ():
            if chance.random() < 0.01 and re.search("[A-Za-z]{3}", row[place]):
                row[place] = mistyped(row[place], chance)
    return dirty


def mended(rows, folder):
    with (folder / "typed.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    start = time.perf_counter()
    with unjoin.connect(folder / "typed.csv") as db:
        db.repair(output=folder / "mended.csv", force=True)
    return time.perf_counter() - start, rows_of(folder / "mended.csv")


def cells(rows):
    return [cell for row in rows[1:] for cell in row]


def run(*cases):
    files = {name.partition("/")[2]: name for name in (*FITTED, *HELD_OUT)} | {"hospital": "tables/hospital_clean"}
    with tempfile.TemporaryDirectory() as folder:
        for case in cases or sorted(files, key="hospital".__ne__):
            clean = rows_of(data(f"{files[case]}.csv.gz"))
            dirty = rows_of(data("tables/hospital_dirty.csv.gz")) if case == "hospital" else with_typos(clean)
            _, untouched = mended(clean, Path(folder))
            seconds, result = mended(dirty, Path(folder))
            everything = zip(*map(cells, (clean, untouched, dirty, result)), strict=True)
            scored = [(right, typed, got) for right, published, typed, got in everything if right == published]
            typos = sum(right != typed for right, typed, _ in scored)
            changed = [right == got for right, typed, got in scored if typed != got]
            precision, recall = sum(changed) / max(len(changed), 1), sum(changed) / typos
            f1, published = 2 * sum(changed) / (len(changed) + typos), len(cells(clean)) - len(scored)
            note = f"{typos:,} typos: precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}; {published} others"
            yield Result(case, seconds, note=note)
