"""A trained model as a self-contained MLflow model."""
