"""Plumbing that any layer may use. Nothing here is public."""
