"""A migration in a real Django project."""

import re

import pytest

from tests.exports.projects import Django, assert_passes_ruff, python
from tests.migration.stages import following
from tests.migration.support import on_sqlite, rows
from unjoin import UnjoinError

PACKAGE = {
    "shop/models/__init__.py": "from shop.models.stock import Warehouse\nfrom shop.models.sales import Sale\n",
    "shop/models/stock.py": """\
from django.db import models


class Warehouse(models.Model):
    name = models.TextField()
""",
    "shop/models/sales.py": """\
from django.conf import settings
from django.core.validators import MinLengthValidator
from django.db import models
from django.utils.translation import gettext_lazy as _


class Placed(models.Model):
    city = models.CharField(_("town"), max_length=20)

    class Meta:
        abstract = True
        ordering = ("city",)


class Sale(Placed):
    KINDS = (("a", "A"), ("b", "B"))
    AT_LEAST = MinLengthValidator(1)

    zip = models.CharField(max_length=5, db_column="postcode")
    kind = models.CharField(max_length=1, choices=KINDS, validators=[AT_LEAST])
    tax = models.PositiveIntegerField()
    agent = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    warehouse_id = models.BigIntegerField()
    code = models.TextField()

    class Meta(Placed.Meta):
        constraints = (models.CheckConstraint(condition=models.Q(tax__lt=99), name="fair"),)
""",
}
SALES = """
from django.contrib.auth.models import User
from shop.models import Sale, Warehouse
agent, store = User.objects.create(username="ann"), Warehouse.objects.create(name="north")
for number, (zip, city) in enumerate([("1", "Ulm"), ("2", "Bonn"), ("1", "Ulm")]):
    Sale.objects.create(zip=zip, city=city, kind="a", tax=7, agent=agent, warehouse_id=store.pk, code=number)
"""
AFTERWARDS = """
from django.contrib.auth.models import User
from shop.models.sales import Area, Sale, SaleFlat
assert [each.name for each in (*Area._meta.constraints, *Sale._meta.constraints)] == ["fair", "shop_sale_code_key"]
assert [sale.area.city for sale in Sale.objects.all()] == ["Bonn", "Ulm", "Ulm"]
sale = Sale.objects.get(code="0")
assert (sale.warehouse.name, sale.warehouse_id, sale.area.get_kind_display()) == ("north", 1, "A")
assert (sale.area.agent.username, SaleFlat.objects.get(pk=sale.pk).zip) == ("ann", "1")
call_command("dumpdata", "shop", "auth.user", exclude=["shop.SaleFlat"], output="dump.json")
call_command("flush", interactive=False)
call_command("loaddata", "dump.json")
assert User.objects.all().delete()[1] == {"auth.User": 1, "shop.Area": 2, "shop.Sale": 3}
"""
STEERING = (
    *("--assume", "postcode -> city, kind, tax, agent_id", "--assume", "key(code)", "--name", "areas=city"),
    *("--assume", "link(warehouse_id) -> shop_warehouse", "--style", "django"),
)


@following
def test_fields_follow_their_columns_out_of_any_kind_of_model(site, cli):
    project = Django(site, PACKAGE, migrates=False)
    project.run("makemigrations shop", "migrate", then=SALES)
    planned = cli("plan", site.target, "shop_sale", *STEERING, "-o", project.app)
    assert "sale.area.city" in planned.out
    assert cli("plan", site.target, "shop_sale", *STEERING, "-o", project.app).refused("is not finished", "0003_finish")
    assert cli("models", site.target, project.app, "-o", project.app).status == 0
    edited = (sales := project.app / "models" / "sales.py").read_text()
    assert cli("models", site.target, project.app).out == edited
    assert_passes_ruff(sales, *project.app.glob("migrations/000[23]*.py"))

    written = [python(site.folder, "manage.py", "sqlmigrate", "shop", number) for number in ("0002", "0003")]
    assert not site.shell("".join(written)).stderr
    sales.write_text(edited.replace("    code =", "    later = models.IntegerField(default=0)\n    code =", 1))
    later = ("migrate shop 0003 --fake", "makemigrations shop", "migrate")
    assert project.run(*later, then=AFTERWARDS).count("\n    + ") == 1
    assert len([*project.app.glob("migrations/0004_sale_later.py")]) == 1


GARDEN = """\
from django.db import models


class Bed(models.Model):
    plant = models.TextField()
    place = models.TextField()
    colour = models.TextField()

    def describe(self):
        return f"{self.colour} {self.plant}"


class Pot(models.Model):
    maker = models.TextField()
    town = models.TextField()
"""
PLANTING = """
from shop.models import Bed, Pot
Bed.objects.bulk_create(Bed(plant="rose", place=place, colour=colour) for place in "ab" for colour in ("red", "pink"))
Pot.objects.create(maker="Ann", town="Ulm")
"""
IN_BLOOM = """
from shop.models import Bed, Pot, PotFlat
assert sorted(bed.describe() for bed in Bed.objects.filter(place="a")) == ["pink rose", "red rose"]
Pot.objects.create(maker_ref=Pot.objects.get().maker_ref)
assert [pot.town for pot in PotFlat.objects.all()] == ["Ulm", "Ulm"]
"""


@following
def test_a_model_stays_with_its_rows_when_a_view_takes_the_name(site, cli):
    project = Django(site, {"shop/models.py": GARDEN}, migrates=False)
    project.run("makemigrations shop", "migrate", then=PLANTING)
    assumed = "--assume", "shop_bed: plant ->> place | colour", "--assume", "shop_pot: maker -> town"
    options = "--drop-surrogate", "--old-name", "view", "--style", "django", "-o", project.app
    assert cli("plan", site.target, *assumed, *options).status == 0
    assert cli("models", site.target, project.app, "-o", project.app / "models.py").status == 0
    project.run("makemigrations --check", "migrate", then=IN_BLOOM)


VISIT = """\
from django.db import models


class Visit(models.Model):
    vet = models.CharField(max_length=20)
    room = models.CharField(max_length=20)
    fee = models.CharField(max_length=20, default="$1,000.50", db_index=True)
    paid = models.CharField(max_length=3, choices=[("Yes", "Paid"), ("No", "Due")])
    seen = models.CharField(max_length=30)
    logged = models.CharField(max_length=30, default="2020-01-01T00:00:00Z")
"""
VISITING = """
from shop.models import Visit
for n in range(1, 29):
    times = {"seen": f"{n:02}.03.2021 02:30", "logged": f"2021-03-{n:02}T02:30:00Z"}
    paid = "Yes" if n % 5 else "No"
    Visit.objects.create(vet="ab"[n % 2], room="xy"[n % 2], fee=f"${n * 100.1:,.2f}", paid=paid, **times)
"""
AS_TYPED = """
from datetime import UTC, datetime
from decimal import Decimal
from shop.models import Visit
Visit.objects.get(fee=Decimal("1401.40")).save()
visit = Visit.objects.get(logged=datetime(2021, 3, 14, 2, 30, tzinfo=UTC))
assert (visit.fee, visit.logged.isoformat()) == (Decimal("1401.40"), "2021-03-14T02:30:00+00:00")
assert (visit.seen, visit.vet_ref.pk) == ("14.03.2021 02:30", "a")
assert (Visit().fee, Visit().logged) == (Decimal("1000.50"), datetime(2020, 1, 1, tzinfo=UTC))
assert Visit._meta.get_field("fee").db_index
assert visit.get_paid_display() == "Paid"
"""


@following
def test_retyped_fields_read_as_the_text_did_and_the_steering_file_chooses_the_keys(site, cli):
    project = Django(site, {"shop/models.py": VISIT, "unjoin.toml": 'keys = "natural"'}, migrates=False)
    project.run("makemigrations shop", "migrate", then=VISITING)
    before = rows(site, "shop_visit")
    with site.connect() as db, pytest.raises(UnjoinError, match="time zone"):
        db.plan("shop_visit", only="retype").write(project.app, style="django")
    options = "--assume", "vet -> room", "--config", site.folder / "unjoin.toml"
    options += ("--assume", "retype(logged)") * (site.name == "sqlite")  # where ISO text is a date already
    planned = cli("plan", site.target, "shop_visit", *options, "--style", "django", "-o", project.app)
    assert re.search(r"(?s)seen stays text.*America/Chicago", planned.out), planned.out + planned.err
    assert "paid stays text: the application has choices" in planned.out
    assert cli("models", site.target, project.app, "-o", project.app).status == 0
    project.run("makemigrations --check", "migrate", then=AS_TYPED)
    assert rows(site, "shop_visit_flat") == before


@on_sqlite
def test_a_project_that_is_not_ready_is_refused(site, cli, tmp_path_factory):
    def plan(folder, *tables):
        return cli("plan", site.target, *tables, "--style", "django", "-o", folder)

    assert plan(tmp_path_factory.mktemp("nowhere")).refused("no manage.py")
    project = Django(site, PACKAGE)
    site.create("stray", {"a": "INTEGER"}, [(1,), (1,)])
    assert plan(project.app, "stray").refused("no model has the table stray")
    stock = project.app / "models" / "stock.py"
    stock.write_text(stock.read_text() + "    size = models.IntegerField(null=True)\n")
    assert cli("plan", site.target, "shop_sale", *STEERING, "-o", project.app).refused("differ from its migrations")
    stock.write_text("import nothing_of_the_kind")
    assert plan(project.app).refused("cannot be loaded", "nothing_of_the_kind")
    assert [path.name for path in project.app.glob("migrations/0*")] == ["0001_initial.py"]
