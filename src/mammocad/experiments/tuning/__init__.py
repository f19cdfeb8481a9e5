"""Searches for a model's settings."""
