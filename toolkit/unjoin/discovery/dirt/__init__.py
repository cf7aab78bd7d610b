"""Odd cells: those that keep a dependency from holding, and look like mistakes rather than facts."""
