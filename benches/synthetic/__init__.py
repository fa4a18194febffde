"""Synthetic speech for `synthetic_voices.py`: the voices, and the texts that they read."""
