"""Lesions as data sets draw them."""
