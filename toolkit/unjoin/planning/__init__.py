"""From dependencies to a design: splits, keys and names."""
