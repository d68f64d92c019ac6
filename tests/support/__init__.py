"""Helpers that several test files share."""

from pathlib import Path

ORACLES = Path(__file__).parent.parent / "oracles"
