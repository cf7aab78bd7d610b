"""Inclusions between tables, ranked as likely foreign keys."""
