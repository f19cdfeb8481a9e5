"""What `score --out` writes."""
