"""Describing a candidate to the SVMs."""
