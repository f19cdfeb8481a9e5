"""Which images are of the same woman."""
