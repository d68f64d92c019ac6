"""Figures for a paper. Matplotlib is imported only when one is drawn."""
