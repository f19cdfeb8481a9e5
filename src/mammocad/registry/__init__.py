"""Tracking, packaging and aliases. Nothing else imports MLflow."""
