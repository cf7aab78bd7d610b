"""A model applied to rows: predictions, costs and plots."""
