"""Benchmark suites: TOML files of corpora, splits, protocols and systems, and the code that runs them."""
