"""The recipe's sections that decide what is trained, and how."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from recsys_core.recipe.section import Section

Activation = Literal["relu", "prelu", "dice", "sigmoid"]
Cell = Literal["augru", "agru", "aigru", "gru"]
Signal = Literal["labels", "recency", "summaries", "counters"]


class Model(Section):
    """One network to train. A kind alone stands for `{kind: ...}`."""

    kind: Literal["pooling", "din", "dien"]
    """How the history becomes an interest."""
    name: str = Field("", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    """Tells two models of one kind apart. Left out, the kind."""

    @model_validator(mode="before")
    @classmethod
    def _from_kind(cls, value: Any) -> Any:
        options = {"kind": value} if isinstance(value, str) else value
        if isinstance(options, dict) and "kind" in options:
            return {"name": options["kind"], **options}
        return options


class Training(Section):
    """How the networks are fitted."""

    seed: int = Field(0, ge=0)
    """Seeds the weights, the order of batches and the training negatives."""
    epochs: PositiveInt = 20
    """The most passes over the training rows."""
    batch_size: PositiveInt = 1024
    """Samples per step."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`cpu`, `cuda`, or `auto` for CUDA where there is one."""
    warm_start: bool = False
    """Start from the champion, where its recipe is this one."""
