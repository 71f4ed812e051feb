"""The recipe's sections that decide what the dataset holds."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from recsys_core.recipe.section import Duration, Section

MAX_HISTORY = 2000

Kind = Literal["sparse", "dense", "multi"]
Side = Literal["item", "user", "context"]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Source(Section):
    """Where a table is and how it is spelt."""

    path: str
    """A file, folder, glob or URL, relative to the recipe."""
    columns: tuple[str, ...] | None = None
    """The column names of a file with no header."""
    separator: str | None = Field(None, min_length=1)
    """What stands between cells, where the file does not make it plain."""
    encoding: str = "utf-8"
    """The text encoding, such as `latin-1`."""
    sheet: str | None = None
    """The sheet of an xlsx workbook, where several have the columns."""

    @field_validator("separator")
    @classmethod
    def _can_separate(cls, separator: str | None) -> str | None:
        if set(separator or "") & set('"\r\n\0'):
            raise ValueError("cannot hold a quote or a line break")
        return separator

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str) -> str:
        try:
            "a".encode(encoding)
        except LookupError:
            raise ValueError(f"{encoding!r} is no encoding; try utf-8, latin-1 or utf-16") from None
        return encoding


class Lookup(Source):
    """A table of item or user attributes."""

    key: str
    """The column that holds the id."""


class Rule(Section):
    """Picks out events by one column. With a column alone, that column says yes or no."""

    column: str
    """The log's column to look at."""
    at_least: float | None = None
    """Events whose number is at least this."""
    values: Names | None = None
    """Events whose value is one of these."""

    @model_validator(mode="after")
    def _one_test(self) -> Self:
        if self.at_least is not None and self.values is not None:
            raise ValueError("give `at_least` or `values`, not both")
        return self


class Data(Source):
    """The log and the meaning of its columns."""

    time_format: str | None = None
    """A `strptime` pattern, `ordinal` or `spreadsheet`, only where times are ambiguous."""
    user: str | None = None
    """The column of user ids."""
    item: str
    """The column of item ids."""
    time: str | None = None
    """The column of event times."""
    label: Rule | None = None
    """Which events are positive. Left out, all are, and negatives are sampled."""
    history: Names = ()
    """For prepared samples, the column of past item ids, or one per behaviour sequence."""
    history_separator: str | None = Field(None, min_length=1)
    """What stands between the ids of a history, if not `,`, `|`, `;` or a space."""
    items: Lookup | None = None
    """A table of item attributes."""
    users: Lookup | None = None
    """A table of user attributes."""
    window: Duration | None = None
    """Keep only this last stretch of the log, such as `90d`."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.history and not (self.user and self.time):
            raise ValueError("name the columns `user` and `time`, or `history`")
        if self.users and not self.user:
            raise ValueError("a `users` table needs the log's `user` column")
        if self.window and not self.time:
            raise ValueError("a `window` needs the log's `time` column")
        return self


class Feature(Section):
    """One more column for the models to read. A kind alone stands for `{kind: ...}`."""

    kind: Kind
    """`sparse` for an id, `dense` for a number or vector, `multi` for several ids."""
    separator: str | None = Field(None, min_length=1)
    """What stands between the values of a `multi` or a vector, where they are text."""
    dimension: int = Field(1, ge=1, le=4096)
    """The length of a `dense` vector."""
    history: Names = ()
    """For prepared samples, the column of this item feature beside each `data.history`."""

    @model_validator(mode="before")
    @classmethod
    def _from_kind(cls, value: Any) -> Any:
        return {"kind": value} if isinstance(value, str) else value


class Features(Section):
    """Columns of the log or of the joined tables, by name."""

    item: dict[str, Feature] = Field(default_factory=dict)
    """What describes an item. These follow the history."""
    user: dict[str, Feature] = Field(default_factory=dict)
    """What describes a user. Name the user column here to embed the id itself."""
    context: dict[str, Feature] = Field(default_factory=dict)
    """What describes the moment, such as the device."""


class Sequence(Rule):
    """The events that make up one behaviour sequence."""

    max_length: int | None = Field(None, ge=1, le=MAX_HISTORY)
    """This sequence's own length, in place of `history.max_length`."""


class History(Section):
    """What a row knows of its user's past."""

    max_length: int = Field(50, ge=1, le=MAX_HISTORY)
    """How many of the newest earlier events a history keeps."""
    events: Literal["all", "positive"] | None = None
    """Which events count. Left out, `positive` where under a fifth of the labels are, unless
    there are `sequences`."""
    delay: Duration = "0s"
    """How long an event takes to reach serving; newer ones stay out of histories."""
    sequences: dict[str, Sequence] = Field(default_factory=dict)
    """Several behaviour sequences by name, each with its own attention, in place of one."""
    group_size: int = Field(8, ge=1, le=512)
    """How many neighbouring training rows share one history. 1 gives exact windows, slowly."""


class Split(Section):
    """Which rows are held out."""

    by: Literal["time", "last", "user", "rows"] | None = None
    """`time`, each user's `last` events, by `user`, or `rows` in file order. Left out, `time`,
    or `rows` where there is no time."""
    valid: float | Duration | None = Field(None, union_mode="left_to_right")
    """A share, a number of events or a duration. Left out, a tenth, up to 100,000 events."""
    test: float | Duration | None = Field(None, union_mode="left_to_right")
    """Likewise. With 0, a run reports validation figures and promotes nothing."""

    @field_validator("valid", "test")
    @classmethod
    def _not_negative(cls, size: float | str | None) -> float | str | None:
        if isinstance(size, float) and size < 0:
            raise ValueError("a size cannot be negative")
        return size


class Negatives(Section):
    """How a log of positives gets its negatives."""

    per_positive: int = Field(1, ge=1, le=100)
    """Negatives drawn for each event."""
    sampling: Literal["popular", "uniform"] = "popular"
    """By recent popularity, or every item alike."""


class Vocabularies(Section):
    """Which ids get a vector of their own."""

    min_count: PositiveInt = 1
    """Ids seen less often than this in training count as unknown."""
    min_user_count: int = Field(30, ge=0)
    """Where histories hold a labelled log's positives alone, users with this many training events
    get a vector, and rows to be scored need the user column. 0 for neither."""
    max_size: PositiveInt = 2_000_000
    """The most ids per feature. Where there are more, the rest share hashed rows."""
