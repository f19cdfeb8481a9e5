"""Cross-validation, tuning and paired comparison, for any model."""
