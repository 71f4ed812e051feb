"""A network with all that it needs to score segments."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from recsys_core.batching import Batcher
from recsys_core.data.counters import Counters
from recsys_core.data.segments import Segments
from recsys_core.models.network import Network, Output

_PAIRS_PER_BATCH, _USUAL_WIDTH = 230_000, 32
"""A batch has fixed costs, which more rows share. The bound is that a vector for each pair must fit
in a block that `reuse_memory` keeps, so wider models take fewer."""
_ROW_COST, _EVENT_COST = 8, 2
"""The memory of a row and of an event, counted in pairs."""


@dataclass(frozen=True)
class Scorer:
    network: Network
    batcher: Batcher
    counters: Counters

    def outputs(self, segments: Segments) -> Iterator[tuple[Segments, Output]]:
        """Batch by batch, always in float32."""
        if self.network.training:
            self.network.eval()
        for batch in batches(segments, self.counters, self._pairs_per_batch):
            with torch.inference_mode():
                output = self.network(self.batcher(batch))
            yield batch, output

    def logits(self, segments: Segments) -> np.ndarray:
        """Before calibration, in the order of the rows that the segments were made from."""
        logits = np.empty(segments.samples, np.float32)
        for batch, output in self.outputs(segments):
            logits[batch.rows.values["index"]] = output.logits.cpu().numpy()
        return logits

    def calibrated(self, logits: np.ndarray) -> np.ndarray:
        slope, intercept = self.network.calibration.tolist()
        return sigmoid(logits.astype(float) * slope + intercept)

    def scores(self, segments: Segments) -> np.ndarray:
        return self.calibrated(self.logits(segments))

    @property
    def _pairs_per_batch(self) -> int:
        options = self.network.options
        layers = max(*options.tower, *options.attention_layers) // _ROW_COST
        return _PAIRS_PER_BATCH * _USUAL_WIDTH // max(_USUAL_WIDTH, self.network.items.size, layers)


def batches(
    segments: Segments, counters: Counters, pairs: int = _PAIRS_PER_BATCH
) -> Iterator[Segments]:
    """Pieces that take about equal memory, with their counters attached."""
    lengths = segments.rows.values["length"]
    padding = lengths.max(initial=0) // _USUAL_WIDTH  # softmax fills each row up to the longest
    of_rows = lengths.sum(axis=1, dtype=np.int64).clip(min=max(_ROW_COST, padding))
    of_events = _EVENT_COST * sum(history.lengths for history in segments.histories)
    costs = np.maximum(np.add.reduceat(of_rows, segments.rows.offsets[:-1]), of_events)
    return map(counters.attach, segments.split(pairs, costs))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))
