"""One folder for each format, as its own code wrote it."""

from pathlib import Path

STORED = Path(__file__).parent
