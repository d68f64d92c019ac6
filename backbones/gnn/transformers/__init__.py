"""Graph transformers, in which all nodes of a graph attend to each other."""
