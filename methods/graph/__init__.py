"""Prompts first proposed for graphs."""
