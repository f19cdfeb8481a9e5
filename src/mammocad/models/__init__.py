"""The model families, and the table that lists them."""
