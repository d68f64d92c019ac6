"""Run records, and the tables derived from them. Nothing here imports torch."""
