"""Prodigy's task graph, and the episodes that train it."""
