"""docs/applications.md, command by command, on the orders of a web shop."""

import re
import shlex

from alembic import command
from alembic.config import CommandLine
from sqlalchemy import NullPool, create_engine
from sqlalchemy.orm import Session

from tests.exports import projects
from tests.exports.projects import DJANGO_WORKLOAD, ORDERS, ROOT, assert_passes_ruff, fill, hosted, url_of
from tests.migration.support import rows, schema


def blocks_of(heading):
    """Each block of commands in a section, with each command as its words."""
    [section] = re.findall(rf"(?ms)^## {heading}\n(.*?)^## ", (ROOT / "docs" / "applications.md").read_text())
    return [[*map(shlex.split, block.splitlines())] for block in re.findall(r"(?ms)^```sh\n(.*?)^```", section)]


def unjoin(cli, site, arguments):
    outcome = cli(*(site.target if word == "DB" else word for word in arguments))
    assert outcome.status == 0, outcome.err
    return outcome.out


def reached_by_attributes(moved):
    """Python that finds the first order's old values by the ways that the user was given, and a list's members."""
    ways = {home["attribute"]: ORDERS[0][home["column"]] for home in moved if home["joins"]}
    assert len(ways) > 5 and all(ways)
    checks = (f"assert {way} == {value!r}\n" for way, value in ways.items() if value and "[n]" not in way)
    tags = "assert {each.tag for each in Order.objects.get(pk=2).tags.all()} == {'rush', 'gift'}\n"
    return "order = Order.objects.get(pk=1)\n" + "".join(checks) + tags


@hosted
def test_django(site, cli, monkeypatch):
    monkeypatch.chdir(site.folder)
    project = projects.Django(site)
    fill(site, "shop_order")
    before = schema(site), rows(site, "shop_order")

    def follow(block, *more, then=""):
        """Django's commands come after unjoin's or do not concern them, and share a process."""
        own = [" ".join(words[2:]) for words in block if words[0] == "python"]
        shown = [unjoin(cli, site, words[1:]) for words in block[:1] if words[0] == "unjoin"]
        shown += [project.run(*own, *more, then=then)] if own else []
        return "".join([*shown, *(unjoin(cli, site, words[1:]) for words in block[1:] if words[0] == "unjoin")])

    planning, applying, finishing, reverting = blocks_of("Django")
    planned = follow(planning)
    assert " ".join(applying[0]) in planned
    assert re.search(r"0001_orders +applied +0\n", follow(applying, then=DJANGO_WORKLOAD))
    [status] = cli("status", site.target, "shop", "--format", "json").json["migrations"]
    from_empty = "migrate --database empty", "migrate shop zero --database empty"
    done = follow(finishing, *from_empty, then=DJANGO_WORKLOAD + reached_by_attributes(status["moved"]))
    assert "No changes detected" in done and done.count("0003_finish_orders... OK") == 3
    assert rows(site, "shop_order_flat") == before[1]
    assert_passes_ruff(project.app / "models.py", *project.app.glob("migrations/000[23]*.py"))
    assert "validators=[PHONE]" in (project.app / "models.py").read_text()
    (project.app / "models.py").write_text(projects.ORDER_MODEL)
    follow(reverting)
    assert (schema(site), rows(site, "shop_order")) == before


@hosted
def test_alembic(site, cli, monkeypatch):
    monkeypatch.chdir(site.folder)
    (models := site.folder / "models.py").write_text(projects.ORDER_CLASS)
    config = projects.start_alembic(site, edits=[projects.FROM_MODELS])
    command.revision(config, "start", autogenerate=True)
    command.upgrade(config, "head")
    fill(site, "orders")
    before = schema(site), rows(site, "orders")

    def follow(block):
        shown = [
            unjoin(cli, site, words) if name == "unjoin" else CommandLine().main(["--raiseerr", *words])
            for name, *words in block
        ]
        with Session(create_engine(url_of(site), poolclass=NullPool)) as session:
            projects.sqlalchemy_workload(session, projects.load_models(models))
        return shown

    applying, finishing, reverting = blocks_of("SQLAlchemy and Alembic")
    planned, _, status = follow(applying)
    first, second = (next(site.folder.glob(f"history/versions/*_{verb}_*.py")) for verb in ("apply", "finish"))
    assert f"alembic upgrade {first.name[:12]}" in planned and re.search(r" applied +0\n", status)
    assert "op.create_table(" in first.read_text() and '.drop_column("' in second.read_text()
    assert cli("finish", site.target, "alembic.ini").refused("Alembic keeps the record", "alembic upgrade")
    follow(finishing)
    assert rows(site, "orders_flat") == before[1]
    assert_passes_ruff(first, second, models)

    config.set_main_option("sqlalchemy.url", url_of(empty := site.sibling("empty")))
    command.upgrade(config, "head")
    command.check(config)
    command.downgrade(config, "base")
    assert [name for _, _, name, _ in schema(empty) if "alembic_version" not in name] == []

    models.write_text(projects.ORDER_CLASS)
    follow(reverting)
    assert (schema(site), rows(site, "orders")) == before
