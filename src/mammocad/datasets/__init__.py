"""Data set layouts, splits and phantoms."""
