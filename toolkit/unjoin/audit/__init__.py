"""A review of a database's design, from its catalog and its rows. Each rule is one module of `rules`."""
