"""What a model is made of: its source, its variables as SQL, and the columns of its design matrix."""
