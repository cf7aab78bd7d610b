"""Linear and logistic regression, fitted where the data is and kept for plain SQL."""
