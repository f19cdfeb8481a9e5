"""Finding the breast in a picture."""
