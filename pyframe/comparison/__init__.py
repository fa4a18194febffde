"""Ranks scorers on one set of features, alignments and splits. `tasks.compare` is the entry point."""
