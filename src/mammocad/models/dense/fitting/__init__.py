"""How the dense model learns. Scoring imports nothing from here."""
