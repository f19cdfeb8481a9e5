"""The typed form of params.yaml, a module per section."""
