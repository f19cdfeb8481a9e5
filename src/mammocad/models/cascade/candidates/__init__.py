"""Finding candidate masses."""
