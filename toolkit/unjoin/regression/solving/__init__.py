"""The coefficients that fit a sample best."""
