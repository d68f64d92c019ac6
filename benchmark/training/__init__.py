"""Everything between a prepared dataset and a score."""
