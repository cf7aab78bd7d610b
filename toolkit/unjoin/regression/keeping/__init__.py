"""Models kept in the database."""
