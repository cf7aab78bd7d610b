"""Write each fixture's migration again, for each engine: `python migrations/build.py`."""

import shutil
from pathlib import Path

import unjoin

MIGRATIONS = Path(__file__).parent


def write_migrations(folder):
    for fixture in ("garden", "shop"):
        for engine in ("sqlite", "duckdb"):
            target = folder / f"{fixture}-{engine}"
            shutil.rmtree(target, ignore_errors=True)
            with unjoin.connect(MIGRATIONS.parent / "fixtures" / f"{fixture}.{engine}") as db:
                db.plan().write(target)


if __name__ == "__main__":
    write_migrations(MIGRATIONS)
