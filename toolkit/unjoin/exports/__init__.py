"""What an application takes from a catalog or a migration: models, diagrams, and Alembic's and Django's migrations."""
