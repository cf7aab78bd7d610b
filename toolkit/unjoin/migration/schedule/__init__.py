"""The order of a migration's operations. Each is written once, for every engine and kind of change that it suits."""

from unjoin.migration.schedule.beside import Beside
from unjoin.migration.schedule.copying import Copying
from unjoin.migration.schedule.in_place import InPlace
from unjoin.migration.schedule.online import Online

__all__ = ["Beside", "Copying", "InPlace", "Online"]
