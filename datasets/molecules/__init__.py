"""Molecules from tables of SMILES. Worker processes import this package, so it imports nothing itself."""
