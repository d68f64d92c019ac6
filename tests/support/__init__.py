"""Helpers that several test files share."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
ORACLES = REPOSITORY / "tests" / "oracles"
