"""Dependencies that would hold but for a few rows."""
