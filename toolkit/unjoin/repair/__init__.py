"""Mistyped cells, found with no rules given, as a script to review or a mended copy of a file."""
