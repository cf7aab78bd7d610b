"""From dependencies to a design: splits, keys and names."""

from unjoin.planning.design import Design, Designs
from unjoin.planning.guidance import BrokenAssumption
from unjoin.planning.planner import Planner, design_tables
from unjoin.planning.steering import Steering

__all__ = ["BrokenAssumption", "Design", "Designs", "Planner", "Steering", "design_tables"]
