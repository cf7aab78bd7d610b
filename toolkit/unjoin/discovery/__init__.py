"""From an integer-coded table to its keys, FDs, MVDs and near misses, with their evidence."""
