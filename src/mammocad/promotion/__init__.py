"""The gate, its verdicts, and the history of champions."""
