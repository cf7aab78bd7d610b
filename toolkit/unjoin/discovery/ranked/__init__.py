"""The keys, FDs and MVDs that have evidence, found without the complete set."""
