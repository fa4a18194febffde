"""Runs a job over a corpus: on threads or a Dask cluster, with a journal to resume from."""
