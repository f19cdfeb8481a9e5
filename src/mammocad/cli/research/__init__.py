"""The commands that reproduce the project's own figures and model."""
