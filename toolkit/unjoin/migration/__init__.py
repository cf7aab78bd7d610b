"""From a design to scripts and files, and running them."""

from unjoin.migration.applying import Outcome, apply, revert
from unjoin.migration.normalizing import Normalized, normalize
from unjoin.migration.plan import Plan, Skipped, TablePlan, prepare

__all__ = ["Normalized", "Outcome", "Plan", "Skipped", "TablePlan", "apply", "normalize", "prepare", "revert"]
