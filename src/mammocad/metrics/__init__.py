"""Matching, FROC, ROC and the bootstrap."""
