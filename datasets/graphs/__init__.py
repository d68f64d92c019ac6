"""Graphs whose nodes have plain feature vectors."""
