"""Delimited text as people save it, whatever its rows describe."""
