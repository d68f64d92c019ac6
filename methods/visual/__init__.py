"""Prompts first proposed for images."""
