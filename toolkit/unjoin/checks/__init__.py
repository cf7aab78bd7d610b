"""Generated SQL that proves things on whole tables: dependency tests and row-for-row comparison."""

from unjoin.checks.comparison import Comparison, Verification, compare_parts, compare_tables
from unjoin.checks.dependency import CheckResult, check

__all__ = ["CheckResult", "Comparison", "Verification", "check", "compare_parts", "compare_tables"]
