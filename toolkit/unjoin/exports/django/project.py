"""A Django app, as its own project describes it."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from unjoin.engines import Engine
from unjoin.errors import UnjoinError, import_extra
from unjoin.planning.steering import Clock, KeyStyle, Steering
from unjoin.schema import Catalog, TableName
from unjoin.storage.scratch import Scratch

_PROBE = Path(__file__).with_name("probe.py")


@dataclass(frozen=True)
class App:
    given: Path
    facts: dict[str, Any]
    """See `probe.description`."""

    @classmethod
    def at(cls, folder: Path) -> Self:
        import_extra("django", "django", "--style django")
        if not folder.is_dir():
            raise UnjoinError(f"{folder} is not a folder; give -o the folder of a Django app")
        if (facts := ask(folder)) is None:
            raise UnjoinError(f"{folder} is not the folder of an installed Django app; check it against INSTALLED_APPS")
        return cls(folder, facts)

    @property
    def label(self) -> str:
        return str(self.facts["label"])

    @cached_property
    def leaves(self) -> dict[str, list[str]]:
        """The last migrations of each app."""
        found: dict[str, list[str]] = {}
        for label, name in self.facts["leaves"]:
            found.setdefault(label, []).append(name)
        return found

    @property
    def last(self) -> str:
        own = self.leaves.get(self.label, [])
        if len(own) != 1:
            problem = f"{len(own)} last migrations; join them with" if own else "no migrations; run"
            raise UnjoinError(
                f"the app {self.label} has {problem} manage.py makemigrations {'--merge' if own else self.label}"
            )
        return own[0]

    @property
    def history(self) -> Path:
        """The folder of its migrations, by a path from the one that the user gave."""
        assert self.last
        return Path(os.path.normpath(self.given / os.path.relpath(self.facts["history"], self.given.resolve())))

    def models(self, catalog: Catalog) -> dict[TableName, dict[str, Any]]:
        """Those of every app, by their tables. Of several with one table, that which manages it."""
        known = {name.quoted: name for name in catalog.by_name}
        own = sorted((each for each in self.facts["models"] if each["has_table"]), key=lambda each: each["is_managed"])
        found = ((known.get(f'''"{each["table"].strip('"')}"'''), each) for each in own)
        return {name: each for name, each in found if name}

    def steered(self, steering: Steering, catalog: Catalog) -> Steering:
        """For the tables that its migrations manage. Unless the user has chosen, new ones get surrogate keys."""
        models = self.models(catalog).items()
        own = {name: each for name, each in models if each["label"] == self.label and each["is_managed"]}
        if not own:
            raise UnjoinError(
                f"{catalog.label} has no table of the app {self.label}; check it, and run manage.py migrate"
            )
        clock, keys = Clock(**self.facts["clock"]), steering.keys or KeyStyle.SURROGATE
        fields = ((name, field) for name, model in own.items() for field in model["fields"])
        validated = {
            (name, each["column"]) for name, each in fields if {"choices", "validators"} & {*each["arguments"]}
        }
        return replace(steering, scope=frozenset(own), keys=keys, clock=clock, validated=frozenset(validated))

    def require_current(self, engine: Engine) -> None:
        """Models, migrations and database must agree, since the new migrations follow from all three."""
        last = self.last
        if self.facts["is_behind"]:
            raise UnjoinError(
                f"the models of {self.label} differ from its migrations; run manage.py makemigrations and migrate first"
            )
        has_history = TableName("django_migrations") in engine.catalog.by_name
        applied = set(engine.query("SELECT app, name FROM django_migrations")) if has_history else set()
        if applied.isdisjoint((self.label, name) for name in (last, *self.facts["replaced"][-1:])):
            raise UnjoinError(f"{engine.label} lacks the migration {self.label}.{last}; run manage.py migrate first")


def ask(folder: Path, **more: object) -> Any:
    """Django can be set up only once in a process, and only the project's manage.py knows its settings."""
    here = folder.resolve()
    manager = next((path for each in (here, *here.parents) if (path := each / "manage.py").is_file()), None)
    if manager is None and "DJANGO_SETTINGS_MODULE" not in os.environ:
        raise UnjoinError(
            f"there is no manage.py at or above {folder}; name a Django app, or set DJANGO_SETTINGS_MODULE"
        )
    program = [str(manager)] if manager else ["-m", "django"]
    with Scratch() as scratch:
        (note := scratch / "question.json").write_text(json.dumps({"folder": str(here), **more}), encoding="utf-8")
        call = f"import runpy; runpy.run_path({str(_PROBE)!r})['answer']({str(note)!r})"
        done = subprocess.run(
            [sys.executable, *program, "shell", "-c", call],
            cwd=manager and manager.parent,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        reply = json.loads(note.read_text(encoding="utf-8"))
    if "answer" not in reply:
        reason = ["it said nothing", *done.stderr.decode(errors="replace").strip().splitlines()][-1]
        raise UnjoinError(
            f"the Django project of {folder} cannot be loaded ({reason}); "
            "install unjoin in the project's environment, and see that manage.py check passes"
        )
    return reply["answer"]
