"""Segment-based recognition with anti-phoneme models (Gosztolya, Bánhalmi and Tóth, 2009)."""
