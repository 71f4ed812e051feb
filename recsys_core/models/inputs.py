"""The sizes of what a network reads, which the data decides."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Field:
    """The item id, or one feature."""

    slot: str
    name: str
    of_item: bool
    """Whether past events have it too. Any other field goes straight to the tower."""
    codes: int = 0
    """The size of its vocabulary, if it holds ids."""
    numbers: int = 0
    """Its width, if it is dense."""


@dataclass(frozen=True)
class Inputs:
    fields: tuple[Field, ...]
    sequences: int
    outcomes: int
    """How many codes a past event's outcome has; 0 where that is not read."""
    pair_signals: int
    row_signals: int
    """The width of the counters and summaries that go straight to the tower."""

    @property
    def item_fields(self) -> list[Field]:
        return [field for field in self.fields if field.of_item]
