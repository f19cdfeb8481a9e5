"""Tracking, packaging, gating and promotion: the only importer of MLflow."""
