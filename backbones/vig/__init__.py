"""Pyramid ViG (Han et al., 2022)."""
