"""Every minimal key and FD, and a cover of the MVDs."""
