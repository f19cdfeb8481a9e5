"""The multi-scale curriculum CNN of Lotter, Sorensen and Cox (2017)."""
