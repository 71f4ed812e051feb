"""A model at work on the parts of an input, in this process or in others."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

import numpy as np

from recsys_core.data.spreading import Spread
from recsys_core.predictor import Predictor, save_model

T = TypeVar("T")

Scores = Iterator[tuple[np.ndarray, np.ndarray]]
"""Some rows' places in the input, and their scores."""


@dataclass(frozen=True)
class Crew:
    predictor: Predictor
    spread: Spread
    scratch: Path
    """A folder that the other processes see too."""

    def scores(self, work: Callable[[Predictor, T], Scores], parts: Iterable[T]) -> Scores:
        """In this process they come bit by bit, and from others a part at a time."""
        model, folder = self.predictor, self.scratch / "model"
        if self.spread is map:
            return chain.from_iterable(work(model, part) for part in parts)
        save_model(folder, model.card, model.scorer.network, model.encoder, model.scorer.counters)
        return chain.from_iterable(self.spread(partial(_score_part, folder, work), parts))


def _score_part(
    model: Path, work: Callable[[Predictor, T], Scores], part: T
) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(work(_loaded(model), part))


_loaded = lru_cache(maxsize=1)(Predictor.load)
