"""From changes to operations, scripts and files, and running them."""

from unjoin.migration.applying import Outcome, apply, finish, revert
from unjoin.migration.normalizing import Normalized, normalize
from unjoin.migration.plan import Plan, TablePlan, prepare
from unjoin.migration.status import State, Status

__all__ = [
    "Normalized",
    "Outcome",
    "Plan",
    "State",
    "Status",
    "TablePlan",
    "apply",
    "finish",
    "normalize",
    "prepare",
    "revert",
]
