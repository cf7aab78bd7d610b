"""Files other than databases: outputs, scratch folders and unjoin.toml."""
