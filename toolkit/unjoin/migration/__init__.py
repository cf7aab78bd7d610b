"""From a design to scripts and files, and running them."""
