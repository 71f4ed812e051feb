"""What stands between the cells of delimited text."""

import csv
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from recsys_core.data.files import rows
from recsys_core.recipe.data import Source

SEPARATORS = ("\t", "\x01", "::", ";", ",", "|", " ")
_STAND_IN = "\x1f"  # for a separator of several characters, which neither parser takes

csv.field_size_limit(max(csv.field_size_limit(), rows.MAX_LINE + 1))


@dataclass(frozen=True)
class Dialect:
    separator: str

    @cached_property
    def mark(self) -> str:
        return self.separator if self.is_plain else _STAND_IN

    @cached_property
    def is_plain(self) -> bool:
        return len(self.separator.encode()) == 1

    def marked(self, text: str) -> str:
        return text if self.is_plain else text.replace(self.separator, _STAND_IN)

    def cells(self, record: str, quoted: bool = True, strict: bool = False) -> list[str]:
        if not quoted or ('"' not in record and self.mark != " "):
            return self.marked(record).removesuffix("\n").split(self.mark)
        lines = [self.marked(record)]
        return next(csv.reader(lines, delimiter=self.mark, skipinitialspace=True, strict=strict))


def find_dialect(head: list[str], source: Source, expected: Collection[str]) -> Dialect:
    """The separator that shows the expected names, or else cuts the most lines alike."""
    if source.separator:
        return Dialect(source.separator.replace(r"\t", "\t"))

    def merit(dialect: Dialect) -> tuple[int, float]:
        split = [dialect.cells(line) for line in head if dialect.separator in line]
        widths = Counter(len(row) for row in split if len(row) > 1)
        alike = widths[len(source.columns)] if source.columns else max(widths.values(), default=0)
        names = max((rows.named(row, expected) for row in split if expected), default=0)
        # Spaces turn up in titles and times, so they separate only where nothing else does.
        return (names, alike) if dialect.separator != " " else (names, min(alike, 0.5))

    return max(map(Dialect, SEPARATORS), key=merit)
