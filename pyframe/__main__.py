"""`python -m pyframe`."""

from pyframe.cli import main

main()
