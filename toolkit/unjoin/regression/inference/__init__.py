"""How sure each coefficient is, and how well a model fits."""
