"""The whole recipe, and the checks that span its sections."""

from typing import Self

from pydantic import Field, model_validator

from recsys_core.recipe.data import Data, Features, History, Negatives, Split, Vocabularies
from recsys_core.recipe.modelling import Model, Training
from recsys_core.recipe.operations import Cluster, Gate, Retention
from recsys_core.recipe.section import Section


class Recipe(Section):
    """Everything that one retraining job needs to know."""

    name: str = Field(pattern=r"^\w[\w.-]{0,99}$")
    """The MLflow experiment and registered model."""
    data: Data
    features: Features = Features()
    history: History = History()
    split: Split = Split()
    negatives: Negatives = Negatives()
    vocabularies: Vocabularies = Vocabularies()
    models: tuple[Model, ...] = Field((Model(kind="din"), Model(kind="dien")), min_length=1)
    training: Training = Training()
    gate: Gate = Gate()
    retention: Retention = Retention()
    cluster: Cluster = Cluster()

    @property
    def split_by(self) -> str:
        return self.split.by or ("time" if self.data.time else "rows")

    @model_validator(mode="after")
    def _distinct_models(self) -> Self:
        names = [model.name for model in self.models]
        if len(set(names)) < len(names):
            raise ValueError("models: give each model of one kind a `name` of its own")
        return self

    @model_validator(mode="after")
    def _split_has_its_columns(self) -> Self:
        needs = {"time": ["time"], "last": ["user", "time"], "user": ["user"], "rows": []}
        for role in needs[self.split_by]:
            if getattr(self.data, role) is None:
                raise ValueError(f"split.by: `{self.split_by}` needs data.{role}")
        sizes = (self.split.valid, self.split.test)
        if self.split_by != "time" and any(isinstance(size, str) for size in sizes):
            raise ValueError("split: a duration needs `by: time`")
        if self.split.valid == 0:
            raise ValueError("split.valid: cannot be 0, because validation picks the epoch")
        return self

    @model_validator(mode="after")
    def _features_fit_the_data(self) -> Self:
        sides = [self.features.item, self.features.user, self.features.context]
        names = [name for side in sides for name in side]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"features: {name!r} is listed twice")
            if self.data.label and name.casefold() == self.data.label.column.casefold():
                raise ValueError(f"features: {name!r} is the label; remove it")
            if name.casefold() == self.data.item.casefold():
                raise ValueError(f"features: {name!r} is the item id, which is always used")
            if self.data.time and name.casefold() == self.data.time.casefold():
                raise ValueError(f"features: {name!r} is the time, which histories already use")
        for name, feature in self.features.item.items():
            if feature.history and len(feature.history) != len(self.data.history):
                raise ValueError(f"features.item.{name}.history: name one column per data.history")
        if self.data.history and self.history.sequences:
            raise ValueError("history.sequences: for prepared samples, list data.history columns")
        return self
