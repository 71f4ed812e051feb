"""What a log's columns mean, and the fixed names that they go by once parsed.

A parsed table has those of these columns that its recipe gives it:

    user, item    string    ids
    time          int64     microseconds
    label         int8      0 or 1; always 1 in a log of positives
    outcome       string    the label column's own value, such as "4.5" or "buy"; "1" or "0"
                            where it says yes or no; absent in a log of positives
    sequence_S    bool      whether the event belongs to the S-th of `history.sequences`
    feature_F     string (sparse), list<string> (multi) or list<float32> (dense); may be null
    history_S     list<struct<item, feature_F...>>    the S-th history of a prepared sample

Users' column names therefore never reach a query.
"""

from typing import Literal

from pydantic import BaseModel

from recsys_core.data.times import Clock
from recsys_core.recipe.data import Feature, Rule, Sequence, Side

Origin = Literal["log", "items", "users"]
KEYS = {"items": "item", "users": "user"}
"""The column by which each table is joined."""


class Column(BaseModel, frozen=True):
    """A feature, and where its values come from."""

    name: str
    slot: str  # its name once parsed: feature_F, counting item, then user, then context features
    side: Side
    origin: Origin
    feature: Feature


class Schema(BaseModel, frozen=True):
    """All that it takes to parse raw values. A model carries its own, and holds no path."""

    user: str | None
    item: str
    time: str | None
    clock: Clock | None
    label: Rule | None
    history: tuple[str, ...]
    history_separator: str | None = None
    sequences: dict[str, Sequence]
    columns: tuple[Column, ...]
    embeds_user: bool = False
    """Whether the model has vectors for user ids that no feature asked for."""

    @property
    def reads_user(self) -> bool:
        return self.embeds_user or bool(self.slots(origin="users"))

    @property
    def prepared(self) -> bool:
        return bool(self.history)

    @property
    def sequence_slots(self) -> list[str]:
        return [f"sequence_{number}" for number in range(len(self.sequences))]

    def slots(self, side: str | None = None, origin: str | None = None) -> list[str]:
        """The parsed names of the features, or of those on one side or of one origin."""
        return [
            c.slot for c in self.columns if side in (None, c.side) and origin in (None, c.origin)
        ]

    @property
    def required_columns(self) -> list[str]:
        """The user's columns that every file of the log must have."""
        rules = [rule.column for rule in (self.label, *self.sequences.values()) if rule]
        parallel = [name for column in self.columns for name in column.feature.history]
        named = [self.user, self.item, self.time, *rules, *self.history, *parallel]
        return [name for name in dict.fromkeys(named) if name]

    @property
    def log_columns(self) -> list[str]:
        """Those, and the features that come from the log."""
        features = [column.name for column in self.columns if column.origin == "log"]
        return list(dict.fromkeys([*self.required_columns, *features]))
