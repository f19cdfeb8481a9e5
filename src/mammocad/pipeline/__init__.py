"""A module per DVC stage: read, call, write."""
