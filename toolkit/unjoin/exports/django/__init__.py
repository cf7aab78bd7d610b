"""Django's models and migrations. Only `probe` imports Django, and it runs in the project's own process."""
