"""Real Django and Alembic projects around a shop's orders, each command in a process of its own as a user runs it."""

import csv
import os
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest
from alembic import command
from alembic.config import Config
from ruff import find_ruff_bin
from sqlalchemy import make_url

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
with (HERE / "webshop.csv").open(encoding="utf-8", newline="") as file:
    ORDERS = list(csv.DictReader(file))

hosted = pytest.mark.engines("sqlite", "postgresql", reason="on the others no old model goes on working")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def python(folder, *arguments, fails=False, **environment):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout + done.stderr * fails


def assert_passes_ruff(*paths):
    """By ruff's own defaults, and by this project's stricter rules."""
    for arguments in (
        ["check", "--isolated"],
        ["format", "--check", "--isolated"],
        ["check", "--config", ROOT / "pyproject.toml"],
    ):
        done = subprocess.run(
            [find_ruff_bin(), *arguments, "--no-cache", *paths], capture_output=True, text=True, cwd=ROOT
        )
        assert done.returncode == 0, done.stdout + done.stderr


def fill(site, table):
    columns = ", ".join(name for name in ORDERS[0])
    site.run(f"CREATE TABLE staged ({', '.join(f'{name} TEXT' for name in ORDERS[0])})")
    site.insert("staged", [tuple(row.values()) for row in ORDERS])
    values = columns.replace("id", "CAST(id AS INTEGER)", 1)
    site.run(f"INSERT INTO {table} ({columns}) SELECT {values} FROM staged; DROP TABLE staged")
    if site.name == "postgresql":
        site.run(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), {len(ORDERS)})")


def url_of(site, driver=""):
    if site.name == "postgresql":
        return site.target.replace(":", f"+{driver or 'psycopg'}:", 1)
    return f"{site.name}{f'+{driver}' * bool(driver)}:///{site.path}"


# Django

MANAGE = """\
import os
import sys

from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line(sys.argv)
"""

ORDER_MODEL = '''\
from django.conf import settings
from django.core.validators import RegexValidator
from django.db import models

PHONE = RegexValidator(r"^[0-9-]*$")


class Order(models.Model):
    """What a customer has bought."""

    class Status(models.TextChoices):
        NEW = "new"
        PAID = "paid"
        SHIPPED = "shipped"

    number = models.CharField(max_length=20, unique=True)
    # Receipts go here.
    customer_email = models.EmailField("e-mail address", db_index=True)
    customer_name = models.CharField(max_length=100)
    phone1 = models.CharField(max_length=20, validators=[PHONE])
    phone2 = models.CharField(max_length=20, blank=True, validators=[PHONE])
    billing_street = models.CharField(max_length=100)
    billing_city = models.CharField(max_length=50)
    billing_state = models.CharField(max_length=2)
    billing_zip = models.CharField(max_length=5)
    shipping_street = models.CharField(max_length=100)
    shipping_city = models.CharField(max_length=50)
    shipping_state = models.CharField(max_length=2)
    shipping_zip = models.CharField(max_length=5)
    status = models.CharField(max_length=10, choices=Status, default=Status.NEW)
    tags = models.CharField(max_length=100, blank=True)
    total = models.CharField(max_length=20)
    created_at = models.CharField(max_length=19)
    clerk = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True)

    class Meta:
        ordering = ("billing_state", "-id")
        indexes = (models.Index(fields=["shipping_state"], name="by_state"),)

    def __str__(self):
        return self.number


class Note(models.Model):
    order = models.ForeignKey(Order, on_delete=models.CASCADE)
    text = models.TextField()
'''


def database_settings(site):
    if site.name == "sqlite":
        return {"ENGINE": "django.db.backends.sqlite3", "NAME": site.target}
    url = make_url(site.target)
    login = {"USER": url.username, "PASSWORD": url.password, "HOST": url.host, "PORT": url.port}
    return {"ENGINE": "django.db.backends.postgresql", "NAME": url.database, **login}


class Django:
    """A project with the app `shop`, migrated. Its database `empty` has nothing yet."""

    def __init__(self, site, files=None, migrates=True):
        self.site, self.folder, self.app = site, site.folder, site.folder / "shop"
        databases = {"default": database_settings(site), "empty": database_settings(site.sibling("empty"))}
        contributed = ["contenttypes", "auth", *["postgres"] * (site.name == "postgresql")]
        settings = (
            f"SECRET_KEY = 'x'\nDATABASES = {databases!r}\nDEFAULT_AUTO_FIELD = 'django.db.models.BigAutoField'\n"
            f"INSTALLED_APPS = {[*(f'django.contrib.{name}' for name in contributed), 'shop']}\n"
        )
        own = files or {"shop/models.py": ORDER_MODEL}
        write(self.folder, {"manage.py": MANAGE, "settings.py": settings, "shop/__init__.py": "", **own})
        if migrates:
            self.run("makemigrations shop", "migrate")

    def run(self, *commands, then="", **options):
        """Several management commands in one process, and then some Python."""
        calls = "".join(f"call_command(*{each.split()!r}, skip_checks=False)\n" for each in commands)
        script = f"from django.core.management import call_command\n{calls}{then}"
        return python(self.folder, "manage.py", "shell", "-v0", "-c", script, **options)


DJANGO_WORKLOAD = """
from django.apps import apps
from django.db import transaction
from shop.models import Note, Order

def like(order, number):
    own = [each.attname for each in Order._meta.concrete_fields if not each.primary_key]
    return {name: getattr(order, name) for name in own} | {"number": number}

first, count = Order.objects.get(pk=1), Order.objects.count()
order = Order.objects.create(**like(first, "new 1"))
order.status = "paid"
order.save()
Note.objects.create(order=order, text="ring twice")
assert Order.objects.get(number="new 1").pk == order.pk and Order.objects.count() == count + 1
more = Order.objects.bulk_create(Order(**like(first, f"new {n}")) for n in (2, 3))
for each in more:
    each.status = "shipped"
assert Order.objects.bulk_update(more, ["status"]) == 2
assert Order.objects.filter(number__startswith="new ").update(status="new") == 3
assert Order.objects.get_or_create(number="new 1", defaults=like(first, "new 1")) == (order, False)
assert Order.objects.get_or_create(number="new 4", defaults=like(first, "new 4"))[1]
with transaction.atomic():
    locked = Order.objects.select_for_update().get(pk=order.pk)
    locked.status = "shipped"
    locked.save(update_fields=["status"])
for model in apps.get_app_config("shop").get_models():
    for row in model.objects.all()[:1]:
        for relation in (each for each in model._meta.get_fields() if each.is_relation):
            related = getattr(row, getattr(relation, "accessor_name", relation.name), None)
            assert not hasattr(related, "all") or related.count() >= 0
assert Order.objects.filter(number__startswith="new ").delete()[1]["shop.Order"] == 4
assert Order.objects.count() == count and not Note.objects.exists() and str(first) == "ORD-00001"
"""


# Alembic

ORDER_CLASS = """\
from sqlalchemy import String
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    number: Mapped[str] = mapped_column(String(20), unique=True)
""" + "".join(f"    {name}: Mapped[str] = mapped_column(String(100))\n" for name in list(ORDERS[0])[2:])


def start_alembic(site, template="generic", driver="", edits=()):
    """A project with no revision. Returns its configuration, for commands that run in this process."""
    ini, history = site.folder / "alembic.ini", site.folder / "history"
    command.init(Config(ini), str(history), template=template)
    ini.write_text(ini.read_text().replace("driver://user:pass@localhost/dbname", url_of(site, driver)))
    source = (history / "env.py").read_text()
    for old, new in (("fileConfig(config.config_file_name)", "pass"), *edits):
        assert old in source
        source = source.replace(old, new)
    (history / "env.py").write_text(source)
    return Config(ini)


FROM_MODELS = (
    "target_metadata = None",
    "from tests.exports.projects import Path, load_models\n"
    "target_metadata = load_models(Path(config.config_file_name).with_name('models.py'))['Base'].metadata",
)


def load_models(path):
    """SQLAlchemy reads an annotation in the module that has its class."""
    module = sys.modules["loaded_models"] = ModuleType("loaded_models")
    exec(path.read_text(encoding="utf-8"), vars(module))
    return vars(module)


def sqlalchemy_workload(session, models):
    from sqlalchemy import delete, func, insert, inspect, select, update

    order_class = models["Order"]

    def like(order, number):
        return {name: getattr(order, name) for name in inspect(order_class).columns.keys()[1:]} | {"number": number}

    def count():
        return session.scalar(select(func.count()).select_from(order_class))

    first, before, is_new = session.get(order_class, 1), count(), order_class.number.like("new %")
    session.add(order := order_class(**like(first, "new 1")))
    session.commit()
    order.status = "paid"
    session.commit()
    assert session.scalar(select(order_class.id).filter_by(number="new 1", status="paid")) == order.id
    ids = session.scalars(
        insert(order_class).returning(order_class.id), [like(first, f"new {n}") for n in (2, 3)]
    ).all()
    session.execute(update(order_class), [{"id": each, "status": "shipped"} for each in ids])
    assert session.execute(update(order_class).where(is_new).values(status="new")).rowcount == 3
    session.scalars(select(order_class).filter_by(id=order.id).with_for_update()).one().status = "shipped"
    session.commit()
    for mapper in models["Base"].registry.mappers:
        for row in session.scalars(select(mapper).limit(1)):
            assert all(hasattr(row, each.key) for each in mapper.relationships)
    session.delete(order)
    session.flush()
    assert session.execute(delete(order_class).where(is_new)).rowcount == 2
    session.commit()
    assert count() == before
