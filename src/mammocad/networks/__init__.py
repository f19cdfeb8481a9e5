"""The curriculum and dense networks. They run from arrays alone."""
