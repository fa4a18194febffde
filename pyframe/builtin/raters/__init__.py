"""The built-in rater."""
