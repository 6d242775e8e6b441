"""The test runner behind scripts/test."""

from pathlib import Path

REPO = Path(__file__).resolve().parents[3]


class UsageError(Exception):
    """A bad argument, or a bad header in a test file."""
