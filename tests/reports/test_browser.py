"""The pages in headless Chromium. All the tests share one browser."""

import io
import os
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

import unjoin
from tests.audit.test_reports import HOSTILE
from tests.sites import FIXTURES, quote
from unjoin.planning.config import load_steering
from unjoin.reports.audit_page import anchor_of
from unjoin.reports.files import render

WIDE, NARROW = 1280, 390
MEASURES = [f"reading_{a}{b}" for a in "abcdefg" for b in "klmnopqrst"]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        running = playwright.chromium.launch(executable_path=program, chromium_sandbox=not is_root)
        yield running.new_context(offline=True)
        running.close()


@pytest.fixture
def load(browser, tmp_path):
    """Open a page afresh. No script may fail, and nothing else may be fetched."""
    faults = []

    def opened(html, fragment="", width=WIDE):
        (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
        page = browser.new_page()
        page.set_default_timeout(20_000)
        page.set_viewport_size({"width": width, "height": 800})
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield opened
    for page in browser.pages:
        page.close()
    assert not faults


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """The shop, 36 linked tables that each have an empty column, and a table of 70 more columns."""
    path = shutil.copy(FIXTURES / "shop.sqlite", tmp_path_factory.mktemp("estate") / "estate.sqlite")
    with closing(sqlite3.connect(path)) as db, db:
        for n in range(36):
            parent = f"REFERENCES ledger_{n // 3}" * bool(n)
            db.execute(f"CREATE TABLE ledger_{n} (id INTEGER PRIMARY KEY, up INTEGER {parent}, spare_{n} TEXT)")
            db.executemany(f"INSERT INTO ledger_{n} VALUES (?, ?, NULL)", [(i, i * i % 60) for i in range(60)])
        db.execute(f"CREATE TABLE stations (id INTEGER PRIMARY KEY, {', '.join(MEASURES)})")
    with unjoin.connect(path) as db:
        audit = db.audit()
        return audit, render(audit, "html")


def visible(page, selector):
    return page.locator(f"{selector} >> visible=true").count()


def is_in_view(page, selector):
    return page.eval_on_selector(selector, "e => e.checkVisibility() && e.getBoundingClientRect().top < innerHeight")


def printed(page):
    pages = pytest.importorskip("pypdf").PdfReader(io.BytesIO(page.pdf())).pages
    return "".join("".join(each.extract_text() for each in pages).split())


def test_a_link_opens_its_finding_inside_a_folded_group(estate, load):
    audit, html = estate
    last = [finding for finding in audit.findings if finding.rule == "empty-column"][-1]
    own = f'[id="{anchor_of(last)}"]'
    assert not visible(load(html), own)
    assert is_in_view(load(html, f"#{anchor_of(last)}"), f"{own} .inside")
    grown = replace(last, columns=(*last.columns, "another"))
    assert is_in_view(load(html, f"#{anchor_of(grown)}"), f"{own} .inside")
    assert visible(load(html, "#empty-column.gone.0"), "#gone")


def test_a_link_is_the_same_in_another_audit(estate):
    with unjoin.connect(FIXTURES / "shop.sqlite") as db:
        [finding] = (each for each in db.audit("shipments").findings if each.rule == "near-dependency")
    assert f'id="{anchor_of(finding)}"' in estate[1]


def test_filters_are_exact_and_counted(estate, load):
    audit, html = estate
    page = load(html)
    page.click(".figures .warning")
    page.wait_for_selector("#filtered")
    assert visible(page, ".finding") == audit.count(audit.findings[0].severity)
    assert "orders (2)" in page.locator("[name=table] option").all_text_contents()
    page.select_option("[name=severity]", "")
    page.select_option("[name=table]", "ledger_1")  # and not ledger_10
    expected = sum("ledger_1" in map(str, (each.table, *each.also_in)) for each in audit.findings)
    assert visible(page, ".finding") == expected > 0
    assert visible(load(html, "#" + page.url.partition("#")[2]), ".finding") == expected
    assert visible(load(html, "#findings?rule=transitive-dependency&text=email"), ".finding") == 1
    assert visible(load(html, "#findings?table=dropped"), ".finding") == 0


def test_forty_tables_can_be_read_zoomed_and_focused(estate, load):
    page = load(estate[1], "#schema")
    stage, svg = page.locator(".now .stage"), page.locator(".now .diagram")
    page.wait_for_selector(".now .stage.sized")
    width = svg.bounding_box()["width"]
    assert visible(page, ".now .box") == 40
    assert 0.85 * float(svg.get_attribute("width")) <= width <= stage.bounding_box()["width"]
    spills = "(b) => b.querySelector('.name').getBBox().width > b.querySelector('.body').getBBox().width - 10"
    assert not page.eval_on_selector_all(".now .box", f"boxes => boxes.filter({spills}).length")

    for _ in range(5):
        page.click(".now [data-do=in]")
    assert svg.bounding_box()["width"] > 2.5 * width
    left, frame = stage.evaluate("e => e.scrollLeft"), stage.bounding_box()
    page.mouse.move(frame["x"] + 300, frame["y"] + 100)
    page.mouse.down()
    page.mouse.move(frame["x"] + 400, frame["y"] + 100)
    page.mouse.up()
    assert stage.evaluate("e => e.scrollLeft") == pytest.approx(left - 100, abs=2)
    page.click(".now [data-do=fit]")
    assert svg.bounding_box()["width"] == pytest.approx(width, abs=1)

    page.click(".now .box[data-table=ledger_1]")
    assert page.locator(".now .near .cap b").all_text_contents() == [f"ledger_{n}" for n in (3, 4, 5, 1, 0)]
    assert page.locator(".now .near .arrow").count() == 4
    page.select_option(".now select", "stations")
    assert visible(page, ".now .near li") == 71


def test_nothing_spills_at_390_pixels(estate, load):
    page = load(estate[1], width=NARROW)
    page.evaluate("all('details').forEach(each => each.open = true)")
    spilling = (
        "e => e.checkVisibility() && !e.closest('.scroll, nav, pre') && e.getBoundingClientRect().right > innerWidth"
    )
    assert page.eval_on_selector_all("body *", f"each => each.filter({spilling}).map(e => e.outerHTML)") == []
    assert visible(page, "#design-orders .sheets .sheet") == 3
    assert visible(page, ".now .near .sheet") > 1


def test_it_prints_whole_and_says_when_it_is_filtered(load):
    with unjoin.connect(FIXTURES / "shop.sqlite") as db:
        audit = db.audit()
        html = render(audit, "html")
    whole = printed(load(html))
    for text in (*(each.remedy for each in audit.findings), "leave at door", audit.plan.down.splitlines()[-1]):
        assert "".join(text.split()) in whole
    assert "Filteredby" not in whole
    filtered = printed(load(html, "#findings?table=variants"))
    assert f"Filteredbytablevariants:1of{len(audit.findings)}findingsareshown." in filtered


def hostile(folder):
    with closing(sqlite3.connect(path := folder / "odd.sqlite")) as db, db:
        db.execute(f"CREATE TABLE {quote(HOSTILE)} (id INTEGER PRIMARY KEY, zip TEXT, {quote('city' + HOSTILE)} TEXT)")
        rows = [(i, f"Z{i % 8}", f"{i % 8 // 2}{HOSTILE}") for i in range(80)]
        db.executemany(f"INSERT INTO {quote(HOSTILE)} VALUES (?, ?, ?)", rows)
    return path


def test_names_stay_text_and_scripts_download_byte_for_byte(load, tmp_path):
    with unjoin.connect(hostile(tmp_path)) as db:
        audit = db.audit()
        page = load(render(audit, "html"))
    page.click(".design .box")
    page.select_option("[name=table]", index=1)
    assert visible(page, ".finding") == len(audit.findings)
    assert "<img src=x" in page.text_content(".design .chosen .cap")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)
    with page.expect_download() as download:
        page.click("[data-file='up.sql']")
    assert download.value.path().read_bytes() == audit.plan.up.encode()


def shape(plan):
    """The tables that a plan ends with, and its other changes."""
    tables = {(table.name, table.stored_columns) for each in plan.plans for table in each.tables}
    return tables | {str(change) for each in plan.plans for change in each.changes if change.kind in ("link", "index")}


def drawn(page):
    """The same tables as the page shows them, but for those that it strikes out."""
    return set(page.locator(".change .viewer .sheets .sheet:not(.rejected) .cap b").all_text_contents())


def decide(page, words, verdict):
    page.locator(".item", has=page.locator("summary", has_text=words)).get_by_text(verdict, exact=True).click()


def downloaded(page):
    with page.expect_download() as download:
        page.click("[data-file='unjoin.toml']")
    assert download.value.suggested_filename == "unjoin.toml"
    return download.value.path()


def test_the_downloaded_file_gives_the_plan_that_the_page_showed(load, tmp_path):
    (own := tmp_path / "own.toml").write_text(
        '# Ours.\n[tables.ORDERS]\nassume = [\n  "zip -> city", # by law\n]\n[tables.ORDERS.names]\ntowns = ["zip"]\n'
    )
    with unjoin.connect(FIXTURES / "shop.sqlite") as db:
        plan = db.plan(config=own, old_name="view", assume="orders: index(note)")
        page = load(render(plan, "html"))
        untouched = downloaded(page)
        assert shape(db.plan(config=untouched)) == shape(plan)
        assert all(comment in untouched.read_text() for comment in ("# Ours.", "# by law"))

        page.fill("[data-names=towns]", "shipments")
        assert page.is_disabled("[data-file='unjoin.toml']") and "taken" in page.inner_text(".problem >> visible=true")
        page.fill("[data-names=towns]", 'post "codes"')
        page.fill("[data-names=product_sizes]", "sizes")
        decide(page, "customer_id ->", "Reject")
        page.fill("[data-names=carriers]", "couriers")
        decide(page, "FOREIGN KEY", "Reject")
        decide(page, "INDEX", "Reject")
        page.click("#accept-rest")
        assert visible(page, "#outdated")
        steered = db.plan(config=downloaded(page))
    assert drawn(page) >= {"order_records", 'post "codes"', "sizes", "product_colours", "couriers"}
    assert "customers" not in drawn(page)
    assert {name for name, _ in shape(steered)} == drawn(page)
    assert all(step.assumed for each in steered.plans if not each.design.odd for step in each.design.splits)


def test_lists_are_shown_steered_and_read_as_they_were(load, tmp_path):
    tags = ["red; blue", "green; red; blue", "blue; teal", "teal; red", "green; teal; red"]
    lines = [f"{n}|0{n % 7}|{'red;  blue' if n == 33 else tags[n % 5]}" for n in range(1, 61)]
    (path := tmp_path / "posts.txt").write_text("\n".join(["post_id|shelf|tags", *lines]))
    with unjoin.connect(path, separator="|", types={"shelf": "integer"}) as db:
        plan = db.plan()
        page = load(render(plan, "html"), width=NARROW)
    child, items = (table.name for table in plan.plans[0].tables[1:3])
    card = page.locator(".item[id^=unnest]")
    assert card.locator(".samples .data").count() == 2
    assert card.locator(".across > .scroll td").all_text_contents() == ["33", "tags", "red;  blue"]
    assert page.evaluate("document.documentElement.scrollWidth") == NARROW
    page.fill(f"[data-names={child}]", "labels")
    page.fill(f"[data-names={items}]", "colours")
    with unjoin.connect(path, config=(config := downloaded(page))) as db:
        steered = db.plan(config=config)
        assert {table.name for table in steered.plans[0].tables} == drawn(page) > {"labels", "colours"}
        assert steered.catalog.tables == plan.catalog.tables
        decide(page, "unnest", "Reject")
        assert {table.name for table in db.plan(config=downloaded(page)).plans[0].tables} == drawn(page) == {"posts"}


def test_a_plan_keeps_names_as_text(load, tmp_path):
    with unjoin.connect(hostile(tmp_path)) as db:
        plan = db.plan()
        page = load(render(plan, "html"))
        page.locator(".rename input").first.fill(name := "<img src=x onerror=alert(1)> 'é\\")
        page.click("#accept-rest")
        assert [table.name for table in db.plan(config=downloaded(page)).plans[0].tables] == [HOSTILE, name]
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 1)


def test_the_roles_of_one_table_are_rejected_together(load):
    teams = [(n, f"Team {n}", f"Ground {n}") for n in range(8)]
    games = [(*home, *away) for home in teams for away in teams if home != away]
    names = [f"{side}_team_{fact}" for side in ("home", "away") for fact in ("id", "name", "ground")]
    rows = [{"game_id": 100 + n} | dict(zip(names, game, strict=True)) for n, game in enumerate(games)]
    with unjoin.connect({"games": pytest.importorskip("pyarrow").Table.from_pylist(rows)}) as db:
        page = load(render(db.plan(), "html"))
        assert drawn(page) == {"games", "teams"}
        decide(page, "home_team_id ->", "Reject")
        assert page.locator(".item.reject").count() == 2
        assert {table.name for table in db.plan(config=downloaded(page)).plans[0].tables} == drawn(page) == {"games"}


@pytest.mark.parametrize(
    "text",
    [
        'tables = {orders = {assume = "zip -> city", names = {towns = ["zip"]}}}',
        'tables.orders.assume = ["zip -> city"]\r\ntables.orders.names.towns = "zip"\r\n',
        '[tables.orders.names]\n"towns" = ["zip"] # slot\n[[audit.ignore]]\nrule = "empty-column"\n[tables.variants]\n',
    ],
)
def test_any_layout_of_the_users_file_takes_decisions(load, tmp_path, text):
    (own := tmp_path / "own.toml").write_bytes(text.encode())
    with unjoin.connect(FIXTURES / "shop.sqlite") as db:
        page = load(render(db.plan("orders", config=own).redacted(), "html"))
        decide(page, "customer_id ->", "Reject")
        steered = db.plan("orders", config=downloaded(page))
    assert {table.name for table in steered.plans[0].tables} == drawn(page) == {"orders", "towns"}
    assert steered.designs.steering.ignores == load_steering(own).ignores
