"""What the routes take and give, and the limits on it."""

from typing import Annotated, Any, Self

import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from recsys_core.data import frames
from recsys_core.errors import BadInput
from recsys_core.predictor import Predictor, best_first

MAX_BODY_BYTES = 32_000_000
MAX_ROWS = 10_000
MAX_EXPLAINED = 100

Records = Annotated[list[dict[str, Any]], Field(max_length=MAX_ROWS, fail_fast=True)]
Cells = Annotated[list[Any], Field(max_length=MAX_ROWS)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def read(cls, body: bytes) -> Self:
        try:
            return cls.model_validate_json(body)
        except ValidationError as error:
            faults = error.errors(include_url=False, include_input=False)[:3]
            raise BadInput("; ".join(map(_described, faults))) from None


def _described(fault: ErrorDetails) -> str:
    place = ".".join(map(str, fault["loc"])) or "the body"
    return f"{place:.200}: {fault['msg'].removeprefix('Value error, ')}"


class Split(Body):
    columns: list[str] = Field(fail_fast=True)
    data: list[list[Any]] = Field(max_length=MAX_ROWS, fail_fast=True)
    index: Any = None

    def table(self, wanted: list[str]) -> pa.Table:
        for row, cells in enumerate(self.data):
            if len(cells) != len(self.columns):
                raise BadInput(
                    f"row {row:,} has {len(cells)} cells for {len(self.columns)} columns"
                )
        columns = zip(self.columns, zip(*self.data, strict=True), strict=False)
        return frames.from_columns(columns, len(self.data), wanted)


class Invocation(Body):
    """Rows in one of MLflow's JSON forms."""

    dataframe_split: Split | None = None
    dataframe_records: Records | None = None
    instances: Records | None = None
    inputs: Records | dict[str, Cells] | None = None
    params: dict[str, Any] | None = Field(None, description="Accepted, and not used.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if len(self._given) != 1:
            raise ValueError("give one of dataframe_split, dataframe_records, instances and inputs")
        return self

    @property
    def _given(self) -> list[Any]:
        forms = self.dataframe_split, self.dataframe_records, self.instances, self.inputs
        return [form for form in forms if form is not None]

    def answer(self, predictor: Predictor) -> dict[str, Any]:
        scores = predictor.scores(self._table(predictor.columns))
        return {"predictions": [{"score": score} for score in scores.tolist()]}

    def _table(self, wanted: list[str]) -> pa.Table:
        (rows,) = self._given
        if isinstance(rows, Split):
            return rows.table(wanted)
        if isinstance(rows, dict):
            return frames.from_columns(rows.items(), len(next(iter(rows.values()), ())), wanted)
        return frames.from_records(rows, wanted)


class Ranking(Body):
    """One history and many candidates."""

    row: dict[str, Any] = Field(
        description="What the candidates share: the `hist_` lists, the time, user and context."
    )
    candidates: Cells = Field(
        description="Item ids, or objects that hold an id and the item's features in the log."
    )
    top_k: int | None = Field(None, ge=1, description="How many to return. Left out, all.")
    explain: bool = Field(False, description="Add each past event's attention weight.")

    @model_validator(mode="after")
    def _few_explained(self) -> Self:
        if self.explain and min(self.top_k or MAX_ROWS, len(self.candidates)) > MAX_EXPLAINED:
            raise ValueError(f"`explain` needs a top_k of at most {MAX_EXPLAINED}")
        return self

    def answer(self, predictor: Predictor) -> dict[str, Any]:
        raw, shared = predictor.candidate_rows(self.row, self.candidates)
        scores = predictor.scores(raw, shared)
        best = best_first(scores, self.top_k)
        ranking = [
            {"index": place, "candidate": self.candidates[place], "score": score}
            for place, score in zip(best.tolist(), scores[best].tolist(), strict=True)
        ]
        if self.explain:
            ranking = [each | {"attention": []} for each in ranking]
            for line in predictor.attention(raw.take(best), shared).to_pylist():
                ranking[line.pop("row")]["attention"].append(line)
        return {"ranking": ranking}


class Reply(BaseModel):
    model_version: int


class Prediction(BaseModel):
    score: float


class Predictions(Reply):
    predictions: list[Prediction]


class Ranked(Prediction):
    index: int = Field(description="The candidate's place in the request.")
    candidate: Any
    attention: list[dict[str, Any]] | None = None


class Rankings(Reply):
    ranking: list[Ranked] = Field(description="Best first.")


class Health(Reply):
    name: str
    columns: list[str]
    problem: str | None = Field(description="Why the champion may not be the one in service.")


class Refusal(Reply):
    message: str
