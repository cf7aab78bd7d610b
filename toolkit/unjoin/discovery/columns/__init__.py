"""What a column is by itself: its shape, and whether it is constant, copied, computed or a surrogate."""
