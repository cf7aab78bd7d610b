"""`unjoin models`: a database's tables, as they are or as its migrations will leave them, in one of four styles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from unjoin.documents import HIDDEN
from unjoin.engines import Engine
from unjoin.errors import UnjoinError
from unjoin.exports.schema import Schema, with_parents
from unjoin.migration.folders import Migration
from unjoin.migration.status import State, migrations_for, state_of
from unjoin.migration.target import Tables, restored
from unjoin.results import Result
from unjoin.schema import Table, TableName
from unjoin.storage.paths import copy_permissions, replacing
from unjoin.text import listed, resolve

STYLES = ("sqlalchemy", "django", "dbml", "mermaid")


@dataclass(frozen=True, repr=False)
class Models(Result):
    style: str
    text: str
    edited: Mapping[Path, str] = field(default_factory=dict, metadata=HIDDEN)
    """For a Django app's migration: the app's own files, with its changes made."""

    def write(self, path: str | PathLike[str], *, force: bool = False) -> list[Path]:
        """Write them, and return the files. One that holds anything else is replaced only with `force`.

        A Django app's own files are written if `path` is the only one, or a folder that has them all.
        """
        path = Path(path)
        if self.edited and all(path.resolve() in (own.resolve(), *own.resolve().parents) for own in self.edited):
            return [_save(own, text) for own, text in self.edited.items()]
        if len(self.edited) > 1:
            raise UnjoinError(f"the models are in {listed(self.edited)}; give -o the app's folder")
        if path.is_dir() or not path.parent.is_dir():
            raise UnjoinError(f"{path} is a folder, or is in one that does not exist; give -o a file's path")
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(4096)
            if b"\0" in start:
                raise UnjoinError(f"{path} exists and is not text; give -o another path")
            if start and not force and path.read_bytes() != self.text.encode():
                raise UnjoinError(f"{path} exists; add --force to replace it, or give -o another path")
        return [_save(path, self.text)]


def _save(path: Path, text: str) -> Path:
    with replacing(path) as draft:
        draft.write_bytes(text.encode())
        if path.exists():
            copy_permissions(path, draft)
    return path


def models(engine: Engine, migration: Path | None, style: str | None) -> Models:
    with engine.snapshot():
        migrations = migrations_for(engine, migration) if migration else []
        host = migrations[-1].host if migrations else None
        style = resolve(style or ("django" if host and host.models else STYLES[0]), STYLES, "style", "unjoin models")
        if style == "django" and host and host.models:
            from unjoin.exports.django.editing import edited_files

            latest = {each.path.parent: each for each in migrations if each.host and each.host.models}  # of each app
            edited = {path: text for each in latest.values() for path, text in edited_files(each).items()}
            named = (f"# {path}\n" * (len(edited) > 1) + text for path, text in edited.items())
            return Models(style, "\n\n".join(named), edited)
        schema = schema_of(engine, _finished(engine, migrations), is_whole=style == "sqlalchemy")
    if not schema.tables:
        raise UnjoinError(f"{engine.label} has no tables to write models for; check the database")
    return Models(style, _written(schema, style))


def _written(schema: Schema, style: str) -> str:
    """Each writer is imported when it is wanted, since sqlacodegen takes seconds."""
    if style == "sqlalchemy":
        from unjoin.exports.declarative import declarative_models as write
    elif style == "django":
        from unjoin.exports.django.models import django_models as write
    elif style == "dbml":
        from unjoin.exports.dbml import dbml as write
    else:
        from unjoin.exports.mermaid import mermaid as write
    return write(schema)


def _finished(engine: Engine, migrations: Sequence[Migration]) -> Tables:
    tables = dict(engine.catalog.by_name)
    for migration in migrations:
        if state_of(engine, migration)[0] is not State.FINISHED:
            if missing := [name for name in migration.sources if name not in tables]:
                lacks = f"{engine.label} has no table {listed(missing, 3)}"
                raise UnjoinError(f"{lacks}, which {migration.path} changes; check the database")
            tables = restored(engine, tables, migration.target, migration.path)
    return tables


def schema_of(engine: Engine, tables: Tables, *, is_whole: bool = False) -> Schema:
    """The application's tables and all that they refer to. `is_whole` adds Django's, lest Alembic drop them."""
    catalog = engine.catalog

    def is_wanted(table: Table) -> bool:
        name = table.name
        is_bookkeeping = (table.internal and not table.holds_odd_cells) or name.name.startswith("unjoin_")
        is_frameworks = name.name == "alembic_version" if is_whole else catalog.is_frameworks(name)
        return bool(table.columns) and not is_bookkeeping and not is_frameworks

    wanted = with_parents(tables, (name for name, table in tables.items() if is_wanted(table)))
    return Schema.of({table.name: table for table in wanted}, engine.dialect, _prefixes(engine))


def _prefixes(engine: Engine) -> Iterable[str]:
    """The labels of a Django project's apps, the longest first."""
    history = engine.catalog.by_name.get(TableName("django_migrations"))
    if history is None or "app" not in history.column_names or history.unreadable:
        return ()
    labels = (label for (label,) in engine.query("SELECT DISTINCT app FROM django_migrations"))
    return sorted((f"{label}_" for label in labels), key=lambda prefix: (-len(prefix), prefix))
