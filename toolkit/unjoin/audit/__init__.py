"""A review of a schema and its rows, one rule a module."""
