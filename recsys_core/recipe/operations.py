"""The recipe's sections that guard unattended retraining, and say where it runs."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt

from recsys_core.recipe.section import Duration, Section


def _host_and_port(address: str) -> str:
    match = re.fullmatch(r"[A-Za-z0-9][\w.-]*:(\d{1,5})", address)
    if not match or int(match[1]) > 65535:
        raise ValueError(f"{address!r} is no address; write the head node's like 10.0.0.1:6379")
    return address


class Gate(Section):
    """When a log is too broken to train on, and when a challenger takes over."""

    min_volume: float = Field(0.5, ge=0, le=1)
    """Stop where the log holds under this share of the events that the champion saw."""
    label_rate_factor: float = Field(2.0, gt=1)
    """Stop where the share of positive labels is off by this factor, either way."""
    max_rewind: Duration = "0s"
    """Stop where the log ends more than this before the champion's did."""
    max_unknown_items: float = Field(1.0, ge=0, le=1)
    """Stop where over this share of the test items is new to the champion. 1 never stops."""
    min_rows: PositiveInt = 100
    """Promote nothing on fewer test rows than this."""
    margin: NonNegativeFloat = 0.005
    """How much AUC a challenger trained on newer data may lose to the champion."""
    calibration_margin: NonNegativeFloat = 0.01
    """A smaller rise in calibration error than this never counts against a challenger."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """A difference is clear where its paired bootstrap interval at this level excludes zero."""
    ignore_champion: bool = False
    """Judge the run as a first one. For one run, after a deliberate change of log or columns."""


class Retention(Section):
    """How much working material is kept. Registered models are never pruned."""

    datasets: PositiveInt = 3
    """The most recently used datasets to keep."""
    runs: PositiveInt = 7
    """The most recent retrains whose checkpoints and test predictions are kept."""


class Cluster(Section):
    """Where the work is done. It has no part in what identifies a dataset or a retrain."""

    address: Annotated[str, AfterValidator(_host_and_port)] | None = None
    """The head node of a Ray cluster, as `host:port`. Left out, this machine alone."""
    workers: PositiveInt | None = None
    """The most processes that train a model, or run trials. Left out, one per GPU or else node."""
