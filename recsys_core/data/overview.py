"""What the pipeline understood of a log, in figures."""

from pydantic import BaseModel

from recsys_core.data.times import Clock, format_time


class SplitOverview(BaseModel, frozen=True):
    events: int
    positives: int
    first_time: int | None
    last_time: int | None
    new_users: float
    """The share of its events whose user has no training event."""
    new_items: float


class Overview(BaseModel, frozen=True):
    events: int
    users: int
    items: int
    dropped: dict[str, int]
    columns: tuple[str, ...]
    label_rate: float | None
    """None in a log of positives."""
    clock: Clock | None
    first_time: int | None
    last_time: int | None
    history_events: str
    history_mean: float
    """Over all rows and sequences, after the cut to `max_length`."""
    history_empty: float
    history_full: float
    repeat_share: float | None
    """In a log of positives, the share of training events that repeat one of the user's items."""
    split_by: str
    splits: dict[str, SplitOverview]

    @property
    def staleness(self) -> int | None:
        """How far the training events end before the log does, in microseconds."""
        trained = self.splits["train"].last_time
        return None if trained is None or self.last_time is None else self.last_time - trained

    def lines(self) -> list[tuple[str, str]]:
        """Headings and texts, for people."""
        dropped = ", ".join(f"{count:,} ({why})" for why, count in self.dropped.items() if count)
        labels = "all positive; negatives are sampled"
        if self.label_rate is not None:
            labels = f"{self.label_rate:.1%} positive"
        histories = (
            f"{self.history_events} events; mean length {self.history_mean:.1f}, "
            f"{self.history_empty:.0%} empty, {self.history_full:.0%} at max_length"
        )
        return [
            ("Events", f"{self.events:,} of {self.users:,} users and {self.items:,} items"),
            ("Dropped", dropped or "none"),
            ("Time", self._span(self.first_time, self.last_time) or "no time column"),
            ("Labels", labels),
            ("Histories", histories),
            ("Split", f"by {self.split_by}"),
            *((f"  {name}", self._split(name)) for name in self.splits),
        ]

    def _split(self, name: str) -> str:
        split = self.splits[name]
        facts = [f"{split.events:,} events", self._span(split.first_time, split.last_time)]
        if name != "train" and split.events:
            facts.append(f"{split.new_items:.0%} with a new item")
            facts.append(f"{split.new_users:.0%} with a new user" if self.users else "")
        return ", ".join(filter(None, facts))

    def _span(self, first: int | None, last: int | None) -> str:
        if self.clock is None or first is None or last is None:
            return ""
        return f"{format_time(first, self.clock)} to {format_time(last, self.clock)}"
