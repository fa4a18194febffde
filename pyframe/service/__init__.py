"""The HTTP service of `pyframe serve`. It needs the extra `serve`."""
