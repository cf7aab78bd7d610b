"""The order of a migration's operations. Each is written once, for every engine and kind of change that it suits."""

from unjoin.migration.schedule.base import Schedule
from unjoin.migration.schedule.beside import Beside
from unjoin.migration.schedule.copying import Copying
from unjoin.migration.schedule.in_place import InPlace
from unjoin.migration.schedule.online import Online
from unjoin.migration.stages import Life

__all__ = ["Beside", "Copying", "InPlace", "Online", "schedule_of"]


def schedule_of(life: Life) -> Schedule:
    """On an engine with transactions."""
    return Online(life) if life.ddl.alters else InPlace(life)
