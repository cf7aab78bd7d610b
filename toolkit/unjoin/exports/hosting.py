"""What Alembic's and Django's migrations have in common: two files, with the plan beside them."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unjoin.documents import dumps
from unjoin.errors import UnjoinError
from unjoin.migration import folders
from unjoin.migration.folders import HOSTED, Host, Migration
from unjoin.migration.moved_columns import MovedColumn
from unjoin.migration.stages import Life
from unjoin.migration.status import is_finished
from unjoin.schema import Catalog
from unjoin.storage.scratch import Scratch
from unjoin.text import listed, printable


@dataclass(frozen=True)
class Draft:
    folder: Path
    files: Mapping[str, str]
    host: Host
    moved_columns: Sequence[MovedColumn]

    def write(self, name: str, plan: Mapping[str, Any]) -> Path:
        """All three files or none. Returns the one that applies."""
        self.folder.mkdir(parents=True, exist_ok=True)
        taken = (path.name.partition("_")[0] for path in self.folder.glob(f"[0-9]*{HOSTED}"))
        number = max((int(each) for each in taken if each.isdecimal()), default=0) + 1
        document = {**plan, "migration": plan["migration"] | {"moved": self.moved_columns, "host": self.host}}
        files = {**self.files, f"{number:04}_{name}{HOSTED}": dumps(document)}
        if there := [file for file in files if (self.folder / file).exists()]:
            raise UnjoinError(f"{self.folder / there[0]} exists; remove it, or give another --title")
        with Scratch(self.folder) as scratch:
            for file, text in files.items():
                (scratch / file).write_bytes(text.encode())
            for file in reversed(files):
                (scratch / file).rename(self.folder / file)
        return self.folder / self.host.files[0]


def require_none_pending(place: Path, catalog: Catalog, life: Life) -> None:
    """The tool would run an earlier migration of the same tables first, and this one was planned without it."""
    ours = {*(change.source.name for change in life.changes), *life.created}

    def is_in_the_way(earlier: Migration) -> bool:
        return not ours.isdisjoint({*earlier.sources, *earlier.new_tables}) and not is_finished(catalog, earlier)

    for earlier in filter(is_in_the_way, folders.hosted(place)):
        assert earlier.host
        files = (earlier.path.with_name(file) for file in (*earlier.host.files, earlier.path.name))
        raise UnjoinError(
            f"{earlier.name} changes the same tables and is not finished in {catalog.label}; "
            f"finish it and plan again, or remove {listed(files)}"
        )


def about(verb: str, name: str, life: Life, moved_columns: Sequence[MovedColumn]) -> str:
    """A file's docstring."""
    sources = listed(life.sources, 8)
    if verb == "finish":
        what = (
            f"It proves again that no row of {sources} would change, then drops what has moved and declares the keys."
        )
    elif life.ddl.follows:
        what = f"It builds the new tables. Triggers keep them following {sources}, which works as before."
    else:
        what = f"It makes the whole change to {sources}, and leaves each old name on a read-only view."
    lines = [
        f"{verb.capitalize()} {name.replace('_', ' ')}",
        "",
        *textwrap.wrap(printable(f"Written by unjoin. {what}"), 84),
    ]
    if moved_columns and verb == "finish":
        lines += ["", "The code must first change where it uses these columns. unjoin status gives the joins.", ""]
        lines += (
            printable(
                f"    {each.source}.{each.column}: {each.attribute + each.retyped if each.attribute else each.place}"
            )
            for each in moved_columns
        )
    return "\n".join(lines) + "\n"
