"""The recipe's sections that decide what is trained, and how."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from recsys_core.recipe.section import Section

Activation = Literal["relu", "prelu", "dice", "sigmoid"]
Size = Annotated[int, Field(ge=1, le=4096)]
Cell = Literal["augru", "agru", "aigru", "gru"]
Signal = Literal["labels", "recency", "summaries", "counters"]


class Model(Section):
    """One network to train. A kind alone stands for `{kind: ...}`."""

    kind: Literal["pooling", "din", "dien"]
    """How the history becomes an interest."""
    name: str = Field("", pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")
    """Tells two models of one kind apart. Left out, the kind."""
    embedding_size: Size = 24
    """The length of an item's vector."""
    feature_size: Size = 8
    """The length of a feature's vector."""
    embedding_sizes: dict[str, Size] = Field(default_factory=dict)
    """Lengths for single features, by column name."""
    history_tables: Literal["shared", "separate"] = "shared"
    """Whether past events use the candidate's embedding tables, or each sequence has its own."""
    signals: tuple[Signal, ...] = ("labels", "recency", "summaries", "counters")
    """What the network reads beyond ids and features. The papers' models read none of them."""
    attention: Literal["mlp", "bilinear"] | None = None
    """DIN's activation unit, or `h W q`. Left out, `mlp` for DIN and `bilinear` for DIEN."""
    attention_layers: tuple[Size, ...] = Field((16,), min_length=1)
    """The activation unit's hidden sizes."""
    attention_activation: Activation = "relu"
    """The activation unit's nonlinearity."""
    softmax: bool = True
    """Whether attention weights add up to 1."""
    product: bool = True
    """Whether the tower also takes `interest * candidate`."""
    tower: tuple[Size, ...] = Field((192, 64), min_length=1)
    """The tower's hidden sizes."""
    activation: Activation = "relu"
    """The tower's nonlinearity."""
    cell: Cell = "augru"
    """DIEN's interest evolution."""
    auxiliary: Literal["next", "label", "none"] = "next"
    """DIEN's auxiliary loss: tell the next event from a sampled one, or each event's label."""
    alpha: NonNegativeFloat = 0.1
    """The auxiliary loss's weight."""
    max_norm: PositiveFloat | None = None
    """A cap on the norm of each embedding of an item."""
    id_dropout: float = Field(0.02, ge=0, lt=1)
    """How often training hides an id, so that the vector of unknown ids is learnt too."""
    mini_batch_l2: NonNegativeFloat = 0.01
    """The lambda of DIN's mini-batch aware regularisation."""
    contrastive: NonNegativeFloat = 0.5
    """In a log of positives, the weight of a loss that tells each from the batch's others."""

    @model_validator(mode="after")
    def _gates_stay_gates(self) -> Self:
        if self.kind == "dien" and not self.softmax and self.cell in ("augru", "agru"):
            raise ValueError(f"the {self.cell} cell needs `softmax`: its weights act as gates")
        return self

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
    patience: PositiveInt = 2
    """Training stops after this many epochs with no gain in validation AUC."""
    batch_size: PositiveInt | None = None
    """Samples per step. Left out, 1024, or fewer where an epoch would have under 64 steps."""
    learning_rate: PositiveFloat = 4e-3
    """Adam's rate for the layers."""
    embedding_rate: PositiveFloat = 1.5e-2
    """Adam's rate for the embeddings."""
    freshness: float = Field(2, ge=0, le=10)
    """Under a time split, a row's weight grows as this power of its time; 0 weighs all alike."""
    averaging: float = Field(1, ge=0, le=4)
    """The model kept is a moving average of the weights over about this many epochs; 0 for none."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of training's large products: `auto` takes bfloat16 where the processor has it."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`cpu`, `cuda`, or `auto` for CUDA where there is one."""
    warm_start: bool = False
    """Start from the champion, where its recipe is this one."""
