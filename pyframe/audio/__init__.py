"""Recordings in, mono samples at 16 kHz out, and their preparation for a feature."""
